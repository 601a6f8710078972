"""The gradients of what has a reference of the user's. As the program's backward pass gets to such a call, a further one
is judged, with seeded gradients for the same results and in the same layout. It stands for the kernels that run there."""

from __future__ import annotations

import collections
import dataclasses
import functools
from typing import Any

import torch

from .. import messages, private
from ..calls import CPU, labelled
from ..errors import NotCovered, suppress
from ..private.custom import has_formula, node_name_of
from ..tensors import is_inexact, tensors_in
from .capture import Capture, is_plain
from .examiner import Examiner
from .journal import undone
from .kinds import Kind, Operator
from .referenced import ReferencedCapture
from .within import apart, unseen

MARK = "opcheck"  # among the metadata of a node
BYTES_KEPT = 1 << 28  # of the host's copies of calls, for gradients that come in a new layout
SEVERED = (
    "the program trains, and a result lacks the gradient that its reference has; if that is meant, detach it there"
)
TRIES = 4
PATIENCE = 16  # further calls, within which autograd gives an operator's results their node


class Differentiated(Operator):
    """It stands among the operators, so that gradients that cannot be judged are listed although the results are."""

    def __init__(self, known: Operator, names: tuple[str, ...]) -> None:
        super().__init__(None)
        self.known, self.name, self.names, self.is_foreign = known, known.name, names, True

    def key_of(self, args: Any, keywords: Any) -> Any:
        return self, self.known.key_of(args, keywords)


@dataclasses.dataclass
class Forward:
    """A call whose gradients may come. It holds none of the program's tensors."""

    known: Operator
    kind: Kind  # of its gradients
    own_kind: Kind
    wanted: list[str]
    first_node: int
    is_due_a_node: bool  # or else a Function around it gives it one
    capture: ReferencedCapture | None = None
    patience: int = PATIENCE


class Gradients:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner = examiner
        self.twins: dict[tuple[Operator, tuple[str, ...]], Differentiated] = {}
        self.kept: collections.OrderedDict[int, ReferencedCapture] = collections.OrderedDict()  # by the kind
        self.layouts: collections.defaultdict[int, set[Any]] = collections.defaultdict(set)  # that were judged
        self.asked: collections.Counter[int] = collections.Counter()  # for a copy
        self.waiting: collections.deque[tuple[Forward, Any]] = collections.deque()  # with their results
        self.judged: set[Operator] = set()
        self.severed: dict[Operator, bool] = {}  # functions that lack a gradient, and whether that has been told
        self.probed: set[int] = set()  # the kinds in which that was looked for
        self.node_names: set[str] = set()  # of operators, below whose nodes the hook runs

    def forward(self, known: Operator, kind: Kind, args: Any, keywords: Any, has_grad_on: bool) -> Forward | None:
        """Before the call. Its first one has to be copied."""
        given = [pair for name, value in known.arguments(args, keywords).items() for pair in tensors_of(value, name)]
        wanted = [label for label, tensor in given if tensor.requires_grad]
        if not wanted or (known.operator is not None and not has_formula(known.operator)):
            return None
        twin = self.twins.setdefault((known, tuple(wanted)), Differentiated(known, tuple(wanted)))
        own = self.examiner.kind_of(twin, args, keywords)
        if own is None:
            return None
        if own.is_covered and own.number not in self.kept and not own.is_sampled:
            kind.next_sample = 1 if self.asked[own.number] < TRIES else kind.next_sample
            self.asked[own.number] += 1
        return Forward(known, own, kind, wanted, private.next_node_number(), has_grad_on and known.operator is None)

    def expect(self, forward: Forward, capture: Capture | None, arguments: dict[str, Any], result: Any) -> None:
        """After the call."""
        if isinstance(capture, ReferencedCapture) and forward.own_kind.is_sampled:
            with self.examiner.harmless(forward.kind):
                forward.capture = self.kept[forward.kind.number] = capture.detached()
            while len(self.kept) > 1 and sum(each.size() for each in self.kept.values()) > BYTES_KEPT:
                self.kept.popitem(last=False)
        outputs = list(tensors_of(result, "result"))
        if forward.known.operator is not None and not any(tensor.requires_grad for _, tensor in outputs):
            self.waiting.append((forward, outputs))
            return
        outputs += [pair for name, value in arguments.items() for pair in tensors_of(value, name)]
        with_nodes = [(label, t) for label, t in outputs if is_made_since(t.grad_fn, forward.first_node)]
        self.attach(forward, with_nodes)
        if forward.is_due_a_node and forward.known not in self.severed:
            self.look_for_severed(forward, capture, outputs)

    def look_for_severed(
        self, forward: Forward, capture: Capture | None, outputs: list[tuple[str, torch.Tensor]]
    ) -> None:
        """Without a copy of its own, a kind's first call takes that of one without gradients, as in a checkpoint."""
        copy = capture or (None if forward.kind.number in self.probed else self.kept.get(forward.kind.number))
        if not isinstance(copy, ReferencedCapture):
            return
        self.probed.add(forward.kind.number)
        given = {id(t) for label, t in outputs if label in forward.wanted and (t.is_leaf or label not in copy.writes)}
        labels = [
            label
            for label, t in outputs
            if label in copy.outputs
            and is_inexact(t)
            and id(t) not in given
            and not is_made_since(t.grad_fn, forward.first_node)
        ]
        is_severed = bool(labels)
        with suppress(Exception), unseen(CPU):
            is_severed = is_severed and copy.is_differentiable(forward.wanted, labels)
        if is_severed:
            self.severed[forward.known] = False

    def tell_of_severed(self) -> None:
        """After a backward pass, since a kernel for inference needs no gradient."""
        for known in [known for known, is_told in self.severed.items() if not is_told]:
            self.severed[known] = True
            self.examiner.tell(messages.Gap(known.name, SEVERED))

    def attach_waiting(self) -> None:
        for _ in range(len(self.waiting)):
            forward, outputs = self.waiting.popleft()
            forward.patience -= 1
            with private.without_torch_functions():
                found = [(label, tensor) for label, tensor in outputs if tensor.grad_fn is not None]
                self.attach(forward, found)
            if forward.patience and not found:
                self.waiting.append((forward, outputs))

    def attach(self, forward: Forward, outputs: list[tuple[str, torch.Tensor]]) -> None:
        slots = collections.defaultdict(list)
        for label, tensor in outputs:
            slots[tensor.grad_fn].append((label, tensor.output_nr))
        for node, own in slots.items():
            node.register_prehook(functools.partial(self.on_gradients, forward, own))

    def on_gradients(self, forward: Forward, slots: list[tuple[str, int]], gradients: Any) -> None:
        examiner, kind = self.examiner, forward.kind
        if private.is_outside_the_program() or private.is_transforming() or examiner.within.is_covered:
            return
        with apart():
            given = {label: gradients[slot] for label, slot in slots if gradients[slot] is not None}
            if not given or not all(map(is_plain, given.values())):
                return
            strides = {label: None if g.is_contiguous() else g.stride() for label, g in given.items()}
            layout = tuple((label, each and order_of(each)) for label, each in strides.items())
            examiner.count(kind)
            is_due = forward.capture is not None and (examiner.checks_all or examiner.kinds.is_due(kind))
            if examiner.cuda_graphs.capturing:
                examiner.put_off(kind, "it is captured in a CUDA graph")
            elif kind.is_covered and (is_due or layout not in self.layouts[kind.number]):
                with examiner.harmless(kind):
                    self.judge(forward, strides)
                    self.layouts[kind.number].add(layout)
            if layout in self.layouts[kind.number]:
                self.mark(forward.known, [private.running_node()], forward.first_node)

    def judge(self, forward: Forward, strides: dict[str, Any]) -> None:
        examiner, kind = self.examiner, forward.kind
        capture = forward.capture or self.kept.get(kind.number)
        if capture is None:
            raise NotCovered("no copy of the call was at hand as its gradients came")
        with examiner.cuda_graphs.held_off(kind.device), unseen(kind.device):
            with undone(examiner.kinds, examiner.within):
                further = capture.with_gradients(forward.wanted, strides)
            examiner.send(kind, further, False, None)
        kind.is_sampled, kind.next_sample = True, max(kind.next_sample, 2)
        self.judged.add(forward.known)

    def mark(self, known: Operator, nodes: list[Any], first_node: int) -> None:
        """The nodes that a call has made, from its last ones."""
        if known not in self.judged:
            return
        if known.operator is not None:
            self.node_names.add(node_name_of(known.operator))
        while nodes:
            node = nodes.pop()
            if is_made_since(node, first_node) and MARK not in node.metadata:
                node.metadata[MARK] = True
                nodes += [following for following, _ in node.next_functions]

    def stand_for_this_call(self) -> bool:
        node = private.running_node() if self.judged else None
        return node is not None and (MARK in node.metadata or node.name() in self.node_names)


private.hide_from_dynamo(Gradients.on_gradients)


def tensors_of(value: Any, label: str) -> list[tuple[str, torch.Tensor]]:
    has_some = isinstance(value, dict) or next(tensors_in(value), None) is not None
    return list(labelled(value, label)) if has_some else []


def is_made_since(node: Any, first_node: int) -> bool:
    return node is not None and first_node <= private.number_of(node) < 2**63


def order_of(strides: tuple[int, ...]) -> tuple[int, ...]:
    """What is the same for all sizes."""
    return tuple(stride if stride < 2 else 2 + sorted(strides).index(stride) for stride in strides)
