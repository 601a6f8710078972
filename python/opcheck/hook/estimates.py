"""Estimates that only the program can make, since no other process has the operator or the call's objects."""

from __future__ import annotations

import torch

from .. import private
from ..errors import NotCovered
from ..limits.expectation import encoded
from ..messages import Fields
from ..oracle.estimator import Estimator
from ..tensors import memory_of
from .capture import Capture
from .forked import in_child

MODES = ("", "tf32", "half-intermediates")
SECONDS = 60


def in_each_mode(estimator: Estimator) -> tuple[Fields, list[memoryview]]:
    """The description for each mode, and the bytes of them all."""
    found = {mode: encoded(estimator.expectations(mode.split())) for mode in MODES}
    parts: list[torch.Tensor] = [part for _, own in found.values() for part in own]
    return {mode: forms for mode, (forms, _) in found.items()}, [memoryview(bytes(memory_of(part))) for part in parts]


def by_cpu_kernel(capture: Capture) -> tuple[Fields, memoryview]:
    if not any(private.has_kernel(capture.operator, key) for key in ("CPU", "CompositeExplicitAutograd")):
        raise NotCovered("it has no CPU kernel")
    forms, data = in_child(lambda: in_each_mode(Estimator(capture.as_call(), capture.inputs, capture.outputs)), SECONDS)
    return forms, memoryview(data)
