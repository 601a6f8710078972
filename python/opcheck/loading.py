"""Quick imports and allocations, for opcheck's own processes."""

import contextlib
import ctypes
import gc
from typing import Iterator


@contextlib.contextmanager
def for_good() -> Iterator[None]:
    """What is made in it is never collected. Looking for garbage would take a third of the time of importing PyTorch."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """Each call allocates much the same tensors again, and page faults would cost more than the arithmetic."""
    trim_threshold, mmap_threshold = -1, -3
    for option, size in ((trim_threshold, 1 << 29), (mmap_threshold, 1 << 25)):
        ctypes.CDLL(None).mallopt(option, size)
