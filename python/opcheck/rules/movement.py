"""Operators that move or compare elements. They round nothing, so they have no error of their own."""

from __future__ import annotations

from typing import Any

import torch

from .. import private
from ..schemas import arguments_of, call_by_name
from .record import Outcome, Rule
from .registry import aten, prims, rule


@rule(
    aten("""
        cat stack _chunk_cat split_with_sizes_copy repeat repeat_interleave tile roll flip tril triu select_backward
        slice_backward diagonal_backward select_scatter slice_scatter diagonal_scatter diag_embed im2col constant_pad_nd
        reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
        pixel_shuffle pixel_unshuffle channel_shuffle _reshape_copy lift_fresh_copy _local_scalar_dense
        index index_select gather take masked_select masked_scatter index_fill _unsafe_index
        neg signbit copysign frac relu maximum minimum fmax fmin conj_physical _conj_physical complex
        equal isnan isinf isposinf isneginf logical_and logical_or logical_not logical_xor
    """),
    prims("cat rev reshape collapse clone device_put inductor_force_stride_order"),
)
class Exact(Rule):
    is_exact = True


@rule(aten("clone where masked_fill"))
class Elementwise(Exact):
    is_elementwise = True


@rule(aten("_foreach_clone _foreach_frac _foreach_maximum _foreach_minimum _foreach_neg _foreach_zero"))
class EachExact(Exact):
    is_pointwise = True


@rule(aten("floor ceil trunc sign _foreach_floor _foreach_ceil _foreach_trunc _foreach_sign"))
class Stair(EachExact):
    jumps = True


@rule(aten("_to_copy"))
class Cast(Elementwise):
    is_cast = True


@rule(aten("copy"))
class Copy(Cast):
    overwrites_first = True


@rule(prims("convert_element_type"))
class EachCast(EachExact):
    is_cast = True


@rule(aten("_foreach_copy"))
class EachCopy(EachCast):
    overwrites_first = True


@rule(aten("as_strided_copy as_strided_scatter"))
class ReadsStorage(Rule):
    is_open = True


@rule(aten("eq ne lt le gt ge isin threshold_backward"))
class Comparison(Exact):
    chooses = True

    def other_outcome(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Outcome | None:
        """A kernel may round a plain number to the tensor's dtype first."""
        if not (args and isinstance(args[0], torch.Tensor) and args[0].is_floating_point()):
            return None
        rounded = float(torch.tensor(args[-1], dtype=dtype)) if isinstance(args[-1], float) else None
        if rounded is None or rounded == args[-1]:
            return None
        return lambda draws: operator(*args[:-1], rounded if draws.sign < 0 else args[-1], **keywords)


@rule(aten("nan_to_num"))
class NanToNum(Exact):
    def exactly(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Any:
        """Its defaults are the ends of the dtype."""
        most, given = torch.finfo(dtype).max, arguments_of(operator, args, keywords)
        ends = {end: x for end, x in (("posinf", most), ("neginf", -most)) if given[end] is None}
        return call_by_name(operator, {**given, **ends})
