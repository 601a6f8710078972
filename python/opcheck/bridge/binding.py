"""Finds the overload of a registered operator that fits a case's arguments."""

from __future__ import annotations

import difflib
from typing import Any

import torch

from .. import private
from ..calls import find_function
from ..errors import Lacking
from ..messages import Bind, Bound
from ..rules import record_message, written_names
from ..rules.referenced import reference_named
from ..schemas import type_of
from .custom import record_message_of, register

# What a case may give for each type of a schema. A lone number stands for a list of them, or for a tensor.
TAKES = {
    "Tensor": {"tensor", "number", "integer", "bool", "numbers", "integers", "bools"},
    "List[Tensor]": {"tensors", "empty"},
    "List[Optional[Tensor]]": {"tensors", "empty"},
    "number": {"number", "integer", "bool", "pair"},
    "complex": {"number", "integer", "pair"},
    "float": {"number", "integer"},
    "int": {"integer", "dtype"},
    "bool": {"bool"},
    "str": {"text"},
    "Device": {"text"},
    "List[number]": {"numbers", "integers", "bools", "empty"},
    "List[float]": {"numbers", "integers", "empty"},
    "List[int]": {"integers", "integer", "empty"},
    "List[bool]": {"bools", "empty"},
}


def misfit(schema: Any, given: dict[str, list[str]]) -> str:
    """Why arguments of these kinds do not fit, or nothing."""
    parameters = {p.name: p for p in schema.arguments}
    for name, kinds in given.items():
        if name not in parameters:
            return f"it has no argument '{name}'"
        wanted = type_of(parameters[name])
        fits = TAKES.get(wanted, set()) & set(kinds) or (kinds == ["text"] and name in ("memory_format", "layout"))
        if not (fits or (kinds == ["none"] and str(parameters[name].type).startswith("Optional"))):
            return f"'{name}' is not of the type {wanted}"
    for name, parameter in parameters.items():
        if name not in given and not parameter.has_default_value() and not str(parameter.type).startswith("Optional"):
            return f"'{name}' is missing"
    return ""


def bind(request: Bind) -> Bound:
    """The overload that takes arguments of the kinds `given`, with its parameters in order."""
    name, _, overload = request.operator.partition(".")
    register(request.operator)
    schemas = [s for s in private.schemas_named(name) if not overload or (s.overload_name or "default") == overload]
    if not schemas:
        close = [f"{name}.{s.overload_name or 'default'}" for s in private.schemas_named(name)]
        close = close or difflib.get_close_matches(name, private.registered_names(), 1, 0.85)
        hint = f". It has {', '.join(close)}" if close else ""
        raise Lacking(f"PyTorch {torch.__version__} has no operator {request.operator}{hint}")
    given = request.given
    if "input" in given and not any(p.name == "input" for schema in schemas for p in schema.arguments):
        given = {"self" if argument == "input" else argument: kinds for argument, kinds in given.items()}
    fitting = [schema for schema in schemas if not misfit(schema, given)]
    if not fitting:
        raise TypeError("; ".join(f"{misfit(schema, given)} in {schema}" for schema in schemas[:6]))

    def conversions(schema: Any) -> int:
        types = {p.name: type_of(p) for p in schema.arguments}
        plain = {"Tensor": "tensor", "List[int]": "integers"}
        return sum(
            plain.get(types[n], kinds[0]) not in kinds or (types[n] == "number" and "pair" in kinds)
            for n, kinds in given.items()
        )

    schema = min(fitting, key=conversions)
    overload = schema.overload_name or "default"
    operator = find_function(f"torch.ops.{name.replace('::', '.')}.{overload}")
    record, message = reference_named(f"{name}.{overload}"), record_message(operator)
    has_reference = record is not None and record.is_repeatable and record.fits([p.name for p in schema.arguments])
    parameters = [
        {
            "name": p.name,
            "type": type_of(p),
            "required": has_reference or not p.has_default_value(),  # a reference may take them by position
            "default": p.default_value if has_reference and p.has_default_value() else None,
        }
        for p in schema.arguments
    ]
    message = record_message_of(record, written_names(operator)) if record and has_reference else message
    return Bound(overload, parameters, private.takes_numbers_as_tensors(name), message)
