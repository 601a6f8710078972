"""The functions of C++ extensions, whose calls Python has no cheap hook for.

Each is replaced by another built-in function, since Dynamo, pickle and inspect treat those differently from Python's.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import os
import sys
from types import BuiltinFunctionType, ModuleType
from typing import Any, Callable

import torch

from ..errors import suppress
from ..private import TENSOR_BINDING, hide_from_dynamo
from . import call_as_caller
from .undoing import put

Callback = Callable[[str, str, Any, Any], None]  # gets a function's dotted name, its docstring, arguments and result
LOADER = importlib.machinery.ExtensionFileLoader
TAKES_TUPLE_AND_DICT = 3  # METH_VARARGS | METH_KEYWORDS


class MethodDefinition(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


class Relay(ModuleType):
    """The `__self__` of a replacement, which calls it. Python names and pickles a function of a module by its own name."""

    def __init__(self, function: Any, callback: Callback) -> None:
        super().__init__(function.__module__ or "")
        doc = function.__doc__ or ""
        self.function, self.tell = function, functools.partial(callback, f"{self.__name__}.{function.__name__}", doc)
        code = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p)
        self.definition = MethodDefinition(function.__name__.encode(), code, TAKES_TUPLE_AND_DICT, doc.encode())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.definition))  # a function reads it even while it is freed

    def __call__(__self, *args: Any, **keywords: Any) -> Any:  # a keyword may be named self
        result = call_as_caller(__self.function, args, keywords)
        __self.tell((args, keywords), result)
        return result

    def as_built_in(self) -> Any:
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
        return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.byref(self.definition), self, self.__name__)


def takes_tensors(module: ModuleType) -> bool:
    """Looking a symbol up in a library searches those that it needs, too."""
    is_of_pytorch = str(module.__file__).startswith(os.path.dirname(torch.__file__) + os.sep)
    return not is_of_pytorch and hasattr(ctypes.CDLL(module.__file__, os.RTLD_NOLOAD), TENSOR_BINDING)


def replace_functions(module: ModuleType, replacement: Callable[[Any], Any]) -> None:
    for name, value in list(vars(module).items()):
        if isinstance(value, BuiltinFunctionType) and not isinstance(value.__self__, Relay):
            put(module, name, replacement(value))
        elif isinstance(value, ModuleType) and value.__name__.startswith(module.__name__ + "."):
            replace_functions(value, replacement)


def after_each_extension_call(callback: Callback) -> None:
    """But for PyTorch's own extensions, and the kernels that Inductor makes."""
    execute = LOADER.exec_module

    replacements: dict[Any, Any] = {}

    def replacement(function: Any) -> Any:
        return replacements.get(function) or replacements.setdefault(function, Relay(function, callback).as_built_in())

    def follow(module: Any) -> None:
        with suppress(Exception):  # the program's import must not fail for it
            if takes_tensors(module):
                replace_functions(module, replacement)

    @functools.wraps(execute)
    def execute_and_follow(self: Any, module: ModuleType) -> None:
        execute(self, module)
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("torch._inductor."):
            follow(module)

    hide_from_dynamo(execute_and_follow)
    hide_from_dynamo(Relay.__call__)
    put(LOADER, "exec_module", execute_and_follow)
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and isinstance(vars(module).get("__loader__"), LOADER):
            follow(module)
    for module in list(sys.modules.values()) if replacements else ():  # which may have imported a function by name
        for name, value in list(vars(module).items()) if type(module) is ModuleType else ():
            if type(value) is BuiltinFunctionType and value in replacements:
                put(module, name, replacements[value])
