"""The gradient that a case sends back through its outputs. Reproducers carry these functions' text."""

import torch


def seeded_gradient(output: torch.Tensor, seed: int) -> torch.Tensor:
    """-3, -1, 1 and 3 in a fixed order. Every dtype holds them, and sums of them are exact."""
    mixed = (torch.arange(output.numel()) + seed % 2**20) % 2**31 * 1103515245 % 2**31
    mixed = (mixed ^ (mixed // 2**15)) * 1664525 % 2**31
    return (mixed // 2**29 * 2 - 3).reshape(output.shape).to(output.device, output.dtype)


def arranged(gradient: torch.Tensor, layout: str) -> torch.Tensor:
    """As the next layer's backward pass may hand it over. That of a sum is expanded."""
    if gradient.dim() == 0 or gradient.numel() == 0:
        return gradient
    if layout == "expanded":
        return gradient[..., :1].expand(gradient.shape)
    if layout == "broadcast":
        return gradient.flatten()[0].expand(gradient.shape)
    if layout == "offset":
        return torch.cat([gradient.flatten()[:1], gradient.flatten()])[1:].view(gradient.shape)
    if layout == "stepped":
        return torch.stack([gradient, -gradient], -1)[..., 0]
    if layout == "sliced":
        return torch.cat([-gradient[..., :1], gradient], -1)[..., 1:]
    dims = list(range(gradient.dim()))
    order = dims[::-1] if layout == "transposed" else dims[:1] + dims[2:] + dims[1:2]
    return gradient.permute(order).contiguous().permute([order.index(dim) for dim in dims])
