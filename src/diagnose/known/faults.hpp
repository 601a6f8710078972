// For each row of the table of known faults: whether a failure is that fault and nothing else. Each is named as its
// row.
#pragma once

#include "diagnose/known/failure.hpp"

namespace opcheck::known {

// attention.cpp
bool attention_causal_negative_scale(const Failure& f);
bool attention_float32_mask_float64_query(const Failure& f);
bool attention_key_value_lengths(const Failure& f);
bool attention_nan_query_gives_zeros(const Failure& f);

// grid_sample.cpp
bool grid_sample_half(const Failure& f);
bool grid_sample_half_large_image(const Failure& f);

// layouts.cpp
bool circular_pad_uninitialised(const Failure& f);
bool compiled_unique_strides(const Failure& f);
bool convolution_gradient_bfloat16_channels_last(const Failure& f);
bool gelu_into_strided_out(const Failure& f);
bool group_norm_frozen_input_crash(const Failure& f);
bool int_mm_of_expanded(const Failure& f);
bool matmul_into_strided_out(const Failure& f);
bool matmul_vector_into_strided_out(const Failure& f);
bool median_of_expanded(const Failure& f);
bool triangle_into_strided_out(const Failure& f);

// losses.cpp
bool compiled_multilabel_margin_padding(const Failure& f);
bool cross_entropy_smoothing_float16(const Failure& f);
bool margin_loss_empty_batch(const Failure& f);
bool nll_loss_gradient_channels_last(const Failure& f);
bool nll_loss_many_rows_float16(const Failure& f);

// norms.cpp
bool batch_norm_gradient_strided_weight(const Failure& f);
bool batch_norm_strided_statistics(const Failure& f);
bool group_norm_channels_last(const Failure& f);
bool layer_norm_gradient_half(const Failure& f);

// numbers.cpp
bool avg_pool_gradient_float16(const Failure& f);
bool embedding_gradient_half(const Failure& f);
bool erf_half_near_zero(const Failure& f);
bool fmod_huge_quotient(const Failure& f);
bool fused_sgd_half(const Failure& f);
bool interpolate_float64_position(const Failure& f);
bool matrix_exp_half(const Failure& f);

}  // namespace opcheck::known
