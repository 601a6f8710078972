"""Where in the program a call is made: the user's line, and the module's name."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
import weakref
from types import CodeType
from typing import Any, Optional, Tuple

import torch

from .. import private
from ..channel import Message

Place = Tuple[Optional[CodeType], int, str]  # the code, its line and the module's name

USER, LIBRARY, FRAMEWORK = range(3)
PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
FRAMEWORKS = (os.path.dirname(torch.__file__) + os.sep, PACKAGE, "<frozen")
STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
GENERATED = re.compile(r"/\w\w/c\w{51}\.py$|^<eval_with_key>")  # by Inductor, and by torch.fx
FORWARD_CALLS_KEPT = 1 << 16


@functools.lru_cache(maxsize=None)
def owner_of(path: str) -> int:
    if path.startswith(FRAMEWORKS) or GENERATED.search(path):
        return FRAMEWORK
    if "site-packages" in path or "dist-packages" in path:
        return LIBRARY
    return FRAMEWORK if path.startswith(STANDARD_LIBRARY) else USER


def file_text(path: str) -> str:
    near = os.path.relpath(path)
    return (path if near.startswith("..") or path.startswith("<") else near).encode(errors="replace").decode()


def place_in_trace(stack: str, module: str) -> Message:
    """Of an operator of a compiled graph, from the stack that the compiler has noted."""
    frames = re.findall(r'File "(.+?)", line (\d+)', stack)[::-1]
    path, line = min(frames, key=lambda frame: owner_of(frame[0]), default=("<frozen", 0))
    place: Message = {"module": module} if module else {}
    return place if owner_of(path) == FRAMEWORK else {**place, "file": file_text(path), "line": int(line)}


class Places:
    def __init__(self) -> None:
        self.names: dict[int, tuple[weakref.ref[Any], str]] = {}  # by the module's id, since it may not be hashable
        self.forward: dict[int, tuple[int, Place]] = {}  # by autograd's number for the node, as a ring

    def name_of(self, module: Any, frame: Any) -> str:
        known = self.names.get(id(module))
        if known is not None and known[0]() is module:
            return known[1]
        callers = []
        while frame is not None:
            if frame.f_code is private.MODULE_CALL:
                callers.append(frame.f_locals["self"])
            frame = frame.f_back
        for root in reversed(callers):
            found = {id(part): (weakref.ref(part), name or type(part).__name__) for name, part in root.named_modules()}
            if id(module) in found:
                self.names = {**self.names, **found} if len(self.names) < FORWARD_CALLS_KEPT else found
                break
        return self.names[id(module)][1]

    def on_stack(self) -> Place:
        """The innermost line of the user's own, or else of a library other than PyTorch."""
        frame: Any = sys._getframe(2)
        best, code, line, module = FRAMEWORK, None, 0, None
        while frame is not None and (best != USER or module is None):
            here = frame.f_code
            if here is private.MODULE_CALL:
                module = self.name_of(frame.f_locals["self"], frame) if module is None else module
            elif best != USER and owner_of(here.co_filename) < best:
                best, code, line = owner_of(here.co_filename), here, frame.f_lineno
            frame = frame.f_back
        return code, line, module or ""

    def remember_forward(self) -> None:
        """Autograd has made the call's node by now, if it has one. Later calls without one find the same number."""
        number = private.next_node_number() - 1
        if self.forward.get(number % FORWARD_CALLS_KEPT, (-2,))[0] != number:
            self.forward[number % FORWARD_CALLS_KEPT] = number, self.on_stack()

    def current(self) -> Message:
        """For a gradient, the place of its forward call."""
        number = private.running_node_number()
        kept, place = self.forward.get(-1 if number is None else number % FORWARD_CALLS_KEPT, (-2, None))
        code, line, module = (
            place if kept == number and place is not None and not torch.is_grad_enabled() else self.on_stack()
        )
        where: Message = {"module": module} if module else {}
        if code is not None:
            where.update(file=file_text(code.co_filename), line=line)
        if number is not None:
            where["backward"] = True
        initialised = torch.distributed.is_available() and torch.distributed.is_initialized()
        rank = str(torch.distributed.get_rank()) if initialised else os.environ.get("RANK", "")
        return {**where, "rank": int(rank)} if rank.isdigit() else where
