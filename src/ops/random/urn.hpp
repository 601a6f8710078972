// Weighted categories, which can be taken out: the distribution of each draw without replacement.
#pragma once

#include "ops/random/sample.hpp"

namespace opcheck {

class Urn {
 public:
  void fill(const std::vector<double>& weights);
  double weight(int64_t category) const { return sums_[leaves_ + category]; }
  /// Adds a draw of `category` from what the urn now holds.
  void observe(int64_t category, Sample& sample) const;
  void remove(int64_t category);

 private:
  int64_t leaves_ = 1;
  std::vector<double> sums_;  // a binary tree, summed afresh at each change so that nothing cancels
};

}  // namespace opcheck
