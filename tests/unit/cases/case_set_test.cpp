#include <map>
#include <span>

#include "cases/pytorch/pytorch_cases.hpp"
#include "support.hpp"
#include "support/hash.hpp"

namespace opcheck::test {
namespace {

/// By case set: how many ids it added, and their hash.
using CaseSets = std::map<int, std::string>;

CaseSets case_sets_of(std::span<const Operator> operators) {
  std::map<int, std::vector<std::string>> ids;
  for (const Operator& op : operators) {
    for (const Case& c : cases_for_pytorch(op)) ids[c.since].push_back(c.id);
  }
  CaseSets sets;
  for (auto& [since, list] : ids) {
    std::ranges::sort(list);
    sets[since] = fmt::format("{} {}", list.size(), hash_text(join(list, "\n")).substr(0, 16));
  }
  return sets;
}

TEST_SUITE("case sets") {
  TEST_CASE("each has the cases that its release had, and no others" * doctest::test_suite("sweeps")) {
    // A released row never changes: against a baseline of that release, a case that joined it would be a regression.
    const CaseSets pinned{
        {1, "109859 7d68db995e755a9a"},
        {2, "65823 56b5b10d36a39087"},   // released with 0.2.0
        {3, "118732 a29d28f09e256d8c"},  // released with 0.3.0
    };
    CaseSets found = case_sets_of(all_operators());
    CHECK(found.size() == pinned.size());
    CHECK(pinned.rbegin()->first == kCaseSet);
    for (const auto& [set, digest] : pinned) {
      INFO("Give a new operator, source or case the next set as its `since`, raise kCaseSet, and add a row here.");
      CHECK(found[set] == digest);
    }
  }

  TEST_CASE("a case that is added changes a released set, unless it names the next one") {
    Operator op = op_named("flip");
    const CaseSets released = case_sets_of({&op, 1});
    int since = 1;
    op.cases = [&, usual = op.cases](CaseList& list) {
      usual(list);
      list.add("float32/new", {{"input", Tensor(DType::Float32, {2, 3}, Fill::uniform(1, 2))}, {"dims", Ints{0}}});
      list.cases.back().since = since;
    };
    CaseSets now = case_sets_of({&op, 1});
    CHECK(now[1] != released.at(1));
    CHECK(now[2] != released.at(2));  // its gradient

    since = kCaseSet + 1;
    now = case_sets_of({&op, 1});
    CHECK(now.erase(since) == 1);
    CHECK(now == released);
  }

  TEST_CASE("no case is older than its operator") {
    Operator op = op_named("flip");
    op.since = kCaseSet + 1;
    const CaseSets sets = case_sets_of({&op, 1});
    CHECK(sets.size() == 1);
    CHECK(sets.contains(op.since));
  }
}

}  // namespace
}  // namespace opcheck::test
