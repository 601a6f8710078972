// The known faults of losses.
#include "diagnose/known/faults.hpp"
#include "support/text.hpp"

namespace opcheck::known {
namespace {

double heaviest_class(const Args& args) { return args.has("weight") ? largest_size(args.tensor("weight")) : 1; }

/// The mean's divisor, the weight of the targets that count, is too large for float16.
bool divisor_overflows(const Failure& f) {
  const Tensor& target = f.args.tensor("target");
  if (f.call.dtype() != DType::Float16 || f.args.text("reduction") != "mean" || is_float(target.dtype())) return false;
  const int64_t ignored = f.args.integer("ignore_index");
  const Tensor* weight = f.args.has("weight") ? &f.args.tensor("weight") : nullptr;
  double total = 0;
  for (int64_t i = 0; i < target.count(); ++i) {
    if (target.integer(i) != ignored) total += weight != nullptr ? weight->real(target.integer(i)) : 1;
  }
  return total > info(DType::Float16).max;
}

/// Minus the sum of the log-probabilities of all classes, at one place of the loss.
double smoothing_sum(const Tensor& input, int64_t place) {
  const int64_t classes = input.size(input.rank() > 1 ? 1 : 0);
  const int64_t inner = input.rank() > 2 ? input.count() / input.size(0) / classes : 1;
  const auto logit = [&](int64_t c) { return input.real((place / inner * classes + c) * inner + place % inner); };
  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t c = 0; c < classes; ++c) largest = std::max(largest, logit(c));
  double exponentials = 0;
  double gaps = 0;
  for (int64_t c = 0; c < classes; ++c) {
    exponentials += std::exp(logit(c) - largest);
    gaps += largest - logit(c);
  }
  return gaps + static_cast<double>(classes) * std::log(exponentials);
}

/// Of one row, and the sum of the sizes that it is made of.
std::pair<double, double> loss_with_padding_as_class_0(const Tensor& input, const Tensor& target, int64_t row) {
  const int64_t classes = input.size(-1);
  std::vector<bool> is_target(classes);
  std::vector<int64_t> named;
  for (int64_t j = 0; j < classes && target.integer(row * classes + j) >= 0; ++j)
    is_target.at(named.emplace_back(target.integer(row * classes + j))) = true;
  const int64_t padding = classes - std::ssize(named);
  if (padding > 0) named.push_back(0);
  double loss = 0;
  double sizes = 0;
  for (size_t j = 0; j < named.size(); ++j) {
    const double share =
        (padding > 0 && j + 1 == named.size() ? static_cast<double>(padding) : 1) / static_cast<double>(classes);
    const double right = input.real(row * classes + named[j]);
    for (int64_t i = 0; i < classes; ++i) {
      const double other = input.real(row * classes + i);
      if (is_target[i] || 1 - right + other < 0) continue;
      loss += share * (1 - right + other);
      sizes += share * (1 + std::abs(right) + std::abs(other));
    }
  }
  return {loss, sizes};
}

}  // namespace

/// In a watched program nothing is poisoned, so memory that was never written may hold anything.
bool margin_loss_empty_batch(const Failure& f) {
  return f.input().rank() == 2 && f.input().size(0) == 0 &&
         (f.call.op == nullptr || f.symptom == Symptom::NeverWritten);
}

bool nll_loss_gradient_channels_last(const Failure& f) {
  const Tensor& input = f.args.tensor("input");
  return f.call.context.grad && input.rank() >= 4 && !input.layout().is_dense() &&
         contains(f.reason, "grad_input must be contiguous");
}

/// The gradient is divided by that infinity too.
bool nll_loss_many_rows_float16(const Failure& f) {
  return divisor_overflows(f) && f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    return f.is_gradient(output) ? miss.actual == 0 : std::isnan(miss.actual);
  });
}

bool cross_entropy_smoothing_float16(const Failure& f) {
  const Tensor& input = f.args.tensor("input");
  const double smoothing = f.args.real("label_smoothing");
  if (f.call.dtype() != DType::Float16 || smoothing <= 0 || input.count() == 0) return false;
  const bool no_divisor = divisor_overflows(f);
  const int64_t places = input.count() / input.size(input.rank() > 1 ? 1 : 0);
  const double share = std::abs(f.incoming({})(0)) * heaviest_class(f.args) / info(DType::Float16).max;
  const bool reduced = f.args.text("reduction") != "none";
  const double most = info(DType::Float16).max * (1 - 4 * unit_roundoff(DType::Float16)) / heaviest_class(f.args);
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    // Only the smoothing's share of the gradient is left.
    if (f.is_gradient(output)) return no_divisor && gave(miss, 0, smoothing * share + miss.limit);
    if (std::isnan(miss.actual) && no_divisor) return true;
    // With a smoothing of 1, the overflowed loss of the targets is multiplied by 0.
    if (std::isnan(miss.actual) ? smoothing != 1 : !gave(miss, std::numeric_limits<double>::infinity())) return false;
    double sum = reduced ? 0 : smoothing_sum(input, miss.index);
    for (int64_t place = 0; reduced && place < places; ++place) sum += smoothing_sum(input, place);
    return sum > most;
  });
}

bool compiled_multilabel_margin_padding(const Failure& f) {
  const Tensor& input = f.args.tensor("input");
  const int64_t rows = input.rank() == 2 ? input.size(0) : 1;
  const std::string& reduction = f.args.text("reduction");
  const double divisor = reduction == "mean" ? static_cast<double>(rows) : 1;
  // The output's rounding, and that of a sum over all pairs of classes, in float32 or float64.
  const double rounding =
      4 * unit_roundoff(input.dtype()) + static_cast<double>(64 + 4 * input.size(-1)) *
                                             unit_roundoff(is_half(input.dtype()) ? DType::Float32 : input.dtype());
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (f.is_gradient(output)) return false;
    double loss = 0;
    double sizes = 0;
    for (int64_t row = miss.index; row < (reduction == "none" ? miss.index + 1 : rows); ++row) {
      const auto [own, size] = loss_with_padding_as_class_0(input, f.args.tensor("target"), row);
      loss += own / divisor;
      sizes += size / divisor;
    }
    return gave(miss, round_to(input.dtype(), loss), rounding * sizes + miss.limit);
  });
}

}  // namespace opcheck::known
