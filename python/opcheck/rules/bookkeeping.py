"""Operators that compute nothing: they allocate, describe or wait."""

from __future__ import annotations

from . import collectives  # noqa: F401  (it fills the registry)
from .record import Rule
from .registry import aten, namespaces, operators, rule


@rule(
    namespaces("profiler prim streams"),
    operators("c10d", "barrier monitored_barrier_ check_for_nan"),
    operators("_c10d_functional", "_wrap_tensor_autograd"),
    operators("_dtensor", "mesh_get_process_group"),
    operators("inductor", "_alloc_from_pool _reinterpret_tensor resize_storage_bytes_"),
    operators("symm_mem", "_barrier _rendezvous get_remote_tensors nccl_wait_signal nccl_wait_for_signal"),
    operators("symm_mem", "nvshmem_wait_for_signal"),
    # vLLM's. What plans the work of attention is judged with that.
    operators("_C", "weak_ref_tensor get_cuda_view_from_cpu_tensor get_scheduler_metadata"),
    operators("_C", "release_dnnl_matmul_handler init_cpu_memory_env"),
    operators("_vllm_fa3_C", "get_scheduler_metadata"),
    aten("""
        detach_ t_ transpose_ squeeze_ unsqueeze_ unsafe_split unsafe_split_with_sizes record_stream pin_memory
        _pin_memory _efficientzerotensor _fused_sdp_choice _assert_async _assert_scalar _assert_tensor_metadata _linalg_check_errors
        _has_compatible_shallow_copy_type _has_same_storage_numel _use_cudnn_ctc_loss _use_cudnn_rnn_flatten_weight
        _use_miopen_ctc_loss is_coalesced is_complex is_conj is_contiguous is_distributed is_floating_point is_inference
        is_leaf is_neg is_nonzero is_pinned is_same_size is_set_to is_signed is_vulkan_available
        is_non_overlapping_and_dense is_strides_like_format sym_constrain_range sym_constrain_range_for_size
        sym_is_contiguous sym_numel sym_size sym_storage_offset sym_stride
        _nested_compute_contiguous_strides_offsets _nested_from_padded _nested_from_padded_and_nested_example
        _nested_from_padded_tensor _nested_get_jagged_dummy _nested_get_lengths _nested_get_max_seqlen
        _nested_get_min_seqlen _nested_get_offsets _nested_get_ragged_idx _nested_get_values _nested_get_values_copy
        _nested_select_backward _nested_sum_backward _nested_tensor_from_mask _nested_tensor_from_mask_left_aligned
        _nested_tensor_from_tensor_list _nested_tensor_size _nested_tensor_storage_offsets _nested_tensor_strides
        _nested_view_from_buffer _nested_view_from_buffer_copy _nested_view_from_jagged _nested_view_from_jagged_copy
    """),
)
class Bookkeeping(Rule):
    computes = False


@rule(
    namespaces("fsdp"),
    aten("allclose"),
    # vLLM's, which find a layer by its name, and may return without a word while the engine warms up.
    operators("vllm", "unified_attention_with_output unified_kv_cache_update moe_forward moe_forward_shared"),
)
class Wrapper(Bookkeeping):
    is_wrapper = True


@rule(aten("_unsafe_view"))
class Reshaping(Bookkeeping):
    is_exact = True


@rule(
    aten("""
        empty empty_like empty_permuted empty_quantized empty_strided new_empty new_empty_strided resize resize_as
        resize_as_sparse set as_strided _cudnn_init_dropout_state _cudnn_rnn_flatten_weight
    """)
)
class Allocation(Reshaping):
    """What its result holds is not defined, or depends on the storage."""

    is_open = True
