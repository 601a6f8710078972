"""The requests that the oracle answers: a call with its outputs, and then the same under a mode."""

from __future__ import annotations

import select
from typing import Callable

import torch

from .. import private, references, schemas, tensors
from ..calls import Call
from ..channel import Channel
from ..errors import NotCovered, explain
from ..limits.expectation import Expectations, send
from ..loading import for_good
from ..messages import AskAcceptance, AskLikely, AskNoise, AskSufficient, Estimate
from ..rules.referenced import reference_named
from . import second_look
from .estimator import Estimator
from .graphs import GraphEstimator
from .programs import ExactProgram
from .referenced import ReferenceEstimator


def answer(estimator: Estimator | GraphEstimator | ExactProgram, request: Estimate) -> Expectations:
    if isinstance(request, AskAcceptance):
        estimator.is_accepted()
        return {}
    if isinstance(estimator, (GraphEstimator, ExactProgram)):
        return estimator.expectations(request.modes)
    if isinstance(request, AskNoise):
        return second_look.noise(estimator)
    if isinstance(request, AskLikely):
        return second_look.likely(estimator, request.modes)
    return estimator.expectations(request.modes, isinstance(request, AskSufficient))


def load_references() -> str:
    """Under the default dtype of a program, since the modules that they import may make tensors."""
    torch.set_default_dtype(torch.float32)
    try:
        return references.load_files()
    finally:
        torch.set_default_dtype(torch.float64)


def receive_call(
    channel: Channel, request: Estimate, load_customisations: Callable[[], None]
) -> Estimator | GraphEstimator | ExactProgram:
    call = Call(**(request.call or {}))
    forms = call.operands + request.outputs
    received = [tensors.laid_out(storage, form) for storage, form in zip(tensors.receive(channel, forms), forms)]
    if call.function.startswith("torch.ops.") and call.custom is None:
        name = "::".join(call.function.split(".")[2:4])
        if not name.startswith("aten::"):
            load_references()  # they may import its library
        schemas.load_namespace(name)
        if not private.schemas_named(name):
            load_customisations()
    names = [form["name"] for form in forms]
    count = len(call.operands)
    operands, outputs = dict(zip(names[:count], received)), dict(zip(names[count:], received[count:]))
    if call.graph is not None:
        return ExactProgram(call, operands) if call.graph.get("exact") else GraphEstimator(call, operands, outputs)
    if call.custom is None:
        return Estimator(call, operands, outputs, request.others)
    failure, record = load_references(), reference_named(call.custom["name"])
    if failure or record is None:
        raise NotCovered(failure or "its reference is not the same in every process")
    return ReferenceEstimator(call, operands, outputs, request.others, record)


def serve(channel: Channel, load_customisations: Callable[[], None]) -> None:
    torch.set_default_dtype(torch.float64)  # for quotients of integers, and tensors that a call makes
    estimator, prepared = None, False
    while True:
        # Better in a pause than once the checked program needs every core.
        if not prepared and not select.select([channel.socket], [], [], 0.1)[0]:
            with for_good():
                private.prepare_decompositions()
            prepared = True
        request = channel.receive(Estimate, AskAcceptance, AskSufficient, AskNoise, AskLikely)
        try:
            if request.call is not None:
                estimator = None
                estimator = receive_call(channel, request, load_customisations)
            assert estimator is not None
            expectations = answer(estimator, request)
        except EOFError:
            raise
        except Exception as error:
            channel.send(explain(error))
        else:
            send(channel, expectations)
