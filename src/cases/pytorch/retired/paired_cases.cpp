// The traits that a drawn call can take on, and the cases that cover all pairs of them.
#include <map>

#include "cases/pytorch/retired/covering.hpp"
#include "cases/pytorch/retired/draws.hpp"
#include "cases/pytorch/sources.hpp"
#include "cases/pytorch/variations.hpp"

namespace opcheck {
namespace {

constexpr size_t kMostArranged = 4;  // of an operator's operands

constexpr auto kConflicts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"in-place", "input-expanded"},  // PyTorch refuses to write to it
    // An estimate does not know that they share memory.
    {"running_mean-expanded", "float32-weights"},
    {"running_var-expanded", "float32-weights"},
    // Derivatives there are a convention.
    {"grad", "extreme-values"},
    {"autocast-float16", "extreme-values"},
    {"autocast-bfloat16", "extreme-values"},
    // Autocast leaves these two forms alone.
    {"autocast-float16", "in-place"},
    {"autocast-bfloat16", "in-place"},
    {"autocast-float16", "out"},
    {"autocast-bfloat16", "out"},
});

class TraitTable {
 public:
  using Change = std::function<Case(Case)>;

  size_t number(const std::string& name, const Change& change = {}) {
    const auto [place, is_new] = numbers_.emplace(name, traits_.size());
    if (is_new) traits_.emplace_back(name, change);
    return place->second;
  }

  bool conflict(size_t a, size_t b) const {
    const std::pair<std::string_view, std::string_view> names(traits_[a].first, traits_[b].first);
    return std::ranges::count(kConflicts, names) > 0;
  }

  Case changed(Case c, size_t trait) const { return traits_[trait].second(std::move(c)); }

 private:
  std::map<std::string, size_t> numbers_;
  std::vector<std::pair<std::string, Change>> traits_;
};

template <class Change>
TraitTable::Change setting(Change change) {
  return [=](Case c) {
    change(c);
    return c;
  };
}

Traits layout_choices(const Operator& op, const std::string& name, const Tensor& tensor, TraitTable& table) {
  Traits choices;
  for (const Arrangement arrangement : kArrangements) {
    const bool singular = op.family == "linalg" && arrangement == Arrangement::Expanded;
    if (singular || !arranged(tensor, arrangement)) continue;
    const auto arrange = [=](const Tensor& t) { return arranged(t, arrangement).value_or(t); };
    choices.push_back(table.number(fmt::format("{}-{}", name, name_of(arrangement)),
                                   [=](Case c) { return with_operand(std::move(c), name, arrange); }));
  }
  return choices;
}

Traits form_choices(const Case& c, const Abilities& can, TraitTable& table) {
  Traits choices;
  if (can.has_gradient_in(c.dtype()))
    choices.push_back(table.number("grad", setting([](Case& x) { x.context.grad = true; })));
  if (can.in_place && fits_in_place(c))
    choices.push_back(table.number("in-place", setting([](Case& x) { x.in_place = true; })));
  const auto into_target = [](Case x) {
    using enum Arrangement;
    const Arrangement arrangement = Random(random_key(0, x.args.describe()))
                                        .pick(std::initializer_list<Arrangement>{Transposed, Sliced, Stepped, Offset});
    return with_out(std::move(x), arrangement);
  };
  if (can.out) choices.push_back(table.number("out", into_target));
  return choices;
}

Traits precision_choices(const Case& c, const Abilities& can, TraitTable& table) {
  Traits choices;
  for (const DType half :
       can.autocast&& c.dtype() == DType::Float32 ? DTypes{DType::Float16, DType::BFloat16} : DTypes())
    choices.push_back(
        table.number(fmt::format("autocast-{}", name_of(half)), setting([=](Case& x) { x.context.autocast = half; })));
  if (can.float32_weights && is_half(c.dtype()) && (c.args.has("weight") || c.args.has("running_mean")))
    choices.push_back(table.number("float32-weights", with_float32_weights));
  return choices;
}

Traits value_choices(const Drawn& drawn, TraitTable& table) {
  const Operator& op = *drawn.call.op;
  // An element by itself has met every value already, a product of many would overflow, and matrices turn singular.
  const bool suits =
      op.family != "elementwise" && op.family != "linalg" && op.family != "recurrent" && !op.abilities.long_product;
  Traits choices;
  if (!suits || drawn.data != Data::Ordinary || !free_operand(drawn.call)) return choices;
  for (const Likeness likeness : kLikenesses)
    choices.push_back(
        table.number(std::string(name_of(likeness)), [=](Case c) { return with_likeness(std::move(c), likeness); }));
  return choices;
}

Base base_of(const Drawn& drawn, const Abilities& can, TraitTable& table) {
  Base base;
  for (const std::string& trait : drawn.traits) base.fixed.push_back(table.number(trait));
  for (const auto& [name, tensor] : drawn.call.args.operands()) {
    const bool late_in_list = contains(name, "[") && !name.ends_with("[0]");
    if (!late_in_list && base.choices.size() < kMostArranged)
      base.choices.push_back(layout_choices(*drawn.call.op, name, tensor, table));
  }
  base.choices.insert(base.choices.end(), {form_choices(drawn.call, can, table),
                                           precision_choices(drawn.call, can, table), value_choices(drawn, table)});
  return base;
}

/// Kernels differ far more between these than within one.
std::vector<DTypes> dtype_classes(const Operator& op, const Abilities& can) {
  std::map<int, DTypes> classes;
  for (const DType dtype : op.dtypes)
    classes[is_complex(dtype) ? 3 : !is_float(dtype) ? 2 : size_of(dtype) < 4 ? 1 : 0].push_back(dtype);
  if (can.complex) classes[3] = {DType::Complex64, DType::Complex128};
  std::vector<DTypes> lists;
  for (auto& [number, dtypes] : classes) lists.push_back(std::move(dtypes));
  return lists;
}

}  // namespace

Cases paired_cases(const Operator& op) {
  const Abilities& can = op.abilities;
  Cases cases;
  for (const DTypes& dtypes : dtype_classes(op, can)) {
    const std::vector<Drawn> calls = drawn_calls(op, dtypes);
    TraitTable table;
    std::vector<Base> bases;
    for (const Drawn& drawn : calls) bases.push_back(base_of(drawn, can, table));
    for (const Combination& combination :
         cover_pairs(bases, [&](size_t a, size_t b) { return table.conflict(a, b); })) {
      Case c = calls[combination.base].call;
      for (const size_t trait : combination.chosen) c = table.changed(std::move(c), trait);
      cases.push_back(named(std::move(c), op, fmt::format("pair-{}", cases.size() + 1)));
    }
  }
  return cases;
}

}  // namespace opcheck
