"""cuDNN's and MIOpen's convolutions and batch norms, and the fused norms and softmaxes."""

import torch
import torch.nn.functional as F

from .products import as_tf32, multiply_and_add, with_activation
from .table import aten, kernel, narrowed, widened


def factors(*tensors):
    settings = torch.backends.cudnn.conv if torch.backends.cudnn.enabled else torch.backends.cuda.matmul
    return widened([as_tf32(tensor, settings) for tensor in tensors])


@kernel(
    "cudnn_convolution",
    "cudnn_convolution_transpose",
    "miopen_convolution",
    "miopen_convolution_transpose",
    "miopen_depthwise_convolution",
    "_conv_depthwise2d",
    "conv_depthwise3d",
)
def convolution(operator, *args):
    a = {parameter.name: value for parameter, value in zip(operator._schema.arguments, args)}
    x, weight = factors(a["self"], a["weight"]) if "groups" in a else widened([a["self"], a["weight"]])
    geometry = a["stride"], a["padding"], a["dilation"], "output_padding" in a, a.get("output_padding", [0])
    return torch.convolution(x, weight, widened(a.get("bias")), *geometry, a.get("groups", x.shape[1])).to(
        args[0].dtype
    )


@kernel("convolution_backward")
def convolution_backward(operator, gradient, x, weight, *rest):
    of_x, of_weight, _ = operator(*factors(gradient, x, weight), *rest[:-1], [*rest[-1][:2], False])
    of_bias = widened(gradient).sum([0, *range(2, x.dim())]) if rest[-1][2] else None
    return narrowed((of_x, of_weight, of_bias), x.dtype)


@kernel("cudnn_batch_norm", "miopen_batch_norm")
def batch_norm(operator, x, *rest):
    output, *statistics = aten.native_batch_norm(widened(x), *rest)
    reserve = [torch.zeros(16, dtype=torch.uint8)] if operator == aten.cudnn_batch_norm.default else []
    return output.to(x.dtype), *statistics, *reserve


@kernel("cudnn_batch_norm_backward", "miopen_batch_norm_backward")
def batch_norm_backward(_, x, gradient, weight, *rest):
    gradient, wide = widened([gradient, x])
    of_x, *others = aten.native_batch_norm_backward(
        gradient, wide, weight.contiguous(), *rest[:4], True, rest[4], [True] * 3
    )
    return of_x.to(x.dtype), *others


@kernel("native_batch_norm_backward")
def own_batch_norm_backward(operator, gradient, x, *rest):
    """The CPU's takes its parameters and statistics for contiguous."""
    return operator(gradient, x, *(t.contiguous() if isinstance(t, torch.Tensor) else t for t in rest))


@kernel("native_layer_norm")
def layer_norm(operator, x, *rest):
    """Its statistics stay in float32."""
    output, *statistics = operator(*widened([x, *rest]))
    return output.to(x.dtype), *statistics


@kernel("native_layer_norm_backward")
def layer_norm_backward(operator, gradient, x, *rest):
    return narrowed(operator(*widened([gradient, x, *rest])), x.dtype)


@kernel("_fused_rms_norm")
def rms_norm(_, x, shape, weight, eps):
    wide, weight = widened([x, 1 if weight is None else weight])
    eps = torch.finfo(wide.dtype).eps if eps is None else eps
    inverse = (wide.square().mean(list(range(-len(shape), 0)), keepdim=True) + eps).rsqrt()
    return (wide * inverse * weight).to(x.dtype), inverse


@kernel("_fused_rms_norm_backward")
def rms_norm_backward(_, gradient, x, shape, inverse, weight, wanted):
    gradient, wide, factor = widened([gradient, x, 1 if weight is None else weight])
    pull = (gradient * factor * wide).mean(list(range(-len(shape), 0)), keepdim=True)
    of_x = gradient * factor * inverse - wide * pull * inverse**3
    of_weight = (gradient * wide * inverse).sum_to_size(shape) if wanted[1] else None
    return narrowed((of_x, of_weight), x.dtype)


@kernel("_softmax", "_log_softmax")
def softmax(operator, x, dim, to_float):
    return operator(widened(x), dim, False).to(torch.float32 if to_float else x.dtype)


@kernel("_softmax_backward_data", "_log_softmax_backward_data")
def softmax_backward(operator, gradient, output, dim, dtype):
    return operator(gradient, output, dim, gradient.dtype).to(dtype)


@kernel("_transformer_encoder_layer_fwd")
def encoder_layer(_, x, width, heads, *rest):
    """PyTorch's path for inference. Its GELU is that of the product's epilogue."""
    projections, (use_gelu, norm_first, eps), norms, (w1, b1, w2, b2) = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(t):
        return aten._native_multi_head_attention(t, t, t, width, heads, *projections, mask, False, True, mask_type)[0]

    def feed(t):
        hidden = with_activation(None, b1, t.flatten(0, 1), w1.T, use_gelu=use_gelu)
        return multiply_and_add(None, b2, hidden, w2.T).view(t.shape)

    for step, scale, shift in ((attend, *norms[:2]), (feed, *norms[2:])):
        x = x + step(F.layer_norm(x, [width], scale, shift, eps) if norm_first else x)
        x = x if norm_first else F.layer_norm(x, [width], scale, shift, eps)
    return x
