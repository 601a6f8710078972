"""Follows the graphs that Inductor compiles, and has their runs judged as the calls of an operator are."""

from __future__ import annotations

import contextlib
import time
from typing import Any, Callable, Hashable

from .. import messages, patches, private
from ..errors import pass_on_if_from_handler
from ..private.custom import compiles_cuda_graphs
from ..shared import CALLS, IN_FLIGHT
from .cuda_graphs import REPLAY
from .graph_check import Check
from .imports import after_import
from .kinds import Operator, size_class
from .reporter import Reporter
from .traced import Traced
from .within import unseen

MOST_WAITS = 16  # a gradient scaler starts at 2^16, and halves that after each overflow
SECONDS_FOR_CLASSES = 30  # of judging one graph; after them, only a size in a new octave makes a new kind


class CompiledGraph(Operator):
    """It stands among the operators, with a kind for each class of the sizes that are symbols."""

    def __init__(self, reporter: Reporter, traced: Traced) -> None:
        super().__init__(None)
        self.reporter, self.traced = reporter, traced
        self.name = "graph::backward" if traced.is_backward else "graph::forward"
        self.may_make_nan, self.is_graph = False, True
        self.checks, self.seconds = 0, 0.0
        self.may_replay = compiles_cuda_graphs()
        self.replayed: set[int] = set()  # the kinds of which a replay has been checked

    def key_of(self, args: Any, keywords: Any) -> Hashable:
        is_fine = self.seconds < SECONDS_FOR_CLASSES
        return (self, *(size_class(n) if is_fine else (n.bit_length(),) for n in self.traced.dynamic_sizes(args)))

    def run(self, compiled: Callable[[list[Any]], Any], inputs: list[Any]) -> Any:
        """The compiled code empties the list, and may write over what was in it."""
        reporter = self.reporter
        kind = reporter.kind_of(self, inputs, {})
        if kind is None:
            return compiled(inputs)
        reporter.counters[CALLS] += 1
        reporter.counters[kind.number] += 1
        check, replays = None, []
        # Its first run is a warm-up, and the second records the CUDA graph and replays it.
        awaits_replay = self.may_replay and kind.number not in self.replayed and reporter.counters[kind.number] <= 4
        if kind.is_covered and (reporter.checks_all or reporter.kinds.is_due(kind) or awaits_replay):
            with reporter.harmless(kind), reporter.cuda_graphs.held_off(kind.device), unseen(kind.device):
                check = Check(reporter, kind, self.traced, inputs)
        reporter.counters[IN_FLIGHT] = kind.number
        try:
            try:
                log = check.log if check is not None and check.log.names else contextlib.nullcontext()
                with log, reporter.within.changed(graphed=lambda: replays.append(True)):
                    results = compiled(inputs)
            except Exception:
                reporter.take_back(kind)
                raise
            if check is not None:
                with reporter.harmless(kind), reporter.cuda_graphs.held_off(kind.device), unseen(kind.device):
                    check.take(results)
                    reporter.counters[IN_FLIGHT] = 0
                    self.checks += 1
                    start = time.monotonic()
                    check.is_replay = bool(replays) and kind.is_sampled
                    check.is_first_replay = check.is_replay and kind.number not in self.replayed
                    self.replayed.update([kind.number] * len(replays))
                    check.judge(may_wait=self.checks <= MOST_WAITS)
                    self.seconds += time.monotonic() - start
                    kind.is_sampled = True
            elif replays and kind.is_covered and kind.number not in self.replayed:
                self.replayed.add(kind.number)
                reporter.tell(
                    messages.Gap(REPLAY.name, "no replay of a compiled graph was among its runs that were judged")
                )
        except Exception as error:
            reporter.tell_of_error(kind, error)
            raise
        finally:
            reporter.counters[IN_FLIGHT] = 0
        reporter.after_graph(self.name, [results[i] for i in self.traced.visible if i < len(results)])
        return results


class Graphs:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        # Of Dynamo's graphs, those that are followed, whose operators the hook sees one by one, or that came before it.
        self.forward = private.compiled_graphs()
        after_import(private.DYNAMO_GRAPHS, lambda: patches.after_each_eager_graph(self.count))

    def count(self) -> None:
        self.forward += 1

    def start(self) -> None:
        if private.can_follow_inductor():
            patches.around_each_inductor_graph(self.compile)

    def compile(self, module: Any, is_backward: bool, compile_it: Callable[[], Any]) -> Any:
        if private.is_outside_the_program():
            return compile_it()
        traced = None
        try:
            traced = Traced(module, is_backward)
        except Exception as error:
            pass_on_if_from_handler(error)
            name = "graph::backward" if is_backward else "graph::forward"
            self.reporter.link.tell(messages.Gap(name, f"its graph cannot be read ({type(error).__name__})"))
        compiled = compile_it()
        if traced is not None and traced.outputs():
            patches.around_each_run(compiled, CompiledGraph(self.reporter, traced).run)
        self.forward += not is_backward
        return compiled
