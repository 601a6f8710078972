"""Guard bands around tensors. Reproducers carry the text of these functions."""

from __future__ import annotations

from typing import Any

import torch

from .private import DispatchMode


def before_nans(tensor: torch.Tensor) -> torch.Tensor:
    """A copy after whose last element lies NaN, which shows a read past its end."""
    span = tensor.storage_offset() + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride())) + 1
    storage = torch.full((span + 4096,), float("nan") if tensor.is_floating_point() else 1.0).to(tensor.dtype)
    storage[:span] = tensor.as_strided([span], [1], 0).cpu()
    return storage.to(tensor.device).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def in_guard_bands(tensor: torch.Tensor, name: str, bands: list[Any], is_new: bool = False) -> torch.Tensor:
    """A copy in the middle of a longer block. What lies around an input spoils any sum, maximum or minimum."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    span = tensor.storage_offset() + last + 1 if tensor.numel() else 0
    band = min(max(span // 512 * 512, 1 << 15), 1 << 22)  # elements; a multiple of 512 keeps the alignment
    each = tensor.element_size()
    memory = torch.full(((span + 2 * band) * each,), 0x7B, dtype=torch.uint8, device=tensor.device)
    storage = memory.view(tensor.dtype)
    if tensor.is_floating_point() and each > 1 and not is_new:
        storage[band + span :: 3] = float("nan")
        storage[band + span + 2 :: 3] *= -1
    storage[band : band + span] = tensor.as_strided([span], [1], 0)
    for side, part in (("before", memory[: band * each]), ("after", memory[(band + span) * each :])):
        bands.append((f"{name}, {side} its elements", part, part.clone()))
    inner = memory.untyped_storage()[band * each : (band + span) * each]  # so that the offset stays as it was
    return storage.new_empty(0).set_(inner, tensor.storage_offset() if span else 0, tensor.shape, tensor.stride())


def guarded_allocations(bands: list[Any], poison: int = 0x7B) -> Any:
    """A context in which torch.empty, torch.zeros and their like give guard bands, and what is empty holds poison."""

    class Guarded(DispatchMode):
        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True  # or torch.compile would be off

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), keywords: Any = None) -> Any:
            namespace, name = str(operator).split(".")[:2]
            devices = [value.device.type for value in args if isinstance(value, torch.Tensor)]
            if namespace not in ("aten", "prim", "prims") and devices and devices[0] in ("cpu", "cuda"):
                with self:  # a custom operator allocates too
                    kernel = torch.DispatchKeySet(getattr(torch.DispatchKey, devices[0].upper()))
                    return operator.redispatch(kernel, *args, **(keywords or {}))
            result = operator(*args, **(keywords or {}))
            empty = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
            filled = [form.format(x) for x in ("zeros", "ones", "full") for form in ("{}", "{}_like", "new_{}")]
            allocates = namespace == "aten" and name in (*empty, *filled) and "out" not in (keywords or {})
            if not allocates or result.numel() == 0 or result.layout != torch.strided or result.is_meta:
                return result
            if name in empty:
                torch.empty(0, dtype=torch.uint8, device=result.device).set_(result.untyped_storage()).fill_(poison)
            return in_guard_bands(result, f"a tensor of shape {list(result.shape)} that it allocated", bands, True)

    return Guarded()


def overrun_of(bands: list[Any]) -> str:
    """The first band that has changed, or nothing."""
    return next((name for name, now, before in bands if not torch.equal(now, before)), "")
