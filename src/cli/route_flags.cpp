#include "cli/route_flags.hpp"

#include "cases/derived.hpp"
#include "cases/programs/programs.hpp"
#include "cases/user_function.hpp"
#include "ops/engine/operator.hpp"
#include "support/errors.hpp"

namespace opcheck::cli {

void RouteFlags::define(Parser& parser, bool with_call) {
  parser.flag("--compile", compile_, "Also run cases under torch.compile, with gradients and dynamic shapes");
  if (with_call) parser.option("--call", "MODULE:FUNCTION", call_, "Check your own function in place of PyTorch's");
}

void RouteFlags::widen(CaseFlags& cases) const {
  if (!compile_ && call_.empty()) return;
  for (std::string& glob : cases.globs) glob = original_id(glob);
}

void RouteFlags::prepare(RunOptions& options, CaseFlags& cases) {
  if (!compile_ && call_.empty()) return;
  if (call_.size() > 1) throw UsageError("--call: a run checks one function");
  if (compile_ && !call_.empty())
    throw UsageError("--compile and --call contradict each other; put @torch.compile on the function");
  const auto on_torch = std::ranges::count(options.devices, Backend::Torch, &DeviceSpec::backend);
  if (on_torch == 0 || (!compile_ && on_torch < std::ssize(options.devices)))
    throw UsageError(
        fmt::format("{} runs in PyTorch: use --device torch:cuda or torch:cpu", compile_ ? "--compile" : "--call"));
  if (!call_.empty()) function_ = parse_function(call_[0]);
  options.worker.will_estimate = true;
  widen(cases);
}

void RouteFlags::require_one_of(const Operators& operators) const {
  if (function_ && operators.size() > 1)
    throw UsageError(
        "--call: name the one operator that the function computes, as in: opcheck softmax --call my_kernels:softmax");
}

void RouteFlags::start(Session& session) {
  if (!function_) return;
  is_interpreted_ = session.load(*function_);
  session.note_not_covered("invalid inputs, which a function need not refuse, and calls in place or under autocast");
}

std::vector<Case> RouteFlags::for_builtin(std::vector<Case> cases, Tier tier, Session& session) const {
  const auto is_too_large = [&](const Case& c) { return is_interpreted_ && !suits_interpreter(c); };
  if (const size_t large = std::erase_if(cases, is_too_large); large > 0)
    session.note_not_covered(plural(static_cast<int64_t>(large), "case") + " too large for Triton's interpreter");
  if (function_) return user_cases(cases, *function_);
  if (!compile_) return cases;
  std::ranges::move(compiled_cases(cases, tier), std::back_inserter(cases));
  session.note_not_covered(
      "under torch.compile, all but the few programs of each operator that differ most; --case chooses others");
  return cases;
}

void RouteFlags::add_programs(const Selection& selection, std::vector<Case>& cases) const {
  const int64_t packs = !compile_ ? 0 : selection.tier == Tier::Quick ? 3 : 12;
  for (int64_t number = 0; number < packs; ++number) {
    if (Case pack = pack_of_programs(kDefaultSeed, number); selection.takes(pack)) cases.push_back(std::move(pack));
  }
}

std::vector<Case> RouteFlags::for_drawn(const Case& drawn, int64_t number) const {
  if (is_interpreted_ && !suits_interpreter(drawn)) return {};
  if (function_) return user_cases({drawn}, *function_);
  const std::optional<Case> compiled = compile_ ? compiled_case(drawn, number) : std::nullopt;
  return compiled ? std::vector{drawn, *compiled} : std::vector{drawn};
}

std::vector<Case> RouteFlags::for_given(std::vector<Case> cases) const {
  std::vector<Case> compiled;
  for (Case& c : cases) {
    // A file may come from anyone, so it never chooses what is imported.
    if (c.context.function && !function_) {
      throw UsageError(fmt::format("case {} is of the function {}. To import and run that, name it with --call",
                                   quote(c.id), quote(c.context.function->text())));
    }
    if (function_ && c.name() != cases.front().name())
      throw UsageError("--call: the cases are of several operators; choose those of one with --case");
    c.context.function = function_;
    if (function_) c.context.compile.reset();
    if (!compile_ || c.context.compile || c.expect_error) continue;
    compiled.push_back(c);
    compiled.back().context.compile = Shapes::Both;
    compiled.back().id += "/compiled";
  }
  std::ranges::move(compiled, std::back_inserter(cases));
  return cases;
}

}  // namespace opcheck::cli
