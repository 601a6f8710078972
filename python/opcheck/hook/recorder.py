"""Writes the trace of a run: a summary of what goes into and out of each module, of the gradients and of the parameters."""

from __future__ import annotations

import bisect
import contextlib
import functools
import os
import sys
import threading
import weakref
import zlib
from typing import Any, Callable, Iterator

import torch

from .. import messages, private, settings
from ..errors import explain
from ..facts import device_facts
from ..messages import Fields
from ..tensors import memory_of, name_of, tensors_in
from ..trace.file import Chunk, Observation, Writer, is_recorded
from ..trace.summaries import summary_of
from .against import Against
from .capture import is_plain
from .examiner import Examiner
from .freed import is_freed
from .kinds import Operator
from .modules import ModuleCall
from .portraits import Portraits, numbers_in, unwrapped
from .screen import tensors_of

WHOLE_PASSES, LATER_PASSES = 32, 4  # of one outermost module in the first step and in any other; then the powers of two
MOST_CALLS = 2000  # in a step of a program without modules
MARK = "recording"  # a file in the hook's folder: src/watch/watch.cpp


def plain(value: Any) -> torch.Tensor | None:
    value = private.local_part(value)
    return (
        value if isinstance(value, torch.Tensor) and is_plain(value) and value.numel() and not is_freed(value) else None
    )


def labelled(word: str, values: dict[Any, Any]) -> Iterator[tuple[str, torch.Tensor]]:
    for key, value in values.items():
        for number, tensor in enumerate([value] if isinstance(value, torch.Tensor) else tensors_of(value)):
            yield f"{word}:{key}.{number}" if number else f"{word}:{key}", tensor


class Sheet:
    """A chunk whose summaries are still on their devices."""

    def __init__(self, step: int, phase: str, **facts: Any) -> None:
        self.chunk = Chunk(step, phase, facts=facts)
        self.summaries: list[torch.Tensor] = []
        self.seen: dict[int, tuple[Any, Any, int]] = {}  # by a tensor's id: a weak reference, its version and its place
        self.calls = 0

    def add(self, module: str, call: int, label: str, value: Any, factor: Any = None) -> None:
        """An input is mostly the last module's output."""
        tensor = plain(value)
        if tensor is None:
            return
        version = private.version_of(tensor)
        earlier, earlier_version, place = self.seen.get(id(tensor), (None, None, 0))
        if not (
            label.startswith("in:")
            and version is not None
            and earlier
            and earlier() is tensor
            and earlier_version == version
        ):
            summary = summary_of(tensor, self.chunk.phase in ("forward", "calls"))
            place = len(self.summaries)
            self.summaries.append(summary if factor is None else summary / factor)
            if self.chunk.phase == "forward":
                self.seen[id(tensor)] = weakref.ref(tensor), version, place
        self.chunk.observations.append(
            Observation(module, call, label, list(tensor.shape), name_of(tensor.dtype), place)
        )

    def on_host(self) -> bytes:
        devices = {summary.device for summary in self.summaries}
        for device in devices if len(devices) > 1 or self.chunk.phase == "backward" else ():
            if device.type == "cuda":
                torch.cuda.synchronize(device)  # they were made on the streams of their nodes
        whole = torch.stack(self.summaries if len(devices) == 1 else [each.cpu() for each in self.summaries]).cpu()
        return bytes(memory_of(whole))


class Recorder:
    def __init__(self, examiner: Examiner, dispatch: Any) -> None:
        self.examiner, self.options = examiner, examiner.link.options
        self.portraits = Portraits(examiner)
        self.against = Against(examiner, self.options.against, dispatch) if self.options.against else None
        self.writer: Writer | None = None
        self.process, self.thread = os.getpid(), 0  # which is that of the first module
        self.is_off = self.is_thinned = False
        self.wakings: int | None = None  # of the hook, as the step began
        # By a parameter's id, since PyTorch cannot swap one that has a weak reference: its module and its own name.
        self.names: dict[int, tuple[str, str]] = {}
        self.sheet: Sheet | None = None  # of the pass that is under way
        self.stepping: tuple[Sheet, list[Any]] | None = None
        self.holds_pause = False
        self.step = self.last_written = 0
        self.begin_step()

    def begin_step(self) -> None:
        if self.step == self.examiner.step():
            return
        self.step, options = self.examiner.step(), self.options
        self.is_due = self.examiner.aim.has_step(self.step) if options.first_step else is_recorded(self.step)
        self.passes: dict[tuple[str, bool], int] = {}
        self.summarised: set[int] = set()  # the ids of parameters
        self.owners: list[tuple[int, str]] = []  # from which of autograd's numbers on a module makes the nodes
        self.edges: dict[tuple[int, int], str] = {}  # the tensors that were seen, by their node's number and its output
        self.loose: Sheet | None = None

    def is_on(self) -> bool:
        self.begin_step()
        is_mine = self.process == os.getpid() and self.thread in (0, threading.get_ident())
        return (
            self.is_due
            and is_mine
            and not (self.is_off or private.is_transforming() or private.is_outside_the_program())
        )

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """If it fails, the trace ends there, and the run says so."""
        try:
            with private.without_torch_functions(), private.beneath_the_program(), private.unprofiled():
                yield
        except Exception as error:
            self.is_off, self.sheet = True, None
            told = explain(error)
            if told.kind == "device":
                raise
            self.examiner.tell(messages.Gap("--record", f"the trace ends at step {self.step} ({told.error[:200]})", 0))

    def write(self, sheet: Sheet) -> None:
        if not sheet.summaries:
            return
        if self.writer is None:
            rank = self.examiner.where().get("rank", 0)
            setup = setup_of(sheet.summaries[0].device)
            self.writer = Writer(self.options.record, os.path.join(self.examiner.link.folder, MARK), rank, setup)
        sheet.chunk.modules, summaries = self.portraits.news(), sheet.on_host()
        self.writer.add(sheet.chunk, summaries)
        self.last_written = sheet.chunk.step
        if self.against is not None:
            self.against.waiting.append((sheet.chunk, summaries))

    def note_thinning(self) -> None:
        """The verdict has to say that the trace lacks some of the run."""
        if not self.is_thinned and self.writer is not None and self.process == os.getpid():
            self.is_thinned = True
            with self.working():
                self.writer.add(Chunk(self.last_written, "calls", facts={"is_thinned": True}), b"")

    def follow(self) -> None:
        if self.against is not None and not self.is_off:
            self.against.follow(self.portraits)

    def enter(self, call: ModuleCall) -> None:
        if private.running_node() is not None or self.examiner.cuda_graphs.capturing:
            return
        if call.above is None and self.is_on() and torch.utils.data.get_worker_info() is None:
            with self.working():
                self.begin_pass(call, torch.is_grad_enabled())
            if self.holds_pause:
                self.examiner.pause.wake_if_free()
        sheet = self.sheet
        if sheet is None or self.thread != threading.get_ident() or private.is_transforming():
            return
        if call.above is not None and unwrapped(call.above.module) is unwrapped(call.module):
            call.traced, call.is_repeated = call.above.traced, True
            return
        with self.working():
            number, key = sheet.calls, self.portraits.meet(call, sheet.chunk.facts["root"])
            call.traced, sheet.calls = (number, key), number + 1
            sheet.chunk.facts["depths"][str(number)] = len(call.outwards())
            self.observe(sheet, call, labelled("in", {**dict(enumerate(call.args)), **call.keywords}), key)
            if self.against is not None:
                self.against.keep(key, call)

    def observe(self, sheet: Sheet, call: ModuleCall, tensors: Iterator[tuple[str, torch.Tensor]], owner: str) -> None:
        """From here on, `owner` makes autograd's nodes."""
        number, key = call.traced
        for label, tensor in tensors:
            sheet.add(key, number, label, tensor)
            if tensor.grad_fn is not None:
                self.edges.setdefault((private.number_of(tensor.grad_fn), tensor.output_nr), f"{label} of {key}")
        self.owners.append((private.next_node_number(), owner))

    def begin_pass(self, call: ModuleCall, is_training: bool) -> None:
        self.thread, self.sheet, self.loose = threading.get_ident(), None, None
        module, root = unwrapped(call.module), self.portraits.root_of(call)
        count = self.passes[root, is_training] = self.passes.get((root, is_training), 0) + 1
        if count > (WHOLE_PASSES if self.step == 1 else LATER_PASSES) and count & (count - 1):
            self.note_thinning()
            return
        if not any(key.startswith(root + "/") for key in self.portraits.facts):  # its calls are to be seen once
            self.examiner.pause.holds += not self.holds_pause
            self.holds_pause = True
        parameters = Sheet(self.step, "parameters", root=root)
        for key, label, tensor in self.portraits.tensors_of(call, module, root):
            if id(tensor) not in self.summarised:
                self.summarised.add(id(tensor))
                self.names[id(tensor)] = key, label
                parameters.add(key, -1, label, tensor)
        self.write(parameters)
        device = next((t.device for t in [*module.parameters(), *tensors_in(call.args)]), torch.device("cpu"))
        self.sheet = Sheet(self.step, "forward", root=root, depths={}, **circumstances_of(device))

    def leave(self, call: ModuleCall, result: Any) -> None:
        sheet = self.sheet
        if sheet is None or call.traced is None or call.is_repeated:
            return
        with private.without_torch_functions():  # not in `working`, where autocast is off
            for _, dtype in private.autocast_dtypes(sheet.summaries[-1].device) if sheet.summaries else ():
                sheet.chunk.facts["autocast"] = name_of(dtype)
        with self.working():
            owner = call.above.traced[1] if call.above is not None and call.above.traced else ""
            self.observe(sheet, call, labelled("out", {0: result}), owner)

    def end_pass(self) -> None:
        if self.sheet is not None and self.thread == threading.get_ident():
            sheet, self.sheet = self.sheet, None
            self.examiner.pause.holds -= self.holds_pause
            self.holds_pause = False
            with self.working():
                self.write(sheet)
            self.follow()

    def note_call(self, known: Operator, args: Any, keywords: Any, result: Any) -> None:
        """From the hook."""
        call = self.examiner.modules.running.call
        if call is not None and call.traced is not None:
            self.portraits.note_call(call.traced[1], known, args, keywords)
        if self.thread or call is not None or not self.is_on() or self.examiner.within.is_covered:
            return
        if self.wakings not in (None, self.examiner.pause.wakings):  # a pause has hidden the step's first calls
            self.note_thinning()
            return
        results = known.results(args, keywords, result)
        if self.examiner.cuda_graphs.capturing or not any(
            self.examiner.is_watched(tensor.device) for tensor in results
        ):
            return
        with self.working():
            sheet = self.loose = self.loose or Sheet(self.step, "calls", **circumstances_of(results[0].device))
            if sheet.calls < MOST_CALLS:
                key = self.portraits.meet_call(known, args, keywords)
                sheet.add(key, sheet.calls, "out:0", results[0])
                sheet.calls += 1
            else:
                sheet.chunk.facts["is_thinned"] = True

    def note_launch(self, name: str) -> None:
        call = self.examiner.modules.running.call
        if call is not None and call.traced is not None:
            self.portraits.note_name(call.traced[1], name, [])

    def before_backward(self, roots: Any) -> Callable[[], None] | None:
        """Gives what ends it."""
        if not (self.is_on() and self.owners) or self.examiner.cuda_graphs.capturing:
            return None
        scaler = self.examiner.nans.scaler()
        scale, hooks = 1.0 if scaler is None else scaler.get_scale(), []
        sheet = Sheet(self.step, "backward", is_scaled=scaler is not None)
        parts = Sheet(self.step, "backward")

        def on_node(wanted: list[tuple[int, str, str]], gradients: Any, _: Any) -> None:
            with self.working():
                for place, module, label in wanted:
                    parts.add(module, -1, label, gradients[place], scale)

        with self.working():
            for number, root in enumerate(roots):
                sheet.add("", -1, f"loss:{number}", root, scale)
            hooks = [node.register_hook(functools.partial(on_node, wanted)) for node, wanted in self.crossings(roots)]

        def end() -> None:
            for hook in hooks:
                hook.remove()
            with self.working():
                add_totals(parts, sheet)
                self.write(sheet)
            self.follow()

        return end

    def crossings(self, roots: Any) -> Iterator[tuple[Any, list[tuple[int, str, str]]]]:
        """The nodes that give a gradient to a parameter or to a tensor that was seen: its place, module and label."""
        starts, seen = [start for start, _ in self.owners], set()
        nodes = [getattr(root, "grad_fn", None) for root in roots]
        while nodes:
            node = nodes.pop()
            if node is None or node in seen:
                continue
            seen.add(node)
            made, wanted = bisect.bisect_right(starts, private.number_of(node)), []
            for place, (following, output) in enumerate(node.next_functions):
                nodes.append(following)
                if hasattr(following, "variable") and id(following.variable) in self.names:
                    module, name = self.names[id(following.variable)]
                    wanted.append((place, module, f"gradient:{name}"))
                elif following is not None and (private.number_of(following), output) in self.edges:
                    owner = self.owners[made - 1][1] if made else ""
                    wanted.append((place, owner, "to:" + self.edges[private.number_of(following), output]))
            if wanted:
                yield node, wanted

    def before_step(self, optimizer: Any) -> None:
        self.stepping = None
        if not self.is_on() or self.examiner.cuda_graphs.capturing:
            return
        with self.working():
            parameters = [
                each for group in optimizer.param_groups for each in group["params"] if id(each) in self.names
            ]
            numbers = {f"the optimizer's {name}": x for name, x in numbers_in(optimizer.param_groups[0]).items()}
            sheet = Sheet(self.step, "optimizer", root=type(optimizer).__name__, numbers=numbers)
            for parameter in parameters:
                module, name = self.names[id(parameter)]
                sheet.add(module, -1, f"gradient:{name}", parameter.grad, getattr(optimizer, "grad_scale", None))
            self.stepping = sheet, parameters

    def after_step(self) -> None:
        """Before the step is counted."""
        self.wakings = self.examiner.pause.wakings
        if not self.is_due:
            self.note_thinning()
        with self.working():
            sheet, parameters = self.stepping or (Sheet(self.step, "optimizer"), [])
            for parameter in parameters:
                module, name = self.names[id(parameter)]
                sheet.add(module, -1, f"after:{name}", parameter)
            for each in filter(None, (self.loose, sheet)):
                self.write(each)
            self.loose = self.stepping = None
        self.follow()

    def finish(self) -> None:
        """A program that has failed before its first module leaves an earlier trace as it was."""
        if self.loose is not None and self.process == os.getpid() and not hasattr(sys, "last_value"):
            with self.working():
                self.write(self.loose)


def add_totals(parts: Sheet, sheet: Sheet) -> None:
    """Summaries are linear, so those of the gradients that one module gives one tensor add up. Each takes its last place."""
    totals: dict[tuple[str, str], tuple[Observation, torch.Tensor]] = {}
    for each in parts.chunk.observations:
        earlier = totals.pop((each.module, each.label), None)
        summary = parts.summaries[each.summary]
        totals[each.module, each.label] = each, summary if earlier is None else earlier[1] + summary
    for each, summary in totals.values():
        sheet.chunk.observations.append(each._replace(summary=len(sheet.summaries)))
        sheet.summaries.append(summary)


def circumstances_of(device: torch.device) -> Fields:
    state = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()
    products = "tf32" if private.may_use_tf32(device) else ""
    return {"random": [device.type, zlib.crc32(memory_of(state))], "products": products}


def setup_of(device: torch.device) -> Fields:
    libraries = ("transformers", "triton", "vllm", "flash_attn", "bitsandbytes", "torchao", "timm", "diffusers")
    return {
        "PyTorch": torch.__version__,
        "Python": sys.version.split()[0],
        "device": device_facts(device).device_name,
        "CUDA or HIP": torch.version.hip or torch.version.cuda or "none",
        "threads": torch.get_num_threads(),
        **{name: str(getattr(sys.modules[name], "__version__", "")) for name in libraries if name in sys.modules},
        **{f"torch.backends.{name}": value for name, value in settings.current(but=settings.STARTS_GPU).items()},
    }
