#include "ops/elementwise/cases.hpp"

#include "ops/engine/arrangement.hpp"
#include "ops/shared/sweeps.hpp"

namespace opcheck::elementwise {
namespace {

bool is_integer_divisor(const Definition& op, DType dtype, size_t operand) {
  return op.divides && operand == 1 && !is_float(dtype);
}

/// Leaves out 0, and -1 where the dividend may be the most negative integer: that pair traps on some hardware, so it
/// has a case of its own.
Scalars as_divisors(Scalars values, bool keep_minus_one) {
  std::erase_if(values, [&](const Scalar& v) { return v.integer() == 0 || (v.integer() == -1 && !keep_minus_one); });
  return values;
}

Tensor drawn_operand(const Definition& op, const Draw& draw, size_t operand, Shape shape) {
  const DType dtype = draw.dtype;
  if (is_integer_divisor(op, dtype, operand)) {
    const bool extreme = draw.data == Data::Special || draw.data == Data::Huge;
    return {dtype, shape, Fill::choice(as_divisors(extreme ? end_values(dtype) : edge_values(dtype), !extreme))};
  }
  if (op.fill != nullptr && draw.data == Data::Ordinary) return {dtype, shape, op.fill(dtype, operand)};
  return is_float(dtype) ? draw.values_in(op.low, op.high, shape) : draw.values(shape);
}

Variants variants_of(const Definition& op, DType dtype) {
  return op.variants != nullptr ? op.variants(dtype) : Variants(1);
}

/// Adds the cases of one operator in one dtype.
class Builder {
 public:
  Builder(const Definition& op, CaseList& list, DType dtype)
      : op_(op), list_(list), dtype_(dtype), names_(split(op.operands, ' ')), variants_(variants_of(op, dtype)) {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (!is_mask(names_[i])) data_.push_back(i);
    }
  }

  void add_all() {
    const bool first = dtype_ == list_.op.dtypes.front();
    if (names_.size() > 1) add_broadcasts(first ? Tier::Quick : Tier::Standard);
    if (list_.up_to == Tier::Quick) return;
    for (const Variant& variant : variants_) {
      add_combinations("edges", edge_values(dtype_), true, variant);
      add_combinations("range-ends", end_values(dtype_), false, variant);
      data_.size() == 1 ? add_domain(variant) : add_pairs(variant);
      if (!variant.name.empty()) add("ordinary", ordinary({17, 61}), variant);
    }
    if (first || is_half(dtype_)) add_long_layouts();
    if (dtype_ == DType::Float16 || (first && !is_float(dtype_))) add_large();
  }

  void add_refusals() {
    for (size_t i = 1; i < names_.size(); ++i) {
      Tensors operands = ordinary({2, 3});
      operands[i] = operand(i, {2, 4});
      list_.add_refusal("shape-of-" + names_[i], call(operands, variants_[0]));
    }
    if (data_.size() > 1) {
      Tensors operands = ordinary({3});
      operands.back() = Tensor(DType::Int16, {3}, Fill::constant(1));
      list_.add_refusal("mixed-dtypes", call(operands, variants_[0]));
    }
    if (op_.divides) {
      const Tensor some_zero = Tensor::of(DType::Int32, {3}, {1, 0, 2});
      list_.add_refusal("integer-division-by-zero", call({some_zero, some_zero}, variants_[0]));
    }
  }

 private:
  Tensor operand(size_t index, const Shape& shape) const {
    const Draw draw{dtype_, shape};
    return is_mask(names_[index]) ? draw.mask(shape) : drawn_operand(op_, draw, index, shape);
  }

  Tensors ordinary(const Shape& shape) const {
    Tensors operands;
    for (size_t i = 0; i < names_.size(); ++i) operands.push_back(operand(i, shape));
    return operands;
  }

  Args call(const Tensors& operands, const Variant& variant) const {
    Args args = variant.args;
    for (size_t i = 0; i < names_.size(); ++i) args.set(names_[i], operands[i]);
    return args;
  }

  void add(const std::string& name, const Tensors& operands, const Variant& variant, Tier tier = Tier::Standard) {
    if (tier > list_.up_to) return;
    const bool usual = &variant == variants_.data();
    list_.add(fmt::format("{}/{}{}", name_of(dtype_), name, usual ? "" : "-" + variant.name), call(operands, variant),
              tier);
  }

  /// Libraries have a vector loop for contiguous operands and a scalar one for the others, each with its own formula.
  void add_for_both_loops(const std::string& name, Tensors operands, const Variant& variant) {
    add(name, operands, variant);
    for (Tensor& tensor : operands) tensor = tensor.with_layout({2}, 0);
    add(name + "-stepped", operands, variant);
  }

  /// Every pair of `values` in the first two data operands, which cycle with periods n and n + 1.
  void add_combinations(const std::string& name, Scalars values, bool small, const Variant& variant) {
    Scalars second = is_integer_divisor(op_, dtype_, 1) ? as_divisors(values, small) : values;
    for (size_t i = 0; second.size() <= values.size(); ++i) second.push_back(Scalar(second[i]));
    const auto pairs = static_cast<int64_t>(values.size() * second.size());
    const Shape shape{std::max<int64_t>(data_.size() == 1 ? 0 : pairs * (data_.size() == 2 ? 1 : 8), 199)};
    Tensors operands = ordinary(shape);
    const std::array fills{Fill::cycle(values), Fill::cycle(second), Fill::choice(values)};
    for (size_t i = 0; i < data_.size(); ++i) operands[data_[i]] = Tensor(dtype_, shape, fills.at(i));
    add_for_both_loops(name, operands, variant);
  }

  Tensors with_first(const Tensor& values) const {
    Tensors operands = ordinary(values.shape());
    operands[data_[0]] = values;
    return operands;
  }

  /// The whole domain of a function of one operand.
  void add_domain(const Variant& variant) {
    if (dtype_ == DType::Bool) return;
    add_for_both_loops("binades", with_first(binade_sweep(dtype_)), variant);
    if (!is_float(dtype_)) return;
    add_for_both_loops("landmarks", with_first(landmark_sweep(dtype_)), variant);
    if (op_.real.narrow == nullptr) return;
    // Dense samples, for a fault in one of the intervals that a library treats with a polynomial of its own.
    for (const int exponent : {0, 2, 4, 7, 10, 15}) {
      const double end = power_of_two(exponent);
      add(fmt::format("up-to-{}", end), with_first(Tensor(dtype_, {4099}, Fill::uniform(op_.low < 0 ? -end : 0, end))),
          variant);
    }
  }

  /// The first operand from every binade, against ordinary values, its own neighbours, and unrelated binades.
  void add_pairs(const Variant& variant) {
    if (dtype_ == DType::Bool) return;
    const Tensor& sweep = binade_sweep(dtype_);
    Tensors operands = with_first(sweep);
    add("binades", operands, variant);
    if (&variant != variants_.data()) return;
    Random random(0);
    Scalars near;
    Scalars far;
    for (int64_t i = 0; i < sweep.count(); ++i) {
      near.push_back(neighbour(sweep.at(i), random));
      far.push_back(sweep.at(random.between(0, sweep.count() - 1)));
    }
    operands[data_[1]] = Tensor::of(dtype_, sweep.shape(), near);
    add_for_both_loops("neighbours", operands, variant);
    operands[data_[1]] = Tensor::of(dtype_, sweep.shape(), far);
    add_for_both_loops("binade-pairs", operands, variant);
  }

  /// The same value or one that differs in the last place, now and then negated: ties and cancellation. An integer
  /// does not become 0.
  Scalar neighbour(const Scalar& value, Random& random) const {
    const int64_t step = random.between(-1, 1);
    const int64_t sign = random.one_in(4) && dtype_ != DType::UInt8 ? -1 : 1;
    if (!is_float(dtype_)) {
      return k::Times()(sign, std::abs(value.real()) > 1 ? value.integer() ^ (step & 1) : value.integer());
    }
    return static_cast<double>(sign) * (value.real() + static_cast<double>(step) * ulp(dtype_, value.real()));
  }

  /// Each operand in turn has the smaller shape, and then all are stretched at once.
  void add_broadcasts(Tier tier) {
    struct Pattern {
      const char* name;
      Shape whole;
      Shape part;
      bool quick = false;
    };
    static const std::array<Pattern, 8> kPatterns{{
        {"0-d", {5, 131}, {}, true},
        {"one-element", {263}, {1, 1}},
        {"row", {19, 67}, {67}},
        {"column", {19, 67}, {19, 1}},
        {"channel", {2, 12, 7, 7}, {12, 1, 1}},
        {"outer", {33, 1}, {65}, true},
        {"interleaved", {2, 1, 3, 1, 2, 1, 3, 1}, {2, 1, 3, 1, 2, 1, 2}},
        {"empty", {3, 1}, {0}},
    }};
    for (size_t i = 0; i < names_.size(); ++i) {
      const auto add_pattern = [&](const Pattern& pattern) {
        const Tier own = pattern.quick ? tier : Tier::Standard;
        if (own > list_.up_to) return;
        Tensors operands = ordinary(pattern.whole);
        operands[i] = operand(i, pattern.part);
        add(fmt::format("broadcast-{}-{}", pattern.name, names_[i]), operands, variants_[0], own);
      };
      for (const Pattern& pattern : kPatterns) add_pattern(pattern);
      if (dtype_ != list_.op.dtypes.front()) continue;
      add_pattern({"long-0-d", {65537}, {}});
      add_pattern({"many-rows", {65537, 1}, {2}});
    }
    if (names_.size() == 3) {
      add("broadcast-all", {operand(0, {5, 1, 1}), operand(1, {7, 1}), operand(2, {9})}, variants_[0]);
    }
  }

  /// Layouts at a size that libraries tile and split among threads, with the operands disagreeing.
  void add_long_layouts() {
    for (const Arrangement arrangement : {Arrangement::Transposed, Arrangement::ChannelsLast, Arrangement::Offset}) {
      Tensors operands = ordinary({2, 64, 17, 17});
      operands[data_[0]] = arranged(operands[data_[0]], arrangement).value_or(operands[data_[0]]);
      add(fmt::format("2x64x17x17-{}", name_of(arrangement)), operands, variants_[0]);
    }
  }

  /// Offsets past 2^31 that the element count of no input gives away.
  void add_large() {
    Tensors operands = ordinary({3, 1025});
    operands[data_[0]] = operands[data_[0]].with_layout({(int64_t{1} << 30) + 1, 1}, 0);
    add("long-stride", operands, variants_[0], Tier::Large);
    if (names_.size() == 1) return;
    operands = ordinary({46349});
    operands[0] = operand(0, {46337, 1});
    add("broadcast-46337x46349", operands, variants_[0], Tier::Large);
  }

  const Definition& op_;
  CaseList& list_;
  DType dtype_;
  std::vector<std::string> names_;
  std::vector<size_t> data_;  // the positions of the operands that are not masks
  Variants variants_;
};

}  // namespace

Args drawn_call(const Definition& op, const Draw& draw) {
  const Variants variants = variants_of(op, draw.dtype);
  const auto last = static_cast<int64_t>(variants.size()) - 1;
  Args args = variants[std::max<int64_t>(draw.between("variant", -last, last), 0)].args;
  const std::vector<std::string> names = split(op.operands, ' ');
  // The size and layout triggers use ranks 1, 2 and 4, and need every operand whole.
  const bool broadcasts =
      names.size() > 1 && (draw.planner != nullptr ? draw.rank() > 0 && draw.pick("broadcast", {false, true})
                                                   : draw.rank() == 3 || draw.rank() > 4);
  const int64_t whole = broadcasts ? draw.between("whole", 0, static_cast<int64_t>(names.size()) - 1) : 0;
  for (size_t i = 0; i < names.size(); ++i) {
    Shape shape = draw.shape;
    if (broadcasts && static_cast<int64_t>(i) != whole) {
      Random random(random_key(draw.variety, names[i]));
      for (int64_t& size : shape) size = random.one_in(3) ? 1 : size;
      if (random.one_in(2)) shape.erase(shape.begin(), shape.begin() + random.between(1, draw.rank()));
    }
    args.set(names[i], is_mask(names[i]) ? draw.mask(shape) : drawn_operand(op, draw, i, shape));
  }
  return args;
}

void add_cases(const Definition& op, CaseList& list) {
  Builder(op, list, list.op.dtypes.front()).add_refusals();
  for (const DType dtype : list.op.dtypes) Builder(op, list, dtype).add_all();
  if (op.cases != nullptr) op.cases(list);
}

}  // namespace opcheck::elementwise
