"""`with opcheck.watch():`"""

from __future__ import annotations

import collections
import contextlib
import html
import os
import sys
import threading
from typing import Any, Iterable

from .program import Outcome, Report, program_for

ONE_AT_A_TIME = threading.Lock()
WRONG = ("fail", "error", "crash", "timeout")


def words_of(given: Any) -> list[str]:
    return [str(each) for each in given] if isinstance(given, (list, tuple, set)) else [str(given)]


class Watched:
    """A watched block, and after its end what was found. In a notebook it shows as a table."""

    def __init__(self, options: list[str], is_shown: bool = True) -> None:
        self._options, self._is_shown = options, is_shown
        self._outcome: Outcome | None = None

    def __enter__(self) -> Watched:
        if "OPCHECK_WATCHED" in os.environ:
            raise RuntimeError("the whole program is under `opcheck watch` already")
        from ..hook.block import watching

        with contextlib.ExitStack() as stack:
            if not ONE_AT_A_TIME.acquire(blocking=False):
                raise RuntimeError("another opcheck.watch() is open, or `pytest --opcheck` watches this test already")
            stack.callback(ONE_AT_A_TIME.release)
            program = stack.enter_context(program_for(self._options))
            self._outcome, self._program = None, program
            self._hook = watching(program.hook_folder)
            self._hook.__enter__()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """The block's own exception goes on. Its calls until then are judged, unless the user has interrupted it."""
        with self._stack:
            self._hook.__exit__(None, None, None)
            if kind is KeyboardInterrupt or self._program.owner != os.getpid():  # a forked child leaves it open
                return self._program.close()
            self._outcome = self._program.end_block(keeps_failure=True)
        if self._is_shown:
            self._show()
        return None

    def _show(self) -> None:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        if hasattr(shell, "kernel"):
            sys.modules["IPython.display"].display(self)
        else:
            print(self, file=sys.stderr)

    def _ended(self) -> Outcome:
        if self._outcome is None:
            raise RuntimeError("there is a result only once the `with` block has ended")
        return self._outcome

    @property
    def verdict(self) -> str:
        """One of "pass", "fail", and "unavailable" where something, or everything, was not judged."""
        return str(self.report["verdict"])

    @property
    def report(self) -> Report:
        """As `opcheck watch --json` writes it."""
        return self._ended().report

    @property
    def path(self) -> str | None:
        """After a failure, the report's file, for `opcheck render` and `opcheck repro`. It is in a temporary folder."""
        return self._ended().path

    def __repr__(self) -> str:
        return "<opcheck.watch(), with no result yet>" if self._outcome is None else self._outcome.text.strip()

    def _repr_html_(self) -> str | None:
        if self._outcome is None:
            return None
        by_operator = collections.defaultdict(list)
        for entry in self.report["cases"]:
            by_operator[entry["op"]].append(entry)
        rows = [row_of(op, entries) for op, entries in by_operator.items()]
        gaps = [(g["op"], "not judged", str(g["calls"]), "", g["reason"]) for g in self.report["watch"]["not_covered"]]
        rows = sorted([*gaps, *rows], key=lambda row: (row[1] not in WRONG, row[1] == "pass"))
        table = "".join(cells("td", row) for row in rows)
        heading = cells("th", ("operator", "status", "calls", "where", "what"))
        return f"<pre>{html.escape(repr(self))}</pre><table>{heading}{table}</table>"


def row_of(op: str, entries: list[Report]) -> tuple[str, ...]:
    worst = min(entries, key=lambda entry: (entry["status"] not in WRONG, entry["status"] == "pass"))
    where = worst.get("where", {})
    place = f"{where.get('module', '')} {os.path.basename(where.get('file', ''))}:{where.get('line', '')}".strip(" :")
    return op, worst["status"], str(sum(entry.get("calls", 0) for entry in entries)), place, worst.get("reason", "")


def cells(tag: str, row: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in row) + "</tr>"


def options_for(devices: Any, every_call: bool, ignore: Any) -> list[str]:
    names = [name if name.startswith("torch:") else f"torch:{name}" for name in words_of(devices or [])]
    chosen = [f"--device={name}" for name in names]
    return [*chosen, *(f"--ignore={glob}" for glob in words_of(ignore or [])), *["--all"] * every_call]


def watch(devices: Any = None, *, every_call: bool = False, ignore: Any = None) -> Watched:
    """Checks the operators that a `with` block calls, as `opcheck watch` does those of a program.

        with opcheck.watch() as watched:
            model(batch)
        assert watched.verdict == "pass"

    The result is shown when the block ends, and a wrong operator raises nothing.

    Args:
        devices: A device or a list of them, such as "cpu" or "cuda:1". The default is every device but the CPU.
        every_call: Judge every call, and not only the first of each kind and a sample of the others.
        ignore: A glob or a list of them, for operators and kernels that may stay unjudged.
    """
    return Watched(options_for(devices, every_call, ignore))
