"""Parts of PyTorch that trace with fake tensors or record calls. The program prints the same with and without opcheck."""

import torch
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import init_device_mesh
from torch.fx.experimental.proxy_tensor import make_fx

torch.manual_seed(0)
x = torch.randn(4, 8)
with FakeTensorMode():
    fake = torch.ones(3, 4) @ torch.ones(4, 5)
print(fake.sin().shape)
print(make_fx(lambda v: v.sin() + 1)(x).code)
print([node.target for node in torch.export.export(torch.nn.Linear(8, 8), (x,)).graph.nodes])

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
model = fully_shard(torch.nn.Linear(8, 8), mesh=init_device_mesh("cpu", (1,)))
optimizer = torch.optim.AdamW(model.parameters())
model(x).sum().backward()
optimizer.step()
print(model.weight.to_local().sum().item())
dist.destroy_process_group()
