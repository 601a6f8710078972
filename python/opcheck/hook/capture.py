"""A call and its results, copied to the host and described as a case."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from typing import Any, Iterable, Iterator

import torch

from .. import parts, private, schemas
from ..calls import Call, Outputs, is_scratch, outputs_of
from ..errors import NotCovered, explain, suppress
from ..messages import Captured, Fields, Record
from ..parts import Cutter, require_room
from ..rules import record_message, rule_of, written_names
from ..rules.cuts import cutter_of
from ..rules.probes import ALIGNMENT, has_probe, probe_of
from ..tensors import form_of, is_inexact, memory_of, on_host, span_of

PLAIN_INTEGERS = 128  # such as the ignore_index -100


def is_plain(tensor: torch.Tensor) -> bool:
    ordinary = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta)
    return bool(ordinary and not private.has_own_dispatch(tensor))


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    copy = on_host(tensor)
    return copy.clone() if copy.data_ptr() == tensor.data_ptr() else copy


def wait_for_copies(devices: Iterable[Any]) -> None:
    """A copy that does not block reaches the host only when its stream has come to it."""
    for device in {device for device in devices if isinstance(device, torch.device) and device.type != "cpu"}:
        backend = getattr(torch, device.type, None)
        if hasattr(backend, "current_stream"):
            backend.current_stream(device).synchronize()  # type: ignore[union-attr]
        elif hasattr(backend, "synchronize"):
            backend.synchronize()  # type: ignore[union-attr]


@contextlib.contextmanager
def further_calls(device: torch.device) -> Iterator[None]:
    """An error of the program's own call shows first. One of these calls is no error of the program's."""
    wait_for_copies([device])
    try:
        yield
    except RuntimeError as error:
        if explain(error).kind == "memory":
            raise
        raise NotCovered(f"a further call that judging it needs has failed ({explain(error).error})") from None


@contextlib.contextmanager
def unless_memory_is_short() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if explain(error).kind != "memory":
            raise


@functools.lru_cache(maxsize=None)
def amounts_of(operator: private.Operator) -> list[str]:
    return schemas.amounts_in(private.schema_of(operator))


def number(value: float) -> Any:
    return value if math.isfinite(value) else str(value)


class Capture:
    """Made before the call. `earlier` has the former values of written tensors, if it is made after it.
    A brief one, for a kind that has been judged in full, takes a smaller part."""

    def __init__(
        self,
        operator: private.Operator,
        args: Any,
        keywords: Any,
        earlier: dict[int, torch.Tensor],
        is_brief: bool = False,
    ) -> None:
        self.operator, self.is_brief = operator, is_brief
        self.schema = private.schema_of(operator)
        self.with_defaults = schemas.arguments_of(operator, args, keywords)
        self.record = rule_of(operator)
        self.is_substituted = self.record.needs_substitute(self.with_defaults)
        self.take({**{p.name: value for p, value in zip(self.schema.arguments, args)}, **keywords}, earlier)

    def take(self, given: dict[str, Any], earlier: dict[int, torch.Tensor]) -> None:
        self.operands: Outputs = {}
        self.arguments = {p.name: given[p.name] for p in self.schema.arguments if p.name in given}
        self.args = {name: self.encode(name, value) for name, value in self.arguments.items()}
        self.writes = [name for name in self.operands if name.split("[")[0] in written_names(self.operator)]
        self.given = {**self.with_defaults, **given}
        self.wait()
        self.copy_operands({}, earlier)
        self.layouts = {name: (list(t.stride()), t.storage_offset()) for name, t in self.operands.items()}
        self.gaps = None if earlier else self.between_written()
        self.outputs: Outputs = {}
        self.changed: list[str] = []

    def copy_operands(self, outputs: Outputs, earlier: dict[int, torch.Tensor]) -> None:
        self.cut = cutter_of(self.operator, self.given, self.operands, outputs, self.is_brief)
        require_room(self.operands, self.cut)
        self.inputs = {name: self.copied(name, earlier.get(id(t), t)) for name, t in self.operands.items()}

    def wait(self) -> None:
        places = [*(tensor.device for tensor in self.operands.values()), self.arguments.get("device")]
        if torch.device("cpu") in places:
            wait_for_copies(places)

    def between_written(self) -> bytes | None:
        """The storage between the elements of a call's one target, if that has gaps."""
        target = self.operands[self.writes[0]] if len(self.writes) == 1 and self.cut is None else None
        if target is None or not target.numel() or target.is_conj() or target.is_neg():
            return None
        span = span_of(target)
        if not target.numel() < span <= parts.WHOLE:
            return None
        storage = copy_of(target.detach().as_strided([span], [1]))
        storage.as_strided(target.shape, target.stride()).zero_()
        return bytes(memory_of(storage))

    def copied(self, label: str, tensor: torch.Tensor) -> torch.Tensor:
        if not is_plain(tensor):
            raise NotCovered("a tensor is sparse, nested, quantised or of a subclass")
        return self.cut(label, tensor) if self.cut else copy_of(tensor)

    def encode(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if not is_plain(value):
                raise NotCovered("a tensor is sparse, nested, quantised or of a subclass")
            self.operands[name] = value
            return {"file": "", "name": name}
        if isinstance(value, (list, tuple)):
            return [self.encode(f"{name}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, complex):
            return {"complex": [number(value.real), number(value.imag)]}
        if isinstance(value, (torch.dtype, torch.memory_format, torch.layout, torch.device)):
            return str(value)
        if value is None or isinstance(value, torch.Generator):
            return None
        if isinstance(value, (bool, int, float, str)):
            return number(value) if isinstance(value, float) else value
        raise NotCovered(f"it takes a {type(value).__name__}")

    def first_device(self) -> torch.device:
        return next(iter(self.operands.values())).device

    def finish(self, result: Any) -> None:
        if self.is_substituted:
            with further_calls(self.first_device()):
                self.take(self.record.substitute(self.with_defaults), {})
                result = schemas.call_by_name(self.operator, self.arguments)
        self.wait()
        outputs = outputs_of(result, self.operands, self.writes)
        self.find_changes()
        # Only the results show how large they are, and where their offsets pass an edge.
        most = 2 * parts.BRIEF if self.is_brief else parts.WHOLE
        is_large = self.cut is not None or sum(output.numel() for output in outputs.values()) > most
        if is_large and not (self.writes or self.changed) and all(map(is_plain, outputs.values())):
            self.copy_operands(outputs, {})
        require_room(outputs, self.cut)
        self.outputs = {label: self.copied(label, output) for label, output in outputs.items()}
        if self.cut is not None:
            self.describe_part(self.cut)
        if self.record.has_further_outputs(self.with_defaults):
            cut = functools.partial(self.cut, "result[0]") if self.cut else None
            with further_calls(self.first_device()):
                self.outputs.update(self.record.further_outputs(self.operator, self.with_defaults, result, cut))

    def find_changes(self) -> None:
        if self.gaps is not None and self.between_written() not in (None, self.gaps):
            self.changed.append(self.writes[0])
        written = {private.storage_address(self.operands[name]) for name in self.writes}
        for name, tensor in self.operands.items() if self.schema.name.startswith("aten::") else []:
            if private.storage_address(tensor) in written or is_scratch(name):
                continue
            now = self.cut(name, tensor) if self.cut else on_host(tensor)
            if bytes(memory_of(now)) != bytes(memory_of(self.inputs[name])):
                self.changed.append(name)

    def describe_part(self, cut: Cutter) -> None:
        summed = [label for label in self.outputs if cut.is_summed(label)]
        if summed:
            with further_calls(self.first_device()):
                self.sum_part_alone(cut, summed)
        self.outputs.update(cut.notes())
        given = {**self.arguments, **cut.resized()}
        self.arguments = {p.name: given[p.name] for p in self.schema.arguments if p.name in given}
        self.args = {name: self.encode(name, value) for name, value in self.arguments.items()}

    def sum_part_alone(self, cut: Cutter, summed: list[str]) -> None:
        """The call is made again at its full size, on operands whose other places add nothing to these results."""
        padded = cut.padded(self.operands)

        def replaced(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [replaced(f"{name}[{i}]", item) for i, item in enumerate(value)]
            return padded.get(name, value)

        result = schemas.call_by_name(self.operator, {name: replaced(name, x) for name, x in self.given.items()})
        again = outputs_of(result, {}, [])
        self.outputs.update({label: cut(label, again[label]) for label in summed})
        self.inputs.update({name: cut(name, tensor) for name, tensor in padded.items()})
        if not all(self.outputs[label].double().isfinite().all() for label in summed if is_inexact(again[label])):
            others = [tensor for name, tensor in self.operands.items() if name not in padded and is_inexact(tensor)]
            if not all(tensor.sum().isfinite() for tensor in others):
                raise NotCovered("it is too large to copy, and its inputs hold NaN or an infinity")

    def further(self) -> Iterator[Capture]:
        """After `finish`: the same call on values that leave no doubt, where the program's own may (rules/probes.py).

        If there is no room for it, the kind is judged only as far as the program's values allow.
        """
        is_shortened = self.cut is not None and all(map(self.cut.is_summed, self.outputs))
        if is_shortened or not has_probe(self.operator):
            return
        probe = None
        with suppress(NotCovered), unless_memory_is_short():
            probe = self.probed()
        if probe is not None:
            yield probe

    def probed(self) -> Capture | None:
        with further_calls(self.first_device()):
            arguments = probe_of(self.operator, self.with_defaults)
            if not arguments:
                return None
            probe = Capture(self.operator, (), arguments, {})
            probe.finish(schemas.call_by_name(self.operator, arguments))
        return probe

    def placed(self, value: Any, device: torch.device) -> Any:
        """Adds to each tensor's description how it lay in memory."""
        if isinstance(value, list):
            return [self.placed(item, device) for item in value]
        if not (isinstance(value, dict) and "name" in value):
            return value
        tensor = self.operands[value["name"]]
        if self.cut is None:
            strides, offset = self.layouts[value["name"]]  # from before the call, which may resize its `out`
            value = {**value, "strides": strides, "offset": offset % ALIGNMENT}
        return {**value, "device": "cpu"} if tensor.device.type == "cpu" != device.type else value

    def amounts(self) -> list[str]:
        """The arguments whose plain numbers may have come out of a model: values, and integers too large for sizes."""
        largest = max(
            [PLAIN_INTEGERS, *(tensor.numel() for tensor in [*self.operands.values(), *self.outputs.values()])]
        )

        def is_too_large(value: Any) -> bool:
            if isinstance(value, (list, tuple)):
                return any(map(is_too_large, value))
            return isinstance(value, int) and largest < abs(value) < sys.maxsize  # which stands for "to the end"

        values = amounts_of(self.operator)
        return [name for name, value in self.arguments.items() if name in values or is_too_large(value)]

    def description(self) -> tuple[Fields, Record]:
        return {"op": f"{self.schema.name}.{self.schema.overload_name or 'default'}"}, record_message(self.operator)

    def message(self, device: torch.device) -> tuple[Captured, list[memoryview]]:
        def forms(tensors: Outputs) -> list[Fields]:
            return [{"name": name, **form_of(t)} for name, t in tensors.items()]

        args = {name: self.placed(value, device) for name, value in self.args.items()}
        if args.get("device") == "cpu" == device.type:
            args["device"] = "any"
        case, record = self.description()
        call = Captured(
            case={**case, "args": args},
            record=record,
            operands=forms(self.inputs),
            outputs=forms(self.outputs),
            amounts=self.amounts(),
            changed=self.changed,
            part=self.cut is not None or self.is_substituted,
        )
        return call, [memory_of(tensor) for tensor in [*self.inputs.values(), *self.outputs.values()]]

    def in_call(self, name: str, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.in_call(f"{name}[{i}]", item) for i, item in enumerate(value)]
        if name in self.operands:
            return {"operand": name}
        return {"device": ""} if isinstance(value, torch.device) else value

    def as_call(self) -> Call:
        """For an estimate in this process."""
        keywords = {name: self.in_call(name, value) for name, value in self.arguments.items()}
        return Call(f"torch.ops.{self.operator}", [], keywords, [], self.writes, [], 0, None, None, {})
