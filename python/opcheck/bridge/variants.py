"""What differs between the routes through the bridge. This is the plain call; compiled.py and user.py have the others."""

from __future__ import annotations

from typing import Any

import torch

from ..calls import Call, Outputs, find_function
from ..channel import Channel
from ..messages import Fields, Phase, Run
from .device import Device


class Variant:
    """It serves one request."""

    has_own_bands = False

    def __init__(self, request: Run, channel: Channel, device: Device) -> None:
        self.request, self.channel, self.device = request, channel, device

    def place(self, storage: torch.Tensor, form: Fields) -> torch.Tensor:
        return storage if form["on_cpu"] else storage.to(self.device.device)

    def function(self, call: Call) -> Any:
        return find_function(call.function)

    def run(self, call: Call, operands: Outputs) -> Outputs:
        if call.graph is None:
            function = self.function(call)
            if hasattr(function, "tags"):
                return self.run_registered(call, function, operands)
            return call.run(function, operands, self.device.device)
        from ..graph import Graph  # needs a later PyTorch than the rest

        return call.run(Graph.of(call.graph).module(list(operands), self.device.device), operands, self.device.device)

    def run_registered(self, call: Call, operator: Any, operands: Outputs) -> Outputs:
        from ..rules import rule_of  # they need a later PyTorch than the rest
        from ..schemas import arguments_of

        record, further = rule_of(operator), {}

        def call_and_look(*args: Any, **keywords: Any) -> Any:
            result, arguments = operator(*args, **keywords), arguments_of(operator, args, keywords)
            if record.has_further_outputs(arguments):
                further.update(record.further_outputs(operator, arguments, result, None))
            return result

        return {**call.run(call_and_look, operands, self.device.device), **further}

    def observations(self) -> Fields:
        """What it adds to the reply."""
        return {}

    def enter(self, phase: str) -> None:
        self.channel.send(Phase(phase))
