"""What the judge is told of one output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Dict

import torch

from ..channel import Channel
from ..messages import Expected, Fields
from ..tensors import form_of, is_inexact, memory_of, name_of, on_host


@dataclass
class Expectation:
    value: torch.Tensor
    radius: torch.Tensor | float = 0.0  # infinite where the element is open
    # For a property, such as Q @ R: what is compared with `value`, made from the outputs.
    measured: torch.Tensor | None = None
    dtype: torch.dtype | None = None  # that the output must have, where that is known
    derived: bool = False  # the radius is a bound, and not a measurement


Expectations = Dict[str, Expectation]  # by the output's label, or by words for a property


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """A contiguous copy, in float64 or complex128 if it holds no integers."""
    wide = torch.complex128 if tensor.is_complex() else torch.float64 if is_inexact(tensor) else tensor.dtype
    return torch.empty(tensor.shape, dtype=wide).copy_(tensor.detach())


def encoded(expectations: dict[str, Expectation]) -> tuple[list[Fields], list[torch.Tensor]]:
    """Each one's description, and the tensors that follow: the value, the radius and what was measured."""
    forms, parts = [], []
    for label, expected in expectations.items():
        radius = torch.as_tensor(expected.radius, dtype=torch.float64)
        own = [expected.value, radius] + ([] if expected.measured is None else [expected.measured])
        parts += [on_host(part) for part in own]
        dtype = None if expected.dtype is None else name_of(expected.dtype)
        forms.append({"label": label, "dtype": dtype, "derived": expected.derived, "parts": [*map(form_of, own)]})
    return forms, parts


def send(channel: Channel, expectations: dict[str, Expectation]) -> None:
    forms, parts = encoded(expectations)
    channel.send(Expected(forms), *map(memory_of, parts))
