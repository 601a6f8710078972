"""Catalogue operators whose PyTorch call differs by its arguments or by the version."""

from __future__ import annotations

from typing import Any, Callable

import torch


def reduce_all(
    function: Callable[..., torch.Tensor], input: torch.Tensor, keepdim: bool = False, **more: Any
) -> torch.Tensor:
    if "out" in more:
        return function(input, None, keepdim=keepdim, **more)
    return function(input, **more).reshape([1] * input.dim())


def spread(
    function: Callable[..., torch.Tensor],
    input: torch.Tensor,
    correction: float = 1,
    keepdim: bool = False,
    **more: Any,
) -> torch.Tensor:
    # Older versions know `unbiased` only.
    more.update({"unbiased": correction == 1} if correction in (0, 1) else {"correction": correction})
    if "dim" in more:
        return function(input, keepdim=keepdim, **more)
    if "out" in more:
        return function(input, None, keepdim=keepdim, **more)
    result = function(input, **more)
    return result.reshape([1] * input.dim()) if keepdim else result


def softmax_backward(
    function: Callable[..., torch.Tensor], grad_output: torch.Tensor, output: torch.Tensor, dim: int
) -> torch.Tensor:
    takes_dtype = tuple(int(n) for n in torch.__version__.split(".")[:2]) >= (1, 11)
    return function(grad_output, output, dim, output.dtype if takes_dtype else output)


def loss_backward(
    function: Callable[..., torch.Tensor],
    grad_output: torch.Tensor,
    input: torch.Tensor,
    target: torch.Tensor,
    **more: Any,
) -> torch.Tensor:
    leaf = input.detach().requires_grad_()
    return torch.autograd.grad(function(leaf, target, **more), leaf, grad_output)[0]


def irfft(input: torch.Tensor, n: int | None = None, dim: int = -1, **more: Any) -> torch.Tensor:
    # The spectrum of a real signal is real at its ends. With any other, GPU libraries may give anything.
    points = 2 * (input.shape[dim] - 1) if n is None else n
    places = torch.arange(input.shape[dim], device=input.device).view(
        [-1] + [1] * (input.dim() - 1 - dim % input.dim())
    )
    spectrum = torch.where(2 * places % points == 0, input.real.to(input.dtype), input)
    return torch.fft.irfft(spectrum, n, dim, **more)
