// Forward cases once more, with their gradients.
#include <map>

#include "cases/pytorch/sources.hpp"
#include "cases/pytorch/variations.hpp"

namespace opcheck {
namespace {

Tier gradient_tier(const Case& c, const Abilities& can) {
  return is_cheap_to_estimate(c, can.in_library ? 0x1p21 : 0x1p19) ? Tier::Standard : Tier::Large;
}

Case with_gradients(Case c, const std::string& suffix, Tier tier) {
  c.context.grad = true;
  c.id += suffix;
  c.tier = tier;
  c.link.clear();
  return c;
}

/// Nothing where the result, taken to have the rank of the largest operand, would lie as a contiguous one does.
void add_incoming(const Case& c, Arrangement incoming, Tier tier, Cases& cases) {
  const auto operands = c.args.operands();
  const Tensor& largest =
      std::ranges::max_element(operands, {}, [](const auto& o) { return o.second.count(); })->second;
  if (!arranged(Tensor(DType::Float32, largest.shape(), Fill::constant(0)), incoming)) return;
  cases.push_back(with_gradients(c, fmt::format("-grad-{}", name_of(incoming)), tier));
  cases.back().context.incoming = incoming;
}

/// The id without the operator and the dtype.
std::string trigger_of(const Case& c) {
  const std::string start = fmt::format("{}/{}/", c.op->name, name_of(c.dtype()));
  return c.id.starts_with(start) ? c.id.substr(start.size()) : c.id;
}

/// The largest quick case of each dtype, also with the incoming gradient in every layout.
void add_leading(const Operator& op, const Abilities& can, const Cases& eligible, Cases& cases) {
  std::map<DType, const Case*> largest;
  for (const Case& c : eligible) {
    if (c.tier != Tier::Quick) continue;
    const Case*& best = largest[c.dtype()];
    if (best == nullptr || c.elements() > best->elements()) best = &c;
  }
  for (const auto& [dtype, c] : largest) {
    const bool quick = dtype == op.dtypes.front() || (can.in_library && is_half(dtype));
    cases.push_back(with_gradients(*c, "-grad", quick ? Tier::Quick : Tier::Standard));
    for (const Arrangement incoming : kArrangements) add_incoming(*c, incoming, Tier::Standard, cases);
  }
}

}  // namespace

Cases gradient_cases(const Operator& op, const Cases& forward) {
  const Abilities& can = op.abilities;
  Cases eligible;
  std::copy_if(forward.begin(), forward.end(), std::back_inserter(eligible),
               [&](const Case& c) { return !c.expect_error && c.tier != Tier::Large && can_differentiate(c); });
  Cases cases;
  add_leading(op, can, eligible, cases);
  std::map<std::string, std::vector<const Case*>> by_trigger;
  for (const Case& c : eligible) by_trigger[trigger_of(c)].push_back(&c);
  for (const auto& [trigger, members] : by_trigger) {
    const uint64_t key = random_key(0, op.name + trigger);
    for (size_t i = 0; i < members.size(); ++i) {
      // One dtype by turns. A library has other kernels for each half type and for float32.
      const Case& c = *members[i];
      const bool own_kernel = can.in_library && c.dtype() != DType::Float64 && c.elements() <= 0x1p16;
      if (!own_kernel && i != key % members.size()) continue;
      cases.push_back(with_gradients(c, "-grad", gradient_tier(c, can)));
      // A third get their incoming gradient in an odd layout, as a case of its own.
      const uint64_t turn = (key / members.size() + i) % (3 * kArrangements.size());
      if (turn >= kArrangements.size() || c.elements() < 2 || c.elements() > 0x1p15) continue;
      add_incoming(c, kArrangements.at(turn), gradient_tier(c, can), cases);
    }
  }
  return cases;
}

}  // namespace opcheck
