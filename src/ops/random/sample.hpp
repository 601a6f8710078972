// How a random output is judged without knowing the stream that it came from.
//
// Each element takes up an interval of [0, 1) in its distribution function, given the elements before it. A point at
// random in that interval is its *quantile*. The quantiles of a right output are independent and uniform, whatever
// the distribution, so one set of tests serves every operator.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

/// A test fails on an event whose chance is below e^-45, or 3e-20. There are fewer tests than a tenth of the elements
/// plus 10,000 a case, so a run of 10^11 elements, more than all tiers hold, errs less than once in a billion.
inline constexpr double kSurprise = 45;

/// Whether `hits` in `trials` is too many or too few, if each has a chance within `slack` of `chance` whatever came
/// before it. By Chernoff's bound, which needs no large sample.
bool implausible(int64_t hits, int64_t trials, double chance, double slack);

/// The quantiles of one output, in row-major order.
class Sample {
 public:
  /// How far the distribution function of a healthy implementation may be from the true one. It is never below the
  /// step of a float32 uniform number, from which most of them start.
  void allow(double slack) { slack_ = std::max(slack_, slack); }
  /// The next element: smaller values have the chance `below`, and its own value the chance `own`.
  void add(double below, double own);
  /// The chance that another seed gives the same last element, where it depends on the elements before it.
  void set_last_chance(double chance) { last_chance_ = chance; }

  /// What is wrong with the distribution, or nothing. `row` is the size of the output's last dimension.
  std::string distribution_problem(int64_t row) const;
  /// What is wrong with the outputs of this seed and of others, or nothing.
  std::string seed_problem(const Args& args, const Tensor& output, const Rerun& rerun) const;

 private:
  static constexpr int kTails = 25;

  std::string overall_problem() const;
  std::string part_problem(int64_t first, int64_t end, int64_t step) const;
  std::string lag_problem(int64_t lag) const;
  std::string restart_problem() const;
  int64_t count() const { return static_cast<int64_t>(cells_.size()); }

  double slack_ = 0x1p-24;
  std::vector<uint8_t> cells_;                          // each quantile's first 8 bits
  std::array<std::array<int64_t, kTails>, 2> tails_{};  // quantiles within 2^-j of 0, and of 1
  std::vector<double> chances_;                         // of the first elements that could have been otherwise
  double first_chance_ = 1;
  double last_chance_ = 1;
};

/// Adds each element of `output` to the sample. Returns what is wrong if one is impossible.
using Observer = std::string (*)(const Args& args, const Tensor& output, Sample& sample);

/// `op` with what all random operators share: a last parameter `seed`, its use in PyTorch, and the properties.
Operator seeded_operator(Operator op, Observer observe);
/// The seed of a drawn case.
int64_t seed_of(const Draw& draw);
/// "element [2, 3] is 0.5".
std::string element_text(const Tensor& tensor, int64_t index);

}  // namespace opcheck
