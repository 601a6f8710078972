"""The hook for a part of a process's life. Afterwards all is as it was, and what the program has kept of it is idle."""

from __future__ import annotations

import contextlib
from typing import Iterator

import torch

from .. import private
from ..messages import Gap
from ..patches.undoing import for_now
from .link import Link
from .watcher import Watcher


@contextlib.contextmanager
def watching(folder: str) -> Iterator[None]:
    keeps_old_code = private.compiled_graphs() and not private.may_compile_again()
    if private.compiled_graphs() and not keeps_old_code:
        torch.compiler.reset()  # code that was compiled earlier would run unseen
    with contextlib.closing(Link(folder)) as link, for_now():
        watcher = Watcher(link)
        watcher.start()
        if keeps_old_code:
            link.tell(
                Gap("graph::forward", "the stance of torch.compile keeps code that was compiled before the block")
            )
        try:
            yield
        finally:
            watcher.stop()
