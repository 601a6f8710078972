"""The precision in which a device may compute, and the sizes of the errors that a trial makes for it."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import torch

# An element's limit is this many times the largest change that any trial made to it.
SPREAD = 4
# A step's inputs are off by this many u. Math functions are good to a few ULP, and a ULP is 2u.
STEP_ERROR = 4
# The share of the sum of its terms' sizes by which an accumulator may be off, however many there are.
MOST_ACCUMULATED = 0.25
# A tensor may have this many masks, of this size at least.
MASKS, LEAST_MASK = 3, 2.0**12


@functools.lru_cache(maxsize=None)
def unit(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps) / 2


def rms(tensor: torch.Tensor) -> float:
    sizes = tensor.abs().nan_to_num(0.0, 0.0)
    largest = float(sizes.max()) if tensor.numel() else 0.0
    return largest and largest * float((sizes / largest).square().mean().sqrt())


def typical(tensor: torch.Tensor) -> float:
    """The size of an element. A mask such as -1e9 does not count, or it would hide all the others."""
    sizes = tensor.abs().nan_to_num(0.0, 0.0)
    for _ in range(MASKS):
        largest = float(sizes.max()) if sizes.numel() else 0.0
        if largest < LEAST_MASK:
            break
        others = sizes[sizes < 0.99 * largest]
        sizes = others if others.any() else sizes
    return rms(sizes)


@dataclass(frozen=True)
class Arithmetic:
    compute: torch.dtype  # of the steps inside an operator
    store: torch.dtype  # of what one operator hands to the next
    operands: float = 0.0  # the further relative error of an operator's operands, apart from `wide` ones
    products: float = 0.0  # that of the factors of a product
    atomics: torch.dtype | None = None  # of sums by atomics, in parts or in a scan, if that is narrower than `compute`
    transforms: float = 0.0  # the u of Winograd's transforms, if they are narrower
    mean_of_squares: bool = False
