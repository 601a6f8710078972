"""Keeps opcheck's own use of a GPU apart from the program's captures of CUDA graphs.

While a stream is captured in the default mode, waiting for the device or copying from it is an error on every thread,
and spoils the capture too. Only the capturing stream can be asked whether that is so.
"""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from typing import Any, Callable, Iterator

import torch

from .. import private
from ..errors import explain
from .kinds import Operator, PutOff


class Replay(Operator):
    """It stands among the operators, with a kind for each graph."""

    def __init__(self) -> None:
        super().__init__(None)
        self.name = "graph::replay"
        self.graphs: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()

    def key_of(self, args: Any, keywords: Any) -> Any:
        return self, self.graphs.setdefault(args[0], object())


REPLAY = Replay()


class Quietly(private.unprofiled):
    """For a look that may fail, as at a sparse tensor. It gives whether the device may be used."""

    def __init__(self, cuda_graphs: CudaGraphs, device: torch.device) -> None:
        self.cuda_graphs, self.device = cuda_graphs, device

    def __enter__(self) -> bool:  # type: ignore[override]
        super().__enter__()
        return not self.cuda_graphs.hold_off(self.device)

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:  # type: ignore[override]
        super().__exit__()
        self.cuda_graphs.release()
        return isinstance(error, Exception) and explain(error).kind != "device"


class CudaGraphs:
    """Each side first makes itself known and then looks for the other, so at least one of them gives way."""

    def __init__(self) -> None:
        self.capturing: set[int] = set()  # the ids of graphs
        self.working: set[int] = set()  # threads

    def begin(self, graph: Any, begin: Callable[[], Any]) -> Any:
        is_repeated = id(graph) in self.capturing  # PyTorch refuses that, and the first capture goes on
        try:
            self.capturing.add(id(graph))
            self.release()  # narrowing a compiled graph may capture one
            while self.working:
                time.sleep(0.001)
            return begin()
        except BaseException:
            if not is_repeated:
                self.capturing.discard(id(graph))
            raise

    def end(self, graph: Any, end: Callable[[], Any]) -> Any:
        try:
            return end()
        finally:
            self.capturing.discard(id(graph))

    def leave_parent(self) -> None:
        self.capturing.clear()
        self.working.clear()

    def hold_off(self, device: torch.device) -> str:
        """No capture begins until `release`. If one is under way, this says so, and the device must be left alone."""
        if device.type == "cpu":
            return ""
        self.working.add(threading.get_ident())
        if device.type == "cuda" and private.is_capturing_graph():  # also where C++ code has begun it
            return "it is captured in a CUDA graph"
        return "it ran while a CUDA graph was captured" if self.capturing else ""

    def release(self) -> None:
        self.working.discard(threading.get_ident())

    def quietly(self, device: torch.device) -> Quietly:
        return Quietly(self, device)

    @contextlib.contextmanager
    def held_off(self, device: torch.device) -> Iterator[None]:
        try:
            obstacle = self.hold_off(device)
            if obstacle:
                raise PutOff(obstacle)
            yield
        finally:
            self.release()
