"""The one right result of an exact program (docs/compile.md): its steps run one by one, on whole numbers."""

from __future__ import annotations

import torch

from ..calls import CPU, Call, Outputs, outputs_of
from ..errors import NotCovered
from ..graph import Graph, Step
from ..limits.expectation import Expectation, Expectations, widened
from ..rules import draws_numbers
from ..schemas import arguments_of
from ..tensors import copy_on, is_inexact, mapped, tensors_in

SUMS = ("aten::sum", "aten::cumsum")


def require_exact(step: Step, tensor: torch.Tensor) -> None:
    if is_inexact(tensor) and tensor.numel():
        is_whole = not tensor.is_complex() and torch.equal(tensor, tensor.round())
        if not (is_whole and tensor.abs().max() <= 1 / torch.finfo(tensor.dtype).eps):
            raise NotCovered(f"the program is not exact: {step.op} has a number that may have been rounded")


class ExactProgram:
    def __init__(self, call: Call, operands: Outputs) -> None:
        assert call.graph is not None
        if call.differentiates or call.autocast:
            raise NotCovered("a graph has its gradients and casts as steps of its own")
        self.call, self.graph, self.operands = call, Graph.of(call.graph), operands

    def results(self) -> Outputs:
        inputs = {name: copy_on(CPU, tensor) for name, tensor in self.operands.items()}
        values = dict(inputs)
        for step in self.graph.steps:
            operator, (args, keywords) = step.operator(), step.arguments(values, CPU)
            if not step.op.startswith("aten::") or draws_numbers(operator, arguments_of(operator, args, keywords)):
                raise NotCovered(f"the program is not exact: it has {step.op}")
            if step.name() in SUMS:  # in whatever order
                sizes = mapped(args, lambda value: value.abs() if isinstance(value, torch.Tensor) else value)
                require_exact(step, operator(*sizes, **keywords))
            result = operator(*args, **keywords)
            for tensor in tensors_in((result, args)):
                require_exact(step, tensor)
            values.update(step.named(result))
        return outputs_of([values[name].clone() for name in self.graph.outputs], inputs, self.call.writes)

    def is_accepted(self) -> None:
        self.results()

    def expectations(self, modes: list[str]) -> Expectations:
        results = {} if modes else self.results()
        return {label: Expectation(widened(t), dtype=t.dtype, derived=True) for label, t in results.items()}
