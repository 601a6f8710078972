#include "routes/judging.hpp"

#include "routes/python_call.hpp"

namespace opcheck {
namespace {

Platform platform_for(const Case& c, const RouteRunner& route) {
  Platform platform = route.platform();
  for (const Setting& setting : c.context.settings)
    platform.settings["torch.backends." + setting.name] = torch::setting_value_source(setting);
  if (c.ground != Ground::PyTorch)  // Triton's tl.dot takes it by default
    platform.settings["torch.backends.cuda.matmul.allow_tf32"] = "True";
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

Modes modes_of_estimate(const Case& c, DType data, const RouteRunner& route) {
  const Platform platform = platform_for(c, route);
  const Computation computation = computation_of(c);
  // Gradients are added up by atomics also where the call itself has none.
  Modes modes = c.context.grad ? granted_modes(platform, Computation::AtomicSum, data) : Modes();
  // A product's gradients are products, and so need the same evidence as it does.
  if (computation == Computation::Product || computation == Computation::Attention) modes.erase(Mode::HalfAccumulation);
  modes.merge(granted_modes(platform, computation, data));
  return modes;
}

Verdict by_estimate(const Case& c, const Outputs& outputs, std::vector<std::string> others, const RouteRunner& route,
                    JudgeOptions options) {
  const DType data = coarsest_float(c, outputs);
  options.modes = modes_of_estimate(c, data, route);
  try {
    if (c.ground == Ground::CpuKernel && route.platform().hardware == Platform::Hardware::Cpu)
      throw NotCovered("it has no reference but itself; --references gives it one");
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

/// Such as which rows a part has. Only the operator's record can read it.
bool describes_part(const Output& output) { return output.label.starts_with("part: "); }

/// The catalogue judges the outputs that it knows, and an estimate the others. `options` needs no modes.
Verdict judge_outputs(const Case& c, const CatalogueCall* known, const Outputs& outputs, const RouteRunner& route,
                      JudgeOptions options) {
  options.library = route.platform().code != Platform::Code::OwnKernel;
  if (known == nullptr || std::ranges::any_of(outputs, describes_part))
    return by_estimate(c, outputs, {}, route, options);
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
  } catch (const NothingToJudge&) {
    if (c.context.grad) throw;
    return derived;
  } catch (const Skipped& skipped) {
    if (skipped.cause != Cause::NotCovered || c.context.grad || !route.can_repeat()) throw;
    return derived;
  }
}

/// For the outputs in `doubts`, which `verdict` accepts although they are far from the reference. They are right if
/// they have cancelled to noise, and wrong if only an unlikely worst case excuses them. A watched call that is
/// neither has not been judged.
Verdict second_look(const Case& c, const Outputs& outputs, const std::set<std::string>& doubts, Verdict verdict,
                    const RouteRunner& route) {
  std::vector<std::string> others;
  for (const Output& output : outputs) {
    if (!doubts.contains(output.label)) others.push_back(output.label);
  }
  const DType data = coarsest_float(c, outputs);
  const auto by = [&](Limits limits, const Modes& modes) -> std::optional<Verdict> {
    try {
      return judge_estimated(route.estimator()->estimates_of(c, outputs, others, limits), outputs, data,
                             {.library = true, .modes = modes});
    } catch (const NotCovered&) {
      return std::nullopt;
    }
  };
  if (c.name().starts_with("aten::") ||
      (c.ground == Ground::Reference && !route.has_own_estimates())) {  // the oracle's process has no others
    if (const auto noise = by(Limits::Noise, {}); noise && noise->status == Status::Pass) return verdict;
    if (verdict.status == Status::Pass) {
      const auto likely = by(Limits::Likely, modes_of_estimate(c, data, route));
      if (likely && likely->status == Status::Fail) return *likely;
    }
  }
  if (route.can_repeat()) return verdict;
  throw NotCovered(verdict.mode
                       ? "its result is far from the reference, and the precision mode in use is too coarse to "
                         "tell that from a fault"
                       : "on these values, rounding alone could hide a wrong result");
}

/// A watched call counts as judged only if passing shows that it is right. So that one which fails does so again when
/// it is replayed, any registered call of a user's gets the second look. A graph has its own rule.
Verdict judge_warily(const Case& c, const CatalogueCall* known, const Outputs& outputs, const RouteRunner& route,
                     JudgeOptions options) {
  std::set<std::string> doubts;
  const bool is_one_call = !c.context.compile && c.context.graph.empty() && !c.context.function &&
                           (!c.context.grad || c.ground == Ground::Reference);
  if (c.op == nullptr && !c.is_built_in && is_one_call && route.estimator() != nullptr)
    options.in_doubt = [&](const std::string& label) { doubts.insert(label); };
  Verdict verdict = judge_outputs(c, known, outputs, route, options);
  return doubts.empty() || is_wrong(verdict.status) ? verdict : second_look(c, outputs, doubts, verdict, route);
}

/// The case file's own answer, judged as a device's would be. `outputs` are the device's.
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

/// Where the catalogue does not know whether a call is valid, PyTorch's CPU decides.
Verdict judge_refusal(const Case& c, const CatalogueCall* known, const Verdict& refused, const RouteRunner& route) {
  if (c.expect_error) return {};
  const std::vector<std::string> written = c.written_operands();
  for (const auto& [name, tensor] : c.args.operands()) {
    if (std::count(written.begin(), written.end(), name) > 0 &&
        (tensor.layout().has_zero_stride() || tensor.layout().may_overlap()))
      return file_disagrees(fmt::format("the call writes to '{}', whose elements share memory", name));
  }
  if (const std::optional<std::string> why = route.estimator()->refusal_of(c)) {
    if (c.is_built_in || known != nullptr) throw Unsupported("PyTorch refuses this form on the CPU too: " + *why);
    return file_disagrees("PyTorch refuses these arguments: " + *why);
  }
  const bool may_differ =
      route.platform().hardware != Platform::Hardware::Cpu && (known == nullptr || c.op == nullptr || c.context.grad);
  if (may_differ) throw Unsupported(refused.reason);
  return refused;
}

Verdict with_problem(Verdict verdict, const Verdict& problem) {
  // The values still belong in the report: a dropped scatter shows as [0, 0] where [1, 0] is due.
  const bool values_wrong = verdict.status == Status::Fail && verdict.symptom != Symptom::WrongShape;
  verdict.reason = fmt::format("{}{}", problem.reason, values_wrong ? "; " + verdict.reason : "");
  verdict.pattern = values_wrong ? verdict.pattern : problem.pattern;
  verdict.status = problem.status;
  verdict.symptom = problem.symptom;
  verdict.mode.reset();
  return verdict;
}

/// For an operator whose properties take the outputs of a second call.
Tensors outputs_for(const Args& other, Case c, RouteRunner& route, std::byte poison) {
  c.args = other;
  const CatalogueCall known = catalogue_call(c).value();
  const Execution execution = route.execute(c, &known, poison);
  if (execution.problem) throw WrongResult("on a second run: " + execution.problem->reason);
  Tensors outputs;
  for (const Output& output : execution.outputs) outputs.push_back(output.whole());
  return outputs;
}

}  // namespace

Verdict judge_execution(const Case& c, const CatalogueCall* known, const Execution& execution, RouteRunner& route,
                        std::byte poison) {
  const auto& [outputs, problem] = execution;
  const bool refused = problem && problem->symptom == Symptom::ValidInputRefused;
  if (refused && (known == nullptr || !c.is_plain())) return judge_refusal(c, known, *problem, route);
  if (c.expect_error) {
    const std::optional<std::string> why = route.estimator()->refusal_of(c);
    return why ? Verdict::of(Status::Fail, Symptom::InvalidInputAccepted, "an invalid input was accepted: " + *why)
               : file_expects_error(c);
  }
  if (problem && known == nullptr) return *problem;

  JudgeOptions options{.progress = [&](double share) { route.heartbeat().advance(share); }};
  if (route.can_repeat()) options.poison = poison;
  if (route.can_repeat() && !problem && c.is_plain())
    options.rerun = [&](const Args& other) { return outputs_for(other, c, route, poison); };
  if (problem) return with_problem(judge_outputs(c, known, outputs, route, options), *problem);
  Verdict verdict = judge_warily(c, known, outputs, route, options);
  if (!c.expect_outputs || is_wrong(verdict.status)) return verdict;

  verdict.oracle = OracleKind::Recorded;
  Verdict file = judge_recorded(c, known, outputs, route);
  if (file.status == Status::Pass) return verdict;
  // An `imprecise` answer in the file is as little a disagreement as it would be from a device.
  const Verdict disagreement = file_disagrees(file.reason);
  std::tie(file.symptom, file.reason, file.oracle) =
      std::tuple(disagreement.symptom, disagreement.reason, OracleKind::Recorded);
  return file;
}

Verdict file_disagrees(const std::string& how) {
  Verdict verdict = Verdict::of(Status::Fail, Symptom::FileDisagrees,
                                "the case file disagrees with the CPU reference, not the device: " + how);
  verdict.pattern = how;
  return verdict;
}

Verdict file_expects_error(const Case& c) {
  return file_disagrees(fmt::format("it expects an error, but {} takes these arguments", c.name()));
}

void withhold_values(Verdict& verdict) {
  if (verdict.symptom == Symptom::InvalidOutcome)
    verdict.reason = verdict.pattern = "it is none of the results that the operator may give";
  verdict.output_hash.clear();
  if (verdict.mismatches.empty()) return;
  const std::string how = is_of_values(verdict.symptom) ? "" : fmt::format("{}; ", name_of(verdict.symptom));
  verdict.reason =
      fmt::format("{}{}{}", how, output_words(verdict.outputs, verdict.mismatches.front().output), verdict.pattern);
  if (verdict.mode) verdict.reason += fmt::format(". The mode '{}' explains it", name_of(*verdict.mode));
}

}  // namespace opcheck
