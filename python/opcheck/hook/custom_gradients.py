"""The gradients of what has a reference of the user's. A further call with seeded gradients is judged, and stands for the
kernels that the program's backward pass runs there."""

from __future__ import annotations

from typing import Any

from .. import private
from ..private.custom import has_formula, node_name_of
from ..tensors import tensors_in
from .capture import Capture
from .examiner import Examiner
from .kinds import Kind, Operator
from .referenced import ReferencedCapture
from .within import unseen

MARK = "opcheck"  # among the metadata of a node


class Differentiated(Operator):
    """It stands among the operators, so that gradients that cannot be judged are listed although the results are."""

    def __init__(self, known: Operator, names: tuple[str, ...]) -> None:
        super().__init__(None)
        self.known, self.name, self.names, self.is_foreign = known, known.name, names, True

    def key_of(self, args: Any, keywords: Any) -> Any:
        return self, self.known.key_of(args, keywords)


class Gradients:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner = examiner
        self.twins: dict[tuple[Operator, tuple[str, ...]], Differentiated] = {}
        self.lacking: set[int] = set()  # kinds that have no gradient
        self.judged: set[Operator] = set()
        self.node_names: set[str] = set()  # of operators, below whose nodes the hook runs

    def kind_for(self, known: Operator, kind: Kind, wanted: list[str], args: Any, keywords: Any) -> Kind | None:
        """Before the call. Its first one has to be copied."""
        if not wanted:
            return None
        twin = self.twins.setdefault((known, tuple(wanted)), Differentiated(known, tuple(wanted)))
        own = self.examiner.kind_of(twin, args, keywords)
        if own is None or own.number in self.lacking:
            return None
        if own.is_covered and not own.is_sampled:
            kind.next_sample = 1
        return own

    def judge(self, known: Operator, kind: Kind, capture: Capture | None, wanted: list[str], result: Any) -> None:
        examiner = self.examiner
        is_function = known.operator is None
        has_none = (
            not any(t.requires_grad for t in tensors_in(result)) if is_function else not has_formula(known.operator)
        )
        if has_none:
            self.lacking.add(kind.number)
            return
        examiner.count(kind)
        if not isinstance(capture, ReferencedCapture):
            examiner.put_off(kind, "its gradients could not be judged")
        elif kind.is_covered and (not kind.is_sampled or examiner.checks_all or examiner.kinds.is_due(kind)):
            with examiner.harmless(kind), examiner.cuda_graphs.held_off(kind.device), unseen(kind.device):
                with examiner.within.changed(is_covered=True, observers=(), inside=None):
                    further = capture.with_gradients(wanted)
                if further is None:
                    self.lacking.add(kind.number)
                    return examiner.take_back(kind)
                examiner.send(kind, further, False, None)
                kind.is_sampled, kind.next_sample = True, max(kind.next_sample, 2)
                self.judged.add(known)
        return None

    def mark(self, known: Operator, result: Any, first_node: int) -> None:
        """The nodes that the call has made."""
        if known not in self.judged:
            return
        if known.operator is not None:
            self.node_names.add(node_name_of(known.operator))
        nodes = [tensor.grad_fn for tensor in tensors_in(result)]
        while nodes:
            node = nodes.pop()
            if node is not None and first_node <= private.number_of(node) < 2**63 and MARK not in node.metadata:
                node.metadata[MARK] = True
                nodes += [following for following, _ in node.next_functions]

    def stand_for_this_call(self) -> bool:
        node = private.running_node() if self.judged else None
        return node is not None and (MARK in node.metadata or node.name() in self.node_names)
