"""Every private name of PyTorch that opcheck reads or calls. patches/ has those that it replaces.

tests/python/test_private.py pins them.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
import threading
from typing import Any, Callable, Dict, Iterator, Optional, TypeVar

import torch

from ..errors import Lacking

try:
    from torch.utils._python_dispatch import TorchDispatchMode
except ImportError:
    raise Lacking(f"this needs PyTorch 1.13 or later, and not {torch.__version__}") from None

Operator = Any  # one overload, such as torch.ops.aten.add.Tensor
Result = TypeVar("Result")


def hide_from_dynamo(function: Callable[..., Any], with_callees: bool = True) -> None:
    """Where a compiled function runs some of its code eagerly, Dynamo would go on to compile ours."""
    with contextlib.suppress(AttributeError):  # older versions
        frames = torch._C._dynamo.eval_frame
        callees = frames._FrameAction.SKIP if with_callees else frames._FrameAction.DEFAULT
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, callees)
        frames.set_code_exec_strategy(function.__code__, skip)


def keys_named(names: str) -> list[Any]:
    """Those that this version has."""
    keys = []
    for name in names.split():
        with contextlib.suppress(AttributeError, RuntimeError):
            keys.append(torch._C._dispatch_key_parse(name))
    return keys


LAZY_VALUES = keys_named("Conjugate Negative ZeroTensor")
DETACH = torch.ops.aten.detach.default


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    """Sees each operator below autograd and autocast."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call imports Dynamo, which takes seconds

    def __init_subclass__(cls) -> None:
        """Until a mode returns, PyTorch turns off every dispatch key above the mode's own. Without those of lazy
        values, a kernel that conjugates a matrix, as that of pinv does, would go on with the matrix as it was."""
        super().__init_subclass__()
        dispatch = vars(cls).get("__torch_dispatch__")
        if dispatch is None:
            return

        def __torch_dispatch__(self: Any, operator: Operator, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if operator is not DETACH:  # it is frequent, and computes nothing
                for key in LAZY_VALUES:
                    torch._C._dispatch_tls_set_dispatch_key_excluded(key, False)
            return dispatch(self, operator, types, args, kwargs)

        hide_from_dynamo(__torch_dispatch__)
        cls.__torch_dispatch__ = __torch_dispatch__


def schema_of(operator: Operator) -> Any:
    return operator._schema


def schemas_named(name: str) -> list[Any]:
    """Of the operators that have kernels. TorchScript's own, such as aten::add.int, have none."""
    schemas = torch._C._jit_get_schemas_for_operator(name)
    return [s for s in schemas if torch._C._dispatch_has_kernel(f"{s.name}.{s.overload_name}".rstrip("."))]


def is_registered(name: str) -> bool:
    return bool(torch._C._jit_get_schemas_for_operator(name))


def registered_names() -> list[str]:
    return sorted({name.split(".")[0] for name in torch._C._dispatch_get_all_op_names()})


def has_kernel(operator: Operator, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key))


def decomposition_of(operator: Operator) -> Callable[..., Any] | None:
    from torch._decomp import decomposition_table

    return decomposition_table.get(operator)  # type: ignore[no-any-return]


def prepare_decompositions() -> None:
    """They import this, and sympy with it, when they first run."""
    with contextlib.suppress(ImportError):  # older versions
        importlib.import_module("torch.fx.experimental.symbolic_shapes")


def storage_address(tensor: torch.Tensor) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def takes_numbers_as_tensors(name: str) -> bool:
    return bool(torch._C._should_allow_numbers_as_tensors(name.split("::")[1]))


def opinfo_database() -> list[Any]:
    from torch.testing._internal.common_methods_invocations import op_db

    return list(op_db)


# What `opcheck watch` needs besides, from PyTorch 2.1 on.

MODULE_CALL = torch.nn.Module._call_impl.__code__
TENSOR_BINDING = "THPVariableClass"  # a symbol of libtorch_python, without which C++ cannot take a Python tensor


class WatchingMode(DispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # any other mode turns torch.compile off

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        """From inside the hook."""
        torch._C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            torch.utils._python_dispatch._pop_mode()


def is_kernel(operator: Any) -> bool:
    return isinstance(operator, torch._ops.OpOverload)


def is_packet(function: Any) -> bool:
    """All overloads of an operator, such as torch.ops.aten.add."""
    return isinstance(function, torch._ops.OpOverloadPacket)


def is_composite(operator: Operator) -> bool:
    """Whether it is nothing but other operators, on every device."""
    others = (
        "CPU",
        "CUDA",
        "XPU",
        "PrivateUse1",
        "CompositeExplicitAutograd",
        "CompositeExplicitAutogradNonFunctional",
    )
    registered = torch._C._dispatch_has_kernel(operator.name())
    return bool(
        registered
        and has_kernel(operator, "CompositeImplicitAutograd")
        and not any(has_kernel(operator, key) for key in others)
    )


def decompose(operator: Operator, args: Any, keywords: Any) -> Any:
    return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **keywords)


def run_kernel(operator: Operator, tensors: list[torch.Tensor], args: Any, keywords: Any) -> Any:
    """The modes get its inner calls, and not itself. From PyTorch 2.4."""
    keys = functools.reduce(lambda keys, more: keys | more, map(torch._C._dispatch_keys, tensors))
    return operator.redispatch(
        keys & torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.Python), *args, **keywords
    )


AUTOCAST = keys_named("AutocastCPU AutocastCUDA AutocastXPU AutocastHPU AutocastXLA AutocastMPS AutocastPrivateUse1")
TRANSFORMS = keys_named(
    "FuncTorchDynamicLayerFrontMode FuncTorchDynamicLayerBackMode FuncTorchBatched FuncTorchVmapMode FuncTorchGradWrapper"
)


def keys_for_inner_calls(operator: Operator) -> Any:
    """Those that the operator has no kernel for, and so leaves on: autocast, and for a composite the tracking of views."""
    keys = [key for key in AUTOCAST if not has_kernel(operator, key)]
    if is_composite(operator) and not any(has_kernel(operator, name) for name in ("ADInplaceOrView", "Autograd")):
        keys.append(torch._C.DispatchKey.ADInplaceOrView)
    return key_set([*keys, torch._C.DispatchKey.PythonTLSSnapshot])


@functools.lru_cache(maxsize=None)
def keys_of_transforms() -> Any:
    return key_set(TRANSFORMS)


def key_set(keys: list[Any]) -> Any:
    return functools.reduce(lambda some, more: some | more, map(torch._C.DispatchKeySet, keys))


def call_with_keys(keys: Any, function: Callable[[], Result]) -> Result:
    """From inside the hook: these keys, and those of torch.func, are as they were when the program made the call."""
    included, excluded = torch._C._dispatch_tls_local_include_set(), torch._C._dispatch_tls_local_exclude_set()
    if not excluded.has(torch._C.DispatchKey.PythonTLSSnapshot):  # the call did not come through the dispatcher
        return function()
    with torch._C._RestorePythonTLSSnapshot():
        if not torch._C._are_functorch_transforms_active():
            keys = keys | keys_of_transforms()
        keys = keys - torch._C._dispatch_tls_local_exclude_set()
        if hasattr(torch._C, "_ForceDispatchKeyGuard"):
            with torch._C._ForceDispatchKeyGuard(included, excluded - keys):
                return function()
    with contextlib.ExitStack() as undo:  # older versions
        for key in filter(keys.has, [*AUTOCAST, *TRANSFORMS, *keys_named("Tracer ADInplaceOrView")]):
            torch._C._dispatch_tls_set_dispatch_key_excluded(key, False)
            undo.callback(torch._C._dispatch_tls_set_dispatch_key_excluded, key, True)
        return function()


def is_jit_tracing() -> bool:
    """It is not while the kernel runs of a call that torch.jit.trace has recorded."""
    return bool(torch._C._is_tracing())


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """torch.jit.trace would record even a look at a shape."""
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)


def run_with_jit_tracer(operator: Operator, args: Any, keywords: Any) -> Any:
    """Of some calls, such as a convolution, it records only the inner ones."""
    keys = key_set(keys_named("Tracer")) | keys_for_inner_calls(operator)
    return call_with_keys(keys, lambda: operator(*args, **keywords))


def without_torch_functions() -> contextlib.AbstractContextManager[None]:
    return torch._C.DisableTorchFunction()  # type: ignore[no-any-return]


def is_profiled() -> bool:
    return bool(torch._C._autograd._profiler_enabled())


class unprofiled:
    def __enter__(self) -> None:
        self.is_on = is_profiled()
        if self.is_on:
            torch._C._autograd._enable_record_function(False)

    def __exit__(self, *_: object) -> None:
        if self.is_on:
            torch._C._autograd._enable_record_function(True)


def has_own_dispatch(tensor: torch.Tensor) -> bool:
    return bool(torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python) or tensor._is_zerotensor())


def handles_calls(subclass: Any) -> bool:
    return subclass.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


# In the hook, whose mode is the lowest of the program's, this counts those with which PyTorch traces: fake tensors,
# make_fx and functionalisation.
modes_beneath = getattr(torch._C, "_len_torch_dispatch_stack", int)


def count_write(tensors: list[torch.Tensor]) -> None:
    """Beneath a mode, the foreach operators no longer tell autograd that a tensor has changed."""
    for tensor in tensors:
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)


def next_node_number() -> int:
    return torch._C._autograd._get_sequence_nr()  # type: ignore[no-any-return]


def running_node() -> Any:
    return torch._C._current_autograd_node()


def number_of(node: Any) -> int:
    """Each thread counts the nodes that it makes from 0."""
    return int(node._sequence_nr())


def running_backward_pass() -> int:
    """They are numbered as they begin, over all threads. -1 outside any."""
    return int(torch._C._current_graph_task_id())


def is_capturing_graph() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


LAZY_GPUS = ("cuda", "xpu")  # they start at their first use
OTHER_DEVICES = keys_named("PrivateUse1 XLA HPU MPS MTIA MAIA IPU VE Lazy")


def on_each_gpu_start(callback: Callable[[], None]) -> Callable[[], None]:
    """Before the first tensor is made there. Gives what takes the callback away."""

    def undo() -> None:
        for name in LAZY_GPUS:
            queue = getattr(getattr(torch, name, None), "_queued_calls", [])
            queue[:] = [entry for entry in queue if entry[0] is not callback]

    for name in LAZY_GPUS:
        with contextlib.suppress(AttributeError):  # older versions
            getattr(torch, name)._lazy_call(callback)
    return undo


def may_have_tensors_on(types: set[str]) -> bool:
    """An empty set stands for every device but the CPU. A GPU that the parent of a fork has started is of no use."""
    return (
        not types <= set(LAZY_GPUS)
        or any(getattr(getattr(torch, name, None), "is_initialized", bool)() for name in LAZY_GPUS)
        or any(has_kernel(torch.ops.aten.empty.memory_format, key) for key in OTHER_DEVICES)
    )


def may_turn_modes_off(frame: Any) -> bool:
    """Only ours are on this thread's stack, and neither they nor autograd is running, which would undo the change."""
    stack = [torch._C._get_dispatch_stack_at(i) for i in range(torch._C._len_torch_dispatch_stack())]
    alone = bool(stack) and all(isinstance(mode, WatchingMode) for mode in stack)
    while alone and frame is not None:
        alone = frame.f_code.co_name not in ("__torch_dispatch__", "find_torch_dispatch_rule")
        frame = frame.f_back
    return alone and torch._C._current_autograd_node() is None


def may_be_inside_kernel() -> bool:
    """Of one that is written in Python. Autograd is turned off beneath itself, and in inference mode."""
    return bool(torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality))


def is_inside_kernel() -> bool:
    return may_be_inside_kernel() and not torch.is_inference_mode_enabled()


class Idle(WatchingMode):
    """PyTorch hands the modes some calls, such as detach, whatever the keys say. Once the last mode on the stack has
    had one, the keys are on. So this one lies on top while they are off, and keeps such calls to itself."""

    def __torch_dispatch__(self, operator: Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        if modes_beneath() > 1:  # besides the hook
            return operator(*args, **(keywords or {}))
        if types and any(map(handles_calls, types)):
            return NotImplemented
        with torch._C._DisableTorchDispatch():
            return operator(*args, **(keywords or {}))


def is_idle() -> bool:
    return isinstance(torch._C._get_dispatch_stack_at(torch._C._len_torch_dispatch_stack() - 1), Idle)


def turn_modes(on: bool) -> None:
    if not torch._C._len_torch_dispatch_stack():
        return
    while on and torch._C._len_torch_dispatch_stack() > 1 and is_idle():
        torch.utils._python_dispatch._pop_mode()
    if not on and not is_idle():
        torch._C._push_on_torch_dispatch_stack(Idle())
    for key in (torch._C.DispatchKey.Python, torch._C.DispatchKey.PythonTLSSnapshot):
        torch._C._dispatch_tls_set_dispatch_key_included(key, on)


def around_each_optimizer_step(before: Callable[[Any], None], after: Callable[[], None]) -> list[Any]:
    """Gives the hooks' handles."""
    is_compiling = getattr(torch.compiler, "is_compiling", bool)

    def pre_hook(optimizer: Any, *_: Any) -> None:
        if not is_compiling():
            before(optimizer)

    def post_hook(*_: Any) -> None:
        if not is_compiling() and not is_inside_another_step():
            after()

    def is_inside_another_step() -> bool:
        """That of a subclass or of a wrapper. PyTorch wraps each in the same code, which calls the hooks."""
        wrapper = sys._getframe(2)
        frame = wrapper.f_back
        while frame is not None and frame.f_code is not wrapper.f_code:
            frame = frame.f_back
        return frame is not None

    hide_from_dynamo(is_inside_another_step)
    hide_from_dynamo(before)
    hide_from_dynamo(after)
    optimizers = sys.modules["torch.optim.optimizer"]
    return [
        optimizers.register_optimizer_step_pre_hook(pre_hook),
        optimizers.register_optimizer_step_post_hook(post_hook),
    ]


def shares_kernel_with_cpu(operator: Operator, device: torch.device) -> bool:
    if not has_kernel(operator, torch._C._dispatch_key_for_device(device.type)):
        return True
    definition = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(schema_of(operator).name)
    kernels = [getattr(definition, "_backend_fns", {}).get(name) for name in ("cpu", device.type)]
    functions = [{id(f) for f in functions_behind(kernel)} for kernel in kernels]
    return bool(functions[0] & functions[1])


def functions_behind(wrapper: Any) -> list[Any]:
    """The user's own, that PyTorch's wrappers hold."""
    code = getattr(wrapper, "__code__", None)
    if code is None or not code.co_filename.startswith(torch.__path__[0]):
        return [] if code is None else [wrapper]
    held = [cell.cell_contents for cell in wrapper.__closure__ or ()]
    return [function for value in held if value is not wrapper for function in functions_behind(value)]


# What screening modules needs besides.


def beneath_the_program() -> contextlib.AbstractContextManager[None]:
    """No mode, transform, autograd or autocast gets the calls made in it."""
    return torch._C._ExcludeDispatchKeyGuard(keys_above_kernels())  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=None)
def keys_above_kernels() -> Any:
    names = "Python PythonTLSSnapshot PreDispatch AutogradFunctionality AutogradOther ADInplaceOrView"
    return key_set([*keys_named(names), torch._C.DispatchKey.AutogradFunctionality, *AUTOCAST, *TRANSFORMS])


def is_transforming() -> bool:
    """Under torch.func or torch.jit.trace."""
    return bool(torch._C._are_functorch_transforms_active() or torch._C._is_tracing())


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The values beneath torch.func's transforms."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def is_batched(tensor: torch.Tensor) -> bool:
    """As the gradients of a vectorised Jacobian are."""
    return bool(getattr(torch._C._functorch, "is_legacy_batchedtensor", lambda _: False)(tensor))


def autocast_dtypes(device: torch.device) -> list[tuple[str, torch.dtype]]:
    if not hasattr(torch, "get_autocast_dtype"):  # before PyTorch 2.4
        return [("cuda", torch.get_autocast_gpu_dtype())] * torch.is_autocast_enabled()
    name = device.type
    is_on = torch._C._is_autocast_available(name) and torch.is_autocast_enabled(name)
    return [(name, torch.get_autocast_dtype(name))] if is_on else []


def local_part(value: Any) -> Any:
    """Of a distributed tensor."""
    return getattr(value, "_local_tensor", value)


def norms_of(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    return list(torch._foreach_norm(tensors))


def leaves_behind(roots: Any) -> list[torch.Tensor]:
    """The tensors that a backward pass from these gives a gradient."""
    seen, leaves = set(), []
    nodes = [getattr(root, "grad_fn", None) for root in roots]
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            if type(node) is torch._C._functions.AccumulateGrad:
                leaves.append(node.variable)
            else:
                nodes += [following for following, _ in node.next_functions]
    return leaves


HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def module_without_hooks(
    module: Any, of_buffer: Callable[[Any], Any], of_part: Callable[[Any], Any], of_other: Callable[[Any], Any]
) -> Any:
    module = module._modules.get("_orig_mod", module)  # of torch.compile's wrapper
    twin = object.__new__(type(module))
    state: dict[str, Any] = {
        **{name: of_other(value) for name, value in vars(module).items()},
        **{name: {} for name in HOOKS},
        "_compiled_call_impl": None,
    }
    state["_parameters"] = dict(module._parameters)
    state["_buffers"] = {name: None if b is None else of_buffer(b) for name, b in module._buffers.items()}
    state["_modules"] = {name: None if m is None else of_part(m) for name, m in module._modules.items()}
    vars(twin).update(state)
    return twin


def is_plain_leaf(module: Any) -> bool:
    """One of PyTorch's own, without parts or hooks. Its output follows from its inputs and its parameters."""
    is_own = type(module).__module__.startswith("torch.nn.modules.") and "forward" not in vars(module)
    hooks = torch.nn.modules.module._global_forward_hooks or torch.nn.modules.module._global_forward_pre_hooks
    return is_own and not (hooks or module._modules or module._forward_hooks or module._forward_pre_hooks)


def version_of(tensor: torch.Tensor) -> int | None:
    """None if it counts no writes."""
    return None if tensor.is_inference() else int(tensor._version)


def versions_of(module: Any, values: Any) -> list[tuple[int, int]] | None:
    """Of its own parameters and of these. None if one of them counts no writes."""
    tensors = [t for t in (*values, *module._parameters.values()) if isinstance(t, torch.Tensor)]
    return None if any(t.is_inference() for t in tensors) else [(id(t), t._version) for t in tensors]


def compiled_graphs() -> int:
    utilities = sys.modules.get("torch._dynamo.utils")
    return 0 if utilities is None else int(utilities.counters["stats"]["unique_graphs"])


def may_compile_again() -> bool:
    """As far as torch.compiler.set_stance goes, which came with PyTorch 2.6."""
    stance = getattr(sys.modules.get("torch._dynamo.eval_frame"), "_stance", None)
    return stance is None or stance.stance not in ("fail_on_recompile", "eager_on_recompile")


def is_compiler_kept_off() -> bool:
    """Older versions run a compiled function eagerly while any mode is active."""
    return "torch._dynamo.eval_frame" in sys.modules and not hasattr(TorchDispatchMode, "ignore_compile_internals")


# What checking compiled code and the user's own functions needs besides.

INDUCTOR = "torch._inductor.compile_fx"
DYNAMO_GRAPHS = "torch._dynamo.output_graph"
Formula = Callable[[Dict[str, Any]], Optional[int]]  # a size from its symbols, by their names; None if one is lacking
OWN_WORK = threading.local()


def schema_behind(function: Any) -> Any:
    """Of a custom operator, in any of its forms. None for another function."""
    operator: Any = getattr(function, "_opoverload", function)
    operator = getattr(operator, "default", None) if is_packet(operator) else operator
    return operator._schema if is_kernel(operator) else None


def load_inductor_prims() -> None:
    importlib.import_module("torch._inductor.inductor_prims")


def can_follow_inductor() -> bool:
    return tuple(int(part) for part in torch.__version__.split(".")[:2]) >= (2, 6)


def has_own_kernels(compiled: Any) -> bool:
    return re.search(r"= async_compile\.\w+\(", getattr(compiled, "source_code", "")) is not None


def compile_with_inductor(module: Any, inputs: list[torch.Tensor]) -> Callable[..., Any]:
    """Without Dynamo, whose state is the program's."""
    return importlib.import_module(INDUCTOR).compile_fx(module, inputs)  # type: ignore[no-any-return]


def never_fall_back() -> None:
    config: Any = importlib.import_module("torch._dynamo.config")
    config.suppress_errors = False
    config.cache_size_limit = config.accumulated_cache_size_limit = 1 << 20


def is_beyond_tracing(error: BaseException) -> bool:
    """Dynamo would have broken the graph here, and run the call eagerly."""
    errors = importlib.import_module("torch._dynamo.exc")
    return isinstance(error, (errors.Unsupported, errors.UserError))


def origin_of(node: Any) -> tuple[str, str]:
    """The stack and the module of a graph's node; for a gradient, those of its forward call."""
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    path = list(modules.values())[-1][0] if modules else ""
    path = re.sub(r"\._modules\['(.*?)'\]", r".\1", re.sub(r"^[LG]\['.*?'\]", "", path))
    return node.meta.get("stack_trace") or "", path.lstrip(".")


def visible_outputs(node: Any) -> list[int]:
    return list(node.meta.get("user_visible_output_idxs", [0]))


def traced_size(size: Any) -> int:
    return size if isinstance(size, int) else int(size.node.hint or 1)


def formula_of(size: Any) -> Formula:
    if isinstance(size, int):
        return lambda _: size
    expression = size.node.expr

    def evaluate(symbols: dict[str, Any]) -> int | None:
        values = {symbol: symbols.get(str(symbol)) for symbol in expression.free_symbols}
        return None if None in values.values() else int(expression.xreplace(values))

    return evaluate


def may_use_tf32(device: torch.device) -> bool:
    """cuDNN's convolutions do by default. Any other device does as the precision of products is set."""
    with contextlib.suppress(RuntimeError):  # it was set in the newer way
        return bool(device.type == "cuda" or torch.get_float32_matmul_precision() != "highest")
    return True


@contextlib.contextmanager
def outside_the_program() -> Iterator[None]:
    """With no mode and no autocast."""
    was_on, OWN_WORK.is_on = is_outside_the_program(), True
    try:
        with torch.utils._python_dispatch._disable_current_modes(), torch._C._DisableAutocast():
            yield
    finally:
        OWN_WORK.is_on = was_on


def is_outside_the_program() -> bool:
    return getattr(OWN_WORK, "is_on", False)
