"""Compares a run with a trace as it goes, so that the calls of the first module that departs from it are all judged.

The verdict is not made here, but from the two traces at the end.
"""

from __future__ import annotations

from typing import Any

from ..errors import suppress
from ..tensors import tensors_in
from ..trace.align import chunk_pairs
from ..trace.file import BadTrace, Chunk, Reader, with_values
from ..trace.follow import Follower
from .examiner import Examiner
from .modules import ModuleCall
from .portraits import Portraits
from .replay import replay

BYTES_KEPT = 1 << 28  # of the modules' inputs in one pass
CHUNKS_IN_FOCUS = 12  # three steps


class Against:
    def __init__(self, examiner: Examiner, path: str, dispatch: Any) -> None:
        self.examiner, self.path, self.dispatch = examiner, path, dispatch
        self.waiting: list[tuple[Chunk, bytes]] = []
        self.follower: Follower | None = None
        self.old: list[Chunk] = []  # those of this step that have no partner yet
        self.calls: dict[str, list[ModuleCall]] = {}
        self.kept, self.left = 0, -1  # bytes; and chunks, once a module is in focus

    def keep(self, key: str, call: ModuleCall) -> None:
        size = sum(tensor.numel() * tensor.element_size() for tensor in tensors_in((call.args, call.keywords)))
        if self.left < 0 and self.kept + size <= BYTES_KEPT:
            self.kept += size
            self.calls.setdefault(key, []).append(call)

    def follow(self, portraits: Portraits) -> None:
        waiting, self.waiting = self.waiting, []
        for chunk, summaries in waiting:
            if self.left > 0:
                self.left -= 1
                if not self.left:
                    self.examiner.focus = None
                    self.examiner.pause.holds -= 1
            elif self.left < 0:
                with suppress(BadTrace, LookupError):  # the comparison at the end tells of it
                    self.compare(with_values(chunk, summaries), portraits)
        self.calls, self.kept = {}, 0

    def compare(self, chunk: Chunk, portraits: Portraits) -> None:
        if self.follower is None:
            self.reader = Reader(self.path)
            self.part = self.reader.parts_by_rank()[self.examiner.where().get("rank", 0), 0]
            self.follower = Follower({}, {})
        follower = self.follower
        if follower.step != chunk.step:
            follower.begin(chunk.step)
            self.old = self.reader.chunks(self.part, chunk.step)
            follower.old.learn(self.old)
        follower.new.learn([chunk])
        for old, new in chunk_pairs(self.old, [chunk]):
            level = follower.level
            follower.follow(old, new)
            if follower.sampled or (
                follower.departure and follower.departure.cause == "inputs"
            ):  # an extra call, perhaps
                follower.departure, follower.sampled, follower.level = None, None, level
            else:
                self.old = [each for each in self.old if each is not old]
        if follower.departure is not None:
            self.left = 0 if follower.departure.cause else CHUNKS_IN_FOCUS
            if self.left:
                self.focus_on(follower.departure.module, follower.departure.phase, portraits)

    def focus_on(self, key: str, phase: str, portraits: Portraits) -> None:
        """Its calls are made again where that can do no harm, and its next ones are judged."""
        examiner = self.examiner
        site = None if phase == "optimizer" else portraits.sites.get(key)
        examiner.focus = lambda own: own is site
        examiner.pause.wake_if_free()
        examiner.pause.holds += 1
        place = {name: value for name, value in portraits.facts.get(key, {}).items() if name in ("file", "line")}
        for call in self.calls.get(key, [])[:4] if phase == "forward" else ():
            device = next((tensor.device for tensor in tensors_in((call.args, call.keywords))), None)
            if device is not None:
                with examiner.replaying(place):
                    replay(call, self.dispatch, examiner.modules, device)
