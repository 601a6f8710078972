"""Follows the program's modules, backward passes and optimizer steps, and has their tensors screened."""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any, Callable

import torch

from .. import patches, private
from ..errors import pass_on_if_from_handler
from ..patches.undoing import later
from .custom_gradients import Gradients
from .examiner import Examiner
from .inquiry import Inquiry
from .kinds import size_class
from .modules import ModuleCall
from .replay import Dispatch
from .screen import has_nan, tensors_of

GROWTH = 2  # of a module's output beyond its largest so far, which wakes the hook
SIZES_KEPT = 1024
AT_ONCE = object()  # in place of the versions of tensors that are screened before anything can change them


def parameters_of(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class Passes:
    def __init__(self, examiner: Examiner, dispatch: Dispatch, gradients: Gradients) -> None:
        self.gradients, self.recorder = gradients, examiner.recorder
        self.end_recording: Callable[[], None] | None = None  # of a backward pass
        self.examiner, self.inquiry = examiner, Inquiry(examiner, dispatch)
        self.modules, self.screen = examiner.modules, examiner.screen
        self.watches_cpu = examiner.is_watched(torch.device("cpu"))
        self.optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.has_screened_gradients = False  # of the last backward pass

    def start(self) -> None:
        patches.around_each_module(
            self.modules.running, self.enter, self.leave, self.end_pass if self.recorder else self.screen.settle
        )
        patches.around_each_backward_pass(self.before_backward, self.after_backward)
        patches.on_each_loss_scaler(self.examiner.nans.note_scaler)
        for handle in private.around_each_optimizer_step(self.before_step, self.after_step):
            later(handle.remove)

    def end_pass(self) -> None:
        self.screen.settle()
        if not self.modules.running.is_replay:
            self.recorder.end_pass()

    def enter(self, module: Any, args: Any, keywords: Any, above: ModuleCall | None) -> ModuleCall | None:
        modules = self.modules
        if id(module) in modules.called:
            site, is_new = modules.sites[id(module)], False
        else:
            try:
                site, is_new = modules.meet(module, above)
            except Exception as error:  # it is not yet a whole module
                pass_on_if_from_handler(error)
                return above
        call = ModuleCall(module, site, args, keywords, above)
        if self.examiner.aim.globs:
            self.examiner.aim.enter(call)
        if modules.running.is_replay:
            return call
        if above is None and private.running_node() is None:
            self.inquiry.begin_pass()
            self.examiner.nans.is_between_backward_and_step = False
            given = [value for value in (*args, *keywords.values()) if type(value) is torch.Tensor]
            with private.without_torch_functions():
                shapes = [] if private.is_transforming() else [t.shape for t in given if not t.is_nested]
            sizes = tuple(size_class(n) for shape in shapes for n in shape)
            if sizes not in site.sizes and len(site.sizes) < SIZES_KEPT:
                site.sizes.add(sizes)
                is_new = True
        pause = self.examiner.pause
        if is_new:
            pause.interrupt()
        if pause.is_interrupted:
            pause.follow_interruption()
        if self.recorder is not None:
            self.recorder.enter(call)
        return call

    def leave(self, call: ModuleCall | None, module: Any, result: Any) -> None:
        if call is None or call.module is not module or self.modules.running.is_replay:
            return
        if call.first_node is not None:
            self.examiner.aim.leave(call)
        if self.recorder is not None:
            self.recorder.leave(call, result)
        if type(module) is torch.nn.Sequential or private.running_node() is not None:
            return  # its output has been screened: as its last part's, or before it was recomputed
        try:
            with private.without_torch_functions():
                self.screen_output(call, module, result)
        except Exception as error:
            self.screen.give_way(error)
        if self.examiner.pause.is_interrupted:
            self.examiner.pause.follow_interruption()

    def screen_output(self, call: ModuleCall, module: Any, result: Any) -> None:
        screen = self.screen
        is_one = type(result) is torch.Tensor
        if is_one and result.is_cpu and (not self.watches_cpu or screen.is_plainly_within(result, call.site.largest)):
            call.site.has_nan = False
            return
        outputs = [result] if is_one else tensors_of(result)
        if not outputs:
            return
        call.autocast = private.autocast_dtypes(outputs[0].device)
        versions: Any = AT_ONCE
        if screen.waiting.flags or not all(type(output) is torch.Tensor and output.is_cpu for output in outputs):
            versions = private.versions_of(module, (*call.args, *outputs)) if private.is_plain_leaf(module) else None
        found = functools.partial(self.on_output, call, outputs, versions)
        self.screen.look(outputs, found, (call.args, call.keywords, outputs))

    def on_output(self, call: ModuleCall, outputs: list[torch.Tensor], versions: Any, extremes: list[float]) -> None:
        def is_as_it_was() -> bool:
            now = AT_ONCE if versions is AT_ONCE else private.versions_of(call.module, (*call.args, *outputs))
            return private.is_plain_leaf(call.module) and now is not None and now == versions

        if has_nan(extremes):
            self.inquiry.on_output(call, outputs, is_as_it_was)
            return
        site, size = call.site, max(map(abs, extremes))
        site.has_nan = False
        if size > site.largest:
            site.largest = GROWTH * size
            self.examiner.pause.interrupt()

    def after_graph(self, name: str, outputs: list[Any]) -> None:
        """Those of a compiled function, whose modules are never called."""
        if self.modules.running.call is None and private.running_node() is None:
            conclude = self.inquiry.for_later("output")
            self.screen.look(outputs, lambda extremes: conclude(has_nan(extremes), name, {}))

    def before_backward(self, roots: Any) -> Any:
        """Gives the tensors that may get a gradient."""
        self.gradients.attach_waiting()
        if private.running_node() is not None or private.is_outside_the_program():
            return ()
        if self.recorder is not None:
            self.end_recording = self.recorder.before_backward(roots)
        self.screen.settle()  # what is left of the last pass, where the program has no module
        conclude = self.inquiry.for_later("loss")
        self.screen.look(roots, lambda extremes: conclude(has_nan(extremes), "the loss", {}))
        parameters = [each for optimizer in list(self.optimizers.values()) for each in parameters_of(optimizer)]
        if parameters or private.is_transforming():
            return parameters
        with private.without_torch_functions():
            return private.leaves_behind(roots)

    def after_backward(self, leaves: Any, gradients: Any) -> None:
        """Before the program can skip the step, or replace the NaN."""
        if private.running_node() is not None or private.is_outside_the_program():
            return
        self.gradients.tell_of_severed()
        end, self.end_recording = self.end_recording, None
        if end is not None:
            end()
        nans = self.examiner.nans
        nans.is_between_backward_and_step = True
        if nans.scaler() is None:
            self.screen_gradients(() if gradients else leaves, gradients)
            self.has_screened_gradients = not gradients
            if not self.modules.called:  # nothing else begins a pass
                self.inquiry.begin_pass()

    def before_step(self, optimizer: Any) -> None:
        is_new = id(optimizer) not in self.optimizers
        self.optimizers[id(optimizer)] = optimizer
        is_guarded = getattr(optimizer, "found_inf", None) is not None  # a scaler has it skip such a step
        if not is_guarded and (is_new or not self.has_screened_gradients):
            self.screen_gradients(parameters_of(optimizer))
        if self.recorder is not None:
            self.recorder.before_step(optimizer)

    def after_step(self) -> None:
        if self.recorder is not None:
            self.recorder.after_step()
        self.examiner.count_step()

    def screen_gradients(self, parameters: Any, gradients: Any = None) -> None:
        conclude = self.inquiry.for_later("gradient")

        def on_norms(norms: list[float]) -> None:
            site = None
            if has_nan(norms) and not self.inquiry.spoiled:
                site = self.modules.last_owner({id(each) for each, norm in zip(parameters, norms) if math.isnan(norm)})
            conclude(has_nan(norms), site.type_name if site else "a gradient", {"module": site.name} if site else {})

        self.screen.look(gradients or (parameter.grad for parameter in parameters), on_norms, by_norm=True)
