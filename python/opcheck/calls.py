"""One call as opcheck describes it, made in the same way on the device and in the oracle."""

from __future__ import annotations

import contextlib
import functools
import importlib
from dataclasses import dataclass
from typing import Any, Callable, ContextManager, Dict, Iterator

import torch

from . import adapters
from .errors import Lacking
from .gradients import arranged, seeded_gradient
from .messages import Fields
from .tensors import dtype_named, is_inexact

# By label: "result", "result[1]", a written operand's name, or "input.grad".
Outputs = Dict[str, torch.Tensor]
Seeded = Callable[[torch.Tensor, int], torch.Tensor]  # from an output and a seed to its gradient

CPU = torch.device("cpu")
ROOTS = {"torch": torch, "F": importlib.import_module("torch.nn.functional"), "adapters": adapters}


def find_function(path: str) -> Any:
    root, *names = path.split(".")
    try:
        return functools.reduce(getattr, names, ROOTS[root])
    except AttributeError:
        raise Lacking(f"PyTorch {torch.__version__} has no {path}") from None


def decode(value: Any, operands: Outputs, device: torch.device) -> Any:
    if isinstance(value, list):
        return [decode(item, operands, device) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    decoders: dict[str, Callable[[], Any]] = {
        "operand": lambda: operands[content],
        "dtype": lambda: dtype_named(content),
        "name": lambda: find_function(content),  # a function, a memory format or a layout
        "device": lambda: torch.device(content or device),
        "float": lambda: float(content),
        "complex": lambda: complex(*map(float, content)),
    }
    return decoders[kind]()


def labelled(result: Any, label: str = "result") -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result, key=str)]
    if isinstance(result, (list, tuple)):
        for i, item in enumerate(result):
            yield from labelled(item, f"{label}[{i}]")
    elif isinstance(result, torch.Tensor):
        yield label, result
    elif isinstance(result, (bool, int, float, complex)):
        wide = {float: torch.float64, complex: torch.complex128}.get(type(result))
        if isinstance(result, int) and result >= 2**63:
            wide = dtype_named("uint64")
        yield label, torch.tensor(result, dtype=wide)


def is_scratch(operand: str) -> bool:
    """A kernel may write what a forward call leaves for its gradient, and cuDNN's generator. No schema says so."""
    return operand in ("workspace", "reserve", "reserveSpace", "dropout_state")


def outputs_of(result: Any, operands: Outputs, writes: list[str]) -> Outputs:
    written = {name: operands[name] for name in writes}
    returned = {label: t for label, t in labelled(result) if not any(t is other for other in written.values())}
    return {**returned, **written}


@dataclass
class Call:
    function: str  # "F.softmax", "torch.ops.aten.add.Tensor"
    args: list[Any]
    keywords: Fields
    operands: list[Fields]
    writes: list[str]  # operands
    differentiates: list[str]  # operands
    seed: int  # of the outputs' gradients
    manual_seed: int | None
    autocast: str | None
    settings: Fields
    graph: Fields | None = None  # which stands for the function (graph.py)
    incoming: str = ""  # the layout of the outputs' gradients
    custom: Fields | None = None  # of one that has a reference: its name and constants, and its module and folder
    around_backward: Callable[[], ContextManager[Any]] = contextlib.nullcontext

    def arguments(self, operands: Outputs, device: torch.device) -> tuple[list[Any], dict[str, Any]]:
        keywords = {name: decode(value, operands, device) for name, value in self.keywords.items()}
        return decode(self.args, operands, device), keywords

    def under_autocast(self, device: torch.device) -> contextlib.AbstractContextManager[Any]:
        if self.autocast is None:
            return contextlib.nullcontext()
        return find_function("torch.autocast")(device.type, dtype_named(self.autocast))  # type: ignore[no-any-return]

    def incoming_gradient(self, output: torch.Tensor, number: int, make: Seeded = seeded_gradient) -> torch.Tensor:
        gradient = make(output, self.seed + number)
        return arranged(gradient, self.incoming) if self.incoming else gradient

    def run(
        self, function: Callable[..., Any], operands: Outputs, device: torch.device, make: Seeded = seeded_gradient
    ) -> Outputs:
        leaves = {}
        for name in self.differentiates:
            if name in self.writes:  # autograd lets no call write to a leaf
                leaves[name] = operands[name].clone().requires_grad_()
                operands[name].copy_(leaves[name])
            else:
                leaves[name] = operands[name].requires_grad_()
        args, keywords = self.arguments(operands, device)
        if self.manual_seed is not None:
            torch.manual_seed(self.manual_seed)
        with self.under_autocast(device):
            result = function(*args, **keywords)
        if self.graph and self.graph.get("exact"):  # a compiler may return an input for its copy
            result = [tensor.detach() for tensor in result]
        outputs = outputs_of(result, operands, self.writes)
        if not leaves:
            return outputs
        constants = self.custom["constants"] if self.custom else []
        sources = [t for label, t in outputs.items() if is_inexact(t) and t.requires_grad and label not in constants]
        if not sources:
            raise Lacking("the call has no output that PyTorch differentiates")
        incoming = [self.incoming_gradient(output, i, make) for i, output in enumerate(sources)]
        with self.around_backward():
            gradients = torch.autograd.grad(sources, list(leaves.values()), incoming, allow_unused=True)
        return {**outputs, **{f"{name}.grad": g for name, g in zip(leaves, gradients) if g is not None}}
