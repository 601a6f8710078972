"""Outermost modules of one class are numbered by their first calls, whose order may differ between two runs. So each of
the new run takes the name of the old run's that has its parameters."""

from __future__ import annotations

import dataclasses
import math
from typing import Sequence

from .align import are_comparable, distance
from .file import Chunk, Observation

SAME = 2.0**-6  # the distance of parameters from their copies in bfloat16, at most


def distance_of_parameters(old: Chunk, new: Chunk) -> float:
    before, after = ({(each.module.partition("/")[2], each.label): each for each in c.observations} for c in (old, new))
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    return max((distance(*pair) if are_comparable(*pair) else math.inf for pair in pairs), default=math.inf)


def root_of(chunk: Chunk) -> str:
    return str(chunk.facts["root"])


class Roots:
    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # in the old run, by those in the new

    def are_reordered(self) -> bool:
        return any(new != old for new, old in self.names.items())

    def free_for(self, chunk: Chunk, old: Sequence[Chunk]) -> list[Chunk]:
        """The likeliest first, since a frozen copy has the same parameters as its model at first."""
        own = [c for c in old if c.phase == "parameters" and root_of(c) not in self.names.values()]
        own = [c for c in own if root_of(c).partition("#")[0] == root_of(chunk).partition("#")[0]]
        return sorted(
            own, key=lambda c: (c.facts.get("trains") != chunk.facts.get("trains"), root_of(c) != root_of(chunk))
        )

    def learn(self, old: Sequence[Chunk], new: Sequence[Chunk]) -> None:
        """From chunks of one step. One with other parameters than all takes what is left, and so departs from it."""
        fresh = {root_of(c): c for c in new if c.phase == "parameters" and root_of(c) not in self.names}
        for name, chunk in fresh.items():
            distances = {root_of(other): distance_of_parameters(other, chunk) for other in self.free_for(chunk, old)}
            least = min(distances.values(), default=math.inf)
            if least <= SAME:
                self.names[name] = next(other for other, far in distances.items() if far <= 2 * least)
        for name, chunk in fresh.items():
            spare = name + "#new" * (name in self.names.values())
            self.names.setdefault(name, next(map(root_of, self.free_for(chunk, old)), spare))

    def old_key(self, key: str) -> str:
        root, slash, name = key.partition("/")
        return self.names.get(root, root) + slash + name

    def new_key(self, key: str) -> str:
        root, slash, name = key.partition("/")
        return next((new for new, old in self.names.items() if old == root), root) + slash + name

    def in_old_names(self, chunk: Chunk) -> Chunk:
        def renamed(each: Observation) -> Observation:
            label, of, owner = each.label.partition(" of ")
            return each._replace(module=self.old_key(each.module), label=label + of + self.old_key(owner))

        if not self.are_reordered():
            return chunk
        return dataclasses.replace(
            chunk,
            observations=list(map(renamed, chunk.observations)),
            modules={self.old_key(key): facts for key, facts in chunk.modules.items()},
            facts={name: self.old_key(fact) if name == "root" else fact for name, fact in chunk.facts.items()},
        )
