// An operator's factors with some levels run together, which makes a smaller array. Within a class, chance decides.
#pragma once

#include "cases/pytorch/factors.hpp"

namespace opcheck {

bool is_slow_to_judge(const Operator& op);
/// Most reported faults are of products, layers, reductions, indexing and sorting. The other operators share a kernel,
/// or are slow to judge, and get less of the quick tier's time.
bool is_brief_when_quick(const Operator& op);

class LevelClasses {
 public:
  LevelClasses(const Operator& op, const Factors& factors, Tier tier);

  /// Without those that have only one class.
  const std::vector<Factor>& all() const { return classed_; }
  /// As Factors::call, for a row of classes.
  std::optional<Case> call(const ArrayRow& row, Realised& realised) const;

 private:
  const Factors& factors_;
  std::vector<Factor> classed_;
  std::vector<std::vector<int>> class_of_;  // by factor and level
  std::vector<int> place_;                  // by factor: where it is in `classed_`, or kUnused
};

}  // namespace opcheck
