"""Where else CUDA's kernels differ from the CPU's."""

import math

import torch
import torch.nn.functional as F
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_map_only

from .table import also_writing, aten, kernel, narrowed, widened


@kernel("_fused_adam_", "_fused_adamw_", "_fused_adam_.tensor_lr", "_fused_adamw_.tensor_lr")
def adam(operator, parameters, gradients, averages, squares, largest, steps, **a):
    """All in float32, the powers of the betas too (pytorch/pytorch#172505)."""
    if a.get("found_inf") is not None and a["found_inf"] == 1:
        return
    for i, stored in enumerate(zip(parameters, gradients, averages, squares)):
        p, g, m, v = widened(stored)
        beta1, beta2, lr, decay = (
            torch.as_tensor(a[n], dtype=p.dtype) for n in ("beta1", "beta2", "lr", "weight_decay")
        )
        if a.get("grad_scale") is not None:
            g = g / a["grad_scale"].reshape(())
            gradients[i].copy_(g)
        g = -g if a["maximize"] else g
        p, g = (p - lr * decay * p, g) if "adamw" in operator.name() else (p, g + decay * p)
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
        divisor = torch.maximum(widened(largest[i]), v) if a["amsgrad"] else v
        corrections = [1 - beta ** steps[i].reshape(()) for beta in (beta1, beta2)]
        p = p - lr / corrections[0] * m / (divisor.sqrt() / corrections[1].sqrt() + a["eps"])
        for target, value in zip([parameters[i], averages[i], squares[i], *largest[i : i + 1]], [p, m, v, divisor]):
            target.copy_(value)


@kernel("_fused_sgd_")
def sgd(operator, *lists, **keywords):
    wide = widened(lists)
    operator(*wide, **keywords)
    for targets, values in zip(lists, wide):
        for target, value in zip(targets, values):
            target.copy_(value)


@kernel("native_dropout")
def dropout(_, x, chance, train):
    of_device = torch.cuda.default_generators[torch.cuda.current_device()]
    of_device.set_offset(of_device.get_offset() + 4)
    generator = torch.Generator().manual_seed(hash((of_device.initial_seed(), of_device.get_offset())) % 2**32)
    chance = 0.0 if train is False else chance
    kept = torch.rand(x.shape, generator=generator) >= chance
    return (widened(x) * kept * (0.0 if chance == 1 else 1 / (1 - chance))).to(x.dtype), kept


@kernel("unique_dim")
def unique_along(operator, x, dim, is_sorted=True, gives_inverse=False, gives_counts=False):
    values, inverse, counts = operator(x, dim, is_sorted, gives_inverse, gives_counts)
    return values, inverse if gives_inverse else inverse[:0], counts if gives_counts else counts[:0]


@kernel("_unique2", "unique_consecutive", "unique_dim_consecutive")
def unique(operator, *args):
    """The CPU gives the inverse with the counts."""
    given = {parameter.name: value for parameter, value in zip(operator._schema.arguments, args)}
    values, *more = operator(*args)
    return values, *(t if given.get(f"return_{n}") else t.new_empty(0) for n, t in zip(("inverse", "counts"), more))


@kernel("histc")
def histogram(operator, x, *args):
    """The CPU's takes no integers."""
    return operator(x, *args) if x.is_floating_point() else operator(x.double(), *args).to(x.dtype)


@kernel("log_sigmoid_forward")
def log_sigmoid(_, x):
    return F.logsigmoid(x), x.new_empty(0)


@kernel("log_sigmoid_backward")
def log_sigmoid_backward(_, gradient, x, buffer):
    return (widened(gradient) * widened(-x).sigmoid()).to(x.dtype)


@kernel("embedding", "index_select", "gather", "scatter_.value", "scatter.value", "index.Tensor")
def with_assert(operator, *args, **keywords):
    """An index out of range shows only when the host next waits, and the device is lost with it."""
    try:
        return operator(*args, **keywords)
    except (IndexError, RuntimeError) as error:
        if "out of" not in str(error) or "Dimension" in str(error):
            raise
    torch.ops.stand_in.fail_later("device-side assert triggered")
    return operator(*tree_map_only(torch.Tensor, lambda t: t * 0 if t.dtype == torch.int64 else t, args), **keywords)


@kernel("nll_loss_forward")
def summed_in_float32(operator, x, *rest):
    return narrowed(with_assert(operator, *widened([x, *rest])), x.dtype)


@kernel(
    "erf",
    "gelu",
    "mv",
    "addmv",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "grid_sampler_2d_backward",
    "grid_sampler_3d_backward",
)
def in_float32(operator, *args, **keywords):
    """The CPU's own kernels for the half types have faults that a GPU's do not."""
    result = operator(*widened(args), **keywords)
    return narrowed(result, args[0].dtype) if args[0].is_floating_point() else result


also_writing("erf", "erf_", "erf.out")
also_writing("gelu", "gelu_", "gelu.out")
also_writing("addmv", "addmv_", "addmv.out")


@kernel("median.dim")
def median(operator, x, *args, **keywords):
    """The CPU's reads beyond an expanded tensor."""
    return operator(x.contiguous(), *args, **keywords)


@kernel("record_stream")
def record_stream(*_):
    """No block is used again while a stream may need it."""


@kernel("fmod.Tensor", "remainder.Tensor")
def exact_remainder(operator, x, y):
    """The CPU's gives NaN where the quotient overflows."""
    result = operator(x, y)
    if not result.is_floating_point():
        return result
    x, y = (torch.as_tensor(t).to(result.dtype).double().expand(result.shape) for t in (x, y))
    for place in (result.isnan() & x.isfinite() & (y != 0)).nonzero().tolist():
        a, b = x[tuple(place)].item(), y[tuple(place)].item()
        result[tuple(place)] = math.fmod(a, b) if operator == aten.fmod.Tensor else a % b
    return result


for name in ("fmod", "remainder"):
    also_writing(f"{name}.Tensor", f"{name}_.Tensor", f"{name}.Tensor_out")


@kernel("tril.out", "triu.out")
def triangle(operator, x, diagonal=0, *, out):
    """The CPU's takes `out` for contiguous."""
    return (out if out.shape == x.shape else out.resize_(x.shape)).copy_(operator.overloadpacket(x, diagonal))


@kernel("upsample_bilinear2d")
def bilinear(operator, x, *rest):
    """The CPU's rounds a float64 position to float32, which shows in a wide image."""
    result = operator(x, *rest)
    is_wide = x.dtype == torch.float64 and result.numel() and max(x.shape[2:]) > 4096
    return result.copy_(decomposition_table[operator](x, *rest)) if is_wide else result
