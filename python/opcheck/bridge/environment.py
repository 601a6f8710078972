"""PyTorch's own report of the environment, from a copy of a process that has loaded PyTorch and opened no device."""

from __future__ import annotations

import os
import signal
import tempfile

PATIENCE = 30  # seconds; it runs nvidia-smi, which may hang


class Collector:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = os.fork()
        if self.process == 0:
            try:
                self.collect()
                os._exit(0)
            finally:
                os._exit(1)

    def collect(self) -> None:
        signal.alarm(PATIENCE)
        for descriptor in (1, 2, 3):  # the log and the channel must end with the device's process
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        from torch.utils.collect_env import get_pretty_env_info

        self.file.write(get_pretty_env_info().encode(errors="replace"))
        self.file.flush()

    def text(self) -> str:
        """Empty if it failed."""
        has_failed = os.waitpid(self.process, 0)[1] != 0
        self.file.seek(0)
        return "" if has_failed else self.file.read().decode()
