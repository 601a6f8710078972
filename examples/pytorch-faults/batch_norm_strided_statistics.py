"""With cuDNN, batch_norm does not update running statistics that have strides.

Seen in PyTorch 2.13.0 with a stand-in for cuDNN, and not on a GPU. opcheck's case is batch_norm/float32/2way-163.
"""

import sys

import torch
import torch.nn.functional as F

torch.manual_seed(0)
x, ones = torch.randn(5, 32, 4, device="cuda") + 3, torch.ones(32, device="cuda")


def updated(mean: torch.Tensor) -> torch.Tensor:
    F.batch_norm(x, mean, ones.clone(), ones, ones, training=True)
    return mean


expected, actual = 0.1 * x.mean((0, 2)), updated(torch.zeros(64, device="cuda")[::2])
print("expected:", expected[:4].tolist())
print("actual:", actual[:4].tolist())
sys.exit(0 if torch.allclose(expected, actual, atol=1e-5) else 1)
