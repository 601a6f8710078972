"""gelu leaves an out that is not contiguous as it was.

Seen on PyTorch 2.13.0's CPU build, in opcheck's cases gelu/*/3way-*.
"""

import sys

import torch

x, out = torch.full((8,), 10.0), torch.zeros(16)[::2]
torch.ops.aten.gelu(x, out=out)
print("expected:", x.tolist())
print("actual:", out.tolist())
sys.exit(0 if torch.equal(out, x) else 1)
