#include "cases/pytorch/covering_cases.hpp"

#include "cases/pytorch/sources.hpp"

namespace opcheck {

Covered covering_cases(const Operator& op, Tier up_to) {
  // In elements that the catalogue judges. Some 2^14 take as long as an empty call does.
  constexpr double kQuickBudget = 0x1p15;
  constexpr double kStandardBudget = 0x1p18;
  const Factors factors(op);
  const auto realise = [&](const ArrayRow& row) {
    Realised realised;
    return factors.call(row, realised) ? std::optional(std::move(realised)) : std::nullopt;
  };
  CoveringArray array(factors.all(), realise, random_key(0, op.name));
  Covered covered{.factors = factors.all()};
  const auto add = [&](const std::vector<ArrayRow>& rows, int strength, Tier tier) {
    Realised unused;
    for (size_t i = 0; i < rows.size(); ++i)
      covered.cases.push_back(
          named(factors.call(rows[i], unused).value(), op, fmt::format("{}way-{}", strength, i + 1), tier));
  };
  add(array.cover_pairs(kQuickBudget), 2, Tier::Quick);
  if (up_to != Tier::Quick) add(array.cover_triples(kStandardBudget), 3, Tier::Standard);
  std::tie(covered.pairs, covered.triples) = std::pair(array.pairs(), array.triples());
  return covered;
}

std::optional<Case> random_row(const Factors& factors, Random& random) {
  ArrayRow row{{}, random.bits()};
  for (const Factor& factor : factors.all()) {
    const bool is_plain = factor.is_costly && random.one_in(3);
    row.levels.push_back(is_plain ? 0 : static_cast<int>(random.between(0, std::ssize(factor.levels) - 1)));
  }
  Realised unused;
  return factors.call(row, unused);
}

}  // namespace opcheck
