"""Attention under the signatures of flash-attn 2.8, vLLM 0.32 and aiter 0.1."""

from __future__ import annotations

import torch

from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectations
from ...references import reference
from ..record import Arguments, Named
from ..referenced import NO_FORM, Selection
from .paged import Attending, Form, as_float8, like

FLASH = "dropout_p softmax_scale causal window_size_left window_size_right softcap alibi_slopes"
PACKED = "cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k"


@reference("flash_attn::_flash_attn_forward")
class Flash(Attending):
    parameters = f"q k v {FLASH} return_softmax"
    absent = "dropout_p return_softmax leftpad_k"

    def form(self, a: Named) -> Form:
        given = vars(a).get
        form = Form(a.q, a.k, a.v, a.softmax_scale, a.causal, given("cu_seqlens_q"), given("cu_seqlens_k"))
        form.lengths, form.table = given("seqused_k"), given("block_table")
        form.window, form.softcap, form.slopes = (a.window_size_left, a.window_size_right), a.softcap, a.alibi_slopes
        return form


@reference("flash_attn::_flash_attn_varlen_forward")
class PackedFlash(Flash):
    parameters = f"q k v {PACKED} {FLASH} return_softmax block_table leftpad_k seqused_k zero_tensors"


@reference("flash_attn::_flash_attn_backward")
class FlashGradients(Flash):
    parameters = f"dout q k v out softmax_lse dq dk dv {FLASH} deterministic rng_state"
    absent = "dropout_p alibi_slopes"
    dropped = "rng_state"
    is_gradient = True

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        selection = super().cutter(a, operands)
        return selection and selection.add(["result"], lambda workspace: workspace.new_empty(0))

    def due(self, a: Named, outputs: Outputs, modes: list[str]) -> Expectations:
        sequences = self.form(a).sequences()
        if not {"dq", "dk", "dv"} <= outputs.keys() or a.softmax_lse.numel() != sequences.query.shape[:2].numel():
            raise NotCovered(NO_FORM)
        sums = a.softmax_lse.mT.reshape(sequences.query.shape[:2])
        found = sequences.backward(a.dout.flatten(0, -3), a.out.flatten(0, -3), sums, modes)
        return {name: like(expected, outputs[name]) for name, expected in zip(("dq", "dk", "dv"), found)}


@reference("flash_attn::_flash_attn_varlen_backward")
class PackedFlashGradients(FlashGradients):
    parameters = f"dout q k v out softmax_lse dq dk dv {PACKED} {FLASH} deterministic rng_state zero_tensors"


@reference("flash_attn.flash_attn_interface:flash_attn_with_kvcache")
class FlashOnCache(Attending):
    parameters = """
        q k_cache v_cache k v rotary_cos rotary_sin cache_seqlens cache_batch_idx cache_leftpad block_table
        softmax_scale causal window_size softcap rotary_interleaved alibi_slopes num_splits return_softmax_lse
    """
    absent = "k v rotary_cos rotary_sin cache_batch_idx cache_leftpad"
    caches, lengths = ("k_cache", "v_cache"), "cache_seqlens"

    def restated(self, arguments: Arguments) -> Arguments:
        query, table, lengths = (arguments[name] for name in ("q", "block_table", "cache_seqlens"))
        if not isinstance(lengths, torch.Tensor):
            most = arguments["k_cache"].shape[1] * (1 if table is None else table.shape[1])
            lengths = query.new_full(query.shape[:1], most if lengths is None else lengths, dtype=torch.int32)
        return super().restated({**arguments, "cache_seqlens": lengths})

    def form(self, a: Named) -> Form:
        form = Form(a.q, a.k_cache, a.v_cache, a.softmax_scale, a.causal, lengths=a.cache_seqlens, table=a.block_table)
        form.window, form.softcap, form.slopes = a.window_size, a.softcap, a.alibi_slopes
        return form


@reference("vllm.vllm_flash_attn.flash_attn_interface:flash_attn_varlen_func")
class EngineFlash(Attending):
    parameters = """
        q k v max_seqlen_q cu_seqlens_q max_seqlen_k cu_seqlens_k seqused_k q_v dropout_p softmax_scale causal
        window_size softcap alibi_slopes deterministic return_attn_probs block_table return_softmax_lse out
        scheduler_metadata q_descale k_descale v_descale num_splits output_scale fa_version s_aux cp_world_size cp_rank
        cp_tot_seqused_k mask_mod block_sparse_tensors aux_tensors aux_tensor_leading_dims dynamic_causal
    """
    absent = """
        q_v dropout_p return_attn_probs output_scale cp_rank cp_tot_seqused_k mask_mod block_sparse_tensors aux_tensors
        dynamic_causal
    """
    writes, dropped = ("out",), "scheduler_metadata q_descale"

    def form(self, a: Named) -> Form:
        if a.cp_world_size != 1:
            raise NotCovered(NO_FORM)
        form = Form(
            a.q, a.k, a.v, a.softmax_scale, a.causal, a.cu_seqlens_q, a.cu_seqlens_k, a.seqused_k, a.block_table
        )
        form.window, form.softcap, form.sinks, form.slopes = a.window_size, a.softcap, a.s_aux, a.alibi_slopes
        form.key_scale, form.value_scale = a.k_descale, a.v_descale
        return form


@reference("vllm.v1.attention.ops.triton_unified_attention:unified_attention")
class EngineTriton(Attending):
    parameters = """
        q k v out cu_seqlens_q max_seqlen_q seqused_k max_seqlen_k softmax_scale causal window_size block_table softcap
        q_descale k_descale v_descale seq_threshold_3D num_par_softmax_segments softmax_segm_output softmax_segm_max
        softmax_segm_expsum alibi_slopes output_scale qq_bias sinks mm_prefix_range rswa_prefix_lens rswa_window
        use_alibi_sqrt kv_quant_mode k_scale_cache v_scale_cache chunk_lookback use_td mm_prefix_clamp_sliding_window
    """
    absent = "output_scale qq_bias mm_prefix_range rswa_prefix_lens use_alibi_sqrt k_scale_cache v_scale_cache"
    dropped = "softmax_segm_output softmax_segm_max softmax_segm_expsum"
    writes = ("out",)
    is_repeatable = False  # without those buffers it takes another kernel

    def restated(self, arguments: Arguments) -> Arguments:
        return super().restated({**arguments, "kv_quant_mode": int(arguments["kv_quant_mode"])})

    def form(self, a: Named) -> Form:
        is_scaled = a.k.element_size() == 1
        if a.causal is not True or a.chunk_lookback >= 0 or a.kv_quant_mode != is_scaled:
            raise NotCovered(NO_FORM)
        form = Form(a.q, a.k, a.v, a.softmax_scale, True, a.cu_seqlens_q, lengths=a.seqused_k, table=a.block_table)
        form.window, form.softcap, form.sinks, form.slopes = a.window_size, a.softcap, a.sinks, a.alibi_slopes
        form.key_scale, form.value_scale = a.k_descale, a.v_descale
        return form


def keys_by_token(cache: torch.Tensor) -> torch.Tensor:
    """From [page, head, width / x, token, x]."""
    return cache.permute(0, 3, 1, 2, 4).flatten(3)


def values_by_token(cache: torch.Tensor) -> torch.Tensor:
    """From [page, head, width, token]."""
    return cache.permute(0, 3, 1, 2)


@reference("_rocm_C::paged_attention")
class RocmDecoding(Attending):
    parameters = """
        out exp_sums max_logits tmp_out query key_cache value_cache num_kv_heads scale block_tables seq_lens
        query_start_loc block_size max_seq_len alibi_slopes kv_cache_dtype k_scale v_scale fp8_out_scale mfma_type
    """
    absent, dropped, is_repeatable = "fp8_out_scale", "exp_sums max_logits tmp_out", False
    query, caches, table, lengths = "query", ("key_cache", "value_cache"), "block_tables", "seq_lens"

    def cache_heads_dim(self, a: Named) -> int:
        return 1

    def page_size(self, a: Named) -> int:
        return int(a.block_size)

    def form(self, a: Named) -> Form:
        """It passes over the sequences that have more than one query."""
        key, value = (as_float8(cache, a.kv_cache_dtype) for cache in (a.key_cache, a.value_cache))
        lengths = a.seq_lens if a.query_start_loc is None else a.seq_lens * (a.query_start_loc.diff() == 1)
        form = Form(a.query, keys_by_token(key), values_by_token(value), a.scale, True, a.query_start_loc)
        form.lengths, form.table, form.slopes = lengths, a.block_tables, a.alibi_slopes
        form.key_scale, form.value_scale = a.k_scale, a.v_scale
        return form


@reference("aiter.ops.mha:flash_attn_func")
class Aiter(Attending):
    parameters = """
        q k v dropout_p softmax_scale causal window_size bias alibi_slopes deterministic return_lse return_attn_probs
        how_v3_bf16_cvt cu_seqlens_q cu_seqlens_kv
    """
    absent = "dropout_p bias return_attn_probs cu_seqlens_q cu_seqlens_kv"

    def form(self, a: Named) -> Form:
        return Form(a.q, a.k, a.v, a.softmax_scale, a.causal, window=a.window_size, slopes=a.alibi_slopes)


@reference("aiter.ops.mha:flash_attn_varlen_func")
class PackedAiter(Attending):
    parameters = f"""
        q k v {PACKED} min_seqlen_q dropout_p softmax_scale logits_soft_cap causal window_size bias alibi_slopes
        deterministic return_lse return_attn_probs how_v3_bf16_cvt block_table out cu_seqlens_q_padded
        cu_seqlens_k_padded
    """
    absent = "dropout_p bias return_attn_probs cu_seqlens_q_padded cu_seqlens_k_padded"
    writes = ("out",)

    def form(self, a: Named) -> Form:
        """It passes over the sequences that have no more queries than `min_seqlen_q`."""
        form = Form(a.q, a.k, a.v, a.softmax_scale, a.causal, a.cu_seqlens_q, a.cu_seqlens_k, table=a.block_table)
        form.lengths = a.cu_seqlens_k.diff() * (a.cu_seqlens_q.diff() > a.min_seqlen_q)
        form.window, form.softcap, form.slopes = a.window_size, a.logits_soft_cap, a.alibi_slopes
        return form


@reference("aiter.ops.attention:paged_attention_v1")
class AiterDecoding(Attending):
    parameters = """
        out workspace_buffer query key_cache value_cache scale block_tables cu_query_lens context_lens max_context_len
        alibi_slopes kv_cache_dtype kv_cache_layout logits_soft_cap k_scale v_scale fp8_out_scale partition_size mtp
        sliding_window
    """
    absent, dropped, is_repeatable, writes = "fp8_out_scale", "workspace_buffer", False, ("out",)
    query, caches, table, lengths = "query", ("key_cache", "value_cache"), "block_tables", "context_lens"

    def cache_heads_dim(self, a: Named) -> int:
        return 1 if a.kv_cache_layout == "HND" else -2

    def form(self, a: Named) -> Form:
        if a.mtp != 1 or (a.cu_query_lens is not None and (a.cu_query_lens.diff() != 1).any()):
            raise NotCovered(NO_FORM)
        key, value = (
            as_float8(cache, a.kv_cache_dtype).movedim(self.cache_heads_dim(a), -2)
            for cache in (a.key_cache, a.value_cache)
        )
        form = Form(a.query, key, value, a.scale, True, a.cu_query_lens, lengths=a.context_lens, table=a.block_tables)
        form.window, form.softcap, form.slopes = (a.sliding_window - 1, 0), a.logits_soft_cap, a.alibi_slopes
        form.key_scale, form.value_scale = a.k_scale, a.v_scale
        return form
