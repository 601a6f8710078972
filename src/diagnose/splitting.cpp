#include "diagnose/splitting.hpp"

#include "cases/programs/programs.hpp"

namespace opcheck {
namespace {

using Traits = std::set<std::string>;

constexpr int64_t kMostLookedAt = 1 << 20;
constexpr int64_t kSmall = 8;  // a size up to this may be what the operator needs, and not the bug

bool any_value(const Tensor& tensor, const std::function<bool(double)>& test) {
  if (!is_float(tensor.dtype())) return false;
  if (const Fill* fill = tensor.fill())
    return std::any_of(fill->values.begin(), fill->values.end(), [&](const Scalar& v) { return test(v.real()); });
  for (int64_t i = 0; i < std::min(tensor.count(), kMostLookedAt); ++i) {
    if (test(tensor.real(i))) return true;
  }
  return false;
}

Traits traits_of(const Case& c) {
  Traits traits;
  const auto note = [&](bool has, const std::string& trait) {
    if (has) traits.insert(trait);
  };
  note(c.context.grad, "gradient");
  note(c.context.grad && c.context.incoming, "gradient's layout");
  note(c.context.grad && !c.context.frozen.empty(), "frozen operands");
  traits.merge(operators_of_program(c));
  note(c.context.autocast.has_value(), "autocast");
  note(!c.written_operands().empty(), "writes");
  for (const auto& [name, tensor] : c.args.operands()) {
    note(!tensor.layout().is_dense(), "strides");
    note(tensor.layout().offset != 0, "offset");
    note(tensor.count() == 0, "empty");
    note(is_float(tensor.dtype()) && tensor.dtype() != c.dtype(), "mixed dtypes");
    note(any_value(tensor, [](double v) { return !std::isfinite(v); }), "not finite");
  }
  for (const Param& param : c.op != nullptr ? c.op->params : std::vector<Param>()) {
    const bool is_size = param.kind == Kind::Int || param.kind == Kind::Ints || param.kind == Kind::DType;
    note(param.fallback && !is_size && describe(*c.args.find(param.name)) != describe(*param.fallback),
         "argument " + param.name);
  }
  return traits;
}

/// One bug gives wrong values of many looks, but seldom NaN here and finite ones there, from ordinary inputs.
bool looks_alike(const Entry& a, const Entry& b) {
  const auto not_finite = [](const Entry& e) {
    return e.verdict.symptom == Symptom::Nan || e.verdict.symptom == Symptom::Infinite;
  };
  const auto has_hard_values = [](const Entry& e) {
    const auto operands = e.test->args.operands();
    return std::any_of(operands.begin(), operands.end(), [](const auto& o) {
      return any_value(o.second, [](double v) { return !(std::abs(v) < 100); });
    });
  };
  return not_finite(a) == not_finite(b) || has_hard_values(a) || has_hard_values(b);
}

int64_t longest_of(const Case& c) {
  int64_t longest = 0;
  for (const auto& operand : c.args.operands()) {
    for (const int64_t size : operand.second.shape()) longest = std::max(longest, size);
  }
  return longest;
}

Case in_dtype(Case c, DType dtype) {
  c.args = c.inputs().map_operands([&, own = c.dtype()](const std::string&, const Tensor& t) {
    if (t.dtype() != own) return t;
    return (t.fill() != nullptr ? Tensor(dtype, t.shape(), *t.fill()) : t.converted(dtype))
        .with_layout(t.layout().strides, t.layout().offset);
  });
  return c;
}

}  // namespace

std::vector<size_t> take_unexplained(Problem& problem, const Evidence& evidence,
                                     const std::function<bool(const Case&)>& passes) {
  const Case& example = *problem.example.test;
  const Traits needed = traits_of(example);
  // A bug of one half type shows at other sizes and values in the other, so only a wider or narrower type counts.
  std::map<DType, bool> spared;
  const auto is_spared = [&](DType dtype) {
    if (is_program(example)) return false;
    if (!is_float(dtype) || !is_float(example.dtype()) || size_of(dtype) == size_of(example.dtype())) return false;
    if (problem.example.verdict.symptom == Symptom::SlightlyOff || example.args.operands().empty()) return false;
    if (!spared.contains(dtype)) spared[dtype] = passes(in_dtype(example, dtype));
    return spared[dtype];
  };
  std::vector<size_t> others;
  std::erase_if(problem.entries, [&](size_t index) {
    const Entry& entry = evidence.entries[index];
    if (!entry.test || entry.id == problem.example.id) return false;
    const Traits own = traits_of(*entry.test);
    const bool too_small = !is_program(example) && longest_of(example) > kSmall &&
                           entry.test->args.elements() < static_cast<double>(longest_of(example));
    if (std::includes(own.begin(), own.end(), needed.begin(), needed.end()) && !too_small &&
        looks_alike(problem.example, entry) && !is_spared(entry.test->dtype()))
      return false;
    others.push_back(index);
    return true;
  });
  return others;
}

bool have_one_cause(const Entry& a, const Entry& b) {
  if (is_program(*a.test)) return operators_of_program(*a.test) == operators_of_program(*b.test);
  const int64_t shorter = std::max(std::min(longest_of(*a.test), longest_of(*b.test)), kSmall);
  return traits_of(*a.test) == traits_of(*b.test) && looks_alike(a, b) &&
         std::max(longest_of(*a.test), longest_of(*b.test)) <= 2 * shorter;
}

}  // namespace opcheck
