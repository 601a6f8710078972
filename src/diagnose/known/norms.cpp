// The known faults of normalisations.
#include <map>
#include <thread>

#include "diagnose/known/faults.hpp"
#include "support/random.hpp"

namespace opcheck::known {
namespace {

struct Moments {
  double mean = 0;
  double variance = 0;
};

Moments moments_of(const Tensor& tensor, int64_t first, int64_t count) {
  Moments moments;
  const auto n = static_cast<double>(count);
  for (int64_t i = 0; i < count; ++i) moments.mean += tensor.real(first + i) / n;
  for (int64_t i = 0; i < count; ++i) moments.variance += std::pow(tensor.real(first + i) - moments.mean, 2) / n;
  return moments;
}

/// The gradients of a layer norm's weight and bias as the CPU adds them up: each thread takes an equal run of rows, and
/// rounds its sum to the input's type after every one.
class StallingSums {
 public:
  explicit StallingSums(const Failure& f)
      : input_(f.args.tensor("input")),
        width_(count_of(f.args.ints("normalized_shape"))),
        saved_(f.is_backward_call() ? DType::Float32 : f.args.tensor(f.args.has("weight") ? "weight" : "bias").dtype()),
        incoming_(f.incoming(input_.shape())) {
    for (int64_t row = 0; row < input_.count() / width_; ++row) {
      if (f.is_backward_call()) {
        statistics_.emplace_back(f.args.tensor("mean").real(row), f.args.tensor("rstd").real(row));
      } else {
        const Moments moments = moments_of(input_, row * width_, width_);
        statistics_.emplace_back(moments.mean, 1 / std::sqrt(moments.variance + f.args.real("eps")));
      }
    }
  }

  /// The bias's terms are exact. The weight's have float32's errors, which tip a rounding now and then, and the sums
  /// drift apart from there: by how much is found by adding them up again with such errors.
  bool gives(const Miss& miss, bool of_weight, int64_t threads) const {
    constexpr int kTrials = 8;
    const auto [total, unit] = added_up(miss.index, of_weight, threads, 0);
    const double slack = (of_weight ? 4 * unit : 0) + ulp(input_.dtype(), total);
    if (gave(miss, total, slack) || round_to(input_.dtype(), total) == miss.actual) return true;
    if (!of_weight) return false;
    double squares = 0;
    for (int trial = 1; trial <= kTrials; ++trial)
      squares += std::pow(added_up(miss.index, true, threads, trial).first - total, 2);
    return gave(miss, total, slack + 3 * std::sqrt(squares / kTrials));
  }

 private:
  /// The total, and the last place of the sums at their largest. Trial 0 has no errors of float32.
  std::pair<double, double> added_up(int64_t column, bool of_weight, int64_t threads, int trial) const {
    const DType dtype = input_.dtype();
    const auto as_saved = [&](double value, int64_t draw) {
      const double noise = trial == 0 ? 0 : 4 * to_unit(random_bits(trial, draw)) - 2;
      return round_to(saved_, value * (1 + noise * unit_roundoff(DType::Float32)));
    };
    const int64_t rows = std::ssize(statistics_);
    const int64_t each = (rows + threads - 1) / threads;
    double total = 0;
    double squared_units = 0;
    for (int64_t first = 0; first < rows; first += each) {
      double sum = 0;
      double peak = 0;
      for (int64_t row = first; row < std::min(rows, first + each); ++row) {
        const int64_t at = row * width_ + column;
        const auto [mean, rstd] = statistics_[row];
        const double factor = of_weight ? (input_.real(at) - as_saved(mean, 2 * row)) * as_saved(rstd, 2 * row + 1) : 1;
        sum = round_to(dtype, round_to(DType::Float32, sum + incoming_(at) * factor));
        peak = std::max(peak, std::abs(sum));
      }
      total += sum;
      squared_units += std::pow(ulp(dtype, peak), 2);
    }
    return {total, std::sqrt(squared_units)};
  }

  const Tensor& input_;
  int64_t width_;
  DType saved_;  // in which the forward call hands the statistics on
  std::function<double(int64_t)> incoming_;
  std::vector<std::pair<double, double>> statistics_;  // each row's mean, and 1 over its deviation
};

struct Interval {
  double low = 0;
  double high = 0;

  static Interval around(double middle, double radius) { return {middle - radius, middle + radius}; }
  Interval operator+(const Interval& other) const { return {low + other.low, high + other.high}; }
  Interval operator*(const Interval& other) const {
    const auto [least, most] = std::minmax({low * other.low, low * other.high, high * other.low, high * other.high});
    return {least, most};
  }
  Interval operator*(double factor) const { return *this * Interval{factor, factor}; }
};

/// A group norm whose variance is mean(x^2) - mean(x)^2, from plain sums: what each of its outputs can then be.
class CancellingGroups {
 public:
  explicit CancellingGroups(const Failure& f)
      : f_(f),
        input_(f.args.tensor("input")),
        channels_(input_.size(1)),
        pixels_(input_.count() / input_.size(0) / channels_),
        size_(pixels_ * channels_ / f.args.integer("num_groups")),
        incoming_(f.incoming(input_.shape())) {}

  std::optional<Interval> range_of(const WrongOutput& output, int64_t index) {
    if (f_.is_gradient_of(output, "weight", 1)) return weight_gradient(index);
    if (output.shape != input_.shape()) return std::nullopt;
    const Group& group = group_at(index);
    const Interval normalised = Interval::around(input_.real(index) - group.mean, group.mean_error) * group.rstd;
    if (!f_.is_gradient(output))
      return normalised * parameter("weight", index, 1) + Interval::around(parameter("bias", index, 0), 0);
    const Interval along = Interval::around(group.along, std::abs(group.flow) * group.mean_error) * group.rstd;
    return (Interval::around(flow_at(index) - group.flow, 0) + normalised * along * -1) * group.rstd;
  }

 private:
  struct Group {
    double mean = 0;
    double mean_error = 0;
    Interval rstd;
    double flow = 0;   // the mean of the incoming gradient times the weight
    double along = 0;  // and of that times the distance from the mean
  };

  double parameter(const char* name, int64_t index, double otherwise) const {
    return f_.args.has(name) ? f_.args.tensor(name).real(index / pixels_ % channels_) : otherwise;
  }
  double flow_at(int64_t index) const { return incoming_(index) * parameter("weight", index, 1); }

  const Group& group_at(int64_t index) {
    const int64_t first = index - index % size_;
    const auto [place, is_new] = groups_.try_emplace(first);
    Group& group = place->second;
    if (!is_new) return group;
    const auto [mean, variance] = moments_of(input_, first, size_);
    // The n roundings of a plain sum add up as a random walk does. Four times its usual reach.
    const double error = 4 * (1 + std::sqrt(static_cast<double>(pixels_))) *
                         unit_roundoff(input_.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
    const double lost = error * (mean * mean + variance);
    const double eps = f_.args.real("eps");
    group = {mean,
             error * std::abs(mean),
             {1 / std::sqrt(variance + lost + eps), 1 / std::sqrt(std::max(variance - lost, 0.0) + eps)}};
    for (int64_t i = first; f_.call.context.grad && i < first + size_; ++i) {
      group.flow += flow_at(i) / static_cast<double>(size_);
      group.along += flow_at(i) * (input_.real(i) - mean) / static_cast<double>(size_);
    }
    return group;
  }

  Interval weight_gradient(int64_t channel) {
    Interval total;
    for (int64_t first = channel * pixels_; first < input_.count(); first += channels_ * pixels_) {
      const Group& group = group_at(first);
      double sum = 0;
      double flow = 0;
      for (int64_t i = first; i < first + pixels_; ++i) {
        sum += incoming_(i) * (input_.real(i) - group.mean);
        flow += incoming_(i);
      }
      total = total + Interval::around(sum, std::abs(flow) * group.mean_error) * group.rstd;
    }
    return total;
  }

  const Failure& f_;
  const Tensor& input_;
  int64_t channels_;
  int64_t pixels_;
  int64_t size_;  // of a group
  std::function<double(int64_t)> incoming_;
  std::map<int64_t, Group> groups_;  // by their first element
};

}  // namespace

bool layer_norm_gradient_half(const Failure& f) {
  const auto of_weight = [&](const WrongOutput& output) { return f.is_gradient_of(output, "weight", 1); };
  const auto of_parameter = [&](const WrongOutput& out) { return of_weight(out) || f.is_gradient_of(out, "bias", 2); };
  if (!is_half(f.args.tensor("input").dtype()) || !std::ranges::all_of(f.outputs, of_parameter)) return false;
  const StallingSums sums(f);
  // How many threads PyTorch had is not recorded, and a program may ask for more than there are cores.
  const int64_t most_threads = std::max(std::thread::hardware_concurrency(), 16U);
  for (int64_t threads = 1; threads <= most_threads; ++threads) {
    if (f.every_miss(
            [&](const WrongOutput& out, const Miss& miss) { return sums.gives(miss, of_weight(out), threads); }))
      return true;
  }
  return false;
}

bool group_norm_channels_last(const Failure& f) {
  const Layout& input = f.args.tensor("input").layout();
  if (input.rank() < 4 || input.is_dense() || input.strides[1] > input.strides.back()) return false;
  CancellingGroups groups(f);
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    const std::optional<Interval> range = groups.range_of(output, miss.index);
    if (!range) return false;
    if (!std::isfinite(miss.actual)) return !std::isfinite(range->high - range->low);  // with an eps of 0
    return miss.actual >= range->low - miss.limit && miss.actual <= range->high + miss.limit;
  });
}

/// The input's gradient is proportional to its channel's weight, in whose place it takes what lies so many elements
/// from the first. That is known only where it is another weight.
bool batch_norm_gradient_strided_weight(const Failure& f) {
  const auto has_gaps = [&](const char* name) { return f.args.has(name) && !f.args.tensor(name).layout().is_dense(); };
  // The running statistics are read in the same way. They bear on the gradients of input and weight.
  if (f.call.op != nullptr && !f.args.flag("training") && (has_gaps("running_mean") || has_gaps("running_var"))) {
    return std::ranges::all_of(f.outputs, [&](const WrongOutput& output) {
      return f.is_gradient_of(output, "input", 0) || f.is_gradient_of(output, "weight", 1);
    });
  }
  if (!f.args.has("weight") || f.args.tensor("weight").layout().is_dense()) return false;
  const Tensor& weight = f.args.tensor("weight");
  const int64_t stride = weight.layout().strides.back();
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (!f.is_gradient_of(output, "input", 0)) return false;
    const int64_t channel = coordinates(output.shape, miss.index).at(1);
    if (channel == 0) return false;
    if (stride == 0 || channel % stride != 0 || weight.real(channel) == 0) return true;
    const double ratio = weight.real(channel / stride) / weight.real(channel);
    return gave(miss, miss.expected * ratio, 2 * miss.limit * (1 + std::abs(ratio)));
  });
}

bool batch_norm_strided_statistics(const Failure& f) {
  return f.every_miss([&](const WrongOutput& output, const Miss& miss) {
    if (output.label != "running_mean" && output.label != "running_var") return false;
    const Tensor& before = f.args.tensor(output.label);
    return !before.layout().is_dense() && gave(miss, before.real(miss.index));
  });
}

}  // namespace opcheck::known
