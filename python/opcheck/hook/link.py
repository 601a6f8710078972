"""One process's connection to opcheck: a socket for messages, and a file of counters that outlives a crash."""

from __future__ import annotations

import faulthandler
import json
import mmap
import os
import socket
import sys
import threading
from typing import Iterable

from ..channel import framed
from ..errors import pass_on_if_from_handler
from ..messages import Hello, Message, WatchOptions
from ..shared import MESSAGE_VERSION

COUNTERS = 1 << 16  # shared.py has their places


class Link:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(os.path.join(folder, "options.json"), encoding="utf-8") as file:
            self.options = WatchOptions(**json.load(file))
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
            self.counters = memoryview(mmap.mmap(counters.fileno(), 0)).cast("q")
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
