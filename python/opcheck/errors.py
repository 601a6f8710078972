"""What an exception of PyTorch's means. Its classes say little, so its words are read too."""

from __future__ import annotations

import contextlib
import re
import signal
import traceback
from typing import Any

from .messages import Failure
from .references import BadReference


class Lacking(Exception):
    """This PyTorch has no such function, dtype or setting."""


class NoCompiler(Exception):
    """torch.compile cannot run here at all."""


class NotCovered(Exception):
    """There is no way to judge this call."""


class Misfit(NotCovered):
    """What a call gives or touches is not of the form of its reference's, whatever the values are."""


class FunctionFailed(Exception):
    """The user's function has raised an exception that is no refusal."""


# The first row that fits gives the kind: (kind, names of exception classes, words).
KINDS = [
    ("no-compiler", {"NoCompiler"}, r"$^"),
    ("function-failed", {"FunctionFailed"}, r"$^"),
    ("not-covered", {"NotCovered"}, r"$^"),
    (
        "memory",
        {"MemoryError", "OutOfMemoryError"},
        r"out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC_FAILED",
    ),
    (
        "no-kernels",
        set(),
        r"no kernel image is available|invalid device function|NoBinaryForGpu|device kernel image is invalid",
    ),
    (
        "device",
        {"AcceleratorError", "CudaError", "DistError", "TritonError"},
        r"(?i:(CUDA|HIP|HSA|XPU|SYCL|[NR]CCL|cuDNN|MIOpen|Triton|NVRTC|hipRTC|(cu|hip|roc)(BLAS(Lt)?|FFT|SOLVER|SPARSE))"
        r"( driver| runtime| backend| frontend)? (error|failure))|"
        r"(CU|HIP|ROC)(BLAS(LT)?|DNN|SOLVER|SPARSE)_STATUS|(CU|HIP)FFT_[A-Z]|rocblas_status_|miopenStatus|hipError|"
        r"nccl[A-Z]\w+Error|HSA_STATUS|UR_RESULT_ERROR|unable to find an engine",
    ),
    (
        "lacking",
        {"Lacking", "BadReference"},
        r"^(AttributeError|TypeError): .*((module 'torch[\w.]*'|'_OpNamespace'.*|type object 'Tensor') has no attribute|"
        r"unexpected keyword argument|invalid combination of arguments|positional arguments? but)",
    ),
    (
        "unsupported",
        {"NotImplementedError"},
        r"Required aspect|not implemented for|only implemented for|not (yet |currently )?implemented (on|in)|"
        r"Could not run '|not supported (on|for) .*(CPU|CUDA|Half|BFloat16|Bool|Byte|Float8|[Cc]omplex)|"
        r"does(n't| not) support .*(float|Half|dtype|complex)|derivative for .* is not implemented|"
        r"[Uu]nsupported (dtype|datatype|data type|scalar ?type)|only supports? .*(floating|CPU|AT_k)|"
        # Forms that older versions lack: int32 indices, inputs without a batch, and `any` or `all` of numbers.
        r"Expected dtype int64 for index|'indices' to have scalar type Long|Invalid padding size, expected|"
        r"values for padding|-dimensional input for \d-dimensional weight|Expected 2 or more dimensions|"
        r"only supports torch\.uint8|Invalid scaling configuration|itensor_view_from_dense expects|"
        # An integer argument that does not fit the dtype, which opcheck wraps and PyTorch often declines.
        r"cannot be converted to type .* without overflow",
    ),
]


def code_of(handler: Any) -> Any:
    handler = getattr(handler, "func", handler)  # of a functools.partial
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def pass_on_if_from_handler(error: BaseException) -> None:
    """Python runs a program's signal handlers between any two of our instructions, and what they raise is the program's.
    A handler is installed as one, or has the frame that it interrupted as an argument."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    handlers = [code_of(signal.getsignal(number)) for number in range(1, signal.NSIG)]
    for caller, frame in zip(frames, frames[1:]):
        code = frame.f_code
        given = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount + 1]]
        given += [item for value in given if type(value) is tuple for item in value]
        is_given_frame = any(isinstance(number, int) and value is caller for number, value in zip(given, given[1:]))
        if is_given_frame or code in handlers:
            raise error


class suppress(contextlib.suppress):
    """For code that runs in a watched program."""

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        if error is not None:
            pass_on_if_from_handler(error)
        return bool(super().__exit__(kind, error, trace))


def explain(error: BaseException, may_lack_kernel: bool = False) -> Failure:
    """`may_lack_kernel` is from the record of the operator that has raised it."""
    pass_on_if_from_handler(error)
    text = str(error).strip()
    if not isinstance(error, (Lacking, NoCompiler, NotCovered, FunctionFailed, BadReference)):
        text = f"{type(error).__name__}: {text}"
    classes = {ancestor.__name__ for ancestor in type(error).__mro__}
    kind = next((kind for kind, named, words in KINDS if classes & named or re.search(words, text)), "refused")
    if may_lack_kernel and "BLAS_STATUS_NOT_SUPPORTED" in text:
        kind = "unsupported"
    return Failure(text[:1500].encode(errors="replace").decode(), kind)
