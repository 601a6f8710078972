#include "cases/pytorch/retired/covering.hpp"

#include <set>

#include <map>
#include "cases/pytorch/pytorch_cases.hpp"
#include "support.hpp"

namespace opcheck {

TEST_CASE("a cover holds every pair that can occur, and none that cannot") {
  const std::vector<Traits> choices{{10, 11, 12}, {13, 14, 15}, {16, 17}};
  std::vector<Base> bases;
  for (size_t first = 0; first < 4; ++first) {
    for (size_t second = 4; second < 7; ++second) bases.push_back({{first, second}, choices});
  }
  bases.push_back({{7}, {{10}}});
  const auto conflict = [](size_t a, size_t b) { return (a == 0 && b == 16) || (a == 11 && b == 14); };
  const std::vector<Combination> combinations = cover_pairs(bases, conflict);
  std::set<std::pair<size_t, size_t>> pairs;
  for (const Combination& combination : combinations) {
    Traits held = bases[combination.base].fixed;
    held.insert(held.end(), combination.chosen.begin(), combination.chosen.end());
    for (const size_t a : held) {
      for (const size_t b : held) {
        if (a < b) pairs.emplace(a, b);
        CHECK_FALSE(conflict(a, b));
      }
    }
  }
  // Of factors with 4, 3, 3, 3 and 2 values, less the two conflicts, and the one pair of the last base.
  CHECK(pairs.size() == (4 * 11) + (3 * 8) + (3 * 5) + (3 * 2) - 2 + 1);
  CHECK(combinations.size() < 24);  // of 216
}

TEST_CASE("a case for PyTorch has one id, and the same call in every tier that has it") {
  for (const char* name : {"add", "to", "layer_norm", "lstm", "index_put"}) {
    std::map<std::string, std::string> calls;
    for (const Case& c : cases_for_pytorch(*find_operator(name))) CHECK(calls.emplace(c.id, c.args.describe()).second);
    for (const Case& c : cases_for_pytorch(*find_operator(name), Tier::Quick)) CHECK(calls[c.id] == c.args.describe());
  }
}

}  // namespace opcheck
