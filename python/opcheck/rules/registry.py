"""The one record of each operator, keyed by the operator itself."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Hashable, TypeVar

import torch

from .. import messages, private
from ..calls import find_function
from ..errors import Lacking, NotCovered
from ..schemas import arguments_of
from ..tensors import mapped, widest_form
from .record import Arguments, Computation, Function, Named, Rule

RULES: dict[Hashable, Rule] = {}
RecordClass = TypeVar("RecordClass", bound="type[Rule]")


def rule(*groups: list[Hashable]) -> Callable[[RecordClass], RecordClass]:
    """Makes a class the record of the operators that `aten`, `prims`, `functions` or `namespaces` give."""

    def register(record: RecordClass) -> RecordClass:
        instance = record()
        for key in (key for group in groups for key in group):
            if RULES.setdefault(key, instance) is not instance:
                raise ValueError(f"{key} has a record already")
        return record

    return register


def operators(namespace: str, names: str) -> list[Hashable]:
    """Each with all its overloads, and its form in place. One that is not registered, in this version or as yet, goes
    by its full name."""
    found: list[Hashable] = []
    for name in names.split():
        forms = [form for form in (name, name + "_") if private.is_registered(f"{namespace}::{form}")]
        found += [getattr(getattr(torch.ops, namespace), form) for form in forms] or [f"{namespace}::{name}"]
    return found


aten = functools.partial(operators, "aten")
prims = functools.partial(operators, "prims")


def functions(paths: str) -> list[Hashable]:
    """The public functions that the catalogue's cases call, such as F.layer_norm."""
    found = []
    for path in paths.split():
        with contextlib.suppress(Lacking):  # older versions
            found.append(find_function(path))
    return found


def namespaces(names: str) -> list[Hashable]:
    """Their operators that have no record of their own."""
    return list(names.split())


class Custom(Rule):
    """An operator from outside PyTorch, which may call any library."""

    computation = Computation.PRODUCT
    is_opaque = True


@rule(namespaces("aiter"))
class WithoutCpuKernel(Custom):
    """It registers its GPU's function for the CPU too."""

    has_cpu_kernel = False


PLAIN, CUSTOM = Rule(), Custom()
RULES.update(aten=PLAIN, prims=PLAIN)


@functools.lru_cache(maxsize=None)
def rule_of(function: Any) -> Rule:
    """Of an overload or a public function."""
    if not private.is_kernel(function):
        return PLAIN if private.is_packet(function) else RULES.get(function, PLAIN)
    name = private.schema_of(function).name
    keys = (function.overloadpacket, name, name.split("::")[0])
    return next((RULES[key] for key in keys if key in RULES), CUSTOM)


@functools.lru_cache(maxsize=None)
def is_pointwise(operator: private.Operator) -> bool:
    return rule_of(operator).is_pointwise or "pointwise" in str(operator.tags)


@functools.lru_cache(maxsize=None)
def written_names(operator: private.Operator) -> list[str]:
    undeclared = rule_of(operator).undeclared_writes
    parameters = private.schema_of(operator).arguments
    return [p.name for p in parameters if (p.alias_info and p.alias_info.is_write) or p.name in undeclared]


def draws_numbers(operator: private.Operator, arguments: Arguments) -> bool:
    """Attention and recurrent layers are tagged as random even without dropout, and not all their gradients with it."""
    chances = [arguments[name] for name in ("dropout_p", "dropout") if name in arguments]
    draws = any(chances) if chances else rule_of(operator).is_random or "nondeterministic_seeded" in str(operator.tags)
    return draws and arguments.get("train", arguments.get("training")) is not False


def written_to_outs(operator: private.Operator, arguments: Arguments, result: Any) -> Any:
    """What a reference gives, as an overload gives it that takes its results as arguments."""
    written = written_names(operator)
    outs = [arguments[p.name] for p in private.schema_of(operator).arguments if p.kwarg_only and p.name in written]
    results = [result] if isinstance(result, torch.Tensor) else list(result or [])
    if not outs:
        return result
    if len(results) != len(outs) or not all(isinstance(value, torch.Tensor) for value in [*results, *outs]):
        raise NotCovered("it writes a workspace or a list to its arguments")
    outs = [out if out is value else out.resize_(value.shape).copy_(value) for out, value in zip(outs, results)]
    return outs[0] if len(outs) == 1 else tuple(outs)


def in_float64(function: Any) -> Function:
    record = rule_of(function)

    def call(*args: Any, **keywords: Any) -> Any:
        args, keywords = mapped((args, keywords), widest_form)
        if record.has_reference:
            arguments = arguments_of(function, args, keywords)
            return written_to_outs(function, arguments, record.reference(Named(**arguments)))
        return record.in_float64(function, args, keywords)

    return call


def record_message(operator: private.Operator) -> messages.Record:
    record = rule_of(operator)
    ground = "cpu-kernel" if record.is_opaque else "pytorch"
    return messages.Record(written_names(operator), list(record.constants), record.computation.value, ground)
