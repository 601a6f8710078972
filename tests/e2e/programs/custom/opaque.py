"""Operators that have no reference, on the CPU. Each is named after what it does. Usage: opaque.py NAME..."""

import ctypes
import itertools
import os
import random
import sys
import tempfile
import time

import numpy as np
import torch

CALLS, PROCESS = itertools.count(), os.getpid()
SHARED, STREAM = torch.zeros(1).share_memory_().numpy(), tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
STREAM.write(bytes(range(99)))
STREAM.seek(0)
GENERATOR = np.random.default_rng(0)


def operator(function):
    function.__annotations__.update({"x": torch.Tensor, "return": torch.Tensor})
    torch.library.custom_op(f"opaque::{function.__name__}", function, mutates_args=())


def copy_of(x, surplus=0, out=None):
    out = torch.empty_like(x) if out is None else out
    ctypes.memmove(out.data_ptr(), x.data_ptr(), 4 * min(x.numel(), x.numel() + surplus))
    ctypes.memset(out.data_ptr() + 4 * x.numel(), 0, 4 * max(surplus, 0))
    return out


@operator
def plain(x):
    return torch.nn.functional.silu(x @ x.T).sum(1) + torch.empty(len(x)).fill_(1)


@operator
def plain_nan(x):
    return (x - 9).log()


@operator
def by_numpy(x):
    next(CALLS)
    return torch.from_numpy(np.sin(x.numpy()))


@operator
def by_address(x):
    return copy_of(x) * 2


@operator
def into_zeros(x):
    return copy_of(x, out=torch.zeros_like(x)) + 1


@operator
def random_numbers(x):
    return torch.from_numpy(x.numpy() + np.float32(random.random()))


@operator
def own_generators(x):
    noise = GENERATOR.random(x.shape, np.float32)
    return torch.from_numpy(x.numpy() + noise)


@operator
def by_the_clock(x):
    return torch.from_numpy(x.numpy() + time.perf_counter_ns() % 1_000_003)


@operator
def outside_state(x):
    SHARED[0] += 1
    assert STREAM.read(1)[0] == SHARED[0] - 1
    if os.getpid() == PROCESS:
        assert SHARED[0] <= 2
    return torch.from_numpy(x.numpy() + SHARED[0])


@operator
def leaves_the_tail(x):
    return copy_of(x, -3)


@operator
def overruns(x):
    return copy_of(x, 1)


@operator
def differs(x):
    return torch.from_numpy(x.numpy() + time.perf_counter_ns() % 1_000_003)  # as a race would


@operator
def makes_nan(x):
    return torch.from_numpy(np.where(x.numpy() > 1, np.float32("nan"), x.numpy()))


for compiled in ("differs", "own_generators"):  # they stand for kernels in C++
    torch.library._impls.difference_update({key for key in torch.library._impls if f"opaque/{compiled}/" in key})
torch.manual_seed(0)
for name in sys.argv[1:]:
    for _ in range(2):
        result = getattr(torch.ops.opaque, name)(torch.randn(5, 7))
print(next(CALLS))
