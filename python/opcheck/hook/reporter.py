"""What operators and compiled graphs share: their kinds, their counters, and what opcheck is told of them."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable, Iterator

import torch

from .. import messages, private, settings
from ..errors import explain, pass_on_if_from_handler, suppress
from ..facts import build_facts, device_facts
from ..shared import CALLS, STEP
from .aim import Aim
from .cuda_graphs import CudaGraphs
from .kinds import Kind, Kinds, Operator, PutOff
from .link import Link
from .modules import Modules
from .nans import Nans
from .pause import Pause
from .places import Places
from .within import Within


class Reporter:
    def __init__(self, link: Link) -> None:
        super().__init__()
        self.aim = Aim(link.options)
        self.modules = Modules(self.matches_aim)
        self.places = Places(self.modules)
        self.replayed_place: dict[str, Any] = {}
        self.watched: dict[torch.device, bool] = {}
        self.nans = Nans(self.tell, self.step, lambda: self.pause.cause is not None)
        self.after_graph: Callable[[str, list[Any]], None] = lambda name, outputs: None
        self.recorder: Any = None  # a recorder.Recorder, if the run is recorded
        self.cuda_graphs = CudaGraphs()
        self.within = Within()
        self.has_met_extension = False  # whose function has had a watched tensor, outside any call that is judged
        self.defaults = settings.current(but=settings.STARTS_GPU)
        self.pause = Pause(link, self.aim, self.nans.note_missed_calls)
        self.connect(link)

    def connect(self, link: Link) -> None:
        self.link, self.counters = link, link.counters
        self.checks_all: bool = link.options.all or self.aim.is_set
        self.kinds = Kinds(link)
        self.pause.counters = link.counters
        self.devices: set[torch.device] = set()
        self.process = os.getpid()

    def tell(self, message: messages.Message) -> None:
        if self.process != os.getpid() and not self.link.is_closed:
            self.connect(Link(self.link.folder))
        self.link.tell(message)

    def tell_of_end(self, unseen_graphs: int = 0) -> None:
        self.link.tell(messages.End(unseen_graphs, private.is_compiler_kept_off()))

    def step(self) -> int:
        return int(self.counters[STEP]) + 1

    def count_step(self) -> None:
        self.counters[STEP] += 1
        self.pause.note_step()

    def is_watched(self, device: torch.device) -> bool:
        if device not in self.watched:
            self.watched[device] = self.kinds.is_watched(device)
        return self.watched[device]

    def matches_aim(self, name: str) -> bool:
        globs = self.aim.globs_for(name)
        for glob in globs:
            self.tell(messages.Matched(glob))
        return bool(globs)

    def complete_defaults(self) -> None:
        self.defaults = {**settings.current(), **self.defaults}

    def kind_of(self, known: Operator, args: Any, keywords: Any) -> Kind | None:
        """None for a call that is not watched, or that another stands for."""
        return None if self.within.is_covered else self.any_kind_of(known, args, keywords)

    def any_kind_of(self, known: Operator, args: Any, keywords: Any) -> Kind | None:
        if self.link.is_closed:
            return None
        if self.aim.is_set and not (self.aim.has_step(self.step()) and self.aim.has_call(self.modules.running.call)):
            self.nans.note_missed_calls()
            self.pause.ask()
            return None
        try:
            key = known.key_of(args, keywords)
            if key not in self.kinds.known:
                if self.process != os.getpid():
                    self.connect(Link(self.link.folder))
                with self.link.lock:  # so that no other thread sends a call of this kind before opcheck knows it
                    if key not in self.kinds.known:
                        kind = self.kinds.new_kind(known, args, keywords)
                        self.announce(kind)
                        self.kinds.known[key] = kind
                        if kind is not None and known.has_grown(args):
                            self.pause.note_growth()
                    return self.kinds.known[key]
            return self.kinds.known[key]
        except Exception as error:
            pass_on_if_from_handler(error)
            self.kinds.tell_of_undescribed(known, error)
            return None

    def announce(self, kind: Kind | None) -> None:
        if kind is None or kind.announced:
            return
        self.pause.note_new_kind()
        if kind.device not in self.devices:
            # Not at the import: asking starts the GPU's runtime, before the program has chosen its GPUs or forked.
            self.complete_defaults()
            build = build_facts(kind.device.type == "cpu", self.defaults)
            self.link.tell(messages.NewDevice(str(kind.device), build, device_facts(kind.device)))
            self.devices.add(kind.device)
        self.link.tell(
            messages.NewKind(
                kind.number,
                self.where(),
                kind.name,
                kind.dtype,
                kind.shapes,
                str(kind.device),
                kind.is_graph,
                kind.is_custom,
            )
        )
        kind.announced = True  # last, since a signal handler may raise anywhere

    def where(self) -> dict[str, Any]:
        return {**self.replayed_place, **self.places.current(), "step": self.step()}

    def count(self, kind: Kind) -> None:
        counters = self.counters
        counters[CALLS] += 1
        counters[kind.number] += 1
        if counters[CALLS] >= self.pause.due:
            self.pause.ask()

    def take_back(self, kind: Kind) -> None:
        """A call that raises an error has computed nothing."""
        self.counters[CALLS] -= 1
        self.counters[kind.number] -= 1
        if not kind.is_sampled:
            kind.next_sample = 1

    @contextlib.contextmanager
    def harmless(self, kind: Kind) -> Iterator[None]:
        """Nothing that goes wrong in opcheck reaches the program. An error of the device does, as it would have, and
        so does what a signal handler raises."""
        try:
            with private.unprofiled():
                yield
        except PutOff as reason:
            self.put_off(kind, str(reason))
        except BaseException as error:
            due, kind.next_sample = kind.next_sample, 1  # the next call stands for one that is interrupted
            if not isinstance(error, Exception):
                raise
            told = explain(error)
            kind.next_sample = due
            if told.kind == "device":
                raise
            kind.is_covered = told.kind == "memory"
            self.link.tell(messages.Uncovered(kind.number, told.error[:300]))

    def put_off(self, kind: Kind, reason: str) -> None:
        if not kind.is_sampled:
            self.kinds.put_off(kind, reason)
            if self.cuda_graphs.capturing:  # the hook has to be awake when that is over
                self.pause.note_new_kind()

    def changed_settings(self, is_recurrent: bool = False) -> dict[str, Any]:
        now = settings.current(is_recurrent=is_recurrent)
        return {name: value for name, value in now.items() if value != self.defaults.get(name)}

    def tell_of_error(self, kind: Kind, error: Exception, may_lack_kernel: bool = False) -> None:
        with suppress(Exception):
            told = explain(error, may_lack_kernel)
            if told.kind in ("device", "no-kernels"):
                self.link.tell(messages.DeviceError(kind.number, self.where(), told.error))
