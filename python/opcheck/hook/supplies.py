"""The results of a graph's steps that have no reference, from which the rest of the graph goes on.

Compiled code calls a custom operator or a random kernel as any program does, so the hook judges that call. The graph
answers for what it gives the call, and for what it makes of the results.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch

from .. import private, schemas
from ..calls import CPU, Outputs
from ..errors import NotCovered, suppress
from ..graph import Graph, Step, operands_in
from ..limits.arithmetic import rms
from ..limits.draws import Draws
from ..oracle.drift import Value, coarsest_of
from ..oracle.estimator import change_between
from ..oracle.graphs import in_wide_dtype, obstacle_in
from ..rules import rule_of
from ..tensors import copy_on, mapped, tensors_in
from .capture import is_plain
from .generated import GENERATORS, Generated

SEEDS = ("prims::inductor_seed", "prims::inductor_seeds")
READ_STORAGE = ("aten::as_strided", "aten::as_strided_copy", "aten::as_strided_scatter")


def called_name(name: str) -> str:
    """Inductor draws its seeds with randint, and may take an operator's form in place."""
    return "aten::randint" if name in SEEDS else name.rstrip("_")


def plain_arguments(operator: private.Operator, args: Any, keywords: Any) -> dict[str, Any]:
    arguments = schemas.arguments_of(operator, args, keywords)
    return {name: value for name, value in arguments.items() if isinstance(value, (bool, int, float, str))}


@dataclass(eq=False)
class Logged:
    name: str
    plain: dict[str, Any]
    operands: list[torch.Tensor]
    result: Any = None


class CallLog(private.DispatchMode):
    """Copies the calls that compiled code makes of some operators."""

    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self.names = names
        self.calls: list[Logged] = []

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        name = called_name(private.schema_of(operator).name) if private.is_kernel(operator) else ""
        call = None
        if name in self.names and not private.is_capturing_graph():
            with suppress(Exception):  # its step is then not covered
                given = list(tensors_in((args, {key: x for key, x in keywords.items() if key != "out"})))
                call = Logged(name, plain_arguments(operator, args, keywords), self.copied(given))
        result = operator(*args, **keywords)
        if call is not None:
            with suppress(Exception):
                call.result = self.copied(result)
                self.calls.append(call)
        return result

    def copied(self, value: Any) -> Any:
        with private.outside_the_program():
            if not all(map(is_plain, tensors_in(value))):
                raise NotCovered("a tensor is sparse, nested, quantised or of a subclass")
            return mapped(value, lambda x: copy_on(CPU, x) if isinstance(x, torch.Tensor) else x)


def is_called(step: Step) -> bool:
    """A collective's result is not there yet when its call returns, so it is none of these."""
    if step.name() in SEEDS:
        return True
    is_own_code = step.name() in (*GENERATORS, *READ_STORAGE)
    return not is_own_code and bool(obstacle_in(step)) and rule_of(step.operator()).computes


class Supplies:
    """For one run. What the logged calls were given joins the device's `outputs`, to be judged as they are."""

    def __init__(self, graph: Graph, orders: dict[str, list[int]], outputs: Outputs, generated: Generated) -> None:
        self.log = CallLog({called_name(step.name()) for step in graph.steps if is_called(step)})
        self.orders, self.outputs, self.generated = orders, outputs, generated
        self.taken: Outputs = {}
        self.unsure: set[str] = set()  # results that may not be those which the graph went on with

    def __call__(self, step: Step, inputs: dict[str, Value], draws: list[Draws]) -> dict[str, Value]:
        if step.name() in READ_STORAGE:
            return self.from_storage(step, inputs)
        if step.name() in GENERATORS:
            self.unsure.update([] if self.generated.is_repeatable() else step.makes())
            return {step.makes()[0]: self.generated.again(step, inputs, draws)}
        if not any(name in self.taken for name in step.makes()):
            self.taken.update(step.named(self.call_for(step, inputs).result))
        made = {name: self.taken[name] for name in step.makes() if name in self.taken}
        return {name: Value(in_wide_dtype(t), [], coarsest_of([t.dtype]), is_free=True) for name, t in made.items()}

    def call_for(self, step: Step, inputs: dict[str, Value]) -> Logged:
        """The compiler may have changed their order, so it is the call whose operands are nearest to the step's."""
        names = list(operands_in([step.args, *step.keywords.values()]))
        plain = plain_arguments(step.operator(), step.args, step.keywords)

        def distance(call: Logged) -> float:
            pairs = [(got, inputs[name]) for name, got in zip(names, call.operands)]
            changes = [change_between(in_wide_dtype(got), due.exact).clamp_(max=1e30) for got, due in pairs]
            return math.fsum(map(rms, changes))

        fitting = [
            call
            for call in self.log.calls
            if call.name == called_name(step.name())
            and [t.shape for t in call.operands] == [inputs[name].exact.shape for name in names]
            and all(call.plain.get(key, value) == value for key, value in plain.items())
            and (call.plain.get("low") == -(2**63)) == (step.name() in SEEDS)
        ]
        if not fitting:
            raise NotCovered(obstacle_in(step))
        distances = list(map(distance, fitting))
        call = fitting[distances.index(min(distances))]
        self.unsure.update(step.makes() if distances.count(min(distances)) > 1 else [])
        self.log.calls.remove(call)
        self.outputs.update({name: got for name, got in zip(names, call.operands) if name not in self.outputs})
        return call

    def from_storage(self, step: Step, inputs: dict[str, Value]) -> dict[str, Value]:
        """In float64 its operand may lie otherwise than it was traced."""
        base = step.uses()[0]
        if base not in self.orders:
            raise NotCovered(obstacle_in(step))
        order = self.orders[base]

        def run(values: Outputs) -> torch.Tensor:
            dense = values[base].permute(order).clone(memory_format=torch.contiguous_format)
            values[base] = dense.permute([order.index(dim) for dim in range(len(order))])
            args, keywords = step.arguments(values, CPU)
            return step.operator()(*args, **keywords)

        count = max(len(value.trials) for value in inputs.values())
        trials = [run({name: value.in_trial(i) for name, value in inputs.items()}) for i in range(count)]
        exact = run({name: value.exact for name, value in inputs.items()})
        return {step.makes()[0]: Value(exact, trials, coarsest_of(value.coarsest for value in inputs.values()))}
