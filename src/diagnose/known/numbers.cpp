// The known faults that come of a type's range or precision, in operators with no file of their own here.
#include <map>
#include <numeric>

#include "diagnose/known/faults.hpp"
#include "support/text.hpp"

namespace opcheck::known {
namespace {

/// The operand that an output of an optimizer's step is the new state of.
std::string stepped_operand(const Failure& f, const WrongOutput& output) {
  if (f.call.op == nullptr) return output.label;
  const int64_t count = std::ssize(f.args.tensors("params"));
  for (int64_t i = 0; i < 2 * count; ++i) {
    if (output.label == fmt::format("result[{}]", i))
      return fmt::format("{}[{}]", i < count ? "params" : "averages", i % count);
  }
  return "params[0]";  // the only result has no number
}

/// How many of a tensor's elements lie before this one in memory.
int64_t elements_before(const Layout& layout, int64_t index) {
  Ints order(layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t d) { return layout.strides[d]; });
  const Ints place = coordinates(layout.shape, index);
  int64_t before = 0;
  for (const int64_t d : order) before = before * layout.shape[d] + place[d];
  return before;
}

/// Whether float32 rounds the position of a column or a row up into the next pixel.
bool rounds_into_next_pixel(int64_t index, int64_t from, int64_t to, bool align_corners) {
  const double edge = align_corners ? 0 : 0.5;
  const double scale = align_corners ? static_cast<double>(from - 1) / static_cast<double>(std::max<int64_t>(to - 1, 1))
                                     : static_cast<double>(from) / static_cast<double>(to);
  const double position = (static_cast<double>(index) + edge) * scale - edge;
  return std::floor(round_to(DType::Float32, position)) > position;
}

}  // namespace

bool fmod_huge_quotient(const Failure& f) {
  const DType computed = f.call.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (f.is_gradient(output) || !std::isnan(miss.actual)) return false;
    const auto operand = [&](const char* name) {
      const Tensor& tensor = f.args.tensor(name);
      return tensor.real(broadcast_places(tensor.shape(), output.shape).locate(miss.index));
    };
    return std::isinf(round_to(computed, operand("input") / operand("other")));
  });
}

bool erf_half_near_zero(const Failure& f) {
  // Abramowitz and Stegun's 7.1.26 is off by 1.5e-7, and is taken from 1 in float32. Over every value of the two types
  // that makes 3.3e-7 at most, and the sign is always right.
  constexpr double kError = 4e-7;
  return is_half(f.call.dtype()) && f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    // The gradient is rounded to the half type at each step of its formula, and now and then one unit further off.
    if (f.is_gradient(output)) return gave(miss, miss.expected, 2 * miss.limit);
    return miss.actual * miss.expected >= 0 && gave(miss, miss.expected, kError + 2 * miss.limit);
  });
}

/// The vector loop never stores the parameter, and leaves anything in its momentum. The elements after the last whole
/// vector are right.
bool fused_sgd_half(const Failure& f) {
  constexpr int64_t kLanes = 16;
  if (!is_half(f.call.dtype()) || (f.call.op != nullptr && !f.args.flag("fused"))) return false;
  const auto list = f.args.operands();
  const std::map<std::string, Tensor> operands(list.begin(), list.end());
  return std::ranges::all_of(f.outputs, [&](const WrongOutput& output) {
    const auto found = operands.find(stepped_operand(f, output));
    if (found == operands.end() || found->second.shape() != output.shape) return false;
    const Tensor& before = found->second;
    // The state lies as its parameter does.
    const std::string number = found->first.substr(found->first.find('['));
    const Layout& layout = operands.at((f.call.op != nullptr ? "params" : "self") + number).layout();
    const bool is_momentum = found->first.starts_with(f.call.op != nullptr ? "averages" : "momentum_buffer_list");
    const bool order_is_known = !layout.has_zero_stride() && !f.in_part;
    return std::ranges::all_of(output.misses, [&](const Miss& miss) {
      return (is_momentum || gave(miss, before.real(miss.index))) &&
             (!order_is_known || elements_before(layout, miss.index) < before.count() / kLanes * kLanes);
    });
  });
}

bool avg_pool_gradient_float16(const Failure& f) {
  const Ints& kernel = f.args.ints("kernel_size");
  return f.call.dtype() == DType::Float16 &&
         static_cast<double>(kernel.front() * kernel.back()) > info(DType::Float16).max &&
         f.every_miss([&](const WrongOutput& out, const Miss& miss) { return f.is_gradient(out) && miss.actual == 0; });
}

/// Each row is summed in the order of its indices.
bool embedding_gradient_half(const Failure& f) {
  const Tensor& indices = f.args.tensor(f.is_backward_call() ? "indices" : "input");
  const DType dtype = f.args.tensor(f.is_backward_call() ? "grad_output" : "weight").dtype();
  if (!is_half(dtype)) return false;
  const bool is_scaled = f.is_backward_call() && f.args.flag("scale_grad_by_freq");
  std::map<int64_t, Ints> places;  // by the row
  for (int64_t i = 0; i < indices.count(); ++i) places[indices.integer(i)].push_back(i);
  if (f.is_backward_call()) places.erase(f.args.integer("padding_idx"));
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (!f.is_gradient(output)) return false;
    const int64_t width = output.shape.back();
    const auto incoming = f.incoming({indices.count(), width});
    double sum = 0;
    const Ints& own = places[miss.index / width];
    const double scale = is_scaled ? round_to(dtype, 1.0 / static_cast<double>(own.size())) : 1;
    for (const int64_t i : own)
      sum = round_to(dtype, round_to(DType::Float32, sum + scale * incoming(i * width + miss.index % width)));
    return gave(miss, sum);
  });
}

/// A sample is then taken at that pixel, a part of float32's last place from where it belongs.
bool interpolate_float64_position(const Failure& f) {
  const Tensor& input = f.args.tensor("input");
  if (f.call.dtype() != DType::Float64 || f.args.text("mode") != "bilinear" || input.rank() != 4) return false;
  const bool align_corners = f.args.has("align_corners") && f.args.flag("align_corners");
  const double largest_step = 2 * largest_size(input);
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (f.is_gradient(output)) return false;
    const Ints place = coordinates(output.shape, miss.index);
    double moved = 0;
    for (const int d : {2, 3}) {
      if (rounds_into_next_pixel(place[d], input.size(d), output.shape[d], align_corners))
        moved += unit_roundoff(DType::Float32) * static_cast<double>(input.size(d));
    }
    return moved > 0 && gave(miss, miss.expected, moved * largest_step + miss.limit);
  });
}

/// What it gives bears no relation to the right values, so they cannot tell.
bool matrix_exp_half(const Failure& f) {
  return f.call.dtype() == DType::BFloat16 && f.args.operands().at(0).second.size(-1) > 1;
}

}  // namespace opcheck::known
