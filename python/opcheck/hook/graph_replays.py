"""The replays of CUDA graphs, in which the hook sees no call. Where the captured code is known, it runs eagerly on the
same inputs just before a replay, and the two are compared. The captured calls alone would repeat a stale pointer."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Callable

import torch

from .. import messages, private
from ..errors import NotCovered, explain
from ..limits.arithmetic import typical, unit
from ..oracle.drift import coarsest_of
from ..oracle.estimator import change_between
from ..patches import custom
from ..private.custom import has_gradient_hooks, has_hooks, saving_plainly
from ..tensors import copied, is_inexact, mapped, on_host, tensors_in
from .capture import is_plain
from .cuda_graphs import REPLAY
from .custom_calls import Customs, Way
from .imports import after_import
from .journal import FILLING, GivenUp, Journal, Saved, keeping_state
from .kinds import Kind, Operator
from .screen import tensors_of
from .within import apart

FIRST_CHECKS = 4  # replays of a graph. After them come the powers of two, and those with tensors at new addresses
ADDRESSES_EACH = 16
FILLINGS = (0.0, FILLING)  # of what two eager runs allocate, so that what they never write differs
# The same kernels run, but a library may choose another order of adding. A share of an element and of a typical one.
FINE, COARSE = 2.0**-9, 2.0**-5
UNKNOWN = "its code is not known, so it cannot be run eagerly"


@dataclasses.dataclass
class Eager:
    outputs: list[torch.Tensor]  # with their gradients' graph
    values: list[torch.Tensor]  # of those, and then of what it has written
    written: list[Saved]
    draws: bool


def difference(actual: list[Any], first: list[Any], second: list[Any]) -> tuple[str, str]:
    """A symptom and its words, or nothing. Where two eager runs differ, anything is right. Raises NotCovered."""
    if [tensor.shape for tensor in actual] != [tensor.shape for tensor in first]:
        return "wrong-shape", "the replay gives tensors of other shapes than an eager run"
    share = FINE if unit(coarsest_of(t.dtype for t in first)) <= unit(torch.float32) else COARSE
    count = judged = 0
    for tensors in zip(actual, first, second):
        wide = torch.complex128 if tensors[0].is_complex() else torch.float64 if is_inexact(tensors[0]) else None
        given, due, again = (on_host(tensor).to(wide or tensor.dtype) for tensor in tensors)
        limit = (due.abs().nan_to_num(0.0, 0.0) + typical(due)) * share if wide else torch.zeros(())
        is_steady = change_between(again, due) <= limit / 4
        wrong = int(((change_between(given, due) > limit) & is_steady).sum())
        if wrong and 2 * int(is_steady.sum()) >= due.numel():
            many = "most" if 2 * wrong > due.numel() else "some"
            return "wrong-values", f"{many} elements of a tensor differ from an eager run's on the same inputs"
        count, judged = count + due.numel(), judged + (0 if wrong else int(is_steady.sum()))
        if wrong:
            raise NotCovered("two eager runs of its code differ")
    if not judged:
        raise NotCovered("two eager runs of its code differ" if count else "its code gives no tensor")
    return "", ""


class Graphed:
    """One call of something that may replay a graph of `eager`."""

    def __init__(self, eager: Any, module: Any, args: Any, keywords: Any, copies_arguments: bool) -> None:
        self.copies_arguments = copies_arguments  # so that a replay's writes do not reach the caller's
        self.eager, self.module, self.args, self.keywords = eager, module, args, keywords
        self.with_gradients, self.is_inference = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        self.kind: Kind | None = None
        self.runs: list[Eager] = []
        self.leaves: list[torch.Tensor] = []  # what stands for its arguments in the first run


class Replays:
    def __init__(self, customs: Customs) -> None:
        self.customs, self.examiner, self.within = customs, customs.examiner, customs.within
        self.addresses: dict[int, set[Any]] = {}  # by the kind

    def start(self) -> None:
        custom.around_each_replay(self.replay)
        custom.around_each_graphed_callable(functools.partial(self.call, True))
        after_import(custom.ENGINE_GRAPHS, lambda: custom.around_each_engine_call(functools.partial(self.call, False)))

    def replay(self, graph: Any, replay: Callable[[], Any]) -> Any:
        examiner, graphed = self.examiner, self.within.graphed
        if callable(graphed):  # a compiled graph, which is judged with its replays
            graphed()
            return replay()
        kind = examiner.kind_of(REPLAY, (graph,), {"device": torch.device("cuda")})
        if kind is None:
            return replay()
        examiner.count(kind)
        node = private.running_node()
        pending = node.metadata.pop(self, None) if node is not None else None
        if pending is not None:
            pending.append(kind)
        elif graphed is None or graphed.kind is not None:
            examiner.put_off(kind, UNKNOWN)
        elif kind.is_covered and self.is_due(kind, graphed):
            graphed.kind = kind
            with examiner.harmless(kind):
                graphed.runs = [self.run_eagerly(graphed, kind, filling) for filling in FILLINGS]
        return replay()

    def is_due(self, kind: Kind, graphed: Graphed) -> bool:
        calls, seen = self.examiner.counters[kind.number], self.addresses.setdefault(kind.number, set())
        with private.without_torch_functions():
            addresses = tuple(t.data_ptr() for t in tensors_in((graphed.args, graphed.keywords)) if is_plain(t))
        is_new = addresses not in seen and len(seen) < ADDRESSES_EACH
        seen.update([addresses] * is_new)
        return is_new or calls <= FIRST_CHECKS or not calls & (calls - 1) or self.examiner.checks_all

    def is_harmless(self, known: Operator, device: torch.device) -> bool:
        """Whether its arguments are all that it changes."""
        if known.operator is not None and not private.is_kernel(known.operator):
            return False
        if known.is_custom and known not in self.customs.met:
            self.customs.meet(known)
        is_opaque = known.is_custom and self.customs.way_of(known, device) in (Way.OPAQUE, Way.MISFIT)
        return not (is_opaque or known.record.is_collective)

    def run_eagerly(self, graphed: Graphed, kind: Kind, filling: float) -> Eager:
        """The first run's calls are judged as any others."""
        examiner, is_first = self.examiner, filling == FILLINGS[0]
        if examiner.has_met_extension:
            raise NotCovered("the program calls an extension, whose writes could not be undone after an eager run")
        owner = getattr(graphed.eager, "__self__", graphed.eager)
        if isinstance(owner, torch.nn.Module) and any(has_hooks(part) for part in list(owner.modules())[1:]):
            raise NotCovered("its modules have hooks, which an eager run would call and a replay does not")
        examiner.pause.wake_if_free()
        if examiner.pause.cause is not None:
            raise NotCovered("the hook could not wake for an eager run")
        journal = Journal(filling, lambda known: self.is_harmless(known, kind.device))

        def leaf(value: Any) -> Any:
            is_leaf = isinstance(value, torch.Tensor) and value.requires_grad and graphed.with_gradients
            value = value.detach().requires_grad_() if is_leaf else value
            graphed.leaves += [value] * is_first
            return value

        args = mapped(graphed.args, leaf) if graphed.with_gradients else graphed.args
        try:
            with examiner.pause.held(), torch.random.fork_rng([kind.device]), keeping_state(graphed.eager):
                observed = self.within.changed(journal, graphed=None, is_covered=not is_first)
                with observed, torch.set_grad_enabled(graphed.with_gradients and is_first), saving_plainly():
                    own = mapped(args, copied) if graphed.copies_arguments else args
                    outputs = tensors_of(graphed.eager(*own, **graphed.keywords))
                with apart():
                    values = [tensor.detach().clone() for tensor in outputs]
        except GivenUp as reason:
            raise NotCovered(f"it cannot be run eagerly: {reason}") from None
        except Exception as error:
            if explain(error).kind in ("device", "memory"):
                raise
            raise NotCovered(f"its code raises {type(error).__name__} when it is run eagerly") from None
        finally:
            with apart():
                written = journal.undo()
        values += [now for _, now in written.values()]
        return Eager(outputs, values, [saved for saved, _ in written.values()], journal.draws)

    def call(self, copies: bool, call: Callable[..., Any], eager: Any, module: Any, args: Any, keywords: Any) -> Any:
        graphed = Graphed(eager, module, args, keywords, copies)
        with self.within.changed(graphed=graphed):
            result = call(*args, **keywords)
        if graphed.kind is not None and graphed.runs:
            first, second = graphed.runs
            with apart(), self.examiner.harmless(graphed.kind):
                outputs = tensors_of(result)
                actual = [*outputs, *(saved.now() for saved in first.written)]
                self.conclude(graphed.kind, difference(actual, first.values, second.values), first.draws)
                self.expect_gradients(graphed, outputs)
        return result

    def conclude(self, kind: Kind, found: tuple[str, str], draws: bool) -> None:
        examiner, (symptom, reason) = self.examiner, found
        if symptom and draws:
            raise NotCovered("it draws other random numbers than an eager run")
        where, kind.is_sampled = examiner.where(), True
        examiner.tell(
            messages.Wrong(kind.number, where, symptom, reason, True) if symptom else messages.Right(kind.number, where)
        )

    def expect_gradients(self, graphed: Graphed, outputs: list[torch.Tensor]) -> None:
        """make_graphed_callables has a second graph, behind one node whose inputs are the arguments and the parameters."""
        node = next((tensor.grad_fn for tensor in outputs if tensor.grad_fn is not None), None)
        if node is None:
            return
        sources = [*graphed.leaves, *(graphed.module.parameters() if graphed.module is not None else ())]
        sources = [source for source in sources if isinstance(source, torch.Tensor)]
        kinds: list[Kind] = []
        node.metadata[self] = kinds
        first, draws = graphed.runs[0].outputs, graphed.runs[0].draws
        node.register_hook(functools.partial(self.check_gradients, kinds, first, sources, draws))

    def check_gradients(self, kinds: list[Kind], outputs: list[Any], sources: list[Any], draws: bool, given: Any, incoming: Any) -> None:  # fmt: skip
        for kind in [kinds.pop()] if kinds else []:
            with apart(), self.examiner.harmless(kind), self.within.changed(is_covered=True):
                if len(given) != len(sources):
                    raise NotCovered("its gradients cannot be told from each other")
                if any(map(has_gradient_hooks, sources)):
                    raise NotCovered("its parameters have hooks, which an eager backward pass would call again")
                pairs = [(t, g) for t, g in zip(outputs, incoming) if t.requires_grad and g is not None]
                wanted = [(t, g) for t, g in zip(sources, given) if t.requires_grad and g is not None]
                with torch.autograd.set_multithreading_enabled(False):
                    made, incoming = zip(*pairs)
                    found = torch.autograd.grad(made, [t for t, _ in wanted], incoming, allow_unused=True)
                due = [torch.zeros_like(g) if own is None else own for own, (_, g) in zip(found, wanted)]
                self.conclude(kind, difference([g for _, g in wanted], due, due), draws)
        outputs.clear()
