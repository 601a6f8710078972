"""Kinds of call (an operator with its dtypes, shapes, strides and arguments), and which calls of each are sampled."""

from __future__ import annotations

import collections
import time
from dataclasses import dataclass, field
from typing import Any, Callable, Hashable

import torch

from .. import private, schemas
from ..messages import Gap, Uncovered
from ..rules import Rule, rule_of, written_names
from ..shared import FIRST_KIND
from ..tensors import is_inexact, name_of, tensors_in
from .capture import is_plain
from .link import COUNTERS, Link
from .places import plain_name
from .ranges import Range

WIDE = {int: torch.int64, float: torch.float64, complex: torch.complex128, bool: torch.bool}

NEXT_SAMPLE = 3  # a kind's calls are sampled at the powers of this
# An operator has so many kinds with exact sizes. Further ones, as of a sequence that grows, go by `size_class` up to
# the second number, and then by the power of two.
EXACT_KINDS, CLASSED_KINDS = 500, 2500
KEYS_KEPT = 1 << 14  # that only lead to such a class
SPECIAL_SAMPLES = 4  # of a kind's calls that make a NaN, or that break a bound
# Samples after the first of a kind may take this long, and this share of the program's time.
FREE_SECONDS, SHARE = 0.5, 0.03
SECONDS_EACH, SECONDS_AN_ELEMENT = 0.004, 1.5e-7


class PutOff(Exception):
    """This call cannot be looked at, but a later one of its kind may be."""


def key_of(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return (
            (value.dtype, value.shape, value.stride(), value.device) if value.layout is torch.strided else value.layout
        )
    if isinstance(value, (list, tuple)):
        return tuple(map(key_of, value))
    if isinstance(value, (float, complex)):  # a learning rate is new at each step
        return (value,) if value in (0, 1, 2, 0.5, -1) else float
    return type(value) if isinstance(value, (torch.Generator, torch.ScriptObject)) else value


def size_class(size: int) -> Hashable:
    """Kernels change at sizes, and go wrong in remainders: so the quarter of an octave, and how it fits tiles."""
    if abs(size) <= 8:
        return size
    bits = size.bit_length()
    return bits, size >> (bits - 3), {1: "one more", 63: "one less"}.get(size % 64, min(size & -size, 128))


def class_of(key: Any, of_size: Callable[[int], Hashable]) -> Hashable:
    if isinstance(key, tuple):
        return tuple(class_of(part, of_size) for part in key)
    return of_size(key) if type(key) is int else key


class Operator:
    """What is the same for all calls of one overload."""

    def __init__(self, operator: private.Operator) -> None:
        self.operator = operator
        self.computes = self.is_composite = self.is_custom = self.writes_list = self.is_graph = False
        self.is_foreign = False  # it is not PyTorch's
        self.may_make_nan = self.ignores_first_values = self.has_bounds = self.has_many_results = False
        self.largest = 0  # elements of any call so far
        self.tensor_places: list[int] = []
        self.name = self.plain_name = ""
        self.writes: list[str] = []
        self.subject: Any = None  # if it has a reference: a referenced.Subject
        self.record = Rule()
        if not private.is_kernel(operator):
            return  # a higher-order operator, such as torch.cond
        schema = private.schema_of(operator)
        self.name = schema.name
        self.plain_name = plain_name(self.name)
        self.record = record = rule_of(operator)
        self.is_foreign = record.is_opaque
        self.is_composite = private.is_composite(operator) and record.computes
        self.computes = record.computes and not schemas.is_view(operator)
        self.is_custom = self.computes and operator.namespace != "aten"
        if self.is_composite or self.is_custom:
            self.inner_keys = private.keys_for_inner_calls(operator)
        if not private.takes_numbers_as_tensors(self.name):
            self.tensor_places = [i for i, p in enumerate(schema.arguments) if schemas.type_of(p) == "Tensor"]
        self.writes = written_names(operator)
        is_list = [schemas.type_of(p) == "List[Tensor]" for p in [*schema.arguments[:1], *schema.returns]]
        self.writes_list = operator.namespace == "aten" and self.writes == ["self"] and is_list == [True]
        self.may_make_nan = record.is_cast or not record.is_exact
        self.has_bounds = record.has_bounds
        self.ignores_first_values = record.uses_only_shapes or record.overwrites_first
        self.has_many_results = record.is_gradient or is_list == [True, True]

    def take(self, subject: Any) -> None:
        self.subject, self.record = subject, subject.record
        self.may_make_nan = not subject.record.is_exact

    def arguments(self, args: Any, keywords: Any) -> dict[str, Any]:
        """In the schema's order."""
        given = schemas.arguments_of(self.operator, args, keywords)
        return {name: given[name] for name in schemas.names_and_defaults(self.operator)[0] if name in given}

    def with_tensors(self, args: Any) -> Any:
        """A hook is handed a tensor that wraps a number as that number, which few operators take back."""
        for place in self.tensor_places:
            if place < len(args) and type(args[place]) in WIDE:
                tensor = torch.tensor(args[place], dtype=WIDE[type(args[place])], device="cpu")
                args = (*args[:place], tensor, *args[place + 1 :])
        return args

    def key_of(self, args: Any, keywords: Any) -> Hashable:
        key = (self, *map(key_of, args))
        return (*key, *keywords, *map(key_of, keywords.values())) if keywords else key

    def has_grown(self, args: Any) -> bool:
        elements = sum(tensor.numel() for tensor in tensors_in(args))
        has_grown, self.largest = elements > self.largest, max(elements, self.largest)
        return has_grown

    def written(self, args: Any, keywords: Any) -> list[torch.Tensor]:
        arguments = self.arguments(args, keywords)
        return list(tensors_in([arguments.get(name) for name in self.writes if name not in self.record.caches]))

    def without_caches(self, args: Any, keywords: Any) -> Any:
        if not self.record.caches:
            return args, keywords
        return [
            value
            for name, value in self.arguments(args, keywords).items()
            if "cache" not in name and name not in self.record.caches
        ], {}

    def results(self, args: Any, keywords: Any, result: Any) -> list[torch.Tensor]:
        """Those that a NaN would go on from. Later results may be workspaces, which hold anything."""
        if isinstance(result, torch.Tensor):
            return [result]
        returned = list(tensors_in(result))
        is_gradient = self.is_custom and private.running_node() is not None and not torch.is_grad_enabled()
        return (returned if self.has_many_results or is_gradient else returned[:1]) or self.written(args, keywords)


@dataclass
class Kind:
    number: int  # of its counter
    name: str
    dtype: str  # of its first inexact tensor
    shapes: str  # "8x128+128"
    device: torch.device
    elements: int
    next_sample: int = 1
    ranges: list[Range] = field(default_factory=list)  # of its first operands and its first result
    specials: dict[str, int] = field(default_factory=lambda: collections.defaultdict(lambda: SPECIAL_SAMPLES))
    last_nan: int = 0  # the count of its calls at that
    rare_nans: int = 0
    waking: int = 0  # of the hook, in which its `looks` were counted
    looks: int = 0
    can_agree: bool | None = None
    disagreements: int = 0
    calls_seen_into: int = 0
    is_graph: bool = False
    is_custom: bool = False
    is_covered: bool = True
    announced: bool = False
    is_sampled: bool = False
    excuse: str = ""  # why it is not sampled yet


class Kinds:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.operators: dict[private.Operator, Operator] = {}
        self.known: dict[Hashable, Kind | None] = {}
        self.counts: collections.Counter[Operator] = collections.Counter()
        self.classes: dict[Hashable, Kind] = {}
        self.passing_keys: collections.deque[Hashable] = collections.deque()
        self.undescribed: set[Operator] = set()
        self.number = FIRST_KIND
        self.start = time.monotonic()
        self.spent = 0.0

    def add_operator(self, operator: private.Operator) -> Operator:
        return self.operators.setdefault(operator, Operator(operator))

    def watched_device(self, tensors: list[torch.Tensor], keywords: Any) -> torch.device | None:
        devices = [tensor.device for tensor in tensors] + [d for d in [keywords.get("device")] if d is not None]
        device = next((d for d in devices if d.type != "cpu"), torch.device("cpu"))
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        return device if self.is_watched(device) else None

    def is_watched(self, device: torch.device) -> bool:
        wanted = self.link.options.devices
        watched = (device.type in wanted or str(device) in wanted) if wanted else device.type != "cpu"
        return watched and device.type != "meta" and not self.link.is_closed

    def new_kind(self, known: Operator, args: Any, keywords: Any) -> Kind | None:
        tensors = list(tensors_in((args, keywords)))
        device = self.watched_device(tensors, keywords)
        has_room = self.number < COUNTERS // 2
        if device is not None and self.counts[known] < EXACT_KINDS and has_room:
            return self.make_kind(known, tensors, keywords, device)
        key = known.key_of(args, keywords)
        self.passing_keys.append(key)
        if len(self.passing_keys) > KEYS_KEPT:
            self.known.pop(self.passing_keys.popleft(), None)
        if device is None:
            return None
        fine = class_of(key, size_class)
        is_fine = fine in self.classes or (self.counts[known] < CLASSED_KINDS and has_room)
        key = fine if is_fine else (class_of(key, int.bit_length),)
        if key not in self.classes:
            self.classes[key] = self.make_kind(known, tensors, keywords, device)
        return self.classes[key]

    def make_kind(self, known: Operator, tensors: list[torch.Tensor], keywords: Any, device: torch.device) -> Kind:
        if self.number >= COUNTERS:
            raise OverflowError("the program has too many kinds of call")
        dtypes = [t.dtype for t in tensors if is_inexact(t)] + [t.dtype for t in tensors]
        dtype = name_of(dtypes[0] if dtypes else keywords.get("dtype") or torch.get_default_dtype())
        shapes = "+".join("x".join(map(str, t.shape)) or "0d" for t in tensors[:4] if is_plain(t)) or "any"
        kind = Kind(self.number, known.name, dtype, shapes, device, sum(tensor.numel() for tensor in tensors))
        kind.is_graph, kind.is_custom = known.is_graph, known.is_foreign
        self.counts[known] += 1
        self.number += 1
        return kind

    def tell_of_undescribed(self, known: Operator, error: Exception) -> None:
        if known not in self.undescribed:
            self.undescribed.add(known)
            self.link.tell(Gap(known.name, f"its arguments cannot be described ({error!r:.200})"))

    def put_off(self, kind: Kind, reason: str) -> None:
        """The next call takes the place of a first sample."""
        kind.next_sample = 1
        if kind.excuse != reason:
            kind.excuse = reason
            self.link.tell(Uncovered(kind.number, reason))

    def is_due(self, kind: Kind) -> bool:
        calls = self.link.counters[kind.number]
        if calls < kind.next_sample:
            return False
        if kind.next_sample > 1:
            cost = SECONDS_EACH + SECONDS_AN_ELEMENT * kind.elements
            if self.spent + cost > FREE_SECONDS + SHARE * (time.monotonic() - self.start):
                return False
            self.spent += cost
        kind.next_sample = calls * NEXT_SAMPLE
        return True
