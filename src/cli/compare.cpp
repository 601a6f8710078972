// `opcheck compare OLD NEW`
#include <unistd.h>

#include <memory>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/run_flags.hpp"
#include "report/compare/comparison.hpp"
#include "report/forms/console.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"
#include "watch/traces.hpp"

namespace opcheck::cli {
namespace {

int compare_two_traces(const std::vector<std::string>& paths, const std::string& python, const std::string& json) {
  std::ranges::for_each(paths, watch::require_trace);
  const Json reply = watch::compare_traces(interpreter(python), paths[0], paths[1], nullptr);
  Json whole{{"divergence", nullptr}};
  whole.update(reply);
  if (!json.empty()) write_output(json, pretty(whole));
  const stored::Against against{reply.at("status"), reply.at("headline"), reply.at("lines"), reply.at("table"), {}};
  if (json != "-") print(console_comparison(against, {.colour = logging::wants_colour(STDOUT_FILENO)}));
  return static_cast<int>(against.status);
}

}  // namespace

Action define_compare(Parser& parser) {
  struct Flags {
    std::vector<std::string> reports;
    std::vector<std::string> known;
    std::string json;
    std::string python;
    bool verbose = false;
  };
  auto flags = std::make_shared<Flags>();
  parser.arguments("REPORTS", flags->reports, 2, 2, "The old report or trace, then the new one");
  parser.option("--known", "FILE", flags->known, kKnownHelp);
  parser.option("--json", "PATH", flags->json, "Also write the changes as JSON; - is standard output");
  parser.option("--python", "PATH", flags->python, "The interpreter that reads traces; it needs no PyTorch");
  parser.flag("-v,--verbose", flags->verbose, "List every change");
  return [flags](const std::vector<std::string>& /*typed*/) {
    for (const auto* inputs : {&flags->reports, &flags->known})
      require_replaceable("--json", flags->json, Content::Comparison, *inputs);
    ignore_write_signals();
    if (std::ranges::any_of(flags->reports, watch::is_trace)) {
      if (!flags->known.empty()) throw UsageError("--known is for reports, and these are traces");
      return compare_two_traces(flags->reports, flags->python, flags->json);
    }
    const stored::Report before = stored::read_report(flags->reports[0]);
    const stored::Report after = stored::read_report(flags->reports[1]);
    const Comparison comparison = compare_reports(&before, after, read_known(flags->known));
    if (!flags->json.empty()) write_output(flags->json, pretty(comparison_json(comparison)));
    if (flags->json != "-") print(comparison_text(comparison, flags->verbose));
    log_warnings(comparison);
    // Two runs that checked nothing do not differ, and are no reason to go ahead either.
    return comparison.is_regression() ? 1 : comparison.incomplete ? 3 : 0;
  };
}

}  // namespace opcheck::cli
