"""Compares two traces, and says what it has found. As a program it answers one request: src/watch/traces.cpp."""

from __future__ import annotations

import collections
import math
from dataclasses import dataclass, field

from ..channel import Channel
from ..messages import Compared, CompareTraces, Failure, Fields
from . import words
from .align import has_changed_places
from .file import BadTrace, Reader
from .follow import BLIND, Follower, Reading, differing_settings

LEAST_ALIGNED = 0.5  # of the tensors of the modules and steps that both traces have
COLUMNS, MOST_ROWS = 48, 24  # of the chart
PHASE_ORDER = ("forward", "backward", "optimizer")


@dataclass
class Outcome:
    """Of one rank."""

    rank: int
    follower: Follower
    steps: list[int] = field(default_factory=list)
    chart: list[Fields] = field(default_factory=list)
    blind_from: int = 0  # the step from which most limits would pass a wrong tensor
    shared: int = 0  # tensors of the modules that both traces have
    is_thinned: bool = False  # a trace lacks some passes, calls or steps of its run
    ends: tuple[int, int] = (0, 0)
    reordered: Reading | None = None  # in place of a departure


def two_digits(number: float) -> float:
    """Nothing finer of a trace may reach a report."""
    return float(f"{min(number, 10.0):.2g}") if number == number else 10.0


def chart_row(step: int, readings: list[Reading]) -> Fields:
    """For each stretch of the step's tensors, the one that comes nearest to its limit."""
    shown = [
        each
        for each in readings
        if (each.cause != "parameters" and each.phase != "optimizer") or each.difference > each.limit
    ] or readings
    each = -(-len(shown) // COLUMNS)
    stretches = [shown[first : first + each] for first in range(0, len(shown), each)]
    worst = [max(own, key=lambda r: (r.difference > r.limit, r.difference / (r.limit or 1))) for own in stretches]
    cells = [
        {
            "module": words.shown(r.module),
            "phase": r.phase,
            "difference": two_digits(r.difference),
            "limit": two_digits(r.limit),
        }
        for r in worst
    ]
    return {"step": step, "cells": cells}


def follow_part(old: Reader, new: Reader, parts: tuple[int, int], rank: int) -> Outcome:
    follower = Follower(old.parts[parts[0]][1], new.parts[parts[1]][1])
    outcome, steps = Outcome(rank, follower), [set(reader.index[part]) for reader, part in zip((old, new), parts)]
    outcome.ends = max(steps[0], default=0), max(steps[1], default=0)
    for step in sorted(steps[0] | steps[1]):
        both = [reader.chunks(part, step) for reader, part in zip((old, new), parts)]
        outcome.is_thinned = outcome.is_thinned or any(chunk.facts.get("is_thinned") for own in both for chunk in own)
        both = [
            [c for c in own if c.phase != "calls" or not reader.has_modules] for own, reader in zip(both, (old, new))
        ]
        for side, chunks in zip((follower.old, follower.new), both):
            side.learn(chunks)
            side.observations += sum(len(chunk.observations) for chunk in chunks) * all(both)
        if not all(both):
            continue
        counts = [collections.Counter(each.module for chunk in own for each in chunk.observations) for own in both]
        outcome.shared += sum((counts[0] & counts[1]).values())
        follower.follow_step(step, *both)
        readings = follower.readings
        outcome.steps.append(step)
        outcome.chart += [chart_row(step, readings)] if readings else []
        forward = [each for each in readings if each.phase == "forward" and not each.cause]
        if not outcome.blind_from and 2 * sum(each.limit >= BLIND for each in forward) > len(forward):
            outcome.blind_from = step
        if follower.is_over():
            reading = follower.departure
            if reading and has_changed_places(reading.module.partition("/")[0], reading.cause, *both):
                outcome.reordered, follower.departure = reading, None
            break
    return outcome


def wrong_operator(reading: Reading, rank: int, wrong: list[Fields]) -> str:
    """One that the watch has judged wrong in that module."""
    name = words.shown(reading.module)
    for entry in wrong:
        module = words.without_wrappers(entry["module"])
        is_inside = module == name or module.startswith(name + ".") or (reading.module.endswith("/") and bool(module))
        is_there = not module if reading.phase == "optimizer" or not name else is_inside
        if (is_there or entry["op"] == name or entry["op"].startswith("graph::")) and entry.get("rank", rank) == rank:
            return str(entry["op"])
    return ""


def cause_of(outcome: Outcome, reading: Reading, wrong: list[Fields] | None) -> tuple[str, str]:
    """The cause, and its sentence. `wrong` is None where no call has been judged."""
    follower = outcome.follower
    old, new = (side.modules[reading.module] for side in (follower.old, follower.new))
    if reading.cause:
        return reading.cause, words.CAUSES[reading.cause]
    operator = wrong_operator(reading, outcome.rank, wrong or [])
    if operator:
        return "operator", f"{operator} is wrong there"
    before, after = follower.facts
    settings = differing_settings(*((before, after) if reading.phase == "optimizer" else (old, new)))
    if settings:
        return "program", f"the program differs there, in {', '.join(settings[:4])}"
    is_same_stream = before.get("random") == after.get("random") and old.get("operators") == new.get("operators")
    if reading.phase == "forward" and not is_same_stream and follower.has("random", reading.module, *follower.hidden):
        return "random", words.CAUSES["random"]
    if not reading.module:
        return "inputs", words.CAUSES["loss"]
    opaque = [name for name in new.get("operators", ()) if not name.startswith(("aten::", "prims::"))]
    if opaque:
        return "unknown", f"it calls {', '.join(opaque[:3])}, which nothing has shown to be wrong"
    others = sorted(set(old.get("operators", ())) ^ set(new.get("operators", ())))
    if wrong is not None and others and reading.phase == "forward":
        return "program", f"its calls are right, but only one run makes {', '.join(others[:4])}"
    return "unknown", words.CAUSES["unjudged" if wrong is None else "judged"]


def divergence_of(outcome: Outcome, reading: Reading, cause: str) -> Fields:
    facts = {**outcome.follower.old.modules[reading.module], **outcome.follower.new.modules[reading.module]}
    return {
        "module": words.shown(reading.module),
        "step": reading.step,
        "phase": reading.phase,
        "file": str(facts.get("file", "")),
        "line": int(facts.get("line", 0)),
        "cause": cause,
        "rank": outcome.rank,
        "difference": two_digits(reading.difference),
        "limit": two_digits(reading.limit),
    }


def earliest(outcome: Outcome) -> tuple[float, int, int]:
    """A rank's fault reaches the others through their gradients."""
    reading = outcome.follower.departure
    if reading is None:
        return math.inf, 0, outcome.rank
    return reading.step, PHASE_ORDER.index(reading.phase), outcome.follower.readings.index(reading)


def obstacle_in(outcomes: list[Outcome]) -> str:
    """Why the runs cannot be said to agree, although no tensor departs."""
    for outcome in outcomes:
        follower = outcome.follower
        if outcome.reordered is not None:
            return words.of_order(outcome.reordered)
        if follower.sampled is not None:
            return words.of_sampling(follower.sampled)
        if follower.doubt is not None:
            return words.of_doubt(follower.doubt)
        if follower.overflow is not None:
            return words.of_overflow(follower.overflow)
        fewer = min(follower.old.observations, follower.new.observations)
        has_results = follower.has_aligned_results
        if not has_results or follower.aligned < LEAST_ALIGNED * outcome.shared:
            return f"too little of the runs can be aligned: {follower.aligned} of {fewer} tensors"
    return "" if outcomes else "the traces are empty"


def compared(request: CompareTraces) -> Compared:
    old, new = Reader(request.old), Reader(request.new)
    parts = [old.parts_by_rank(), new.parts_by_rank()]
    if parts[0].keys() != parts[1].keys():
        return Compared(
            3, f"one trace has {len(parts[0])} processes and the other {len(parts[1])}, or their ranks differ"
        )
    with old.reading():  # what they hold is only as well formed as the files are
        outcomes = [follow_part(old, new, (parts[0][key], part), key[0]) for key, part in parts[1].items()]
        first = min(outcomes, key=earliest, default=None)
        found = Compared(3, obstacle_in(outcomes))
        if first is None:
            return found
        follower, reading = first.follower, first.follower.departure
        found.chart = first.chart[::-1][:: -(-len(first.chart) // MOST_ROWS) or 1][::-1]
        if reading is not None:
            cause, sentence = cause_of(first, reading, request.wrong)
            found.status, found.divergence = 1, divergence_of(first, reading, cause)
            found.headline = words.of_place(found.divergence, len(outcomes) > 1)
            found.lines, found.table = [words.of_difference(reading), sentence], words.table(follower.readings, reading)
        elif not found.headline:
            is_partial = any(each.is_thinned or each.ends[0] != each.ends[1] for each in outcomes)
            found.status, found.headline = 0, words.of_agreement(follower, first.blind_from, is_partial)
        found.lines += words.of_extent(follower, first.steps, first.ends)
        found.lines += words.of_setups(follower.old.setup, follower.new.setup)
    return found


def main() -> None:
    channel = Channel.inherited()
    try:
        channel.send(compared(channel.receive(CompareTraces)))
    except BadTrace as error:
        channel.send(Failure(str(error).encode(errors="replace").decode(), "bad-trace"))
