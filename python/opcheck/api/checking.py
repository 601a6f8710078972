"""Makes the calls of `check` in this process, and has the program judge them."""

from __future__ import annotations

import contextlib
import inspect
import re
import time
from typing import Any, Callable, Sequence

import torch

from ..bridge.raised import meaning_of
from ..errors import FunctionFailed, Lacking, Misfit, NotCovered
from ..guards import guarded_allocations, in_guard_bands, overrun_of
from ..hook.examiner import Examiner
from ..hook.functions import Function, call_by_name
from ..hook.homes import Home
from ..hook.link import Link
from ..hook.referenced import ReferencedCapture, Subject
from ..hook.within import unseen
from ..rules.record import Arguments
from ..rules.referenced import Written
from ..tensors import mapped, tensors_in
from .backward import Backward
from .checked import Checked
from .conditions import shared_by
from .program import program_for
from .trials import Example, Trial
from .validity import Validity
from .watching import WRONG

NAME = "checked:function"
SHRINKINGS = 3
SLOW_SECONDS = 1.5
PARAMETERS = "the gradients of trainable tensors that are no arguments, such as a module's parameters"


def parameters_of(function: Any) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):  # it is written in C
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return []


def with_signature(function: Any) -> Any:
    """PyTorch's built-in functions have none."""
    try:
        inspect.signature(function)
    except ValueError:
        return lambda *args, **keywords: function(*args, **keywords)
    return function


def names_of(function: Any, arguments: Arguments) -> list[str]:
    """Of the tensors, as the function calls them."""
    own, names = parameters_of(function), []
    for place, (key, value) in enumerate(arguments.items()):
        name = own[place] if key == f"arg{place}" and place < len(own) else key
        count = len(list(tensors_in(value)))
        names += [name] if isinstance(value, torch.Tensor) else [f"{name}[{i}]" for i in range(count)]
    return names


class Check:
    def __init__(self, function: Any, example: Example, reference: Any) -> None:
        self.function, self.example, self.reference = function, example, reference
        self.device = next((t.device for t in example.tensors if t.device.type != "cpu"), torch.device("cpu"))
        self.subject = Subject(NAME, Written(with_signature(reference)), [], Home(can_be_imported=False), self.guarded)
        self.checked = Checked(getattr(function, "__name__", type(function).__name__))
        self.validity = Validity()
        self.backward = Backward(self.failure_of_gradient)
        self.bands: list[Any] = []
        self.raised: Exception | None = None  # by the function, in the present trial
        self.slow: list[tuple[int, int]] = []  # a size of the example, and from where on it is left out
        self.example_seconds = 0.0  # that estimating it took
        self.right: list[Trial] = []
        self.wrong: dict[Trial, str] = {}
        self.undone: dict[Trial, str] = {}

    def guarded(self, arguments: Arguments) -> Any:
        def attempt() -> Any:
            with guarded_allocations(self.bands):
                return call_by_name(self.function, arguments)

        try:
            return attempt()
        except Exception as error:
            self.raised = meaning_of(error, attempt)
            raise self.raised from None

    def in_bands(self, arguments: Arguments) -> Arguments:
        names = iter(self.example.names)

        def place(value: Any) -> Any:
            return in_guard_bands(value, f"'{next(names)}'", self.bands) if isinstance(value, torch.Tensor) else value

        return mapped(arguments, place)  # type: ignore[no-any-return]

    def capture(self, trial: Trial) -> ReferencedCapture:
        """The reference goes first, so that the kernel never gets a call that is not valid."""
        self.bands, self.raised = [], None
        try:
            arguments = self.in_bands(self.example.arguments_for(trial))
        except ValueError as error:
            raise NotCovered(str(error)) from None
        capture = ReferencedCapture(self.subject, arguments, {})
        self.validity.require(capture, is_example=trial == Trial())
        capture.finish(self.guarded(arguments))
        if trial.gradient is not None:
            capture = self.backward.capture(capture, trial.gradient, trial.frozen)
        if overrun_of(self.bands):
            raise Misfit(f"it wrote outside {overrun_of(self.bands)}")
        return capture

    def failure_of_gradient(self, error: Exception) -> Exception:
        return self.raised or meaning_of(error, lambda: None)

    def note(self, trial: Trial, table: dict[str, int], reason: str) -> None:
        self.undone[trial] = reason
        general = re.sub(r"(?<![a-wyzA-Z_\d])\d+", "N", reason.splitlines()[0])[:200]
        table[general] = table.get(general, 0) + 1

    def send(self, examiner: Examiner, number: int, trial: Trial) -> bool:
        try:
            if any(trial.size(old) >= new for old, new in self.slow):
                raise NotCovered("its reference would take too long at this size")
            capture = self.capture(trial)
            kind = examiner.kinds.make_kind(Function(NAME, ()), self.example.tensors, {}, self.device)
            kind.shapes = str(number)
            examiner.announce(kind)
            start = time.monotonic()
            examiner.send(kind, capture, False, None)
            if time.monotonic() - start > max(SLOW_SECONDS, 4 * self.example_seconds) and trial.sizes:
                old, new = max(trial.sizes, key=lambda change: change[1] / change[0])
                self.slow += [(old, 3 * new // 2)] * (new > old)
            self.example_seconds = self.example_seconds or time.monotonic() - start
        except (FunctionFailed, Misfit) as error:
            self.wrong[trial] = str(error)
        except Lacking as error:
            self.note(trial, self.checked.refused, str(error))
        except NotCovered as error:
            self.note(trial, self.checked.unjudged, str(error))
        else:
            examiner.counters[kind.number] += 1
            return True
        return False

    def judge(self, trials: Sequence[Trial]) -> None:
        with program_for([f"--device=torch:{self.device.type}", "--investigate=0"]) as program:
            with contextlib.closing(Link(program.hook_folder)) as link:
                examiner = Examiner(link)
                sent = [number for number, trial in enumerate(trials) if self.send(examiner, number, trial)]
                examiner.tell_of_end()
            report = program.end_block(keeps_failure=False).report
        entries = {entry["id"].rpartition("/")[2]: entry for entry in report["cases"]}
        reasons = " or ".join(gap["reason"] for gap in report["watch"]["not_covered"])
        for number in sent:
            entry = entries.get(str(number))
            if entry is None:
                self.note(trials[number], self.checked.unjudged, reasons or "the report does not have it")
            elif entry["status"] in WRONG:
                self.wrong[trials[number]] = self.in_own_names(entry["reason"])
            else:
                self.right.append(trials[number])
        self.checked.right = len(self.right)

    def in_own_names(self, text: str) -> str:
        own = parameters_of(self.function)
        return re.sub(r"\barg(\d+)\b", lambda found: dict(enumerate(own)).get(int(found[1]), found[0]), text)

    def smallest(self) -> Trial:
        def plainness(trial: Trial) -> tuple[int, int]:
            return self.example.elements(trial), sum(
                map(bool, (trial.layout, trial.values, trial.gradient, trial.frozen))
            )

        return min(self.wrong, key=plainness)

    def complaint(self) -> str:
        name, example = self.checked.name, self.example
        self.judge(example.trials())
        if self.backward.has_parameters:
            self.checked.unjudged[PARAMETERS] = 1
        if not self.wrong:
            undone = next((trial for trial in example.as_given() if trial in self.undone), None)
            if undone is None:
                return ""
            which = ", which has requires_grad" if undone.gradient else ""
            return f"{name} could not be judged on the example{which}: {self.undone[undone]}"
        for _ in range(SHRINKINGS):
            tried = {*self.right, *self.wrong, *self.undone}
            smaller = [trial for trial in dict.fromkeys(example.smaller(self.smallest())) if trial not in tried]
            if smaller:
                self.judge(smaller)
        shared = shared_by(example, list(self.wrong), self.right)
        shared = shared or f"in {len(self.wrong)} of {len(self.wrong) + len(self.right)} calls"
        lines = [f"{name} is wrong {shared}", f"the smallest: {example.describe(self.smallest())}"]
        lines += [f"  {line}" for line in self.wrong[self.smallest()].splitlines()]
        is_wrong_too = any(trial in self.wrong for trial in example.as_given())
        return "\n".join([*lines, f"the example itself is {'wrong too' if is_wrong_too else 'not wrong'}"])


def run_check(
    function: Callable[..., Any], args: Sequence[Any], keywords: Arguments, reference: Callable[..., Any]
) -> tuple[Checked, str]:
    """What was tried, and what is wrong or nothing."""
    arguments = {**{f"arg{i}": value for i, value in enumerate(args)}, **keywords}
    tensors = list(tensors_in(arguments))
    if not (callable(function) and callable(reference) and tensors):
        raise TypeError("write opcheck.check(function, *example_inputs, reference=function), with at least one tensor")
    with unseen(next((t.device for t in tensors if t.device.type != "cpu"), torch.device("cpu"))):
        check = Check(function, Example(arguments, names_of(function, arguments)), reference)
        complaint = check.complaint()
    return check.checked, complaint
