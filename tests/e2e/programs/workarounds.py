"""Runs each script of examples/pytorch-faults, and then its row's workaround on the script's own data.

Prints, for each, the script's exit status, the workaround that was tried, and whether that gave the right answer.
"""

import contextlib
import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

CURES = {}


def cure(words):
    """The function is named as its script, and gets the script's variables."""
    return lambda function: CURES.setdefault(function.__name__, (words, function))


def gradient(output, operand, incoming=None):
    return torch.autograd.grad(output, operand, incoming)[0]


@cure("Pass reduction='none', and reduce the result yourself.")
def margin_loss_empty_batch(s):
    targets = {F.multi_margin_loss: torch.zeros(0).long(), F.multilabel_margin_loss: torch.zeros(0, 10).long()}
    return all(loss(s.scores, target, reduction="none").sum() == 0 for loss, target in targets.items())


@cure("Crop by slicing, and pad afterwards.")
def circular_pad_uninitialised(s):
    with contextlib.suppress(RuntimeError):
        F.pad(s.x[..., 4:], [0, 2], mode="circular")
        return False
    return F.pad(s.x[..., 2:], [0, 2], mode="circular").flatten().tolist() == [3, 4, 3, 4]


@cure("Compute in float64, if the quotient fits that.")
def fmod_huge_quotient(s):
    return all((f(s.x.double(), s.y.double()) == s.expected).all() for f in (torch.fmod, torch.remainder))


@cure("Compute in float32.")
def erf_half_near_zero(s):
    return s.x.float().erf().to(s.dtype).tolist() == s.expected


@cure("Pass input.contiguous().")
def group_norm_channels_last(s):
    return torch.allclose(
        F.group_norm(s.x.to(memory_format=torch.channels_last).contiguous(), 1), s.expected, atol=0.01
    )


@cure("Call it without out, and copy the result.")
def triangle_into_strided_out(s):
    return torch.equal(s.out.copy_(s.x.tril()), s.x * torch.tensor([[1, 0], [1, 1]]))


@cure("Call it without out, and copy the result.")
def matmul_into_strided_out(s):
    return (s.out.copy_(s.a @ s.b) == 5).all()


@cure("Call it without out, and copy the result.")
def matmul_vector_into_strided_out(s):
    return (s.storage[::2].copy_(s.a @ s.b) == 5).all()


@cure("Call it without out, and copy the result.")
def gelu_into_strided_out(s):
    return torch.equal(s.out.copy_(F.gelu(s.x)), s.x)


@cure("Pass contiguous operands.")
def int_mm_of_expanded(s):
    return (torch._int_mm(s.a.contiguous(), s.b) == 240).all()


@cure("Compute in float32.")
def convolution_gradient_bfloat16_channels_last(s):
    return torch.equal(s.gradient(torch.float32), s.expected)


@cure("Pass input.contiguous().")
def group_norm_frozen_input_crash(s):
    exec(s.PROGRAM.replace("(x)", "(x.contiguous())"), variables := {})
    return not variables["x"].is_contiguous()


@cure("Pass fused=False.")
def fused_sgd_half(s):
    s.parameter.detach().fill_(1)
    torch.optim.SGD([s.parameter], lr=0.5, fused=False).step()
    return (s.parameter == 0.5).all()


@cure("Pass the input as float32.")
def avg_pool_gradient_float16(s):
    return (gradient((F.avg_pool2d(s.x.float(), 257) * 1024).sum(), s.x) - 1024 / 257**2).abs().max() < 1e-4


@cure("Pass the weight as float32.")
def embedding_gradient_half(s):
    return (gradient(F.embedding(s.tokens, s.weight.float()).sum(), s.weight) == 4096).all()


@cure("Compute in float32: the input, the weight and the bias.")
def layer_norm_gradient_half(s):
    return (gradient(F.layer_norm(s.x.float(), [2], s.weight.float(), s.bias.float()).sum(), s.bias) == 65536).all()


@cure("Make them contiguous.")
def batch_norm_gradient_strided_weight(s):
    normalised = (s.x - s.x.mean(0)) / (s.x.var(0, unbiased=False) + 1e-5).sqrt() * s.weight
    cured = F.batch_norm(s.x, None, None, s.weight.contiguous(), training=True)
    return torch.allclose(gradient(cured, s.x, s.incoming), gradient(normalised, s.x, s.incoming), atol=1e-4)


@cure("Compute in float32.")
def grid_sample_half_large_image(s):
    return F.grid_sample(s.images[1:].float(), s.corner.float(), mode="nearest", align_corners=True) == 1


@cure("Compute in float32.")
def grid_sample_half(s):
    cured, right = (F.grid_sample(s.image.to(t), s.grid.to(t), **s.options) for t in (torch.float32, torch.float64))
    return (cured - right).abs().max() < 1e-3


@cure("Compute in float32.")
def matrix_exp_half(s):
    right = torch.tensor([[math.e, math.e - 1 / math.e], [0, 1 / math.e]])
    return torch.allclose(s.x.bfloat16().float().matrix_exp(), right)


@cure("Pass input.contiguous().")
def median_of_expanded(s):
    return s.x.contiguous().median(-1).values == 0


@cure("Pass input.contiguous().")
def nll_loss_gradient_channels_last(s):
    return gradient(F.nll_loss(s.x.contiguous(), torch.zeros(2, 4, 5).long(), reduction="sum"), s.x).sum() == -40


@cure("Pass the input as float32.")
def nll_loss_many_rows_float16(_):
    return F.nll_loss(-torch.ones(65537, 3).half().float(), torch.zeros(65537).long()) == 1


@cure("None is known. The error is that of float32.")
def interpolate_float64_position(s):
    return ((s.actual - s.expected).abs() <= s.expected * 2**-24).all()


@cure("Pass the logits as float32.")
def cross_entropy_smoothing_float16(_):
    def error(batch, classes):
        logits = torch.zeros(batch, classes).half().float()
        return F.cross_entropy(logits, torch.zeros(batch).long(), label_smoothing=0.1) - math.log(classes)

    return abs(error(1, 32000)) < 1e-3 and abs(error(65537, 3)) < 1e-3


@cure("Pass the mask as float64.")
def attention_float32_mask_float64_query(s):
    return abs(F.scaled_dot_product_attention(s.query, s.key, s.value, attn_mask=s.mask.double()) - 5) < 1e-9


@cure("Call it under torch.nn.attention.sdpa_kernel(SDPBackend.MATH).")
def attention_nan_query_gives_zeros(s):
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(s.query, s.key, s.value).isnan().all()


@cure("Multiply the query by the scale, and pass scale=1.")
def attention_causal_negative_scale(s):
    return torch.allclose(F.scaled_dot_product_attention(s.x * -1.0, s.x, s.x, is_causal=True, scale=1), s.expected)


@cure("Compare the two lengths before the call.")
def attention_key_value_lengths(s):
    return s.key.size(-2) != s.value.size(-2)


@cure("Call it in a function with @torch.compiler.disable.")
def compiled_multilabel_margin_padding(s):
    loss = torch.compiler.disable(lambda x, target: F.multilabel_margin_loss(x, target))
    return torch.compile(lambda x, target: loss(x, target))(s.x, s.target) == s.expected


@cure("Move that dimension to the front, and pass dim=0.")
def compiled_unique_strides(s):
    cured = torch.compile(lambda v: torch.unique(v.movedim(1, 0), dim=0).movedim(0, 1), fullgraph=True)
    return torch.equal(cured(s.x), torch.unique(s.x, dim=1))


@cure("Make them contiguous.")
def batch_norm_strided_statistics(s):
    return torch.allclose(s.updated(torch.zeros(64, device="cuda")[::2].contiguous()), s.expected, atol=1e-5)


def outcome(script):
    variables, status = {}, 0
    torch.use_deterministic_algorithms(False)  # one script turns it on
    try:
        exec(compile(script.read_text(), script, "exec"), variables)
    except SystemExit as end:
        status = end.code
    words, function = CURES[script.stem]
    return [status, words, bool(function(SimpleNamespace(**variables)))]


with contextlib.redirect_stdout(sys.stderr):
    outcomes = {row: outcome(Path(__file__).parents[3] / f"examples/pytorch-faults/{row}.py") for row in sys.argv[1:]}
print(json.dumps(outcomes))
