"""A program that launches a Triton kernel of its own. With PLANT=1 the launch leaves out the last, partial block.

    opcheck watch --references gate_references.py -- python gate.py

Without a GPU, set TRITON_INTERPRET=1 and add --device torch:cpu.
"""

import os

import torch
import triton
import triton.language as tl

BLOCK = 128


@triton.jit
def gate_kernel(values, gates, out, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    opening = tl.sigmoid(tl.load(gates + places, inside).to(tl.float32))
    tl.store(out + places, tl.load(values + places, inside) * opening, inside)


def gate(values, gates):
    out, count = torch.zeros_like(values), values.numel()
    blocks = count // BLOCK if os.environ.get("PLANT") else triton.cdiv(count, BLOCK)
    gate_kernel[(blocks,)](values, gates, out, count, block=BLOCK)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    values, gates = torch.randn(2, 9, 70, device="cuda" if torch.cuda.is_available() else "cpu")
    print(gate(values, gates).sum().item())
