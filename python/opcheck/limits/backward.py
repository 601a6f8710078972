"""What the bounds of gradients start from."""

from __future__ import annotations

from dataclasses import dataclass, field

import torch

from ..calls import Call, Outputs
from ..errors import NotCovered
from .arithmetic import rms
from .balls import Ball, Units


@dataclass
class Backward:
    incoming: torch.Tensor  # the gradient of the result
    units: Units
    call: Call | None = None  # of a case that differentiates a public function; None for a gradient's own kernel
    operands: Outputs = field(default_factory=dict)  # that call's, in float64

    def ball(self, tensor: torch.Tensor) -> Ball:
        return Ball.exact(tensor, self.units)

    def largest_sum(self, sizes: torch.Tensor, shape: list[int]) -> torch.Tensor:
        """Of any of the terms that go into an element, where each term has the incoming gradient as a factor.

        A case's gradient has random signs, and no kernel orders its terms by them. By Hoeffding's inequality such a sum
        passes 8 times the terms' 2-norm with a chance below 1e-13. An expanded gradient repeats its signs, and a
        model's may have any.
        """
        worst = sizes.sum_to_size(shape)
        if self.call is None or self.call.incoming in ("expanded", "broadcast"):
            return worst
        return torch.minimum(worst, 8 * sizes.square().sum_to_size(shape).sqrt())


def can_be_bounded(operands: Outputs) -> bool:
    """The bounds know nothing of overflow, NaN and complex numbers."""

    def is_moderate(name: str, tensor: torch.Tensor) -> bool:
        return bool(tensor.numel() and ((tensor if name == "attn_mask" else tensor.abs()) < 2.0**15).all())

    return not any(t.is_complex() or (t.is_floating_point() and not is_moderate(n, t)) for n, t in operands.items())


def require_saved(name: str, given: torch.Tensor, computed: torch.Tensor) -> None:
    """A gradient kernel reads what its forward call saved. Where that is a workspace, the reference computes it anew,
    which is the same only if the arguments really come from one forward call."""
    if given.shape != computed.shape or rms(given - computed.detach()) > 0.1 * rms(computed.detach()):
        raise NotCovered(f"'{name}' is not what the forward call gives for these arguments")
