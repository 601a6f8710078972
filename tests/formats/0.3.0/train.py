"""The program of train.trace. An argument changes a weight."""

import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(16, 16, bias=False), torch.nn.Tanh())
model[0].weight.data = torch.arange(256.0).reshape(16, 16).sin() / 4
model[0].weight.data[3] *= -1 if sys.argv[1:] else 1
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for x in torch.arange(256.0).reshape(2, 8, 16).cos():
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
