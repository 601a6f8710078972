"""Where code from outside PyTorch is called, and where CUDA graphs are replayed."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Callable

import torch

from ..errors import suppress
from ..private import Operator, hide_from_dynamo, is_composite, modes_beneath, registered_names
from ..private.custom import KeptKernel, operator_that_replaced, without_modes
from .undoing import STACKS, put

Call = Callable[[Any, Any], Any]  # gets the arguments and the keywords
PYTORCHS = "aten prim prims c10d _c10d_functional quantized _quantized mkldnn mkl onednn sparse profiler inductor"
ENGINE_GRAPHS = "vllm.compilation.cuda_graph"


def replacement_of(function: Any, call: Call, is_compiled: Callable[[], Any] = bool) -> Any:
    """Dynamo goes on to the function itself. `is_compiled` says whether it waits for the function's frame."""
    is_traced = getattr(torch.compiler, "is_dynamo_compiling", None) or torch._utils.is_compiling

    @functools.wraps(function)
    def replaced(*args: Any, **keywords: Any) -> Any:
        return function(*args, **keywords) if is_traced() or is_compiled() else call(args, keywords)

    hide_from_dynamo(replaced, with_callees=False)
    hide_from_dynamo(call)
    return replaced


def around_function(owner: Any, name: str, function: Any, call: Call) -> None:
    """Of a module or a class. `function` is the plain one, of a class's or a static method too."""
    given = inspect.getattr_static(owner, name)
    may_be_compiled = inspect.isfunction(function) and not hasattr(function, "_torchdynamo_disable")
    of_frames = getattr(torch._C._dynamo.eval_frame, "get_eval_frame_callback", bool)
    replaced = replacement_of(function, call, of_frames if may_be_compiled else bool)
    for public in (each for each in dir(function) if not each.startswith("_")):  # such as a cache's cache_clear
        setattr(replaced, public, getattr(function, public))
    is_static = isinstance(owner, type) and (isinstance(given, functools.partial) or inspect.isbuiltin(given))
    wrap: Any = type(given) if given is not function else staticmethod if is_static else None
    put(owner, name, wrap(replaced) if wrap else replaced)


@functools.lru_cache(maxsize=None)
def own_namespaces() -> set[str]:
    """PyTorch's: those that it has when it is first imported, or in a block those of its own code."""
    return {name.split("::")[0] for name in registered_names()} if not STACKS else set(PYTORCHS.split())


def around_composite_operators(
    is_wanted: Callable[[Operator], bool], around: Callable[[Operator, Any, Any, Callable[[], Any]], Any]
) -> None:
    """`library.def("name", function)` registers a kernel that runs above autograd, where no mode sees it. So this
    follows Python's objects for such operators, which are made when they are first named."""
    own = own_namespaces()

    def follow(owner: Any, overloads: list[Operator], choose: Callable[[Any, Any], Operator]) -> None:
        if not any(is_composite(overload) and is_wanted(overload) for overload in overloads):
            return
        make = owner._op

        def call(args: Any, keywords: Any) -> Any:
            operator = None
            with suppress(RuntimeError):  # no overload fits, as the call will say
                operator = choose(args, keywords)
            if operator is None or not is_composite(operator):
                return make(*args, **keywords)
            return around(operator, args, keywords, lambda: make(*args, **keywords))

        put(owner, "_op", replacement_of(make, call))
        torch.jit._builtins._register_builtin(owner._op, overloads[0]._schema.name)

    def follow_packet(packet: Any) -> None:
        overloads = [getattr(packet, name) for name in packet.overloads()]

        def choose(args: Any, keywords: Any) -> Operator:
            if len(overloads) == 1:
                return overloads[0]
            return getattr(packet, torch._C._jit_resolve_packet(packet._qualified_op_name, *args, **keywords))

        follow(packet, overloads, choose)
        for overload in overloads:
            follow(overload, [overload], lambda *_, chosen=overload: chosen)

    find = torch._ops._OpNamespace.__getattr__

    @functools.wraps(find)
    def __getattr__(namespace: Any, name: str) -> Any:
        found = find(namespace, name)
        if namespace.name not in own and isinstance(found, torch._ops.OpOverloadPacket):
            with suppress(Exception):  # the program's own look must not fail for it
                follow_packet(found)
        return found

    hide_from_dynamo(__getattr__)
    put(torch._ops._OpNamespace, "__getattr__", __getattr__)
    for name, namespace in list(vars(torch.ops).items()):  # those that the program has named already
        for packet in list(vars(namespace).values()) if isinstance(namespace, torch._ops._OpNamespace) else ():
            if name not in own and isinstance(packet, torch._ops.OpOverloadPacket):
                with suppress(Exception):
                    follow_packet(packet)


def around_kept_kernels(on_unseen: Callable[[str], None]) -> None:
    """Under any dispatch mode, PyTorch runs an operator's newest Python kernel in place of an earlier one that
    `torch.library.get_kernel` has kept."""
    if KeptKernel is None:
        return
    call = KeptKernel.call_boxed

    def call_boxed(kernel: Any, *args: Any, **keywords: Any) -> Any:
        name = operator_that_replaced(kernel) if modes_beneath() else ""
        if not name:
            return call(kernel, *args, **keywords)
        on_unseen(name)
        with without_modes():
            return call(kernel, *args, **keywords)

    put(KeptKernel, "call_boxed", call_boxed)


def around_each_replay(around: Callable[[Any, Callable[[], Any]], Any]) -> None:
    def replace(graph_class: Any) -> None:
        replay = graph_class.replay

        @functools.wraps(replay)
        def replaced(graph: Any) -> Any:
            return around(graph, lambda: replay(graph))

        hide_from_dynamo(replaced)
        put(graph_class, "replay", replaced)

    for each in filter(None, (torch.cuda.CUDAGraph, getattr(getattr(torch, "accelerator", None), "Graph", None))):
        replace(each)


def around_each_graphed_callable(around: Callable[[Any, Any, Any, Any, Any], Any]) -> None:
    """`around` gets what stands for a function or a module's `forward`, that itself, the module or None, and the
    arguments and keywords."""
    make = torch.cuda.make_graphed_callables

    def followed(graphed: Any, eager: Any, module: Any) -> Any:
        return replacement_of(graphed, lambda args, keywords: around(graphed, eager, module, args, keywords))

    @functools.wraps(make)
    def make_and_follow(callables: Any, *args: Any, **keywords: Any) -> Any:
        given = callables if isinstance(callables, tuple) else (callables,)
        eager = [each.forward if isinstance(each, torch.nn.Module) else each for each in given]
        made = make(callables, *args, **keywords)
        found = list(made if isinstance(callables, tuple) else (made,))
        for i, each in enumerate(found):
            if isinstance(each, torch.nn.Module):
                each.forward = followed(each.forward, eager[i], each)
            else:
                found[i] = followed(each, eager[i], None)
        return tuple(found) if isinstance(callables, tuple) else found[0]

    for module in (torch.cuda, torch.cuda.graphs):
        put(module, "make_graphed_callables", make_and_follow)


def around_each_engine_call(around: Callable[[Any, Any, Any, Any, Any], Any]) -> None:
    """The same for vLLM, whose wrapper replays a graph of its `runnable` or runs that."""
    wrapper = sys.modules[ENGINE_GRAPHS].CUDAGraphWrapper
    call_wrapper = wrapper.__call__

    def call(args: Any, keywords: Any) -> Any:
        return around(functools.partial(call_wrapper, args[0]), args[0].runnable, None, args[1:], keywords)

    put(wrapper, "__call__", replacement_of(call_wrapper, call))
