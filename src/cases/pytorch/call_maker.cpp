// The call that a row of levels stands for.
#include "cases/catalogue_call.hpp"
#include "cases/pytorch/factors.hpp"
#include "cases/pytorch/size_levels.hpp"
#include "cases/pytorch/variations.hpp"
#include "cases/pytorch/vetting.hpp"
#include "cases/repeats.hpp"

namespace opcheck {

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
    if (!has_sound_limit(*c)) return std::nullopt;
    const CallCost cost = cost_of_call(*c, bulk_);
    c->is_repeated = cost.is_repeated;
    realised_.cost = cost.weight;
    return cost.is_affordable ? c : std::nullopt;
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
    if (has_weight && factors_.has_data(Data::Exact) && draw.rows() > 65536 && word("form") == "with gradients") {
      values = "exact";
      realised_.levels[factors_.places_.at("values")] = 1;
    }
    const Data data = values == "exact"     ? Data::Exact
                      : values == "special" ? Data::Special
                      : values == "extreme" ? random_.pick(factors_.extreme_data())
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
    if (!free_operand(c) || may_stall(c)) return decline("values");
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
      const bool is_narrow = is_half(c.dtype()) || word("precision") == "autocast";
      if (incoming == "repeated") c.context.incoming = is_narrow || random_.one_in(2) ? Expanded : Broadcast;
    } else if (form == "in place") {
      if (!fits_in_place(c)) return decline("form");
      c.in_place = true;
    } else if (form == "into out") {
      if (c.args.elements() > kMostJudged) return decline("form");
      const bool is_unsafe = op_.abilities.overruns_batched_out && c.args.tensor("input").rank() > 3;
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

  const Factors& factors_;
  const Operator& op_;
  const ArrayRow& row_;
  Realised& realised_;
  Random random_;
  double bulk_ = 0;
  bool is_exact_ = false;
};

std::optional<Case> Factors::drawn(const ArrayRow& row, const Planner& planner) const {
  Realised unused;
  return Maker(*this, row, unused).drawn(planner);
}

std::optional<Case> Factors::call(const ArrayRow& row, Realised& realised) const {
  return Maker(*this, row, realised).call();
}

}  // namespace opcheck
