"""vLLM 0.32's products of float8 and int8, and the quantisers before them."""

from __future__ import annotations

from typing import Any

import torch

from ... import parts
from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectations
from ...references import reference
from ..narrow_products import BLOCK, Float8, spread
from ..record import Arguments, Named
from ..referenced import NO_FORM, Referenced, ReferencedByProperties, Selection
from .codes import quantised, scales


@reference("_C::cutlass_scaled_mm")
class ScaledProduct(Referenced):
    """Each factor has a scale for all of it, for each row or column, or for each block."""

    factor_error = Float8.factor_error

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """To the last blocks of rows and of columns."""
        if sum(map(torch.Tensor.numel, operands.values())) <= parts.PART:
            return None
        selection = Selection()
        for dim, labels, scale in ((0, "out a", "a_scales"), (-1, "out b bias", "b_scales")):
            size = a.out.shape[dim]
            first = max((size - 1) // BLOCK - 1, 0) * BLOCK
            count = operands[scale].shape[dim] if operands[scale].dim() else 1
            selection.drop_before(labels, dim, first).drop_before(
                scale, dim, first if count == size else first // BLOCK
            )
        return selection

    def compute(self, out: Any, a: Any, b: Any, a_scales: Any, b_scales: Any, bias: Any) -> None:
        left = a.double() * spread(a_scales.reshape(-1, 1) if a_scales.dim() < 2 else a_scales, a)
        right = b.double() * spread(b_scales.reshape(1, -1) if b_scales.dim() < 2 else b_scales, b)
        out.copy_(left @ right if bias is None else torch.addmm(bias, left, right))


class Quantiser(ReferencedByProperties):
    """It writes the codes to its first argument. They are judged by the scales that it has given."""

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        self.require_form(arguments)
        label = next(name for name in ("out", "result", "output_q") if name in outputs)
        a, codes = Named(**arguments), outputs[label]
        groups, due = self.groups(a), self.due_scales(a, codes.dtype)
        name = "output_s" if "output_s" in outputs else "scale"
        used = {**arguments, **outputs}[name].double()
        if used.numel() not in (1, len(groups)):
            raise NotCovered(NO_FORM)
        values = (groups / used.reshape(-1, 1)).clamp(*self.ends(a, codes.dtype)).reshape(a.input.shape)
        found = {f"the codes in {label}": quantised(values, codes[: len(values)])}
        return found if due is None else {name: scales(due, outputs[name]), **found}

    def groups(self, a: Named) -> torch.Tensor:
        return a.input.reshape(-1, a.input.shape[-1])

    def ends(self, a: Named, dtype: torch.dtype) -> tuple[float, float]:
        """vLLM keeps the FNUZ kind below its own end."""
        most = 127 if dtype == torch.int8 else 224 if "fnuz" in str(dtype) else torch.finfo(dtype).max
        return -most - (dtype == torch.int8), most

    def due_scales(self, a: Named, dtype: torch.dtype) -> torch.Tensor | None:
        return None


@reference("_C::static_scaled_fp8_quant")
class Static(Quantiser):
    parameters, absent = "out input scale group_shape", "group_shape"


@reference("_C::static_scaled_int8_quant")
class StaticIntegers(Quantiser):
    parameters, absent = "out input scale azp", "azp"


@reference("_C::dynamic_scaled_int8_quant")
class IntegersByToken(StaticIntegers):
    def due_scales(self, a: Named, dtype: torch.dtype) -> torch.Tensor | None:
        return self.groups(a).abs().amax(-1) / 127


@reference("_C::dynamic_scaled_fp8_quant")
class ByTensor(Quantiser):
    parameters = "out input scale"

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        return None

    def due_scales(self, a: Named, dtype: torch.dtype) -> torch.Tensor | None:
        return a.input.abs().amax() / self.ends(a, dtype)[1]


@reference("_C::dynamic_per_token_scaled_fp8_quant")
class ByToken(Quantiser):
    parameters = "out input scale scale_ub"

    def due_scales(self, a: Named, dtype: torch.dtype) -> torch.Tensor | None:
        largest = self.groups(a).abs().amax(-1)
        return (largest if a.scale_ub is None else largest.minimum(a.scale_ub)).clamp(min=2**-9) / self.ends(a, dtype)[
            1
        ]


@reference("_C::per_token_group_fp8_quant")
class ByGroup(Quantiser):
    parameters = """
        input output_q output_s group_size eps fp8_min fp8_max scale_ue8m0 dummy_is_scale_transposed dummy_is_tma_aligned
    """
    absent = "scale_ue8m0"

    def groups(self, a: Named) -> torch.Tensor:
        return a.input.reshape(-1, a.group_size)

    def ends(self, a: Named, dtype: torch.dtype) -> tuple[float, float]:
        return a.fp8_min, a.fp8_max

    def due_scales(self, a: Named, dtype: torch.dtype) -> torch.Tensor | None:
        return self.groups(a).abs().amax(-1).clamp(min=a.eps) / a.fp8_max
