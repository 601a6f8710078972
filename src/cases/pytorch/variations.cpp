#include "cases/pytorch/variations.hpp"
#include "cases/catalogue_call.hpp"

namespace opcheck {
namespace {

Tensor refilled(const Tensor& tensor, DType dtype, Fill fill) {
  return Tensor(dtype, tensor.shape(), std::move(fill)).with_layout(tensor.layout().strides, tensor.layout().offset);
}

Fill fill_of(Likeness likeness) {
  if (likeness == Likeness::OneSign) return Fill::uniform(0.125, 0.25);
  if (likeness == Likeness::BelowZero) return Fill::uniform(-120, -112);
  std::vector<Scalar> values{200.0, -150.0};
  for (int step = -63; step < 63; ++step) values.emplace_back((step + 0.3) / 64);
  return Fill::choice(values);
}

/// A window may then hold only padding. It has no maximum to send a gradient to, and PyTorch writes out of bounds.
bool may_pool_nothing(const Case& c) {
  if (c.op->name != "max_pool2d") return false;
  const Tensor& input = c.args.tensor("input");
  return c.args.ints("dilation").front() > input.size(-2) || c.args.ints("dilation").back() > input.size(-1);
}

}  // namespace

bool can_differentiate(const Case& c) {
  return c.op->abilities.has_gradient_in(c.dtype()) && has_moderate_values(c.args) && !may_pool_nothing(c) &&
         (!c.args.has("dtype") || is_float(c.args.dtype("dtype")));
}

bool has_moderate_values(const Args& args) {
  for (const auto& [name, tensor] : args.operands()) {
    if (!is_float(tensor.dtype()) || name == "attn_mask") continue;
    const auto is_moderate = [](const Scalar& value) {
      return value.real() == 0 || (std::abs(value.real()) > 0x1p-7 && std::abs(value.real()) < 0x1p11);
    };
    const Fill* fill = tensor.fill();
    if (fill != nullptr && !std::all_of(fill->values.begin(), fill->values.end(), is_moderate)) return false;
    for (int64_t i = 0; fill == nullptr && i < tensor.count(); ++i) {
      if (!is_moderate(tensor.at(i))) return false;
    }
  }
  return true;
}

bool is_cheap_to_estimate(const Case& c, double most_elements) {
  const int64_t most_groups = is_complex(c.dtype()) ? 8 : 1024;
  // The catalogue does not know the work of a complex convolution, which is at most this.
  if (is_complex(c.dtype()) && c.op->computation == Computation::Convolution &&
      times(c.args.tensor("input").count(), c.args.tensor("weight").count()) > 4 * most_elements)
    return false;
  return c.elements() <= most_elements && work_of(c) <= 64 * most_elements &&
         (!c.args.has("groups") || c.args.integer("groups") <= most_groups);
}

bool fits_in_place(const Case& c) {
  const Tensor& input = c.args.tensor("input");
  const bool broadcasts = c.op->family == "elementwise" || c.op->name == "eq" || c.op->name == "addmm";
  if (input.layout().span() < input.count() || (c.op->name == "abs" && is_complex(input.dtype()))) return false;
  return !broadcasts || c.op->check(c.args)[0].shape == input.shape();
}

Case with_out(Case c, std::optional<Arrangement> arrangement) {
  Tensors targets;
  for (const OutputSpec& spec : c.op->check(c.inputs())) {
    const Tensor target(spec.dtype, spec.shape, Fill::constant(1));
    targets.push_back(arrangement ? arranged(target, *arrangement).value_or(target) : target);
  }
  c.args.set("out", targets.size() == 1 ? Value(targets[0]) : Value(targets));
  return c;
}

Tensor in_dtype(const Tensor& tensor, DType dtype) {
  return tensor.fill() != nullptr ? refilled(tensor, dtype, *tensor.fill()) : tensor.converted(dtype);
}

Case with_float32_weights(Case c) {
  c.args = c.args.map_operands([](const std::string& name, const Tensor& tensor) {
    return name == "input" ? tensor : in_dtype(tensor, DType::Float32);
  });
  return c;
}

std::string_view name_of(Likeness likeness) {
  constexpr std::array kNames{"one-sign", "below-zero", "outliers"};
  return kNames.at(static_cast<size_t>(likeness));
}

std::optional<std::string> free_operand(const Case& c) {
  for (const Param& param : c.op->params) {
    if (param.kind != Kind::Data || !c.args.has(param.name)) continue;
    const Tensor& tensor = c.args.tensor(param.name);
    const Fill* fill = tensor.fill();
    const bool free = fill != nullptr && fill->kind == Fill::Kind::Uniform && fill->values[0].real() < 0;
    return free && is_float(tensor.dtype()) && is_in_catalogue(tensor.dtype()) ? std::optional(param.name)
                                                                               : std::nullopt;
  }
  return std::nullopt;
}

Case with_likeness(Case c, Likeness likeness) {
  const std::string name = free_operand(c).value();
  return with_operand(std::move(c), name, [&](const Tensor& t) { return refilled(t, t.dtype(), fill_of(likeness)); });
}

Case with_operand(Case c, const std::string& name, const std::function<Tensor(const Tensor&)>& change) {
  c.args =
      c.args.map_operands([&](const std::string& operand, const Tensor& t) { return operand == name ? change(t) : t; });
  return c;
}

}  // namespace opcheck
