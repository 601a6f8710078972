"""Messages to and from opcheck: an 8-byte length and a JSON object. Tensors follow it as raw bytes.

They go over a socket, never over standard output, so nothing that Python or a library prints can get in the way.
"""

from __future__ import annotations

import io
import os
import socket
import struct
from json import dumps, loads
from typing import TypeVar

from .messages import Fields, Message

Received = TypeVar("Received", bound=Message)
SMALL = 1 << 16  # bytes


def framed(message: Message, **more: int) -> bytes:
    text = dumps({**message.encoded(), **more}).encode()
    return struct.pack("=Q", len(text)) + text


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.incoming = io.BufferedReader(io.FileIO(connection.fileno(), closefd=False), SMALL)

    @classmethod
    def inherited(cls) -> Channel:
        os.set_inheritable(3, False)
        connection = socket.socket(fileno=3)
        connection.setblocking(True)
        return cls(connection)

    def read_into(self, view: memoryview) -> None:
        if self.incoming.readinto(view) != len(view):
            raise EOFError

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        self.read_into(memoryview(data))
        return data

    def receive(self, *possible: type[Received]) -> Received:
        (size,) = struct.unpack("=Q", self.read(8))
        fields: Fields = loads(self.read(size))
        return {message.KIND: message for message in possible}[fields.pop("kind", "")](**fields)

    def write(self, data: bytes | memoryview) -> None:
        self.socket.sendall(data, socket.MSG_NOSIGNAL)

    def send(self, message: Message, *tensors: memoryview) -> None:
        """What is small goes at once, so that opcheck wakes once for it."""
        parts: list[bytes | memoryview] = [framed(message), *tensors]
        for part in [b"".join(parts)] if sum(map(len, parts)) <= SMALL else parts:
            self.write(part)
