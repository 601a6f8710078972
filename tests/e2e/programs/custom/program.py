"""Calls each of mylib's kernels, with gradients where they have them. Usage: program.py DEVICE DTYPE"""

import sys

from mylib import Norm, add_into, cube, gate_operator, softmax_into  # isort: skip  (it is the first to import PyTorch)
import torch

torch.manual_seed(0)
torch.set_default_device(sys.argv[1])
torch.set_default_dtype(getattr(torch, sys.argv[2]))
x, y = (torch.randn(6, 40, requires_grad=True) for _ in range(2))
model, total = torch.nn.Sequential(Norm(40), Norm(40)), torch.ones(6, 40)
for _ in range(3):
    cube(gate_operator(x, y)).sum().backward()
    with torch.no_grad():
        add_into(total, model(x) / 4)
        softmax_into(y + 0, torch.zeros(6, 40), temperature=0.5)
        softmax_into(total, total)
print(x.grad.sum().item(), y.grad.sum().item(), total.sum().item(), model[0].calls, torch.rand(1).item())
