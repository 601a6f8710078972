// `opcheck run FILE...`
#include <memory>

#include "cases/catalogue_call.hpp"
#include "cli/commands.hpp"
#include "cli/logs.hpp"
#include "cli/output.hpp"
#include "cli/route_flags.hpp"
#include "cli/run_flags.hpp"
#include "session/session.hpp"
#include "support/log.hpp"

namespace opcheck::cli {

Action define_run(Parser& parser) {
  struct Flags {
    std::vector<std::string> files;
    CaseFlags cases;
    RouteFlags routes;
    DeviceFlags devices;
    OutputFlags output;
  };
  auto flags = std::make_shared<Flags>();
  parser.arguments("FILE", flags->files, 1, Parser::kMany,
                   "Case files, reports, or logs of MIOpen, rocBLAS or hipBLASLt; - is standard input");
  flags->devices.define(parser);
  flags->devices.define_solvers(parser);
  flags->cases.define(parser, false);
  flags->routes.define(parser, true);
  flags->output.define(parser);
  return [flags](const std::vector<std::string>& typed) {
    RunOptions options = flags->devices.options(typed);
    flags->routes.prepare(options, flags->cases);
    const Selection selection = flags->cases.selection(options.seed);
    auto [cases, has_log, gaps] = read_files_and_logs(flags->files, options.seed);
    const auto in_torch = [](const DeviceSpec& device) { return device.backend == Backend::Torch; };
    if (has_log && std::none_of(options.devices.begin(), options.devices.end(), in_torch)) {
      gaps.emplace_back("MIOpen and hipBLASLt themselves, which only --device torch:cuda reaches");
      logging::warn("this run does not check " + gaps.back());
    }
    if (cases.empty()) logging::warn("there are no cases in the input; of a report, only the failing ones are run");
    std::erase_if(cases, [&](const Case& c) { return !selection.takes(c); });
    flags->cases.require_some(cases);
    flags->output.prepare(flags->files);
    options.worker.will_estimate = std::ranges::any_of(cases, needs_oracle);
    Session session(std::move(options));
    session.bind(cases);
    session.note_not_covered("the built-in cases: 'opcheck suite' runs them");
    for (const std::string& gap : gaps) session.note_not_covered(gap);
    flags->routes.start(session);
    session.run_cases(flags->routes.for_given(std::move(cases)));
    return flags->output.deliver(session.finish());
  };
}

}  // namespace opcheck::cli
