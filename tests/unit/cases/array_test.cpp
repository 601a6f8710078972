#include "cases/pytorch/array.hpp"

#include <set>

#include "cases/programs/programs.hpp"
#include "cases/pytorch/pytorch_cases.hpp"
#include "cases/repeats.hpp"
#include "support.hpp"

namespace opcheck::test {
namespace {

using Held = std::set<std::vector<int>>;

/// The first two factors do not meet at their last levels, and the last is used only beside level 1 of the third.
std::optional<Realised> constrained(const ArrayRow& row) {
  if (row.levels[0] == 3 && row.levels[1] == 2) return std::nullopt;
  Realised made{row.levels};
  if (row.levels[2] != 1) made.levels[4] = ArrayRow::kUnused;
  return made;
}

void add_tuples(const ArrayRow& row, int strength, Held& held) {
  const std::optional<Realised> made = constrained(row);
  for (unsigned chosen = 0; made && chosen < 32; ++chosen) {
    std::vector<int> tuple = made->levels;
    for (unsigned factor = 0; factor < 5; ++factor) tuple[factor] = (chosen >> factor & 1U) != 0 ? tuple[factor] : -1;
    if (std::ranges::count(tuple, -1) == 5 - strength) held.insert(tuple);
  }
}

TEST_CASE("an array holds every pair and triple that a row can have, in few rows") {
  const std::vector<Factor> factors{
      {"a", {"", "", "", ""}}, {"b", {"", "", ""}}, {"c", {"", "", ""}}, {"d", {"", "", ""}}, {"e", {"", ""}}};
  CoveringArray array(factors, constrained, 1);
  std::vector<ArrayRow> rows;
  for (const int strength : {2, 3}) {
    std::ranges::move(strength == 2 ? array.cover_pairs(1) : array.cover_triples(1), std::back_inserter(rows));
    Held possible;
    Held held;
    for (int n = 0; n < 216; ++n) add_tuples({{n % 4, n / 4 % 3, n / 12 % 3, n / 36 % 3, n / 108}}, strength, possible);
    for (const ArrayRow& row : rows) add_tuples(row, strength, held);
    CHECK(held == possible);
    CHECK((strength == 2 ? array.pairs() : array.triples()).held == std::ssize(possible));
    CHECK(rows.size() < (strength == 2 ? 24 : 72));
  }
}

TEST_CASE("only independent rows are repeated") {
  const auto block = [](const char* name, const Args& args) {
    const Operator& op = op_named(name);
    return block_of({{&op, op.complete(args)}});
  };
  const Tensor rows(DType::Float32, {1029, 5}, Fill::uniform(-1, 1));
  CHECK(block("softmax", {{"input", rows}, {"dim", 1}}).value().args.tensor("input").shape() == Shape{kPeriod, 5});
  CHECK(block("linear", {{"input", rows}, {"weight", rows}}).value().args.tensor("weight").shape() == rows.shape());
  CHECK_FALSE(block("softmax", {{"input", rows}, {"dim", -2}}));
  CHECK_FALSE(block("sum", {{"input", rows}}));
  CHECK_FALSE(block("layer_norm", {{"input", rows}, {"normalized_shape", Ints{1029, 5}}}));
  CHECK_FALSE(block("neg", {{"input", Tensor(DType::Float32, {1030}, Fill::uniform(-1, 1))}}));
}

TEST_CASE("retired cases are in no tier, and are there when they are named") {
  const auto retired = [](bool is_named) {
    return std::ranges::count_if(cases_for_pytorch(op_named("neg"), Tier::Standard, is_named),
                                 [](const Case& c) { return c.tier != Tier::Quick && is_retired_id(c.id); });
  };
  CHECK(retired(false) == 0);
  CHECK(retired(true) > 50);
}

TEST_CASE("a pack shrinks to the steps that its fault needs") {
  const auto has_fault = [](const Case& c) { return operators_of_program(c).contains("aten::fill_"); };
  int64_t number = 0;
  while (!has_fault(pack_of_programs(0, number))) ++number;
  const Shrunk shrunk = shrink(pack_of_programs(0, number),
                               [&](const Case& c) { return has_fault(c) ? Trial::FailsAlike : Trial::Passes; });
  CHECK(operators_of_program(shrunk.smallest) == std::set<std::string>{"aten::fill_"});
  CHECK(shrunk.smallest.args.operands().size() == 1);
  CHECK(shrunk.smallest.written.size() == 1);
}

}  // namespace
}  // namespace opcheck::test
