"""The dispatch mode: it counts every call, and makes it."""

from __future__ import annotations

import atexit
import os
import threading
from typing import Any

import torch

from .. import patches, private
from ..errors import suppress
from ..messages import Gap
from ..patches.undoing import later
from ..shared import IN_FLIGHT
from ..tensors import tensors_in
from .collectives import Collectives
from .custom_calls import operator_run
from .examiner import Examiner
from .functions import Functions
from .graph_replays import Replays
from .graphs import Graphs
from .imports import after_import, forget_imports
from .kinds import Operator
from .launches import Launches
from .link import Link
from .passes import Passes

RUNNING: list[Watcher] = []


def in_forked_child() -> None:
    for watcher in RUNNING:
        watcher.leave_parent()


os.register_at_fork(after_in_child=in_forked_child)


class Watcher(Examiner, private.WatchingMode):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        if link.options.record:
            from .recorder import Recorder  # not every Python has SQLite

            self.recorder = Recorder(self, self.__torch_dispatch__)
        self.functions = Functions(self)
        self.gradients = self.functions.customs.gradients
        self.passes = Passes(self, self.__torch_dispatch__, self.gradients)
        self.after_graph = self.passes.after_graph
        self.graphs = Graphs(self)
        self.collectives = Collectives(self)

    def start(self) -> None:
        patches.on_each_mode(self.pause.wake)
        patches.after_each_inference_mode(self.pause.settle)
        later(private.on_each_gpu_start(self.pause.note_device_start))
        patches.construct_subclasses_unseen(self.pause.wake)
        patches.around_each_thread(self.again)
        patches.before_each_blas_choice(self.complete_defaults)
        self.passes.start()
        Launches(self, self.gradients).start()
        Replays(self.functions.customs).start()
        patches.around_each_capture(self.cuda_graphs.begin, self.cuda_graphs.end)
        RUNNING.append(self)
        atexit.register(self.finish)
        after_import(private.INDUCTOR, self.graphs.start)
        self.collectives.start()
        self.functions.start()
        self.__enter__()

    def stop(self) -> None:
        """At the end of a block. A thread that has started in it keeps the mode, which hands its calls to any later block."""
        RUNNING.remove(self)
        atexit.unregister(self.finish)
        try:
            self.finish()
        finally:
            self.__exit__(None, None, None)
            forget_imports()
            self.link.close()
            self.kinds.known.clear()
            self.watched.clear()

    def leave_parent(self) -> None:
        """The child connects at its first call, since most never make one."""
        self.link.broken = True
        self.link.lock = threading.RLock()
        self.link.socket.close()
        self.counters = memoryview(bytearray(self.counters.nbytes)).cast("q")
        self.pause.restart(self.counters)
        private.turn_modes(True)
        self.kinds.known.clear()
        self.screen.waiting.flags.clear()
        self.cuda_graphs.leave_parent()
        self.collectives.leave_parent()

    def finish(self) -> None:
        self.pause.finish()
        with suppress(Exception):  # the device has failed
            self.screen.settle()
        if self.recorder is not None:
            self.recorder.finish()
        self.collectives.finish()
        self.functions.finish()
        self.tell_of_end(max(private.compiled_graphs() - self.graphs.forward, 0))

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if self.link.is_closed and RUNNING and RUNNING[-1] is not self:
            return RUNNING[-1].__torch_dispatch__(operator, types, args, keywords)
        if private.modes_beneath():
            return operator(*args, **keywords)  # it is being traced, and so would opcheck's own calls be
        if types and any(map(private.handles_calls, types)):
            return NotImplemented  # a subclass goes first, and the calls that it makes come back here
        if torch.overrides.has_torch_function(args):  # it has had the call, and would take ours for the program's
            with private.without_torch_functions():
                return self.__torch_dispatch__(operator, (), args, keywords)
        known = self.kinds.operators.get(operator) or self.kinds.add_operator(operator)
        args = known.with_tensors(args)
        if private.is_jit_tracing() and private.is_kernel(operator):  # it would record even a look at a shape
            return private.run_with_jit_tracer(operator, args, keywords)
        if self.gradients.waiting:
            self.gradients.attach_waiting()
        observers = self.within.observers
        if known.record.is_collective:
            for observer in observers:
                observer.before(known, args, keywords)
            result = self.collectives.run(known, args, keywords)
            for observer in observers:
                observer.on_collective(args, result)
            return result
        if known.record.is_wrapper and not hasattr(operator, "redispatch"):
            self.tell(Gap(known.name, "its inner calls can be seen only from PyTorch 2.4 on"))
        elif known.record.is_wrapper:
            with self.again(), self.within.changed(inside=None):
                return private.run_kernel(operator, list(tensors_in((args, keywords))), args, keywords)
        if known.is_composite:  # under inference_mode they come here whole
            with self.again():
                return private.call_with_keys(known.inner_keys, lambda: private.decompose(operator, args, keywords))
        if torch.is_grad_enabled():
            self.places.remember_forward(known.plain_name)
        for observer in observers:
            observer.before(known, args, keywords)
        if known.is_custom:
            result = self.functions.customs.call(known, args, keywords, operator_run(known, args, keywords, self))
        else:
            result = self.make(known, args, keywords)
        for observer in observers:
            observer.after(known, args, keywords, result)
        if self.recorder is not None and known.computes:
            self.recorder.note_call(known, args, keywords, result)
        return result

    def make(self, known: Operator, args: Any, keywords: Any) -> Any:
        """A call of one of PyTorch's own operators."""
        kind = self.kind_of(known, args, keywords) if known.computes else None
        if known.writes_list:
            private.count_write(args[0])
        if kind is None:
            if known.computes and not self.within.is_covered:
                self.pause.note_unwatched_call()
            return known.operator(*args, **keywords)
        self.count(kind)
        plan = self.before(known, kind, args, keywords)
        self.counters[IN_FLIGHT] = kind.number
        try:
            try:
                result = known.operator(*args, **keywords)
            except Exception:
                self.take_back(kind)
                raise
            self.after(known, kind, plan, args, keywords, result)
        except Exception as error:
            self.tell_of_error(kind, error, known.record.may_lack_kernel)
            raise
        finally:
            self.counters[IN_FLIGHT] = 0
        return result
