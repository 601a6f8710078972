"""The Triton kernels and the extensions' functions that the program calls. PyTorch's dispatcher sees neither."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Callable

import torch

from .. import messages, patches, private
from ..errors import suppress
from ..patches.extensions import after_each_extension_call
from ..shared import CALLS
from ..tensors import tensors_in
from .custom_gradients import Gradients
from .homes import stub_of_caller
from .imports import after_import
from .kinds import Operator, key_of
from .nans import Origin
from .opaque import KINDS_EACH, breach_of, has_peers, tell_of
from .places import PACKAGE
from .reporter import Reporter
from .screen import tensors_of
from .within import apart

WATCHER = "hook/watcher.py"
LAUNCHERS = {"triton.runtime.jit": "JITFunction", "triton.runtime.interpreter": "InterpretedFunction"}
# In the names that a kernel's code has: what a further run would show, and what may wait for another device.
VISIBLE, FOR_PEERS = re.compile(r"\b(device_)?print"), re.compile("atomic|inline_asm|extern|shmem|symm|barrier")
UNORDERED = re.compile("atomic|inline_asm|extern")


class Kernel(Operator):
    """It stands among the operators, with one kind whatever its shapes."""

    def __init__(self, name: str) -> None:
        super().__init__(None)
        self.name, self.is_part_of_operator, self.is_foreign = name, False, True
        self.tried: set[Any] = set()  # the forms of its arguments

    def key_of(self, args: Any, keywords: Any) -> Any:
        return (self, keywords.get("device"), *(tensor.device for tensor in tensors_in((args, keywords))))


def is_inside_operator() -> bool:
    """Of PyTorch's own, some of which are written in Triton."""
    frame: Any = sys._getframe()
    while frame is not None and not (frame.f_code.co_name == "make" and frame.f_code.co_filename == PACKAGE + WATCHER):
        frame = frame.f_back
    return frame is not None


def is_other_container(value: Any) -> bool:
    return hasattr(type(value), "__iter__") and not isinstance(value, (torch.Tensor, list, tuple, dict, str, bytes))


def names_in(function: Any, seen: set[Any]) -> str:
    """That a kernel's code has, with that of the kernels that it calls."""
    seen.add(function)
    names = function.__code__.co_names
    spaces = [function.__globals__, *(vars(x) for x in map(function.__globals__.get, names) if type(x) is type(sys))]
    called = [getattr(space.get(name), "fn", None) for space in spaces for name in names]
    inner = [each for each in called if hasattr(each, "__code__") and each not in seen]
    return " ".join([*names, *(names_in(each, seen) for each in inner if not each.__module__.startswith("triton."))])


class Launches:
    def __init__(self, reporter: Reporter, gradients: Gradients) -> None:
        self.reporter, self.gradients = reporter, gradients
        self.kernels: dict[str, Kernel] = {}

    def start(self) -> None:
        for module, name in LAUNCHERS.items():
            after_import(module, functools.partial(patches.before_each_triton_launch, module, name, self.note_triton))
        after_each_extension_call(self.note_extension)

    def kernel_named(self, name: str) -> Kernel:
        return self.kernels.get(name) or self.kernels.setdefault(name, Kernel(name))

    def note_triton(self, function: Any, launch: Callable[[Any, Any], Any], args: Any, keywords: Any) -> None:
        if keywords.get("warmup") or private.is_outside_the_program():  # it is only compiled, or opcheck has called it
            return
        kernel = self.kernel_named(f"triton::{function.__name__}")
        for observer in self.reporter.within.observers:
            with apart():
                observer.on_launch(kernel.name, list(tensors_in((args, keywords))))
        with suppress(Exception):
            self.note(kernel, "a Triton kernel", args, keywords)
        if len(kernel.tried) < KINDS_EACH and self.reporter.pause.cause is None and not private.is_transforming():
            self.try_out(kernel, function, launch, args, keywords)

    def try_out(self, kernel: Kernel, function: Any, launch: Any, args: Any, keywords: Any) -> None:
        """Whatever stands for its results, only this shows a write outside its tensors."""
        reporter, kind, names = self.reporter, None, ""
        with suppress(Exception), private.without_torch_functions():
            form = key_of(list(tensors_in((args, keywords))))
            if form not in kernel.tried and not reporter.cuda_graphs.capturing:
                kernel.tried.add(form)
                names, kind = names_in(function, set()), reporter.any_kind_of(kernel, args, keywords)
        if kind is None or VISIBLE.search(names) or (has_peers() and FOR_PEERS.search(names)):
            return
        with reporter.pause.held(), apart():
            order = "any" if UNORDERED.search(names) else "fixed"
            tell_of(reporter, kind, breach_of(reporter, kind, launch, args, keywords, order, True))

    def note_extension(self, name: str, signature: str, given: Any, result: Any) -> None:
        with suppress(Exception), private.without_torch_functions():
            tensors = tensors_of((given, result))
            # A generator, for one, cannot be looked into. Its tensors may be on any device.
            is_hidden = "Tensor" in signature and any(map(is_other_container, [*given[0], *given[1].values()]))
            device = {"device": next(iter(self.reporter.devices), None)} if is_hidden else {}
            if (tensors or is_hidden) and not private.is_outside_the_program():
                self.reporter.has_met_extension |= not self.reporter.within.is_covered
                self.note(self.kernel_named(f"extension::{name}"), "a function of a C++ extension", tensors, device)

    def note(self, kernel: Kernel, what: str, args: Any, keywords: Any) -> None:
        reporter, within = self.reporter, self.reporter.within
        if reporter.recorder is not None and not is_inside_operator():
            reporter.recorder.note_launch(kernel.name)
        if within.inside is not None and not within.is_covered and not is_inside_operator():
            within.inside.obstacle = f"it calls {kernel.name}"
        if within.is_covered or within.inside is not None or is_inside_operator():  # which is judged or listed itself
            kernel.is_part_of_operator = True
            return
        is_paused = reporter.pause.cause is not None
        if self.gradients.stand_for_this_call() or (
            is_paused and kernel.is_part_of_operator and private.may_be_inside_kernel()
        ):
            return
        with private.untraced():
            kind = reporter.kind_of(kernel, args, keywords)
        if kind is None:
            return
        reporter.counters[CALLS] += 1
        reporter.counters[kind.number] += 1
        if kind.is_covered:
            kind.is_covered = False
            reporter.link.tell(messages.Uncovered(kind.number, f"it is {what}, which has no reference"))
            stub = stub_of_caller(sys._getframe())
            if stub:
                reporter.link.tell(messages.Stub(kernel.name, stub))
        if not (is_paused or reporter.nans.made or private.is_jit_tracing()):
            reporter.nans.kernels.note((args, keywords), Origin(kind.number, kind.name, reporter.where()))
