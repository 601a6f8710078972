"""One all-reduce on the CPU, for torchrun. With PLANT=1 rank 1 gets a wrong element. docs/collectives.md runs it."""

import os

import torch
import torch.distributed as dist


def faulty_all_reduce(tensors, *args):
    # Gloo has the same kernel under the key CUDA, which this one does not replace.
    keys = torch.DispatchKeySet(torch.DispatchKey.CUDA)
    result = torch.ops.c10d.allreduce_.default.redispatch(keys, tensors, *args)
    dist.Work.unbox(result[1]).wait()
    tensors[0][-1] += 1
    return result


dist.init_process_group("gloo")
library = torch.library.Library("c10d", "IMPL")
if os.environ.get("PLANT") and dist.get_rank() == 1:
    library.impl("allreduce_", faulty_all_reduce, "CPU")

dist.all_reduce(torch.ones(100))
dist.destroy_process_group()
