#include "routes/judging.hpp"

#include "routes/python_call.hpp"

namespace opcheck {
namespace {

Platform platform_for(const Case& c, const RouteRunner& route) {
  Platform platform = route.platform();
  for (const Setting& setting : c.context.settings)
    platform.settings["torch.backends." + setting.name] = torch::setting_value_source(setting);
  return platform;
}

/// The coarsest float that the call computes with. float8 is only stored.
DType coarsest_float(const Case& c, const Outputs& outputs) {
  DType coarsest = DType::Int64;
  const auto meet = [&](DType dtype) {
    const DType part = size_of(dtype) == 1 && is_float(dtype) ? DType::Float32 : part_of(dtype);
    if (is_float(part) && info(part).digits < info(coarsest).digits) coarsest = part;
  };
  for (const auto& operand : c.args.operands()) meet(operand.second.dtype());
  for (const Output& output : outputs) meet(output.dtype);
  return coarsest;
}

Verdict by_estimate(const Case& c, const Outputs& outputs, std::vector<std::string> others, const RouteRunner& route,
                    JudgeOptions options) {
  const DType data = coarsest_float(c, outputs);
  const Platform platform = platform_for(c, route);
  const Computation computation = computation_of(c);
  // Gradients are added up by atomics also where the call itself has none.
  options.modes = c.context.grad ? granted_modes(platform, Computation::AtomicSum, data) : Modes();
  // A product's gradients are products, and so need the same evidence as it does.
  if (computation == Computation::Product || computation == Computation::Attention)
    options.modes.erase(Mode::HalfAccumulation);
  options.modes.merge(granted_modes(platform, computation, data));
  try {
    return judge_estimated(route.estimates_of(c, outputs, others), outputs, data, options);
  } catch (const Skipped& skipped) {
    if (skipped.cause != Cause::NotCovered || !c.expect_outputs || !others.empty()) throw;
  }
  const auto recorded = [&](const Modes& modes) {
    return modes.empty() ? recorded_estimates(*c.expect_outputs, outputs) : Estimates();
  };
  Verdict verdict = judge_estimated(recorded, outputs, data, options);
  verdict.oracle = OracleKind::Recorded;
  return verdict;
}

/// The worse of the two, with the errors of both.
Verdict combined(Verdict derived, Verdict estimated) {
  const bool estimate_decides = estimated.status > derived.status;
  Verdict& verdict = estimate_decides ? estimated : derived;
  const Verdict& other = estimate_decides ? derived : estimated;
  if (verdict.status == Status::Pass) verdict.oracle = estimated.oracle;
  verdict.worst_error = std::max(verdict.worst_error, other.worst_error);
  verdict.ulp_error = std::max(verdict.ulp_error, other.ulp_error);
  verdict.poison_accepted = verdict.poison_accepted || other.poison_accepted;
  verdict.output_hash = derived.output_hash;
  return verdict;
}

}  // namespace

Verdict judge_outputs(const Case& c, const CatalogueCall* known, const Outputs& outputs, const RouteRunner& route,
                      JudgeOptions options) {
  options.library = route.platform().code != Platform::Code::OwnKernel;
  if (known == nullptr) return by_estimate(c, outputs, {}, route, options);
  OutputSpecs specs = known->specs;
  if (route.estimator() == nullptr) std::erase_if(specs, [](const OutputSpec& spec) { return !spec.updated.empty(); });
  Outputs own;
  std::vector<std::string> labels;
  for (const Output& output : outputs) {
    const bool named =
        std::any_of(specs.begin(), specs.end(), [&](const OutputSpec& spec) { return spec.label == output.label; });
    if (!named && (c.op == nullptr || output.label.ends_with(".grad"))) continue;
    own.push_back(output);
    labels.push_back(output.label);
  }
  options.modes = granted_modes(platform_for(c, route), *known->op, known->args);
  Verdict derived = judge(*known->op, known->args, specs, own, options);
  if (own.size() == outputs.size() || is_wrong(derived.status)) return derived;
  try {
    Verdict verdict = combined(derived, by_estimate(c, outputs, labels, route, options));
    if (c.op == nullptr && verdict.status == Status::Pass)
      verdict.oracle = OracleKind::Derived;  // as its main result is
    return verdict;
  } catch (const Skipped& skipped) {
    // What is left of a registered call may be nothing but workspaces.
    if (skipped.cause != Cause::NotCovered || c.context.grad) throw;
    return derived;
  }
}

Verdict judge_recorded(const Case& c, const CatalogueCall* known, const Outputs& outputs, const RouteRunner& route) {
  Outputs recorded;
  for (const Tensor& tensor : *c.expect_outputs) {
    recorded.push_back(
        Output::of(tensor, recorded.size() < outputs.size() ? outputs[recorded.size()].label : "result[more]"));
  }
  if (recorded.size() > outputs.size() && c.op == nullptr && route.estimator() == nullptr)
    recorded.resize(outputs.size());
  if (recorded.size() > outputs.size()) {
    return Verdict::of(Status::Fail, Symptom::WrongShape,
                       fmt::format("there are {} outputs and should be {}", recorded.size(), outputs.size()));
  }
  // A file need not have the statistics and the gradients.
  for (size_t i = recorded.size(); i < outputs.size() && (c.op == nullptr || !outputs[i].label.starts_with("result"));
       ++i)
    recorded.push_back(outputs[i]);
  return judge_outputs(c, known, recorded, route, {});
}

}  // namespace opcheck
