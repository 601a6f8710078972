"""Three training steps of a small model, on a GPU if there is one. docs/watch.md and docs/traces.md run it.

With --dtype bfloat16 it meets a real fault of PyTorch 2.13.0 on the CPU, in the gradient of the layer norm.
"""

import argparse

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.embed = nn.Linear(8, 16)
        self.norm = nn.LayerNorm(16, eps=eps)
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        x = self.embed(x)
        x = self.norm(x)
        return self.head(x.relu())


parser = argparse.ArgumentParser()
parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
parser.add_argument("--eps", type=float, default=1e-5)
options = parser.parse_args()
device, dtype = "cuda" if torch.cuda.is_available() else "cpu", getattr(torch, options.dtype)

torch.manual_seed(0)
model = Model(options.eps).to(device, dtype)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    batch = torch.randn(4096, 8).to(device, dtype)
    loss = (model(batch) - 1).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.1f}")
