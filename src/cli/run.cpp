// `opcheck run FILE...`
#include <memory>

#include "cases/catalogue_call.hpp"
#include "cli/commands.hpp"
#include "cli/logs.hpp"
#include "cli/output.hpp"
#include "cli/references.hpp"
#include "cli/route_flags.hpp"
#include "cli/run_flags.hpp"
#include "session/session.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"

namespace opcheck::cli {
namespace {

/// Unless the user names a device, a failure is replayed where it was seen. Another route would say nothing of it.
void take_devices_from(const std::vector<Case>& cases, DeviceFlags& flags) {
  if (!flags.devices.empty()) return;
  for (const Case& c : cases) {
    for (const std::string& name : c.devices.empty() ? std::vector<std::string>{"auto"} : c.devices) {
      if (std::ranges::count(flags.devices, name) > 0) continue;
      try {
        DeviceSpec::parse(name);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("case {}: device: {}", quote(c.id), error.what()));
      }
      flags.devices.push_back(name);
    }
  }
}

}  // namespace

Action define_run(Parser& parser) {
  struct Flags {
    std::vector<std::string> files;
    CaseFlags cases;
    RouteFlags routes;
    ReferenceFlags references;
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
  flags->references.define(parser);
  flags->output.define(parser);
  return [flags](const std::vector<std::string>& typed) {
    const uint64_t seed = flags->devices.apply_to_host();
    auto [cases, has_log, gaps] = read_files_and_logs(flags->files, seed);
    if (cases.empty()) logging::warn("there are no cases in the input; of a report, only the failing ones are run");
    flags->routes.widen(flags->cases);
    std::erase_if(cases, [selection = flags->cases.selection(seed)](const Case& c) { return !selection.takes(c); });
    flags->cases.require_some(cases);
    take_devices_from(cases, flags->devices);
    RunOptions options = flags->devices.options(typed);
    flags->routes.prepare(options, flags->cases);
    const auto has_libraries = [](const DeviceSpec& device) { return device.torch_device.starts_with("cuda"); };
    if (std::ranges::any_of(cases, &Case::failed_when_forced) && std::ranges::any_of(options.devices, has_libraries))
      options.solvers = true;
    const auto in_torch = [](const DeviceSpec& device) { return device.backend == Backend::Torch; };
    if (has_log && std::none_of(options.devices.begin(), options.devices.end(), in_torch)) {
      gaps.emplace_back("MIOpen and hipBLASLt themselves, which only --device torch:cuda reaches");
      logging::warn("this run does not check " + gaps.back());
    }
    flags->references.announce();
    std::vector<std::string> inputs = flags->files;
    std::ranges::copy(flags->references.files(), std::back_inserter(inputs));
    flags->output.prepare(std::move(inputs));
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
