// Random valid cases, biased towards the triggers of the built-in ones.
#pragma once

#include <optional>

#include "cases/pytorch/factors.hpp"
#include "cases/selection.hpp"

namespace opcheck {

/// Case `number` of the stream `selection.seed`; nothing where the draw made no valid case that the selection takes.
std::optional<Case> fuzz_case(const Operators& operators, const Selection& selection, int64_t number);

/// For `torch:` devices: each factor of an operator's covering array at a random level, the context among them.
class FactorFuzzer {
 public:
  FactorFuzzer(const Operators& operators, const Selection& selection) : operators_(operators), selection_(selection) {}

  /// As `fuzz_case`.
  std::optional<Case> draw(int64_t number);

 private:
  const Operators& operators_;
  const Selection& selection_;
  std::map<const Operator*, Factors> factors_;
};

}  // namespace opcheck
