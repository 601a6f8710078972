#include "cases/selection.hpp"

#include "cases/operator_names.hpp"
#include "cases/pytorch/pytorch_cases.hpp"
#include "ops/engine/operator.hpp"
#include "support/errors.hpp"
#include "support/parallel.hpp"

namespace opcheck {

Operators select_operators(const std::vector<std::string>& names, bool with_pytorch) {
  Operators chosen;
  for (const std::string& name : names.empty() ? std::vector<std::string>{"*"} : names) {
    const Operators named = operators_meant_by(name);
    bool found = false;
    bool lacking = false;
    for (const Operator& op : all_operators()) {
      if (std::count(named.begin(), named.end(), &op) == 0 && !glob_match(lower(name), op.name)) continue;
      lacking = op.needs_pytorch() && !with_pytorch;
      if (lacking) continue;
      found = true;
      if (std::find(chosen.begin(), chosen.end(), &op) == chosen.end()) chosen.push_back(&op);
    }
    if (found) continue;
    if (lacking)
      throw UsageError(fmt::format(
          "only PyTorch has {}: add --device torch:cuda, which is also ROCm's name there, or --device torch:cpu",
          quote(name)));
    if (name.ends_with(".json"))
      throw UsageError(fmt::format("to run a file, write: opcheck run {}", shell_word(name)));
    if (contains(name, "::"))
      throw UsageError(fmt::format(
          "there are no built-in cases for {}. A case file can call it: see 'opcheck run --help'", quote(name)));
    throw UsageError(unknown_operator(name));
  }
  return chosen;
}

bool Selection::takes(const Case& c) const {
  if (!dtypes.empty() && std::find(dtypes.begin(), dtypes.end(), c.dtype()) == dtypes.end()) return false;
  return globs.empty() || std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
           return glob_match(glob, c.id) || glob_match(fmt::format("{}/{}", c.listed_name(), glob), c.id);
         });
}

std::vector<Case> Selection::builtin(const Operators& operators) const {
  std::vector<std::vector<Case>> lists(operators.size());
  const auto make = [&](int64_t i) {
    lists[i] =
        with_pytorch ? cases_for_pytorch(*operators[i], tier, !globs.empty()) : builtin_cases(*operators[i], tier);
    std::erase_if(lists[i], [&](const Case& c) { return !takes(c); });
    for (Case& c : lists[i]) c.seed = seed;
  };
  parallel_for(std::ssize(operators), make, [] {});
  std::vector<Case> cases;
  for (std::vector<Case>& list : lists) std::move(list.begin(), list.end(), std::back_inserter(cases));
  return cases;
}

}  // namespace opcheck
