"""_int_mm leaves its result unwritten where an operand has a stride of 0.

Seen on PyTorch 2.13.0's CPU build with AVX-512, in opcheck's cases int_mm/*-expanded.
"""

import sys

import torch

a, b = torch.full((1, 16), 3, dtype=torch.int8).expand(17, 16), torch.full((16, 16), 5, dtype=torch.int8)
print("expected:", [240])
print("actual:", torch._int_mm(a, b).unique().tolist()[:8])
sys.exit(0 if (torch._int_mm(a, b) == 240).all() else 1)
