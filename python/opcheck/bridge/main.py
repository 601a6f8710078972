"""Runs opcheck's cases on one device of the user's PyTorch."""

from __future__ import annotations

import contextlib
import os
import warnings

from ..channel import Channel
from ..errors import explain
from ..loading import for_good, keep_freed_memory
from .environment import Collector


def main(device: str, collects_environment: str = "") -> None:
    warnings.simplefilter("ignore")
    channel = Channel.inherited()
    try:
        with for_good():
            from .runner import Runner  # imports PyTorch

        collector = None
        with contextlib.suppress(OSError):  # opcheck then starts a process for it
            collector = Collector() if collects_environment else None
        runner = Runner(channel, device, collector)
    except Exception as error:
        channel.send(explain(error))
        return
    keep_freed_memory()
    try:
        runner.serve()
    except EOFError:
        os._exit(0)
