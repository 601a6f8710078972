"""The hook for a part of a process's life. Afterwards all is as it was, and what the program has kept of it is idle."""

from __future__ import annotations

import contextlib
from typing import Iterator

import torch

from .. import private
from ..patches.undoing import for_now
from .link import Link
from .watcher import Watcher


@contextlib.contextmanager
def watching(folder: str) -> Iterator[None]:
    if private.compiled_graphs():
        torch.compiler.reset()  # code that was compiled earlier would run unseen
    with contextlib.closing(Link(folder)) as link, for_now():
        watcher = Watcher(link)
        watcher.start()
        try:
            yield
        finally:
            watcher.stop()
