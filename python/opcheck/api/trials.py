"""The calls that `check` makes of one example."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import random
from typing import Any, Iterable, Iterator

import torch

from ..gradients import arranged
from ..rules.record import Arguments
from ..tensors import copy_on, is_inexact, mapped, tensors_in

# On both sides of a vector, a warp, a block, and the longest row that one block takes.
SIZES = (1, 2, 3, 4, 7, 8, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 512, 1023, 1024, 1025, 2049, 4096, 4099)  # fmt: skip
LAYOUTS = ("transposed", "sliced", "stepped", "offset")
VALUES = ("large values", "values far below zero", "tiny values", "outliers", "a row of zeros")
FAR = VALUES[:2]  # the others meet kinks, where more than one gradient is right
MIXTURES = 24
BY_CHANCE = 0.01  # below which indices that are all different must be so
SMALL = 4  # an integer argument below it is a dimension or a flag, and no size


@dataclasses.dataclass(frozen=True)
class Trial:
    sizes: tuple[tuple[int, int], ...] = ()  # each of the example's that changes, and what it becomes
    layout: tuple[int, str] | None = None  # of the tensor with that number
    values: tuple[int, str] | None = None
    gradient: str | None = None  # how the incoming one lies in memory
    frozen: tuple[int, ...] = ()  # the tensors that get none

    def size(self, original: int) -> int:
        return dict(self.sizes).get(original, original)


def is_ordered(tensor: torch.Tensor) -> bool:
    """Offsets and the like, of which no other values can be known to be valid."""
    is_integer = not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)
    return is_integer and tensor.dim() <= 1 and torch.equal(tensor, tensor.sort().values)


class Example:
    def __init__(self, arguments: Arguments, names: list[str]) -> None:
        """`names` has one for each of its tensors."""
        self.arguments, self.names = arguments, names
        self.tensors = list(tensors_in(arguments))
        self.values = [tensor.detach().cpu() for tensor in self.tensors]
        kept = [t for t in self.values if is_ordered(t) or (t.element_size() == 1 and t.is_floating_point())]
        fixed = {size for t in kept for size in t.shape}
        fixed |= {int(t.max()) + more for t in kept if is_ordered(t) and t.numel() for more in (0, 1)}
        self.sizes = sorted({size for t in self.tensors for size in t.shape if size > 1} - fixed)
        self.is_kept = [any(t is own for own in kept) for t in self.values]
        self.has_halves = any(t.dtype in (torch.float16, torch.bfloat16) for t in self.values)
        self.is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"  # which takes milliseconds for each row
        self.most = max(self.elements(Trial()), 1 << 14 if self.is_interpreted else 1 << 18)

    def shape(self, number: int, trial: Trial) -> list[int]:
        return [trial.size(size) for size in self.tensors[number].shape]

    def count(self, number: int, trial: Trial) -> int:
        return math.prod(self.shape(number, trial))

    def elements(self, trial: Trial) -> int:
        return sum(self.count(number, trial) for number in range(len(self.tensors)))

    def with_sizes(self, sizes: dict[int, int]) -> Trial | None:
        """The other sizes shrink if it would be too large."""
        for most in (math.inf, 32, 3):
            own = {size: sizes.get(size, int(min(size, most))) for size in self.sizes}
            trial = Trial(tuple((old, new) for old, new in own.items() if old != new))
            rows = max(math.prod(self.shape(number, trial)[:-1]) for number in range(len(self.tensors)))
            if self.elements(trial) <= min(self.most, 1 << 18) and not (self.is_interpreted and rows > 129):
                return trial
        return None

    def layouts(self) -> list[tuple[int, str]]:
        def suits(tensor: torch.Tensor, layout: str) -> bool:
            return tensor.numel() > 1 and (layout == "offset" or not arranged(tensor, layout).is_contiguous())

        return [
            (n, layout)
            for n, t in enumerate(self.values)
            for layout in LAYOUTS
            if t.element_size() > 1 and suits(t, layout)
        ]

    def hard_values(self) -> list[tuple[int, str]]:
        """Only for a tensor with both signs. Any other may be a scale, a probability or a mask."""
        signed = [
            n
            for n, t in enumerate(self.values)
            if t.is_floating_point() and not self.is_kept[n] and t.isfinite().all() and (t < 0).any() and (t > 0).any()
        ]
        return [(number, values) for number in signed for values in VALUES]

    def without_gradients(self, frozen: Iterable[int]) -> Trial:
        return Trial(gradient="contiguous", frozen=tuple(n for n in frozen if is_inexact(self.tensors[n])))

    def as_given(self) -> list[Trial]:
        """The example itself, and with its gradients if it asks for any. A model's weights and activations do not ask."""
        asks = any(t.requires_grad and t.is_leaf and not isinstance(t, torch.nn.Parameter) for t in self.tensors)
        frozen = [number for number, tensor in enumerate(self.tensors) if not tensor.requires_grad]
        return [Trial(), *([self.without_gradients(frozen)] if asks else [])]

    def partly_frozen(self) -> list[Trial]:
        """Each tensor alone with a gradient, and alone without."""
        inexact = [number for number, tensor in enumerate(self.tensors) if is_inexact(tensor)]
        choices = [own for n in inexact for own in ([n], [other for other in inexact if other != n])]
        return [self.without_gradients(frozen) for frozen in choices] if len(inexact) > 1 else []

    def trials(self) -> list[Trial]:
        sized = [{old: new} for old in self.sizes for new in (*SIZES, old - 1, old + 1)]
        sized += [{old: old * times for old in self.sizes} for times in (2, 3)]
        by_size = [trial for trial in map(self.with_sizes, sized) if trial is not None]
        base = self.with_sizes({}) or Trial()
        layouts, values = self.layouts(), self.hard_values()
        trials = [*self.as_given(), Trial(gradient="contiguous"), *by_size]
        trials += [dataclasses.replace(trial, gradient="contiguous") for trial in by_size[::3]]
        trials += [dataclasses.replace(base, layout=layout) for layout in layouts]
        trials += [dataclasses.replace(base, values=hard) for hard in values]
        trials += [dataclasses.replace(base, values=hard, gradient="contiguous") for hard in values if hard[1] in FAR]
        trials += [dataclasses.replace(trial, sizes=base.sizes) for trial in self.partly_frozen()]
        trials += [dataclasses.replace(base, gradient=layout) for layout in ("transposed", "expanded")]
        chance = random.Random(0)
        for _ in range(MIXTURES):
            mixed = self.with_sizes({old: chance.choice((old, *SIZES[:19])) for old in self.sizes}) or base
            hard = chance.choice([None] * (len(values) + 1) + list(values))
            gradient = None if hard else chance.choice([None, "contiguous"])
            trials.append(Trial(mixed.sizes, chance.choice([None, *layouts]), hard, gradient))
        return list(dict.fromkeys(trials))

    def smaller(self, wrong: Trial) -> Iterator[Trial]:
        """The same with some sizes cut down, and with less else."""
        options = [[(old, new) for new in {1, 2, 3, wrong.size(old)} if new <= wrong.size(old)] for old in self.sizes]
        for sizes in itertools.islice(itertools.product(*options), 64):
            yield dataclasses.replace(wrong, sizes=tuple((old, new) for old, new in sizes if old != new))
        for plainer in ({"layout": None}, {"values": None}, {"gradient": None, "frozen": ()}, {"frozen": ()}):
            yield dataclasses.replace(wrong, **plainer)

    def drawn(self, number: int, trial: Trial, generator: torch.Generator) -> torch.Tensor:
        """From the example's own values, so that they stay in its range. Indices follow the size that they point into."""
        given, shape = self.values[number], self.shape(number, trial)
        flat, count = given.flatten(), math.prod(shape)
        is_inexact = given.is_floating_point() or given.is_complex()
        if not (is_inexact or given.dtype == torch.bool) and flat.numel():
            bound = next((size for size in self.all_sizes() if int(flat.max()) < size), None)
            is_unique = len(flat.unique()) == len(flat) > 1
            if bound is not None and is_unique and count > trial.size(bound):
                if math.prod(1 - i / bound for i in range(len(flat))) < BY_CHANCE:
                    raise ValueError("there are too few places for different indices; the example may repeat one")
                is_unique = False
            if bound is not None and trial.gradient and self.has_halves and count > 2 * trial.size(bound):
                raise ValueError("many indices would meet, and PyTorch's own gradients add those up in the half type")
            if bound is not None and is_unique:
                return torch.randperm(trial.size(bound), generator=generator)[:count].reshape(shape).to(given.dtype)
            if bound is not None and trial.size(bound) != bound:
                flat = torch.where(flat < 0, flat, flat.long() % trial.size(bound)).to(given.dtype)
        if list(given.shape) == shape:
            return flat.reshape(shape)
        values = flat[torch.randint(max(len(flat), 1), (count,), generator=generator)].reshape(shape)
        return (values * (1 - torch.rand(shape, generator=generator) / 8)).to(given.dtype) if is_inexact else values

    def all_sizes(self) -> list[int]:
        return sorted({size for t in self.values if t.is_floating_point() for size in t.shape})

    def arguments_for(self, trial: Trial) -> Arguments:
        """With new tensors, on the example's devices. Raises ValueError if there are none."""
        generator, numbers = torch.Generator().manual_seed(0), itertools.count()
        counts = {t.numel(): self.count(n, trial) for n, t in enumerate(self.tensors)}

        def change(value: Any) -> Any:
            if type(value) is int and value >= SMALL:
                return trial.size(value) if value in self.sizes else counts.get(value, value)
            if not isinstance(value, torch.Tensor):
                return value
            number = next(numbers)
            layout, hard = (own[1] if own and own[0] == number else "" for own in (trial.layout, trial.values))
            if not (layout or hard) and (self.is_kept[number] or not trial.sizes):
                return copy_on(value.device, value)
            values = self.values[number] if self.is_kept[number] else self.drawn(number, trial, generator)
            values = with_hard_values(values, hard).contiguous()
            laid = arranged(values, layout) if layout else values
            return laid_on(value.device, laid)

        return mapped(self.arguments, change)  # type: ignore[no-any-return]

    def describe(self, trial: Trial) -> str:
        parts = []
        for number, (name, tensor) in enumerate(zip(self.names, self.tensors)):
            notes = [own[1] for own in (trial.layout, trial.values) if own and own[0] == number]
            notes += ["no gradient"] * (number in trial.frozen)
            text = f"{name}: {str(tensor.dtype)[len('torch.') :]}{self.shape(number, trial)}"
            parts.append(text + "".join(f" ({note})" for note in notes))
        return ", ".join(parts) + (f", with a {trial.gradient} gradient" if trial.gradient else "")


def laid_on(device: torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """With its offset too."""
    storage = tensor.new_empty(0).set_(tensor.untyped_storage()).to(device, copy=True)
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def with_hard_values(values: torch.Tensor, kind: str) -> torch.Tensor:
    if not kind:
        return values
    unit = values.double() / max(float(values.abs().max()), 1e-30)
    if kind == "large values":  # on both sides, since exp overflows on only one
        unit = unit / torch.where(unit > 0, unit.max(), -unit.min()).clamp(min=1e-30)
    if kind == "outliers":
        unit.view(-1)[::37] *= 200
    if kind == "a row of zeros":
        unit.view(-1)[: values.shape[-1] if values.dim() > 1 else 1] = 0
    changed = {"large values": unit * 120, "values far below zero": unit * 4 - 116, "tiny values": unit * 2.0**-9}
    return changed.get(kind, unit).to(values.dtype)
