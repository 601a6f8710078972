"""The values and limits of the fused attention kernels, forward and backward, a block of queries at a time.

These kernels compute scores and sums in float32. The weights and the scores' gradient pass through the data's dtype on
their way into a matrix unit, where they round, and in float16 also underflow or overflow. One such rounding is counted at
its worst, since equal weights round alike. Two more, which some kernels make, are counted as independent errors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Iterator

import torch

from ..calls import Outputs
from ..errors import NotCovered
from ..parts import NOTE
from .arithmetic import unit
from .expectation import Expectation, Expectations, widened

MASK = "dropout mask"  # the label of this further output
LAST_KEYS = NOTE + "the last key that each query sees"
BLOCK = 1 << 19  # scores at a time
SURPRISE = 45  # a right mask has a row, a column or a head this unlikely with a chance below e^-45
TANH_ERROR = 2.0**-10  # PTX's tanh.approx is off by 2^-11 of its result
CHANCE_STEP = 2.0**-7  # kernels round the chance to a byte


def scale_of(a: SimpleNamespace) -> float:
    scale: float = a.query.shape[-1] ** -0.5 if getattr(a, "scale", None) is None else a.scale
    return scale


def diagonal_of(a: SimpleNamespace) -> int:
    """Under `is_causal`. A GPU's flash attention, which alone takes no bias, lines the last query up with the last key."""
    return 0 if hasattr(a, "attn_bias") or hasattr(a, "attn_mask") else int(a.key.shape[-2] - a.query.shape[-2])


def hidden_keys(a: SimpleNamespace, rows: slice) -> torch.Tensor:
    last = a.last_keys[rows] if hasattr(a, "last_keys") else torch.arange(rows.start, rows.stop) + diagonal_of(a)
    return torch.arange(a.key.shape[-2]) > last[:, None]


@dataclass
class Uncertain:
    mid: torch.Tensor
    error: torch.Tensor  # at most
    noise: torch.Tensor  # at most, and independent between elements, with a deviation under 0.3 of this

    def times(self, factor: torch.Tensor) -> torch.Tensor:
        """The product, its error and the square of its noise, stacked. Those of several blocks add up."""
        return torch.stack([self.mid @ factor, self.error @ factor.abs(), self.noise.square() @ factor.square()])

    def transposed(self) -> Uncertain:
        return Uncertain(self.mid.mT, self.error.mT, self.noise.mT)


def bounded(product: torch.Tensor) -> Expectation:
    """Twice the noise's 2-norm is about seven deviations."""
    return Expectation(product[0], (product[1] + 2 * product[2].sqrt()).nan_to_num(math.inf, math.inf), derived=True)


def surprise_of(kept: torch.Tensor, seen: torch.Tensor, chance: float) -> torch.Tensor:
    """By Chernoff's bound, for the least likely of the counts."""
    share = kept / seen.clamp(min=1)
    due = share.clamp(max(1 - chance - CHANCE_STEP, 0), min(1 - chance + CHANCE_STEP, 1))
    divergence = sum(torch.xlogy(x, x) - torch.xlogy(x, y) for x, y in ((share, due), (1 - share, 1 - due)))
    return ((seen * divergence).nan_to_num(0.0).max() - math.log(seen.numel())).clamp(min=0)


class Attention:
    def __init__(self, arguments: dict[str, Any], mask: torch.Tensor | None, modes: list[str]) -> None:
        self.given = a = SimpleNamespace(**arguments)
        if "q_descale" in arguments or a.query.dim() != 4 or not (a.query.numel() and a.key.numel()):
            raise NotCovered("opcheck has no reference for this form of attention")
        if a.dropout_p > 0 and (mask is None or a.dropout_p >= 1):
            raise NotCovered("it draws random numbers")
        self.mask, self.scale, self.shared = mask, scale_of(a), a.query.shape[1] // a.key.shape[1]
        self.shape = (*a.query.shape[:3], a.key.shape[2])
        if arguments.get("max_q") and (a.max_q, a.max_k) != self.shape[2:]:
            raise NotCovered("its lengths are not those of its tensors")
        self.softcap: float = arguments.get("softcap", 0.0)
        self.limits = torch.finfo(a.query.dtype)
        self.flushes = "flushed-denormals" in modes
        self.lowest = self.limits.tiny * (1 if self.flushes else self.limits.eps / 2)  # what underflow can take
        self.computed = 2 * unit(torch.promote_types(a.query.dtype, torch.float32))  # matrix units truncate
        self.is_tf32 = "tf32" in modes and a.query.dtype == torch.float32
        self.stored = 2.0**-9 if self.is_tf32 else unit(a.query.dtype)
        # Triton's kernels scale the query or the key first, and round it again.
        self.rescaled = self.stored if self.is_tf32 or "half-intermediates" in modes else 0.0
        self.spoiled = torch.zeros(self.shape[:2], dtype=torch.bool)  # heads that are given NaN or an infinity
        self.query, self.key, self.value = map(self.taken, (a.query, a.key, a.value))

    def taken(self, tensor: torch.Tensor) -> torch.Tensor:
        wide = widened(tensor).repeat_interleave(self.shape[1] // tensor.shape[1], 1)
        self.spoiled |= ~wide.isfinite().flatten(2).all(-1)
        return wide.nan_to_num_(0.0, 0.0, 0.0)

    def blocks(self) -> Iterator[slice]:
        each = max(BLOCK * self.shape[2] // math.prod(self.shape), 1)
        return (slice(first, min(first + each, self.shape[2])) for first in range(0, self.shape[2], each))

    def dot(self, left: torch.Tensor, right: torch.Tensor, rounding: float) -> Uncertain:
        """Of each row of one with each row of the other."""
        error = left.abs() @ right.abs().mT * ((left.shape[-1] + 16) * self.computed)
        if self.flushes:
            lost = [t.abs().masked_fill(t.abs() >= self.limits.tiny, 0) for t in (left, right)]
            error += lost[0] @ right.abs().mT + left.abs() @ lost[1].mT
        noise = (left.square() @ right.square().mT).sqrt_().mul_(3 * rounding) if rounding else torch.zeros(())
        return Uncertain(left @ right.mT, error, noise)

    def weights(self, rows: slice) -> tuple[Uncertain, torch.Tensor]:
        """Before dropout, with each row's log-sum-exp. They have the scores' errors, and not yet those of that sum."""
        scores = self.dot(self.query[:, :, rows] * self.scale, self.key, self.rescaled)
        if self.softcap:  # whose slope is at most 1. A kernel that makes it of exponentials errs by a share of the cap
            scores.mid = (scores.mid / self.softcap).tanh_().mul_(self.softcap)
            scores.error += scores.mid.abs() * TANH_ERROR + self.softcap * (8 * self.computed)
        if getattr(self.given, "attn_bias", None) is not None:
            scores.mid += self.given.attn_bias.expand(self.shape)[:, :, rows]
            self.spoiled |= ~(scores.mid < math.inf).flatten(2).all(-1)
        if self.given.is_causal:
            scores.mid.masked_fill_(hidden_keys(self.given, rows), -math.inf)
        sums = scores.mid.logsumexp(-1, keepdim=True)
        if getattr(self.given, "sinks", None) is not None:
            sums = sums.logaddexp(self.given.sinks.double()[:, None, None])
        error = scores.error + (scores.mid.abs().nan_to_num_(0.0, 0.0) + 4) * (8 * self.computed)
        exponents = scores.mid - sums.nan_to_num(0.0, 0.0, 0.0)
        weights = exponents.exp()
        return Uncertain(weights, (exponents + error).exp_() - weights, weights * scores.noise.expm1()), sums

    def factors(self, rows: slice) -> torch.Tensor | float:
        return 1.0 if self.mask is None else self.mask[:, :, rows].double() / (1 - self.given.dropout_p)

    def rounded(self, matrix: Uncertain, terms: int, scale: float = 1.0) -> Uncertain:
        """On its way into a sum of so many terms. A kernel may multiply it by `scale` before or after."""
        size = matrix.mid.abs()
        lost = (size + matrix.error).clamp_(max=2 * self.lowest / min(scale, 1))
        error = matrix.error + lost + size * (self.stored + (terms + 16) * self.computed)
        error.masked_fill_(size * max(scale, 1) + error > self.limits.max, math.inf)
        return Uncertain(matrix.mid, error, matrix.noise + size * (2 * self.stored))

    def finished(self, expected: Expectation, like: torch.Tensor, factor: torch.Tensor) -> Expectation:
        """Heads that share a key and a value may each be stored before they are added up."""
        value, radius = (
            expected.value,
            torch.as_tensor(expected.radius).masked_fill(self.spoiled[..., None, None], math.inf),
        )
        if self.flushes:
            radius += self.limits.tiny * (1 + factor.abs().lt(self.limits.tiny).any().item() * self.shape[3])
        if like.shape[1] != self.shape[1]:
            radius = (radius + value.abs() * self.stored + self.lowest).masked_fill(
                value.abs() > self.limits.max, math.inf
            )
            value, radius = (t.unflatten(1, (-1, self.shared)).sum(2) for t in (value, radius))
        return Expectation(value, radius, derived=True)

    def forward(self, given_sums: torch.Tensor | None) -> Expectations:
        products, sums, drifts = [], [], []
        for rows in self.blocks():
            weights, row_sums = self.weights(rows)
            factors = self.factors(rows)
            kept = Uncertain(weights.mid * factors, weights.error * factors, weights.noise * factors)
            products.append(self.rounded(kept, self.shape[3]).times(self.value))
            drifts.append((weights.error + weights.noise).sum(-1, keepdim=True) + (self.shape[3] + 16) * self.computed)
            sums.append(row_sums)
        product, drift = torch.cat(products, 3), torch.cat(drifts, 2)
        product[1] += product[0].abs() * (drift + self.stored)  # the divisor may be the sum of the rounded weights
        found = {"result[0]": self.finished(bounded(product), self.given.query, self.value)}
        if given_sums is not None and given_sums.numel():
            found["result[1]"] = self.sums_as_saved(given_sums, torch.cat(sums, 2)[..., 0], drift[..., 0] + self.stored)
        return found

    def own_rows(self, saved: torch.Tensor) -> torch.Tensor:
        """Of the log-sum-exp, which a kernel may pad."""
        if saved.shape[:2] != self.shape[:2] or saved[0, 0].numel() < self.shape[2]:
            raise NotCovered("its log-sum-exp is in a layout of the GPU's own")
        return saved.flatten(2)[..., : self.shape[2]]

    def sums_as_saved(self, saved: torch.Tensor, sums: torch.Tensor, radius: torch.Tensor) -> Expectation:
        value = widened(saved)
        radii = torch.full_like(value, math.inf)
        base = base_of(self.own_rows(value), sums)
        is_open = ~sums.isfinite() | self.spoiled[..., None]
        self.own_rows(value).copy_(sums.masked_fill(is_open, 0) / base)
        self.own_rows(radii).copy_(radius.masked_fill(is_open, math.inf).nan_to_num(math.inf, math.inf) / base)
        return Expectation(value, radii, derived=True)

    def backward(self, gradient: torch.Tensor, output: torch.Tensor, saved_sums: torch.Tensor) -> list[Expectation]:
        """Of the query, the key, the value and the bias. The saved output and log-sum-exp count as they are given."""
        if not gradient.shape == output.shape == (*self.shape[:3], self.value.shape[3]):
            raise NotCovered("its tensors are not those of one forward call")
        gradient, output, saved = (
            self.taken(gradient),
            self.taken(output),
            self.own_rows(widened(saved_sums))[..., None],
        )
        of_query, of_bias, of_key, of_value = [], [], torch.zeros(()), torch.zeros(())
        bias = getattr(self.given, "attn_bias", None)
        for rows in self.blocks():
            weights, sums = self.weights(rows)
            shift = (saved[:, :, rows] * base_of(saved[:, :, rows], sums) - sums).abs().masked_fill(sums.isinf(), 0)
            if not shift.nanmedian() < 0.25:
                raise NotCovered("its log-sum-exp is not what the forward call gives for these arguments")
            weights.error += (weights.mid + weights.error) * shift.expm1()
            weights.error += weights.mid.clamp(max=self.lowest)
            factors, incoming = self.factors(rows), gradient[:, :, rows]
            kept = Uncertain(weights.mid * factors, weights.error * factors, weights.noise * factors)
            of_value = of_value + self.rounded(kept, self.shape[2]).transposed().times(incoming)
            of_weights = self.dot(incoming, self.value, self.stored * self.is_tf32)
            terms = incoming * output[:, :, rows]
            pull = of_weights.mid * factors - terms.sum(-1, keepdim=True)
            slack = of_weights.error * factors + terms.abs().sum(-1, keepdim=True) * (terms.shape[-1] * self.computed)
            of_scores = Uncertain(
                weights.mid * pull,
                weights.error * pull.abs() + (weights.mid + weights.error) * slack,
                weights.noise * pull.abs() + kept.mid * of_weights.noise,
            )
            if self.softcap:
                capped = (self.query[:, :, rows] @ self.key.mT * (self.scale / self.softcap)).tanh_().square_()
                of_scores.error += of_scores.mid.abs() * (capped * (2 * TANH_ERROR) + 16 * self.computed)
                of_scores.mid *= 1 - capped
            of_scores = self.rounded(of_scores, max(self.shape[2:]), abs(self.scale) or 1)
            of_query.append(of_scores.times(self.key * self.scale))
            of_query[-1][1] += of_query[-1][0].abs() * weights.noise.sum(-1, keepdim=True)  # it may be a whole row's
            of_key = of_key + of_scores.transposed().times(self.query[:, :, rows] * self.scale)
            if bias is not None:
                of_bias.append(torch.stack([of_scores.mid, of_scores.error + of_scores.noise]))
        a = self.given
        found = [
            self.finished(bounded(torch.cat(of_query, 3)), a.query, self.key),
            self.finished(bounded(of_key), a.key, self.query),
            self.finished(bounded(of_value), a.value, gradient),
        ]
        if bias is None:
            return found
        value, radius = torch.cat(of_bias, 3)
        radius = radius.nan_to_num(math.inf, math.inf).masked_fill(self.spoiled[..., None, None], math.inf)
        return [*found, Expectation(value.sum_to_size(bias.shape), radius.sum_to_size(bias.shape), derived=True)]

    def surprise(self) -> torch.Tensor:
        """Of the mask. A kernel that loses a query, a key or a head shows those as dropped."""
        assert self.mask is not None
        seen = torch.ones(self.shape[2:], dtype=torch.bool)
        seen = ~hidden_keys(self.given, slice(0, self.shape[2])) if self.given.is_causal else seen
        kept = self.mask & seen
        rows = kept.sum(-1, dtype=torch.float64), seen.sum(-1, dtype=torch.float64).expand(self.shape[:3])
        columns = kept.sum((0, 1, 2), dtype=torch.float64), seen.sum(0, dtype=torch.float64) * math.prod(self.shape[:2])
        counts = [rows, columns, *((rows[0].sum(dims), rows[1].sum(dims)) for dims in (2, (0, 1), (0, 1, 2)))]
        return torch.stack([surprise_of(*count, self.given.dropout_p) for count in counts]).max()


def base_of(saved: torch.Tensor, sums: torch.Tensor) -> float:
    """The logarithm of the base that fits better. Some of ROCm's kernels save it to the base 2."""
    return min(1.0, math.log(2), key=lambda base: float((saved * base - sums).abs().nanmedian().nan_to_num()))


def expectations(
    arguments: dict[str, Any], outputs: Outputs, incoming: torch.Tensor | None, modes: list[str]
) -> Expectations:
    """`incoming` is the gradient of a forward call's output, if the case differentiates it."""
    if LAST_KEYS in outputs:
        arguments = {
            **arguments,
            "last_keys": outputs[LAST_KEYS],
            "attn_bias": arguments.get("attn_bias", arguments.get("attn_mask")),
        }
    attention = Attention(arguments, outputs.get(MASK), modes)
    surprise = torch.zeros(()) if attention.mask is None else attention.surprise()
    if "logsumexp" in arguments:
        if surprise > SURPRISE:
            raise NotCovered("the forward kernel gives no likely dropout mask")
        gradient = arguments["grad_out" if "grad_out" in arguments else "grad_out_"]
        gradients = attention.backward(gradient, arguments["out"], arguments["logsumexp"])
        found = {f"result[{i}]": expected for i, expected in enumerate(gradients)}
    else:
        found = attention.forward(outputs.get("result[1]"))
    if incoming is not None and "result[1]" in found:
        gradients = attention.backward(incoming, outputs["result[0]"], outputs["result[1]"])
        found.update(zip(("query.grad", "key.grad", "value.grad", "attn_bias.grad"), gradients))
    found = {label: expected for label, expected in found.items() if label in outputs}
    if surprise > SURPRISE:
        found["how unlikely the dropout mask is"] = Expectation(torch.zeros(()), SURPRISE, surprise, derived=True)
    return found
