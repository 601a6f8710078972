"""Gets the hook out of the program's way once that only repeats itself, and brings it back now and then.

The mode stays on PyTorch's stack throughout. Only the dispatch keys that lead to it are turned off (`turn_modes`),
which is safe whatever guard later restores them. Keys belong to a thread, so a timer has the main thread turn them,
between two of its instructions.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import sys
import time
from types import CodeType
from typing import Any

from .. import private
from .link import CALLS, RESTED_MILLISECONDS, Link
from .places import PACKAGE

QUIET_CALLS = 8000  # with no new kind, before the first rest
AWAKE_CALLS = 2000  # at least, between two rests
REST_FACTOR = 24  # a rest is this many times as long as the time awake before it
LONGEST_REST = 60.0  # seconds
TICK, LONG_TICK = 0.004, 0.05


class Rest:
    def __init__(self, link: Link) -> None:
        self.counters = link.counters
        self.calls_at_news = 0
        self.due = QUIET_CALLS  # the count of calls from which it may rest
        self.awake_since = time.monotonic()
        self.resting_since: float | None = None
        self.until = 0.0
        self.timing = False
        self.main_thread = _thread.get_ident()
        self.turn = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self.turn_key)

    def note_new_kind(self) -> None:
        """A step of the program is about as long as it took to see all its kinds, and two must pass in quiet."""
        calls = self.counters[CALLS]
        if self.resting_since is None and calls < self.due + QUIET_CALLS and not self.counters[RESTED_MILLISECONDS]:
            self.calls_at_news = calls
        self.due = max(self.due, calls + min(max(QUIET_CALLS, 2 * self.calls_at_news), 100 * QUIET_CALLS))

    def ask(self) -> None:
        """From the hook, once `due` has come."""
        if not self.timing and _thread.get_ident() == self.main_thread:
            self.timing = True
            self.wake_for_new_code()
            _thread.start_new_thread(self.keep_time, ())

    def is_time(self) -> bool:
        return self.counters[CALLS] >= self.due if self.resting_since is None else time.monotonic() >= self.until

    def keep_time(self) -> None:
        while not sys.is_finalizing():
            ctypes.pythonapi.Py_AddPendingCall(self.turn, None)
            time.sleep(TICK if self.is_time() else LONG_TICK)

    def settle(self) -> None:
        """Changes over when it is time. Otherwise it sets the keys again, since a guard may have put back older ones."""
        if (
            not self.timing
            or _thread.get_ident() != self.main_thread
            or not private.may_turn_modes_off(sys._getframe())
        ):
            return
        if not self.is_time():
            private.turn_modes(self.resting_since is None)
        elif self.resting_since is None:
            self.fall_asleep()
        else:
            self.wake()

    def turn_key(self, _: Any) -> int:
        try:
            self.settle()
        except KeyboardInterrupt:  # it came just now, and cannot pass through a callback
            _thread.interrupt_main()
        return 0

    def fall_asleep(self) -> None:
        private.turn_modes(False)
        now = time.monotonic()
        self.until = now + min((now - self.awake_since) * REST_FACTOR, LONGEST_REST)
        self.resting_since = now

    def wake(self) -> None:
        private.turn_modes(True)
        if _thread.get_ident() != self.main_thread:
            return
        since, self.resting_since = self.resting_since, None
        if since is None:
            return
        self.awake_since = time.monotonic()
        self.counters[RESTED_MILLISECONDS] += 1 + int((self.awake_since - since) * 1000)
        self.due = self.counters[CALLS] + max(AWAKE_CALLS, self.calls_at_news)

    def wake_for_new_code(self) -> None:
        """From Python 3.12, a line that has never run ends a rest. Each line costs one call in all."""
        monitoring = getattr(sys, "monitoring", None)
        if monitoring is None:
            return

        def on_line(code: CodeType, _: int) -> Any:
            is_news = self.resting_since is not None and not code.co_filename.startswith(PACKAGE)
            if is_news and private.may_turn_modes_off(sys._getframe()):
                self.wake()
            return monitoring.DISABLE

        with contextlib.suppress(ValueError):  # another tool has the number
            monitoring.use_tool_id(4, "opcheck")
            monitoring.register_callback(4, monitoring.events.LINE, on_line)
            monitoring.set_events(4, monitoring.events.LINE)
