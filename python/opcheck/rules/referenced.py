"""The records of custom operators and Python functions that have a reference (references.py)."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, ClassVar, Sequence

import torch

from .. import parts
from ..calls import Outputs
from ..errors import NotCovered
from ..references import REFERENCES, described, files, imports_other_code, is_built_in
from ..tensors import on_host
from .properties import ByProperties
from .record import Arguments, Computation, Named, Rule

Change = Callable[[torch.Tensor], torch.Tensor]
ROWS = parts.NOTE + "its leading sizes"
NO_FORM = "opcheck has no reference for this form of it"


class Selection(parts.Cutter):
    """A part that is a call by itself: each of some tensors is changed, on its device, before it is copied."""

    def __init__(self, is_part: bool = True) -> None:
        self.changes: dict[str, list[Change]] = {}
        self.plain: Arguments = {}
        self.is_part = is_part  # or it only leaves out what the call has nothing to do with

    def add(self, labels: Sequence[str], change: Change) -> Selection:
        for label in labels:
            self.changes.setdefault(label, []).append(change)
        return self

    def drop_before(self, labels: str, dim: int, start: int) -> Selection:
        """But in tensors that are broadcast along it."""
        return self.add(labels.split(), lambda t: t.narrow(dim, start, t.shape[dim] - start) if is_along(t, dim) else t)

    def __call__(self, label: str, tensor: torch.Tensor) -> torch.Tensor:
        part = functools.reduce(lambda t, change: change(t), self.changes.get(label, []), tensor.detach())
        if part.numel() > 2 * parts.LARGEST:
            raise NotCovered("it is too large to copy, and cannot be cut")
        return on_host(part).clone()

    def is_summed(self, label: str) -> bool:
        return False

    def resized(self) -> Arguments:
        return self.plain


def is_along(tensor: torch.Tensor, dim: int) -> bool:
    return bool(-tensor.dim() <= dim < tensor.dim() and tensor.shape[dim] > 1)


def gathered(tensor: torch.Tensor, dim: int, places: torch.Tensor) -> torch.Tensor:
    """Not every device can index float8."""
    bits = tensor.view(torch.uint8) if tensor.element_size() == 1 else tensor
    return bits.index_select(dim, places.to(tensor.device)).view(tensor.dtype)


class Rows(Selection):
    """The first and the last places along the leading dimensions that the largest operand shares with other tensors.
    Nothing says that those are independent, so oracle/referenced.py tries that on the reference."""

    def __init__(self, operands: Outputs) -> None:
        super().__init__()
        largest = max(operands.values(), key=torch.Tensor.numel)
        self.sizes, self.kept = list(largest.shape[: min(max(largest.dim() - 1, 1), 2)]), []
        elements = largest.numel()
        for size in self.sizes:
            self.kept.append(min(max(size * parts.PART // 4 // elements, 2), size))
            elements = elements // size * self.kept[-1]

    def __call__(self, label: str, tensor: torch.Tensor) -> torch.Tensor:
        shape = list(tensor.shape)
        for dim, (size, count) in enumerate(zip(self.sizes, self.kept)):
            if count < size and shape[: dim + 1] == self.sizes[: dim + 1]:
                ends = [*range(count // 2), *range(size - (count - count // 2), size)]
                tensor = gathered(tensor.detach(), dim, torch.tensor(ends))
        return super().__call__(label, tensor)

    def notes(self) -> Outputs:
        return {ROWS: torch.tensor([self.kept, self.sizes])}


def is_neutral(value: Any) -> bool:
    return not isinstance(value, torch.Tensor) and not value


class Referenced(Rule):
    """One of opcheck's own is tied to the parameters that it was written for: by default those of `compute`."""

    computation = Computation.PRODUCT
    parameters: ClassVar[str] = ""
    library: ClassVar[str] = ""  # the module that registers the operator, if schemas.LIBRARIES does not say
    writes: ClassVar[tuple[str, ...]] = ()  # of a function; an operator's schema has them
    absent: ClassVar[str] = ""  # arguments that must be None, False or 0
    dropped: ClassVar[str] = ""  # arguments that do not bear on the result, and are not copied
    is_repeatable: ClassVar[bool] = True  # what is copied is enough for another process to make the call
    is_users = False
    is_local = False  # it comes from no file of references, so no other process has it
    may_read_state = False  # of the program, which another process does not have

    def fits(self, names: Sequence[str]) -> bool:
        """vLLM's builds differ in whether an output is named `out` or `result`."""
        own = self.parameters.split() or list(self.signature().parameters)
        return [{"result": "out"}.get(name, name) for name in names] == own

    def signature(self) -> inspect.Signature:
        return inspect.signature(self.compute)

    def restated(self, arguments: Arguments) -> Arguments:
        """In the program: what is copied, with whatever else the call depends on."""
        self.require_form(arguments)
        return {name: value for name, value in arguments.items() if name not in self.dropped.split()}

    def require_form(self, arguments: Arguments) -> None:
        for name in self.absent.split():
            if not is_neutral(arguments.get(name)):
                raise NotCovered(f"opcheck has no reference for it with '{name}'")

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """In the program. None if the call is copied whole."""
        return Rows(operands) if sum(map(torch.Tensor.numel, operands.values())) > parts.WHOLE else None

    def note(self, arguments: Arguments, result: Any) -> None:
        """In the program, after each call that is seen: for what later calls depend on."""

    @property
    def takes_notes(self) -> bool:
        return type(self).note is not Referenced.note

    def touched(self, a: Named) -> torch.Tensor | None:
        """Of one that writes to caches, the places along their first dimension."""
        return None

    def compute(self, *args: Any, **keywords: Any) -> Any:
        raise NotCovered(NO_FORM)

    def bound(self, args: Sequence[Any], keywords: Arguments) -> inspect.BoundArguments:
        """By name where the reference has the same names, and otherwise in order."""
        signature = self.signature()
        named = [p.name for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY]
        in_order = [*args, *(value for name, value in keywords.items() if name not in named)]
        for positional, by_name in ((args, keywords), (in_order, {n: keywords[n] for n in named if n in keywords})):
            try:
                return signature.bind(*positional, **by_name)
            except TypeError:
                continue
        given = ", ".join([*(f"arg{i}" for i in range(len(args))), *keywords])
        raise NotCovered(f"its reference takes ({', '.join(signature.parameters)}), and the call has ({given})")

    def call(self, args: Sequence[Any], keywords: Arguments) -> Any:
        self.require_form(keywords)
        bound = self.bound(args, keywords)
        try:
            return self.compute(*bound.args, **bound.kwargs)
        except (NotCovered, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise NotCovered(f"its reference raises {described(error)}") from None


class ReferencedByProperties(Referenced, ByProperties):
    pass


class Written(Referenced):
    """One that is a plain function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.compute, self.is_users = function, not is_built_in(function)  # type: ignore[method-assign]
        self.is_local = self.is_users and not files()
        self.may_read_state = self.is_users and imports_other_code()

    def fits(self, names: Sequence[str]) -> bool:
        return self.is_users or super().fits(names)


@functools.lru_cache(maxsize=None)
def record_of(written: Any) -> Referenced:
    return written() if isinstance(written, type) and issubclass(written, Referenced) else Written(written)


def key_of(name: str) -> str | None:
    """In the table, of a function or of an operator with its overload. One for an operator is for all its overloads."""
    keys = [name, name.split(".")[0]] if "::" in name else [name]
    return next((key for key in keys if key in REFERENCES), None)


def reference_named(name: str) -> Referenced | None:
    key = key_of(name)
    return None if key is None else record_of(REFERENCES[key])
