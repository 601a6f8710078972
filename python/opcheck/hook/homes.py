"""Where a custom operator or a function comes from: for another process to import it, and for the stub of a reference."""

from __future__ import annotations

import ast
import functools
import keyword
import os
import sys
from types import FrameType
from typing import Any, NamedTuple

from .. import private
from ..private.custom import files_that_register, is_called_by_autograd
from ..rules import written_names
from .places import FRAMEWORK, LIBRARY, owner_of


class Home(NamedTuple):
    module: str = ""
    folder: str = ""  # unless it is installed
    can_be_imported: bool = True  # or that would run the program again


def name_of_script() -> str:
    """What the module `__main__` would be called if it were imported."""
    main = sys.modules["__main__"]
    path = getattr(main, "__file__", None) or ""
    name = getattr(getattr(main, "__spec__", None), "name", None) or os.path.splitext(os.path.basename(path))[0]
    return name if all(part.isidentifier() and part.isascii() for part in name.split(".")) else "__main__"


@functools.lru_cache(maxsize=None)
def has_main_guard(path: str) -> bool:
    with open(path, "rb") as file:
        tests = [node.test for node in ast.parse(file.read()).body if isinstance(node, ast.If)]
    return any(isinstance(node, ast.Name) and node.id == "__name__" for test in tests for node in ast.walk(test))


def home_of_module(name: str) -> Home:
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_script = name in ("__main__", "__mp_main__")
    name = name_of_script() if is_script else name
    if is_script and (name == "__main__" or not os.path.isfile(path) or not has_main_guard(path)):
        return Home(can_be_imported=False)
    if not path or owner_of(path) == LIBRARY:
        return Home(name)
    folder = os.path.abspath(path)
    for _ in range(name.count(".") + 1 + (os.path.basename(path) == "__init__.py")):
        folder = os.path.dirname(folder)
    return Home(name, folder.encode(errors="replace").decode())


def home_of_operator(operator: private.Operator, library: str) -> Home:
    if library:
        return Home(library)
    paths = files_that_register(operator)
    names = [name for name, module in list(sys.modules.items()) if vars_of(module).get("__file__") in paths]
    names = [name for name in names if owner_of(sys.modules[name].__file__ or "") != FRAMEWORK]
    names += [operator.namespace] * (operator.namespace in sys.modules)
    return home_of_module(names[0]) if names else Home()


def vars_of(module: Any) -> dict[str, Any]:
    """A lazy module imports at any attribute."""
    return object.__getattribute__(module, "__dict__") if hasattr(type(module), "__name__") and module else {}


def stub(target: str, name: str, parameters: list[str], duty: str) -> str:
    words = [word + "_" * keyword.iskeyword(word) for word in [name, *parameters]]
    return f'@opcheck.reference("{target}")\ndef {words[0]}({", ".join(words[1:])}):\n    raise NotImplementedError  # {duty}'


def stub_of_operator(operator: private.Operator) -> str:
    schema, writes = private.schema_of(operator), written_names(operator)
    duties = [f"write {', '.join(writes)}"] * bool(writes)
    duties += [f"return {', '.join(str(result.type) for result in schema.returns)}"] * bool(schema.returns)
    target = f"{schema.name}.{schema.overload_name}".rstrip(".")
    return stub(target, schema.name.split("::")[1], [p.name for p in schema.arguments], " and ".join(duties))


def stub_of_caller(frame: FrameType | None) -> str:
    """For a launch: of the innermost function around it that can be named, and is no step of autograd's."""
    while frame is not None and frame.f_code.co_name != "<module>":
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        path = getattr(code, "co_qualname", code.co_name)
        names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        is_foreign = owner_of(code.co_filename) == FRAMEWORK or module.split(".")[0] == "triton"
        if code.co_name == "backward":
            break
        if not (is_foreign or "<" in path or is_called_by_autograd(frame)):
            module = name_of_script() if module == "__main__" else module
            return stub(f"{module}:{path}", code.co_name, names, "make the same writes, and return the same")
        frame = frame.f_back
    return ""
