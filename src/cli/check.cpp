// `opcheck OP...` and `opcheck suite`: the built-in cases.
#include <memory>

#include "cases/catalogue_call.hpp"
#include "cases/own_shape.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/route_flags.hpp"
#include "cli/run_flags.hpp"
#include "session/opinfo.hpp"
#include "session/session.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"

namespace opcheck::cli {
namespace {

struct CheckFlags {
  std::vector<std::string> operators;
  CaseFlags cases;
  RouteFlags routes;
  OwnShape own;
  bool opinfo = false;
  DeviceFlags devices;
  OutputFlags output;
};

void define_own_shape(Parser& parser, OwnShape& own) {
  parser.heading("Your own call, in place of the built-in cases");
  parser.option("--shape", "[NAME=]SIZES", own.shapes,
                "Of the next tensor, as in 8x4097, or of a named one; repeatable");
  parser.option("--arg", "NAME=VALUE", own.args, "Another argument, as in dim=-1 or stride=2,2; repeatable");
}

ChosenCases chosen_cases(const CheckFlags& flags, const Selection& selection, const std::string& python) {
  if (flags.opinfo) {
    if (!selection.with_pytorch) throw UsageError("--opinfo needs a torch: device, such as --device torch:cuda");
    if (!flags.own.empty() || flags.routes.has_function())
      throw UsageError("--opinfo brings its own functions, shapes and arguments");
    return opinfo_cases(python, flags.operators, selection);
  }
  const Operators operators = select_operators(flags.operators, selection.with_pytorch);
  flags.routes.require_one_of(operators);
  return {flags.own.empty() ? selection.builtin(operators) : own_shape_cases(operators, selection, flags.own), {}};
}

/// Of an operator that only PyTorch has, only the run shows whether it takes the arguments.
void require_valid_call(const std::vector<Entry>& entries) {
  const auto is_refused = [](const Entry& entry) { return entry.verdict.symptom == Symptom::FileDisagrees; };
  const auto refused = std::ranges::find_if(entries, is_refused);
  const auto shows_fault = [&](const Entry& entry) { return is_wrong(entry.verdict.status) && !is_refused(entry); };
  if (refused != entries.end() && std::ranges::none_of(entries, shows_fault))
    throw UsageError(fmt::format("{}: {}", refused->id, refused->verdict.pattern));
}

Action define_check(Parser& parser, bool named) {
  auto flags = std::make_shared<CheckFlags>();
  if (named) parser.arguments("OP", flags->operators, 1, Parser::kMany, "Operators to check: names or globs");
  flags->devices.define(parser);
  flags->devices.define_solvers(parser);
  flags->cases.define(parser);
  flags->routes.define(parser, named);
  if (named) define_own_shape(parser, flags->own);
  parser.flag("--opinfo", flags->opinfo, "Take the cases from the OpInfo database inside your PyTorch");
  flags->output.define(parser);
  return [flags](const std::vector<std::string>& typed) {
    RunOptions options = flags->devices.options(typed);
    flags->routes.prepare(options, flags->cases);
    Selection selection = flags->cases.selection(options.seed);
    selection.with_pytorch = options.uses_pytorch();
    auto [cases, gaps] = chosen_cases(*flags, selection, options.worker.python);
    if (flags->operators.empty() && !flags->opinfo) flags->routes.add_programs(selection, cases);
    flags->cases.require_some(cases);
    options.worker.will_estimate = options.worker.will_estimate || std::ranges::any_of(cases, needs_oracle);
    flags->output.prepare();
    options.accepts_known = flags->output.accepts_builtin_faults();
    Session session(std::move(options));
    for (const std::string& gap : gaps) {
      logging::warn(gap);
      session.note_not_covered(gap);
    }
    if (!flags->own.empty()) {
      flags->output.tell(fmt::format("checking {}({})", cases[0].name(), cases[0].args.describe()));
      session.note_not_covered("the built-in cases, which --shape and --arg replace");
    }
    if (!flags->operators.empty()) session.note_not_covered("other operators: 'opcheck suite' runs them all");
    if (!selection.dtypes.empty() || !selection.globs.empty())
      session.note_not_covered("cases that --dtype or --case left out");
    if (selection.tier == Tier::Quick) session.note_not_covered("size boundaries and model shapes: the standard tier");
    if (selection.tier != Tier::Large) session.note_not_covered("tensors of 2^31 elements and more: --large runs them");
    if (flags->operators.empty() && selection.globs.empty()) session.compile_ahead();
    flags->routes.start(session);
    session.run_cases(flags->routes.for_builtin(std::move(cases), selection.tier, session));
    const Report report = session.finish();
    if (!flags->own.empty()) require_valid_call(report.evidence.entries);
    return flags->output.deliver(report);
  };
}

}  // namespace

Action define_operators(Parser& parser) { return define_check(parser, true); }
Action define_suite(Parser& parser) { return define_check(parser, false); }

}  // namespace opcheck::cli
