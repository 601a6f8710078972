"""Uses opcheck.watch() in the ways that a notebook does. Each part asserts what it should see."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import opcheck
import torch

model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU())
optimizer = torch.optim.SGD(model.parameters(), 0.1)
x = torch.randn(4, 8)


def state():
    replaced = (torch.nn.Module.__call__, threading.Thread.start, torch.autograd._engine_run_backward)
    hooks = sys.modules["torch.optim.optimizer"]._global_optimizer_pre_hooks
    return replaced, "__new__" in vars(torch.Tensor), torch._C._len_torch_dispatch_stack(), len(hooks)


def ops(watched):
    return {entry["op"] for entry in watched.report["cases"]}


before = state()
with opcheck.watch(devices=["cpu"]) as watched:
    model(x)
assert (watched.verdict, watched.path, state()) == ("pass", None, before)
assert {"aten::addmm", "aten::gelu"} <= ops(watched)

# The planted fault is in this gradient.
x.cos()
with opcheck.watch("cpu") as watched:
    model(x).sum().backward()
    optimizer.step()
assert watched.verdict == "fail"
assert "aten::cos" not in ops(watched)
assert "<td" in watched._repr_html_()
print(watched.path)

# It pauses in this one, and the next sees all again.
with opcheck.watch("cpu") as watched:
    start = time.monotonic()
    while time.monotonic() < start + 1.5:
        x + x
assert (watched.verdict, ops(watched), state()) == ("pass", {"aten::add"}, before)
assert "went by unseen" in repr(watched)

go = threading.Event()
try:
    with opcheck.watch("cpu") as watched:
        late = threading.Thread(target=lambda: (go.wait(), print(model(x).shape)))
        late.start()
        x.sin()
        raise KeyError("mine")
except KeyError:
    assert (watched.verdict, ops(watched), state()) == ("pass", {"aten::sin"}, before)
go.set()
late.join()

with opcheck.watch("cpu") as watched:
    try:
        opcheck.watch("cpu").__enter__()
    except RuntimeError as error:
        print(error)
assert watched.verdict == "unavailable"


def gate(a, b):
    return a * b.sigmoid() * factor


for factor, due in ((1, "pass"), (1.05, "fail")):  # noqa: B007

    @opcheck.reference("__main__:gate")
    def reference(a, b):
        return a * b.sigmoid()

    with opcheck.watch("cpu") as watched:
        gate(x.clone().requires_grad_(), x).sum().backward()
    assert watched.verdict == due, watched
    assert "__main__:gate" in ops(watched)

# A pool's thread outlives the block in which it has started, and no descriptor does.
pool, descriptors = ThreadPoolExecutor(1), len(os.listdir("/proc/self/fd"))
for _ in range(3):
    with opcheck.watch("cpu") as watched:
        assert pool.submit(torch.tanh, x).result().allclose(x, atol=9)
    assert (watched.verdict, "aten::tanh" in ops(watched)) == ("pass", True), watched
assert len(os.listdir("/proc/self/fd")) == descriptors

with mock.patch("builtins.open", mock.mock_open()), mock.patch("json.load"), opcheck.watch("cpu") as watched:
    x.sin()
assert watched.verdict == "pass"

parent = os.getpid()
with opcheck.watch("cpu") as watched:
    if os.fork():
        os.wait()
        x.cos()
if os.getpid() != parent:
    os._exit(0)
assert (watched.verdict, ops(watched)) == ("pass", {"aten::cos"})

with opcheck.watch() as watched:
    model(x)
assert (watched.verdict, state()) == ("unavailable", before)
