"""Gets the hook out of the program's way once that only repeats itself, or only uses devices that are not watched.

The mode stays on PyTorch's stack throughout. Only the dispatch keys that lead to it are turned off (`turn_modes`),
which is safe whatever guard later restores them. Keys belong to a thread, so a timer has the main thread turn them,
between two of its instructions.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import enum
import sys
import time
from types import CodeType
from typing import Any, Callable, Iterator

from .. import private
from ..shared import CALLS, PAUSED_MILLISECONDS, STEP
from .aim import Aim
from .link import Link
from .places import PACKAGE

QUIET_CALLS = 8000  # with no new kind, before the first pause
AWAKE_CALLS = 2000  # at least, between two pauses
GLANCE_CALLS = 200  # at least, when a pause is interrupted
PAUSE_FACTOR = 24  # a pause is this many times as long as the time awake before it
LONGEST_PAUSE = 60.0  # seconds
UNWATCHED_CALLS = 2000  # in a row, before a pause
HALF_WAY = UNWATCHED_CALLS // 2  # the code that runs from here to the pause does not end it
TICK, LONG_TICK = 0.004, 0.05


class Cause(enum.Enum):
    REPETITION = enum.auto()
    UNWATCHED = enum.auto()  # any other code than that which made these calls wakes the hook
    NO_DEVICE = enum.auto()  # no watched device has started, and its start wakes the hook: nothing can be missed
    OTHER_STEP = enum.auto()  # than those that the user has asked for


class PendingCall:
    """A call for the main thread to make. A signal handler may raise in it, and a ctypes callback would swallow that."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function: Callable[[], object] = function
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # Python holds no reference to one that is waiting

    def __bool__(self) -> bool:
        self.function()
        return False

    def send(self) -> None:
        ctypes.pythonapi.Py_AddPendingCall(ctypes.pythonapi.PyObject_IsTrue, ctypes.py_object(self))


private.hide_from_dynamo(PendingCall.__bool__)


class Pause:
    def __init__(self, link: Link, aim: Aim, on_missed_calls: Callable[..., None]) -> None:
        self.aim, self.on_missed_calls = aim, on_missed_calls
        self.checks_all: bool = link.options.all or aim.is_set
        self.wakings = self.holds = 0
        self.is_finished = False
        self.wanted = {device.split(":")[0] for device in link.options.devices}
        self.pending_call = PendingCall(self.settle)
        self.monitoring: Any = None  # sys.monitoring, once it tells of new code
        self.restart(link.counters)

    def restart(self, counters: memoryview) -> None:
        """Also in a forked child, which has no timer, and whose main thread is the one that forked."""
        self.counters = counters
        self.calls_at_news = 0
        self.due = sys.maxsize if self.checks_all else QUIET_CALLS  # the count of calls from which it may pause
        self.unwatched = self.calls_before_unwatched = 0
        self.awake_since = self.unwatched_since = self.paused_since = self.until = time.monotonic()
        self.cause: Cause | None = None  # of the present pause
        self.has_repeated = self.has_device = self.timing = self.is_interrupted = False
        self.is_turning = False  # in `settle`, whose calls into PyTorch are no new code of the program's
        self.main_thread = _thread.get_ident()

    def finish(self) -> None:
        self.wake()
        self.due, self.unwatched, self.timing = sys.maxsize, UNWATCHED_CALLS, False
        self.is_finished, self.pending_call.function = True, bool
        if self.monitoring is not None:  # or it would call a module that Python has taken apart
            self.monitoring.set_events(4, 0)
            self.monitoring.free_tool_id(4)
            self.monitoring = None

    def note_new_kind(self) -> None:
        """A step of the program is about as long as it took to see all its kinds, and two must pass in quiet."""
        calls = self.counters[CALLS]
        if calls < self.due + QUIET_CALLS and not self.has_repeated:
            self.calls_at_news = calls
        self.due = max(self.due, calls + min(max(QUIET_CALLS, 2 * self.calls_at_news), 100 * QUIET_CALLS))

    def note_growth(self) -> None:
        """A program whose tensors grow, as in decoding, does not repeat itself."""
        self.due = max(self.due, self.counters[CALLS] + QUIET_CALLS)

    def note_step(self) -> None:
        if self.cause is Cause.OTHER_STEP:
            self.settle()

    def interrupt(self) -> None:
        """For about one step of the program, in which something is new."""
        is_main = _thread.get_ident() == self.main_thread
        if self.cause is Cause.REPETITION and is_main:
            self.is_interrupted = True

    def follow_interruption(self) -> None:
        """Where no guard of opcheck's own would put the keys back."""
        if _thread.get_ident() == self.main_thread and private.may_turn_modes_off(sys._getframe()):
            self.is_interrupted = False
            if self.cause is Cause.REPETITION:
                self.wake()
                self.due = self.counters[CALLS] + max(GLANCE_CALLS, self.calls_at_news)

    def note_unwatched_call(self) -> None:
        if _thread.get_ident() != self.main_thread:
            return
        if self.calls_before_unwatched != self.counters[CALLS]:
            self.calls_before_unwatched, self.unwatched = self.counters[CALLS], 0
        self.unwatched += 1
        if self.unwatched == HALF_WAY:
            self.unwatched_since = time.monotonic()
            self.ask()
            if self.is_woken_by_other_code():
                self.monitoring.restart_events()  # all code is new again

    def note_device_start(self) -> None:
        self.has_device = True
        if self.cause is Cause.NO_DEVICE and _thread.get_ident() == self.main_thread:
            self.wake()
        elif self.cause is Cause.NO_DEVICE:
            self.pending_call.send()

    def lacks_device(self) -> bool:
        return not (self.has_device or self.counters[CALLS] or private.may_have_tensors_on(self.wanted))

    def ask(self) -> None:
        """From the hook, once a pause is near."""
        if not (self.timing or self.is_finished) and _thread.get_ident() == self.main_thread:
            self.timing = True
            self.wake_for_new_code()
            _thread.start_new_thread(self.keep_time, ())

    def unwatched_in_a_row(self) -> int:
        return self.unwatched if self.calls_before_unwatched == self.counters[CALLS] else 0

    def keep_time(self) -> None:
        while not (self.is_finished or sys.is_finalizing()):
            self.pending_call.send()
            can_be_woken = self.is_woken_by_other_code() or not (self.has_device or self.counters[CALLS])
            is_near = self.counters[CALLS] >= self.due or (can_be_woken and self.unwatched_in_a_row() >= HALF_WAY)
            time.sleep(TICK if is_near and self.cause is None else LONG_TICK)

    def is_woken_by_other_code(self) -> bool:
        return self.monitoring is not None and not self.checks_all

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """No pause begins in it."""
        try:
            self.holds += 1
            yield
        finally:
            self.holds -= 1

    def wake_if_free(self) -> None:
        if self.cause is not None and private.may_turn_modes_off(sys._getframe()):
            self.wake()

    def cause_to_pause(self) -> Cause | None:
        if self.holds:
            return None
        if not self.aim.has_step(self.counters[STEP] + 1):
            return Cause.OTHER_STEP
        if self.counters[CALLS] >= self.due:
            return Cause.REPETITION
        if self.unwatched_in_a_row() < UNWATCHED_CALLS:
            return None
        if self.lacks_device():
            return Cause.NO_DEVICE
        return Cause.UNWATCHED if self.is_woken_by_other_code() else None

    def settle(self) -> None:
        """Changes over when it is time. Otherwise it sets the keys again, since a guard may have put back older ones."""
        is_free = self.timing and not self.is_turning and _thread.get_ident() == self.main_thread
        if not (is_free and private.may_turn_modes_off(sys._getframe())):
            return
        self.is_turning = True
        try:
            if self.cause is None:
                cause = self.cause_to_pause()
                if cause is not None:
                    self.begin_pause(cause)
            elif self.is_over():
                self.end_pause()
            private.turn_modes(self.cause is None)
        finally:
            self.is_turning = False

    def is_over(self) -> bool:
        if self.cause is Cause.OTHER_STEP:
            return self.aim.has_step(self.counters[STEP] + 1)
        return time.monotonic() >= self.until or (self.cause is Cause.NO_DEVICE and not self.lacks_device())

    def begin_pause(self, cause: Cause) -> None:
        now = time.monotonic()
        awake = now - (self.awake_since if cause is Cause.REPETITION else self.unwatched_since)
        left = max(self.until - now, 0) if cause is Cause.REPETITION and self.has_repeated else 0  # if it was cut short
        length = LONGEST_PAUSE if cause is Cause.NO_DEVICE else min(left + awake * PAUSE_FACTOR, LONGEST_PAUSE)
        self.until = now + length
        self.has_repeated = self.has_repeated or cause is Cause.REPETITION
        if cause in (Cause.REPETITION, Cause.UNWATCHED):
            self.counters[PAUSED_MILLISECONDS] += 1  # also if the process never gets to its end
            self.on_missed_calls()
        self.paused_since, self.cause = now, cause

    def wake(self) -> None:
        if self.is_finished:
            return
        if self.cause is not None and _thread.get_ident() == self.main_thread:
            self.end_pause()  # first, or the timer could turn the keys off again in between
        private.turn_modes(True)

    def end_pause(self) -> None:
        cause, now = self.cause, time.monotonic()
        self.wakings += 1
        if cause in (Cause.REPETITION, Cause.UNWATCHED):
            self.counters[PAUSED_MILLISECONDS] += int((now - self.paused_since) * 1000)
            self.on_missed_calls()
        if cause is Cause.OTHER_STEP:
            self.on_missed_calls(1)
        if cause is Cause.REPETITION:
            self.awake_since = now
            self.due = self.counters[CALLS] + max(AWAKE_CALLS, self.calls_at_news)
            self.unwatched = 0
        else:
            self.awake_since += now - self.paused_since
            self.unwatched, self.unwatched_since = HALF_WAY, now
        self.cause = None  # last, since until here the timer would find a reason for the next pause

    def wake_for_new_code(self) -> None:
        """From Python 3.12, a line or a call that has never run ends a pause. Each costs one call in all."""
        monitoring = getattr(sys, "monitoring", None)
        if monitoring is None or self.monitoring is not None:
            return

        def on_new_code(code: CodeType, *_: Any) -> Any:
            is_news = (
                self.cause not in (None, Cause.OTHER_STEP)
                and not self.is_turning
                and not code.co_filename.startswith(PACKAGE)
            )
            if is_news and not private.is_inside_kernel() and private.may_turn_modes_off(sys._getframe()):
                self.wake()
            return monitoring.DISABLE

        private.hide_from_dynamo(on_new_code)
        with contextlib.suppress(ValueError):  # another tool has the number
            monitoring.use_tool_id(4, "opcheck")
            for event in (monitoring.events.LINE, monitoring.events.CALL):
                monitoring.register_callback(4, event, on_new_code)
            monitoring.set_events(4, monitoring.events.LINE | monitoring.events.CALL)
            self.monitoring = monitoring
