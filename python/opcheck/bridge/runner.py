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
from .environment import Collector
from .validity import vet
from .variants import Variant

REQUESTS = (
    messages.Run,
    messages.Read,
    messages.Bind,
    messages.Load,
    messages.AskValidators,
    messages.Vet,
    messages.AskEnvironment,
)
SENT_AT_ONCE = 256 << 20  # larger outputs are fetched piece by piece


def checksum(storage: torch.Tensor) -> int:
    return zlib.crc32(memory_of(storage))


def outside(storage: torch.Tensor, form: Fields) -> torch.Tensor:
    """A copy of the storage in which the tensor's own elements are zero."""
    rest = storage.clone()
    laid_out(rest, form).zero_()
    return rest


def bands_for(form: Fields, writes: list[str]) -> tuple[int, int]:
    """The bytes of NaN before and after an operand. One that is written keeps a storage that PyTorch can resize."""
    if not form["bytes"]:
        return 0, 0
    return 512 * (form["name"] not in writes and hasattr(torch.Tensor, "untyped_storage")), 4096


def after_band(block: torch.Tensor, size: int) -> torch.Tensor:
    """With a storage that starts there, so that offsets and alignment are as they would be without the band."""
    return block.new_empty(0).set_(block.untyped_storage()[size:]) if size else block


def variant_for(request: messages.Run) -> type[Variant]:
    """The others need a later PyTorch than the rest."""
    if request.repeat is not None:
        from .repeated import Repeated

        return Repeated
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
    def __init__(self, channel: Channel, device: str, collector: Collector | None) -> None:
        self.channel, self.collector = channel, collector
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
        variant = variant_for(request)(request, self.channel, self.device)
        bands = [(0, 0) if variant.has_own_bands else bands_for(form, call.writes) for form in call.operands]
        storages = tensors.receive(self.channel, call.operands, bands)

        def fixed_part(storage: torch.Tensor, form: Fields) -> int:
            return checksum(outside(storage, form) if form["name"] in call.writes else storage)

        sums = list(map(fixed_part, storages, call.operands))
        placed = list(map(variant.place, storages, call.operands))
        operands = {
            form["name"]: laid_out(after_band(storage.detach(), before), form)
            for storage, form, (before, _) in zip(placed, call.operands, bands)
        }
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
            follow=sum(output.numel() * output.element_size() for output in self.outputs) <= SENT_AT_ONCE,
            changed=[form["name"] for form, same, a, b in zip(call.operands, kept, sums, now) if same and a != b],
            **variant.observations(),
        )

    def answer(self, request: messages.Message) -> messages.Message:
        """Binding and loading need a later PyTorch than the rest."""
        if isinstance(request, messages.Run):
            return self.call(request)
        if isinstance(request, messages.AskEnvironment):
            return messages.Environment(self.collector.text() if self.collector else "")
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
            follow = isinstance(reply, messages.Ran) and reply.follow
            self.channel.send(reply, *map(memory_of, self.outputs if follow else []))
