"""A tensor's summary: its elements times seeded signs, added up by their place modulo WIDTH.

It is linear, and the distance between two is about that between their tensors. So it sees a permutation, a sign and one
wrong row, which sums and norms do not.
"""

from __future__ import annotations

import functools

import torch

from .file import WIDTH

ROWS = 1 << 14  # of WIDTH signs. A larger tensor takes them again, with a sign and a turn for each piece
LEAST, MOST = -65504.0, 1e30  # a mask has the most negative number of its dtype, and a sum must not overflow


@functools.lru_cache(maxsize=None)
def signs_on(device: torch.device) -> torch.Tensor:
    """By integer arithmetic, since PyTorch's generators differ between versions."""
    mixed = torch.arange(ROWS * WIDTH, device="cpu")
    for factor in (1103515245, 1664525, 22695477):
        mixed = (mixed ^ (mixed >> 15)) * factor % 2**31
    return ((mixed >> 30) * 2 - 1).float().to(device)


def summary_of(tensor: torch.Tensor, is_clamped: bool) -> torch.Tensor:
    """On the tensor's device, in float32."""
    flat = (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).reshape(-1)
    signs, total = signs_on(flat.device), None
    for number, piece in enumerate(flat.split(len(signs)) if len(flat) > len(signs) else [flat]):
        count = len(piece)
        signed = signs.new_empty(-(-count // WIDTH) * WIDTH)
        values = piece.float() if piece.element_size() == 1 or is_clamped else piece
        values = values.clamp(LEAST, MOST) if is_clamped and flat.is_floating_point() else values
        torch.mul(values, signs[:count], out=signed[:count])
        signed[count:].zero_()
        own = signed.view(-1, WIDTH).sum(0)
        total = own if total is None else total + own.roll(number * 7) * signs[-number % len(signs)]
    assert total is not None
    return total
