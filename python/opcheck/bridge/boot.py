"""Starts one of the package's programs with nothing on disk. Run as `python -c THIS VERSION MODULE [ARGUMENT...]`.

The package's sources come first on descriptor 3, as one message (channel.py) from module path to text. Here it
is named `_opcheck`, since the user's Python may have another `opcheck`.
"""

import sys

# `python -c` looks for modules in the current folder, which may hold anything, such as PyTorch's own source.
sys.path[:] = [entry for entry in sys.path if entry]

import importlib.abc
import importlib.machinery
import json
import os
import struct
from typing import Dict, Optional


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(3, size - len(data)) or sys.exit(1)
    return data


class Sources(importlib.abc.SourceLoader):
    def __init__(self, files: Dict[str, str]) -> None:
        self.files = files

    def get_filename(self, name: str) -> str:
        path = name.replace(".", "/")
        return path + ".py" if path + ".py" in self.files else path + "/__init__.py"

    def get_data(self, path: str) -> bytes:
        return self.files[path].encode()

    def find_spec(self, name: str, *_: object) -> Optional[importlib.machinery.ModuleSpec]:
        if self.get_filename(name) not in self.files:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=self.is_package(name))

    def invalidate_caches(self) -> None:
        pass


# Idle threads would spin on the cores that the other processes need. It changes no result.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
sys.meta_path.insert(0, Sources(json.loads(read(struct.unpack("=Q", read(8))[0]))))
if int(sys.argv[1]) != importlib.import_module("_opcheck.shared").MESSAGE_VERSION:
    sys.exit("opcheck and its Python package have different versions of their messages; build it again")
importlib.import_module("_opcheck." + sys.argv[2]).main(*sys.argv[3:])
