"""Finds out who made a NaN that the screen has found, unless a call was seen to make it."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..messages import Fields
from .examiner import Examiner
from .modules import ModuleCall
from .nans import holds_infinity, holds_nan
from .replay import Dispatch, Replayed, replay
from .screen import screened_part, tensors_of

REPLAYS = 16  # for one module's output. The making of any further NaN there is unjudged


def readable(values: Any) -> list[torch.Tensor]:
    return [part for part in map(screened_part, tensors_of(values)) if part is not None]


def inputs_of(call: ModuleCall) -> list[torch.Tensor]:
    return readable((call.args, call.keywords))


class Inquiry:
    """A NaN is news wherever there was none the last time."""

    def __init__(self, examiner: Examiner, dispatch: Dispatch) -> None:
        self.examiner, self.nans, self.dispatch = examiner, examiner.nans, dispatch
        self.misses_before = 0  # this pass
        self.has_spread = self.had_spread = False  # one has reached an output in this pass, and in the one before
        self.spoiled: set[str] = set()  # "loss" and "gradient", for as long as those have one

    def begin_pass(self) -> None:
        self.misses_before, self.had_spread, self.has_spread = self.nans.misses, self.has_spread, False

    def is_explained(self) -> bool:
        """Whether a NaN has been judged, and no call has gone by unseen since then or in this pass."""
        nans = self.nans
        return nans.made > nans.made_when_missed and nans.misses == self.misses_before and not nans.is_paused()

    def for_later(self, seen_as: str) -> Callable[[bool, str, Fields], None]:
        """For a loss, gradients or a graph's outputs as they are now. It is told later whether they had a NaN."""
        examiner, nans = self.examiner, self.nans
        is_explained, made, step = self.has_spread or self.is_explained(), nans.made, examiner.step()
        where = examiner.where() if seen_as == "loss" else {}  # on a GPU, the answer comes at a later line

        def conclude(has_nan: bool, op: str, place: Fields) -> None:
            if not has_nan:
                return self.spoiled.discard(seen_as)
            if not (is_explained or self.spoiled or nans.made > made):
                nans.tell_of_unjudged(op, {**(where or examiner.where()), **place, "step": step}, seen_as)
            return self.spoiled.add(seen_as)

        return conclude

    def on_output(self, call: ModuleCall, outputs: list[torch.Tensor], is_as_it_was: Callable[[], bool]) -> None:
        site = call.site
        if not (site.has_nan or self.is_explained()):
            self.look_into(call, outputs, is_as_it_was)
        site.has_nan = self.has_spread = True

    def look_into(self, call: ModuleCall, outputs: list[torch.Tensor], is_as_it_was: Callable[[], bool]) -> None:
        """It was made in the innermost module that was given none."""
        examiner, nans = self.examiner, self.nans
        calls = call.outwards()
        clean = [each for each in calls if not holds_nan(inputs_of(each))]
        maker = clean[0] if clean else calls[-1]
        where = {**examiner.where(), "module": maker.site.name}
        is_known = bool(self.has_spread or self.had_spread or self.spoiled)
        if self.has_spread and maker is not call:
            return
        if not clean:
            if not (is_known or nans.comes_with_data):
                nans.tell_of_given(maker.site.type_name, where, inputs_of(maker))
            return
        if holds_nan(readable(list(call.module.parameters()))):
            if not is_known:
                nans.tell_of_unjudged(call.site.type_name, {**where, "module": call.site.name}, "parameter")
            return
        examiner.pause.interrupt()
        call.site.replays += 1
        for each in calls:  # one that has not returned yet is most likely under the same autocast
            each.autocast = call.autocast if each.autocast is None else each.autocast
        finite = next((each for each in clean if not holds_infinity(inputs_of(each))), maker)
        is_gone, made = False, nans.made
        may_replay = call.site.replays <= REPLAYS and examiner.aim.has_step(examiner.step())
        for each in dict.fromkeys([finite, maker]) if may_replay else ():
            with examiner.replaying(where):
                replayed = replay(each, self.dispatch, examiner.modules, readable(outputs)[0].device)
            is_gone = replayed is not None and not holds_nan(readable(replayed.result))
            # Of a run that was given up, the NaN may be one that the model always makes, and masks later.
            if nans.made > made and not is_gone and (replayed is not None or made == 0):
                return
            if replayed and is_gone and each is call and is_as_it_was() and self.blame(replayed, outputs, where):
                return
        nans.tell_of_unjudged(maker.site.type_name, where, "passing" if is_gone else "output")

    def blame(self, replayed: Replayed, outputs: list[torch.Tensor], where: Fields) -> bool:
        """If one call gave the module's output, that output is judged as the call's."""
        if replayed.only_call is None or len(outputs) != 1 or not isinstance(replayed.result, torch.Tensor):
            return False
        operator, args, keywords, result = replayed.only_call
        given, made = tensors_of(result)[0], self.nans.made
        if given.data_ptr() != replayed.result.data_ptr() or given.numel() != replayed.result.numel():
            return False
        if (replayed.result.shape, replayed.result.dtype) != (outputs[0].shape, outputs[0].dtype):
            return False
        replayed.result.copy_(outputs[0])
        with self.examiner.replaying(where):
            self.examiner.examine_afterwards(operator, args, keywords, result)
        return self.nans.made > made
