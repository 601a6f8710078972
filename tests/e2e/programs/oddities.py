"""What opcheck cannot judge, or must take care with. The program prints the same with and without it."""

import threading

import torch
from torch.utils.flop_counter import FlopCounterMode


class Logged(torch.Tensor):
    pass


@torch.library.custom_op("demo::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() ** 3)


torch.manual_seed(0)
x = torch.randn(4, 4)
print(torch.sparse.mm(x.to_sparse(), x).sum())
print(torch.nested.nested_tensor([x[:2], x], layout=torch.jagged).sin().values().sum())
print(x.as_subclass(Logged).cos().sum(), torch.ones(3, dtype=torch.uint16), torch.empty(3, device="meta") + 1)
print(torch.vmap(torch.func.grad(lambda v: v.exp().sum()))(x).sum(), cube(x).sum())
print(torch.softmax(x.masked_fill(x < -1, float("-inf")), 1).sum())
with FlopCounterMode(display=False) as counter:
    x @ x
print(counter.get_total_flops())
thread = threading.Thread(target=lambda: print(x.erfc().sum()))
thread.start()
thread.join()
print(torch.ones(5000, 5000, dtype=torch.int8).neg()[-1, -1])
print(torch.mm(torch.ones(3000, 2), torch.ones(2, 3000), out=torch.zeros(3000, 3000))[-1, -1])
print(torch.compile(lambda v: v.sin() + 1, backend="aot_eager")(x).sum())
print(sum(batch.sum() for batch in torch.utils.data.DataLoader(x, num_workers=1)))
try:
    x @ torch.ones(3)
except RuntimeError as error:
    print(error)
