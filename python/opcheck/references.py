"""The one table of references for code from outside PyTorch, the user's and opcheck's own. It loads no PyTorch."""

from __future__ import annotations

import dis
import functools
import os
import re
import sys
from types import CodeType, ModuleType
from typing import Any, Callable, TypeVar

VARIABLE = "OPCHECK_REFERENCES"  # the files of --references, one a line: src/cli/references.cpp
NAME = re.compile(r"\w+::\w+(\.\w+)?|\w+(\.\w+)*:\w+(\.\w+)*", re.ASCII)
REFERENCES: dict[str, Any] = {}
STATELESS = {"__future__", "opcheck", "torch", "numpy", "einops", "math", "functools", "itertools", "typing"}
IMPORTED: set[str] = set()  # by the files
Written = TypeVar("Written", bound=Callable[..., Any])


class BadReference(Exception):
    """A file of references cannot be used."""


def is_built_in(written: Any) -> bool:
    return str(getattr(written, "__module__", "")).startswith(f"{__package__}.rules.")


def plain_name(name: Any) -> str:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ValueError('write @opcheck.reference("library::operator") or @opcheck.reference("module:function")')
    if name.startswith(("aten::", "prims::")):
        raise ValueError(f"{name} is PyTorch's own, and opcheck has its reference")
    return re.sub(r"(::\w+)\.default$|\.py(:)", lambda found: found[1] or found[2], name)


def reference(name: str) -> Callable[[Written], Written]:
    """Makes a function the reference of a registered operator, "library::operator", or of any Python function,
    "module:function". It takes the same arguments and makes the same writes, in plain PyTorch. It runs on the host,
    with floating tensors in float64. It takes the place of any that opcheck has."""
    key = plain_name(name)

    def register(written: Written) -> Written:
        if not callable(written):
            raise TypeError(f"the reference of {key} is no function")
        earlier = REFERENCES.setdefault(key, written)
        if earlier is not written and not is_built_in(written):
            if not is_built_in(earlier) and files():  # a notebook's cell may run again
                raise ValueError(f"{key} has a reference already")
            REFERENCES[key] = written
        return written

    return register


def users_names() -> list[str]:
    return [name for name, written in REFERENCES.items() if not is_built_in(written)]


def files() -> list[str]:
    return [path for path in os.environ.get(VARIABLE, "").split("\n") if path]


def described(error: BaseException) -> str:
    """With its last line in a file of references."""
    place, trace = "", error.__traceback__
    while trace is not None:
        path = trace.tb_frame.f_code.co_filename
        place = f" at {os.path.basename(path)}:{trace.tb_lineno}" if path in files() else place
        trace = trace.tb_next
    return f"{type(error).__name__}{place}: {error}"


def imports_in(code: CodeType) -> set[str]:
    own = {each.argval.split(".")[0] for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"}
    return own.union(*(imports_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def imports_other_code() -> bool:
    return not IMPORTED <= STATELESS


def run_file(path: str, number: int) -> None:
    """`import opcheck` gives this package meanwhile, and the modules beside the file can be imported."""
    module, theirs = ModuleType(f"opcheck_references_{number}"), sys.modules.get("opcheck")
    module.__file__, folder = path, os.path.dirname(path)
    package = sys.modules[__package__]
    vars(package).setdefault("reference", reference)  # a watched program does not run the package's first file
    sys.modules.update({module.__name__: module, "opcheck": package})
    sys.path.append(folder)
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        IMPORTED.update(imports_in(code))
        exec(code, vars(module))
    finally:
        sys.path.reverse()
        sys.path.remove(folder)
        sys.path.reverse()
        sys.modules.pop("opcheck")
        sys.modules.update({"opcheck": theirs} if theirs else {})


@functools.lru_cache(maxsize=None)
def load_files() -> str:
    """Once in each process. It gives what went wrong, or nothing."""
    for number, path in enumerate(files()):
        before = len(users_names())
        try:
            run_file(path, number)
        except (Exception, SystemExit) as error:
            return f"{os.path.basename(path)} cannot be loaded ({described(error)})"
        if len(users_names()) == before:
            return f"{os.path.basename(path)} has no function under @opcheck.reference"
    return ""


def require_files() -> None:
    if load_files():
        raise BadReference(f"--references: {load_files()}")
