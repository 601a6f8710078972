"""A model that makes a NaN of its own: exp overflows in float16. docs/still-wrong.md runs it."""

import torch
from torch import nn


class Softmax(nn.Module):
    def forward(self, scores):
        weights = scores.exp()
        return weights / weights.sum(-1, keepdim=True)


device = "cuda" if torch.cuda.is_available() else "cpu"
print(Softmax()(torch.tensor([1.0, 12.0], dtype=torch.float16, device=device)).tolist())
