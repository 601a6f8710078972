"""Compiled models for `opcheck watch`. Usage: compiled.py NAME... It prints the same with and without opcheck."""

import sys

import torch
import torch.nn.functional as F
from torch import nn


class Pooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 3, 3, padding=1)

    def forward(self, x):
        x = F.dropout(self.conv(x).relu(), 0.25)
        x = F.avg_pool2d(x, 3, 2, ceil_mode=True)  # pool
        return x.square().mean()


def pooling():
    model = Pooling()
    torch.compile(model)(torch.randn(2, 2, 6, 6)).backward()
    return model.conv.weight.grad


def twenty_operators(x, w):
    a = (x @ w).sin() * 2 + x
    b = (a - a.mean(1, keepdim=True)).abs().sqrt()
    c = (b + 1).log() - x.cos()
    d = c.atan()  # atan
    e = (d * a).sigmoid() + b
    return (e @ w).exp2().sum(0).neg()


def twenty():
    return torch.compile(twenty_operators)(torch.randn(8, 16), torch.randn(16, 16) / 8)


def twenty_of_any_size():
    return torch.compile(twenty_operators, dynamic=True)(torch.randn(8, 16), torch.randn(16, 16) / 8)


def dropout():
    """With a graph break, sizes that change, statistics that are updated in place, and a compiled optimizer."""
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.3))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    @torch.compile(dynamic=True)
    def loss_of(x):
        with torch.autocast("cpu", torch.bfloat16):
            y = model(x).flatten(1)
        print(y.nonzero().shape[1])
        return y.float().log_softmax(1)[:, 0].mean()

    for batch in (4, 5, 6):
        loss_of(torch.randn(batch, 3, 12, 12)).backward()
        torch.compile(optimizer.step)()
    return model[0].weight


def only_random():
    return torch.compile(lambda x: x + torch.randn_like(x))(torch.ones(50))


def view_then_write():
    """Wrong in PyTorch 2.13.0 (pytorch/pytorch#198101)."""

    def advance(state):
        halves = state.view(torch.int32) * 3
        halves.sub_(-1)
        state[:, 1:4] = 5
        return halves.view(torch.int64)

    return torch.compile(advance)(torch.arange(24).view(4, 6))


def copy_then_add():
    """Wrong in PyTorch 2.13.0 (pytorch/pytorch#198131)."""

    def shift(previous, current):
        previous[0:, :] = current[0:, :]
        current.add_(1)

    previous = torch.zeros(3, 4)
    torch.compile(shift)(previous, torch.arange(12.0).view(3, 4))
    return previous


def integers():
    """The healthy twin of those two."""

    def advance(state, previous, current):
        previous.copy_(current * 2)
        current.add_(1)
        state.bitwise_xor_(5)
        return (state.view(torch.int32) * 3).view(torch.int64), current.view(torch.int32) >> 23, state > 9

    return torch.compile(advance)(torch.arange(24).view(4, 6), torch.zeros(3, 4), torch.arange(12.0).view(3, 4))[0]


@torch.library.custom_op("demo::squared", mutates_args=())
def squared(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() ** 2)


squared.register_fake(torch.empty_like)


def without_references():
    """Random numbers that no output shows, a custom operator, memory that is only allocated, and a view by strides."""

    def mixture(x):
        noisy = F.dropout(x, 0.3) + torch.randn_like(x) + torch.randint_like(x, 5)
        chosen = torch.multinomial(x.softmax(1), 1)
        joined = torch.empty(16, 8)
        joined[:8], joined[8:] = squared(x.atan()), squared(noisy)
        return joined.as_strided([8, 8], [9, 1]) + x.gather(1, chosen)

    return torch.compile(mixture)(torch.randn(8, 8))


def branching():
    """One of its outputs has no reference."""
    return torch.compile(lambda x: (torch.cond(x.sum() > 0, torch.clone, torch.neg, (x,)), x + 1))(torch.randn(8))[0]


def other_back_ends():
    x = torch.randn(8, requires_grad=True)
    torch.compile(lambda x: x.tan(), backend="eager")(x)
    torch.compile(lambda x: x.sinh().sum(), backend="aot_eager")(x).backward()
    return x.grad


def growing():
    function = torch.compile(lambda x: x.atan(), dynamic=True)
    return [function(torch.randn(length)) for length in (21, 23, 5000)][-1]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Dropout(0.1))

    def forward(self, x):
        heads = (
            part(self.norm(x)).unflatten(2, (2, -1)).transpose(1, 2) for part in (self.query, self.key, self.value)
        )
        x = x + self.out(
            F.scaled_dot_product_attention(*heads, dropout_p=0.1, is_causal=True).transpose(1, 2).flatten(2)
        )
        return x + self.feed(x)


def transformer():
    """A training step. The gradient of each key's bias is 0 in theory."""
    model = nn.Sequential(nn.Embedding(50, 32), Block(32), Block(32), nn.Linear(32, 50))
    tokens = torch.randint(50, (2, 12))
    with torch.autocast("cpu", torch.bfloat16):
        loss = torch.compile(lambda t: F.cross_entropy(model(t).flatten(0, 1), t.flatten()))(tokens)
    loss.backward()
    return model[0].weight.grad[tokens]


torch.manual_seed(0)
for name in sys.argv[1:]:
    print(globals()[name]().flatten()[:4].tolist(), torch.rand(1).item())
