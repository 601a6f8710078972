"""The rules that hold of a kernel whatever it computes. They can fail a call, and never make it count as judged."""

from __future__ import annotations

import collections
import dataclasses
import math
from typing import Any, Callable, TypeVar

import torch

from .. import messages
from ..private.custom import is_written_in_python
from ..tensors import mapped, tensors_in
from .examiner import Examiner, Plan
from .forked import in_child
from .inside import Provenance, address_of, unwritten_in
from .kinds import Kind, Operator
from .nans import extremes_in, holds_nan
from .reporter import Reporter
from .reruns import Breach, breach_in, has_indices, require_copies, sums_of_run
from .within import unseen

Result = TypeVar("Result")
KINDS_EACH = 8  # of one kernel, that are run again
SECONDS = 20  # for a child to run one twice
MODERATE = 2.0**15  # beyond it, an input may be a mask or an unwritten place, and overflow may be expected
MADE_NAN = "it gives NaN, although its inputs are finite and moderate"


def has_peers() -> bool:
    """A kernel may wait for them, and they would not run theirs again."""
    distributed = torch.distributed
    return bool(distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1)


def breach_of(
    reporter: Reporter,
    kind: Kind,
    run: Callable[[Any, Any], Any],
    args: Any,
    keywords: Any,
    order: str,
    is_launch: bool,
) -> Breach | None:
    """None if the call cannot be made again. On the CPU an operator runs in a child, where it can do no harm."""

    def hidden(rerun: Callable[..., Result], *more: Any) -> Result:
        with reporter.within.changed(is_covered=True, observers=(), inside=None), unseen(kind.device):
            return rerun(run, args, keywords, *more)

    def work() -> Breach:
        return hidden(breach_in, kind.device, is_launch, order)

    def once() -> tuple[messages.Fields, list[memoryview]]:
        return {"sums": hidden(sums_of_run)}, []

    with reporter.cuda_graphs.quietly(kind.device) as is_free:
        if is_free:
            require_copies((args, keywords))
            if is_launch or kind.device.type != "cpu":
                return work()
            breach = Breach(**in_child(lambda: (dataclasses.asdict(work()), []), SECONDS)[0])
            # It may have a generator of its own, or other state. That is the same in two children.
            if breach.symptom == "bits-differ" and in_child(once, SECONDS) == in_child(once, SECONDS):
                return Breach(gives_nan=breach.gives_nan)
            return breach
    return None


def tell_of(reporter: Reporter, kind: Kind, breach: Breach | None) -> None:
    if breach is not None and breach.symptom:
        reporter.tell(messages.Wrong(kind.number, reporter.where(), breach.symptom, breach.reason))


class Opaque:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner = examiner
        self.tried: collections.defaultdict[Operator, set[int]] = collections.defaultdict(set)  # kinds
        self.with_nan: set[Operator] = set()

    def rerun(self, known: Operator, kind: Kind, args: Any, keywords: Any) -> Breach | None:
        """Python code may have any state. On a GPU that would move on, and elsewhere two runs need not agree."""
        operator = known.operator
        is_python = is_written_in_python(operator, kind.device)
        if has_peers() or (kind.device.type != "cpu" and is_python):
            return None
        order = "any" if is_python or "nondeterministic" in str(operator.tags) else "unknown"
        return breach_of(self.examiner, kind, lambda a, k: operator(*a, **k), args, keywords, order, False)

    def try_out(self, known: Operator, kind: Kind, args: Any, keywords: Any) -> None:
        tried = self.tried[known]
        if kind.number not in tried and len(tried) < KINDS_EACH and not self.examiner.cuda_graphs.capturing:
            tried.add(kind.number)
            tell_of(self.examiner, kind, self.rerun(known, kind, args, keywords))

    def before(self, known: Operator, kind: Kind, args: Any, keywords: Any) -> None:
        self.try_out(known, kind, args, keywords)

    def after(self, known: Operator, kind: Kind, plan: Plan, args: Any, keywords: Any, result: Any, nans: int) -> None:
        """`nans` is how many had been made before the call. What it has written may be no valid input."""
        if not known.writes or kind.device.type == "cpu":
            self.try_out(known, kind, args, keywords)
        if self.examiner.nans.made > nans and known not in self.with_nan:
            with self.examiner.quietly(kind) as is_free:
                is_wrong = is_free and self.has_made_nan(known, kind, plan, args, keywords, result)
                tell_of(self.examiner, kind, Breach("nan", MADE_NAN) if is_wrong else None)

    def has_made_nan(self, known: Operator, kind: Kind, plan: Plan, args: Any, keywords: Any, result: Any) -> bool:
        if self.examiner.nans.is_for_the_scaler() or (known.writes and not plan.earlier):
            return False
        written = extremes_in(list(plan.earlier.values()))
        read = extremes_in(mapped((args, keywords), lambda value: None if id(value) in plan.earlier else value))
        is_moderate = all(abs(size) <= MODERATE for size in read) and all(map(math.isfinite, written))
        if not (is_moderate and holds_nan(known.results(args, keywords, result))):
            return False
        self.with_nan.add(known)
        if next(tensors_in(result), None) is None or not has_indices((args, keywords)):
            return True
        breach = self.rerun(known, kind, args, keywords)  # the NaN may lie where nothing is to be written
        return breach is not None and breach.gives_nan

    def require_written(self, known: Operator, kind: Kind, provenance: Provenance, given: Any, result: Any) -> None:
        first = next(tensors_in(result), None)
        is_due = first is not None and not known.writes and not has_indices(given)
        reason = unwritten_in(first) if is_due and address_of(first) in provenance.poisoned else ""
        tell_of(self.examiner, kind, Breach("never-written", reason) if reason else None)
