"""Which gradients a call of `check` has, and what is wrong with them whatever their values are."""

from __future__ import annotations

import contextlib
from typing import Callable, Collection

import torch

from .. import private
from ..calls import Outputs
from ..errors import FunctionFailed, Lacking, Misfit, NotCovered, explain
from ..gradients import seeded_gradient
from ..hook.referenced import ReferencedCapture
from ..private.custom import OVERWRITTEN, with_autograd
from ..tensors import is_inexact

NO_GRADIENT = "its results have no gradient"


def strides_of(tensor: torch.Tensor, layout: str) -> tuple[int, ...] | None:
    if layout == "contiguous" or tensor.dim() == 0:
        return None
    transposed = torch.empty(tensor.shape[::-1], device="meta").stride()[::-1]
    return (0,) * tensor.dim() if layout == "expanded" else tuple(transposed)


def results_of(capture: ReferencedCapture, operands: Outputs) -> Outputs:
    call = capture.as_call()
    return call.run(lambda **arguments: capture.subject.make(arguments), operands, capture.first_device())


def operands_for(capture: ReferencedCapture, names: list[str]) -> tuple[Outputs, list[torch.Tensor]]:
    """Copies, and the leaves behind those that are named. Autograd lets no call write to a leaf."""
    operands = {name: capture.laid_out(name) for name in capture.operands}
    leaves = {name: operands[name].clone().requires_grad_() for name in names}
    for name, leaf in leaves.items():
        operands[name].copy_(leaf)
    return operands, list(leaves.values())


def reference_differentiates(capture: ReferencedCapture, names: list[str], labels: list[str]) -> bool:
    try:
        return capture.is_differentiable(names, labels)
    except RuntimeError as error:
        raise NotCovered(f"its reference cannot be differentiated ({explain(error).error})") from None


def updated_in_place(capture: ReferencedCapture, names: list[str]) -> list[str]:
    """Those of the written operands whose old values get a gradient. Any other is a buffer for a result."""
    written = [name for name in names if name in capture.writes]
    if not written:
        return []
    operands, leaves = operands_for(capture, names)
    before = {name: operands[name].grad_fn for name in written}
    try:
        results_of(capture, operands)
    except (Lacking, FunctionFailed):  # as `out=` refuses a tensor that has a gradient
        return []
    recorded = [name for name in written if operands[name].grad_fn is not before[name]]
    try:
        torch.autograd.grad([operands[name].abs().sum() for name in recorded], leaves, allow_unused=True)
    except Exception as error:  # the call that is judged meets any other again
        if OVERWRITTEN in str(error):  # it is meant for inference
            return []
    return [name for name in recorded if reference_differentiates(capture, [name], list(capture.outputs))]


def writes_to_incoming(sources: list[torch.Tensor], leaves: list[torch.Tensor]) -> bool:
    incoming = [seeded_gradient(source, 0) for source in sources]
    with contextlib.suppress(Exception):  # the call that is judged meets it again
        torch.autograd.grad(sources, leaves, incoming, allow_unused=True)
    return not all(torch.equal(given, seeded_gradient(given, 0)) for given in incoming)


class Backward:
    def __init__(self, meaning: Callable[[Exception], Exception]) -> None:
        """`meaning` gives what to raise for an exception of a backward pass."""
        self.meaning = meaning
        self.has_gradients = False  # on any input so far
        self.has_parameters = False  # trainable tensors that are no arguments

    def capture(self, forward: ReferencedCapture, layout: str, frozen: Collection[int]) -> ReferencedCapture:
        """With the gradients of its operands, but for those with the numbers in `frozen`."""
        names = [name for i, (name, t) in enumerate(forward.operands.items()) if is_inexact(t) and i not in frozen]
        with with_autograd():
            updated = updated_in_place(forward, names)
            names = [name for name in names if name not in forward.writes or name in updated]
            operands, leaves = operands_for(forward, names)
            results = results_of(forward, operands)
            sources = {label: t for label, t in results.items() if t.requires_grad}
            own = set(map(id, leaves))
            self.has_parameters |= any(id(leaf) not in own for leaf in private.leaves_behind(sources.values()))
            if sources and leaves and writes_to_incoming(list(sources.values()), leaves):
                raise Misfit("its backward pass writes to the incoming gradient, which other nodes may share")
        self.has_gradients |= bool(sources)
        lost = [label for label, t in results.items() if label not in {*operands, *sources} and is_inexact(t)]
        if self.has_gradients and lost and reference_differentiates(forward, names, lost):
            raise Misfit(f"its {lost[0]} has no gradient; if that is meant, detach it in the reference")
        if not (sources and names):
            raise Lacking(NO_GRADIENT)
        return forward.with_gradients(
            names, {label: strides_of(t, layout) for label, t in sources.items()}, self.meaning
        )
