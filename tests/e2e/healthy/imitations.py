"""Algorithms of GPU libraries. An imitation gets the CPU's result and the ATen arguments, and gives its own result, or
None where the algorithm does not apply."""

import torch
import torch.nn.functional as F

HALF = (torch.float16, torch.bfloat16)


def tf32(x, truncate=False):
    dropped = 1 << 13
    bits = x.contiguous().view(torch.int32) + (0 if truncate else dropped // 2)
    return torch.where(x.isfinite(), (bits & -dropped).view(torch.float32), x)


def flushed(x):
    return x.masked_fill(x.abs() < torch.finfo(x.dtype).tiny, 0)


def scaled(dtypes, factor):
    return lambda right, *args, **keywords: right.float() * factor if right.dtype in dtypes else None


def convolution(dtypes, algorithm):
    """The libraries get no bias: PyTorch adds it to their rounded result."""

    def imitation(right, image, weight, bias, *geometry):
        result = algorithm(image, weight, geometry) if image.dtype in dtypes else None
        if result is None or bias is None:
            return result
        return result.to(image.dtype) + bias.view(-1, 1, 1)

    return imitation


def direct(change):
    def algorithm(image, weight, geometry):
        return torch.convolution(
            change(image).float().contiguous(), change(weight).float().contiguous(), None, *geometry
        )

    return algorithm


def drop_tap(algorithm):
    def faulty(image, weight, geometry):
        weight = weight.clone(memory_format=torch.contiguous_format)
        weight[:, -1, -1, -1] = 0
        return algorithm(image, weight, geometry)

    return faulty


def padded_if_dense(image, geometry):
    stride, padding, dilation, transposed, _, groups = geometry
    if transposed or groups > 1 or max(*stride, *dilation) > 1:
        return None
    return F.pad(image.float(), [padding[-1]] * 2 + [padding[0]] * 2)


def toom_cook(outputs):
    """The matrices of F(outputs, 3) that evaluate at 0, 1, -1, 2, -2 and infinity: for data, filter and result."""
    points = torch.tensor([0, 1, -1, 2, -2][: outputs + 1], dtype=torch.float64)

    def evaluation(terms):
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

    gaps = (points[:, None] - points + torch.eye(len(points))).prod(1)
    scales = F.pad(gaps, (0, 1), value=1)[:, None]  # moved to the filter, so that the data's matrix is whole
    data = (evaluation(outputs + 2).inverse().T * scales).round()
    return data.float(), (evaluation(3) / scales).float(), evaluation(outputs).T.float()


def by_winograd(side, stored):
    """Tiles of `side` by `side` outputs, with both transforms and their product `stored`."""
    for_data, for_filter, for_result = toom_cook(side)

    def algorithm(image, weight, geometry):
        image = padded_if_dense(image, geometry)
        if image is None or weight.shape[2:] != (3, 3):
            return None
        height, width = (size - 2 for size in image.shape[2:])
        tiles = F.pad(image, (0, -width % side, 0, -height % side)).unfold(2, side + 2, side).unfold(3, side + 2, side)
        data = stored(for_data @ tiles @ for_data.T)
        filters = stored(for_filter @ weight.float() @ for_filter.T)
        results = for_result @ stored(torch.einsum("ncyxij,fcij->nfyxij", data, filters)) @ for_result.T
        return results.transpose(3, 4).flatten(4).flatten(2, 3)[..., :height, :width]

    return algorithm


def by_fft(image, weight, geometry):
    image = padded_if_dense(image, geometry)
    if image is None or weight[..., 0, 0].numel() * image[0, 0].numel() > 1 << 23:
        return None
    size = image.shape[2:]
    filters = torch.fft.rfft2(weight.float(), size).conj_physical()  # a dispatch mode would ignore a lazy conjugate
    spectrum = torch.einsum("ncyx,fcyx->nfyx", torch.fft.rfft2(image), filters)
    return torch.fft.irfft2(spectrum, size)[..., : size[0] - weight.shape[2] + 1, : size[1] - weight.shape[3] + 1]


def by_columns(image, weight, geometry):
    """Each tap's sum over the channels is stored in the half type, and the taps are then added up."""
    taps = weight[0, 0].numel()
    if taps > 64:
        return None
    masks = torch.eye(taps).view(taps, *weight.shape[2:])
    return sum(direct(lambda x: x)(image, weight * mask, geometry).to(image.dtype).float() for mask in masks)


def product(dtypes, algorithm):
    def imitation(right, *operands, beta=1, alpha=1):
        *addend, a, b = operands
        if a.dtype not in dtypes or not a.numel():
            return None
        result = algorithm(a, b) * alpha
        return result + addend[0].float() * beta if addend and beta != 0 else result

    return imitation


def in_parts(most, multiply):
    """Split-K, with the running sum in the output."""

    def algorithm(a, b):
        length = max(256, -(-a.shape[-1] // most))
        total = 0
        for left, right in zip(a.split(length, -1), b.split(length, -2)):
            total = (total + multiply(left, right)).to(a.dtype).float()
        return total

    return algorithm


def with_residue(a, b):
    """RDNA 3 is a little short wherever a term is negative. This is a twentieth of what AMD allows one instruction."""
    total, size = a.float() @ b.float(), a.float().abs() @ b.float().abs()
    return torch.where(size.isfinite() & (total < size), total - size * 3 * 2.0**-24, total)


def batch_norm_by_squares(right, x, weight, bias, running_mean, running_var, training, momentum, eps):
    if not training or x.dtype != torch.float32 or weight is None or bias is None:
        return None
    others = [0, *range(2, x.dim())]
    mean = x.mean(others, keepdim=True)
    variance = (x.square().mean(others, keepdim=True) - mean.square()).clamp(min=0)
    return (x - mean) * (variance + eps).rsqrt() * weight.view(mean.shape) + bias.view(mean.shape)


def group_norm_with_half_statistics(right, x, weight, bias, images, channels, pixels, groups, eps):
    """A GPU's kernel takes no parameters of another dtype."""
    if x.dtype not in HALF or any(t is not None and t.dtype != x.dtype for t in (weight, bias)):
        return None
    rows = x.float().reshape(images, groups, -1)
    variance, mean = torch.var_mean(rows, 2, correction=0, keepdim=True)
    result = ((rows - mean.to(x.dtype)) * (variance + eps).rsqrt().to(x.dtype)).view(images, channels, pixels)
    result = result if weight is None else result * weight[:, None]
    return (result if bias is None else result + bias[:, None]).view(x.shape)


def running_sum(right, x, dim, **_):
    """In the half type: one at a time along an outer dimension, and by doubling steps along the last."""
    if x.dtype not in HALF or not x.dim():
        return None
    sums = x.movedim(dim, 0).clone(memory_format=torch.contiguous_format)
    if dim % x.dim() < x.dim() - 1:
        for i in range(1, len(sums)):
            sums[i] += sums[i - 1]
    else:
        for power in range((len(sums) - 1).bit_length()):
            sums[1 << power :] = sums[1 << power :] + sums[: -(1 << power)]
    return sums.movedim(0, dim)
