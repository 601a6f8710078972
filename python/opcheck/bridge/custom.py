"""A custom operator or a Python function that has a reference."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from typing import Any

from .. import private, references
from ..calls import Call, find_function
from ..errors import Lacking
from ..messages import Bind, Bound, Record
from ..rules.referenced import Referenced, reference_named
from ..schemas import load_namespace
from .user import UserCall, load


def add_folders(*folders: str) -> None:
    for folder in filter(None, [*folders, *map(os.path.dirname, references.files()), os.getcwd()]):
        sys.path += [folder] * (folder not in sys.path)


def register(name: str, module: str = "", folder: str = "") -> None:
    """Imports what has an operator. Only a watched program or a reference may say what that is."""
    references.require_files()
    plain = name.split(".")[0]
    record = reference_named(name) or reference_named(f"{plain}.default")
    load_namespace(plain)
    if record is None or private.schemas_named(plain):
        return
    add_folders(folder)
    try:
        importlib.import_module(module or record.library or name.split("::")[0])
    except (ImportError, SystemExit) as error:
        raise Lacking(f"nothing registers {plain} ({error}); import its library in the file of references") from None


def function_named(name: str, folder: str = "") -> tuple[Any, Referenced]:
    references.require_files()
    record = reference_named(name)
    if record is None:
        raise Lacking(f"{name} is a Python function. To import and run it, give it a reference with --references")
    add_folders(folder)
    module, _, path = name.partition(":")
    try:
        return load(folder, module, path), record
    except ImportError as error:
        raise Lacking(f"{name} cannot be imported ({error}); put its folder on PYTHONPATH") from None


def record_message_of(record: Referenced, writes: list[str]) -> Record:
    return Record(writes, [], record.computation.value, "reference")


def bind_function(request: Bind) -> Bound:
    function, record = function_named(request.operator)
    if not (record.is_users or (record.is_repeatable and record.fits(list(inspect.signature(function).parameters)))):
        raise Lacking(f"opcheck's reference is not for this form of {request.operator}")
    parameters = [{"name": name, "type": "", "required": False} for name in request.given]
    return Bound("", parameters, True, record_message_of(record, list(record.writes)))


class CustomCall(UserCall):
    def function(self, call: Call) -> Any:
        name, module, folder = ((call.custom or {})[key] for key in ("name", "module", "folder"))
        if "::" not in name:
            return function_named(name, folder)[0]
        register(name, module, folder)
        return find_function(call.function)
