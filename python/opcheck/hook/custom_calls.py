"""The calls of code from outside PyTorch: custom operators, and the Python functions that have a reference."""

from __future__ import annotations

import enum
from typing import Any, Callable

import torch

from .. import messages, private, schemas
from ..private.custom import autocast_of_caller, is_recording_gradients, is_written_in_python
from ..rules.referenced import key_of, reference_named
from ..shared import CALLS, IN_FLIGHT
from ..tensors import tensors_in
from .custom_gradients import Gradients
from .examiner import UNLOOKED, Examiner, Plan
from .homes import home_of_operator, stub_of_operator
from .inside import Poisoning, Provenance
from .kinds import NEXT_SAMPLE, Kind, Operator
from .opaque import Opaque
from .referenced import ReferencedCapture, Subject
from .within import apart

Run = Callable[[bool], Any]  # makes the call; if given True, so that the hook sees its inner calls
MISFIT = "its signature is not the one that opcheck's reference was written for"


class Way(enum.Enum):
    REFERENCE = enum.auto()
    CPU_KERNEL = enum.auto()  # on a GPU, where it has another kernel for the CPU
    INSIDE = enum.auto()  # it may be nothing but other calls
    OPAQUE = enum.auto()
    MISFIT = enum.auto()


class Inside:
    """One call that is looked into."""

    obstacle = ""  # why its inner calls do not account for it


def operator_run(known: Operator, args: Any, keywords: Any, hook: private.WatchingMode) -> Run:
    """From inside the hook, as it would run without it: its kernel may use autocast or torch.func."""

    def run(is_seen_into: bool) -> Any:
        tensors = list(tensors_in((args, keywords)))
        if not (is_seen_into and tensors and hasattr(known.operator, "redispatch")):
            return known.operator(*args, **keywords)
        with hook.again():
            return private.run_kernel(known.operator, tensors, args, keywords)

    return lambda is_seen_into: private.call_with_keys(known.inner_keys, lambda: run(is_seen_into))


class Customs:
    def __init__(self, examiner: Examiner, load_references: Callable[[], None]) -> None:
        self.examiner, self.within, self.load_references = examiner, examiner.within, load_references
        self.gradients, self.opaque = Gradients(examiner), Opaque(examiner)
        self.met: set[Operator] = set()
        self.misfits: set[Operator] = set()
        self.ways: dict[tuple[Operator, str], Way] = {}

    def meet(self, known: Operator) -> None:
        """At its first call, an operator gets its reference."""
        self.met.add(known)
        self.load_references()
        if known.operator is None or not known.record.is_opaque:
            return
        schema = private.schema_of(known.operator)
        name = f"{schema.name}.{schema.overload_name or 'default'}"
        record = reference_named(name)
        if record is None:
            return
        if record.is_users:
            self.examiner.tell(messages.Matched(key_of(name) or ""))
        if not record.fits([parameter.name for parameter in schema.arguments]):
            self.misfits.add(known)
            return
        home = home_of_operator(known.operator, record.library or schemas.LIBRARIES.get(known.operator.namespace, ""))
        known.take(Subject(name, record, known.writes, home, lambda a: schemas.call_by_name(known.operator, a)))

    def way_of(self, known: Operator, device: torch.device) -> Way:
        if (known, device.type) not in self.ways:
            self.ways[known, device.type] = self.choose_way(known, device)
        return self.ways[known, device.type]

    def choose_way(self, known: Operator, device: torch.device) -> Way:
        operator, record = known.operator, known.record
        if known.subject is not None or known in self.misfits:
            return Way.MISFIT if known.subject is None else Way.REFERENCE
        if not record.is_opaque:
            return Way.CPU_KERNEL
        has_another = device.type != "cpu" and record.has_cpu_kernel and private.has_kernel(operator, "CPU")
        if has_another and not private.shares_kernel_with_cpu(operator, device):
            return Way.CPU_KERNEL
        is_open = is_written_in_python(operator, device) and hasattr(operator, "redispatch")
        return Way.INSIDE if is_open or known.is_composite else Way.OPAQUE

    def call(self, known: Operator, args: Any, keywords: Any, run: Run) -> Any:
        is_recorded = is_recording_gradients()
        with apart():
            if known not in self.met:
                self.meet(known)
            kind = self.examiner.kind_of(known, args, keywords) if known.record.computes else None
            is_excused = known.subject is None and self.gradients.stand_for_this_call()
        if kind is None or is_excused:
            is_observed = bool(self.within.observers) and known.operator is not None
            with self.within.changed(is_covered=self.within.is_covered or is_excused):
                result = run(is_observed and is_written_in_python(known.operator, None))
        else:
            result = self.watched(known, kind, args, keywords, run, is_recorded)
        self.note(known, args, keywords, result)
        return result

    def note(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        if known.subject is not None and known.subject.record.takes_notes:
            with apart(), self.examiner.cuda_graphs.quietly(torch.device("cpu")):
                known.subject.record.note(known.arguments(args, keywords), result)

    def watched(self, known: Operator, kind: Kind, args: Any, keywords: Any, run: Run, is_recorded: bool) -> Any:
        examiner, counters = self.examiner, self.examiner.counters
        way = self.way_of(known, kind.device)
        examiner.count(kind)
        if known.record.caches and not kind.is_sampled:
            kind.elements = sum(tensor.numel() for tensor in tensors_in(known.without_caches(args, keywords)))
        try:
            if way is Way.INSIDE:
                return self.looked_into(known, kind, args, keywords, run)
            if way in (Way.REFERENCE, Way.CPU_KERNEL):
                return self.compared(known, kind, args, keywords, run, is_recorded)
            self.leave_unjudged(known, kind, MISFIT if way is Way.MISFIT else "it has no reference")
            return self.unjudged(known, kind, args, keywords, run, way is Way.OPAQUE)
        except Exception as error:
            examiner.tell_of_error(kind, error)
            raise
        finally:
            counters[IN_FLIGHT] = 0

    def made(self, kind: Kind, run: Run, is_seen_into: bool) -> Any:
        self.examiner.counters[IN_FLIGHT] = kind.number
        try:
            return run(is_seen_into)
        except Exception:
            self.examiner.take_back(kind)
            raise

    def leave_unjudged(self, known: Operator, kind: Kind, reason: str) -> None:
        if kind.is_covered:
            kind.is_covered = False
            self.examiner.tell(messages.Uncovered(kind.number, reason))
            self.offer_stub(known)

    def offer_stub(self, known: Operator) -> None:
        if known.operator is not None and known.record.is_opaque:
            self.examiner.tell(messages.Stub(known.name, stub_of_operator(known.operator)))

    def compared(self, known: Operator, kind: Kind, args: Any, keywords: Any, run: Run, is_recorded: bool) -> Any:
        examiner, subject = self.examiner, known.subject
        autocast, has_grad_on = autocast_of_caller(kind.device), torch.is_grad_enabled()
        with apart():
            has_gradients = subject is not None and subject.record.is_users and is_recorded
            forward = self.gradients.forward(known, kind, args, keywords, has_grad_on) if has_gradients else None
            was_covered, plan = kind.is_covered, examiner.before(known, kind, args, keywords)
        poisoning = Poisoning() if plan.capture is not None else None
        is_seen_into = known.operator is not None and bool(
            (poisoning and autocast)
            or ((poisoning or self.within.observers) and is_written_in_python(known.operator, kind.device))
        )
        with self.within.changed(poisoning, is_covered=True):
            result = self.made(kind, run, is_seen_into)
        with apart():
            if autocast and plan.capture is None:
                plan = UNLOOKED  # nothing has shown whether autocast has rounded a step of it
            elif autocast and poisoning and poisoning.has_cast and isinstance(plan.capture, ReferencedCapture):
                plan.capture.note_autocast(autocast[0][1])
            elif autocast and poisoning and poisoning.has_cast:
                plan = UNLOOKED
                examiner.put_off(kind, "autocast changed the dtypes of its inner calls")
            examiner.after(known, kind, plan, args, keywords, result)
            if forward is not None:
                self.gradients.expect(forward, plan.capture, known.arguments(args, keywords), result)
            if was_covered and not kind.is_covered:
                self.offer_stub(known)
        return result

    def unjudged(self, known: Operator, kind: Kind, args: Any, keywords: Any, run: Run, may_fail: bool) -> Any:
        with apart():
            if may_fail:
                self.opaque.before(known, kind, args, keywords)
            plan, nans = self.examiner.before(known, kind, args, keywords), self.examiner.nans.made
        with self.within.changed(is_covered=known.operator is not None):
            result = self.made(kind, run, False)
        with apart():
            self.examiner.after(known, kind, plan, args, keywords, result)
            if may_fail:
                self.opaque.after(known, kind, plan, args, keywords, result, nans)
        return result

    def looked_into(self, known: Operator, kind: Kind, args: Any, keywords: Any, run: Run) -> Any:
        """While its inner calls account for it, they stand in its place, and its own are not counted."""
        examiner, inside, plan, provenance = self.examiner, Inside(), Plan(), None
        kind.calls_seen_into += 1
        with apart():
            if not kind.is_covered:
                self.opaque.before(known, kind, args, keywords)
            if not kind.is_sampled or not kind.is_covered:
                was_covered, kind.is_covered = kind.is_covered, False
                plan, kind.is_covered = examiner.before(known, kind, args, keywords), was_covered
            if kind.calls_seen_into >= kind.next_sample or examiner.checks_all:
                with examiner.quietly(kind) as is_free:
                    given = list(tensors_in((args, keywords)))
                    provenance = Provenance(given, known.written(args, keywords)) if is_free else None
        nans = examiner.nans.made
        with self.within.changed(provenance, inside=inside):
            result = self.made(kind, run, True)
        with apart():
            obstacle = inside.obstacle
            if provenance is not None:
                kind.next_sample = kind.calls_seen_into * NEXT_SAMPLE
                with examiner.quietly(kind):
                    obstacle = obstacle or "it cannot be looked into"
                    obstacle = inside.obstacle or provenance.close(result)
                    self.opaque.require_written(known, kind, provenance, (args, keywords), result)
            if obstacle:
                self.leave_unjudged(known, kind, f"{obstacle}, and has no reference")
            if not kind.is_covered and examiner.nans.made == nans:
                examiner.after(known, kind, plan, args, keywords, result)
                self.opaque.after(known, kind, plan, args, keywords, result, nans)
            elif kind.is_covered and (provenance is not None or kind.is_sampled):
                kind.is_sampled = True
                examiner.counters[CALLS] -= examiner.counters[kind.number]
                examiner.counters[kind.number] = 0
            elif kind.is_covered:
                examiner.put_off(kind, "it is captured in a CUDA graph")
        return result
