#include "cases/pytorch/covering_cases.hpp"

#include "cases/pytorch/classes.hpp"
#include "cases/pytorch/sources.hpp"

namespace opcheck {

Covered covering_cases(const Operator& op, Tier tier) {
  // In elements that the catalogue judges. Some 2^15 take as long as an empty call does.
  constexpr double kQuickBudget = 0x1p16;
  constexpr double kStandardBudget = 0x1p17;
  const bool is_quick = tier == Tier::Quick;
  const Factors factors(op);
  const LevelClasses classes(op, factors, tier);
  const auto realise = [&](const ArrayRow& row) {
    Realised realised;
    return classes.call(row, realised) ? std::optional(std::move(realised)) : std::nullopt;
  };
  CoveringArray array(classes.all(), realise, random_key(is_quick ? 0 : 1, op.name));
  std::vector<ArrayRow> rows = array.cover_pairs(is_quick ? kQuickBudget : kStandardBudget);
  if (!is_quick) std::ranges::move(array.cover_triples(kStandardBudget), std::back_inserter(rows));
  Covered covered{classes.all(), {}, array.pairs(), array.triples()};
  Realised unused;
  for (const ArrayRow& row : rows) {
    const std::string name = fmt::format("{}way-{}", is_quick ? 2 : 3, covered.cases.size() + 1);
    covered.cases.push_back(named(classes.call(row, unused).value(), op, name, is_quick ? Tier::Quick : Tier::Standard));
  }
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
