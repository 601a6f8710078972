"""The user's own function in place of PyTorch's."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import os
import re
import sys
from typing import Any, ClassVar

import torch

from .. import private
from ..calls import Call, Outputs
from ..channel import Channel
from ..errors import Lacking
from ..guards import guarded_allocations, in_guard_bands, overrun_of
from ..messages import Fields, Load, Loaded, Phase, Run
from .device import Device
from .raised import meaning_of
from .variants import Variant


@functools.lru_cache(maxsize=None)
def load(folder: str, module: str, name: str) -> Any:
    sys.path[:0] = filter(None, [folder])
    try:
        owner = importlib.import_module(module)
    except SystemExit:
        raise Lacking("importing the module ends Python; put its script under if __name__ == '__main__'") from None
    try:
        function = functools.reduce(getattr, name.split("."), owner)
    except AttributeError:
        raise Lacking(f"{getattr(owner, '__file__', module)} has no {name}") from None
    if type(function).__module__.startswith("triton."):
        raise Lacking(f"{name} is a Triton kernel; name the Python function that launches it")
    if not callable(function):
        raise Lacking(f"{name} is no function")
    return function


def signature_in_docstring(function: Any) -> list[str]:
    """pybind11 puts it on the first line."""
    with contextlib.suppress(SyntaxError, IndexError):
        line = re.sub(r"<[^>]*>", "None", (function.__doc__ or "").splitlines()[0]).replace("::", ".")
        definition: Any = ast.parse(f"def {line}: pass").body[0]
        names, optional = [argument.arg for argument in definition.args.args], len(definition.args.defaults)
        if definition.args.vararg is None:
            return [name + "=" * (i >= len(names) - optional) for i, name in enumerate(names)]
    return ["**"]


def parameters_of(function: Any) -> list[str]:
    """As UserFunction in ops/engine/call.hpp has them."""
    schema = private.schema_behind(function)
    if schema is not None:
        found = [(p.name, p.has_default_value(), p.kwarg_only) for p in schema.arguments]
    else:
        try:
            signature = inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
        except (TypeError, ValueError):
            return signature_in_docstring(function)
        found = [
            ("**", False, False)
            if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
            else (p.name, p.default is not p.empty, p.kind == p.KEYWORD_ONLY)
            for p in signature.parameters.values()
        ]
    parameters: list[str] = []
    for name, has_default, keyword_only in found:
        parameters += ["*"] * (keyword_only and "*" not in parameters) + [name + "=" * has_default]
    return parameters


def describe(request: Load, channel: Channel) -> Loaded:
    channel.send(Phase("compiling"))  # an extension may be built as it is imported
    parameters = parameters_of(load(**request.user))
    interpreted = "triton" in sys.modules and os.environ.get("TRITON_INTERPRET", "").lower() in (
        "1",
        "true",
        "on",
        "yes",
    )
    return Loaded(parameters, interpreted)


class UserCall(Variant):
    has_own_bands = True
    met: ClassVar[set[Any]] = set()

    def __init__(self, request: Run, channel: Channel, device: Device) -> None:
        super().__init__(request, channel, device)
        self.bands: list[Any] = []

    def place(self, storage: torch.Tensor, form: Fields) -> torch.Tensor:
        return in_guard_bands(super().place(storage, form), f"'{form['name']}'", self.bands)

    def may_compile(self, call: Call, operands: Outputs) -> bool:
        """On a GPU, Triton compiles and tunes anew for other dtypes, and for sizes that are 1 or multiples of 16."""
        sizes = [(t.dtype, *((n == 1, n % 16 == 0) for n in (*t.shape, *t.stride()))) for t in operands.values()]
        key = (bool(call.differentiates), *sizes)
        is_new = key not in self.met
        self.met.add(key)
        return is_new and self.device.backend is not None

    def function(self, call: Call) -> Any:
        return load(**(self.request.user or {}))

    def run(self, call: Call, operands: Outputs) -> Outputs:
        self.enter("compiling")
        function = self.function(call)
        self.enter("first-use" if self.may_compile(call, operands) else "running")

        def attempt() -> Outputs:
            with guarded_allocations(self.bands, self.request.poison):
                return call.run(function, operands, self.device.device)

        try:
            return attempt()
        except Exception as error:
            raise meaning_of(error, attempt) from None

    def observations(self) -> Fields:
        return {"overrun": overrun_of(self.bands)}
