"""The opcheck program, which judges for this process. It stays running, since its oracle takes seconds to start."""

from __future__ import annotations

import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from io import open  # a test that is watched may have replaced the built-in, and json's functions
from json import loads
from typing import Any, Dict, Iterator, NamedTuple, Sequence

Report = Dict[str, Any]
# It stands for the watched command: it tells where the hook connects, and ends when a line comes.
HOLDER = ("sh", "-c", 'echo "$OPCHECK_WATCHED" && read -r line')
REPORT, CASES = "report.json", "report-cases"


class Outcome(NamedTuple):
    report: Report
    text: str  # as the command line prints it
    path: str | None  # where a failure's report is kept


def find_program() -> str:
    """That of this environment comes first, since it is of this package's version."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"), os.environ.get("PATH", "")]
    found = shutil.which("opcheck", path=os.pathsep.join(filter(None, folders)))
    if found is None:
        raise RuntimeError("the program opcheck is neither in this environment nor on PATH; pip installs it")
    return found


class Program:
    """`opcheck watch --again`. One block runs at a time."""

    def __init__(self, options: Sequence[str]) -> None:
        command = [find_program(), "watch", *options, "--again"]
        self.owner, self.folder = os.getpid(), tempfile.mkdtemp(prefix="opcheck-")
        with open(os.path.join(self.folder, "text"), "ab") as text:
            self.process = subprocess.Popen(
                [*command, "--python", sys.executable, "--json", os.path.join(self.folder, REPORT), "--", *HOLDER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=text,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for the user's code
            )
        atexit.register(self.close)
        self.hook_folder = self.next_hook_folder()

    def take_text(self) -> str:
        with open(os.path.join(self.folder, "text"), "r+", encoding="utf-8", errors="replace") as file:
            text = file.read()
            file.truncate(0)
        return text

    def next_hook_folder(self) -> str:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            text = self.take_text().strip()
            self.close()
            raise RuntimeError(f"opcheck has ended: {text or 'it was killed'}")
        return os.fsdecode(line[:-1])

    def end_block(self, keeps_failure: bool) -> Outcome:
        """Waits until the block's calls are judged."""
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # reading tells why
            self.process.stdin.write(b"\n")
        self.hook_folder = self.next_hook_folder()
        with open(os.path.join(self.folder, REPORT), encoding="utf-8") as file:
            report = loads(file.read())
        os.rename(os.path.join(self.folder, REPORT), os.path.join(self.folder, "last"))  # so that none is read twice
        text, cases = self.take_text(), os.path.join(self.folder, CASES)
        if report["verdict"] != "fail" or not keeps_failure:
            shutil.rmtree(cases, ignore_errors=True)
            return Outcome(report, "".join(line for line in text.splitlines(True) if self.folder not in line), None)
        kept = tempfile.mkdtemp(prefix="opcheck-failure-")
        os.rename(os.path.join(self.folder, "last"), os.path.join(kept, REPORT))
        if os.path.isdir(cases):
            os.rename(cases, os.path.join(kept, CASES))
        return Outcome(report, text.replace(self.folder, kept), os.path.join(kept, REPORT))

    def is_usable(self) -> bool:
        return self.owner == os.getpid() and self.process.poll() is None

    def close(self) -> None:
        if self.owner != os.getpid():
            return
        atexit.unregister(self.close)
        self.process.terminate()
        with self.process:  # closes its pipes, and waits
            pass
        shutil.rmtree(self.folder, ignore_errors=True)


IDLE: dict[tuple[str, ...], Program] = {}
MOST_IDLE = 2  # each holds a Python with PyTorch


@contextlib.contextmanager
def program_for(options: Sequence[str]) -> Iterator[Program]:
    """After an exception it may be in the middle of a block, and is not used again."""
    program = IDLE.pop(tuple(options), None)
    if program is None or not program.is_usable():
        program = Program(options)
    try:
        yield program
    except BaseException:
        program.close()
        raise
    IDLE[tuple(options)] = program
    if len(IDLE) > MOST_IDLE:
        IDLE.pop(next(iter(IDLE))).close()
