"""Judges one run of a compiled graph: every output, and every input that it writes.

This happens in the program, since only it has the compiler as it was set up, and since a graph's tensors are too many
to send. opcheck's judge gets the elements that come nearest to their limits, or the smallest part that is wrong.
"""

from __future__ import annotations

import collections
import dataclasses
import time
from typing import Any, Iterator

import torch

from .. import messages, private
from ..calls import Outputs
from ..errors import NotCovered
from ..limits.expectation import Expectation, encoded
from ..messages import Fields
from ..oracle.drift import Limits, Worst, worst_of
from ..oracle.graphs import NO_STEP, WORKSPACE, Reference
from ..rules.record import Computation
from ..schemas import is_view
from ..tensors import copy_on, form_of, memory_of, on_host
from .capture import is_plain
from .cuda_graphs import REPLAY
from .freed import require_storage, zeros_if_freed
from .generated import Generated, expected_of_mask, masks_in
from .kinds import Kind, PutOff
from .narrowing import Part, smallest_part
from .reporter import Reporter
from .supplies import Supplies
from .traced import Named, Traced

WINDOW = 1 << 16  # elements of one output that are sent
MOST_ELEMENTS = 1 << 31  # of all values together; they take some ten minutes
BYTES_EACH = 100  # of the largest value: the reference, the trials, and what it takes to compare them
BLUNT = "steps whose rounding alone could hide an error"
OPEN = "values that are NaN, infinite or at a threshold"
UNSURE = "random numbers that cannot be drawn again"


def window_of(worst: Worst) -> Worst:
    expected, actual = worst.expected, worst.actual
    value, radius = expected.value, torch.as_tensor(expected.radius, dtype=torch.float64)
    if actual.numel() > WINDOW and actual.shape == value.shape:
        first = worst.place // WINDOW * WINDOW
        value, radius, actual = (
            t.reshape(-1)[first:][:WINDOW].clone() for t in (value, radius.expand(value.shape), actual)
        )
    return dataclasses.replace(worst, expected=Expectation(value, radius), actual=actual)


class Check:
    """It is made before the run, and `log` is on during it."""

    def __init__(self, reporter: Reporter, kind: Kind, traced: Traced, inputs: list[Any]) -> None:
        self.reporter, self.kind, self.traced = reporter, kind, traced
        graph = traced.graph_for(inputs, kind.device)
        given = {**traced.constants, **{name: value for (name, _), value in zip(traced.inputs, inputs)}}
        tensors = {name: t for name, t in given.items() if isinstance(t, torch.Tensor) and is_plain(t)}
        sizes = traced.sizes_for(inputs)
        kind.elements = 4 * sum(sizes)
        needed = 3 * sum(t.numel() * t.element_size() for t in tensors.values()) + BYTES_EACH * max(sizes, default=0)
        if sum(sizes) > MOST_ELEMENTS or needed > reporter.link.options.memory:
            raise NotCovered("it is too large to compute in float64; compile single blocks, or use a smaller batch")
        self.on_cpu = {name for name, t in tensors.items() if t.device.type == "cpu" != kind.device.type}
        self.written = {name: given[target] for name, target in traced.writes.items()}
        self.due, self.masks, self.size = graph.outputs, masks_in(graph), len(graph.steps)
        graph = graph.leading_to([name for name in graph.outputs if name not in self.masks], self.masks)
        operands = {name: copy_on("cpu", zeros_if_freed(tensors[name])) for name in graph.inputs() if name in tensors}
        self.outputs: Outputs = {}
        self.supplies = Supplies(graph, traced.orders, self.outputs, Generated(kind.device))
        self.log = self.supplies.log
        tf32 = private.may_use_tf32(kind.device)
        self.reference = Reference(graph, operands, traced.dtypes, tf32, self.supplies, follows_outputs=True)
        self.gaps: dict[str, str] = {}  # why a value is not judged
        self.judged: set[str] = set()
        self.time = time.time()
        self.is_replay = self.is_first_replay = False  # of a CUDA graph, whose code has been judged without one

    def take(self, results: Any) -> None:
        returned = {want.name: got for want, got in zip(self.traced.results, results) if isinstance(want, Named)}
        for name, tensor in {**returned, **self.written}.items():
            if name in self.due and isinstance(tensor, torch.Tensor) and is_plain(tensor):
                require_storage(tensor)
                self.outputs[name] = tensor.detach().cpu()
            elif name in self.due:
                self.gaps[name] = "a tensor that is sparse, nested, quantised or of a subclass"

    def leading_to(self, names: list[str]) -> Reference:
        lacking = [name for name, reason in self.gaps.items() if reason not in (BLUNT, OPEN, UNSURE)]
        return dataclasses.replace(self.reference, graph=self.reference.graph.leading_to(names, lacking))

    def limits(self) -> Iterator[tuple[str, Limits]]:
        """In the graph's order. Those that two trials leave a little too wide come last, after more."""
        seen, blunt = set(), []
        for name, value in self.reference.values(0, self.outputs, self.gaps):
            if name not in self.outputs or name in seen:
                continue
            seen.add(name)
            limits = Limits(value)
            if value.trials and limits.worst_in(self.outputs[name]).share > 1:
                limits = self.leading_to([name]).limits(self.outputs)[name]
            elif limits.may_become_sharp():
                blunt.append(name)
                continue
            yield name, limits
        if blunt:
            yield from self.leading_to(blunt).limits(self.outputs).items()

    def findings(self) -> Iterator[tuple[str, Worst]]:
        """Of each value that is judged, or wrong."""
        for name in self.masks.keys() & self.outputs.keys():
            yield name, worst_of(expected_of_mask(self.masks[name], self.outputs[name]), self.outputs[name])
        for name, limits in self.limits():
            worst = limits.worst_in(self.outputs[name])
            steps = self.leading_to([name]).graph.steps if worst.share > 1 else []
            if any(self.outputs.keys() & step.uses() for step in steps):
                # The code need not have gone on from the outputs that it stored, so they are no ground for blame.
                alone = dataclasses.replace(self.leading_to([name]), follows_outputs=False)
                limits = alone.limits(self.outputs)[name]
                worst = limits.worst_in(self.outputs[name])
            if worst.share > 1 and any(self.supplies.unsure.intersection(step.makes()) for step in steps):
                self.gaps[name] = UNSURE
            elif worst.share > 1 or limits.is_sharp():
                yield name, worst
            else:
                self.gaps[name] = OPEN if limits.is_mostly_open() else BLUNT
        for expectations, numbers in self.supplies.generated.expected.values():
            yield "", worst_of(expectations, numbers)

    def judge(self, may_wait: bool) -> None:
        """`may_wait` lets a later run stand for one that has overflowed, as a gradient scaler's first ones do."""
        nearest = None
        for name, worst in self.findings():
            if worst.share > 1:
                return self.blame(name, window_of(worst))
            self.judged.add(name)
            if name and (nearest is None or worst.share > nearest.share or not nearest.actual.numel()):
                nearest = window_of(worst)
        due = dict.fromkeys([*self.due, *self.outputs])
        left = [self.gaps.get(name, NO_STEP) for name in due if name not in self.judged]
        causes = collections.Counter(cause for cause in left if cause != WORKSPACE)
        if OPEN in causes and may_wait:
            raise PutOff(f"its outputs depend on {OPEN}")
        if nearest is None and self.is_first_replay:
            return self.reporter.tell(messages.Gap(REPLAY.name, f"its outputs depend on {next(iter(left), NO_STEP)}"))
        if nearest is None:
            raise NotCovered(f"its outputs depend on {next(iter(left), NO_STEP)}")
        for cause, count in [] if self.kind.is_sampled and not self.is_first_replay else causes.items():
            reason = f"{count} of its {len(due)} outputs, which depend on {cause}"
            self.reporter.link.tell(messages.Gap(REPLAY.name if self.is_replay else self.kind.name, reason))
        return self.send_window(nearest, {}, bool(causes))

    def blame(self, name: str, worst: Worst) -> None:
        self.kind.is_covered = False  # narrowing it again would tell nothing new
        leading = self.leading_to([name]).graph
        # A step that does not lead to it may still write over what does.
        suspects = [leading, self.reference.graph] if leading.steps else []
        part = smallest_part(self.reference, suspects, self.outputs, self.on_cpu, self.kind.device)
        if part is not None:
            return self.send_part(part)
        replay = self.is_replay and self.reporter.any_kind_of(REPLAY, (self.traced,), {"device": self.kind.device})
        if replay:
            reason = "it is wrong, and the same compiled code was right before it was captured"
            return self.reporter.tell(
                messages.Wrong(replay.number, self.reporter.where(), "wrong-values", reason, True)
            )
        steps = self.masks.get(name, leading.steps)
        return self.send_window(worst, self.traced.place_of(steps[-1]) if steps else {}, False)

    def send(self, case: Fields, operands: Outputs, outputs: Outputs, place: Fields, **fields: Any) -> None:
        tensors = [on_host(tensor) for tensor in [*operands.values(), *outputs.values(), *fields.pop("more", [])]]
        writes = [name for name in outputs if name in operands]
        where = self.reporter.where()
        if "file" in place:
            where.pop("module", None)
        call = messages.Captured(
            case={**case, "settings": self.reporter.changed_settings()},
            record=messages.Record(writes, [], Computation.PRODUCT.value),  # a graph may hold anything
            operands=[{"name": name, **form_of(t)} for name, t in operands.items()],
            outputs=[{"name": name, **form_of(t)} for name, t in outputs.items()],
            **fields,
        )
        where.update(place, **({"backward": True} if self.traced.is_backward else {}))
        self.reporter.link.tell(messages.Sample(self.kind.number, where, self.time, call), map(memory_of, tensors))

    def send_window(self, worst: Worst, place: Fields, in_part: bool) -> None:
        forms, more = encoded({worst.label: worst.expected})
        case = {"op": self.kind.name, "args": {}, "compile": "static"}
        self.send(case, {}, {worst.label: worst.actual}, place, estimates={"": forms}, more=more, part=in_part)

    def send_part(self, part: Part) -> None:
        steps = part.graph.leading_to([part.wrong]).steps
        computing = [s for s in steps if not is_view(s.operator()) and s.name() not in ("aten::clone", "aten::copy_")]
        last = (computing or steps)[-1]
        args = {
            name: {
                "file": "",
                "name": name,
                "strides": t.stride(),
                **({"device": "cpu"} if name in self.on_cpu else {}),
            }
            for name, t in part.operands.items()
        }
        graph = {**part.graph.message(), "of": self.size}
        case = {"op": last.op, "args": args, "graph": graph, "compile": part.is_compiled and "static"}
        outputs = {label: part.outputs[name] for name, label in part.graph.labels().items()}
        self.send(case, part.operands, outputs, self.traced.place_of(last))
