"""Decides which of the calls that the hook sees are judged, and copies those out."""

from __future__ import annotations

import contextlib
import math
import time
from typing import Any, Callable, Iterator

import torch

from .. import messages, private, schemas
from ..errors import NotCovered
from ..messages import Fields
from ..parts import WHOLE
from ..shared import AGREED, IN_FLIGHT
from ..tensors import mapped, tensors_in
from .agreement import Agreement, can_agree
from .capture import Capture, is_plain, wait_for_copies
from .cuda_graphs import Quietly
from .estimates import by_cpu_kernel
from .freed import is_freed, readable, require_storage
from .kinds import Kind, Operator
from .link import Link
from .nans import Origin, holds_infinity, holds_nan
from .ranges import NONE, OF_OPERANDS, OF_RESULTS, Extremes, Range, extremes_of, is_finite
from .referenced import ReferencedCapture
from .reporter import Reporter
from .screen import Screen, has_nan

LOOKS = 256  # at a kind's calls, each time that the hook wakes, for which a GPU is waited for
RARE, RARE_SAMPLES = 8, 256  # calls of a kind without a NaN before one, and how many of those are judged
OPERANDS = 3  # of a call, whose ranges are followed
DISAGREEMENTS = 4  # in a row, after which a kind's calls go straight to the judge


class Plan:
    """What is kept from before a call, for after it."""

    capture: Capture | None = None
    agreement: Agreement | None = None
    earlier: dict[int, torch.Tensor] = {}  # noqa: RUF012  (the former values of what it writes)
    operands: list[Extremes] | None = None  # if it is looked at at once


UNLOOKED = Plan()


def with_aliases(written: list[torch.Tensor], args: Any, keywords: Any) -> list[torch.Tensor]:
    """`x.add_(x.detach())` changes both of its operands."""
    storages = {private.storage_address(tensor) for tensor in written}
    others = [t for t in tensors_in((args, keywords)) if not any(t is own for own in written)]
    return written + [t for t in others if is_plain(t) and private.storage_address(t) in storages]


def capture_of(known: Operator, args: Any, keywords: Any, earlier: dict[int, Any], is_brief: bool = False) -> Capture:
    if known.subject is None:
        return Capture(known.operator, args, keywords, earlier, is_brief)
    return ReferencedCapture(known.subject, known.arguments(args, keywords), earlier)


class Examiner(Reporter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.screen = Screen(self)
        self.focus: Callable[[Any], bool] | None = None  # says of a site whether all its calls are judged

    def before(self, known: Operator, kind: Kind, args: Any, keywords: Any) -> Plan:
        is_first_here = kind.is_covered and self.is_first_in_module(known, kind)
        is_due = (kind.is_covered and self.kinds.is_due(kind)) or is_first_here
        if self.focus is not None and kind.is_covered and self.focus(self.places.site()):
            is_due, is_first_here = True, False
        if kind.is_covered and self.checks_all and not is_due:
            plan = self.plan_agreement(known, kind, args, keywords)
            if plan is not None:
                return plan
            is_due = True
        if not (is_due or self.may_look(known, kind)):
            return UNLOOKED
        plan = Plan()
        if is_due:
            is_brief = is_first_here and kind.is_sampled and not self.checks_all
            with self.harmless(kind), self.cuda_graphs.held_off(kind.device):
                plan.capture = capture_of(known, *readable(known, args, keywords), {}, is_brief)
        with self.quietly(kind) as is_free:
            if is_free and (plan.capture or not known.writes or kind.elements <= WHOLE):
                operands = self.operand_extremes(known, kind, args)
                if known.writes and plan.capture is None:
                    written = known.written(args, keywords)
                    if any(map(is_freed, written)):
                        return plan
                    plan.earlier = {id(tensor): tensor.clone() for tensor in with_aliases(written, args, keywords)}
                plan.operands = operands
        return plan

    def is_first_in_module(self, known: Operator, kind: Kind) -> bool:
        site = self.places.site()
        return site is not None and not self.cuda_graphs.capturing and site.takes_first(known, kind.number)

    def may_look(self, known: Operator, kind: Kind) -> bool:
        if known.has_bounds or self.modules.running.is_replay:
            return True
        if self.nans.followed_calls:
            self.nans.followed_calls -= 1
            return True
        if not known.may_make_nan or kind.device.type == "cpu":
            return known.may_make_nan
        if kind.waking != self.pause.wakings:
            kind.waking, kind.looks = self.pause.wakings, 0
        kind.looks += 1
        return kind.looks <= LOOKS

    def quietly(self, kind: Kind) -> Quietly:
        return self.cuda_graphs.quietly(kind.device)

    def operand_extremes(self, known: Operator, kind: Kind, args: Any) -> list[Extremes]:
        if known.record.is_exact or known.ignores_first_values or known.record.caches:
            return []
        tensors = [value for value in args if isinstance(value, torch.Tensor)][:OPERANDS]
        return [extremes_of(t) if t.device == kind.device and not is_freed(t) else NONE for t in tensors]

    def plan_agreement(self, known: Operator, kind: Kind, args: Any, keywords: Any) -> Plan | None:
        if kind.disagreements >= DISAGREEMENTS or self.nans.followed_calls or not kind.is_sampled:
            return None
        with self.quietly(kind) as is_free:
            if kind.can_agree is None:
                kind.can_agree = can_agree(known, args, keywords, kind.device)
            if is_free and kind.can_agree:
                if kind.device.type != "cpu":
                    wait_for_copies([kind.device])
                plan = Plan()
                plan.agreement = Agreement(known, args, keywords)
                plan.earlier = plan.agreement.earlier
                if kind.device.type == "cpu":  # whose kernel in float64 may have the same fault for some values
                    plan.operands = self.operand_extremes(known, kind, args)
                return plan
        return None

    def after(self, known: Operator, kind: Kind, plan: Plan, args: Any, keywords: Any, result: Any) -> None:
        if plan.agreement is not None:
            with self.quietly(kind) as is_free:
                if is_free and kind.device.type != "cpu":
                    wait_for_copies([kind.device])
                if is_free and plan.agreement.holds(args, keywords, result):
                    kind.disagreements = 0
                    if plan.operands is None or not self.look(known, kind, plan, args, keywords, result)[0]:
                        self.counters[AGREED] += 1
                        return
            kind.disagreements += 1
            self.examine(known, kind, plan, args, keywords, result, True, False)
            return
        if plan.operands is None and plan.capture is None:
            if known.may_make_nan and not known.record.has_undefined_elements:
                self.flag(known, kind, known.results(args, keywords, result))
            return
        is_wanted, is_clean = plan.capture is not None, plan.capture is None
        with self.quietly(kind) as is_free:
            if is_free and plan.operands is not None:
                is_unusual, is_clean = self.look(known, kind, plan, args, keywords, result)
                is_wanted = is_wanted or (is_unusual and kind.is_covered)
        if is_wanted or not is_clean:
            self.examine(known, kind, plan, args, keywords, result, is_wanted, is_clean)

    def look(self, known: Operator, kind: Kind, plan: Plan, args: Any, keywords: Any, result: Any) -> tuple[bool, bool]:
        """Whether its values leave the ranges that were judged or its own bounds, and whether they are all finite."""
        results = known.results(args, keywords, result)
        if (known.writes or known.is_custom) and any(map(is_freed, results)):
            return False, True
        if kind.device.type != "cpu" and any(tensor.is_cpu for tensor in results):
            wait_for_copies([kind.device])
        found = [extremes_of(tensor) for tensor in results]
        followed = [*(plan.operands or []), *found[:1]]
        if not kind.ranges:
            kind.ranges = [
                *(Range(OF_OPERANDS, kind.elements) for _ in plan.operands or []),
                Range(OF_RESULTS, kind.elements),
            ]
        is_unusual = known.may_make_nan and any(map(Range.is_left_by, kind.ranges, followed))
        if is_unusual:
            for judged, extremes in zip(kind.ranges, followed):
                judged.add(extremes)
        if known.has_bounds and not is_unusual and kind.specials["bounds"] > 0:
            bounds = known.record.bounds(schemas.arguments_of(known.operator, args, keywords))
            for place, tensor in enumerate(tensors_in(result)):
                if place in bounds and tensor.numel():
                    least, most = found[0] if place == 0 else extremes_of(tensor)
                    is_unusual = is_unusual or least < bounds[place][0] or most > bounds[place][1]
            kind.specials["bounds"] -= is_unusual
        return is_unusual, all(map(is_finite, found))

    def flag(self, known: Operator, kind: Kind, results: list[torch.Tensor]) -> None:
        """For a call that is not waited for. Where no module's output or gradient would show its NaN, that is found
        later, and then cannot be judged."""
        nans = self.nans
        nans.note_missed_calls()
        if nans.made or nans.literal or self.modules.current() or nans.is_about_gradients():
            return
        step = self.step()

        def found(extremes: list[float]) -> None:
            if has_nan(extremes) and not nans.made:
                nans.tell_of_unjudged(kind.name, {"step": step}, "result")

        self.screen.look(results, found, is_counted=False)

    def examine_afterwards(self, operator: private.Operator, args: Any, keywords: Any, result: Any) -> None:
        known = self.kinds.operators[operator]
        kind = self.kind_of(known, args, keywords)
        if kind is not None:
            self.examine(known, kind, Plan(), args, keywords, result, True, False)

    def examine(
        self,
        known: Operator,
        kind: Kind,
        plan: Plan,
        args: Any,
        keywords: Any,
        result: Any,
        is_wanted: bool,
        is_clean: bool,
    ) -> None:
        capture, unsent = plan.capture, None
        with self.harmless(kind), self.cuda_graphs.held_off(kind.device):
            results = known.results(args, keywords, result)
            require_storage((result, known.written(args, keywords)) if known.writes else result)
            if any(tensor.is_cpu for tensor in results):
                wait_for_copies([kind.device])
            if not all(map(is_plain, results)):
                raise NotCovered("a tensor is sparse, nested, quantised or of a subclass")
            args, keywords = readable(known, args, keywords)
            special, overflow = "", None
            if not is_clean:
                defined = self.without_undefined(known, kind, args, keywords, results)
                special, overflow = self.trace(known, kind, plan, args, keywords, defined)
            makes_nan = special == "nan" and not self.nans.is_for_the_scaler()
            is_wanted = (bool(special) and self.may_sample(kind, "nan" if makes_nan else "other")) or is_wanted
            if not is_wanted:
                return self.nans.note_missed_calls() if makes_nan else None
            self.nans.made += makes_nan
            unsent = overflow or self.origin(kind) if makes_nan else None
            if kind.is_covered:
                capture = capture or capture_of(known, args, keywords, plan.earlier)
                capture.finish(result)
                self.counters[IN_FLIGHT] = 0  # waiting for opcheck is no hang
                self.send(kind, capture, makes_nan, overflow)
                is_first, kind.is_sampled, unsent = not kind.is_sampled, True, None
                for further in capture.further() if is_first else ():
                    self.send(kind, further, False, None)
        if unsent is not None:
            self.nans.tell_of_unjudged(unsent.op, unsent.where, "result")
        return None

    def without_undefined(
        self, known: Operator, kind: Kind, args: Any, keywords: Any, results: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        """A NaN in memory that the call need not write was made by nobody. It counts as data wherever it goes."""
        if not known.record.has_undefined_elements or not holds_nan(results):
            return results
        defined = [known.record.defined_part(known.arguments(args, keywords), results[0])]
        if not holds_nan(defined):
            self.nans.tell_of_unjudged(kind.name, self.where(), "data")
        return defined

    def may_sample(self, kind: Kind, special: str) -> bool:
        """A few of a kind's calls that keep making NaN or infinities, and more of those that do so now and then."""
        calls, last = self.counters[kind.number], kind.last_nan
        if special == "nan":
            kind.last_nan = calls
        kind.specials[special] -= 1
        is_rare = special == "nan" and calls - last > RARE and kind.rare_nans < RARE_SAMPLES
        kind.rare_nans += is_rare
        return kind.specials[special] >= 0 or is_rare or self.modules.running.is_replay

    def origin(self, kind: Kind) -> Origin:
        return Origin(kind.number, kind.name, self.where())

    def trace(
        self, known: Operator, kind: Kind, plan: Plan, args: Any, keywords: Any, results: list[torch.Tensor]
    ) -> tuple[str, Origin | None]:
        """What the call has made from values that had none: "nan", "infinity", "given" or nothing. For a NaN, also the call that
        has made an infinity among its inputs."""
        nans, capture = self.nans, plan.capture
        earlier = (
            {id(t): capture.inputs[n] for n, t in capture.operands.items() if n in capture.writes}
            if capture
            else plan.earlier
        )
        args, keywords = known.without_caches(args, keywords)
        live = (
            args[known.ignores_first_values :],
            {name: x for name, x in keywords.items() if name not in known.writes},
        )
        given = mapped(live, lambda value: earlier.get(id(value), value))
        if not holds_nan(results):
            is_made = holds_infinity(results) and nans.follow_infinity(live, given, results, self.origin(kind))
            return "infinity" if is_made else "", None
        if not holds_nan(given):
            return "nan", nans.overflow_behind(live, given)
        if any(isinstance(value, float) and math.isnan(value) for value in [*args, *keywords.values()]):
            # The program has asked for it, as a mark perhaps. It counts once it has come out of a module.
            nans.literal = nans.literal or self.origin(kind)
            return "nan" if self.modules.running.is_replay else "", None
        if not (nans.made or nans.literal or nans.is_for_the_scaler()):
            is_from_host = not any(self.is_watched(t.device) and holds_nan(t) for t in tensors_in(given))
            nans.tell_of_given(kind.name, self.where(), live, is_from_host)
        return "" if known.subject is None else "given", None  # that NaN may have lain in its output, and not been read

    def send(self, kind: Kind, capture: Capture, makes_nan: bool, overflow: Origin | None) -> None:
        call, data = capture.message(kind.device)
        sample = messages.Sample(kind.number, self.where(), time.time(), call, makes_nan)
        if isinstance(capture, ReferencedCapture):
            sample.is_repeatable = capture.is_repeatable
        elif not kind.name.startswith("aten::"):
            call.estimates, estimates = by_cpu_kernel(capture)
            data.append(estimates)
        if makes_nan and overflow is not None:
            sample.overflow = {"number": overflow.number, "where": overflow.where}
        call.case["settings"] = self.changed_settings(capture.record.has_recurrent_precision)
        self.link.tell(sample, data)

    @contextlib.contextmanager
    def replaying(self, where: Fields) -> Iterator[None]:
        """A replay's own stack does not reach up to the program's line."""
        self.replayed_place = where
        try:
            yield
        finally:
            self.replayed_place = {}
