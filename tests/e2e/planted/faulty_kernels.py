"""Faults in PyTorch's CPU kernels, beneath autograd and any dispatch mode. Each is named in PLANT_KERNELS."""

import ctypes
import itertools
import os
import time
import warnings

import distortions
import torch

FAULTS = {}
LIBRARY = torch.library.Library("aten", "IMPL")


def fault(name, operator, key="CPU"):
    """The function gets the right kernel, and then the call's arguments."""
    return lambda function: FAULTS.setdefault(name, (operator, key, function))


def plant(names):
    warnings.filterwarnings("ignore", "Warning only once")
    for name in names:
        if name.startswith("gpu*"):
            pose_as_gpu(float(name[4:]))
            continue
        if name == "distortions":
            plant(distortions.register(fault))
            continue
        operator, key, function = FAULTS[name]
        right = torch.library.get_kernel(f"aten::{operator}", key)

        def kernel(keys, *args, right=right, function=function, **keywords):
            return function(lambda *a, **k: right.call_boxed(keys, *a, **k), *args, **keywords)

        LIBRARY.impl(operator, kernel, key, with_keyset=True, allow_override=True)


def pose_as_gpu(factor):
    """Gives the CPU a kernel that only a GPU has, whose result is off by `factor`."""

    def convolution(x, weight, bias, padding, stride, dilation, groups, *_):
        return torch.nn.functional.conv2d(x, weight, bias, stride, padding, dilation, groups) * factor

    LIBRARY.impl("miopen_convolution_relu", lambda x, w, b, s, p, d, g: convolution(x, w, b, p, s, d, g).relu(), "CPU")


def spoil_last(tensor):
    if tensor.numel():
        tensor[(-1,) * tensor.dim()] = tensor[(-1,) * tensor.dim()].item() + 1
    return tensor


@fault("gelu", "gelu")
def wrong_gelu(right, x, **keywords):
    return spoil_last(right(x, **keywords))


@fault("gelu-gradient", "gelu_backward")
def wrong_gelu_gradient(right, *args, **keywords):
    return right(*args, **keywords).mul_(1.1)


@fault("gelu-once", "gelu")
def wrong_gelu_once(right, x, calls=itertools.count(), **keywords):  # noqa: B008
    return spoil_last(right(x, **keywords)) if next(calls) == 0 else right(x, **keywords)


@fault("gelu-exits", "gelu")
def exit_in_gelu(*_, **__):
    os._exit(1)


@fault("noisy-long-products", "mm")
def off_by_a_hundredth_of_a_typical_sum(right, a, b):
    product = right(a, b)
    return product + 0.01 * product.float().square().mean().sqrt().item() * (a.shape[1] > 256)


@fault("growing-flip", "flip")
def flips_and_grows(right, *args):
    return right(*args) * 1.125


@fault("running-var", "native_batch_norm")
def wrong_statistics(right, x, weight, bias, mean, variance, *rest):
    result = right(x, weight, bias, mean, variance, *rest)
    if variance is not None:
        variance.mul_(1.03)
    return result


@fault("batch-norm-gradient", "native_batch_norm_backward")
def wrong_weight_gradient(right, *args):
    of_input, of_weight, of_bias = right(*args)
    return of_input, of_weight * 1.1, of_bias


@fault("half-added", "add_.Tensor")
def half_added(right, x, other, **keywords):
    if x.dim() != 1 or not torch.is_tensor(other) or other.shape != x.shape or other.dtype == x.dtype:
        return right(x, other, **keywords)
    right(x[: len(x) // 2], other[: len(x) // 2], **keywords)
    return x


@fault("out-as-contiguous", "topk.values")
def out_as_contiguous(right, *args, values, indices):
    right(*args, values=values.as_strided(values.shape, [1]), indices=indices.as_strided(indices.shape, [1]))
    return values, indices


@fault("out-gaps", "exp.out")
def writes_between_elements(right, x, *, out):
    if out.dim() == 1 and out.stride(0) > 1:
        out.as_strided([2], [1])[1] = 0
    return right(x, out=out)


@fault("optimizer", "addcdiv_")
def wrong_step(right, x, *args, value=1):
    return right(x, *args, value=value * 2)


@fault("fused-optimizer", "_fused_adamw_")
def wrong_fused_step(right, *args, **keywords):
    return right(*args, **{**keywords, "lr": keywords["lr"] * 2})


@fault("in-place", "silu_")
def wrong_silu(right, x):
    return spoil_last(right(x))


@fault("late", "tanh")
def wrong_at_call_50(right, x, calls=itertools.count(1)):  # noqa: B008
    return spoil_last(right(x)) if next(calls) == 50 else right(x)


@fault("rank-1", "tanh")
def wrong_on_one_rank(right, x):
    return spoil_last(right(x)) if os.environ.get("RANK") == "1" else right(x)


@fault("nan", "tanh")
def makes_nan(right, x):
    return right(x).index_fill_(0, torch.tensor([0]), float("nan"))


@fault("secret-values", "cosh")
def wrong_for_some_values(right, x):
    return torch.where((x - 3.14159).abs() < 1e-4, 0, right(x))


@fault("crash", "tanh")
def crashes(right, x):
    ctypes.string_at(0)


@fault("hang", "tanh")
def hangs(right, x):
    while True:
        ctypes.PyDLL(None).pause()  # as in a driver: Python gets no turn
        time.sleep(0)


@fault("sort", "sort.stable")
def wrong_sort(right, *args, **keywords):
    values, indices = right(*args, **keywords)
    return spoil_last(values), indices


@fault("complex", "angle")
def conjugated(right, x):
    return -right(x)


@fault("layer-norm-statistics", "native_layer_norm")
def wrong_rstd(right, *args):
    result, mean, rstd = right(*args)
    return result, mean, rstd * 1.01


@fault("two-bugs", "_softmax")
def two_bugs(right, x, dim, to_float):
    result = right(x, dim, to_float)
    if x.dim() > 0 and x.shape[-1] > 1000 and x.numel():
        result[..., -1] += 0.5
    elif not x.is_contiguous() and x.dtype == torch.float64:
        result.fill_(float("nan"))
    return result


@fault("factor", "linalg_qr")
def not_orthogonal(right, *args, **keywords):
    q, r = right(*args, **keywords)
    return q * 1.01, r


@fault("lost-term", "embedding_dense_backward")
def loses_last_row(right, incoming, indices, *args):
    kept = incoming.contiguous().clone()
    if indices.numel() > 4096:
        kept.view(indices.numel(), -1)[-1] = 0
    return right(kept, indices, *args)


@fault("one-category", "multinomial")
def always_the_first(right, *args, **keywords):
    return right(*args, **keywords).zero_()


@fault("unshuffled", "randperm.generator_out")
def in_order(right, *args, **keywords):
    return torch.arange(args[0], out=keywords["out"])


@fault("beside-the-view", "silu_")
def writes_past_the_row(right, x):
    x.as_strided([1], [1], x.storage_offset() + x.shape[-1]).fill_(7)
    return right(x)


@fault("contended-nan", "index_put_")
def puts_nan(right, x, indices, values, *args):
    return right(x, indices, values * float("nan"), *args)


@fault("convolution-gradient", "convolution_backward")
def five_in_a_hundred(right, *args):
    return tuple(None if gradient is None else gradient * 1.05 for gradient in right(*args))


def samples_too_much(right, image, *args):
    return right(image, *args) + 100 * (image.element_size() == 2)


fault("brighter-samples", "grid_sampler_2d")(samples_too_much)
fault("brighter-volumes", "grid_sampler_3d")(samples_too_much)


@fault("negated-samples", "grid_sampler_2d")
def negates_samples(right, *args):
    return -right(*args)


@fault("wild-step", "_fused_sgd_")
def steps_too_far(right, parameters, *args, **keywords):
    right(parameters, *args, **keywords)
    for parameter in parameters:
        parameter.add_(parameter.element_size() == 2)
