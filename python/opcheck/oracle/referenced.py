"""The estimate for a call that has a reference: any of the reference's steps may round as a kernel's would."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Sequence

import torch

from .. import parts, private, schemas
from ..calls import CPU, Call, Outputs
from ..errors import NotCovered
from ..limits.arithmetic import Arithmetic, rms
from ..limits.expectation import Expectation, Expectations, widened
from ..rules import draws_numbers, written_names
from ..rules.referenced import ROWS, Referenced
from ..tensors import dtype_named, mapped, tensors_in
from .estimator import OPAQUE, Estimator, change_between

ALIAS = parts.NOTE + "the same tensor: "  # the label goes on with two operands' names
NARROW = (torch.float32, torch.bfloat16, torch.float16)


class Widening(private.DispatchMode):
    """A reference may say `x.float()` or name the GPU, as the kernel's author would. It stays in float64, on the host.
    A conversion to float8 is kept, since that is what such a kernel is for."""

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
                return torch.float64 if value in NARROW else value
            return CPU if isinstance(value, torch.device) else value

        result = operator(*mapped(args, wide), **mapped(keywords, wide))
        return wide(result)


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

        def function(*args: Any, **keywords: Any) -> Any:
            args, keywords = prepare((args, keywords))
            with Widening():
                return record.call(args, keywords)

        super().__init__(call, operands, outputs, others, (function, record))
        self.referenced = record
        self.unwritten: list[str] = []  # operands that the reference writes, and the call has left as they were
        if call.autocast:
            self.half = self.survey.data = dtype_named(call.autocast)
        for label in self.notes:
            if label.startswith(ALIAS):
                self.take_as_one(*label[len(ALIAS) :].split())

    def with_operands(self, operands: Outputs) -> Estimator:
        return ReferenceEstimator(self.call, operands, {**self.outputs, **self.notes}, self.others, self.referenced)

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

    def find_reference(self) -> Outputs:
        results, after = self.plainly(self.operands)
        returned = [
            sorted(
                label for label, t in found.items() if label.startswith("result") and t.numel() and label not in after
            )
            for found in (results, self.outputs)
        ]
        if returned[0] != returned[1] and self.referenced.is_users:
            theirs, own = (", ".join(labels) or "nothing new" for labels in returned)
            raise NotCovered(f"its reference returns {theirs}, and the call {own}")
        if ROWS in self.notes:
            self.require_independent_rows(results)
        before = {name: widened(tensor) for name, tensor in self.operands.items() if name not in self.call.writes}
        self.unwritten = [name for name in before if change_between(after[name], before[name]).any()]
        self.call = dataclasses.replace(self.call, writes=[*self.call.writes, *self.unwritten])
        found = super().find_reference()
        # A kernel may have no gradient for an input. The hook sends zeros for one that the program asks for.
        return {label: value for label, value in found.items() if label in self.outputs or not label.endswith(".grad")}

    def radii(self, reference: Outputs, arithmetic: Arithmetic, modes: list[str], spares_trials: bool) -> Outputs:
        """A kernel may have other steps than its reference, and fast functions whose errors follow 1."""
        radii = super().radii(reference, arithmetic, modes, spares_trials)
        for label, value in reference.items():
            if value.is_floating_point() and self.survey.roundings and self.compute == torch.float32:
                radii[label] = radii[label] + (value.abs().nan_to_num_(0.0, 0.0) + rms(value)) * OPAQUE
        return radii

    def expectations(self, modes: list[str], may_spare_trials: bool = False) -> Expectations:
        found = super().expectations(modes, may_spare_trials)
        for name in self.unwritten if found else ():
            expected: Expectation = found.pop(name)
            expected.measured = self.operands[name]
            found[f"'{name}', which the call has left as it was"] = expected
        return found
