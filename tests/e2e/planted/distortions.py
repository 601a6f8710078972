"""New faults on top of PyTorch's known ones. A call asks for one by an operand's offset, so one process plays them all."""

import math

# By offset, from 1.
DISTORTIONS = {
    "times -1000": lambda x: x * -1000,
    "doubled": lambda x: x * 2,
    "negated": lambda x: -x,
    "zeroed": lambda x: x * 0,
    "shifted": lambda x: x.flatten().roll(1).view(x.shape),
    "raised": lambda x: x + 1,
    "a tenth more": lambda x: x * 1.1,
    "NaN": lambda x: x * math.nan,
    "refused": None,
}
OUTPUTS = 3  # that a kernel has at most

FORWARD = [
    "grid_sampler_2d",
    "grid_sampler_3d",
    "native_group_norm",
    "fmod.Tensor",
    "erf",
    "tril.out",
    "upsample_bilinear2d",
    "nll_loss_forward",
    "nll_loss2d_forward",
    "_log_softmax",
    "_scaled_dot_product_flash_attention_for_cpu",
    "median.dim",
    "multi_margin_loss",
    "_fused_sgd_",
]
BACKWARD = [
    f"{name}_backward"
    for name in [
        "grid_sampler_2d",
        "grid_sampler_3d",
        "native_layer_norm",
        "native_batch_norm",
        "native_group_norm",
        "avg_pool2d",
        "embedding_dense",
    ]
]


def offset_for(distortion, output=0, backward=False):
    return 1 + (list(DISTORTIONS).index(distortion) * OUTPUTS + output) * 2 + backward


def distorting(backward):
    def kernel(right, *args, **keywords):
        operands = [x for arg in args for x in (arg if isinstance(arg, list) else [arg])]
        offset = max(x.storage_offset() for x in operands if hasattr(x, "storage_offset"))
        result = right(*args, **keywords)
        if offset == 0 or (offset - 1) % 2 != backward:
            return result
        number, output = divmod((offset - 1) // 2, OUTPUTS)
        distort = list(DISTORTIONS.values())[number]
        if distort is None:
            raise RuntimeError("not today")
        target = (args[0] if result is None else result if isinstance(result, tuple) else [result])[output]
        target.copy_(distort(target))
        return result

    return kernel


def register(fault):
    """Gives the names of the faults."""
    for operator in FORWARD + BACKWARD:
        fault(f"distorted {operator}", operator)(distorting(operator in BACKWARD))
    return [f"distorted {operator}" for operator in FORWARD + BACKWARD]
