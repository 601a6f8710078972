"""vLLM 0.32's mixtures of experts: the choice of them, and their products."""

from __future__ import annotations

from typing import Any

import torch

from ... import parts
from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectation, Expectations
from ...references import reference
from ..record import Arguments, Named
from ..referenced import NO_FORM, Referenced, ReferencedByProperties, Selection, gathered
from .layers import ACTIVATIONS, gated

SCORE_ERROR = 2.0**-17  # of a score in float32, from a fast exponential of a logit up to some 30 in size


@reference("_moe_C::topk_softmax")
class Routing(ReferencedByProperties):
    """The bias counts in the choice, and not in the weights. Of experts whose scores are equal, any may be chosen."""

    parameters = "topk_weights topk_indices token_expert_indices gating_output renormalize bias is_padding"

    def scores(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.softmax(-1)

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        a, chosen = Named(**arguments), outputs["topk_indices"].long()
        scores = self.scores(a.gating_output)
        ranks = scores if a.bias is None else scores + a.bias
        best, due = ranks.topk(chosen.shape[-1])
        inside = chosen.clamp(0, scores.shape[-1] - 1)
        slack = (scores.amax(-1, keepdim=True) + ranks.abs().amax(-1, keepdim=True)) * SCORE_ERROR
        is_best = ((ranks.gather(-1, inside) - best).abs() <= slack).all(-1, keepdim=True)
        is_distinct = (inside.sort().values.diff() > 0).all(-1, keepdim=True)
        due = torch.where(is_best & is_distinct, inside, due)
        weights = scores.gather(-1, due)
        weights = weights / weights.sum(-1, keepdim=True) if a.renormalize else weights
        weights = weights * arguments.get("routed_scaling_factor", 1.0)
        is_open = ~weights.isfinite().all(-1, keepdim=True)
        is_padding = torch.zeros_like(is_open) if a.is_padding is None else a.is_padding[: len(due), None]
        radius = (weights.abs() * 2 * SCORE_ERROR + 1e-30).masked_fill(is_open | is_padding, torch.inf)
        return {
            "topk_indices": Expectation(
                due.masked_fill(is_padding, -1).to(outputs["topk_indices"].dtype),
                torch.zeros_like(weights).masked_fill(is_open, torch.inf),
                derived=True,
            ),
            "topk_weights": Expectation(weights.nan_to_num(), radius, derived=True),
        }


@reference("_moe_C::topk_sigmoid")
class SigmoidRouting(Routing):
    parameters = """
        topk_weights topk_indices token_expert_indices gating_output renormalize bias routed_scaling_factor is_padding
    """

    def scores(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.sigmoid()


@reference("_moe_C::moe_sum")
class Summing(Referenced):
    absent = "expert_map"

    def compute(self, input: torch.Tensor, output: torch.Tensor, topk_ids: Any, expert_map: Any) -> None:
        if topk_ids is not None and (topk_ids < 0).any():
            raise NotCovered(NO_FORM)
        output.copy_(input.sum(1))


@reference("vllm::fused_experts")
class Experts(Referenced):
    """With quantised activations, a value that takes the other code between the products moves a whole row."""

    parameters = """
        hidden_states w1 w2 topk_weights topk_ids activation apply_router_weight_on_input use_fp8_w8a8 use_int8_w8a8
        use_int8_w8a16 use_int4_w4a16 ocp_mx_scheme per_channel_quant global_num_experts expert_map w1_scale w2_scale
        w1_zp w2_zp a1_scale a2_scale block_shape w1_bias w2_bias
    """
    absent = "use_fp8_w8a8 use_int8_w8a8 use_int4_w4a16 ocp_mx_scheme expert_map w1_zp w2_zp block_shape"
    library = "vllm.model_executor.layers.fused_moe.fused_moe"

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """To the last tokens, and the experts that they go to."""
        if sum(map(torch.Tensor.numel, operands.values())) <= parts.PART:
            return None
        ids, each = a.topk_ids.cpu().long(), a.w1[0].numel() + a.w2[0].numel()
        first = max(len(ids) - 64, 0)
        while first < len(ids) - 1 and len(ids[first:].unique()) * each > parts.PART:
            first += 1
        used, renumbered = ids[first:].unique(return_inverse=True)
        if used[0] < 0:
            raise NotCovered(NO_FORM)
        if len(used) * each > 2 * parts.LARGEST:
            raise NotCovered("the experts of one token are too large to copy")
        selection = Selection().drop_before("hidden_states topk_weights result", 0, first)
        selection.plain = {"global_num_experts": -1}
        selection.add(["w1", "w2", "w1_scale", "w2_scale", "w1_bias", "w2_bias"], lambda t: gathered(t, 0, used))
        return selection.add(["topk_ids"], lambda given: renumbered.to(given.dtype))

    def compute(self, **arguments: Any) -> torch.Tensor:
        a = Named(**arguments)
        if a.activation not in ACTIVATIONS or (a.apply_router_weight_on_input and a.w1_bias is not None):
            raise NotCovered(NO_FORM)

        def layer(x: torch.Tensor, name: str, expert: int) -> torch.Tensor:
            y = x @ arguments[name][expert].double().T
            y = y * arguments[f"{name}_scale"][expert].flatten() if a.use_int8_w8a16 else y
            return y if arguments[f"{name}_bias"] is None else y + arguments[f"{name}_bias"][expert]

        each = a.hidden_states.new_zeros(*a.topk_ids.shape, a.w2.shape[1])
        for expert in a.topk_ids[a.topk_ids >= 0].unique().tolist():
            tokens, places = (a.topk_ids == expert).nonzero().T
            weights, inner = a.topk_weights[tokens, places, None], layer(a.hidden_states[tokens], "w1", expert)
            if a.apply_router_weight_on_input:
                each[tokens, places] = layer(gated(a.activation, inner * weights), "w2", expert)
            else:
                each[tokens, places] = layer(gated(a.activation, inner), "w2", expert) * weights
        return each.sum(1)
