"""Work in a forked child, so that whatever a kernel does there stays out of the program."""

from __future__ import annotations

import contextlib
import ctypes
import json
import mmap
import os
import signal
import warnings
from typing import Callable, Iterable

import torch

from ..errors import NotCovered, explain
from ..messages import Fields

Work = Callable[[], "tuple[Fields, Iterable[memoryview]]"]


def cut_off(answer: int) -> None:
    """A fork still shares its parent's files, with their offsets, and its shared memory. A write to that now crashes."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {answer, nothing}:
        os.dup2(nothing, descriptor)
    with open("/proc/self/maps", "rb") as maps:
        shared = [line.split()[0] for line in maps if line.split()[1] == b"rw-s"]
    for addresses in shared:
        first, end = (int(address, 16) for address in addresses.split(b"-"))
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(first), ctypes.c_size_t(end - first), mmap.PROT_READ)


def write_answer(work: Work, descriptor: int, seconds: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # the program's handler would report it
    cut_off(descriptor)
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
