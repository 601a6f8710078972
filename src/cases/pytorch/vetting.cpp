#include "cases/pytorch/vetting.hpp"

#include "cases/catalogue_call.hpp"
#include "cases/pytorch/variations.hpp"
#include "cases/repeats.hpp"

namespace opcheck {
namespace {

constexpr double kOracleCost = 8;  // of an element, beside one that the catalogue judges

/// In elements: those of its operands or of its result, or its multiply-adds, which are quicker.
double weight_of_call(const Case& c) {
  double weight = std::max(c.elements(), work_of(c) / 16);
  const Operator& op = *c.op;
  for (const OutputSpec& spec : op.check&& op.check_reads.empty() ? op.check(c.args) : OutputSpecs())
    weight = std::max(weight, static_cast<double>(count_of(spec.shape)));
  return weight;
}

/// On the CPU, a library is called once for each matrix, or for each group of each image. oneDNN takes float32 whole.
double weight_of_inner_calls(const Case& c) {
  const bool is_convolution = c.args.has("groups");
  if (!is_convolution && c.op->family != "linalg") return 0;
  const Tensor& input = c.args.tensor("input");
  if (!is_convolution) return 512 * static_cast<double>(input.rank() < 2 ? 1 : leading(input.layout()).count());
  const auto calls = static_cast<double>(input.size(0) * c.args.integer("groups"));
  if (c.dtype() == DType::Float32 && !c.context.autocast) return 64 * calls;
  return (is_complex(c.dtype()) ? 16384 : 2048) * calls;
}

}  // namespace

bool may_stall(const Case& c) { return c.op->stalls && is_half(c.dtype()) && c.op->stalls(c.args); }

bool has_sound_limit(const Case& c) {
  if (c.op->lacks_limit && c.op->lacks_limit(c)) return false;
  if (may_stall(c) && c.args.tensor("input").layout().has_zero_stride()) return false;
  // The parts of a weight's gradient may leave float16's range, although their sum does not.
  if (c.op->computation == Computation::Product && c.context.grad && c.context.autocast == DType::Float16) {
    const auto is_large = [](const auto& operand) {
      const Fill* fill = operand.second.fill();
      return fill != nullptr && operand.second.count() > 256 &&
             std::ranges::any_of(fill->values, [](const Scalar& value) { return std::abs(value.real()) > 100; });
    };
    if (std::ranges::any_of(c.args.operands(), is_large)) return false;
  }
  if (!(is_half(c.dtype()) || c.context.autocast) || !needs_oracle(c)) return true;
  // A sum in a half type stalls after so many terms of one sign, and a count of ties leaves float16's range.
  return std::ranges::none_of(c.args.operands(), [&](const auto& operand) {
    const Tensor& tensor = operand.second;
    if (is_integer(tensor.dtype())) return c.op->needs_pytorch() && tensor.count() > 256;
    return tensor.layout().has_zero_stride() && tensor.count() > (1 << 15) && !block_of(c);
  });
}

CallCost cost_of_call(const Case& c, double bulk) {
  const double all = std::max({weight_of_call(c), bulk, weight_of_inner_calls(c)});
  const std::optional<Case> block = block_of(c);
  const Case& judged = block ? *block : c;
  const double each = block ? weight_of_call(*block) : std::max(weight_of_call(c), bulk);
  // A convolution's gradient takes the oracle far longer than its multiply-adds say.
  const bool is_slow = c.op->computation == Computation::Convolution && needs_oracle(c) && judged.work() > 0x1p20;
  return {.weight = (block ? all : weight_of_inner_calls(c)) * (needs_oracle(c) ? 3 : 1) / 2 +
                    (needs_oracle(c) ? (each + 0x1p13) * kOracleCost : each),
          .is_repeated = block.has_value(),
          .is_affordable = all <= kMostRepeated && each <= 2 * kMostJudged && !is_slow &&
                           (!needs_oracle(c) || is_cheap_to_estimate(judged, kMostJudged))};
}

}  // namespace opcheck
