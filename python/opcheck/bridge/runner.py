"""The requests that the bridge answers."""

from __future__ import annotations

import zlib

import torch

from .. import messages, settings, tensors
from ..calls import Call, Outputs, find_function, is_scratch
from ..channel import Channel
from ..errors import explain
from ..facts import build_facts
from ..messages import Fields
from ..tensors import form_of, laid_out, memory_of, on_host
from .device import Device
from .validity import vet
from .variants import Variant

REQUESTS = (messages.Run, messages.Read, messages.Bind, messages.Load, messages.AskValidators, messages.Vet)
SENT_AT_ONCE = 256 << 20  # larger outputs are fetched piece by piece


def checksum(storage: torch.Tensor) -> int:
    return zlib.crc32(memory_of(storage))


def outside(storage: torch.Tensor, form: Fields) -> torch.Tensor:
    """A copy of the storage in which the tensor's own elements are zero."""
    rest = storage.clone()
    laid_out(rest, form).zero_()
    return rest


def variant_for(request: messages.Run) -> type[Variant]:
    """The others need a later PyTorch than the rest."""
    if request.compile is not None:
        from .compiled import Compiled

        return Compiled
    if request.call.get("custom") is not None:
        from .custom import CustomCall

        return CustomCall
    if request.user is not None:
        from .user import UserCall

        return UserCall
    return Variant


class Runner:
    def __init__(self, channel: Channel, device: str) -> None:
        self.channel = channel
        self.outputs: list[torch.Tensor] = []
        self.may_lack_kernel = False  # of the present call
        channel.send(build_facts(device.startswith("cpu"), settings.current()))
        self.device = Device(device)
        channel.send(self.device.facts)
        self.device.try_out()
        channel.send(messages.Done())

    def call(self, request: messages.Run) -> messages.Ran:
        self.outputs = []
        call = Call(**request.call)
        storages = tensors.receive(self.channel, call.operands)
        variant = variant_for(request)(request, self.channel, self.device)

        def fixed_part(storage: torch.Tensor, form: Fields) -> int:
            return checksum(outside(storage, form) if form["name"] in call.writes else storage)

        sums = list(map(fixed_part, storages, call.operands))
        placed = list(map(variant.place, storages, call.operands))
        operands = {form["name"]: laid_out(storage.detach(), form) for storage, form in zip(placed, call.operands)}
        if call.function.startswith("torch.ops.") and not (call.function.startswith("torch.ops.aten.") or call.custom):
            from .custom import register

            register("::".join(call.function.split(".")[2:4]))
        function = None if call.graph or request.user or call.custom else find_function(call.function)
        if hasattr(function, "tags"):  # it is registered, in a PyTorch that the records can take
            from ..rules import rule_of
            from ..schemas import arguments_of

            self.may_lack_kernel = rule_of(function).may_lack_kernel
            arguments = arguments_of(function, *call.arguments(operands, self.device.device))
            rule_of(function).require_support(arguments, self.device.facts.architecture)
        with settings.applied(call.settings), self.device.poisoned(request.poison, request.output_bytes):
            results: Outputs = variant.run(call, operands)
            self.device.synchronize()
        self.outputs = [on_host(output) for output in results.values()]
        # PyTorch gives an `out` of another shape new strides and, if need be, a longer storage.
        kept = [list(operands[f["name"]].shape) == f["shape"] and not is_scratch(f["name"]) for f in call.operands]
        now = [fixed_part(storage.cpu(), form) for storage, form in zip(placed, call.operands)]
        return messages.Ran(
            outputs=[
                {
                    "label": label,
                    "device": "" if output.device == self.device.place else str(output.device),
                    **form_of(output),
                }
                for label, output in results.items()
            ],
            follow=sum(len(memory_of(output)) for output in self.outputs) <= SENT_AT_ONCE,
            changed=[form["name"] for form, same, a, b in zip(call.operands, kept, sums, now) if same and a != b],
            **variant.observations(),
        )

    def answer(self, request: messages.Message) -> messages.Message:
        """Binding and loading need a later PyTorch than the rest."""
        if isinstance(request, messages.Run):
            return self.call(request)
        if isinstance(request, messages.Vet):
            return vet(request)
        if isinstance(request, messages.Load):
            from .user import describe

            return describe(request, self.channel)
        if isinstance(request, messages.Bind):
            with settings.applied(request.settings):
                if not request.operator:
                    return messages.Done()
            from .binding import bind
            from .custom import bind_function

            return bind(request) if "::" in request.operator else bind_function(request)
        return messages.Validators(find_function("torch.cuda.tunable.get_validators")())

    def serve(self) -> None:
        while True:
            request = self.channel.receive(*REQUESTS)
            if isinstance(request, messages.Read):
                self.channel.write(memory_of(self.outputs[request.output])[request.first :][: request.size])
                continue
            self.may_lack_kernel = False
            try:
                reply = self.answer(request)
            except EOFError:
                raise
            except Exception as error:
                reply = explain(error, self.may_lack_kernel)
            self.channel.send(reply)
            for output in self.outputs if isinstance(reply, messages.Ran) and reply.follow else []:
                self.channel.write(memory_of(output))
