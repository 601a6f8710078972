"""What the wrong calls of `check` have in common, and the right ones lack."""

from __future__ import annotations

import itertools
from typing import Callable

from .trials import Example, Trial

Condition = Callable[[Trial], bool]
POWERS = [2**n for n in range(13)]


def conditions_of(example: Example, wrong: list[Trial]) -> dict[str, Condition]:
    """The plainer ones first."""
    found: dict[str, Condition] = {"the gradient is taken": lambda t: t.gradient is not None}
    found["the incoming gradient is not contiguous"] = lambda t: t.gradient not in (None, "contiguous")
    for number, name in enumerate(example.names):
        found[f"{name} is not contiguous"] = lambda t, n=number: bool(
            t.layout and t.layout[0] == n and t.layout[1] != "offset"
        )  # type: ignore[misc]
        found[f"{name} needs no gradient"] = lambda t, n=number: n in t.frozen  # type: ignore[misc]
    found["an input is not contiguous"] = lambda t: bool(t.layout and t.layout[1] != "offset")
    for layout in sorted({t.layout for t in wrong if t.layout}):
        found[f"{example.names[layout[0]]} is {layout[1]}"] = lambda t, own=layout: t.layout == own  # type: ignore[misc]
    for values in sorted({t.values for t in wrong if t.values}):
        found[f"{example.names[values[0]]} has {values[1]}"] = lambda t, own=values: t.values == own  # type: ignore[misc]
    found["an input has hard values"] = lambda t: t.values is not None
    measures: dict[str, Callable[[Trial], int]] = {}
    for size in example.sizes:
        number = next(n for n, tensor in enumerate(example.tensors) if size in tensor.shape)
        name = f"{example.names[number]}.shape[{list(example.tensors[number].shape).index(size)}]"
        measures[name] = lambda t, size=size: t.size(size)  # type: ignore[misc]
    measures[f"{example.names[0]}.numel()"] = lambda t: example.count(0, t)
    for name, measure in measures.items():
        found[f"{name} is 1"] = lambda t, of=measure: of(t) == 1  # type: ignore[misc]
        for n in POWERS:
            found[f"{name} is no multiple of {n}"] = lambda t, of=measure, n=n: of(t) % n != 0  # type: ignore[misc]
            found[f"{name} is over {n}"] = lambda t, of=measure, n=n: of(t) > n  # type: ignore[misc]
            found[f"{name} is under {n}"] = lambda t, of=measure, n=n: of(t) < n  # type: ignore[misc]
        found[f"{name} is no power of two"] = lambda t, of=measure: of(t) & (of(t) - 1) != 0  # type: ignore[misc]
    return found


def shared_by(example: Example, wrong: list[Trial], right: list[Trial]) -> str:
    """Up to two conditions that every wrong call meets, and the fewest right ones. Nothing if they tell too little."""
    meeting = {
        words: frozenset(i for i, trial in enumerate(right) if holds(trial))
        for words, holds in conditions_of(example, wrong).items()
        if all(map(holds, wrong))
    }
    choices: list[tuple[tuple[str, ...], frozenset[int]]] = [((words,), met) for words, met in meeting.items()]
    choices += [((a, b), meeting[a] & meeting[b]) for a, b in itertools.combinations(meeting, 2)]
    words, met = min(choices, key=lambda choice: len(choice[1]) + 2 * len(choice[0]), default=((), frozenset()))
    if not words or 2 * len(met) >= len(right):
        return ""
    return f"only when {' and '.join(words)} (all {len(wrong)} wrong calls are so, and {len(met)} of {len(right)} right ones)"
