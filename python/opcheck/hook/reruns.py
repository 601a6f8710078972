"""What needs no reference: a kernel runs twice on copies of its arguments, inside guard bands."""

from __future__ import annotations

import contextlib
import dataclasses
import random
import sys
import zlib
from typing import Any, Callable

import torch

from ..errors import NotCovered
from ..guards import guarded_allocations, in_guard_bands, overrun_of
from ..limits.arithmetic import typical
from ..oracle.drift import tolerance_of
from ..oracle.estimator import change_between
from ..tensors import is_inexact, mapped, memory_of, on_host, tensors_in
from .capture import is_plain
from .inside import bytes_of, can_be_poisoned, unwritten_text
from .nans import holds_nan

LARGEST = 1 << 27  # bytes of the arguments' storages
ADDRESS = 1 << 40  # an integer from here on may be one, of memory that is not copied
POISONS = (0x01, 0x02)  # as bytes of any float, tiny


@dataclasses.dataclass
class Breach:
    symptom: str = ""  # src/judge/symptom.hpp; empty if there is none
    reason: str = ""
    gives_nan: bool = False


def has_indices(values: Any) -> bool:
    """They may say which part of a result is to be written at all."""
    counts: list[bool] = []
    mapped(values, lambda value: counts.append(type(value) is int and value > 0))
    return any(counts) or not all(map(is_inexact, tensors_in(values)))


def require_copies(values: Any) -> None:
    """That copies of these are all that a call works on."""

    def check(value: Any) -> None:
        if isinstance(value, torch.Tensor):
            is_copied = is_plain(value) and not (value.is_conj() or value.is_neg())
            if is_copied and value.numel() and value.element_size() == 8 and not is_inexact(value):
                is_copied = int(value.view(torch.int64).max()) < ADDRESS
        else:
            is_handle = isinstance(value, (torch.ScriptObject, torch.Generator)) or hasattr(value, "data_ptr")
            is_copied = not (is_handle or hasattr(value, "base") or (isinstance(value, int) and value >= ADDRESS))
        if not is_copied:
            raise NotCovered("it may reach memory that is no argument")

    mapped(values, check)
    storages = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors_in(values)}
    if sum(storages.values()) > LARGEST:
        raise NotCovered("its arguments are too large to copy")


def copies_of(values: Any, bands: list[Any]) -> Any:
    """Of whole storages, so that tensors that share one still do, and a kernel may go past a view as it did."""
    made: dict[int, Any] = {}

    def copy(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or not value.numel():
            return value
        address = value.untyped_storage().data_ptr()
        if address not in made:
            made[address] = in_guard_bands(bytes_of(value), f"its argument of shape {list(value.shape)}", bands)
        storage = made[address].untyped_storage()
        return value.new_empty(0).set_(storage, value.storage_offset(), value.shape, value.stride())

    return mapped(values, copy)


def random_state(device: torch.device) -> Any:
    numpy = sys.modules.get("numpy.random")
    of_device = torch.cuda.get_rng_state(device).tolist() if device.type == "cuda" else None
    return torch.get_rng_state().tolist(), of_device, random.getstate(), numpy and repr(numpy.get_state()[1:3])


def difference(first: list[torch.Tensor], second: list[torch.Tensor], unwritten: list[Any], is_exact: bool) -> str:
    """Unless `is_exact`, atomics may add in another order, or hand out places in another."""
    pairs = list(zip(first, second, unwritten))
    if any(a.shape != b.shape or (not is_exact and not is_inexact(a) and not torch.equal(a, b)) for a, b, _ in pairs):
        return ""
    for a, b, is_open in pairs:
        if torch.equal(a.contiguous().flatten().view(torch.uint8), b.contiguous().flatten().view(torch.uint8)):
            continue
        wide = torch.complex128 if a.is_complex() else torch.float64
        x, y = (tensor.cpu().to(wide).masked_fill(is_open.cpu(), 0) for tensor in (a, b))
        limit = (
            0 if is_exact or not is_inexact(a) else (x.abs().nan_to_num(0.0, 0.0) + typical(x)) * tolerance_of(a.dtype)
        )
        count = int((change_between(y, x) > limit).sum())
        if count:
            return f"two runs on the same inputs differ in {count} of the {a.numel()} elements of a tensor"
    return ""


def still_poisoned(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    def holds(tensor: torch.Tensor, byte: int) -> torch.Tensor:
        return (tensor.contiguous().flatten().view(torch.uint8) == byte).view(*tensor.shape, -1).all(-1)

    if a.shape != b.shape or not a.numel():
        return torch.zeros((), dtype=torch.bool)
    return holds(a, POISONS[0]) & holds(b, POISONS[1])


def sums_of_run(run: Callable[[Any, Any], Any], args: Any, keywords: Any) -> list[int]:
    """Of the results and arguments of one run."""
    copies = copies_of((args, keywords), [])
    with guarded_allocations([], POISONS[0]):
        results = run(*copies)
    tensors = [on_host(tensor) for tensor in tensors_in((results, copies))]
    return [zlib.crc32(memory_of(tensor)) for tensor in tensors]


def breach_in(
    run: Callable[[Any, Any], Any], args: Any, keywords: Any, device: torch.device, is_launch: bool, order: str
) -> Breach:
    """`order` is "fixed" if it has no atomics, "any" if its results may differ in any way, and else "unknown"."""
    runs, state = [], random_state(device)
    for byte in POISONS:
        bands: list[Any] = []
        copies = copies_of((args, keywords), bands)
        with contextlib.nullcontext() if is_launch else guarded_allocations(bands, byte):
            results = list(tensors_in(run(*copies)))
        if overrun_of(bands):
            return Breach("out-of-bounds", f"it wrote outside {overrun_of(bands)}")
        runs.append([*results, *tensors_in(copies)])
    first, second = runs
    if len(first) != len(second) or not all(map(is_plain, first)):
        return Breach()
    unwritten = [still_poisoned(a, b) for a, b in zip(first, second)]
    if results and can_be_poisoned(first[0]) and not has_indices((args, keywords)) and unwritten[0].any():
        return Breach("never-written", unwritten_text(unwritten[0]))
    is_free = order == "any" or random_state(device) != state
    reason = "" if is_free else difference(first, second, unwritten, order == "fixed")
    return Breach("bits-differ" if reason else "", reason, holds_nan(results[:1]))
