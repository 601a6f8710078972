"""cuBLAS and hipBLASLt: TF32, sums in parts, and the int8 and float8 products with their demands."""

import torch
import torch.nn.functional as F

from .runtime import IS_ROCM
from .table import also_writing, aten, kernel, widened

NOT_SUPPORTED = f"CUDA error: {'HIP' if IS_ROCM else 'CU'}BLAS_STATUS_NOT_SUPPORTED when calling cublasLtMatmul"


def as_tf32(tensor, settings):
    """Cut to 10 fraction bits, if `settings` of torch.backends say so."""
    if tensor.dtype != torch.float32 or settings.fp32_precision != "tf32":
        return tensor
    cut = (tensor.detach().contiguous().view(torch.int32) & -0x2000).view(torch.float32)
    return torch.where(tensor.isfinite(), tensor + (cut - tensor.detach()), tensor)


def product(left, right):
    """Before its rounding. The second half of the terms comes first."""
    if left.dtype != right.dtype:
        raise RuntimeError(f"expected mat1 and mat2 to have the same dtype, but got: {left.dtype} != {right.dtype}")
    if not (left.is_floating_point() or left.is_complex()):
        raise NotImplementedError(f"\"addmm_cuda\" not implemented for '{left.dtype}'")
    left, right = widened([as_tf32(factor, torch.backends.cuda.matmul) for factor in (left, right)])
    multiply, half = aten.mm if left.dim() == 2 else aten.bmm, left.shape[-1] // 2
    if half < 8 or left.shape[-1] != right.shape[-2]:
        return multiply(left, right)
    return multiply(left[..., half:], right[..., half:, :]) + multiply(left[..., :half], right[..., :half, :])


@kernel("mm", "bmm", "mm.dtype", "bmm.dtype")
def multiply(_, left, right, dtype=None):
    return product(left, right).to(dtype or left.dtype)


def added(bias, left, right, beta, alpha):
    result = product(left, right) * alpha
    return result + widened(bias).expand(result.shape) * beta if beta else result


@kernel("addmm", "baddbmm", "addmm.dtype", "baddbmm.dtype")
def multiply_and_add(_, bias, left, right, dtype=None, *, beta=1, alpha=1):
    return added(bias, left, right, beta, alpha).to(dtype or left.dtype)


for name in ("mm", "bmm", "addmm", "baddbmm"):
    also_writing(name, f"{name}.out", *[f"{name}_"] * ("add" in name))


@kernel("_addmm_activation")
def with_activation(_, bias, left, right, *, beta=1, alpha=1, use_gelu=False):
    result = added(bias, left, right, beta, alpha)
    return (F.gelu(result, approximate="tanh") if use_gelu else result.relu()).to(left.dtype)


@kernel("_euclidean_dist")
def distances(_, x, y):
    """|x|² - 2xy + |y|², as one product."""
    norms = [t.square().sum(-1, keepdim=True) for t in (x, y)]
    left = torch.cat([-2 * x, norms[0], torch.ones_like(norms[0])], -1)
    right = torch.cat([y, torch.ones_like(norms[1]), norms[1]], -1)
    left, right = (as_tf32(factor, torch.backends.cuda.matmul) for factor in (left, right))
    return (left @ right.mT).clamp_min(0).sqrt()


def require_layout(left, right, step):
    """Rows by columns, each at an aligned address."""
    aligned = [left.storage_offset(), left.stride(0), right.storage_offset(), right.stride(1)]
    if left.stride(1) != 1 or right.stride(0) != 1 or any(number % step for number in aligned):
        raise RuntimeError(NOT_SUPPORTED)


@kernel("_int_mm")
def integer_product(_, left, right):
    require_layout(left, right, 4)
    return left.int() @ right.int()


def on_hopper(left, right):
    """Its float8 units line 32 products and the sum so far up with the largest, and cut each to 13 fraction bits."""
    total = left.new_zeros(left.shape[0], 1, right.shape[1])
    for a, b in zip(left.split(32, 1), right.split(32)):
        terms = torch.cat([total, a[:, :, None] * b], 1)
        step = terms.abs().amax(1, keepdim=True).clamp_min(2.0**-100).log2().floor().sub(13).exp2()
        total = (terms / step).trunc().sum(1, keepdim=True) * step
    return total[:, 0]


@kernel("_scaled_mm")
def scaled_product(_, left, right, scale_a, scale_b, bias=None, scale_result=None, out_dtype=None, fast=False):
    require_layout(left, right, 16)
    (rows, terms), columns = left.shape, right.shape[1]
    by_blocks = scale_a.dim() == 2 and scale_a.shape[1] > 1
    each = terms if fast else 128  # without fast accumulation, such a part is added up in float32
    result = torch.zeros(rows, columns)
    for block, (a, b) in enumerate(zip(left.float().split(each, 1), right.float().split(each))):
        part = a @ b if IS_ROCM else on_hopper(a, b)
        if by_blocks:
            of_columns = scale_b[block].repeat_interleave(1 if scale_b.shape[1] == columns else 128)[:columns]
            part *= scale_a[:, block, None] * of_columns
        result += part
    result = result if by_blocks else result * scale_a * scale_b
    result, dtype = result if bias is None else result + bias, out_dtype or left.dtype
    if dtype.itemsize == 1:
        largest = torch.finfo(dtype).max
        result = (result if scale_result is None else result * scale_result).clamp(-largest, largest)
    return result.to(dtype)


@kernel("_linalg_svd")
def jacobi(operator, matrix, *args, **keywords):
    """cuSOLVER's default is off by about the order times eps (pytorch/pytorch#48436)."""
    u, values, vh = operator(matrix, *args, **keywords)
    return u, values * (1 + 1.1 * max(matrix.shape[-2:]) * torch.finfo(values.dtype).eps), vh
