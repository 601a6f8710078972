"""Runs the program's code once more, and undoes what that has done."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import torch

from .. import private
from ..errors import NotCovered
from ..rules import draws_numbers
from ..rules.record import Named
from ..rules.referenced import gathered
from ..tensors import is_inexact, tensors_in
from .capture import is_plain
from .inside import ALLOCATIONS, address_of
from .kinds import Kinds, Operator
from .within import Observer, Within

MOST_SAVED = 1 << 28  # bytes
FILLING = 3.0  # of what a run allocates, so that a part that it never writes shows


class GivenUp(BaseException):
    """Before a call that could not be undone. No handler of the program's takes it for an error of its own."""


class Saved:
    """A tensor from before the run, or some places along its first dimension."""

    def __init__(self, tensor: torch.Tensor, places: torch.Tensor | None, is_result: bool) -> None:
        self.tensor, self.is_result = tensor.data, is_result  # through which autograd counts no write
        self.places = None if places is None else places.to(tensor.device)
        self.before = self.now()

    def now(self) -> torch.Tensor:
        return self.tensor.clone() if self.places is None else gathered(self.tensor, 0, self.places)

    def restore(self) -> None:
        target, values = (t.view(torch.uint8) if t.element_size() == 1 else t for t in (self.tensor, self.before))
        if self.places is not None:
            target.index_copy_(0, self.places, values)
        elif 0 not in target.stride() or target.numel() <= 1:
            target.copy_(values)
        else:
            each = tuple(slice(None) if stride else slice(1) for stride in target.stride())
            target[each].copy_(values[each])


class Journal(Observer):
    def __init__(self, filling: float, is_harmless: Callable[[Operator], bool]) -> None:
        """What the run allocates holds `filling`."""
        self.filling, self.is_harmless = filling, is_harmless
        self.own: set[int] = set()
        self.saved: dict[Any, Saved] = {}
        self.size, self.draws = 0, False

    def save(self, tensor: torch.Tensor, is_result: bool, places: torch.Tensor | None = None) -> None:
        if not is_plain(tensor):
            raise GivenUp("it writes to a tensor that is sparse, nested, quantised or of a subclass")
        key = (tensor.data_ptr(), tensor.shape, tensor.stride(), places is not None and tuple(places.tolist()))
        if address_of(tensor) in self.own or key in self.saved or not tensor.numel():
            return
        count = tensor.numel() if places is None else tensor[0].numel() * len(places)
        self.size += count * tensor.element_size()
        if self.size > MOST_SAVED:
            raise GivenUp("it may write to more than can be saved")
        self.saved[key] = Saved(tensor, places, is_result)

    def before(self, known: Operator, args: Any, keywords: Any) -> None:
        if not self.is_harmless(known):
            raise GivenUp(f"it calls {known.name or 'a higher-order operator'}, which cannot be undone")
        record, arguments = known.subject and known.subject.record, known.arguments(args, keywords)
        self.draws = self.draws or (known.operator is not None and draws_numbers(known.operator, arguments))
        if arguments.get("generator") is not None:
            raise GivenUp("it draws from a generator of its own")
        if record and record.is_exact and record.caches:
            a = Named(**record.restated(arguments))
            for name in record.caches:
                self.save(getattr(a, name), True, record.touched(a))
        elif known.writes and known.computes:
            for tensor in known.written(args, keywords):
                self.save(tensor, not known.is_custom)

    def after(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        given = set(map(address_of, tensors_in((args, keywords))))
        if known.computes or known.name in ALLOCATIONS:
            self.own |= set(map(address_of, tensors_in(result))) - given
        if known.name in ALLOCATIONS and "out" not in keywords and is_plain(result) and is_inexact(result):
            result.detach().fill_(self.filling)

    def on_launch(self, name: str, tensors: list[torch.Tensor]) -> None:
        for tensor in tensors:
            self.save(tensor, False)

    def undo(self) -> dict[Any, tuple[Saved, torch.Tensor]]:
        """Gives what the run has left in the tensors that it is known to write."""
        try:
            return {key: (saved, saved.now()) for key, saved in self.saved.items() if saved.is_result}
        finally:
            for saved in reversed(list(self.saved.values())):
                saved.restore()


@contextlib.contextmanager
def keeping_state(function: Any) -> Iterator[None]:
    """Of Python: a module's attributes, or the variables that a function names, with the items of lists and dicts."""
    owner = getattr(function, "__self__", function)
    spaces = [vars(part) for part in owner.modules()] if isinstance(owner, torch.nn.Module) else []
    spaces += [vars(owner)] if not spaces and hasattr(owner, "__dict__") else []
    code, names = getattr(function, "__code__", None), getattr(function, "__globals__", {})
    named = {name: names[name] for name in (code.co_names if code else ()) if name in names}
    cells = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # it is empty
            cells.append((cell, cell.cell_contents))
    values = [*named.values(), *(value for _, value in cells), *(value for space in spaces for value in space.values())]
    kept = [(value, value.copy()) for value in [*spaces, *values] if type(value) in (list, dict, set)]
    try:
        yield
    finally:
        names.update(named)
        for cell, value in cells:
            cell.cell_contents = value
        for container, items in kept:
            if isinstance(container, list):
                container[:] = items
            elif container.keys() == items.keys() if isinstance(container, dict) else False:
                container.update(items)
            else:
                container.clear()
                container.update(items)


class Journalling(private.DispatchMode):
    """Tells a journal of the calls of code that runs out of the hook's sight."""

    def __init__(self, journal: Journal, kinds: Kinds) -> None:
        super().__init__()
        self.journal, self.kinds = journal, kinds

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        known = self.kinds.operators.get(operator) or self.kinds.add_operator(operator)
        args, keywords = known.with_tensors(args), keywords or {}
        self.journal.before(known, args, keywords)
        result = operator(*args, **keywords)
        self.journal.after(known, args, keywords, result)
        return result


@contextlib.contextmanager
def undone(kinds: Kinds, within: Within) -> Iterator[None]:
    """For a further call of the program's code. What it writes to tensors that were there before is put back."""
    journal = Journal(FILLING, lambda known: not known.record.is_collective)
    try:
        with within.changed(is_covered=True, observers=(journal,), inside=None), Journalling(journal, kinds):
            yield
    except GivenUp as reason:
        raise NotCovered(f"it cannot be called once more: {reason}") from None
    finally:
        journal.undo()
