// `opcheck list [OP...]`
#include <map>
#include <memory>

#include "cases/case_file.hpp"
#include "cases/operator_names.hpp"
#include "cases/pytorch/covering_cases.hpp"
#include "cli/commands.hpp"
#include "cli/logs.hpp"
#include "cli/output.hpp"
#include "cli/run_flags.hpp"
#include "ops/engine/operator.hpp"
#include "support/files.hpp"

namespace opcheck::cli {
namespace {

std::string dtypes_text(const Operator& op) {
  if (op.dtypes == floats()) return "float";
  if (op.dtypes == floats_and_integers()) return "float, int";
  if (op.dtypes == all_dtypes()) return "float, int, bool";
  std::vector<std::string> names;
  for (const DType dtype : op.dtypes) names.emplace_back(name_of(dtype));
  return join(names, ", ");
}

std::string modes_text(const Operator& op) {
  std::vector<std::string> names;
  for (const Mode mode : op.modes) names.emplace_back(name_of(mode));
  return join(names, ", ");
}

std::map<std::string, Operators> by_family(const Operators& operators) {
  std::map<std::string, Operators> families;
  for (const Operator* op : operators) families[op->family].push_back(op);
  return families;
}

std::string catalogue(const Operators& operators) {
  std::string text;
  for (const auto& [family, members] : by_family(operators)) {
    text += fmt::format("{}{} ({})\n", text.empty() ? "" : "\n", family, members.size());
    for (const Operator* op : members)
      text += fmt::format("  {}: {}{}\n", op->signature(), dtypes_text(*op),
                          op->needs_pytorch() ? " (torch: devices only)" : "");
  }
  return text;
}

std::string markdown_catalogue(const Operators& operators) {
  std::string text;
  for (const auto& [family, members] : by_family(operators)) {
    text += fmt::format("\n## {} ({})\n\n| operator | dtypes | `imprecise` modes |\n| --- | --- | --- |\n", family,
                        members.size());
    for (const Operator* op : members)
      text += fmt::format("| `{}`{} | {} | {} |\n", op->signature(), op->needs_pytorch() ? " †" : "", dtypes_text(*op),
                          modes_text(*op));
  }
  return text;
}

std::string details(const Operator& op, const std::vector<Case>& cases) {
  std::vector<std::string> routes;
  for (const Route& route : op.routes) routes.push_back(route.name);
  routes.emplace_back(kTorchRoute);
  std::string text =
      fmt::format("{}\n  family: {}\n  dtypes: {}\n  routes: {}\n{}  cases:\n", op.signature(), op.family,
                  dtypes_text(op), join(routes, ", "),
                  op.modes.empty() ? "" : fmt::format("  modes that can make it imprecise: {}\n", modes_text(op)));
  for (const Case& c : cases) {
    constexpr std::array kTiers{"quick", "standard", "large"};
    if (!c.id.starts_with(op.name + "/")) continue;
    text += fmt::format("    {}  [{}{}]  {}{}\n", c.id, kTiers.at(static_cast<size_t>(c.tier)),
                        c.expect_error ? ", refused" : "", c.args.describe(), c.link.empty() ? "" : "  " + c.link);
  }
  return text;
}

std::string coverage_text(const Operator& op, Tier tier) {
  const Covered covered = covering_cases(op, tier);
  std::string text = fmt::format("{}: {}\n", op.name, plural(std::ssize(covered.cases), "case"));
  for (const Factor& factor : covered.factors)
    text += fmt::format("  {}: {}\n", factor.name, join(factor.levels, ", "));
  const auto add = [&](const char* tuples, CoveringArray::Count count) {
    text += fmt::format("  {} {} of these levels are covered; no valid call within the size limit was found for {}\n",
                        count.held, tuples, count.unmade);
  };
  add("pairs", covered.pairs);
  if (tier != Tier::Quick) add("triples", covered.triples);
  return text;
}

/// An operator's name wins over a file's.
bool names_file(const std::string& word) {
  return word == "-" || (operators_meant_by(word).empty() && !is_directory(word) && path_exists(word)) ||
         word.ends_with(".log");
}

void list_files(const std::vector<std::string>& paths, const CaseFlags& flags, const std::string& json) {
  std::vector<Case> cases = read_files_and_logs(paths, kDefaultSeed).cases;
  std::erase_if(cases, [selection = flags.selection(kDefaultSeed)](const Case& c) { return !selection.takes(c); });
  flags.require_some(cases);
  require_replaceable("--json", json, Content::Cases, paths);
  if (!json.empty()) return write_output(json, write_case_file(cases));
  for (const Case& c : cases) print(printable(fmt::format("{}  {}", c.id, c.args.describe())) + "\n");
}

}  // namespace

Action define_list(Parser& parser) {
  struct Flags {
    std::vector<std::string> operators;
    CaseFlags cases;
    std::string device;
    std::string json;
    bool markdown = false;
    bool coverage = false;
  };
  auto flags = std::make_shared<Flags>();
  parser.arguments("OP", flags->operators, 0, Parser::kMany,
                   "Operators to show in full: names or globs. Or logs and case files");
  flags->cases.define(parser);
  parser.option("-d,--device", "DEVICE", flags->device,
                "Show the cases that this device runs; torch: devices have more");
  parser.option("--json,-o,--output", "PATH", flags->json, "Write the cases as a case file; - is standard output");
  parser.flag("--markdown", flags->markdown, "Show the operators as Markdown tables");
  parser.flag("--coverage", flags->coverage, "Show the factors whose pairs or triples a tier covers on torch: devices");
  return [flags](const std::vector<std::string>& /*typed*/) {
    if (std::any_of(flags->operators.begin(), flags->operators.end(), names_file)) {
      list_files(flags->operators, flags->cases, flags->json);
      return 0;
    }
    Selection selection = flags->cases.selection(kDefaultSeed);
    if (flags->coverage) {
      if (flags->markdown || !flags->json.empty() || !selection.dtypes.empty() || !selection.globs.empty())
        throw UsageError("--coverage is of a whole tier, and goes with no --markdown, --json, --dtype or --case");
      for (const Operator* op : select_operators(flags->operators, true)) print(coverage_text(*op, selection.tier));
      return 0;
    }
    selection.with_pytorch = !flags->device.empty() && DeviceSpec::parse(flags->device).backend == Backend::Torch;
    const bool overview = flags->markdown || (flags->operators.empty() && flags->json.empty());
    const Operators operators = select_operators(flags->operators, selection.with_pytorch || overview);
    if (overview) {
      print(flags->markdown ? markdown_catalogue(operators) : catalogue(operators));
      return 0;
    }
    const std::vector<Case> cases = selection.builtin(operators);
    flags->cases.require_some(cases);
    if (!flags->json.empty()) {
      require_replaceable("--json", flags->json, Content::Cases);
      write_output(flags->json, write_case_file(cases));
      return 0;
    }
    for (const Operator* op : operators) print(details(*op, cases));
    return 0;
  };
}

}  // namespace opcheck::cli
