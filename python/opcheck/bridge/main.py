"""Runs opcheck's cases on one device of the user's PyTorch."""

from __future__ import annotations

import os
import warnings

from ..channel import Channel
from ..errors import explain
from ..loading import for_good, keep_freed_memory


def main(device: str) -> None:
    warnings.simplefilter("ignore")
    channel = Channel.inherited()
    try:
        with for_good():
            from .runner import Runner  # imports PyTorch

        runner = Runner(channel, device)
    except Exception as error:
        channel.send(explain(error))
        return
    keep_freed_memory()
    try:
        runner.serve()
    except EOFError:
        os._exit(0)
