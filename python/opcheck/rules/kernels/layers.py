"""vLLM 0.32's rotary embedding, norms and gated activations."""

from __future__ import annotations

from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import parts
from ...calls import Outputs
from ...references import reference
from ..record import Named
from ..referenced import Referenced, Selection, gathered

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}


@reference("_C::rotary_embedding")
class Rotary(Referenced):
    """The table has the cosines of a position and then its sines. Pairs are halves in NeoX's style, and else neighbours."""

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        dim, count = a.positions.dim() - 1, a.positions.shape[-1]
        first = max(count - max(parts.PART // 4 * count // max(a.query.numel(), 1), 1), 0)
        rows, renumbered = a.positions[..., first:].cpu().unique(return_inverse=True)
        selection = Selection(is_part=first > 0).drop_before("query key", dim, first)
        selection.add(["cos_sin_cache"], lambda table: gathered(table, 0, rows))
        return selection.add(["positions"], lambda given: renumbered.to(given.dtype))

    def compute(
        self,
        positions: Tensor,
        query: Tensor,
        key: Tensor | None,
        head_size: int,
        cos_sin_cache: Tensor,
        is_neox: bool,
        rope_dim_offset: int,
        inverse: bool,
    ) -> None:
        cos, sin = cos_sin_cache[positions.flatten(), None].chunk(2, -1)
        sin = -sin if inverse else sin
        for tensor in [query] if key is None else [query, key]:
            turned = tensor.view(positions.numel(), -1, head_size).narrow(-1, rope_dim_offset, cos_sin_cache.shape[1])
            x, y = turned.chunk(2, -1) if is_neox else (turned[..., ::2], turned[..., 1::2])
            new_x, new_y = x * cos - y * sin, y * cos + x * sin
            x.copy_(new_x)
            y.copy_(new_y)


@reference("_C::rms_norm")
def rms_norm(out: Tensor, input: Tensor, weight: Tensor | None, epsilon: float) -> None:
    normed = input * (input.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    out.copy_(normed if weight is None else normed * weight)


@reference("_C::fused_add_rms_norm")
def add_and_norm(input: Tensor, residual: Tensor, weight: Tensor | None, epsilon: float) -> None:
    rms_norm(input, residual.copy_(residual + input), weight, epsilon)


def gated(activation: str, x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return ACTIVATIONS[activation](gate) * up


def gating(activation: str) -> Callable[..., Any]:
    return lambda out, input: out.copy_(gated(activation, input))


for _name in ACTIVATIONS:
    reference(f"_C::{_name}_and_mul")(gating(_name))


@reference("_C::mul_and_silu")
def mul_and_silu(out: Tensor, input: Tensor) -> None:
    up, gate = input.chunk(2, -1)
    out.copy_(F.silu(gate) * up)


@reference("_C::swigluoai_and_mul")
def clamped_swiglu(out: Tensor, input: Tensor, alpha: float, limit: float) -> None:
    gate, up = input[..., ::2].clamp(max=limit), input[..., 1::2].clamp(-limit, limit)
    out.copy_((up + 1) * gate * torch.sigmoid(gate * alpha))
