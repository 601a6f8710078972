"""All that opcheck replaces in PyTorch and Python, each where no public hook exists.

tests/python/test_patches.py pins them, and tests/e2e/test_torch_compile.py those of Inductor.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import sys
import threading
from types import FunctionType
from typing import Any, Callable

import torch

from ..private import DYNAMO_GRAPHS, INDUCTOR, hide_from_dynamo, modes_beneath
from .undoing import later, put

Around = Callable[[Any, Callable[[], Any]], Any]  # gets the object, and a function that makes the call


def keep_dynamo_unloaded() -> None:
    """For a process that compiles nothing. Decompositions import Dynamo only to turn it off, which takes seconds."""
    with contextlib.suppress(AttributeError):  # older versions
        for wrapper in gc.get_referrers(torch._disable_dynamo(keep_dynamo_unloaded).__code__):
            function = getattr(wrapper, "__wrapped__", None)
            if isinstance(function, FunctionType):
                setattr(function, "__dynamo_disable", function)


def on_each_mode(callback: Callable[[], None]) -> None:
    """Before the program enters a mode of its own."""
    push = torch.utils._python_dispatch._push_mode

    def call_and_push(*args: Any, **keywords: Any) -> None:
        callback()
        push(*args, **keywords)

    put(torch.utils._python_dispatch, "_push_mode", call_and_push)


def after_each_inference_mode(callback: Callable[[], None]) -> None:
    """Its end puts back all the keys of its start."""
    leave = torch.inference_mode.__exit__

    def leave_and_call(*args: Any) -> None:
        leave(*args)
        callback()

    hide_from_dynamo(leave_and_call)
    put(torch.inference_mode, "__exit__", leave_and_call)


def around_each_thread(context: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
    """Modes belong to a thread. `threading.setprofile` would reach new ones too, but any profiler takes that hook away."""
    start = threading.Thread.start

    @functools.wraps(start)
    def start_within(thread: threading.Thread) -> None:
        run, own = thread.run, {name: value for name, value in vars(thread).items() if name == "run"}

        def run_within() -> None:
            vars(thread).pop("run", None)
            vars(thread).update(own)
            with context():
                run()

        vars(thread)["run"] = run_within
        start(thread)

    put(threading.Thread, "start", start_within)


@functools.lru_cache(maxsize=1024)
def call_at(file: str, line: int) -> Any:
    """Code that makes a call as if from that place."""
    call: Any = lambda function, args, keywords: function(*args, **keywords)  # noqa: E731
    call.__code__ = call.__code__.replace(co_filename=file, co_firstlineno=line)
    hide_from_dynamo(call)
    return call.__code__


def call_as_caller(function: Any, args: Any, keywords: Any) -> Any:
    """For a replacement. A warning must name the line and module that have called that."""
    caller = sys._getframe(1).f_back or sys._getframe(1)
    return FunctionType(call_at(caller.f_code.co_filename, caller.f_lineno), caller.f_globals)(function, args, keywords)


def construct_subclasses_unseen(before: Callable[[], None]) -> None:
    """Beneath any mode, `Subclass(...)` raises: the mode has given its new tensor a Python object of the plain class."""
    construct = torch.Tensor.__new__

    @functools.wraps(construct)  # Dynamo checks its signature, and then traces a function of its own in its place
    def __new__(cls: Any, *args: Any, **keywords: Any) -> Any:
        if cls is not torch.Tensor:
            before()
        if cls is torch.Tensor or modes_beneath() != 1:  # with a mode of its own, the program has that error anyway
            return call_as_caller(construct, (cls, *args), keywords)
        with torch.utils._python_dispatch._disable_current_modes():
            return call_as_caller(construct, (cls, *args), keywords)

    hide_from_dynamo(__new__)
    put(torch.Tensor, "__new__", staticmethod(__new__))


def around_each_module(
    running: Any, enter: Callable[..., Any], leave: Callable[..., None], at_end: Callable[[], None]
) -> None:
    """`running.call` is what `enter` gave for the innermost module. PyTorch's global hooks would make torch.compile
    warn and trace them."""
    call_module = torch.nn.Module.__call__
    is_traced = getattr(torch.compiler, "is_dynamo_compiling", None) or torch._utils.is_compiling

    @functools.wraps(call_module)
    def __call__(self: Any, *args: Any, **keywords: Any) -> Any:
        if is_traced():
            return call_module(self, *args, **keywords)
        above = running.call
        try:
            running.call = call = enter(self, args, keywords, above)
            result = call_module(self, *args, **keywords)
            leave(call, self, result)
            return result
        finally:
            running.call = above
            if above is None:
                at_end()

    hide_from_dynamo(__call__, with_callees=False)
    for function in (is_traced, enter, leave, at_end):
        hide_from_dynamo(function)
    put(torch.nn.Module, "__call__", __call__)


def around_each_backward_pass(before: Callable[[Any], Any], after: Callable[[Any, Any], None]) -> None:
    """From PyTorch 2.3. `before` gets the roots, and `after` what that gave and the gradients that are returned."""
    run = getattr(torch.autograd, "_engine_run_backward", None)

    def run_between(roots: Any, *args: Any, **keywords: Any) -> Any:
        kept = before(roots)
        gradients = run(roots, *args, **keywords)  # type: ignore[misc]
        after(kept, gradients)
        return gradients

    hide_from_dynamo(run_between, with_callees=False)
    hide_from_dynamo(before)
    hide_from_dynamo(after)
    if run is not None:
        put(torch.autograd, "_engine_run_backward", run_between)


def on_each_loss_scaler(callback: Callable[[Any], None]) -> None:
    """When it first scales a loss."""
    scaler: Any = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    begin = scaler._lazy_init_scale_growth_tracker

    def call_and_begin(self: Any, *args: Any) -> None:
        callback(self)
        begin(self, *args)

    put(scaler, "_lazy_init_scale_growth_tracker", call_and_begin)


def before_each_triton_launch(module: str, name: str, callback: Callable[[Any, Any, Any, Any], None]) -> None:
    """Triton's own hook for launches is not called by its interpreter, and does not give the arguments. `callback` gets
    the kernel's Python function, one that launches it, and the arguments and keywords."""
    launcher = getattr(sys.modules[module], name)
    run = launcher.run

    @functools.wraps(run)
    def call_and_run(self: Any, *args: Any, **keywords: Any) -> Any:
        def launch(args: Any, keywords: Any) -> None:
            run(self, *args, **keywords)

        callback(self.fn, launch, args, keywords)
        return run(self, *args, **keywords)

    hide_from_dynamo(call_and_run)
    put(launcher, "run", call_and_run)


def before_each_blas_choice(callback: Callable[[], None]) -> None:
    choose = getattr(torch._C, "_set_blas_preferred_backend", None)  # from PyTorch 2.4

    def call_and_choose(library: Any) -> None:
        callback()
        choose(library)  # type: ignore[misc]

    put(torch._C, "_set_blas_preferred_backend", call_and_choose)


def around_each_capture(begin: Around, end: Around) -> None:
    """Of a CUDA graph."""

    def replace(graph_class: Any, name: str, around: Around) -> None:
        method = getattr(graph_class, name)

        @functools.wraps(method)
        def replaced(graph: Any, *args: Any, **keywords: Any) -> Any:
            return around(graph, lambda: method(graph, *args, **keywords))

        hide_from_dynamo(replaced)
        put(graph_class, name, replaced)

    for graph_class in filter(
        None, (torch.cuda.CUDAGraph, getattr(getattr(torch, "accelerator", None), "Graph", None))
    ):
        replace(graph_class, "capture_begin", begin)
        replace(graph_class, "capture_end", end)


def around_each_inductor_graph(around: Callable[[Any, bool, Callable[[], Any]], Any]) -> None:
    """`around` gets the graph's module, whether it is a gradient's, and a function that compiles it."""
    inductor: Any = importlib.import_module(INDUCTOR)
    compile_graph = inductor._compile_fx_inner

    def compile_followed(module: Any, *args: Any, **keywords: Any) -> Any:
        return around(module, bool(keywords.get("is_backward")), lambda: compile_graph(module, *args, **keywords))

    put(inductor, "_compile_fx_inner", compile_followed)
    # A hit in AOTAutograd's cache would bring code without its graph. Inductor's own cache stays on.
    caches: Any = importlib.import_module("torch._functorch.config")
    for name in ("enable_autograd_cache", "enable_remote_autograd_cache"):
        later(functools.partial(setattr, caches, name, getattr(caches, name, False)))
        setattr(caches, name, False)


def around_each_run(compiled: Any, around: Callable[[Any, Any], Any]) -> None:
    """`around` gets the code and its list of inputs. A graph with no operator has no code."""
    if hasattr(compiled, "current_callable"):
        compiled.current_callable = functools.partial(around, compiled.current_callable)


EAGER_BACK_ENDS = (
    "eager",
    "eager_noexcept",
    "aot_eager",
    "aot_eager_default_partitioner",
    "aot_eager_decomp_partition",
)


def after_each_eager_graph(callback: Callable[[], None]) -> None:
    """Of a back end that only calls PyTorch's operators, one by one."""
    graphs: Any = importlib.import_module(DYNAMO_GRAPHS).OutputGraph
    call_back_end = graphs.call_user_compiler

    @functools.wraps(call_back_end)
    def call_and_tell(graph: Any, module: Any, *args: Any, **keywords: Any) -> Any:
        compiled = call_back_end(graph, module, *args, **keywords)
        is_unchanged = getattr(compiled, "__self__", compiled) is module
        if is_unchanged or getattr(graph.compiler_fn, "_compiler_name", "") in EAGER_BACK_ENDS:
            callback()
        return compiled

    put(graphs, "call_user_compiler", call_and_tell)
