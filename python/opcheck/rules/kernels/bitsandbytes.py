"""bitsandbytes 0.51, in 4 and 8 bits. Each block of values shares its largest size, and each value has a code."""

from __future__ import annotations

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import parts
from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectation, Expectations
from ...references import reference
from ..record import Arguments, Named
from ..referenced import NO_FORM, Referenced, ReferencedByProperties, Selection
from .codes import SLACK, nearest, quantised, scales

# NormalFloat, from appendix E of the QLoRA paper (arXiv:2305.14314), and a float of two exponent bits with its sign.
NF4 = """
    -1 -0.6961928009986877 -0.5250730514526367 -0.39491748809814453 -0.28444138169288635 -0.18477343022823334
    -0.09105003625154495 0 0.07958029955625534 0.16093020141124725 0.24611230194568634 0.33791524171829224
    0.44070982933044434 0.5626170039176941 0.7229568362236023 1
"""
CODES = {
    "nf4": [float(text) for text in NF4.split()],
    "fp4": [sign * size / 12 for sign in (1, -1) for size in (0, 0.0625, 8, 12, 4, 6, 2, 3)],
}
NESTED = 256  # sizes that share one, where they are quantised too
TABLE_STEP = 2.0**-14  # the CPU finds an 8-bit code in a table of 2^16 steps from -1 to 1
CPU_ROWS = 32  # that its product packs together


def code_named(name: str) -> Tensor:
    return torch.tensor(CODES[name], dtype=torch.float64)


def nibbles(packed: Tensor) -> Tensor:
    return torch.stack([packed >> 4, packed & 15], -1).flatten().long()


def for_each(sizes: Tensor, blocksize: int, count: int) -> Tensor:
    return sizes.flatten().repeat_interleave(blocksize)[:count]


def largest_in_blocks(values: Tensor, blocksize: int) -> Tensor:
    return F.pad(values.flatten().abs(), (0, -values.numel() % blocksize)).view(-1, blocksize).amax(1)


def by_last_rows(rows: int, width: int, step: int) -> int:
    """The first of them. It starts at a multiple of `step` elements."""
    each = step // math.gcd(width, step)
    return max(rows - max(parts.BRIEF // width, 1), 0) // each * each


class Blockwise(ReferencedByProperties):
    in_byte = 1  # codes

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """To the last blocks."""
        first = by_last_rows(a.A.numel(), 1, a.blocksize * 8)
        selection = Selection().add(["A"], lambda values: values.flatten()[first:])
        selection.add(["result[0]"], lambda codes: self.bytes_of(codes)[first // self.in_byte :])
        return selection.add(["result[1]"], lambda sizes: sizes[first // a.blocksize :]) if first else None

    def bytes_of(self, codes: Tensor) -> Tensor:
        return codes.flatten().view(torch.uint8)

    def due(self, a: Named, outputs: Outputs, code: Tensor, chosen: Tensor, slack: float) -> Expectations:
        sizes = largest_in_blocks(a.A, a.blocksize)
        values = a.A.flatten() / for_each(sizes, a.blocksize, a.A.numel())
        of_codes = nearest(values, code.sort().values, code[chosen[: len(values)]], torch.tensor(slack))
        return {"result[1]": Expectation(sizes, 1e-37, derived=True), "the codes in result[0]": of_codes}


@reference("bitsandbytes::quantize_blockwise")
class EightBits(Blockwise):
    parameters = "A code blocksize"

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        a = Named(**arguments)
        return self.due(a, outputs, a.code, outputs["result[0]"].flatten().long(), TABLE_STEP)


@reference("bitsandbytes::quantize_4bit")
class FourBits(Blockwise):
    parameters, in_byte = "A blocksize quant_type quant_storage", 2

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        a = Named(**arguments)
        return self.due(a, outputs, code_named(a.quant_type), nibbles(self.bytes_of(outputs["result[0]"])), SLACK)


@reference("bitsandbytes::dequantize_blockwise")
class FromEightBits(Referenced):
    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        first = by_last_rows(a.A.numel(), 1, a.blocksize)
        selection = Selection().add(["A", "result"], lambda values: values.flatten()[first:])
        return selection.add(["absmax"], lambda sizes: sizes[first // a.blocksize :]) if first else None

    def compute(self, A: Tensor, absmax: Tensor, code: Tensor, blocksize: int, dtype: Any) -> Tensor:
        return code[A.long()] * for_each(absmax, blocksize, A.numel()).view(A.shape)


def unpacked(packed: Tensor, sizes: Tensor, blocksize: int, code: Tensor, shape: list[int]) -> Tensor:
    count = math.prod(shape)
    return (code[nibbles(packed)[:count]] * for_each(sizes, blocksize, count)).view(shape)


class OfPackedWeights(Referenced):
    """They may be stored as any dtype. A part has their last rows."""

    packed, shape = "B", "shapeB"

    def restated(self, arguments: Arguments) -> Arguments:
        weights = arguments[self.packed]
        return arguments if weights.dtype == torch.uint8 else {**arguments, self.packed: weights.view(torch.uint8)}

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        shape, is_nested = getattr(a, self.shape), "absmax_8bit" in operands
        if len(shape) != 2 or operands[self.packed].shape[0] == 1:
            return None
        rows, width = shape
        first = by_last_rows(rows, width, CPU_ROWS * width if a.absmax.dim() == 2 else a.blocksize * NESTED**is_nested)
        selection, blocks = Selection(), first * width // a.blocksize
        selection.plain = {self.shape: [rows - first, width]}
        selection.add([self.packed], lambda t: t[first * width // 2 // t.shape[1:].numel() :])
        selection.drop_before("absmax_8bit", 0, blocks).drop_before("bias", 0, first)
        selection.drop_before("absmax", -1, first if a.absmax.dim() == 2 else blocks // NESTED**is_nested)
        selection.drop_before("result", -1 if self.packed == "B" else 0, first)
        tokens = a.A.shape[:-1].numel() if self.packed == "B" else 0
        skipped = by_last_rows(tokens, width, 1)
        if skipped:
            selection.add(["A", "result"], lambda t: t.reshape(tokens, -1)[skipped:])
        return selection if first or skipped else None


@reference("bitsandbytes::dequantize_4bit")
class FromFourBits(OfPackedWeights):
    packed, shape = "A", "shape"

    def compute(self, A: Tensor, absmax: Tensor, blocksize: int, quant_type: str, shape: list[int], dtype: Any) -> Any:
        return unpacked(A, absmax, blocksize, code_named(quant_type), shape)


@reference("bitsandbytes::gemv_4bit")
class VectorProduct(OfPackedWeights):
    def compute(self, A: Tensor, B: Tensor, shapeB: list[int], absmax: Tensor, code: Tensor, blocksize: int) -> Tensor:
        """For the CPU's kernel the sizes are transposed. Of each 32 rows, the pairs of two columns follow each other,
        and the first 16 rows' lie in the low halves of 32 bytes."""
        if absmax.dim() != 2:
            return A @ unpacked(B, absmax, blocksize, code, shapeB).T
        halves = torch.cat([B.reshape(-1, CPU_ROWS) & 15, B.reshape(-1, CPU_ROWS) >> 4], 1)
        codes = halves.view(-1, shapeB[1] // 2, CPU_ROWS, 2).transpose(1, 2).reshape(shapeB)
        return A @ (code[codes.long()] * absmax.T.repeat_interleave(blocksize, 1)).T


@reference("bitsandbytes::gemm_4bit")
class MatrixProduct(OfPackedWeights):
    parameters = "A B shapeB absmax blocksize quant_type bias absmax_8bit absmax_code absmax_offset"

    def compute(self, **arguments: Any) -> Tensor:
        a = Named(**arguments)
        sizes = a.absmax
        if a.absmax_8bit is not None:
            codes = a.absmax_8bit.flatten().long()
            sizes = a.absmax_code[codes] * for_each(sizes, NESTED, len(codes)) + a.absmax_offset
        return F.linear(a.A, unpacked(a.B, sizes, a.blocksize, code_named(a.quant_type), a.shapeB), a.bias)


@reference("bitsandbytes::int8_vectorwise_quant")
class Rowwise(ReferencedByProperties):
    """Values from the threshold on count as 0, and so do their whole columns, once the rows' sizes are found."""

    parameters = "A threshold"

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        first = by_last_rows(len(a.A), a.A.shape[-1], 1) if a.A.dim() == 2 and not a.threshold else 0
        return Selection().drop_before("A result[0] result[1]", 0, first) if first else None

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        values, threshold = arguments["A"], arguments["threshold"]
        if values.dim() != 2:
            raise NotCovered(NO_FORM)
        is_outlier = values.abs() >= (threshold or math.inf)
        sizes = values.masked_fill(is_outlier, 0).abs().amax(1)
        scaled = (values * 127 / sizes[:, None]).masked_fill(is_outlier.any(0), 0)
        found = {"result[1]": scales(sizes, outputs["result[1]"])}
        found["the codes in result[0]"] = quantised(scaled, outputs["result[0]"])
        return {**found, "result[2]": Expectation(is_outlier.any(0).nonzero()[:, 0])} if threshold else found


@reference("bitsandbytes::int8_vectorwise_dequant")
def from_rowwise(A: Tensor, stats: Tensor) -> Tensor:
    return A * stats.view(-1, 1) / 127


@reference("bitsandbytes::int8_mm_dequant")
def rescaled(A: Tensor, row_stats: Tensor, col_stats: Tensor, dtype: Any, bias: Tensor | None) -> Tensor:
    scaled = (A.reshape(-1, A.shape[-1]) * (row_stats.reshape(-1, 1) * col_stats.flatten() / 127**2)).view(A.shape)
    return scaled if bias is None else scaled + bias


@reference("bitsandbytes::int8_linear_matmul")
class IntegerProduct(Referenced):
    left, right = "A row_stats", "B col_stats bias"

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        left, right = (operands[names.split()[0]] for names in (self.left, self.right))
        rows, columns = (by_last_rows(len(t), t.shape[-1], 1) if t.dim() == 2 else 0 for t in (left, right))
        selection = Selection().drop_before(f"{self.left} result result[0] result[1]", 0, rows)
        selection.drop_before(self.right, 0, columns).drop_before("result result[0]", -1, columns)
        return selection if rows or columns else None

    def compute(self, A: Tensor, B: Tensor) -> Any:
        return (A.long() @ B.long().T).int()


@reference("bitsandbytes::int8_scaled_mm")
class ScaledIntegerProduct(IntegerProduct):
    def compute(self, A: Any, B: Any, row_stats: Any, col_stats: Any, bias: Any, dtype: Any) -> Any:  # type: ignore[override]
        return rescaled(super().compute(A, B), row_stats, col_stats, dtype, bias)


@reference("bitsandbytes::int8_mixed_scaled_mm")
class MixedProduct(IntegerProduct):
    """The columns that have outliers are multiplied as they are, and are its second result."""

    left, right = "CA A SCA", "CB SCB bias"

    def compute(self, A: Any, CA: Any, CB: Any, SCA: Any, SCB: Any, outlier_cols: Any, bias: Any) -> Any:  # type: ignore[override]
        product = rescaled(super().compute(CA, CB), SCA, SCB, None, bias)
        if outlier_cols is None or not outlier_cols.numel():
            return product, A.new_empty(0)
        outliers = A[:, outlier_cols]
        return torch.addmm(product, outliers, from_rowwise(CB[:, outlier_cols], SCB).T), outliers
