"""A vector times a matrix writes an out with gaps as if it were contiguous.

Seen on PyTorch 2.13.0's CPU build, in opcheck's cases matmul/*/2way-*.
"""

import sys

import torch

a, b, storage = torch.ones(5), torch.ones(5, 4), torch.zeros(8)
torch.matmul(a, b, out=storage[::2])
print("expected:", [5.0, 0.0] * 4)
print("actual:", storage.tolist())
sys.exit(0 if storage.tolist() == [5, 0] * 4 else 1)
