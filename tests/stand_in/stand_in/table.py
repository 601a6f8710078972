"""The device's own kernels, which get host tensors, and the faults that STAND_IN_WRONG plants in any kernel."""

import os

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
KERNELS = {}
LIBRARIES = [torch.library.Library("stand_in", "FRAGMENT"), torch.library.Library("aten", "IMPL")]


def operator_named(name):
    name, _, overload = name.partition(".")
    return getattr(getattr(aten, name), overload or "default")


def kernel(*names):
    """The function gets the operator, and then the call's arguments."""

    def add(function):
        KERNELS.update(dict.fromkeys(map(operator_named, names), function))
        return function

    return add


def also_writing(functional, *names):
    """The forms of a kernel that write in place or to `out`. The CPU's own says whether the call is valid."""
    plain = operator_named(functional)
    compute = KERNELS[plain]

    @kernel(*names)
    def write(operator, *args, **keywords):
        given = tree_map_only(torch.Tensor, torch.clone, args)
        target = operator(*args, **keywords)
        return target.copy_(compute(plain, *given, **{n: value for n, value in keywords.items() if n != "out"}))


def is_half(tensor):
    return tensor.dtype in (torch.float16, torch.bfloat16)


def widened(values):
    """A GPU computes the half types in float32."""
    return tree_map_only(torch.Tensor, lambda t: t.float() if is_half(t) else t, values)


def narrowed(values, dtype):
    return tree_map_only(torch.Tensor, lambda t: t.to(dtype) if t.dtype == torch.float32 else t, values)


def on_cpu(operator, *args, **keywords):
    return operator(*args, **keywords)


def spoiled(right, how):
    """README.md says what `how` may be."""
    condition, _, how = how.rpartition("=")

    def wrong(operator, *args, **keywords):
        given = {**{p.name: value for p, value in zip(operator._schema.arguments, args)}, **keywords}
        if condition and not (given.get(condition) or given.get(f"{condition}_p")):
            return right(operator, *args, **keywords)
        if how == "unsupported":
            raise RuntimeError("CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasGemmEx`")
        before = [tensor.clone() for tensor in tree_leaves(args[0])] if not operator._schema.returns else []
        result = right(operator, *args, **keywords)
        if how == "fault":
            torch.ops.stand_in.fail_later("an illegal memory access was encountered")
            return result
        for old, new in zip(before, tree_leaves(args[0])):  # an optimizer's step is off, and not its parameter
            new.add_((new - old) * float(how))
        for first in [] if before else tree_leaves(result)[:1]:
            first.copy_((first.float() if first.element_size() == 1 else first) * (1 + float(how)))
        return result

    return wrong


def register():
    for fault in os.environ.get("STAND_IN_WRONG", "").split():
        name, how = fault.split(":")
        KERNELS[operator_named(name)] = spoiled(KERNELS.get(operator_named(name), on_cpu), how)
    for operator, function in KERNELS.items():
        name = LIBRARIES[0].define(str(operator._schema).removeprefix("aten::"))
        overload = operator._schema.overload_name

        def call(*args, operator=operator, function=function, **keywords):
            return function(operator, *args, **keywords)

        LIBRARIES[0].impl(f"{name.split('.')[0]}.{overload}".rstrip("."), call, "CPU")
