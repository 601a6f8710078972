"""Which observations of two runs are of the same tensor: by module and occurrence, and never by place in a list."""

from __future__ import annotations

import collections
import math
from typing import Dict, List, Sequence, Tuple

from .file import Chunk, Observation

Call = List[Observation]
Pair = Tuple[Observation, Observation]
Calls = Dict[str, List[Call]]  # by module
LOOKAHEAD = 40  # extra calls in a row
SAME = 2.0**-6  # the distance of parameters from their copies in bfloat16, at most


def norm(summary: Sequence[float]) -> float:
    return math.hypot(*summary)


def distance(old: Observation, new: Observation) -> float:
    """As a share of the larger. Infinite if only one of them has NaN."""
    if old.summary == new.summary:
        return 0.0
    sizes = norm(old.summary), norm(new.summary)
    finite = [math.isfinite(size) for size in sizes]
    if not all(finite):
        return math.inf if any(finite) else 0.0
    return math.dist(old.summary, new.summary) / max(sizes)


def is_exact(observation: Observation) -> bool:
    return "float" not in observation.dtype and "complex" not in observation.dtype


def are_comparable(old: Observation, new: Observation) -> bool:
    return math.prod(old.shape) == math.prod(new.shape) and is_exact(old) == is_exact(new)


def calls_of(chunk: Chunk) -> Calls:
    numbered: dict[int, Call] = collections.defaultdict(list)
    for observation in chunk.observations:
        numbered[observation.call].append(observation)
    found: Calls = collections.defaultdict(list)
    for _, call in sorted(numbered.items()):
        found[call[0].module].append(call)
    return found


def pairs_by_label(old: Sequence[Observation], new: Sequence[Observation]) -> list[Pair]:
    """In the new run's order. A label that comes more often in one of them is left out."""
    groups: list[dict[tuple[str, str], Call]] = [collections.defaultdict(list), collections.defaultdict(list)]
    for group, observations in zip(groups, (old, new)):
        for observation in observations:
            group[observation.module, observation.label].append(observation)
    partners = {key: iter(own) for key, own in groups[0].items() if len(own) == len(groups[1].get(key, ()))}
    return [(next(partners[each.module, each.label]), each) for each in new if (each.module, each.label) in partners]


def input_distance(old: Call, new: Call) -> float:
    pairs = [pair for pair in pairs_by_label(old, new) if pair[0].label.startswith("in:")]
    return max((distance(*pair) if are_comparable(*pair) else 2.0 for pair in pairs), default=0.0)


def matched(old: Sequence[Call], new: Sequence[Call]) -> list[tuple[int, int]]:
    """Their numbers. Where one side has more calls, those are passed over whose inputs fit worse."""
    if len(old) > len(new):
        return [(i, j) for j, i in matched(new, old)]
    found, first = [], 0
    for i, call in enumerate(old):
        spare = min(len(new) - first - (len(old) - i), LOOKAHEAD)
        distances = [input_distance(call, other) for other in new[first : first + spare + 1]] if spare else [0.0]
        first += distances.index(min(distances)) if min(distances) < distances[0] / 2 else 0
        found.append((i, first))
        first += 1
    return found


def pairs_of_pass(old: Chunk, new: Chunk) -> tuple[list[Pair], list[str]]:
    """In the new run's order, and the modules of the calls that have no partner."""
    before, after = calls_of(old), calls_of(new)
    partners, alone = {}, []
    for module in {**before, **after}:
        numbers = matched(before.get(module, []), after.get(module, []))
        alone += [module] * (len(before.get(module, [])) + len(after.get(module, [])) - 2 * len(numbers))
        for i, j in numbers:
            partners.update({id(own): other for other, own in pairs_by_label(before[module][i], after[module][j])})
    return [(partners[id(each)], each) for each in new.observations if id(each) in partners], alone


def outermost_call(chunk: Chunk) -> Call:
    return [observation for observation in chunk.observations if observation.call == 0]


def chunk_pairs(old: list[Chunk], new: list[Chunk]) -> list[tuple[Chunk, Chunk]]:
    """Of one step, in the new run's order."""
    partners = {}
    for kind in dict.fromkeys((chunk.phase, chunk.facts.get("root")) for chunk in new):
        before, after = ([c for c in side if (c.phase, c.facts.get("root")) == kind] for side in (old, new))
        numbers = matched(*(list(map(outermost_call, side)) for side in (before, after)))
        partners.update({id(after[j]): before[i] for i, j in numbers})
    return [(partners[id(chunk)], chunk) for chunk in new if id(chunk) in partners]


def distance_of_parameters(old: Chunk | None, new: Chunk | None) -> float:
    if old is None or new is None:
        return math.inf
    before, after = ({(each.module.partition("/")[2], each.label): each for each in c.observations} for c in (old, new))
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    return max((distance(*pair) if are_comparable(*pair) else math.inf for pair in pairs), default=math.inf)


def distance_of_inputs(old: Chunk | None, new: Chunk | None) -> float:
    return math.inf if old is None or new is None else input_distance(outermost_call(old), outermost_call(new))


def has_changed_places(root: str, cause: str, old: list[Chunk], new: list[Chunk]) -> bool:
    """Outermost modules of one class are numbered by their first calls. Whether this one's parameters are another's in
    the other run, while that one lacks its own too. Two whose parameters are equal can be told only by their inputs."""
    before, after = ({(c.phase, c.facts.get("root", "")): c for c in reversed(side)} for side in (old, new))

    def distances(phase: str, other: str) -> tuple[list[float], float]:
        """Crosswise, and what counts as near."""
        measure = distance_of_parameters if phase == "parameters" else distance_of_inputs
        pairs = ((root, other), (other, root), (root, root), (other, other))
        found = [measure(before.get((phase, first)), after.get((phase, second))) for first, second in pairs]
        return found[:2], min(found[2] / 2, found[3] / 2, SAME)

    def is_partner(other: str) -> bool:
        parameters, near = distances("parameters", other)
        if cause == "parameters":
            return min(parameters) < near
        inputs, near = distances("forward", other)
        return cause == "inputs" and max(parameters) < SAME and max(inputs) < near

    roots = {name for phase, name in [*before, *after] if phase == "parameters"}
    return any(is_partner(other) for other in roots if other.partition("#")[0] == root.partition("#")[0])
