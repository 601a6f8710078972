"""FlashInfer 0.7. Its wrappers keep the sequences and the options in attributes, from `plan` until `run`."""

from __future__ import annotations

from typing import Any

import torch

from ...errors import NotCovered
from ...references import reference
from ..record import Arguments, Named
from ..referenced import NO_FORM
from .caches import Writing
from .paged import Attending, Form


def by_token(cache: torch.Tensor, layout: str) -> torch.Tensor:
    return cache.transpose(-3, -2) if layout == "HND" else cache


def both_caches(paged: Any, layout: str) -> list[torch.Tensor]:
    """Each as [page, token, head, width]. Pages of one token may lack that dimension."""
    caches = paged.unbind(1) if isinstance(paged, torch.Tensor) else paged
    return [cache[:, None] if cache.dim() == 3 else by_token(cache, layout) for cache in caches]


class Inferring(Attending):
    sums_heads_dim = -1

    def scaled(self, a: Named, form: Form) -> Form:
        """It multiplies the scores and the output by the scales, whatever the cache's dtype."""
        scales = [1.0 if scale is None else scale for scale in map(vars(a).get, ("q_scale", "k_scale", "v_scale"))]
        if a.pos_encoding_mode != "NONE" or not all(isinstance(scale, (int, float)) for scale in scales):
            raise NotCovered(NO_FORM)
        form.scale = (form.query.shape[-1] ** -0.5 if a.sm_scale is None else a.sm_scale) * scales[0] * scales[1]
        form.value = form.value if scales[2] == 1 else form.value.double() * scales[2]
        form.window, form.softcap = (a.window_left, -1), a.logits_soft_cap
        return form


@reference("flashinfer.prefill:single_prefill_with_kv_cache")
class OnePrefill(Inferring):
    parameters = """
        q k v scale_q scale_k scale_v o_dtype custom_mask packed_custom_mask causal kv_layout pos_encoding_mode
        use_fp16_qk_reduction sm_scale window_left logits_soft_cap rope_scale rope_theta backend return_lse kv_cache_sf
        k_scale v_scale
    """
    absent = "scale_q scale_k scale_v custom_mask packed_custom_mask use_fp16_qk_reduction kv_cache_sf k_scale v_scale"

    def cache_heads_dim(self, a: Named) -> int:
        return 0 if a.kv_layout == "HND" else -2

    def form(self, a: Named) -> Form:
        query = a.q if a.q.dim() == 3 else a.q[None]
        key, value = (by_token(tensor, a.kv_layout) for tensor in (a.k, a.v))
        return self.scaled(a, Form(query, key, value, None, getattr(a, "causal", False)))


@reference("flashinfer.decode:single_decode_with_kv_cache")
class OneDecode(OnePrefill):
    parameters = """
        q k v kv_layout pos_encoding_mode use_tensor_cores q_scale k_scale v_scale window_left logits_soft_cap sm_scale
        rope_scale rope_theta return_lse
    """
    absent = ""


@reference("flashinfer.prefill:BatchPrefillWithPagedKVCacheWrapper.run")
class BatchPrefill(Inferring):
    parameters = """
        self q paged_kv_cache args q_scale k_scale v_scale out lse return_lse lse_base lse_layout enable_pdl window_left
        sinks kv_cache_sf skip_softmax_threshold_scale_factor use_fp16_softmax uses_spcompress
    """
    absent = "args sinks kv_cache_sf skip_softmax_threshold_scale_factor use_fp16_softmax uses_spcompress"
    writes, is_repeatable = ("out", "lse"), False
    unknown = "_jit_module _custom_mask_buf _prefix_len_ptr _batch_invariant"  # attributes that must be None

    def queries(self, plan: dict[str, Any]) -> Arguments:
        return {"cu_seqlens_q": plan["_qo_indptr_buf"], "causal": plan["_causal"]}

    def restated(self, arguments: Arguments) -> Arguments:
        self.require_form(arguments)
        plan = dict(vars(arguments["self"]))
        is_plain = plan["_backend"] in ("fa2", "fa3") and arguments.get("lse_layout", "NH") == "NH"
        if not is_plain or any(plan.get(name) is not None for name in self.unknown.split()):
            raise NotCovered(NO_FORM)
        key, value = both_caches(arguments["paged_kv_cache"], plan["_kv_layout"])
        ends, pages, last = (plan[f"_paged_kv_{name}_buf"].cpu() for name in ("indptr", "indices", "last_page_len"))
        counts = ends.diff()
        places = (ends[:-1, None] + torch.arange(int(counts.max()))).clamp(max=len(pages) - 1)
        window = plan["_window_left"] if arguments["window_left"] is None else arguments["window_left"]
        return {
            **{name: arguments[name] for name in ("q", "q_scale", "k_scale", "v_scale", "out", "lse")},
            **{name: plan[f"_{name}"] for name in ("sm_scale", "logits_soft_cap", "pos_encoding_mode")},
            **self.queries(plan),
            "k": key,
            "v": value,
            "block_table": pages[places],
            "seqused_k": ((counts - 1) * key.shape[1] + last[: len(counts)]) * (counts > 0),
            "window_left": window,
        }

    def form(self, a: Named) -> Form:
        form = Form(a.q, a.k, a.v, None, a.causal, a.cu_seqlens_q, lengths=a.seqused_k, table=a.block_table)
        if a.cu_seqlens_q is None and len(a.q) != len(a.seqused_k):
            raise NotCovered(NO_FORM)
        return self.scaled(a, form)


@reference("flashinfer.decode:BatchDecodeWithPagedKVCacheWrapper.run")
class BatchDecode(BatchPrefill):
    parameters = """
        self q paged_kv_cache args q_scale k_scale v_scale out lse return_lse enable_pdl window_left sinks q_len_per_req
        skip_softmax_threshold_scale_factor kv_cache_sf
    """

    def queries(self, plan: dict[str, Any]) -> Arguments:
        return {"cu_seqlens_q": None, "causal": True}


@reference("flashinfer.page:append_paged_kv_cache")
class Appending(Writing):
    parameters = """
        append_key append_value batch_indices positions paged_kv_cache kv_indices kv_indptr kv_last_page_len kv_layout
    """
    is_repeatable = False

    def restated(self, arguments: Arguments) -> Arguments:
        a = Named(**arguments)
        keys, values = both_caches(a.paged_kv_cache, a.kv_layout)
        page, positions = keys.shape[1], a.positions.cpu().long()
        first = a.kv_indptr.cpu()[a.batch_indices.cpu().long()]
        slots = a.kv_indices.cpu().long()[first + positions // page] * page + positions % page
        tokens = {"key": a.append_key[: len(slots)], "value": a.append_value[: len(slots)]}
        return {**tokens, "key_cache": keys, "value_cache": values, "slot_mapping": slots}
