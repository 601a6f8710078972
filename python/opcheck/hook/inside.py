"""Looks into one call of a custom operator or a function, as it is made."""

from __future__ import annotations

from typing import Any

import torch

from .. import private
from ..errors import suppress
from ..tensors import tensors_in
from .capture import is_plain
from .kinds import Operator
from .within import Observer

ALLOCATIONS = {f"aten::{name}" for name in ("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty")}
ALLOCATIONS.add("aten::new_empty_strided")
PERIOD = 251
RUN = 4  # elements of a half type in a row that hold the poison, which no kernel gives by chance
OUTSIDE = "it computes outside PyTorch"


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """Its whole storage."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def poison_for(halves: torch.Tensor) -> torch.Tensor:
    """As any float it is negative and tiny, so that it does a kernel that reads it no more harm than zeros would."""
    period = torch.arange(PERIOD, dtype=torch.int16, device=halves.device) - 0x7F00
    return period.repeat(-(-len(halves) // PERIOD))[: len(halves)]


def can_be_poisoned(tensor: Any) -> bool:
    return bool(is_plain(tensor) and tensor.is_floating_point() and tensor.element_size() > 1 and tensor.numel())


def poison(tensor: torch.Tensor) -> None:
    halves = bytes_of(tensor).view(torch.int16)
    whole = len(halves) // PERIOD * PERIOD
    period = poison_for(halves[:PERIOD])
    halves[:whole].view(-1, PERIOD).copy_(period if whole else period.new_empty(0, PERIOD))
    halves[whole:].copy_(period[: len(halves) - whole])


def unwritten_in(tensor: torch.Tensor) -> str:
    """Which of its elements still hold the poison, or nothing."""
    each, storage = tensor.element_size() // 2, bytes_of(tensor)
    halves = storage[: len(storage) // (2 * each) * 2 * each].view(torch.int16)
    is_poison = (halves == poison_for(halves)).view(-1, each).all(1)
    flags = is_poison.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).flatten()
    count = int(flags.sum())
    by_chance = each == 1 and count <= flags.numel() // 64 + 1 and tensor.dtype == torch.float16
    if not count or (by_chance and not (count >= RUN and flags.unfold(0, RUN, 1).all(1).any())):
        return ""
    return unwritten_text(flags)


def unwritten_text(flags: torch.Tensor) -> str:
    count, first = int(flags.sum()), int(flags.flatten().byte().argmax())
    return f"{count} of the {flags.numel()} elements of its result were never written, from element {first} on"


def fingerprint(tensor: torch.Tensor) -> torch.Tensor:
    storage = bytes_of(tensor)
    words = len(storage) // 8 * 8
    return storage[:words].view(torch.int64).sum() + storage[words:].sum()


def address_of(tensor: torch.Tensor) -> int:
    return private.storage_address(tensor) if is_plain(tensor) and tensor.numel() else 0


class Poisoning(Observer):
    """What the call allocates holds a poison, and not what an earlier call has left there."""

    def __init__(self) -> None:
        self.poisoned: set[int] = set()
        self.has_cast = False  # it has converted a float to another dtype

    def after(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        with suppress(Exception):
            if known.record.is_cast and isinstance(result, torch.Tensor) and args[0].is_floating_point():
                self.has_cast = self.has_cast or result.dtype != args[0].dtype
            if known.name in ALLOCATIONS and "out" not in keywords and can_be_poisoned(result):
                poison(result)
                self.poisoned.add(address_of(result))


class Provenance(Poisoning):
    """Whether all that the call gives comes from calls that the hook has seen. Code that gets a tensor's memory through
    NumPy, ctypes or C++ shows in a storage that changes by itself, or in one that no call has filled."""

    def __init__(self, given: list[torch.Tensor], written: list[torch.Tensor]) -> None:
        """A schema that C++ has inferred declares no write."""
        super().__init__()
        self.given, self.obstacle, self.has_computed = given, "", False
        self.prints = {address_of(tensor): fingerprint(tensor) for tensor in given if address_of(tensor)}
        self.unfilled = set(map(address_of, written)) - {0}  # by any call that was seen, although they should be
        self.blank: set[int] = set()  # what they hold is undefined
        self.given_away: set[int] = set()  # to a collective
        self.changes: list[torch.Tensor] = []

    def read(self, values: Any) -> None:
        for tensor in tensors_in(values):
            if address_of(tensor) in self.prints and address_of(tensor) not in self.given_away:
                self.changes.append(fingerprint(tensor) != self.prints[address_of(tensor)])

    def before(self, known: Operator, args: Any, keywords: Any) -> None:
        try:
            if known.computes and not known.record.uses_only_shapes:
                self.read((args, keywords))
        except Exception:
            self.obstacle = OUTSIDE

    def after(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        super().after(known, args, keywords, result)
        try:
            self.note(known, args, keywords, result)
        except Exception:
            self.obstacle = OUTSIDE

    def note(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        if known.name == "aten::lift_fresh" and result.dim():
            self.obstacle = self.obstacle or OUTSIDE  # from NumPy, or from a list
        is_allocation = known.name in ALLOCATIONS
        if not (known.computes or is_allocation):
            return
        self.has_computed = self.has_computed or known.computes
        written = known.written(args, keywords) if known.writes else []
        given = set() if is_allocation else set(map(address_of, tensors_in((args, keywords))))
        if not known.record.uses_only_shapes and (given - set(map(address_of, written))) & (
            self.blank - self.given_away
        ):
            self.obstacle = self.obstacle or OUTSIDE
        for tensor in [*written, *tensors_in(result)]:
            address = address_of(tensor)
            if address:
                self.prints[address] = fingerprint(tensor)
                self.unfilled.discard(address)
                (self.blank.add if is_allocation else self.blank.discard)(address)

    def on_collective(self, args: Any, result: Any) -> None:
        self.given_away.update(map(address_of, tensors_in((args, result))))

    def close(self, result: Any) -> str:
        """Why the calls that were seen do not account for it, or nothing."""
        self.read((result, self.given))
        made = {address_of(tensor) for tensor in tensors_in(result)} - {0} - self.given_away
        is_foreign = bool(self.unfilled - self.given_away or made & self.blank or made - self.prints.keys())
        is_foreign = is_foreign or (not self.has_computed and (result is None or isinstance(result, float)))
        return self.obstacle or (OUTSIDE if is_foreign or any(map(bool, self.changes)) else "")
