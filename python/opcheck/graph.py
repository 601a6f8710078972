"""A compiled graph, or a part of one, as a case has it: registered operators, one after another."""

from __future__ import annotations

import operator
from dataclasses import asdict, dataclass
from typing import Any, Collection, Iterator

import torch
import torch.fx

from . import private
from .calls import Outputs, decode, find_function
from .messages import Fields


def operands_in(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from operands_in(item)
    elif isinstance(value, dict) and "operand" in value:
        yield value["operand"]


@dataclass
class Step:
    op: str  # "aten::add.Tensor"
    args: list[Any]  # as calls.decode takes them
    keywords: Fields
    into: str | list[str | None]

    def name(self) -> str:
        return self.op.partition(".")[0]

    def writes(self) -> list[str]:
        """A graph writes its inputs at its end, each by a copy."""
        return self.uses()[:1] if self.name() == "aten::copy_" else []

    def operator(self) -> private.Operator:
        if self.op.startswith("prims::"):
            private.load_inductor_prims()
        return find_function("torch.ops." + self.op.replace("::", ".") + ("" if "." in self.op else ".default"))

    def uses(self) -> list[str]:
        return list(dict.fromkeys(operands_in([self.args, *self.keywords.values()])))

    def makes(self) -> list[str]:
        return [self.into] if isinstance(self.into, str) else [name for name in self.into if name]

    def arguments(self, values: Outputs, device: torch.device) -> tuple[list[Any], dict[str, Any]]:
        keywords = {name: decode(value, values, device) for name, value in self.keywords.items()}
        return decode(self.args, values, device), keywords

    def named(self, result: Any) -> Outputs:
        pairs = [(self.into, result)] if isinstance(self.into, str) else zip(self.into, result if self.into else ())
        return {name: value for name, value in pairs if name and isinstance(value, torch.Tensor)}


@dataclass
class Graph:
    steps: list[Step]
    outputs: list[str]  # the result of a write stands for the input that it goes to, and is not returned
    exact: bool = False  # any step may write, and every input is an output too

    @classmethod
    def of(cls, message: Fields) -> Graph:
        graph = cls([Step(**step) for step in message["steps"]], message["outputs"], message.get("exact", False))
        return cls(graph.steps, list(dict.fromkeys([*graph.outputs, *graph.written()])), graph.exact)

    def message(self) -> Fields:
        return {"steps": [asdict(step) for step in self.steps], "outputs": self.outputs}

    def inputs(self) -> list[str]:
        made = {name for step in self.steps for name in step.makes()}
        return list(dict.fromkeys(name for step in self.steps for name in step.uses() if name not in made))

    def written(self) -> dict[str, str]:
        """By the name of each write's result, the input that it goes to."""
        return {step.makes()[0]: name for step in self.steps for name in step.writes() if not self.exact}

    def returned(self) -> list[str]:
        written = self.written()
        return [name for name in self.outputs if name not in written]

    def labels(self) -> dict[str, str]:
        """Of its outputs, as a call has them."""
        return {**{name: f"result[{i}]" for i, name in enumerate(self.returned())}, **self.written()}

    def leading_to(self, outputs: list[str], given: Collection[str] = ()) -> Graph:
        """The steps that these need, where the values `given` need none."""
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if any(name in needed and name not in given for name in step.makes()):
                steps.append(step)
                needed.update(step.uses())
        return Graph(steps[::-1], outputs)

    def values(self, operands: Outputs, device: torch.device) -> Outputs:
        """All of them, by PyTorch's own kernels."""
        values = dict(operands)
        for step in self.steps:
            args, keywords = step.arguments(values, device)
            values.update(step.named(step.operator()(*args, **keywords)))
        return values

    def module(self, inputs: list[str], device: torch.device) -> Any:
        """A function of the inputs that returns a list, and makes the writes."""
        traced = torch.fx.Graph()
        nodes = {name: traced.placeholder(f"input_{i}") for i, name in enumerate(inputs)}
        for step in self.steps:
            args, keywords = step.arguments(nodes, device)
            node = traced.call_function(step.operator(), tuple(args), keywords)
            if isinstance(step.into, str):
                nodes[step.into] = node
            else:
                nodes.update(
                    {n: traced.call_function(operator.getitem, (node, i)) for i, n in enumerate(step.into) if n}
                )
        traced.output([nodes[name] for name in self.returned()])
        return torch.fx.GraphModule(torch.nn.Module(), traced)
