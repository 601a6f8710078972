"""Kernels for opcheck.check. Every faulty one is right on its example."""

import json

import opcheck
import torch


def softmax(x):
    return x.softmax(-1)


def without_tail(x):
    out, whole = torch.empty(x.shape), x.shape[-1] // 16 * 16
    out[:, :whole] = softmax(x)[:, :whole]
    return out


def without_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def without_strides(x):
    return softmax(x.as_strided(x.shape, (x.shape[1], 1)))


def one_block(x):
    return (x - x.amax(-1, True)).exp() / (x - x.amax(-1, True))[:, :1024].exp().sum(-1, True)


def stray_write(x):
    out = torch.empty(x.shape).copy_(softmax(x))
    if len(x) % 2:
        __import__("ctypes").memset(out.data_ptr() + out.nbytes, 0, 4)
    return out


class Lazy(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(softmax(x))
        return softmax(x)

    @staticmethod
    def backward(context, gradient):
        return gradient * context.saved_tensors[0]


def wrong_gradient(x):
    return Lazy.apply(x)


def stumbling(x):
    return softmax(x.view(-1).view(x.shape))


def choosy(x):
    assert x.shape[-1] % 16 == 0, "whole tiles only"
    return softmax(x)


def product(a, b, rows, *, out):
    out.copy_((a[rows].float() @ b.float()).to(out.dtype))


def told(function, *example, reference=softmax, **keywords):
    try:
        return ["right", vars(opcheck.check(function, *example, reference=reference, **keywords))]
    except AssertionError as error:
        return ["wrong", str(error)]


torch.manual_seed(0)
x = torch.randn(4, 32)
faulty = [without_tail, without_maximum, without_strides, one_block, stray_write, wrong_gradient, stumbling]
for function in faulty:
    torch.testing.assert_close(function(x), softmax(x))
before = x.clone(), torch.get_rng_state()
results = {function.__name__: told(function, x) for function in [*faulty, choosy]}
results["bad reference"] = told(softmax, x, reference=lambda x: x.no_such_method())
results["narrow"] = told(lambda x: x.neg().bfloat16(), x[0], reference=torch.neg)
results["narrow when long"] = told(lambda x: x.neg() if len(x) < 99 else x.half() * 0, x[0], reference=torch.neg)
results["nothing when long"] = told(lambda x: x.neg() if len(x) < 99 else None, x[0], reference=torch.neg)
results["half a gradient"] = told(lambda x: (x.detach() * 2, -x), x[0], reference=lambda x: (x * 2, -x))
results["no gradient when long"] = told(lambda x: -x if len(x) < 99 else -x.detach(), x[0], reference=torch.neg)
results["halves"] = told(
    lambda x: x[: len(x) // 2] * x[len(x) // 2 :], x[0], reference=lambda x: torch.mul(*x.chunk(2))
)
results["masked"] = told(
    lambda x, mask: x.masked_fill(mask, -1e9).softmax(-1),
    x[:, :4],
    torch.ones(4, 4).triu(1).bool(),
    reference=lambda x, mask: x.masked_fill(mask, -torch.inf).softmax(-1),
)
results["few rows"] = told(
    lambda x, labels: x.gather(1, labels[:, None])[:1024].sum(),
    x.abs(),
    torch.tensor([7, 0, 30, 2]),
    reference=lambda x, labels: x.gather(1, labels[:, None]).sum(),
)
assert torch.equal(x, before[0])
assert torch.equal(torch.get_rng_state(), before[1])
a, b, out = (torch.randn(shape).bfloat16() for shape in ((12, 8), (8, 8), (5, 8)))
results["product"] = told(product, a, b, torch.tensor([3, 11, 0, 3, 7]), out=out, reference=product)
with open("results.json", "w") as file:
    json.dump(results, file)
