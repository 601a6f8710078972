"""Kernels that compute outside PyTorch, on the host. PLANT names the faults that they have."""

import os

import numpy as np
import torch

PLANTED = os.environ.get("PLANT", "").split()


def outside(function, *tensors):
    made = function(*(tensor.detach().double().cpu().numpy() for tensor in tensors))
    return torch.from_numpy(np.asarray(made)).to(tensors[0].device, tensors[0].dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def factor(fault):
    return 1.05 if fault in PLANTED else 1


@torch.library.custom_op("mylib::gate", mutates_args=())
def gate_operator(a: torch.Tensor, b: torch.Tensor, scale: float = 2.0) -> torch.Tensor:
    return outside(lambda x, y: x * sigmoid(y) * scale * factor("gate"), a, b)


@torch.library.custom_op("mylib::gate_backward", mutates_args=())
def gate_backward(g: torch.Tensor, a: torch.Tensor, b: torch.Tensor, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    of_b = outside(lambda g, x, y: g * x * sigmoid(y) * sigmoid(-y) * scale * factor("gate-gradient"), g, a, b)
    return outside(lambda g, y: g * sigmoid(y) * scale, g, b), of_b


def keep(ctx, inputs, output):
    ctx.save_for_backward(*inputs[:2])
    ctx.scale = inputs[2]


gate_operator.register_autograd(
    lambda ctx, g: (*gate_backward(g, *ctx.saved_tensors, ctx.scale), None), setup_context=keep
)


@torch.library.custom_op("mylib::add_into", mutates_args=["total"])
def add_into(total: torch.Tensor, x: torch.Tensor) -> None:
    total.copy_(outside(lambda t, x: t + x * factor("add_into"), total, x))


@torch.library.custom_op("mylib::cube_backward", mutates_args=())
def cube_backward(g: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return outside(lambda g, x: 3 * g * x * x * factor("cube-gradient"), g, x)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return outside(lambda x: x**3, x)

    @staticmethod
    def backward(ctx, g):
        return cube_backward(g, *ctx.saved_tensors)


def cube(x):
    return Cube.apply(x)


def softmax_into(x, out, *, temperature=1.0):
    if "never" not in PLANTED:
        out.copy_(outside(lambda x: np.exp(x / temperature) / np.exp(x / temperature).sum(-1, keepdims=True), x))
    if "input" in PLANTED:
        x[0, 0] = 0
    return out


class Norm(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("weight", torch.rand(width) + 0.5)
        self.eps, self.calls = 1e-6, 0

    def fused(self, x):
        return outside(
            lambda x, w: x / np.sqrt((x * x).mean(-1, keepdims=True) + self.eps) * w * factor("norm"), x, self.weight
        )

    def native(self, x):
        self.calls += 1
        return (x.float() * (x.float().square().mean(-1, keepdim=True) + self.eps).rsqrt()).to(x.dtype) * self.weight

    def forward(self, x):
        return self.fused(x)
