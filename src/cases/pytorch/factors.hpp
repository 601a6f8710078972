// What may vary in an operator's calls, and the call that one level of each factor makes. Sizes, layouts, values and
// context are shared by all operators. The others are those that its recipe declares (Draw::pick).
#pragma once

#include <map>

#include "cases/pytorch/array.hpp"
#include "ops/engine/operator.hpp"

namespace opcheck {

class Factors {
 public:
  explicit Factors(const Operator& op);

  const std::vector<Factor>& all() const { return factors_; }
  /// Nothing where the levels make no valid call, or too large a one. `realised` is told those that the call has.
  std::optional<Case> call(const ArrayRow& row, Realised& realised) const;

 private:
  class Maker;

  bool has_data(Data data) const;
  std::vector<Data> extreme_data() const;
  /// The recipe's call, before its values, layouts and context are varied.
  std::optional<Case> drawn(const ArrayRow& row, const Planner& planner) const;

  void add(Factor factor);
  void add_sizes();
  void add_context();
  void add_those_of_the_recipe();

  const Operator& op_;
  std::vector<Factor> factors_;
  std::map<std::string, size_t, std::less<>> places_;  // in `factors_`
  std::vector<DTypes> dtypes_;                         // by level
  std::vector<std::string> arranged_;                  // the operands whose layout is a factor
};

}  // namespace opcheck
