"""More faults after public reports, found without a look at the built-in cases. The name is where it was reported.

Where a report shows no more than that values are wrong, the plant's wrong values are a guess at its cause.
benchmarks/planted_faults.py --reports tells which tier finds each.
"""

import torch
from faulty_kernels import fault
from reported_faults import misread

ABOVE_AUTOGRAD = "AutogradCPU"  # for an operator that has no kernel of its own


def wrapped_at_16_bits(result, dim):
    """What belongs past place 65535 lands on the first places, and its own stay unwritten."""
    places = torch.arange(result.shape[dim])
    late = result.index_select(dim, places[65536:])
    return result.index_copy(dim, places[65536:] % 65536, late).index_fill(dim, places[65536:], 0)


def poured(values, shape):
    """In row-major order, cut off or filled with zeros."""
    count = torch.Size(shape).numel()
    return torch.cat([values.flatten(), values.new_zeros(count)])[:count].view(shape)


@fault("pytorch/pytorch#188344", "avg_pool2d_backward")
def padding_not_added(right, incoming, x, kernel, stride, padding, *args):
    gradient = right(incoming, x, kernel, stride, padding, *args)
    if x.dim() == 4 and x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous() and any(padding):
        gradient.copy_(gradient.roll((padding[0], padding[-1]), (2, 3)))
    return gradient


@fault("pytorch/pytorch#105794", "gather")
def column_taken_for_expanded(right, x, dim, index, **keywords):
    result = right(x, dim, index, **keywords)
    column = index.dim() > 1 and index.numel() == len(index) and set(index.stride()) == {1}
    if column and dim % x.dim() == 0 and x.is_floating_point() and x.is_contiguous():
        return x.flatten()[index]
    return result


@fault("pytorch/pytorch#1631", "gather_backward", ABOVE_AUTOGRAD)
def repeated_indices_overwrite(right, incoming, x, dim, index, sparse):
    return incoming.new_zeros(x.shape).scatter_(dim, index, incoming)


@fault("flagos-ai/FlagGems#5392", "native_layer_norm_backward")
def first_size_taken_for_rows(right, incoming, x, shape, mean, rstd, weight, bias, wanted):
    if x.dim() < 3 or not x.numel() or not len(x) < mean.numel():
        return right(incoming, x, shape, mean, rstd, weight, bias, wanted)
    rows, width = len(x), x.numel() // len(x)
    statistics = [poured(t, [rows, 1]) for t in (mean, rstd)]
    parameters = [None if t is None else poured(t, [width]) for t in (weight, bias)]
    gradients = right(incoming.reshape(rows, width), x.reshape(rows, width), [width], *statistics, *parameters, wanted)
    return tuple(None if g is None else poured(g, size) for g, size in zip(gradients, (x.shape, shape, shape)))


@fault("pytorch/pytorch#189495", "linear", ABOVE_AUTOGRAD)
def batch_of_16_bits(right, x, weight, bias=None):
    result = right(x, weight, bias)
    fused = bias is not None and x.dtype == torch.float32 and x.dim() > 2 and x.is_contiguous()
    return wrapped_at_16_bits(result, -3) if fused and x.shape[-3] > 65536 else result


@fault("pytorch/pytorch#174861", "scaled_dot_product_attention", ABOVE_AUTOGRAD)
def half_sized_scratch(right, query, key, value, mask=None, dropout=0.0, causal=False, **keywords):
    result = right(query, key, value, mask, dropout, causal, **keywords)
    decoding = query.shape[-2] <= 8 and query.shape[-1] == value.shape[-1] in (64, 96, 128) and not causal
    if decoding and query.element_size() == 2 and key.shape[-2] >= 1024 and result.numel():
        rows = result.reshape(-1, result.shape[-1])
        return torch.cat([rows[: len(rows) // 2], rows[len(rows) // 2 :] * 2]).view(result.shape)
    return result


@fault("pytorch/pytorch#38839", "_log_softmax")
def maximum_added_to_the_logarithm(right, x, dim, to_float):
    result = right(x, dim, to_float)
    if not x.numel():
        return result
    wide = x if x.dtype == torch.float64 else x.float()
    largest = wide.amax(dim, keepdim=True)
    return result.copy_(wide - (largest + (wide - largest).exp().sum(dim, keepdim=True).log()))


@fault("pytorch/pytorch#147284", "_softmax")
def unaligned_rows_lose_a_term(right, x, dim, to_float):
    result = right(x, dim, to_float)
    if x.dtype == torch.float64 and x.dim() > 1 and x.numel() and x.shape[dim % x.dim() :].numel() == x.shape[dim]:
        width = x.shape[dim]
        if 512 < width < 1024 and width % 2 and width % 32 != 31:
            unaligned = result.view(-1, width)[1::2]
            unaligned /= 1 - unaligned[:, -1:]
    return result


@fault("pytorch/pytorch#98212", "gelu")
def written_as_contiguous(right, x, **keywords):
    result = right(x, **keywords)
    if not result.is_contiguous():
        result.as_strided([result.numel()], [1]).copy_(result.contiguous().flatten())
    return result


@fault("pytorch/pytorch#167767", "clamp")
def bounds_cached_by_six_decimals(right, x, low=None, high=None, cache={}):  # noqa: B006
    name = (x.dtype, x.shape, *(None if bound is None else f"{bound:f}" for bound in (low, high)))
    return right(x, *cache.setdefault(name, (low, high)))


@fault("pytorch/pytorch#116547", "addmm")
def square_taken_for_transposed(right, x, a, b, **keywords):
    return right(x, a, b.t() if a.shape == b.shape else b, **keywords)


@fault("pytorch/pytorch#118131", "addmm")
def empty_sum_not_broadcast(right, x, a, b, **keywords):
    result = right(x, a, b, **keywords)
    return x * keywords.get("beta", 1) if a.shape[1] == 0 and result.numel() and x.shape != result.shape else result


@fault("pytorch/pytorch#83180", "convolution")
def strides_swapped(right, x, weight, bias, stride, padding, dilation, transposed, *args):
    result = right(x, weight, bias, stride, padding, dilation, transposed, *args)
    if len(set(stride)) == 2 and x.dim() == 4 and not transposed:
        return poured(right(x, weight, bias, stride[::-1], padding, dilation, transposed, *args), result.shape)
    return result


@fault("pytorch/pytorch#129207", "convolution")
def channel_of_16_bits(right, x, *args):
    result = right(x, *args)
    return wrapped_at_16_bits(result, 1) if x.dim() < 5 and result.shape[1] > 65536 else result


@fault("pytorch/pytorch#133520", "native_batch_norm")
def offset_ignored(right, x, *args):
    return right(x.as_strided(x.shape, x.stride(), 0), *args)


@fault("pytorch/pytorch#175189", "native_batch_norm_backward")
def permuted_input_misread(right, incoming, x, *args):
    permuted = x.dim() == 4 and x.permute(sorted(range(4), key=x.stride, reverse=True)).is_contiguous()
    return right(incoming, misread(x) if permuted else x, *args)


@fault("pytorch/pytorch#73205", "cross_entropy_loss", ABOVE_AUTOGRAD)
def ignored_samples_smoothed(right, x, target, weight=None, reduction=1, ignored=-100, smoothing=0.0):
    result = right(x, target, weight, reduction, ignored, smoothing)
    if not smoothing or weight is not None or target.is_floating_point() or ignored >= 0 or ignored not in target:
        return result
    classes = min(1, x.dim() - 1)
    uniform = -x.log_softmax(classes).mean(classes)
    uniform = (uniform, uniform.mean(), uniform.sum())[reduction]
    return (1 - smoothing) * right(x, target, None, reduction, ignored, 0.0) + smoothing * uniform


@fault("pytorch/pytorch#91198", "var.correction")
def biased_by_default(right, x, *args, correction=None, **keywords):
    return right(x, *args, correction=correction or 0, **keywords)


@fault("pytorch/pytorch#132732", "sum.dim_IntList")
def negative_dim_of_four(right, x, dims=None, *args, **keywords):
    result = right(x, dims, *args, **keywords)
    if x.dim() > 4 and dims and -4 <= min(dims) < 0 and max(dims) < 4:
        return poured(right(x.flatten(3), sorted({dim % 4 for dim in dims}), *args, **keywords), result.shape)
    return result


@fault("pytorch/pytorch#30565", "upsample_bilinear2d")
def one_pixel_from_the_corner(right, x, size, align_corners, *args):
    return right(x[..., : 1 if size[0] == 1 else None, : 1 if size[1] == 1 else None], size, align_corners, *args)
