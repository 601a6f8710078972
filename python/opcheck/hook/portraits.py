"""What a trace says of each module besides its tensors: its name, its place, its numbers and the operators that it calls."""

from __future__ import annotations

import re
import weakref
from typing import Any, Iterator

import torch

from ..messages import Fields
from ..rules import draws_numbers
from ..trace.words import without_wrappers
from .kinds import Operator
from .modules import ModuleCall, Site
from .places import file_text
from .reporter import Reporter

WRAPPERS = {
    "OptimizedModule": "_orig_mod",
    "DistributedDataParallel": "module",
    "DataParallel": "module",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
    "CheckpointWrapper": "_checkpoint_wrapped_module",
}
# Operators whose gradient jumps, and those whose numbers a program often sets by a default that differs between versions.
KINKS = re.compile(
    r"aten::(relu|threshold|(adaptive_)?max_pool|hard|leaky_relu|_prelu|clamp|abs|amax|amin|maximum|minimum)"
)
NORMS = re.compile(r"aten::\w*_norm")
CALLS_FOLLOWED = 64  # of operators in one module, whose numbers are kept


def unwrapped(module: Any) -> Any:
    while type(module).__name__ in WRAPPERS and hasattr(module, WRAPPERS[type(module).__name__]):
        module = getattr(module, WRAPPERS[type(module).__name__])
    return module


def numbers_in(values: dict[str, Any]) -> Fields:
    def text_of(value: Any) -> str:
        """A schedule's last digits differ between machines."""
        return " ".join(f"{x:.9g}" for x in (value if type(value) is tuple else [value]))

    def is_number(value: Any) -> bool:
        return type(value) is float or (type(value) is tuple and bool(value) and all(type(x) is float for x in value))

    return {name: text_of(value) for name, value in values.items() if is_number(value)}


class Portraits:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.facts: dict[str, Fields] = {}
        self.sites: dict[str, Site] = {}
        self.changed: set[str] = set()
        self.calls: dict[str, int] = {}
        self.roots: list[tuple[weakref.ref[Any], str]] = []

    def root_of(self, call: ModuleCall) -> str:
        """Two outermost modules of one class, and with parameters, are told apart by their order."""
        module = unwrapped(call.module)
        name = type(module).__name__
        if next(module.parameters(), None) is None:
            return name
        for known, own in self.roots:
            if known() is module:
                return own
        count = sum(own.partition("#")[0] == name for _, own in self.roots)
        self.roots.append((weakref.ref(module), f"{name}#{count + 1}" if count else name))
        return self.roots[-1][1]

    def name_of(self, call: ModuleCall) -> str:
        is_outermost = all(unwrapped(each.module) is unwrapped(call.module) for each in call.outwards())
        return "" if is_outermost and call.site.name == call.site.type_name else without_wrappers(call.site.name)

    def tensors_of(self, call: ModuleCall, module: Any, root: str) -> Iterator[tuple[str, str, torch.Tensor]]:
        """Each parameter and buffer, with its module and its label."""
        for word, tensors in (("", module.named_parameters()), ("buffer:", module.named_buffers())):
            for path, tensor in tensors:
                owner, _, name = ".".join(filter(None, [self.name_of(call), without_wrappers(path)])).rpartition(".")
                yield f"{root}/{owner}", word + name, tensor

    def add(self, key: str, numbers: Fields) -> None:
        code, line, _ = self.reporter.places.on_stack()
        place = {} if code is None else {"file": file_text(code.co_filename), "line": line}
        self.facts[key] = {**place, "numbers": numbers, "operators": [], "traits": []}
        self.changed.add(key)

    def meet(self, call: ModuleCall, root: str) -> str:
        key = f"{root}/{self.name_of(call)}"
        if key not in self.facts:
            self.add(key, numbers_in(vars(unwrapped(call.module))))
            self.sites[key] = call.site
        return key

    def meet_call(self, known: Operator, args: Any, keywords: Any) -> str:
        """In a program without modules, an operator at one line stands for one."""
        _, line, _ = self.reporter.places.on_stack()
        key = f"{known.name}#{line}/"
        if key not in self.facts:
            self.add(key, {})
        self.note_call(key, known, args, keywords)
        return key

    def note_name(self, key: str, name: str, traits: list[str]) -> None:
        facts = self.facts[key]
        news = [trait for trait in traits if trait not in facts["traits"]]
        if news or name not in facts["operators"]:
            facts.update(operators=sorted({*facts["operators"], name}), traits=facts["traits"] + news)
            self.changed.add(key)

    def note_call(self, key: str, known: Operator, args: Any, keywords: Any) -> None:
        self.calls[key] = self.calls.get(key, 0) + 1
        is_new = known.name not in self.facts[key]["operators"]
        if not is_new and self.calls[key] > CALLS_FOLLOWED:
            return
        arguments, record = known.arguments(args, keywords), known.record
        is_of_floats = bool(args) and isinstance(args[0], torch.Tensor) and args[0].is_floating_point()
        traits = {
            "random": known.operator is not None and draws_numbers(known.operator, arguments),
            "choices": is_of_floats and (record.chooses or record.jumps) and not KINKS.match(known.name),
            "kinks": is_of_floats and (record.chooses or record.jumps or bool(KINKS.match(known.name))),
        }
        self.note_name(key, known.name, [trait for trait, is_so in traits.items() if is_so])
        if is_new and NORMS.match(known.name):
            self.facts[key]["numbers"].update(
                {f"{name} of {known.name}": x for name, x in numbers_in(arguments).items()}
            )

    def news(self) -> dict[str, Fields]:
        changed, self.changed = self.changed, set()
        return {key: self.facts[key] for key in changed}
