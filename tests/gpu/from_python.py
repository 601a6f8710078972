"""opcheck.watch() and opcheck.check() on the GPU."""

import opcheck
import torch

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
x = torch.randn(8, 64, device="cuda")
for _ in range(2):
    with opcheck.watch() as watched:
        model(x).square().mean().backward()
    assert watched.verdict == "pass"

opcheck.check(lambda x: x.softmax(-1), x.bfloat16(), reference=lambda x: x.softmax(-1))
try:
    opcheck.check(lambda x: x[:, :1024].sum(-1), x, reference=lambda x: x.sum(-1))
except AssertionError as error:
    assert "is over 1024" in str(error)
else:
    raise SystemExit("a sum that stops early has passed")
