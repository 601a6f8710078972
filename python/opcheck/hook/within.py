"""What a thread is in the middle of, as far as that changes what becomes of its calls."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Iterator

import torch

from .. import private
from .kinds import Operator


class Observer:
    """It is told of a thread's calls while it is among `Within.observers`."""

    def before(self, known: Operator, args: Any, keywords: Any) -> None:
        pass

    def after(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        pass

    def on_collective(self, args: Any, result: Any) -> None:
        """In place of `after`. It may write its tensors at any later time."""

    def on_launch(self, name: str, tensors: list[torch.Tensor]) -> None:
        """Of a Triton kernel, before it; or of an extension's function, after it. It may write any of these."""


class Within(threading.local):
    is_covered: bool = False  # in a call that is judged or listed as a whole, so that its own calls are not
    inside: Any = None  # the innermost operator that is looked into
    observers: tuple[Observer, ...] = ()
    graphed: Any = None  # what is known of the code of a CUDA graph that is about to be replayed

    @contextlib.contextmanager
    def changed(self, observer: Observer | None = None, **values: Any) -> Iterator[None]:
        values.update({} if observer is None else {"observers": (*self.observers, observer)})
        before = {name: getattr(self, name) for name in values}
        try:
            vars(self).update(values)
            yield
        finally:
            vars(self).update(before)


@contextlib.contextmanager
def apart() -> Iterator[None]:
    """For opcheck's own calls at any place in the program: no mode, autocast or autograd gets them."""
    with private.without_torch_functions(), private.outside_the_program(), torch.no_grad():
        yield


@contextlib.contextmanager
def unseen(device: torch.device) -> Iterator[None]:
    """Neither the hook nor the program's random streams notice what happens in it."""
    streams = torch.random.fork_rng([device] if device.type == "cuda" else [])
    host = contextlib.nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with private.outside_the_program(), streams, host, torch.inference_mode(False), torch.no_grad():
        yield
