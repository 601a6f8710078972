"""Convolutions, with those of cuDNN, MIOpen and oneDNN."""

from __future__ import annotations

import math
from typing import Any

import torch

from .. import private
from ..calls import Outputs
from ..limits import sums
from ..limits.arithmetic import MOST_ACCUMULATED, SPREAD, unit
from ..limits.backward import Backward
from ..limits.balls import Units
from ..shared import TRANSFORM_ERROR
from .record import Arguments, Computation, Named, Rule, Step
from .registry import aten, functions, rule
from .signals import Normwise

MOST_BOUNDED_TERMS = 512  # the worst case of a longer sum is not sharp, and so not worth computing


@rule(aten("slow_conv_dilated2d slow_conv_dilated3d"))
class Direct(Rule):
    computation = Computation.CONVOLUTION


@rule(
    aten("""
        convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d _convolution _convolution_mode
        convolution_overrideable _mps_convolution _mps_convolution_transpose _nnpack_spatial_convolution thnn_conv2d
        _slow_conv2d_forward slow_conv3d slow_conv3d_forward slow_conv_transpose2d slow_conv_transpose3d
    """)
)
class Convolution(Direct, Normwise):
    may_add_in_half = True

    def operand_error(self, step: Step) -> float:
        """Images and taps may be added one by one in the half type, and a library's partial sums by atomics."""
        if not (step.arithmetic.atomics and "weight" in step.arguments):
            return 0.0
        half = unit(step.arithmetic.atomics)
        steps = max(step.inputs[0].shape[0], step.arguments["weight"].shape[2:].numel())
        error = max(half * math.sqrt(steps) / 2, min(half * math.sqrt(step.terms), 2.0**-8))
        return min(error, MOST_ACCUMULATED / SPREAD)


def lost_by_transforms(units: Units, incoming: torch.Tensor, other: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Winograd and FFT algorithms err by the operands' norms, also in an element whose own terms are small."""
    scale = TRANSFORM_ERROR * units.compute * float(incoming.abs().max() if incoming.numel() else 0)
    return scale * other.square().mean().sqrt() * counts.max().sqrt()


@rule(functions("F.conv1d F.conv2d F.conv3d F.conv_transpose2d"))
class Public(Convolution):
    def gradient_radii(self, backward: Backward, *args: Any, **keywords: Any) -> Outputs | None:
        counts = sums.gradients(backward, torch.ones_like, torch.ones_like)
        others = [(name, other) for name, other in (("input", args[1]), ("weight", args[0])) if name in counts]
        more = {n: lost_by_transforms(backward.units, backward.incoming, other, counts[n]) for n, other in others}
        sizes = sums.gradients(backward, torch.abs, torch.abs)
        return sums.summed(backward.units, sizes, counts, sums.has_whole_factors(backward), more)


@rule(
    aten("""
        convolution_backward_overrideable _convolution_double_backward _slow_conv2d_backward mps_convolution_backward
        mps_convolution_transpose_backward
    """)
)
class AnyBackward(Convolution):
    is_gradient = True


@rule(aten("convolution_backward"))
class ConvolutionBackward(AnyBackward):
    def radii(self, operator: private.Operator, arguments: Arguments, units: Units) -> Outputs | None:
        a = Named(**arguments)
        if a.weight.numel() // a.input.shape[1] > MOST_BOUNDED_TERMS:
            return None
        counts = sums.results(operator, arguments, torch.ones_like)
        others = [(n, other) for n, other in (("result[0]", a.weight), ("result[1]", a.input)) if n in counts]
        more = {n: lost_by_transforms(units, a.grad_output, other, counts[n]) for n, other in others}
        return sums.summed(units, sums.results(operator, arguments, torch.abs), counts, False, more)


@rule(
    aten("""
        cudnn_convolution cudnn_convolution_transpose miopen_convolution miopen_convolution_transpose
        miopen_depthwise_convolution mkldnn_convolution
    """)
)
class InLibrary(Convolution):
    def reference(self, a: Named) -> Any:
        transposed = hasattr(a, "output_padding")
        extra = a.output_padding if transposed else [0] * len(a.stride)
        bias = getattr(a, "bias", None)
        return torch.convolution(a.self, a.weight, bias, a.stride, a.padding, a.dilation, transposed, extra, a.groups)


@rule(aten("_conv_depthwise2d conv_depthwise3d"))
class Depthwise(InLibrary):
    def reference(self, a: Named) -> Any:
        return super().reference(Named(**vars(a), groups=a.self.shape[1]))


@rule(aten("cudnn_convolution_relu cudnn_convolution_add_relu miopen_convolution_relu miopen_convolution_add_relu"))
class WithRelu(InLibrary):
    def reference(self, a: Named) -> Any:
        added = a.z * (1 if a.alpha is None else a.alpha) if hasattr(a, "z") else 0
        return (super().reference(a) + added).relu()
