"""embedding adds up the gradient of a row in the half type, so that of a frequent token stalls.

Seen on PyTorch 2.13.0's CPU build, by `opcheck watch`.
"""

import sys

import torch
import torch.nn.functional as F

tokens = torch.zeros(4096, dtype=torch.int64)
weight = torch.ones(1, 2, dtype=torch.bfloat16, requires_grad=True)
F.embedding(tokens, weight).sum().backward()
print("expected:", [[4096.0] * 2])
print("actual:", weight.grad.tolist())
sys.exit(0 if (weight.grad == 4096).all() else 1)
