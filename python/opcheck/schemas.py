"""Registered operators: what their schemas tell."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
from typing import Any

from . import private

# The modules that register well-known operators, by the namespace.
LIBRARIES = {
    **{name: name for name in ("torchvision", "torchaudio", "torchao", "xformers", "bitsandbytes", "flash_attn")},
    **dict.fromkeys(("_C", "_C_cache_ops", "_moe_C", "_rocm_C"), "vllm._custom_ops"),
}


@functools.lru_cache(maxsize=None)
def names_and_defaults(operator: private.Operator) -> tuple[list[str], dict[str, Any]]:
    parameters = private.schema_of(operator).arguments
    return [p.name for p in parameters], {p.name: p.default_value for p in parameters if p.has_default_value()}


def arguments_of(operator: private.Operator, args: Any, keywords: Any) -> dict[str, Any]:
    """By name, with the defaults."""
    names, defaults = names_and_defaults(operator)
    return {**defaults, **dict(zip(names, args)), **keywords}


def call_by_name(operator: private.Operator, arguments: dict[str, Any]) -> Any:
    """Older versions take no keyword `self`."""
    parameters = private.schema_of(operator).arguments
    keywords = {p.name: arguments[p.name] for p in parameters if p.kwarg_only}
    return operator(*(arguments[p.name] for p in parameters if not p.kwarg_only), **keywords)


@functools.lru_cache(maxsize=None)
def is_view(operator: private.Operator) -> bool:
    returns = private.schema_of(operator).returns
    return bool(returns) and returns[0].alias_info is not None and not returns[0].alias_info.is_write


def type_of(parameter: Any) -> str:
    name = str(parameter.type).replace("SymInt", "int").replace("SymBool", "bool").replace("Scalar", "number")
    return name[len("Optional[") : -1] if name.startswith("Optional[") else name


def amounts_in(schema: Any) -> list[str]:
    """The parameters whose plain numbers are values, which may have come out of a model, and not sizes or dimensions."""
    return [p.name for p in schema.arguments if re.search("number|float|complex|Tensor", type_of(p))]


def load_namespace(name: str) -> None:
    """A file may come from anyone, so the name of its operator imports only one of these."""
    module = LIBRARIES.get(name.split("::")[0])
    if module and not private.schemas_named(name):
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
