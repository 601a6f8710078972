"""Replacements that can be taken back. In a program that is watched as a whole they last."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

STACKS: list[contextlib.ExitStack] = []
ABSENT = object()


def later(undo: Callable[[], Any]) -> None:
    if STACKS:
        STACKS[-1].callback(undo)


def put(owner: Any, name: str, value: Any) -> None:
    """One that the program has replaced again meanwhile stays."""
    before = vars(owner).get(name, ABSENT)
    setattr(owner, name, value)

    def undo() -> None:
        if vars(owner).get(name) is value:
            delattr(owner, name) if before is ABSENT else setattr(owner, name, before)

    later(undo)


@contextlib.contextmanager
def for_now() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        STACKS.append(stack)
        stack.callback(STACKS.pop)
        yield
