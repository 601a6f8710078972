"""Operators that may give any of several results. In a trial they give another one, which opens those elements."""

from __future__ import annotations

from typing import Any, Callable

import torch

from .. import private
from ..schemas import arguments_of, call_by_name, written_names
from ..tensors import is_inexact, tensors_in
from . import traits
from .draws import Draws


def with_ties_broken(operator: private.Operator, arguments: dict[str, Any], draws: Draws) -> Any:
    """A slope far below any dtype's rounding favours the first of equal elements, or the last."""
    source = arguments["self"]
    if not source.is_floating_point() or source.numel() == 0:
        return call_by_name(operator, arguments)
    slope = torch.linspace(0, draws.sign * 2.0**-28, source.numel(), dtype=torch.float64).view(source.shape)
    size = source.abs().nan_to_num(0.0, 0.0).clamp(min=1e-250)
    return call_by_name(operator, {**arguments, "self": source + size * slope})


def ones_for(arguments: dict[str, Any], name: str) -> torch.Tensor:
    return torch.ones(arguments[name].shape, dtype=torch.int64)


# Operators that write where their indices say, and how to count the writes to each element of `zeros`.
WRITES: dict[str, Callable[[torch.Tensor, dict[str, Any]], torch.Tensor]] = {
    "index_put": lambda zeros, a: torch.ops.aten.index_put(zeros, a["indices"], ones_for(a, "values"), True),
    "put": lambda zeros, a: zeros.put(a["index"], ones_for(a, "source"), True),
    "index_copy": lambda zeros, a: zeros.index_add(a["dim"], a["index"], ones_for(a, "source")),
    "scatter": lambda zeros, a: zeros.scatter_add(a["dim"], a["index"], ones_for(a, "index")),
}
WRITES["_index_put_impl"] = WRITES["index_put"]


def with_contended_spoiled(operator: private.Operator, name: str, arguments: dict[str, Any], draws: Draws) -> Any:
    contended = WRITES[name](torch.zeros(arguments["self"].shape, dtype=torch.int64), arguments) > 1
    result = call_by_name(operator, arguments)
    target = next(tensors_in(result))
    source = torch.as_tensor(next(arguments[n] for n in ("values", "source", "src", "value") if n in arguments))
    largest = source.abs().max() if source.numel() and is_inexact(target) else None
    target.masked_fill_(contended, draws.sign > 0 if largest is None else draws.sign * largest.item())
    return result


def with_quotient_moved(arguments: dict[str, Any], dtype: torch.dtype, draws: Draws) -> torch.Tensor:
    """A quotient that is nearly whole may be rounded to that before its fraction is cut off."""
    quotient = arguments["self"] / arguments["other"]
    moved = torch.where(quotient == quotient.round(), quotient, quotient * (1 + draws.sign * torch.finfo(dtype).eps))
    return moved.trunc() if arguments["rounding_mode"] == "trunc" else moved.floor()


def choice_of(
    operator: private.Operator, name: str, args: Any, keywords: Any, dtype: torch.dtype
) -> Callable[[Draws], Any] | None:
    """How a trial makes this call, if its outcome may be open. `dtype` is what its operands stand for."""
    floating = bool(args) and isinstance(args[0], torch.Tensor) and args[0].is_floating_point()
    if name in traits.THRESHOLDS and floating and isinstance(args[-1], float):
        rounded = float(torch.tensor(args[-1], dtype=dtype))
        if rounded != args[-1]:
            return lambda draws: operator(*args[:-1], rounded if draws.sign < 0 else args[-1], **keywords)
    if name == "div" and floating and keywords.get("rounding_mode") and not written_names(operator):
        return lambda draws: with_quotient_moved(arguments_of(operator, args, keywords), dtype, draws)
    if name not in traits.CHOOSE_AMONG_TIES and name not in WRITES:
        return None
    arguments = arguments_of(operator, args, keywords)
    if name in WRITES:
        adds = arguments.get("accumulate") or arguments.get("reduce")
        return None if adds else lambda draws: with_contended_spoiled(operator, name, arguments, draws)
    gives_indices = name.startswith("arg") or len(private.schema_of(operator).returns) == 2
    if not gives_indices or arguments.get("stable"):
        return None
    return lambda draws: with_ties_broken(operator, arguments, draws)
