"""Kernels for opcheck.check whose results are right, and whose gradients may not be."""

import json

import opcheck
import torch
import torch.nn.functional as F


def kernel(compute, differentiate, writes=False):
    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(context, *inputs):
            context.inputs = [x.clone() for x in inputs]
            if writes:
                context.mark_dirty(inputs[0])
            return compute(*inputs)

        @staticmethod
        def backward(context, gradient):
            return differentiate(gradient, context.needs_input_grad, *context.inputs)

    return lambda x, *others: Kernel.apply(x, *others)


def double(x):
    return x.mul_(2)


def unrecorded_sum(x, out):
    out.zero_().data.copy_(x.data + 1)


def total(*terms):
    return sum(terms)


def loses_the_tenth(gradient, needs, *_):
    return *[gradient] * 9, gradient if needs[8] or not needs[0] else None


def softplus(x):
    return torch.logaddexp(x, torch.zeros_like(x))


torch.manual_seed(0)
x, y, layer = torch.randn(1, 8), torch.randn(1, 8), torch.nn.Linear(8, 5)
weight = layer.weight.detach()
CALLS = {
    "overflow": (kernel(softplus, lambda g, _, x: g * x.exp() / (1 + x.exp())), softplus, x),
    "no overflow": (kernel(softplus, lambda g, _, x: g * x.sigmoid()), softplus, x),
    "in place": (kernel(double, lambda g, *_: g * 3, writes=True), double, x),
    "right in place": (kernel(double, lambda g, *_: g * 2, writes=True), double, x),
    "for inference": (lambda x: x.copy_(F.silu(x)), lambda x: F.silu(x, inplace=True), x),
    "reference for inference": (lambda x: F.silu(x, inplace=True), lambda x: x.copy_(F.silu(x)), x),
    "buffer": (unrecorded_sum, lambda x, out: out.copy_(x + 1), x, y),
    "captured": (kernel(lambda x: x @ weight.T, lambda g, *_: 3 * g @ weight), lambda x: x @ weight.T, x),
    "module": (layer, lambda x: x @ layer.weight.T + layer.bias, x),
    "frozen": (kernel(torch.mul, lambda g, needs, x, y: (g * y, g * x if needs[0] else None)), torch.mul, x, y),
    "ninth frozen": (kernel(total, loses_the_tenth), total, *torch.randn(10, 1, 1)),
    "scribbling": (kernel(lambda x: x * 2, lambda g, *_: g.contiguous().mul_(2)), lambda x: x * 2, x),
    "asked": (lambda x: -x.detach(), torch.neg, x.clone().requires_grad_()),
    "not asked": (lambda x: -x.detach(), torch.neg, layer.bias),
}
results = {}
for name, (function, reference, *example) in CALLS.items():
    try:
        results[name] = ["right", repr(opcheck.check(function, *example, reference=reference))]
    except AssertionError as error:
        results[name] = ["wrong", str(error)]
with open("results.json", "w") as file:
    json.dump(results, file)
