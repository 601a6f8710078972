"""Work in a forked child, so that whatever a kernel does there stays out of the program."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import warnings
from typing import Callable, Iterable

import torch

from ..errors import NotCovered, explain
from ..messages import Fields

Work = Callable[[], "tuple[Fields, Iterable[memoryview]]"]


def write_answer(work: Work, descriptor: int, seconds: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    torch.set_num_threads(1)  # OpenMP's threads did not come along
    with os.fdopen(descriptor, "wb") as out:
        try:
            fields, data = work()
        except Exception as error:
            fields, data = explain(error).encoded(), []
        out.write(json.dumps(fields).encode() + b"\n")
        out.writelines(data)


def in_child(work: Work, seconds: int) -> tuple[Fields, bytes]:
    """Raises NotCovered with the child's error, or if it dies."""
    near, far = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that there are threads
        child = os.fork()
    if child == 0:
        try:
            write_answer(work, far, seconds)
        finally:
            os._exit(0)
    os.close(far)
    with os.fdopen(near, "rb") as source:
        line, data = source.readline(), source.read()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    fields: Fields = json.loads(line) if line else {"error": "its CPU kernel crashes or hangs when it is run again"}
    if "error" in fields:
        raise NotCovered(fields["error"])
    return fields, data
