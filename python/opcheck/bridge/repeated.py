"""A big call that is made of a few rows, repeated on the device. Only each element's two extremes come back."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, ClassVar

import torch

from ..calls import Call, Outputs
from ..errors import Lacking
from ..messages import Fields
from ..tensors import laid_out, on_host
from .variants import Variant

BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    return as_real(tensor).view(BITS[as_real(tensor).element_size()])


def repeated(block: torch.Tensor, form: Fields, poison: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Its storage, and the tensor in that."""
    storage = torch.full((form["bytes"],), poison, dtype=torch.uint8, device=block.device).view(block.dtype)
    target = whole = laid_out(storage, form)
    target = target.unflatten(0, (-1, len(block)))
    source = block.expand(target.shape)
    for dim in (dim for dim, stride in enumerate(target.stride()) if stride == 0):
        target, source = target.narrow(dim, 0, 1), source.narrow(dim, 0, 1)
    target.copy_(source)
    return storage, whole


def extremes(output: torch.Tensor, rows: int, period: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Over the repetitions. Where only some are NaN, the greater one is."""
    if output.shape[:1] != (rows,):
        raise Lacking("an output has another number of rows")
    blocks = output.detach().unflatten(0, (-1, period))
    if torch.equal(bits_of(blocks[1:]), bits_of(blocks[:-1])):
        return blocks[0], blocks[0]
    parts = as_real(blocks).to(torch.uint8) if output.dtype == torch.bool else as_real(blocks)
    is_nan = parts != parts
    least = (
        parts.masked_fill(is_nan, math.inf).amin(0).where(~is_nan.all(0), parts[0]) if is_nan.any() else parts.amin(0)
    )
    low, high = (
        torch.view_as_complex(end.contiguous()) if output.is_complex() else end for end in (least, parts.amax(0))
    )
    return low.to(output.dtype), high.to(output.dtype)


def is_multiple(whole: torch.Tensor, once: torch.Tensor, times: int) -> bool:
    """Roughly. In a half type so long a sum may stall or overflow."""
    whole, once = on_host(whole), on_host(once)
    if once.element_size() < 4 or not once.numel():
        return True
    return bool((whole - once * times).abs().max() <= once.abs().max() * times / 128)


class Repeated(Variant):
    """The least values are the reply to a request, and the greatest to the one after it."""

    greatest: ClassVar[Outputs] = {}
    differs = False

    def run(self, call: Call, operands: Outputs) -> Outputs:
        repeat = self.request.repeat or {}
        if repeat["is_second"]:
            return Repeated.greatest
        forms = {form["name"]: form for form in repeat["operands"]}
        rows, period = repeat["operands"][0]["shape"][0], len(operands[repeat["operands"][0]["name"]])
        made = {name: repeated(operands[name], form, self.request.poison) for name, form in forms.items()}
        before = [storage.clone() for storage, _ in made.values()]

        def outputs(leaves: list[str], is_sparse: bool) -> Outputs:
            def incoming(output: torch.Tensor, seed: int) -> torch.Tensor:
                block = call.incoming_gradient(output.detach()[:period], seed - call.seed)
                if not is_sparse:
                    return block.repeat(rows // period, *[1] * (block.dim() - 1))
                # A shared operand's gradient sums over the rows. Each of the block's comes once, from first to last.
                places = torch.arange(period) * (rows // period - 1) // (period - 1) * period + torch.arange(period)
                return output.new_zeros(output.shape).index_copy_(0, places.to(output.device), block)

            given = {name: (made[name][1] if name in made else tensor).detach() for name, tensor in operands.items()}
            own = dataclasses.replace(call, differentiates=leaves, incoming="" if is_sparse else call.incoming)
            return own.run(self.function(call), given, self.device.device, incoming)

        results = outputs(call.differentiates, False)
        shared = [f"{name}.grad" for name in call.differentiates if name not in forms]
        sums = outputs(call.differentiates, True) if shared else {}
        if not call.autocast and not all(is_multiple(results[label], sums[label], rows // period) for label in shared):
            raise Lacking("a gradient has not summed every repetition")
        ends = {k: (sums[k], sums[k]) if k in shared else extremes(v, rows, period) for k, v in results.items()}
        if not all(torch.equal(bits_of(old), bits_of(new)) for old, (new, _) in zip(before, made.values())):
            raise Lacking("an operand has changed")
        Repeated.greatest = {label: high for label, (_, high) in ends.items()}
        self.differs = any(
            not torch.equal(bits_of(on_host(low)), bits_of(on_host(high))) for low, high in ends.values()
        )
        return {label: low for label, (low, _) in ends.items()}

    def observations(self) -> dict[str, Any]:
        return {"has_second": self.differs}
