"""Gives the expected values and limits of calls outside the catalogue, from a process that has run nothing else.

opcheck starts it with `python -S`, so that it can keep out a sitecustomize that changes what PyTorch computes.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import site
import sys
import types
import warnings

from ..channel import Channel
from ..errors import explain
from ..loading import for_good, keep_freed_memory
from ..messages import Done

CUSTOMISATIONS = ("sitecustomize", "usercustomize")


def load_customisations() -> None:
    """For an operator that only they register."""
    for name in CUSTOMISATIONS:
        if not hasattr(sys.modules.get(name), "__file__"):
            sys.modules.pop(name, None)
            with contextlib.suppress(ImportError):
                importlib.import_module(name)


def load_pytorch() -> None:
    with for_good():
        from ..patches import keep_dynamo_unloaded

        importlib.import_module(".server", __package__)
        keep_dynamo_unloaded()  # which cannot find what has been frozen


def main() -> None:
    sys.modules.update({name: types.ModuleType(name) for name in CUSTOMISATIONS})
    site.main()
    warnings.simplefilter("ignore")
    channel = Channel.inherited()
    try:
        load_pytorch()
        from .server import serve
    except Exception as error:
        channel.send(explain(error))
        return
    channel.send(Done())
    keep_freed_memory()
    try:
        serve(channel, load_customisations)
    except EOFError:
        os._exit(0)
