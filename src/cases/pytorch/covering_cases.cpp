#include "cases/pytorch/covering_cases.hpp"

#include "cases/catalogue_call.hpp"
#include "cases/pytorch/classes.hpp"
#include "cases/pytorch/sources.hpp"

namespace opcheck {

Covered covering_cases(const Operator& op, Tier tier) {
  // In elements that the catalogue judges. Some 2^15 take as long as an empty call does.
  constexpr double kQuickBudget = 0x1p16;
  constexpr double kStandardBudget = 0x1p15;
  const bool is_quick = tier == Tier::Quick;
  const double most = is_slow_to_judge(op) ? (is_quick ? 1e5 : 1.5e5) : is_quick ? 3e5 : 7e5;
  const Factors factors(op);
  const LevelClasses classes(op, factors, tier);
  const auto realise = [&](const ArrayRow& row) {
    Realised realised;
    const bool is_made = classes.call(row, realised) && realised.cost <= most;
    return is_made ? std::optional(std::move(realised)) : std::nullopt;
  };
  CoveringArray array(classes.all(), realise, random_key(is_quick ? 0 : 1, op.name));
  std::vector<ArrayRow> rows = array.cover_pairs(is_quick ? kQuickBudget : kStandardBudget);
  if (!is_quick) std::ranges::move(array.cover_triples(kStandardBudget), std::back_inserter(rows));
  Covered covered{classes.all(), {}, array.pairs(), array.triples()};
  Realised unused;
  for (const ArrayRow& row : rows) {
    const std::string name = fmt::format("{}way-{}", is_quick ? 2 : 3, covered.cases.size() + 1);
    covered.cases.push_back(
        named(classes.call(row, unused).value(), op, name, is_quick ? Tier::Quick : Tier::Standard));
  }
  // Small calls that the catalogue judges cost a tenth of the others, and between them hold many triples.
  const size_t due = covered.cases.size() + (!is_quick || op.needs_pytorch() ? 0 : is_brief_when_quick(op) ? 12 : 96);
  Random random(random_key(2, op.name));
  for (int tries = 0; covered.cases.size() < due && tries < 1000; ++tries) {
    std::optional<Case> c = random_row(factors, random, true);
    if (!c || needs_oracle(*c) || c->elements() == 0 || c->elements() > 0x1p12 || c->work() > 0x1p16) continue;
    covered.cases.push_back(named(std::move(*c), op, fmt::format("2way-{}", covered.cases.size() + 1), Tier::Quick));
  }
  return covered;
}

std::optional<Case> random_row(const Factors& factors, Random& random, bool is_small) {
  ArrayRow row{{}, random.bits()};
  for (const Factor& factor : factors.all()) {
    const bool is_plain = factor.is_costly && random.one_in(3) != is_small;
    row.levels.push_back(is_plain ? 0 : static_cast<int>(random.between(0, std::ssize(factor.levels) - 1)));
  }
  Realised unused;
  return factors.call(row, unused);
}

}  // namespace opcheck
