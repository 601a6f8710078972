"""Operators that choose among elements. Of equal ones, any may be chosen."""

from __future__ import annotations

from typing import Any

import torch

from .. import private
from ..calls import Outputs
from ..limits.draws import Draws
from ..limits.expectation import Expectation, Expectations
from ..schemas import arguments_of, call_by_name
from .movement import Exact
from .properties import ByProperties
from .record import Arguments, Bounds, Given, Outcome
from .registry import aten, rule

rule(aten("amax amin aminmax _foreach_max all any nonzero count_nonzero"))(Exact)


@rule(aten("searchsorted bucketize"))
class Search(Exact):
    def bounds(self, arguments: Arguments) -> Bounds:
        return {0: (0, arguments["boundaries" if "boundaries" in arguments else "sorted_sequence"].shape[-1])}


def with_ties_broken(operator: private.Operator, arguments: Arguments, draws: Draws) -> Any:
    """A slope far below any dtype's rounding favours the first of equal elements, or the last."""
    source = arguments["self"]
    if not source.is_floating_point() or source.numel() == 0:
        return call_by_name(operator, arguments)
    slope = torch.linspace(0, draws.sign * 2.0**-28, source.numel(), dtype=torch.float64).view(source.shape)
    size = source.abs().nan_to_num(0.0, 0.0).clamp(min=1e-250)
    return call_by_name(operator, {**arguments, "self": source + size * slope})


@rule(aten("sort topk cummax cummin"))
class AmongTies(Exact):
    chooses = True

    def gives_indices(self, operator: private.Operator) -> bool:
        return len(private.schema_of(operator).returns) == 2

    def bounds(self, arguments: Arguments) -> Bounds:
        source, dim = arguments["self"], arguments.get("dim")
        return {1: (0, (source.numel() if dim is None or not source.dim() else source.shape[dim]) - 1)}

    def other_outcome(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Outcome | None:
        arguments = arguments_of(operator, args, keywords)
        if not self.gives_indices(operator) or arguments.get("stable"):
            return None
        return lambda draws: with_ties_broken(operator, arguments, draws)


@rule(aten("argmax argmin"))
class Index(AmongTies):
    def gives_indices(self, operator: private.Operator) -> bool:
        return True

    def bounds(self, arguments: Arguments) -> Bounds:
        return {0: super().bounds(arguments)[1]}


class Chosen(AmongTies, ByProperties):
    """An index is right if it points at the right value."""

    function: str

    def expectations(self, given: Given, modes: list[str]) -> Expectations | None:
        return None if "other" in given.operands else super().expectations(given, modes)

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        source, dim = arguments["self"], arguments.get("dim")
        due = getattr(torch, self.function)(*(arguments[n] for n in ("self", "k", "dim", "keepdim") if n in arguments))
        if dim is None:
            return {"result": Expectation(due)}
        (values_label, _), (indices_label, given) = outputs.items()
        values, indices = due
        if source.dim() and source.numel() and given.shape == indices.shape:
            shape = [1 if d == dim % source.dim() else size for d, size in enumerate(source.shape)]
            inside = given.clamp(0, source.shape[dim] - 1)
            pointed = source.gather(dim, inside.reshape(shape)).reshape(values.shape)
            indices = torch.where((pointed == values) | ((pointed != pointed) & (values != values)), inside, indices)
        return {values_label: Expectation(values), indices_label: Expectation(indices)}


for _name in ("median", "nanmedian", "kthvalue", "mode", "max", "min"):
    rule(aten(_name))(type(_name.title(), (Chosen,), {"function": _name}))


@rule(aten("_unique _unique2 unique_dim unique_consecutive unique_dim_consecutive"))
class Unique(Exact):
    def unjudged(self, arguments: Arguments) -> set[int]:
        """The CPU may give what was not asked for."""
        return {i for i, asked in enumerate(("return_inverse", "return_counts"), 1) if not arguments.get(asked)}
