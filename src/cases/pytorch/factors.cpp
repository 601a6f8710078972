#include "cases/pytorch/factors.hpp"

#include "cases/pytorch/size_levels.hpp"

namespace opcheck {
namespace {

constexpr size_t kMostLaidOut = 4;  // of an operator's operands

template <class Levels>
Factor size_factor(const char* name, const Levels& levels) {
  Factor factor{name, {}, true};
  for (const SizeLevel& level : levels) factor.levels.emplace_back(level.name);
  return factor;
}

/// An element by itself has met every value already, a product of many would overflow, and matrices turn singular.
bool takes_likenesses(const Operator& op) {
  return op.family != "elementwise" && op.family != "linalg" && op.family != "recurrent" && !op.abilities.long_product;
}

}  // namespace

Factors::Factors(const Operator& op) : op_(op) {
  // Kernels differ far more between these classes than within one.
  std::map<std::string, DTypes> classes;
  DTypes dtypes = op.dtypes;
  if (op.abilities.complex) dtypes.insert(dtypes.end(), {DType::Complex64, DType::Complex128});
  Factor factor{"dtype", {}};
  for (const DType dtype : dtypes) {
    const std::string name(is_complex(dtype) ? "complex" : is_integer(dtype) ? "integer" : name_of(dtype));
    if (classes[name].empty()) factor.levels.push_back(name);
    classes[name].push_back(dtype);
  }
  for (const std::string& name : factor.levels) dtypes_.push_back(classes[name]);
  places_[factor.name] = 0;
  factors_.push_back(std::move(factor));
  add_sizes();
  add_context();
  add_those_of_the_recipe();
}

bool Factors::has_data(Data data) const { return std::ranges::count(op_.recipe.data, data) > 0; }

std::vector<Data> Factors::extreme_data() const {
  std::vector<Data> kinds = op_.recipe.data;
  std::erase_if(kinds, [](Data data) { return data == Data::Exact || data == Data::Special; });
  return kinds;
}

void Factors::add(Factor factor) {
  if (factor.levels.size() < 2) return;
  places_[factor.name] = factors_.size();
  factors_.push_back(std::move(factor));
}

void Factors::add_sizes() {
  add(size_factor("length", kLengthLevels));
  add({"rank", {"2", "1", "3", "4", "5", "0"}});
  add(size_factor("rows", kRowLevels));
  add({"length's remainder", {"odd", "whole vectors"}});
  add({"other remainders", {"odd", "whole vectors"}});
  if (op_.recipe.geometry == Recipe::Geometry::Rows)
    add({"along", {"the last dimension", "the first dimension", "a middle dimension"}});
  add(size_factor("middle", kMiddleLevels));
  add({"middle's place", {"second", "last but one"}});
  const auto made = [&](int64_t other) {
    const std::optional<Args> args = op_.recipe.make({.dtype = op_.dtypes.front(), .shape = {4, 7}, .other = other});
    return args ? args->describe() : "";
  };
  if (made(0) != made(kOtherLevels[2].odd)) add(size_factor("second size", kOtherLevels));
}

void Factors::add_context() {
  const auto add_some = [&](const char* name, std::initializer_list<std::pair<const char*, bool>> levels,
                            bool is_costly = false) {
    Factor factor{name, {}, is_costly};
    for (const auto& [level, is_there] : levels) {
      if (is_there) factor.levels.emplace_back(level);
    }
    add(std::move(factor));
  };
  const Abilities& can = op_.abilities;
  const Computation computation = op_.computation;
  add_some("values", {{"ordinary", true},
                      {"exact", has_data(Data::Exact)},
                      {"special", has_data(Data::Special)},
                      {"extreme", !extreme_data().empty()},
                      {"below zero", takes_likenesses(op_)},
                      {"one sign or outliers", takes_likenesses(op_)}});
  add_some("indices", {{"spread", true}, {"contended", op_.recipe.indexed}});
  add_some("form",
           {{"plain", true}, {"in place", can.in_place}, {"into out", can.out}, {"with gradients", can.gradient}},
           true);
  if (can.out) add({"out's layout", {"contiguous", "strided"}});
  if (can.gradient) add({"incoming gradient", {"contiguous", "strided", "repeated"}});
  const auto is_data = [](const Param& param) { return param.kind == Kind::Data || param.kind == Kind::DataList; };
  if (can.gradient && std::ranges::count_if(op_.params, is_data) > 1)
    add({"frozen", {"no operand", "the first", "a later one"}});
  add_some("precision", {{"one dtype", true},
                         {"autocast", can.autocast || can.widened_on_gpu},
                         {"float32 weights", can.float32_weights},
                         {"a float32 operand", can.promotes}});
  add_some("setting",
           {{"defaults", true},
            {"deterministic", op_.recipe.indexed || can.in_library || !op_.deterministic},
            {"TF32 flipped", computation == Computation::Product || computation == Computation::Convolution ||
                                 computation == Computation::Attention}});
}

void Factors::add_those_of_the_recipe() {
  constexpr int kDraws = 48;
  Random random(random_key(0, op_.name));
  std::map<std::string, size_t> choices;
  const Planner noting = [&](std::string_view name, size_t count) {
    size_t& most = choices[std::string(name)];
    most = std::max(most, count);
    return to_below(random.bits(), count);
  };
  for (int i = 0; i < kDraws; ++i) {
    ArrayRow row{{}, random.bits()};
    for (const Factor& factor : factors_) {
      const int64_t last = std::ssize(factor.levels) - 1;
      row.levels.push_back(factor.is_costly ? (random.one_in(6) ? 3 % (last + 1) : 0) : random.between(0, last));
    }
    const std::optional<Case> c = drawn(row, noting);
    for (const auto& [name, tensor] : c ? c->args.operands() : Args().operands()) {
      const bool is_late_in_list = contains(name, "[") && !name.ends_with("[0]");
      if (!is_late_in_list && arranged_.size() < kMostLaidOut && std::ranges::count(arranged_, name) == 0)
        arranged_.push_back(name);
    }
  }
  for (const std::string& name : arranged_) {
    Factor factor{name + "'s layout", {"contiguous"}};
    for (const Arrangement arrangement : kArrangements) factor.levels.emplace_back(name_of(arrangement));
    add(std::move(factor));
  }
  for (const auto& [name, count] : choices) {
    Factor factor{"choice of " + name, {}};
    for (size_t level = 1; level <= count; ++level) factor.levels.push_back(std::to_string(level));
    add(std::move(factor));
  }
}

}  // namespace opcheck
