"""Triton kernels as people write them, in each precision. kernel_references.py has their references.

Usage: kernels.py [wrong]
"""

import sys

import torch
import triton
import triton.language as tl

WRONG = "wrong" in sys.argv


@triton.jit
def product_kernel(a, b, out, rows, columns, terms, tile: tl.constexpr):
    i, j = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None], (tl.program_id(1) * tile + tl.arange(0, tile))[None]
    total = tl.zeros((tile, tile), tl.float32)
    for first in range(0, terms, tile):
        k = first + tl.arange(0, tile)
        left = tl.load(a + i * terms + k[None], (i < rows) & (k[None] < terms), 0)
        total += tl.dot(left, tl.load(b + k[:, None] * columns + j, (k[:, None] < terms) & (j < columns), 0))
    tl.store(out + i * columns + j, total, (i < rows) & (j < columns))


def product(a, b):
    out = a.new_empty(len(a), b.shape[1])
    grid = triton.cdiv(len(a), 32), triton.cdiv(b.shape[1], 32) - WRONG
    product_kernel[grid](a, b, out, *out.shape, len(b), tile=32)
    return out


@triton.jit
def norm_kernel(x, gradient, out, width, factor, block: tl.constexpr, is_backward: tl.constexpr):
    places, inside = tl.program_id(0) * width + tl.arange(0, block), tl.arange(0, block) < width
    values = tl.load(x + places, inside, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / width + 1e-6)
    if is_backward:
        incoming = tl.load(gradient + places, inside, 0).to(tl.float32)
        values = (incoming - values * scale * scale * tl.sum(incoming * values) / width) * factor
    tl.store(out + places, values * scale, inside)


class Norm(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        out = torch.empty_like(x)
        norm_kernel[(len(x),)](x, x, out, x.shape[1], 1.0, block=256, is_backward=False)
        return out

    @staticmethod
    def backward(context, gradient):
        (x,), out = context.saved_tensors, torch.empty(gradient.shape, dtype=gradient.dtype, device=gradient.device)
        norm_kernel[(len(x),)](x, gradient.contiguous(), out, x.shape[1], 1 + WRONG / 10, block=256, is_backward=True)
        return out


def norm(x):
    return Norm.apply(x)


@triton.autotune([triton.Config({"block": size}) for size in (128, 512)], key=["count"])
@triton.jit
def swish_kernel(x, out, count, slope, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(x + places, places < count).to(tl.float32)
    tl.store(out + places, values * tl.sigmoid(values * slope), places < count)


@torch.library.custom_op("kernels::swish", mutates_args=["out"])
def swish(x: torch.Tensor, out: torch.Tensor) -> None:
    swish_kernel[lambda meta: (triton.cdiv(x.numel(), meta["block"]),)](x, out, x.numel(), 1 + WRONG / 10)


@triton.jit
def fill(out, block: tl.constexpr):
    tl.store(out + tl.arange(0, block), 1.0)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        x, weights = torch.randn(70, 200, dtype=dtype, requires_grad=True), torch.randn(200, 90, dtype=dtype)
        for _ in range(3):
            (norm(x) * weights[:, 0]).sum().backward()
            swish(product(x.detach(), weights) / 8, torch.empty(70, 90, dtype=dtype))
    if WRONG:
        fill[(1,)](torch.zeros(15), block=16)  # the allocator's blocks are larger, so it does no harm
