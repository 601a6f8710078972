// The known faults that come of how a tensor lies in memory.
#include "diagnose/known/faults.hpp"
#include "support/text.hpp"

namespace opcheck::known {
namespace {

/// The row and the column of a matrix of `out` that lie `distance` elements from its start.
std::optional<std::array<int64_t, 2>> element_at(const Layout& out, int64_t distance) {
  const size_t rows = out.shape.size() - 2;
  const size_t outer = out.strides[rows] >= out.strides[rows + 1] ? 0 : 1;
  std::array<int64_t, 2> place{};
  for (const size_t d : {outer, 1 - outer}) {
    const int64_t stride = out.strides[rows + d];
    if (distance > 0 && stride > 0) place.at(d) = std::min(distance / stride, out.shape[rows + d] - 1);
    distance -= place.at(d) * stride;
  }
  return distance == 0 ? std::optional(place) : std::nullopt;
}

bool has_strided_out(const Failure& f) { return f.args.has("out") && !f.args.tensor("out").layout().is_dense(); }

}  // namespace

/// Matrix number n is written n times the innermost batch stride from the start, whatever the other strides are.
bool triangle_into_strided_out(const Failure& f) {
  if (!f.args.has("out") || f.args.tensor("out").rank() < 4) return false;
  const Tensor& input = f.input();
  const Tensor& out = f.args.tensor("out");
  const Layout batches = leading(out.layout());
  const int64_t step = std::max<int64_t>(batches.strides.back(), 1);
  if (batches.count() < 2 || batches.coalesced().strides == Ints{step} || out.shape() != input.shape()) return false;
  const bool is_lower = f.call.op->name == "tril";
  const int64_t diagonal = f.args.integer("diagonal");
  return f.every_miss([&](const WrongOutput& /*output*/, const Miss& miss) {
    const int64_t distance = out.layout().locate(miss.index) - out.layout().offset;
    bool written = false;
    // Several may land there, and on different threads.
    for (int64_t n = 0; n < batches.count() && n * step <= distance; ++n) {
      const auto place = element_at(out.layout(), distance - n * step);
      if (!place) continue;
      const auto [row, column] = *place;
      const bool kept = is_lower ? column - row <= diagonal : column - row >= diagonal;
      if (gave(miss, kept ? input.real((n * input.size(-2) + row) * input.size(-1) + column) : 0)) return true;
      written = true;
    }
    return !written && gave(miss, out.real(miss.index));
  });
}

/// The batch is folded into the rows of one product, whose result is then copied without being unfolded.
bool matmul_into_strided_out(const Failure& f) {
  const int64_t left = f.args.tensor("input").rank();
  const int64_t right = f.args.tensor("other").rank();
  return f.args.has("out") && !f.args.tensor("out").layout().is_dense() && std::max(left, right) > 2 &&
         std::min(left, right) <= 2 &&
         (contains(f.reason, "must match the size of tensor") || contains(f.reason, "match the broadcast shape"));
}

bool matmul_vector_into_strided_out(const Failure& f) {
  return f.input().rank() == 1 && f.args.tensor("other").rank() == 2 && has_strided_out(f);
}

bool gelu_into_strided_out(const Failure& f) {
  return f.args.text("approximate") == "none" && has_strided_out(f) &&
         f.every_miss([&](const WrongOutput& /*output*/, const Miss& miss) {
           return gave(miss, f.args.tensor("out").real(miss.index));
         });
}

/// Its result holds whatever the memory did.
bool int_mm_of_expanded(const Failure& f) {
  return std::ranges::any_of(f.args.operands(), [](const auto& o) { return o.second.layout().has_zero_stride(); });
}

/// Some of what oneDNN adds up was never written, so the values cannot tell. One channel may pass for the last.
bool convolution_gradient_bfloat16_channels_last(const Failure& f) {
  const auto has_channels_last = [&](const char* name) {
    const Layout& layout = f.args.tensor(name).layout();
    return layout.rank() > 2 && (layout.strides[1] == 1 || layout.shape[1] == 1);
  };
  return f.call.context.autocast.value_or(f.input().dtype()) == DType::BFloat16 &&
         (has_channels_last("input") || has_channels_last("weight")) &&
         std::ranges::all_of(f.outputs,
                             [&](const WrongOutput& output) { return f.is_gradient_of(output, "weight", 1); });
}

bool group_norm_frozen_input_crash(const Failure& f) {
  return std::ranges::count(f.call.context.frozen, "input") > 0 && f.input().rank() > 3 &&
         !f.input().layout().is_dense();
}

/// What lies beyond the tensor is not known here, so its values cannot tell.
bool median_of_expanded(const Failure& f) {
  const Layout& input = f.input().layout();
  if (!f.args.has("dim") || input.rank() == 0) return false;
  const int64_t dim = (f.args.integer("dim") + input.rank()) % input.rank();
  return input.strides.at(dim) == 0 && input.shape[dim] > 1 &&
         !std::ranges::all_of(f.outputs, [&](const WrongOutput& output) { return f.is_gradient(output); });
}

bool circular_pad_uninitialised(const Failure& f) {
  const Tensor& input = f.args.tensor("input");
  const Ints& pad = f.args.ints("pad");
  bool cropped_away = false;
  for (int64_t d = 0; d < std::min(std::ssize(pad) / 2, input.rank()); ++d) {
    const auto [least, most] = std::minmax(pad[2 * d], pad[2 * d + 1]);
    if (most > input.size(-1 - d)) return false;  // which PyTorch does refuse
    cropped_away = cropped_away || (least < 0 && most > 0 && input.size(-1 - d) + least <= 0);
  }
  return f.args.text("mode") == "circular" && cropped_away;
}

bool compiled_unique_strides(const Failure& f) {
  const int64_t rank = f.args.tensor("input").rank();
  return f.args.has("dim") && rank > 1 && f.args.integer("dim") % rank != 0 && contains(f.reason, "expected size") &&
         contains(f.reason, "stride");
}

}  // namespace opcheck::known
