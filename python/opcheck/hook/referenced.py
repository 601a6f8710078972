"""A call that has a reference, copied to the host and described as a case."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import re
import warnings
from typing import Any, Callable, Iterator

import torch

from .. import parts
from ..calls import CPU, Call, outputs_of
from ..errors import Lacking, NotCovered, suppress
from ..gradients import seeded_gradient
from ..limits.expectation import widened
from ..messages import Captured, Fields, Record
from ..oracle.referenced import ALIAS, ECHO, SCRATCH, ReferenceEstimator, echo_of
from ..private.custom import module_with, with_autograd
from ..rules.record import Arguments, Named
from ..rules.referenced import Referenced, Selection
from ..tensors import is_inexact, mapped, memory_of, name_of, span_of
from .capture import Capture, further_calls, is_plain
from .estimates import in_each_mode
from .homes import Home

WORD = re.compile(r"(?!nan$|inf)[A-Za-z_]\w{0,30}", re.ASCII)
TYPED_NAMES = re.compile(r".*(?<!cache_)dtype|layout|memory_format|device")  # a case file gives their text a meaning
PADDING = 64
DEPTH = 4  # to which objects are copied


@dataclasses.dataclass
class Subject:
    """What is called."""

    name: str  # "library::operator.overload" or "module:function"
    record: Referenced
    writes: list[str]  # arguments that it is declared to
    home: Home
    make: Callable[[Arguments], Any]  # makes a call of it


def is_number(value: Any) -> bool:
    return type(value) in (bool, float, complex) or (type(value) is int and abs(value) < 2**63)


def fits_a_case(name: str, value: Any) -> bool:
    """Any other text than a word may be the user's data."""
    if isinstance(value, (list, tuple)):
        return all(map(is_number, value)) or all(item is None or isinstance(item, torch.Tensor) for item in value)
    if type(value) is str:
        return bool(WORD.fullmatch(value)) and not TYPED_NAMES.fullmatch(name)
    return value is None or is_number(value) or isinstance(value, (torch.Tensor, torch.dtype))


def twin_of(value: Any, of_tensor: Callable[[torch.Tensor], Any], depth: int = DEPTH) -> Any:
    """An object with other tensors. What a reference does to it does not reach the program."""

    def inner(item: Any) -> Any:
        return twin_of(item, of_tensor, depth - 1)

    if isinstance(value, torch.Tensor):
        return of_tensor(value)
    if isinstance(value, torch.nn.Module):
        return module_with(value, of_tensor, lambda part: twin_of(part, of_tensor, depth), inner)
    if depth > 0 and isinstance(value, dict):
        twin = copy.copy(value)
        twin.update({key: inner(item) for key, item in value.items()})
        return twin
    if depth > 0 and isinstance(value, (list, tuple)):
        items = list(map(inner, value))
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    is_object = hasattr(value, "__dict__") and not (callable(value) or isinstance(value, (enum.Enum, type(copy))))
    if depth <= 0 or not is_object or hasattr(value, "__del__"):
        return value
    twin = copy.copy(value)
    if twin is not value:
        vars(twin).update({name: inner(item) for name, item in vars(value).items()})
    return twin


def is_same_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    return (a.data_ptr(), a.dtype, a.shape, a.stride()) == (b.data_ptr(), b.dtype, b.shape, b.stride())


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """For certain. Slices of one tensor may lie between each other's elements."""
    ends = [(t.data_ptr(), t.data_ptr() + span_of(t) * t.element_size()) for t in (a, b)]
    return bool(a.is_contiguous() and b.is_contiguous() and ends[0][0] < ends[1][1] and ends[1][0] < ends[0][1])


def layout_named(strides: list[tuple[int, ...]]) -> str:
    """The one of a case that is nearest to those of some gradients."""
    last = {each[-1] for each in strides}
    return "" if not last else "expanded" if last == {0} else "sliced" if last <= {0, 1} else "transposed"


def with_strides(tensor: torch.Tensor, strides: tuple[int, ...] | None) -> torch.Tensor:
    """Rows that are one in memory cannot have values of their own, and lie apart instead."""
    if strides is None:
        return tensor
    if 0 in strides:
        return torch.nn.functional.pad(tensor, (0, PADDING))[..., :-PADDING]
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


@contextlib.contextmanager
def raising(meaning: Callable[[Exception], Exception]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise meaning(error) from None


class ReferencedCapture(Capture):
    """Objects that no case can hold stay in the program, and so the estimate is made there."""

    def __init__(self, subject: Subject, arguments: Arguments, earlier: dict[int, torch.Tensor]) -> None:
        self.subject, self.is_substituted = subject, False
        self.record = self.referenced = subject.record
        self.arguments = subject.record.restated(arguments)
        self.operands, self.outputs, self.changed = {}, {}, []
        self.objects = {name: value for name, value in self.arguments.items() if not fits_a_case(name, value)}
        self.args = self.encoded()
        self.writes = [name for name in self.operands if name.split("[")[0] in subject.writes]
        self.wait()
        self.selection = subject.record.cutter(Named(**self.arguments), self.operands)
        self.cut = self.selection
        if self.cut is None:
            parts.require_room(self.operands, None)
        self.inputs = {name: self.copied(name, earlier.get(id(t), t)) for name, t in self.operands.items()}
        self.layouts = {name: (list(t.stride()), t.storage_offset()) for name, t in self.operands.items()}
        self.objects = {name: twin_of(value, self.held) for name, value in self.objects.items()}
        self.context: Fields = {}  # of the case
        self.constants: list[str] = []
        self.gradient_call: Call | None = None

    def held(self, tensor: torch.Tensor) -> torch.Tensor:
        """One that is too large, such as a workspace, is an error only if the reference uses it."""
        is_copied = is_plain(tensor) and tensor.numel() <= parts.LARGEST
        return Selection()("", tensor) if is_copied else torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")

    def encoded(self) -> Fields:
        return {name: None if name in self.objects else self.encode(name, x) for name, x in self.arguments.items()}

    @property
    def is_repeatable(self) -> bool:
        return self.referenced.is_repeatable and self.subject.home.can_be_imported and not self.is_local

    @property
    def is_local(self) -> bool:
        return bool(self.objects) or self.referenced.is_local

    def finish(self, result: Any) -> None:
        self.wait()
        mapped(result, self.require_value)
        if self.referenced.is_users:
            self.find_writes()
        outputs = outputs_of(result, self.operands, self.writes)
        if self.cut is None:
            parts.require_room(outputs, None)
        self.outputs.update({label: self.copied(label, output) for label, output in outputs.items()})
        if self.cut is not None:
            self.outputs.update(self.cut.notes())
            self.arguments = {**self.arguments, **self.cut.resized()}
            self.args = self.encoded()
        self.note_echo()

    def note_echo(self) -> None:
        if self.referenced.may_read_state and not self.objects:
            with with_autograd(), torch.no_grad(), suppress(NotCovered):  # the oracle says why
                self.outputs[ECHO] = echo_of(self.estimator().plainly(self.inputs))

    def require_value(self, value: Any) -> None:
        if not (value is None or is_number(value) or isinstance(value, torch.Tensor)):
            raise NotCovered(f"it returns a {type(value).__name__}")

    def find_writes(self) -> None:
        """No signature tells those of a function, and a schema may leave some out."""

        def has_changed(name: str) -> bool:
            now = self.copied(name, self.operands[name])
            return now.shape != self.inputs[name].shape or memory_of(now) != memory_of(self.inputs[name])

        self.writes = [name for name in self.operands if name in self.writes or has_changed(name)]
        self.writes = [name for name in self.writes if not SCRATCH.search(name)]
        for number, second in enumerate(self.writes):
            for first in self.writes[:number]:
                if is_same_view(self.operands[first], self.operands[second]):
                    self.outputs[f"{ALIAS}{first} {second}"] = torch.zeros(())
                    break
                if overlap(self.operands[first], self.operands[second]):
                    raise NotCovered("it writes to arguments that overlap")

    def further(self) -> Iterator[Capture]:
        return iter(())

    def detached(self) -> ReferencedCapture:
        """After `finish`: one that holds nothing of the program's."""
        twin = copy.copy(self)
        twin.operands = {n: t.new_empty(()).expand(t.shape) for n, t in self.operands.items()}
        twin.objects = dict.fromkeys(self.objects)
        twin.arguments = {
            name: None if name in self.objects else mapped(value, lambda x: None if isinstance(x, torch.Tensor) else x)
            for name, value in self.arguments.items()
        }
        twin.outputs = dict.fromkeys(self.outputs, torch.empty(0))
        return twin

    def size(self) -> int:
        return sum(tensor.numel() * tensor.element_size() for tensor in self.inputs.values())

    def with_gradients(
        self, names: list[str], strides: dict[str, Any], meaning: Callable[[Exception], Exception] | None = None
    ) -> ReferencedCapture:
        """A further call on copies, with seeded gradients for the outputs in `strides`. Those are None if contiguous.
        `meaning` gives what to raise for an exception of that call."""
        if self.objects:
            raise NotCovered("its gradients are not judged, since it takes an object")
        device, twin = self.first_device(), copy.copy(self)
        operands = {name: self.laid_out(name) for name in self.operands}
        unused = [label for label in self.outputs if label not in strides and not label.startswith(parts.NOTE)]
        layout = layout_named(list(filter(None, strides.values())))
        incoming = layout if layout == "expanded" else ""
        call = dataclasses.replace(
            self.as_call(), differentiates=names, incoming=incoming, custom={"constants": unused}
        )
        used = [strides[label] for label in self.outputs if label in strides]

        def gradient(output: torch.Tensor, seed: int) -> torch.Tensor:
            return with_strides(seeded_gradient(output, seed), None if incoming else used[seed - call.seed])

        with raising(meaning) if meaning else further_calls(device), with_autograd(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            outputs = call.run(lambda **arguments: self.subject.make(arguments), operands, device, gradient)
        twin.constants = [name for name, t in operands.items() if is_inexact(t) and name not in names]
        twin.constants += [label for label in unused if label not in operands]
        outputs.update({f"{n}.grad": torch.zeros_like(operands[n]) for n in names if f"{n}.grad" not in outputs})
        twin.outputs = {label: Selection()(label, output) for label, output in outputs.items()}
        twin.note_echo()  # of the forward call
        twin.gradient_call = call
        twin.context = {**self.context, "grad": layout or True, "seed": call.seed}
        return twin

    def is_differentiable(self, names: list[str], labels: list[str]) -> bool:
        """Whether those outputs of its reference give one of these operands a gradient. Weights may start at 0, so ones
        stand for those. Raises what the reference does."""
        others = [label for label in self.outputs if label not in labels]
        with with_autograd(), suppress(Lacking):
            estimator = self.estimator()
            call = dataclasses.replace(
                estimator.call, autocast=None, differentiates=names, custom={"constants": others}
            )
            operands = {name: widened(tensor) for name, tensor in self.inputs.items()}
            operands.update({name: t + 1 for name, t in operands.items() if is_inexact(t) and not t.any()})
            found = call.run(estimator.function, operands, CPU)
            return any(bool(tensor.any()) for label, tensor in found.items() if label.endswith(".grad"))
        return False

    def laid_out(self, name: str) -> torch.Tensor:
        """A copy on the device, with the strides that it had where it is whole."""
        values, device = self.inputs[name], self.operands[name].device
        if self.cut is not None or 0 in self.layouts[name][0]:
            return values.to(device, copy=True)
        return torch.empty_strided(values.shape, self.layouts[name][0], dtype=values.dtype, device=device).copy_(values)

    def note_autocast(self, dtype: torch.dtype) -> None:
        self.context["autocast"] = name_of(dtype)

    def amounts(self) -> list[str]:
        """Nothing says which integers are sizes, so those count as values that are larger than any of its tensors."""
        largest = max([128, *(tensor.numel() for tensor in self.operands.values())])

        def is_amount(value: Any) -> bool:
            if isinstance(value, (list, tuple)):
                return any(map(is_amount, value))
            return isinstance(value, (float, complex)) or (isinstance(value, int) and abs(value) > largest)

        return [name for name, value in self.arguments.items() if name not in self.objects and is_amount(value)]

    def description(self) -> tuple[Fields, Record]:
        home = self.subject.home
        custom = {key: value for key, value in (("module", home.module), ("folder", home.folder)) if value}
        record = Record(self.writes, self.constants, self.record.computation.value, "reference")
        return {"op": self.subject.name, "custom": custom, **self.context}, record

    def message(self, device: torch.device) -> tuple[Captured, list[memoryview]]:
        call, data = super().message(device)
        call.part = self.selection is not None and self.selection.is_part
        if self.is_local:
            with with_autograd(), torch.set_grad_enabled(self.gradient_call is not None):
                call.estimates, estimates = in_each_mode(self.estimator())
            data += estimates
        return call, data

    def estimator(self) -> ReferenceEstimator:
        names = list(self.arguments)

        def prepare(given: Any) -> Any:
            def wide(tensor: torch.Tensor) -> torch.Tensor:
                estimator.named.add(tensor.dtype)
                return tensor if tensor.is_meta else widened(tensor)

            arguments = {**given[1], **{name: twin_of(value, wide) for name, value in self.objects.items()}}
            count = next((i for i, name in enumerate(names) if name != f"arg{i}"), len(names))
            return [arguments[name] for name in names[:count]], {name: arguments[name] for name in names[count:]}

        estimator = ReferenceEstimator(
            self.gradient_call or self.as_call(), self.inputs, self.outputs, [], self.referenced, prepare
        )
        return estimator

    def as_call(self) -> Call:
        keywords = {n: None if n in self.objects else self.in_call(n, value) for n, value in self.arguments.items()}
        return Call(self.subject.name, [], keywords, [], self.writes, [], 0, None, self.context.get("autocast"), {})
