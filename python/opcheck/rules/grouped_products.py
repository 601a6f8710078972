"""The grouped products behind mixtures of experts. Each offset is the end of a group."""

from __future__ import annotations

import math
from typing import Any, Iterator

import torch

from ..errors import NotCovered
from ..schemas import arguments_of
from .narrow_products import ROWS, Float8, cut_off_by_hopper, scales_by_recipe
from .products import Product
from .record import Arguments, Estimate, Function, Named
from .registry import aten, rule

EVERY = slice(None)


def shape_of_result(a: Named) -> list[int]:
    """A matrix beside a stack is divided along the result's rows or columns, and two matrices along their terms."""
    matrix = [a.self.shape[-2], a.mat2.shape[-1]]
    return matrix if a.self.dim() != a.mat2.dim() else [len(a.self if a.offs is None else a.offs), *matrix]


def groups_of(a: Named) -> Iterator[tuple[Any, torch.Tensor, torch.Tensor]]:
    """Each product's place in the result, and its factors."""
    if a.bias is not None:
        raise NotCovered("no kernel shows how a grouped product adds a bias")
    if a.offs is None:
        yield from (((group, EVERY, EVERY), *factors) for group, factors in enumerate(zip(a.self, a.mat2)))
        return
    ends = [0, *a.offs.tolist()]
    if ends != sorted(ends) or ends[-1] > (a.mat2.shape[1] if a.self.dim() == 3 else a.self.shape[a.mat2.dim() == 2]):
        raise NotCovered("its offsets do not divide its matrices")
    for group, own in enumerate(map(slice, ends, ends[1:])):
        if a.mat2.dim() == 3:
            yield (own, EVERY), a.self[own], a.mat2[group]
        elif a.self.dim() == 3:
            yield (EVERY, own), a.self[group], a.mat2[:, own]
        else:
            yield (group, EVERY, EVERY), a.self[:, own], a.mat2[own]


def unwritten(a: Named) -> torch.Tensor:
    """The rows or columns past the last offset, which hold whatever the memory did."""
    left = torch.ones(shape_of_result(a), dtype=torch.bool)
    for place, _, _ in groups_of(a):
        left[place] = False
    return left


@rule(aten("_grouped_mm"))
class Grouped(Product):
    has_undefined_elements = True

    def defined_part(self, arguments: Arguments, result: torch.Tensor) -> torch.Tensor:
        return result.cpu()[~unwritten(Named(**arguments))]

    def factors(self, a: Named) -> Iterator[tuple[Any, torch.Tensor, torch.Tensor]]:
        return groups_of(a)

    def products(self, a: Named) -> torch.Tensor:
        result = torch.zeros(shape_of_result(a), dtype=torch.float64)
        for place, left, right in self.factors(a):
            result[place] = left @ right
        return result

    def reference(self, a: Named) -> Any:
        if unwritten(a).any():
            raise NotCovered("its result is not defined past the last offset")
        return self.products(a)

    def readings(self, function: Function, plain: Function, arguments: Arguments, dtypes: list[Any]) -> list[Function]:
        """Outside a graph, `widen` leaves open what is not defined."""
        return [lambda *args, **keywords: self.products(Named(**arguments_of(function, args, keywords)))]

    def widen(self, estimate: Estimate) -> None:
        if "result" in estimate.radii:
            estimate.radii["result"].masked_fill_(unwritten(Named(**estimate.arguments)), math.inf)


@rule(aten("_scaled_grouped_mm _scaled_grouped_mm_v2"))
class ScaledGroups(Grouped, Float8):
    def factors(self, a: Named) -> Iterator[tuple[Any, torch.Tensor, torch.Tensor]]:
        """Each row and each column has a scale, in each group that has it."""
        if hasattr(a, "recipe_a"):
            recipes, scales = zip(*scales_by_recipe(a))
        else:
            recipes, scales = (ROWS, ROWS), (a.scale_a, a.scale_b)
        shape, count = shape_of_result(a), len(a.self if a.offs is None else a.offs)
        is_divided = (a.self.dim() < a.mat2.dim(), a.self.dim() > a.mat2.dim())
        due = [size * (1 if divided else count) for size, divided in zip(shape[-2:], is_divided)]
        if set(recipes) != {ROWS} or [scale.numel() for scale in scales] != due:
            raise NotCovered("its scales are in a layout of the GPU's own")
        if getattr(a, "scale_result", None) is not None:
            raise NotCovered("no kernel shows how a grouped product applies scale_result")
        of_rows, of_columns = (scale.reshape(-1, size).expand(count, size) for scale, size in zip(scales, shape[-2:]))
        for group, (place, left, right) in enumerate(groups_of(a)):
            yield place, left.double() * of_rows[group, place[-2], None], right.double() * of_columns[group, place[-1]]

    def widen(self, estimate: Estimate) -> None:
        super().widen(estimate)
        a = Named(**estimate.arguments)
        for place, left, right in self.factors(a) if a.use_fast_accum else []:
            estimate.radii["result"][place] += cut_off_by_hopper(left, right)
