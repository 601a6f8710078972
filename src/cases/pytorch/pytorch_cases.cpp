#include "cases/pytorch/pytorch_cases.hpp"

#include <set>
#include <span>

#include "cases/pytorch/covering_cases.hpp"
#include "cases/pytorch/sources.hpp"
#include "cases/pytorch/variations.hpp"

namespace opcheck {
namespace {

/// The first of some draws that the recipe takes and that `suits`.
std::optional<Case> sample_of(const Operator& op, DType dtype, const std::function<bool(const Case&)>& suits = {}) {
  for (uint64_t variety = 0; variety < 16; ++variety) {
    const std::optional<Args> args = op.recipe.make({.dtype = dtype, .shape = {3, 4, 5, 19}, .variety = variety});
    if (!args) continue;
    if (Case c{{&op, op.complete(*args)}}; !suits || suits(c)) return c;
  }
  return std::nullopt;
}

/// One of each form, for the quick tier. The covering array has the rest.
Cases quick_forms(const Operator& op) {
  const Abilities& can = op.abilities;
  const DType dtype = op.dtypes.front();
  Cases cases;
  const auto add = [&](Case c, const std::string& name) -> Case& {
    return cases.emplace_back(named(std::move(c), op, name, Tier::Quick));
  };
  if (const auto c = can.in_place ? sample_of(op, dtype, fits_in_place) : std::nullopt) {
    const auto sliced = [](const Tensor& t) { return arranged(t, Arrangement::Sliced).value_or(t); };
    add(with_operand(*c, "input", sliced), "in-place").in_place = true;
  }
  if (const auto c = can.out ? sample_of(op, dtype) : std::nullopt) add(with_out(*c, Arrangement::Sliced), "out");
  if (const auto c = can.complex ? sample_of(op, DType::Complex64) : std::nullopt)
    add(*c, "small").context.grad = can.gradient;
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    if (const auto c = can.autocast ? sample_of(op, DType::Float32) : std::nullopt)
      add(*c, fmt::format("autocast-{}", name_of(half))).context = {.grad = true, .autocast = half};
    const auto weighted = [](const Case& c) { return c.args.has("weight"); };
    if (const auto c = can.float32_weights ? sample_of(op, half, weighted) : std::nullopt)
      add(with_float32_weights(*c), "float32-weights").context.grad = true;
  }
  return cases;
}

}  // namespace

Case named(Case c, const Operator& op, const std::string& name, Tier tier) {
  c.id = fmt::format("{}/{}/{}", op.name, name_of(c.dtype()), name);
  c.tier = tier;
  return c;
}

bool is_retired_id(std::string_view id) {
  const std::string_view trigger = id.substr(id.rfind('/') + 1);
  const bool is_of_size = !trigger.empty() && trigger[0] >= '0' && trigger[0] <= '9';
  return trigger.starts_with("pair-") || (is_of_size && contains(trigger, "-grad"));
}

std::vector<Case> cases_for_pytorch(const Operator& op, Tier up_to, bool with_retired) {
  Cases cases = builtin_cases(op, up_to);
  const size_t shared = op.needs_pytorch() ? 0 : cases.size();
  // Each source of cases, after the first case set that had it. An operator or a case may be newer than its source.
  std::vector<std::pair<int, Cases>> sources;
  sources.emplace_back(2, gradient_cases(op, cases));
  sources.emplace_back(2, quick_forms(op));
  sources.emplace_back(2, mixed_cases(op));
  sources.emplace_back(2, other_forms(op));
  if (up_to != Tier::Quick && with_retired) sources.emplace_back(2, paired_cases(op));
  sources.emplace_back(3, covering_cases(op, Tier::Quick).cases);
  if (up_to != Tier::Quick) sources.emplace_back(3, covering_cases(op, Tier::Standard).cases);
  if (up_to != Tier::Quick) sources.emplace_back(3, model_cases(op));
  std::set<std::string> ids;
  for (auto& [since, list] : sources) {
    for (Case& c : list) {
      c.since = std::max({c.since, op.since, since});
      const bool is_left_out = !with_retired && c.tier == Tier::Standard && is_retired_id(c.id);
      if (c.tier <= up_to && !is_left_out && ids.insert(c.id).second) cases.push_back(std::move(c));
    }
  }
  for (Case& c : std::span(cases).subspan(shared)) {
    c.is_built_in = c.needs_pytorch = true;
    c.subject = op.name;
  }
  return cases;
}

}  // namespace opcheck
