// To add a fault: write examples/pytorch-faults/ID.py, add a row, and put what `opcheck known --markdown` prints into
// docs/known-faults.md.
#include "diagnose/known_faults.hpp"

#include <cmath>

namespace opcheck {
namespace {

/// Of the finite values among a tensor's first million.
struct ValueSurvey {
  explicit ValueSurvey(const Tensor& tensor) {
    double count = 0;
    double squares = 0;
    for (int64_t i = 0; i < std::min<int64_t>(tensor.count(), 1 << 20); ++i) {
      const double value = tensor.real(i);
      has_nan = has_nan || std::isnan(value);
      if (!std::isfinite(value)) continue;
      largest = std::max(largest, std::abs(value));
      if (value != 0) least = std::min(least, std::abs(value));
      const double step = value - mean;
      mean += step / ++count;
      squares += step * (value - mean);
    }
    deviation = std::sqrt(squares / std::max(count, 1.0));
  }

  bool has_nan = false;
  double largest = 0;
  double least = INFINITY;  // in size, and not 0
  double mean = 0;
  double deviation = 0;
};

bool is_fused_attention(const Case& c) { return c.args.tensor("query").rank() == 4; }

bool has_strided_out(const Case& c) { return c.args.has("out") && !c.args.tensor("out").layout().is_dense(); }

template <class Test>
bool all_mismatches(const Verdict& verdict, Test test) {
  return !verdict.mismatches.empty() && std::all_of(verdict.mismatches.begin(), verdict.mismatches.end(), test);
}

/// Whether a wrong element is what an operand of the output's shape has in its place.
bool is_unchanged(const Case& c, const Verdict& verdict, const Mismatch& m) {
  const Shape& shape = verdict.outputs.at(m.output).shape;
  int64_t place = 0;
  for (size_t d = 0; d < m.index.size(); ++d) place = place * shape.at(d) + m.index[d];
  return std::ranges::any_of(c.args.operands(), [&](const auto& operand) {
    return operand.second.shape() == shape && operand.second.real(place) == m.actual.real();
  });
}

/// A gradient under `watch` is a call of its own.
bool has_gradient(const Case& c) { return c.context.grad || c.name().ends_with("_backward"); }

/// How far a position that is rounded four times can move a sample, as a share of the step between two pixels.
double moved_by_rounding(const Case& c) {
  const bool is_bilinear =
      c.op != nullptr ? c.args.text("mode") == "bilinear" : c.args.integer("interpolation_mode") == 0;
  if (!is_bilinear) return INFINITY;
  const Tensor& image = c.args.tensor("input");
  const double reach = (std::max(ValueSurvey(c.args.tensor("grid")).largest, 1.0) + 1) / 2;
  double positions = 1;  // for the rounding of the weights
  for (int d = 2; d < image.rank(); ++d) positions += reach * static_cast<double>(image.size(d));
  return 4 * positions * unit_roundoff(c.dtype());
}

}  // namespace

const std::vector<KnownFault>& known_faults() {
  using enum Symptom;
  constexpr const char* kAttention = "scaled_dot_product_attention";
  static const std::vector<KnownFault> kFaults{
      {.id = "margin_loss_empty_batch",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"multi_margin_loss", "multilabel_margin_loss"},
       .symptoms = {NeverWritten},
       .triggered_by = [](const Case& c, const Verdict&) { return c.args.tensor("input").size(0) == 0; },
       .fault = "An empty batch with the reduction 'sum' or 'mean' returns uninitialised memory.",
       .workaround = "Pass reduction='none', and reduce the result yourself."},
      {.id = "circular_pad_uninitialised",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"pad"},
       .symptoms = {InvalidInputAccepted},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const Ints& pad = c.args.ints("pad");
             return c.args.text("mode") == "circular" &&
                    std::any_of(pad.begin(), pad.end(), [](int64_t width) { return width < 0; });
           },
       .fault = "Circular padding of a dimension that is cropped away returns uninitialised memory.",
       .workaround = "Crop by slicing, and pad afterwards."},
      {.id = "fmod_huge_quotient",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"fmod", "remainder"},
       .symptoms = {Nan},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const double most = info(c.dtype() == DType::Float64 ? DType::Float64 : DType::Float32).max;
             return ValueSurvey(c.args.tensor("input")).largest / ValueSurvey(c.args.tensor("other")).least > most;
           },
       .fault = "The result is NaN where the quotient overflows.",
       .workaround = "Compute in float64, if the quotient fits that.",
       .link = "https://github.com/pytorch/pytorch/issues/193753"},
      {.id = "erf_half_near_zero",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"erf"},
       .symptoms = {AllZeros, Zeros, FlushedDenormals, SlightlyOff, BitFlip, WrongValues},
       .triggered_by =
           [](const Case& c, const Verdict& verdict) {
             return is_half(c.dtype()) && all_mismatches(verdict, [](const Mismatch& m) {
                      // The limit is half a unit in the last place, and the error may tip the rounding.
                      const double error = std::abs(m.actual.real() - m.expected.real());
                      return std::abs(m.expected.real()) < 0.25 && error < 1e-6 + 2 * m.limit;
                    });
           },
       .fault = "float16 and bfloat16 have an absolute error of about 1e-7, and so lose all digits near 0.",
       .workaround = "Compute in float32."},
      {.id = "group_norm_channels_last",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"group_norm"},
       .symptoms = {Nan, SlightlyOff, BitFlip, WrongValues},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const Tensor& input = c.args.tensor("input");
             const ValueSurvey values(input);
             return input.rank() >= 4 && !input.layout().is_dense() && std::abs(values.mean) > 30 * values.deviation;
           },
       .fault = "A channels-last input with a large mean loses its variance.",
       .workaround = "Pass input.contiguous()."},
      {.id = "triangle_into_strided_out",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"tril", "triu"},
       .symptoms = {OutOfBounds, Crash, WrongValues, Zeros, NeverWritten},
       .triggered_by = [](const Case& c,
                          const Verdict&) { return has_strided_out(c) && c.args.tensor("out").rank() > 3; },
       .fault = "An out of four or more dimensions that is not contiguous is written in the wrong places.",
       .workaround = "Call it without out, and copy the result."},
      {.id = "matmul_into_strided_out",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"matmul"},
       .symptoms = {ValidInputRefused},
       .triggered_by = [](const Case& c,
                          const Verdict&) { return has_strided_out(c) && c.args.tensor("out").rank() > 1; },
       .fault = "A batched product refuses an out that is not contiguous.",
       .workaround = "Call it without out, and copy the result."},
      {.id = "fused_sgd_half",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"sgd", "aten::_fused_sgd_"},
       .symptoms = {WrongValues, SlightlyOff},
       .triggered_by =
           [](const Case& c, const Verdict& verdict) {
             return is_half(c.dtype()) && (c.op == nullptr || c.args.flag("fused")) &&
                    all_mismatches(verdict, [&](const Mismatch& m) { return is_unchanged(c, verdict, m); });
           },
       .fault = "The fused step leaves most elements of a float16 or bfloat16 parameter as they were.",
       .workaround = "Pass fused=False."},
      {.id = "avg_pool_gradient_float16",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"avg_pool2d", "aten::avg_pool2d_backward"},
       .symptoms = {FlushedDenormals, AllZeros},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const Ints& kernel = c.args.ints("kernel_size");
             return has_gradient(c) && c.dtype() == DType::Float16 && kernel.front() * kernel.back() > 65504;
           },
       .fault = "The gradient of a channels-last float16 input is 0 for a window of more than 65,504 elements.",
       .workaround = "Pass input.contiguous()."},
      {.id = "layer_norm_gradient_half",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"layer_norm", "aten::native_layer_norm_backward"},
       .symptoms = {WrongValues, SlightlyOff},
       .triggered_by =
           [](const Case& c, const Verdict& verdict) {
             const auto of_parameter = [&](const Mismatch& m) {
               const std::string& label = verdict.outputs.at(m.output).label;
               return c.context.grad ? label == "weight.grad" || label == "bias.grad"
                                     : has_gradient(c) && label != "result[0]";
             };
             const int64_t rows = c.args.tensor("input").count() / count_of(c.args.ints("normalized_shape"));
             return is_half(c.dtype()) && rows > 256 && all_mismatches(verdict, of_parameter);
           },
       .fault = "The gradients of a float16 or bfloat16 weight and bias are added up in that type, and stall.",
       .workaround = "Keep the weight and the bias in float32."},
      {.id = "batch_norm_gradient_strided_weight",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"batch_norm", "aten::native_batch_norm_backward"},
       .symptoms = {WrongValues, Nan, Infinite, Zeros},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return has_gradient(c) && c.args.has("weight") && !c.args.tensor("weight").layout().is_dense();
           },
       .fault = "The gradient reads a weight with strides as if it were contiguous.",
       .workaround = "Pass weight.contiguous()."},
      {.id = "grid_sample_half_large_image",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"grid_sample", "aten::grid_sampler", "aten::grid_sampler_2d"},
       .symptoms = {WrongValues, SlightlyOff, Zeros, AllZeros, Nan, Infinite, NeverWritten},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const Layout& image = c.args.tensor("input").layout();
             return is_half(c.dtype()) && image.shape.size() == 4 &&
                    (image.shape[2] - 1) * image.strides[2] + (image.shape[3] - 1) * image.strides[3] > 32767;
           },
       .fault = "A float16 or bfloat16 image whose pixels lie over 32,767 elements apart is read out of bounds.",
       .workaround = "Compute in float32."},
      {.id = "grid_sample_half",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"grid_sample", "aten::grid_sampler", "aten::grid_sampler_2d", "aten::grid_sampler_3d"},
       .symptoms = {WrongValues, SlightlyOff, Zeros},
       .triggered_by =
           [](const Case& c, const Verdict& verdict) {
             if (!is_half(c.dtype())) return false;
             // Wherever it is taken, a sample is under twice the largest pixel, and so is a step between two.
             const double most = 2 * ValueSurvey(c.args.tensor("input")).largest;
             const double moved = most * moved_by_rounding(c);
             return all_mismatches(verdict, [&](const Mismatch& m) {
               const double actual = m.actual.real();
               if (m.output > 0) return std::isfinite(actual);
               return std::abs(actual) <= most && std::abs(actual - m.expected.real()) <= moved;
             });
           },
       .fault = "Pixel positions are computed in float16 or bfloat16, so other pixels are sampled.",
       .workaround = "Compute in float32."},
      {.id = "matrix_exp_half",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"aten::matrix_exp", "aten::linalg_matrix_exp"},
       .symptoms = {WrongValues, Nan, Infinite},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return c.dtype() == DType::BFloat16 && c.args.operands().at(0).second.size(-1) > 1;
           },
       .fault = "A bfloat16 matrix gives NaN or wrong values.",
       .workaround = "Compute in float32."},
      {.id = "median_of_expanded",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"median"},
       .symptoms = {WrongValues, Nan, Infinite, AllZeros, Zeros, NeverWritten},
       .triggered_by = [](const Case& c,
                          const Verdict&) { return c.args.operands().at(0).second.layout().has_zero_stride(); },
       .fault = "Along a dimension of stride 0 it reads memory beyond the tensor.",
       .workaround = "Pass input.contiguous()."},
      {.id = "nll_loss_gradient_channels_last",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"nll_loss"},
       .symptoms = {ValidInputRefused},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return c.context.grad && c.args.tensor("input").rank() == 4 && !c.args.tensor("input").layout().is_dense();
           },
       .fault = "The gradient refuses a 4-d input that is not contiguous.",
       .workaround = "Pass input.contiguous()."},
      {.id = "nll_loss_many_rows_float16",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"nll_loss"},
       .symptoms = {Nan},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return c.dtype() == DType::Float16 && c.args.tensor("target").count() > 65504;
           },
       .fault = "The mean over more than 65,504 float16 rows is NaN.",
       .workaround = "Pass the input as float32."},
      {.id = "interpolate_float64_position",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"interpolate"},
       .symptoms = {WrongValues, SlightlyOff},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return c.dtype() == DType::Float64 && c.args.text("mode") == "bilinear" &&
                    c.args.tensor("input").size(-1) > 4096;
           },
       .fault = "In a wide float64 image, positions are rounded to float32 before the two pixels are picked.",
       .workaround = "None is known. The error is that of float32."},
      {.id = "cross_entropy_smoothing_float16",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"cross_entropy"},
       .symptoms = {Infinite, Nan},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             // No log-probability is further from 0 than this, and it is their sum that overflows.
             const Tensor& input = c.args.tensor("input");
             const auto count = static_cast<double>(input.count());
             const double furthest = 2 * ValueSurvey(input).largest + std::log(count);
             return c.dtype() == DType::Float16 && c.args.real("label_smoothing") > 0 &&
                    count * furthest > info(DType::Float16).max;
           },
       .fault = "float16 with label smoothing overflows, for many classes or a large batch.",
       .workaround = "Pass the logits as float32."},
      {.id = "attention_float32_mask_float64_query",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {kAttention},
       .symptoms = {Nan, WrongValues},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return is_fused_attention(c) && c.dtype() == DType::Float64 && c.args.has("attn_mask") &&
                    c.args.tensor("attn_mask").dtype() == DType::Float32;
           },
       .fault = "A 4-d float64 query with a float32 mask gives wrong values.",
       .workaround = "Pass the mask as float64."},
      {.id = "attention_nan_query_gives_zeros",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {kAttention},
       .symptoms = {AllZeros, Zeros},
       .triggered_by =
           [](const Case& c, const Verdict& verdict) {
             return is_fused_attention(c) && ValueSurvey(c.args.tensor("query")).has_nan &&
                    all_mismatches(verdict, [](const Mismatch& m) { return std::isnan(m.expected.real()); });
           },
       .fault = "A 4-d query of NaN with few keys gives zeros.",
       .workaround = "Call it under torch.nn.attention.sdpa_kernel(SDPBackend.MATH)."},
      {.id = "attention_causal_negative_scale",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {kAttention},
       .symptoms = {Nan},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return is_fused_attention(c) && c.args.flag("is_causal") && c.args.has("scale") &&
                    c.args.real("scale") <= 0;
           },
       .fault = "4-d inputs with is_causal and a scale of 0 or less give NaN.",
       .workaround = "Multiply the query by the scale, and pass scale=1."},
      {.id = "attention_key_value_lengths",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {kAttention},
       .symptoms = {InvalidInputAccepted},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             return is_fused_attention(c) && c.args.tensor("value").rank() == 4 && c.args.tensor("key").rank() == 4 &&
                    c.args.tensor("key").size(-2) != c.args.tensor("value").size(-2);
           },
       .fault = "4-d keys and values of different lengths are accepted.",
       .workaround = "Compare the two lengths before the call."},
      {.id = "compiled_multilabel_margin_padding",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"multilabel_margin_loss"},
       .symptoms = {Nan, Infinite, WrongValues},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const Tensor& target = c.args.tensor("target");
             for (int64_t i = 0; i < target.count(); ++i) {
               if (target.integer(i) < 0) return true;
             }
             return false;
           },
       .fault = "Under torch.compile, each target from the first -1 on counts as class 0.",
       .workaround = "Call it in a function with @torch.compiler.disable.",
       .is_compiled = true},
      {.id = "compiled_unique_strides",
       .releases = {"2.13.0"},
       .device = "torch:cpu",
       .operators = {"unique"},
       .symptoms = {ValidInputRefused},
       .triggered_by =
           [](const Case& c, const Verdict&) {
             const int64_t rank = c.args.tensor("input").rank();
             return c.args.has("dim") && rank > 1 && c.args.integer("dim") % rank != 0;
           },
       .fault = "Under torch.compile, a dim other than the first raises an error about strides.",
       .workaround = "Move that dimension to the front, and pass dim=0.",
       .is_compiled = true},
  };
  return kFaults;
}

}  // namespace opcheck
