"""The private names of PyTorch that following custom operators and CUDA graphs needs."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from typing import Any, Callable, Iterator

import torch

from . import (
    HOOKS,
    Operator,
    autocast_dtypes,
    functions_behind,
    has_kernel,
    module_without_hooks,
    schema_of,
    version_of,
)

OVERWRITTEN = "a tensor that the gradient needs has been written in place"
KeptKernel: Any = getattr(torch._C, "_SafeKernelFunction", None)  # from PyTorch 2.9
FOR_ANY_DEVICE = ("CompositeExplicitAutograd", "CompositeImplicitAutograd", "")


@functools.lru_cache(maxsize=None)
def is_written_in_python(operator: Operator, device: torch.device | None) -> bool:
    """Its kernel for that device, or for any."""
    keys = ["CPU", "CUDA", "XPU"] if device is None else [torch._C._dispatch_key_for_device(device.type)]
    own = [key for key in keys if has_kernel(operator, key)]
    schema = schema_of(operator)
    name = f"{schema.name.replace('::', '/')}.{schema.overload_name}".rstrip(".")
    return any(f"{name}/{key}" in torch.library._impls for key in own or FOR_ANY_DEVICE)


def operator_that_replaced(kernel: Any) -> str:
    """The name of its operator if it is written in Python and no longer in use, or else nothing."""
    place = repr(kernel).partition("debug='")[2][: -len("')")]
    if re.search(r"\.[ch]\w*:\d+$", place):
        return ""
    schema = kernel.op_handle.schema()
    registrations = torch._C._dispatch_dump(f"{schema.name}.{schema.overload_name}".rstrip("."))
    return str(schema.name) if f"(inactive): {place} " in registrations else ""


def without_modes() -> contextlib.AbstractContextManager[Any]:
    return torch.utils._python_dispatch._disable_current_modes()  # type: ignore[no-any-return]


def files_that_register(operator: Operator) -> set[str]:
    definition = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(schema_of(operator).name)
    functions = functions_behind(getattr(definition, "_init_fn", None))
    dumped = re.findall(r"registered at (.+?\.py):\d+", torch._C._dispatch_dump(operator.name()))
    return {*(function.__code__.co_filename for function in functions), *dumped}


def is_recording_gradients() -> bool:
    """Or in the forward call of a node, which also turns off the forward mode; torch.no_grad leaves that on."""
    return not torch.is_inference_mode_enabled() and (torch.is_grad_enabled() or not torch._C._is_fwd_grad_enabled())


def has_formula(operator: Operator) -> bool:
    """For its gradients. One of torch.library.custom_op may still raise an error."""
    return any(has_kernel(operator, key) for key in ("Autograd", "AutogradCPU", "AutogradCUDA", FOR_ANY_DEVICE[1]))


def node_name_of(operator: Operator) -> str:
    """Of one whose formula torch.library has registered."""
    return f"GeneratedBackwardFor_{operator.namespace}_{operator._opname}_{operator._overloadname}Backward"


def is_called_by_autograd(frame: Any) -> bool:
    return frame.f_back is not None and frame.f_back.f_code is torch.autograd.Function.apply.__func__.__code__


@contextlib.contextmanager
def with_autograd() -> Iterator[None]:
    """Also from inside the hook. A backward pass stays in this thread, and no checkpoint learns of what is saved."""
    views = torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, False)
    with torch.inference_mode(False), torch.enable_grad(), torch.autograd.set_multithreading_enabled(False), views, saving_plainly():  # fmt: skip
        yield


def saving_plainly() -> Any:
    """Under such hooks PyTorch no longer notices that a saved tensor has been written."""

    def unpack(saved: tuple[torch.Tensor, int | None]) -> torch.Tensor:
        if version_of(saved[0]) != saved[1]:
            raise RuntimeError(OVERWRITTEN)
        return saved[0]

    return torch.autograd.graph.saved_tensors_hooks(lambda tensor: (tensor.detach(), version_of(tensor)), unpack)


def has_hooks(module: Any) -> bool:
    return any(getattr(module, name, None) for name in HOOKS)


def has_gradient_hooks(tensor: torch.Tensor) -> bool:
    return bool(tensor._backward_hooks)


def autocast_of_caller(device: torch.device) -> list[tuple[str, torch.dtype]]:
    """From inside the hook, where its keys are off."""
    if not torch._C._dispatch_tls_local_exclude_set().has(torch._C.DispatchKey.PythonTLSSnapshot):
        return autocast_dtypes(device)
    with torch._C._RestorePythonTLSSnapshot():
        return autocast_dtypes(device)


def module_with(
    module: Any, of_tensor: Callable[[Any], Any], of_part: Callable[[Any], Any], of_other: Callable[[Any], Any]
) -> Any:
    """A copy with other parameters and buffers."""
    own = ("_parameters", "_buffers", "_modules")
    plain = {id(vars(module)[name]) for name in own}
    twin = module_without_hooks(module, of_tensor, of_part, lambda x: x if id(x) in plain else of_other(x))
    twin._parameters.update({name: None if p is None else of_tensor(p) for name, p in twin._parameters.items()})
    return twin


def compiles_cuda_graphs() -> bool:
    return bool(sys.modules["torch._inductor.config"].triton.cudagraphs)
