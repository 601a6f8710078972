"""Tensors as they travel: a description in a message, then the bytes."""

from __future__ import annotations

import ctypes
import itertools
from typing import Any, Callable, Iterator, Sequence

import torch

from .channel import Channel
from .errors import Lacking
from .messages import Fields

ALL_BYTES = ctypes.c_char * (1 << 56)  # making a type for each size would take longer than most calls


def memory_of(tensor: torch.Tensor) -> memoryview:
    """The bytes of a contiguous CPU tensor, which must outlive them."""
    size = tensor.numel() * tensor.element_size()
    return memoryview(ALL_BYTES.from_address(tensor.data_ptr()) if size else bytearray()).cast("B")[:size]


def dtype_named(name: str) -> torch.dtype:
    if not hasattr(torch, name):
        raise Lacking(f"PyTorch {torch.__version__} has no dtype {name}")
    return getattr(torch, name)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype)[len("torch.") :]


def is_inexact(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def widest_form(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return torch.complex128 if value.is_complex else torch.float64 if value.is_floating_point else value
    return value


def span_of(tensor: torch.Tensor) -> int:
    """In elements, the stretch of storage that it lies in."""
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride())) if tensor.numel() else 0


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """With the tensor's values in row-major order in its bytes."""
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.numel() and not tensor.data_ptr():  # autograd has zeros without memory
        return torch.zeros(tensor.shape, dtype=tensor.dtype)
    if hasattr(tensor, "resolve_neg"):
        tensor = tensor.resolve_conj().resolve_neg()
    return tensor.cpu().contiguous()


def form_of(tensor: torch.Tensor) -> Fields:
    return {
        "dtype": name_of(tensor.dtype),
        "shape": list(tensor.shape),
        "bytes": tensor.numel() * tensor.element_size(),
    }


def receive(channel: Channel, forms: list[Fields], bands: Sequence[tuple[int, int]] = ()) -> list[torch.Tensor]:
    """Each tensor's storage, flat, between `bands` of so many bytes of NaN. All bytes are taken off the channel,
    also if a dtype is lacking."""
    storages = []
    for form, (before, after) in zip(forms, bands or itertools.repeat((0, 0))):
        each = form["bytes"] // form["span"] if form["span"] and hasattr(torch, form["dtype"]) else 1
        dtype = getattr(torch, form["dtype"], torch.uint8)
        storages.append(torch.empty((before + form["bytes"] + after) // each, dtype=dtype))
        memory, end = memory_of(storages[-1]), before + form["bytes"]
        memory[:before], memory[end:] = b"\xff" * before, b"\xff" * after
        channel.read_into(memory[before:end])
    for form in forms:
        dtype_named(form["dtype"])
    return storages


def laid_out(storage: torch.Tensor, form: Fields) -> torch.Tensor:
    return storage.as_strided(form["shape"], form["strides"], form["offset"])


def relaid(tensor: torch.Tensor, change: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """With the same strides, over `change` of the stretch of storage that it lies in."""
    return change(tensor.detach().as_strided([span_of(tensor)], [1])).as_strided(tensor.shape, tensor.stride())


def copy_on(device: torch.device | str, tensor: torch.Tensor) -> torch.Tensor:
    return relaid(tensor, lambda storage: storage.to(device, copy=True))


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to everything in it that is no list, tuple or dict."""
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [mapped(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def copied(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else value
