"""One process's connection to opcheck: a socket for messages, and a file of counters that outlives a crash."""

from __future__ import annotations

import ctypes
import faulthandler
import mmap
import os
import socket
import sys
import threading
import weakref
from io import open  # a test that is watched may have replaced the built-in, and json's functions
from json import loads
from typing import Iterable

from ..channel import framed
from ..errors import pass_on_if_from_handler
from ..messages import Hello, Message, WatchOptions
from ..shared import MESSAGE_VERSION

COUNTERS = 1 << 16  # shared.py has their places


def mapped_counters(descriptor: int) -> memoryview:
    """Python's mmap would hold a descriptor for each watched block, until its garbage is collected."""
    libc, size = ctypes.CDLL(None, use_errno=True), ctypes.c_size_t(8 * COUNTERS)
    libc.mmap.restype = ctypes.c_ssize_t
    address = libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
    if address == -1:
        raise OSError(ctypes.get_errno(), "cannot map the counters")
    counters = (ctypes.c_int64 * COUNTERS).from_address(address)
    weakref.finalize(counters, libc.munmap, ctypes.c_void_p(address), size).atexit = False
    return memoryview(counters).cast("B").cast("q")


class Link:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(os.path.join(folder, "options.json"), encoding="utf-8") as file:
            self.options = WatchOptions(**loads(file.read()))
        if self.options.version != MESSAGE_VERSION:
            raise OSError("opcheck has another version of the messages")
        self.lock = threading.RLock()
        self.broken = self.is_closed = False
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(None)
        self.socket.connect(self.options.socket)
        self.outgoing: tuple[memoryview, list[int]] = memoryview(b""), []  # with the sizes that have been sent of it
        name = f"{os.getpid()}-{os.urandom(4).hex()}"
        with open(os.path.join(folder, name + ".counters"), "w+b") as counters:
            counters.write(bytes(8 * COUNTERS))  # a full disk is an error here, and no SIGBUS later
            counters.flush()
            self.counters = mapped_counters(counters.fileno())
        self.faults: int | None = None  # a descriptor
        if not faulthandler.is_enabled():
            self.faults = os.open(os.path.join(folder, name + ".fault"), os.O_WRONLY | os.O_CREAT)
            faulthandler.enable(self.faults, all_threads=False)
        variables = {name: text.encode(errors="replace").decode() for name, text in os.environ.items()}
        variables.pop("OPCHECK_WATCHED", None)  # it marks the program's processes, and opcheck's own get these
        paths = [entry for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != folder]
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths))
        self.tell(Hello(name, sys.executable, variables))

    def close(self) -> None:
        with self.lock:
            self.broken = self.is_closed = True
            self.socket.close()
        if self.faults is not None:
            faulthandler.disable()
            os.close(self.faults)
            self.faults = None

    def tell(self, message: Message, data: Iterable[memoryview] = ()) -> None:
        """Waits while opcheck is behind. If a signal handler raises meanwhile, what is left goes out before the next."""
        pieces = list(data)
        head = framed(message, bytes=sum(map(len, pieces)))
        with self.lock:
            if self.broken:
                return
            buffer, sent = self.outgoing
            self.outgoing = buffer, sent = memoryview(b"".join([buffer[sum(sent) :], head, *pieces])), []
            try:
                while sum(sent) < len(buffer):
                    # All in C, so that no handler runs between the sending and the counting.
                    sent.extend(map(self.socket.send, [buffer[sum(sent) :]], [socket.MSG_NOSIGNAL]))
            except OSError as error:
                pass_on_if_from_handler(error)
                self.broken = True
            self.outgoing = memoryview(b""), []
