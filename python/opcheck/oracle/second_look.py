"""Limits for a watched output that is far from the reference, and yet within a limit too wide to tell what that means."""

from __future__ import annotations

import contextlib
import math
from typing import Callable

import torch

from .. import parts
from ..calls import Outputs
from ..limits.arithmetic import Arithmetic, rms, unit
from ..limits.draws import Draws
from ..limits.expectation import Expectation, Expectations
from ..rules.probes import SUMS, Sum, Terms
from ..rules.properties import ByProperties
from ..rules.record import Named
from ..tensors import is_inexact
from .estimator import Estimator, change_between

# An operand's elements change by about this share. More would blow up an exponential of a sum, but a function of one
# element needs it to come back from a tail, as gelu's.
SHAKE, POINTWISE_SHAKE = 2.0**-6, 0.5
NOISE = 128  # u of the size that a result would have if its terms did not cancel
HALF_NOISE = 8  # the same, in u of a half type
LONG = 1 << 12  # terms, below which the worst case is no wider than an estimate


def sizes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.abs().nan_to_num(0.0, 0.0).double()


def typical(sizes: torch.Tensor) -> float:
    return float(sizes[sizes > 0].median()) if sizes.any() else 0.0


def harmless_share(estimator: Estimator) -> float:
    """Half of the error that matters (src/judge/sharpness.cpp)."""
    return 0.025 if estimator.half else 0.005


def harmless(estimator: Estimator, value: torch.Tensor) -> torch.Tensor:
    sizes = sizes_of(value)
    return sizes.clamp(min=typical(sizes)) * harmless_share(estimator)


def sharpened(estimator: Estimator, due: Expectation) -> torch.Tensor:
    """The limits, scaled so that a typical element's is harmless. One that is worse conditioned keeps a wider one."""
    radius = sizes_of(torch.as_tensor(due.radius).expand(due.value.shape))
    return radius * min(typical(sizes_of(due.value / radius)) * harmless_share(estimator), 1)


def changed_results(estimator: Estimator, change: Callable[[torch.Tensor], torch.Tensor]) -> Outputs:
    arithmetic = Arithmetic(estimator.compute, estimator.compute)
    return estimator.run(arithmetic, None, lambda tensor: tensor.copy_(change(tensor)) if is_inexact(tensor) else None)


def natural_sizes(estimator: Estimator) -> Outputs:
    """What each result would be if nothing in it cancelled: how far a change of the operands moves it."""
    reference = estimator.reference or {}
    found = {label: torch.zeros(value.shape, dtype=torch.float64) for label, value in reference.items()}
    shake = SHAKE if estimator.survey.sums else POINTWISE_SHAKE
    for seed, sign in ((1, 1), (1, -1), (2, 1), (3, 1)) if reference else ():
        with contextlib.suppress(Exception):  # the operator refuses such operands
            draws = Draws(seed, sign)
            shaken = changed_results(estimator, lambda tensor: draws.scaled(tensor, shake))  # noqa: B023
            for label, value in reference.items():
                found[label] = found[label].maximum(sizes_of(change_between(shaken[label], value)) / shake)
    return {label: sizes * parts.share_in(estimator.notes) for label, sizes in found.items()}


def noise(estimator: Estimator) -> Expectations:
    """Where terms cancel, an error far below their own size is all that any implementation can reach."""
    if estimator.promoted:  # an integer that a float cannot hold is another number by the time that it is used
        estimator = estimator.with_operands({**estimator.operands, **estimator.promoted})
    expected = estimator.expectations([])
    if isinstance(estimator.record, ByProperties):
        return expected  # its radii are ranges
    natural = natural_sizes(estimator)
    largest = max(
        (rms(tensor.double()) for tensor in estimator.operands.values() if tensor.is_floating_point()), default=0.0
    )
    for label, due in expected.items():
        if not is_inexact(due.value):
            continue
        radius, sizes = torch.as_tensor(due.radius), natural.get(label, torch.zeros(()))
        if radius.isinf().all():
            return {}
        if max(rms(due.value), rms(sizes)) <= 2.0**-20 * rms(radius) <= 2.0**-20 * largest:
            continue  # it is zero whatever the operands are, as the gradient of a query that has one key
        share = NOISE * unit(estimator.compute)
        # Most elements may lie in a tail, far below those that make the result what it is.
        beside_the_rest = harmless_share(estimator) / 16 * sizes_of(due.value).mean()
        if estimator.half and rms(due.value) <= HALF_NOISE * unit(estimator.half) * rms(sizes):
            share = HALF_NOISE * unit(estimator.half)
        bound = (
            harmless(estimator, due.value).maximum(share * (sizes + typical(sizes))).maximum(sharpened(estimator, due))
        )
        due.radius = torch.where(radius.isinf(), radius, bound + beside_the_rest)
    return expected


def repeated_share(tensor: torch.Tensor) -> float:
    """About how many of its elements are the same number, and so round the same way."""
    sample = sizes_of(tensor.flatten()[:: tensor.numel() // 4096 | 1].double())
    counts = sample[sample > 0].unique(return_counts=True)[1]
    return min(4 * int(counts.max()) / int(counts.sum()), 1.0) if counts.numel() else 1.0


def of_sum(estimator: Estimator, described: Sum, values: Outputs) -> Outputs:
    """In any order. Each of n additions errs by u of a partial sum, which is at most the sum of the terms' sizes.

    Those errors are random, and pass 4 sqrt(n) of that with a chance below 1e-10, except that terms of one sign or one
    value may all round the same way, and that a sum loses terms far below its last bit.
    """
    u = unit(estimator.compute)
    if described.terms is Terms.POSITIVE:
        count = min(described.count, sum(int(tensor.count_nonzero()) for tensor in estimator.operands.values()))
        return {label: sizes_of(value) * (count + 16) * u for label, value in values.items()}
    sizes, some, every = (
        changed_results(estimator, change) for change in (torch.abs, lambda t: t != 0, torch.ones_like)
    )
    repeated = min(repeated_share(estimator.operands[name]) for name in described.factors)
    radii = {}
    for label, value in values.items():
        size, counts = sizes_of(sizes[label]), (sizes_of(some[label] / every[label]) * described.count + 16)
        leaning = sizes_of(value).maximum(repeated * size) * counts * u
        radii[label] = size * (4 * counts.sqrt() * u + (counts * u).square() / 16) + leaning
    return radii


def likely(estimator: Estimator, modes: list[str]) -> Expectations:
    """For long sums, what no healthy order exceeds. Empty for any other call."""
    expected = estimator.expectations([])
    if (
        estimator.reference is None
        or estimator.notes
        or not all(t.isfinite().all() for t in estimator.reference.values())
    ):
        return {}
    values = {label: due.value for label, due in expected.items() if is_inexact(due.value)}
    describe = SUMS.get(estimator.function.overloadpacket) if estimator.registered else None
    described = describe(Named(**estimator.arguments(estimator.operands))) if describe else None
    count = described.count if described else max(estimator.survey.terms.values(), default=1)
    if count < LONG:
        return {}
    natural = natural_sizes(estimator)
    if described and described.terms is not Terms.OTHER:
        radii = of_sum(estimator, described, values)
    else:
        drift = count * unit(estimator.compute) / 2
        radii = {n: expected[n].radius + drift * (sizes_of(value) + natural[n]) for n, value in values.items()}
    for label, relaxed in (estimator.expectations(modes) if modes else {}).items():
        radii[label] = radii.get(label, 0) + relaxed.radius
    for label in values if "half-accumulation" in modes else []:  # as ops/engine/sum.cpp allows
        radii[label] = radii[label] + sizes_of(values[label]) / 4 + (natural[label] + typical(natural[label])) / 8
    return {
        label: Expectation(value, radii[label].maximum(harmless(estimator, value)).nan_to_num(math.inf, math.inf))
        for label, value in values.items()
    }
