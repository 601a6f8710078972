#include "cases/pytorch/factors.hpp"

#include "cases/catalogue_call.hpp"
#include "cases/pytorch/variations.hpp"
#include "cases/repeats.hpp"

namespace opcheck {
namespace {

struct SizeLevel {
  std::string_view name;
  int64_t odd;
  int64_t whole;  // a multiple of 8
};

// Past a wavefront, a block, the longest row that one block takes, and a grid's side.
constexpr auto kLengthLevels = std::to_array<SizeLevel>({{"short", 11, 16},
                                                         {"1", 1, 1},
                                                         {"empty", 0, 0},
                                                         {"past-64", 67, 128},
                                                         {"past-256", 259, 320},
                                                         {"past-1024", 1027, 1088},
                                                         {"past-65536", 65539, 65600}});
// The last two are multiples of kPeriod.
constexpr auto kRowLevels = std::to_array<SizeLevel>({{"few", 3, 8},
                                                      {"1", 1, 1},
                                                      {"empty", 0, 0},
                                                      {"past-64", 67, 72},
                                                      {"past-1024", 1029, 1064},
                                                      {"past-65536", 65541, 65576}});
constexpr auto kMiddleLevels = std::to_array<SizeLevel>({{"few", 3, 4},
                                                         {"1", 1, 1},
                                                         {"past-64", 69, 96},
                                                         {"past-256", 263, 288},
                                                         {"past-1024", 1031, 1056},
                                                         {"past-65536", 65543, 65552}});
constexpr auto kOtherLevels = std::to_array<SizeLevel>({{"the recipe's", 0, 0},
                                                        {"past-64", 71, 80},
                                                        {"past-256", 261, 272},
                                                        {"past-1024", 1033, 1040},
                                                        {"past-65536", 65545, 65560}});

constexpr size_t kMostLaidOut = 4;                 // of an operator's operands
constexpr double kMostJudged = 0x1p18 + 0x1p12;    // elements of a call that is judged whole
constexpr double kMostRepeated = 0x1p22 + 0x1p19;  // and of one that is repeated on the device
constexpr double kOracleCost = 8;                  // of an element, beside one that the catalogue judges

template <class Levels>
Factor size_factor(const char* name, const Levels& levels) {
  Factor factor{name, {}, true};
  for (const SizeLevel& level : levels) factor.levels.emplace_back(level.name);
  return factor;
}

bool has_data(const Operator& op, Data data) { return std::ranges::count(op.recipe.data, data) > 0; }

std::vector<Data> extreme_data(const Operator& op) {
  std::vector<Data> kinds = op.recipe.data;
  std::erase_if(kinds, [](Data data) { return data == Data::Exact || data == Data::Special; });
  return kinds;
}

/// An element by itself has met every value already, a product of many would overflow, and matrices turn singular.
bool takes_likenesses(const Operator& op) {
  return op.family != "elementwise" && op.family != "linalg" && op.family != "recurrent" && !op.abilities.long_product;
}

/// Whether the sum of its dtype and float32 is float32, whichever operand has which.
bool promotes(const Operator& op) { return contains(" add sub mul div maximum minimum ", " " + op.name + " "); }

/// On a GPU, in which case another kernel runs.
bool is_widened_by_autocast(const Operator& op) {
  return contains(" sum cumsum logsumexp vector_norm nll_loss mse_loss exp log pow rsqrt ", " " + op.name + " ");
}

/// In elements: those of its operands or of its result, or its multiply-adds, which are quicker.
double weight_of_call(const Case& c) {
  double weight = std::max(c.elements(), work_of(c) / 16);
  const Operator& op = *c.op;
  for (const OutputSpec& spec : op.check&& op.check_reads.empty() ? op.check(c.args) : OutputSpecs())
    weight = std::max(weight, static_cast<double>(count_of(spec.shape)));
  return weight;
}

/// On the CPU, a library is called once for each matrix, or for each group of each image. oneDNN takes float32 whole.
double weight_of_inner_calls(const Case& c) {
  const bool is_convolution = c.args.has("groups");
  if (!is_convolution && c.op->family != "linalg") return 0;
  const Tensor& input = c.args.tensor("input");
  if (!is_convolution) return 512 * static_cast<double>(input.rank() < 2 ? 1 : leading(input.layout()).count());
  const auto calls = static_cast<double>(input.size(0) * c.args.integer("groups"));
  if (c.dtype() == DType::Float32 && !c.context.autocast) return 64 * calls;
  return (is_complex(c.dtype()) ? 16384 : 2048) * calls;
}

/// Along any but the last dimension, a GPU adds one term at a time in the half type. Terms that lean one way stall.
bool is_long_scan_in_half(const Case& c) {
  if (c.op->name != "cumsum" || !is_half(c.dtype())) return false;
  const Tensor& input = c.args.tensor("input");
  const int64_t dim = c.args.integer("dim");
  return input.rank() > 1 && dim != -1 && dim != input.rank() - 1 && input.size(dim) > 32;
}

/// False where a healthy kernel's result may be far from the reference, and no estimate says how far.
bool has_sound_limit(const Case& c) {
  // Some singular values of so many lie close together, and the gradient divides by their distance.
  if (c.op->name == "linalg_svd" && c.context.grad && part_of(c.dtype()) == DType::Float32) return c.elements() <= 512;
  // Equal terms all round the same way, which the trials for a norm's gradient do not.
  if (c.op->name == "vector_norm" && c.context.grad && c.args.tensor("input").layout().has_zero_stride() &&
      c.elements() > 128)
    return false;
  if (is_long_scan_in_half(c) && c.args.tensor("input").layout().has_zero_stride()) return false;
  // The parts of a weight's gradient may leave float16's range, although their sum does not.
  if (c.op->computation == Computation::Product && c.context.grad && c.context.autocast == DType::Float16) {
    const auto is_large = [](const auto& operand) {
      const Fill* fill = operand.second.fill();
      return fill != nullptr && operand.second.count() > 256 &&
             std::ranges::any_of(fill->values, [](const Scalar& value) { return std::abs(value.real()) > 100; });
    };
    if (std::ranges::any_of(c.args.operands(), is_large)) return false;
  }
  if (!(is_half(c.dtype()) || c.context.autocast) || !needs_oracle(c)) return true;
  if (c.op->name == "grid_sample" && c.context.grad && c.args.tensor("input").size(1) > 256) return false;
  // A sum in a half type stalls after so many terms of one sign, and a count of ties leaves float16's range.
  return std::ranges::none_of(c.args.operands(), [&](const auto& operand) {
    const Tensor& tensor = operand.second;
    if (is_integer(tensor.dtype())) return c.op->needs_pytorch() && tensor.count() > 256;
    return tensor.layout().has_zero_stride() && tensor.count() > (1 << 15) && !block_of(c);
  });
}

}  // namespace

/// Makes one call. It asks for a factor's level only where that has an effect, and so tells which are used.
class Factors::Maker {
 public:
  Maker(const Factors& factors, const ArrayRow& row, Realised& realised)
      : factors_(factors), op_(factors.op_), row_(row), realised_(realised), random_(row.variety) {
    realised.levels.assign(row.levels.size(), ArrayRow::kUnused);
  }

  /// The recipe's own factors go by `planner`.
  std::optional<Case> drawn(const Planner& planner) {
    Draw draw{.dtype = random_.pick(factors_.dtypes_[level("dtype")]), .variety = row_.variety, .planner = &planner};
    choose_shape(draw);
    double bulk = 1;  // an empty tensor's other sizes cost time too
    for (const int64_t size : draw.shape) bulk *= static_cast<double>(std::max<int64_t>(size, 1));
    const bool is_repeatable = may_repeat(op_) && !is_complex(draw.dtype) && count_of(draw.shape) > 0;
    if (bulk > (is_repeatable ? kMostRepeated : kMostJudged)) return std::nullopt;
    bulk_ = bulk;
    choose_data(draw);
    const std::optional<Args> args = op_.recipe.make(draw);
    if (!args) return std::nullopt;
    Case c{{&op_, op_.complete(*args)}};
    // Of a complex call the catalogue cannot tell whether it is valid.
    if ((draw.shape.empty() || count_of(draw.shape) == 0) && !op_.accepts(c.inputs())) return std::nullopt;
    return c;
  }

  std::optional<Case> call() {
    std::optional<Case> c = drawn([this](std::string_view name, size_t count) { return planned(name, count); });
    if (!c || c->args.elements() > 4 * kMostRepeated) return std::nullopt;
    choose_values(*c);
    choose_layouts(*c);
    choose_form(*c);
    choose_precision(*c);
    choose_setting(*c);
    return has_sound_limit(*c) && is_affordable(*c) ? c : std::nullopt;
  }

 private:
  /// 0 for a factor that this operator does not have.
  size_t level(std::string_view name) {
    const auto found = factors_.places_.find(name);
    if (found == factors_.places_.end()) return 0;
    return realised_.levels[found->second] = row_.levels[found->second];
  }

  std::string_view word(std::string_view name) {
    const auto found = factors_.places_.find(name);
    return found == factors_.places_.end() ? std::string_view() : factors_.factors_[found->second].levels[level(name)];
  }

  /// The call cannot have that level, and has the factor's first.
  void decline(std::string_view name) { realised_.levels[factors_.places_.find(name)->second] = 0; }

  size_t planned(std::string_view name, size_t count) {
    const auto found = factors_.places_.find(fmt::format("choice of {}", name));
    if (found == factors_.places_.end()) return to_below(random_key(row_.variety, name), count);
    return realised_.levels[found->second] = row_.levels[found->second] % static_cast<int>(count);
  }

  template <class Levels>
  int64_t size(std::string_view name, const Levels& levels, std::string_view remainder) {
    const SizeLevel& chosen = levels.at(level(name));
    return chosen.odd != chosen.whole && level(remainder) == 1 ? chosen.whole : chosen.odd;
  }

  void choose_shape(Draw& draw) {
    constexpr std::string_view kOthers = "other remainders";
    Shape& shape = draw.shape;
    shape.resize(parse_integer(word("rank")).value());
    if (shape.empty()) return;
    for (int64_t& small : shape) small = random_.between(2, 3);
    shape.back() = size("length", kLengthLevels, "length's remainder");
    if (draw.rank() > 1) shape.front() = size("rows", kRowLevels, kOthers);
    if (draw.rank() > 2) {
      const int64_t place = draw.rank() > 3 && level("middle's place") == 1 ? draw.rank() - 2 : 1;
      shape[place] = size("middle", kMiddleLevels, kOthers);
    }
    draw.other = size("second size", kOtherLevels, kOthers);
    const std::string_view along = draw.rank() > 1 ? word("along") : "";
    if (along == "a middle dimension" && draw.rank() == 2) return decline("along");
    if (along != "the first dimension" && along != "a middle dimension") return;
    draw.dim = along == "the first dimension" ? 0 : 1;
    std::swap(shape[draw.dim], shape.back());
  }

  void choose_data(Draw& draw) {
    if (count_of(draw.shape) == 0) return;
    draw.contended = level("indices") == 1;
    std::string_view values = word("values");
    // The limit of a weight's gradient over so many rows would hide half of them, unless the sum is exact.
    const bool has_weight = op_.computation == Computation::Product || op_.computation == Computation::Convolution;
    if (has_weight && has_data(op_, Data::Exact) && draw.rows() > 65536 && word("form") == "with gradients") {
      values = "exact";
      realised_.levels[factors_.places_.at("values")] = 1;
    }
    const Data data = values == "exact"     ? Data::Exact
                      : values == "special" ? Data::Special
                      : values == "extreme" ? random_.pick(extreme_data(op_))
                                            : Data::Ordinary;
    if (data == Data::Ordinary) return;
    const bool suits =
        is_float(draw.dtype) || (!is_complex(draw.dtype) && (data == Data::Special || data == Data::Huge));
    if (!suits) return decline("values");
    draw.data = data;
    is_exact_ = data == Data::Exact;
  }

  void choose_values(Case& c) {
    if (is_exact_) return;
    const std::string_view values = c.args.elements() > 0 ? word("values") : "";
    if (values != "below zero" && values != "one sign or outliers") return;
    if (!free_operand(c) || is_long_scan_in_half(c)) return decline("values");
    const Likeness other = random_.one_in(2) ? Likeness::OneSign : Likeness::Outliers;
    c = with_likeness(std::move(c), values == "below zero" ? Likeness::BelowZero : other);
  }

  void choose_layouts(Case& c) {
    c.args = c.args.map_operands([&](const std::string& name, const Tensor& tensor) {
      if (std::ranges::count(factors_.arranged_, name) == 0) return tensor;
      const std::string factor = name + "'s layout";
      const size_t chosen = level(factor);
      if (chosen == 0) return tensor;
      const Arrangement arrangement = kArrangements.at(chosen - 1);
      // A matrix would be singular, and an estimate does not know that statistics share memory.
      const bool needs_room = op_.family == "linalg" || name.starts_with("running_");
      const auto laid =
          needs_room && arrangement == Arrangement::Expanded ? std::nullopt : arranged(tensor, arrangement);
      if (!laid) decline(factor);
      return laid.value_or(tensor);
    });
  }

  void choose_form(Case& c) {
    using enum Arrangement;
    const std::string_view form = word("form");
    if (form == "with gradients") {
      if (!can_differentiate(c)) return decline("form");
      c.context.grad = true;
      choose_frozen(c);
      const std::string_view incoming = word("incoming gradient");
      if (incoming == "strided")
        c.context.incoming = random_.pick(std::array{Transposed, Sliced, Stepped, ChannelsLast, Offset});
      // All its terms would have one sign, and healthy kernels that add in a half type stall on those.
      const bool may_stall = is_half(c.dtype()) || word("precision") == "autocast";
      if (incoming == "repeated") c.context.incoming = may_stall || random_.one_in(2) ? Expanded : Broadcast;
    } else if (form == "in place") {
      if (!fits_in_place(c)) return decline("form");
      c.in_place = true;
    } else if (form == "into out") {
      if (c.args.elements() > kMostJudged) return decline("form");
      // PyTorch 2.13 would write so far outside it that later cases crash (triangle_into_strided_out).
      const bool is_unsafe = (op_.name == "tril" || op_.name == "triu") && c.args.tensor("input").rank() > 3;
      const bool is_strided = !is_unsafe && level("out's layout") == 1;
      c = with_out(std::move(c), is_strided
                                     ? std::optional(random_.pick(std::array{Transposed, Sliced, Stepped, Offset}))
                                     : std::nullopt);
    }
  }

  void choose_frozen(Case& c) {
    const std::vector<std::string> names = c.differentiated();
    const size_t frozen = names.size() > 1 ? level("frozen") : 0;
    if (frozen == 1) c.context.frozen = {names.front()};
    if (frozen == 2) c.context.frozen = {names[random_.between(1, std::ssize(names) - 1)]};
  }

  void choose_precision(Case& c) {
    const std::string_view precision = word("precision");
    if (precision.empty() || precision == "one dtype") return;
    const bool writes = c.in_place || c.args.has("out");
    const bool is_moderate = has_moderate_values(c.args);
    const bool may_overflow = !op_.abilities.autocast && c.args.elements() > 0x1p13;  // in the CPU's half types
    const auto widened = [](const Tensor& t) { return in_dtype(t, DType::Float32); };
    if (precision == "autocast" && (c.dtype() == DType::Float32 || is_half(c.dtype())) && !writes && is_moderate &&
        !may_overflow) {
      c.context.autocast = is_half(c.dtype()) ? c.dtype() : random_.pick(std::array{DType::Float16, DType::BFloat16});
    } else if (precision == "float32 weights" && is_half(c.dtype()) &&
               (c.args.has("weight") || c.args.has("running_mean"))) {
      c = with_float32_weights(std::move(c));
    } else if (precision == "a float32 operand" && is_half(c.dtype()) && is_moderate &&
               c.args.tensor("other").rank() > 0) {
      const char* const operand = c.args.has("out") && random_.one_in(2) ? "out" : "other";
      c = with_operand(std::move(c), operand, widened);
    } else {
      decline("precision");
    }
  }

  void choose_setting(Case& c) {
    const std::string_view setting = word("setting");
    if (setting == "deterministic") c.context.settings = {{"deterministic_debug_mode", int64_t{1}}};
    if (setting != "TF32 flipped") return;
    if (c.dtype() != DType::Float32) return decline("setting");
    // PyTorch's default is on for convolutions, and off for products.
    const bool is_convolution = op_.computation == Computation::Convolution;
    c.context.settings = {{is_convolution ? "cudnn.allow_tf32" : "cuda.matmul.allow_tf32", !is_convolution}};
  }

  bool is_affordable(Case& c) {
    const double all = std::max({weight_of_call(c), bulk_, weight_of_inner_calls(c)});
    const std::optional<Case> block = block_of(c);
    c.is_repeated = block.has_value();
    const Case& judged = block ? *block : c;
    const double each = block ? weight_of_call(*block) : std::max(weight_of_call(c), bulk_);
    realised_.cost = (block ? all : weight_of_inner_calls(c)) * (needs_oracle(c) ? 3 : 1) / 2 +
                     (needs_oracle(c) ? (each + 0x1p13) * kOracleCost : each);
    // A convolution's gradient takes the oracle far longer than its multiply-adds say.
    const bool is_slow = op_.computation == Computation::Convolution && needs_oracle(c) && judged.work() > 0x1p20;
    return all <= kMostRepeated && each <= 2 * kMostJudged && !is_slow &&
           (!needs_oracle(c) || is_cheap_to_estimate(judged, kMostJudged));
  }

  const Factors& factors_;
  const Operator& op_;
  const ArrayRow& row_;
  Realised& realised_;
  Random random_;
  double bulk_ = 0;
  bool is_exact_ = false;
};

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
                      {"exact", has_data(op_, Data::Exact)},
                      {"special", has_data(op_, Data::Special)},
                      {"extreme", !extreme_data(op_).empty()},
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
                         {"autocast", can.autocast || is_widened_by_autocast(op_)},
                         {"float32 weights", can.float32_weights},
                         {"a float32 operand", promotes(op_)}});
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
    Realised unused;
    const std::optional<Case> c = Maker(*this, row, unused).drawn(noting);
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

std::optional<Case> Factors::call(const ArrayRow& row, Realised& realised) const {
  return Maker(*this, row, realised).call();
}

}  // namespace opcheck
