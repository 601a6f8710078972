"""Switches under torch.backends, by their dotted names below it."""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any, Iterator

import torch

from .errors import Lacking, suppress

# Switches that are functions, and the function that reads each.
GETTERS = {
    "cuda.enable_flash_sdp": "cuda.flash_sdp_enabled",
    "cuda.enable_mem_efficient_sdp": "cuda.mem_efficient_sdp_enabled",
    "cuda.enable_cudnn_sdp": "cuda.cudnn_sdp_enabled",
    "cuda.enable_math_sdp": "cuda.math_sdp_enabled",
    "cuda.preferred_blas_library": "cuda.preferred_blas_library",
    "cuda.preferred_linalg_library": "cuda.preferred_linalg_library",
}

# What the ladder tries: the switch, its value, and whether it acts on the CPU and on a GPU.
FLIPS = [
    ("cuda.matmul.allow_tf32", False, False, True),
    ("cudnn.allow_tf32", False, False, True),
    ("cuda.matmul.allow_fp16_reduced_precision_reduction", False, False, True),
    ("cuda.matmul.allow_bf16_reduced_precision_reduction", False, False, True),
    ("cudnn.enabled", False, False, True),  # MIOpen on ROCm
    ("cuda.enable_flash_sdp", False, True, True),
    ("cuda.enable_mem_efficient_sdp", False, False, True),
    ("cuda.enable_cudnn_sdp", False, False, True),
    ("cuda.preferred_blas_library", "cublas", False, True),
    ("cuda.preferred_blas_library", "cublaslt", False, True),
    ("mkldnn.enabled", False, True, False),
]


# Further ones that decide which algorithm runs, or which modes of `imprecise` a device is granted.
RECORDED = [
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cuda.matmul.allow_fp16_accumulation",
    "mkldnn.allow_tf32",
    "mkldnn.conv.fp32_precision",
    "mkldnn.matmul.fp32_precision",
]

# From PyTorch 2.9 the precision is kept in these, and reading the older switch raises once a program has set one.
PRECISIONS = {"cuda.matmul.allow_tf32": ["cuda.matmul"], "cudnn.allow_tf32": ["cudnn.conv", "cudnn.rnn"]}

DETERMINISM = "deterministic_debug_mode"  # the one that is not under torch.backends; 1 asks for such algorithms
STARTS_GPU = "cuda.preferred_blas_library"  # to be read, on ROCm


def step(owner: Any, name: str) -> Any:
    found = getattr(owner, name)
    if isinstance(found, types.ModuleType) and not found.__name__.startswith("torch.backends"):
        raise AttributeError(name)
    return found


def find(name: str) -> Any:
    try:
        return functools.reduce(step, name.split(".") if name else [], torch.backends)
    except (AttributeError, AssertionError):  # older versions raise the latter
        raise Lacking(f"PyTorch {torch.__version__} has no setting torch.backends.{name}") from None


def precisions_behind(name: str) -> list[Any]:
    with contextlib.suppress(Lacking):
        return [find(owner) for owner in PRECISIONS.get(name, []) if find(f"{owner}.fp32_precision")]
    return []


def read(name: str, is_recurrent: bool = False) -> Any:
    if name == DETERMINISM and hasattr(torch, "get_deterministic_debug_mode"):
        return torch.get_deterministic_debug_mode()
    if precisions_behind(name):
        return precisions_behind(name)[-1 if is_recurrent else 0].fp32_precision == "tf32"
    value = find(GETTERS[name])() if name in GETTERS else find(name)
    if name in GETTERS and not isinstance(value, bool):
        return value.name.lower()
    if not isinstance(value, (bool, int, str)):
        raise Lacking(f"torch.backends.{name} is no setting. Those that are functions: {', '.join(GETTERS)}")
    return value


def write(name: str, value: Any) -> None:
    if name == DETERMINISM:
        torch.set_deterministic_debug_mode(value)
    elif name in GETTERS:
        find(name)(value)
    else:
        owner, _, attribute = name.rpartition(".")
        setattr(find(owner), attribute, value)
    if name in PRECISIONS and read(name) != value:  # it follows torch.backends.fp32_precision
        for owner in precisions_behind(name):
            owner.fp32_precision = "ieee"


def has_no_effect(name: str, value: Any) -> bool:
    """There is no choice of a GPU's BLAS without a GPU, and before PyTorch 2.4 it is always the plain one."""
    if name != "cuda.preferred_blas_library":
        return False
    is_plain = value == "cublas" and not hasattr(torch.backends.cuda, "preferred_blas_library")
    return is_plain or not torch.cuda.is_available()


@contextlib.contextmanager
def applied(settings: dict[str, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name, value in settings.items():
            if has_no_effect(name, value):
                continue
            before = read(name)
            if type(value) is not type(before):
                raise Lacking(f"torch.backends.{name} takes a value such as {before!r}, and not {value!r}")
            write(name, value)
            undo.callback(write, name, before)
        yield


def current(but: str = "", is_recurrent: bool = False) -> dict[str, Any]:
    """Those that opcheck knows and this PyTorch has. cuDNN's recurrent layers have a precision of their own."""
    found = {}
    for name in [*(flip[0] for flip in FLIPS), *RECORDED]:
        with suppress(Lacking if name in PRECISIONS else Exception), contextlib.suppress(Lacking):  # the quicker one
            if name != but:
                found[name] = read(name, is_recurrent)
    return found


def as_reported(values: dict[str, Any]) -> dict[str, str]:
    """Under the expressions that read them."""

    def expression(name: str) -> str:
        suffix = ".name.lower()" if isinstance(values[name], str) else ""
        return f"torch.backends.{GETTERS[name]}(){suffix}" if name in GETTERS else f"torch.backends.{name}"

    return {expression(name): repr(value) for name, value in values.items()}


def flips(on_cpu: bool, now: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (name, value) for name, value, cpu, gpu in FLIPS if (cpu if on_cpu else gpu) and now.get(name, value) != value
    ]
