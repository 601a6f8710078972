"""What a quantiser may give: the nearest code, or either of two where the value lies midway."""

from __future__ import annotations

import functools

import torch

from ...limits.expectation import Expectation

# Of a value on its way to a code: a division in float32, which may be a product with an approximate reciprocal.
SLACK = 2.0**-20


def nearest(values: torch.Tensor, codes: torch.Tensor, given: torch.Tensor, slack: torch.Tensor) -> Expectation:
    """`codes` is ascending, and `given` what the codes stand for that were chosen. `slack` is how far the values may be
    off. Beyond the last code, values saturate."""
    midpoints = (codes[1:] + codes[:-1]) / 2
    low, high = (codes[torch.bucketize((values + side * slack).contiguous(), midpoints)] for side in (-1, 1))
    if given.shape != values.shape:
        return Expectation(low, 0.0, given)
    due = torch.where((given >= low) & (given <= high), given, low)
    return Expectation(
        due.nan_to_num(), torch.zeros_like(due).masked_fill(values.isnan(), torch.inf), given, derived=True
    )


@functools.lru_cache(maxsize=None)
def codes_of(dtype: torch.dtype) -> torch.Tensor:
    """Of int8 or a float8."""
    every = torch.arange(256, dtype=torch.uint8).view(dtype).double()
    return every[every.isfinite()].unique()


def quantised(values: torch.Tensor, output: torch.Tensor) -> Expectation:
    return nearest(values, codes_of(output.dtype), output.double(), values.abs().nan_to_num(0.0, 0.0) * SLACK)


def truncated(values: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    """What each code must stand for, of a quantiser that may also cut a value off towards zero."""
    codes, given = codes_of(output.dtype), output.double()
    below = codes[torch.bucketize(values.abs().nan_to_num() * (1 - SLACK), codes, right=True) - 1] * values.sign()
    return torch.where(given == below, given, quantised(values, output).value)


def scales(values: torch.Tensor, output: torch.Tensor) -> Expectation:
    shaped = values.reshape(output.shape) if values.numel() == output.numel() else values
    return Expectation(shaped, shaped.abs() * SLACK, derived=True)
