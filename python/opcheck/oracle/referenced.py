"""The estimate for a call that has a reference: any of the reference's steps may round as a kernel's would."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import sys
from typing import Any, Callable, Iterator, Sequence

import torch

from .. import parts, private, schemas
from ..calls import CPU, Call, Outputs
from ..errors import Misfit, NotCovered
from ..limits.arithmetic import Arithmetic, rms, typical
from ..limits.draws import Draws
from ..limits.expectation import Expectation, Expectations, widened
from ..rules import draws_numbers, written_names
from ..rules.referenced import ROWS, Referenced
from ..tensors import dtype_named, is_inexact, mapped, name_of, tensors_in
from .estimator import HALVES, OPAQUE, Estimator, change_between

ALIAS = parts.NOTE + "the same tensor: "  # the label goes on with two operands' names
ECHO = parts.NOTE + "what its reference gives in the program"
OTHER_STATE = "its reference reads something that the program has changed, and runs in another process"
SCRATCH = re.compile("workspace|scratch")  # in the name of an argument that a kernel may leave in any state
OWN_CODE = ("torch.", __name__.rsplit(".", 2)[0] + ".")
FAST_TANH = 2.0**-23  # as 2 * sigmoid(2 * x) - 1
NARROW = (torch.float32, torch.bfloat16, torch.float16)


class Widening(private.DispatchMode):
    """A reference may say `x.float()` or name the GPU, as the kernel's author would. It stays in float64, on the host.
    A conversion to float8 is kept, since that is what such a kernel is for."""

    def __init__(self, rounds: bool, named: set[torch.dtype]) -> None:
        """In a trial that `rounds`, a conversion to a half type does, since it says that the kernel may. `named` gets the
        dtypes that the reference asks for."""
        super().__init__()
        self.rounds, self.named = rounds, named

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        keywords = dict(keywords or {})
        if schemas.is_view(operator):
            return operator(*args, **keywords)
        arguments = schemas.arguments_of(operator, args, keywords)
        if draws_numbers(operator, arguments):
            raise NotCovered("its reference draws random numbers")
        written = list(tensors_in([arguments.get(name) for name in written_names(operator)]))

        def wide(value: Any) -> Any:
            if isinstance(value, torch.Tensor) and not any(value is target for target in written):
                return value.double() if value.dtype in NARROW else value
            if isinstance(value, torch.dtype):
                self.named.add(value)
                return torch.float64 if value in NARROW else value
            return CPU if isinstance(value, torch.device) else value

        result = operator(*mapped(args, wide), **mapped(keywords, wide))
        if self.rounds and operator is torch.ops.aten._to_copy.default and keywords.get("dtype") in HALVES:
            return result.to(keywords["dtype"]).double()
        return result + FAST_TANH if self.rounds and operator is torch.ops.aten.tanh.default else wide(result)


@contextlib.contextmanager
def with_limits_of(dtype: torch.dtype) -> Iterator[None]:
    """A reference that asks for `torch.finfo(x.dtype)` means the call's own."""
    finfo = torch.finfo

    def replaced(*given: Any) -> Any:
        frame: Any = sys._getframe(1)
        while frame is not None and not str(frame.f_globals.get("__name__")).startswith(OWN_CODE):
            frame = frame.f_back
        is_of_reference = frame is not None and frame.f_code is Referenced.call.__code__
        return finfo(dtype) if is_of_reference and given == (torch.float64,) else finfo(*given)

    torch.finfo = replaced
    try:
        yield
    finally:
        torch.finfo = finfo


def with_places_between(radius: torch.Tensor) -> torch.Tensor:
    """Of three indices that tie, all trials may leave the middle one in its place. The third may lie past the end."""
    padded = torch.nn.functional.pad(torch.nn.functional.pad(radius, (1, 0)), (0, 1), value=math.inf)
    return radius.maximum(padded[..., :-2].minimum(padded[..., 2:]))


def echo_of(found: tuple[Outputs, Outputs]) -> torch.Tensor:
    """For each result and operand of a plain run, its size and a signed mean in that unit."""
    values = [widened(t).flatten() for each in found for t in each.values()]
    values = [(t.abs() if t.is_complex() else t.double()).nan_to_num(0.0, 0.0, 0.0) for t in values]
    sizes = [typical(t) or 1.0 for t in values]
    scaled = [(t / size).clamp(-8, 8) * Draws(1, 1).take(t) for t, size in zip(values, sizes)]
    means = [float(t.sum()) / max(len(t), 1) ** 0.5 for t in scaled]
    return torch.tensor([*map(math.log, sizes), *means], dtype=torch.float64)


def are_alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and (not a.numel() or bool(change_between(a, b).max() <= 1e-9 * rms(b.double())))


class ReferenceEstimator(Estimator):
    def __init__(
        self,
        call: Call,
        operands: Outputs,
        outputs: Outputs,
        others: Sequence[str],
        record: Referenced,
        prepare: Callable[[Any], Any] = lambda arguments: arguments,
    ) -> None:
        """`prepare` changes the arguments before each run."""

        own = next((tensor.dtype for tensor in operands.values() if tensor.dtype in NARROW), torch.float64)
        self.rounds = False
        self.named: set[torch.dtype] = set()  # by the reference, or by the objects that it gets

        def function(*args: Any, **keywords: Any) -> Any:
            args, keywords = prepare((args, keywords))
            with Widening(self.rounds, self.named), with_limits_of(
                own
            ) if record.is_users else contextlib.nullcontext():
                return record.call(args, keywords)

        # Autograd saves a tensor that the reference has captured in its own dtype.
        call = dataclasses.replace(call, around_backward=lambda: Widening(False, set()))
        super().__init__(call, operands, outputs, others, (function, record))
        self.referenced = record
        self.unwritten: list[str] = []  # operands that the reference writes, and the call has left as they were
        if call.autocast:
            self.half = self.survey.data = dtype_named(call.autocast)
        for label in self.notes:
            if label.startswith(ALIAS):
                self.take_as_one(*label[len(ALIAS) :].split())

    def with_operands(self, operands: Outputs) -> Estimator:
        notes = {label: note for label, note in self.notes.items() if label != ECHO}
        return ReferenceEstimator(self.call, operands, {**self.outputs, **notes}, self.others, self.referenced)

    def take_as_one(self, first: str, second: str) -> None:
        def renamed(value: Any) -> Any:
            return first if value == second else value

        def in_operands(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(in_operands, value))
            return {"operand": renamed(value["operand"])} if isinstance(value, dict) and "operand" in value else value

        self.call = dataclasses.replace(
            self.call,
            args=in_operands(self.call.args),
            keywords={name: in_operands(value) for name, value in self.call.keywords.items()},
            writes=[name for name in self.call.writes if name != second],
        )
        self.outputs.pop(second, None)

    def run(self, arithmetic: Arithmetic, draws: Draws | None, change: Callable[[torch.Tensor], Any] = id) -> Outputs:
        self.rounds = draws is not None and self.referenced.is_users and self.compute == torch.float32
        try:
            return super().run(arithmetic, draws, change)
        finally:
            self.rounds = False

    def arguments(self, operands: Outputs) -> dict[str, Any]:
        return self.call.arguments(operands, CPU)[1]

    def natively(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Outputs:
        raise RuntimeError("a reference runs only in float64")

    def is_accepted(self) -> None:
        try:
            self.plainly(self.operands)
        except NotCovered as error:
            if self.referenced.is_users:
                raise RuntimeError(str(error)) from None
            raise

    def plainly(self, operands: Outputs) -> tuple[Outputs, Outputs]:
        """The results without gradients, and the operands after the call."""
        wide = {name: widened(tensor) for name, tensor in operands.items()}
        return dataclasses.replace(self.call, autocast=None, differentiates=[]).run(self.function, wide, CPU), wide

    def require_independent_rows(self, results: Outputs) -> None:
        """The last half of the part must give alone what it gives with the first."""
        kept, sizes = self.notes[ROWS].tolist()
        for dim in (dim for dim in range(len(kept)) if kept[dim] < sizes[dim]):

            def last_half(tensor: torch.Tensor, dim: int = dim) -> torch.Tensor:
                is_cut = list(tensor.shape[: dim + 1]) == kept[: dim + 1]
                return tensor.narrow(dim, kept[dim] // 2, kept[dim] - kept[dim] // 2) if is_cut else tensor

            try:
                alone = self.plainly({name: last_half(tensor) for name, tensor in self.operands.items()})[0]
            except NotCovered:
                alone = {}
            for label, value in results.items():
                is_alike = label in alone and are_alike(alone[label], last_half(value))
                if not is_alike or value.shape != self.outputs[label].shape:
                    raise NotCovered("it is too large to copy, and its rows depend on each other")

    def require_due_width(self) -> None:
        """The limits follow a result's dtype, so one that is narrower than it should be would excuse itself."""
        given = [tensor.dtype for tensor in self.operands.values() if tensor.is_floating_point()]
        floats = [
            *given,
            *(dtype for dtype in self.named if dtype.is_floating_point),
            self.half if self.call.autocast else None,
        ]
        due = min(torch.finfo(dtype).bits for dtype in floats if dtype is not None) if given else 0
        for label, output in self.outputs.items():
            if label.startswith("result") and output.is_floating_point() and 8 * output.element_size() < due:
                raise Misfit(
                    f"its {label} is {name_of(output.dtype)}, which is narrower than its inputs; "
                    "if that is meant, convert to it in the reference"
                )

    def find_reference(self) -> Outputs:
        results, after = self.plainly(self.operands)
        if ECHO in self.notes:
            here, there = echo_of((results, after)), self.notes[ECHO]
            if here.shape != there.shape or ((here - there).abs() > 1e-3).any():
                raise NotCovered(OTHER_STATE)
        returned = [
            sorted(
                label for label, t in found.items() if label.startswith("result") and t.numel() and label not in after
            )
            for found in (results, self.outputs)
        ]
        if returned[0] != returned[1] and self.referenced.is_users:
            theirs, own = (", ".join(labels) or "nothing new" for labels in returned)
            raise Misfit(f"its reference returns {theirs}, and the call {own}")
        if self.referenced.is_users:
            self.require_due_width()
        if ROWS in self.notes:
            self.require_independent_rows(results)
        before = {name: widened(tensor) for name, tensor in self.operands.items() if name not in self.call.writes}
        changed = [name for name in before if change_between(after[name], before[name]).any()]
        self.unwritten = [name for name in changed if not SCRATCH.search(name)]
        self.call = dataclasses.replace(self.call, writes=[*self.call.writes, *self.unwritten])
        found = super().find_reference()
        # A kernel may have no gradient for an input. The hook sends zeros for one that the program asks for.
        return {label: value for label, value in found.items() if label in self.outputs or not label.endswith(".grad")}

    def radii(self, reference: Outputs, arithmetic: Arithmetic, modes: list[str], most_trials: int | None) -> Outputs:
        """A kernel may have other steps than its reference, and fast functions whose errors follow 1."""
        radii = super().radii(reference, arithmetic, modes, most_trials)
        for label, value in reference.items():
            if value.is_floating_point() and self.survey.roundings and self.compute == torch.float32:
                radii[label] = radii[label] + (value.abs().nan_to_num_(0.0, 0.0) + typical(value)) * OPAQUE
        indices = [label for label, value in reference.items() if self.survey.choices and not is_inexact(value)]
        for sign in (1, -1) if indices else ():  # with no error that could outweigh the breaking of ties
            trial = self.run(Arithmetic(torch.float64, torch.float64), Draws(1, sign))
            radii.update({n: radii[n].maximum(change_between(trial[n], reference[n])) for n in indices})
        radii.update({label: with_places_between(radii[label]) for label in indices if radii[label].dim() > 1})
        return radii

    def expectations(self, modes: list[str], may_spare_trials: bool = False) -> Expectations:
        found = super().expectations(modes, may_spare_trials)
        for label in found.keys() & self.outputs.keys():
            if found[label].value.dtype == torch.int64 and self.outputs[label].dtype == torch.int32:
                found[label].value = found[label].value.int()  # PyTorch's indices have no other dtype
        for name in self.unwritten if found else ():
            expected: Expectation = found.pop(name)
            expected.measured = self.operands[name]
            found[f"'{name}', which the call has left as it was"] = expected
        return found
