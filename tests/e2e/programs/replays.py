"""Replays CUDA graphs. Usage: replays.py WAY [FAULT]   with the ways function, module, engine, compiled and raw."""

import sys
import types

import torch

way, fault = [*sys.argv[1:], ""][:2]
torch.manual_seed(0)
torch.set_default_device("cuda")
state = types.SimpleNamespace(table=torch.rand(32), scale=2.0, cache=torch.zeros(8, 32))
calls = [0]


def change(step):
    if fault == "pointer" and step == 2:
        state.table = torch.rand(32)
    else:
        state.table.copy_(torch.rand(32))
    state.scale += fault == "scalar" and step == 2


def function(x):
    calls[0] += 1
    state.cache.add_(x.detach())
    return (x * state.table).tanh() * state.scale


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.calls = torch.nn.Linear(32, 32), torch.nn.BatchNorm1d(32), 0

    def forward(self, x):
        self.calls += 1
        return (self.norm(self.linear(x)) * state.table).tanh() * state.scale


def captured(code, x):
    code(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = code(x)
    return graph, output


x, model, results = torch.randn(8, 32, requires_grad=way == "function"), Model(), []
if way == "engine":
    from vllm.compilation.cuda_graph import CUDAGraphWrapper

    run = CUDAGraphWrapper(function, captured)
elif way == "compiled":
    layers = torch.nn.Sequential(model.linear, torch.nn.GELU(), torch.nn.LayerNorm(32))
    run = torch.compile(layers, mode="reduce-overhead")
elif way == "raw":
    graph, output = captured(function, x)
else:
    run = torch.cuda.make_graphed_callables(function if way == "function" else model, (x,))
for step in range(5):
    change(step)
    if way in ("engine", "raw"):
        x = torch.randn(8, 32) if fault == "argument" and step == 3 else x.copy_(torch.randn(8, 32))
        result = (graph.replay(), output)[1] if way == "raw" else run(x)
    else:
        if way == "compiled":
            layers.zero_grad()
        result = run(torch.randn(8, 32, requires_grad=x.requires_grad))
        result.square().sum().backward()
    results.append(result.sum().item())
print(results, calls, model.calls, state.cache.sum().item(), model.norm.running_mean.sum().item(), torch.rand(1).item())
