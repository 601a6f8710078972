// `opcheck smoke`
#include <memory>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/route_flags.hpp"
#include "cli/run_flags.hpp"
#include "session/session.hpp"

namespace opcheck::cli {

Action define_smoke(Parser& parser) {
  struct Flags {
    CaseFlags cases;
    RouteFlags routes;
    DeviceFlags devices;
    OutputFlags output;
  };
  auto flags = std::make_shared<Flags>();
  flags->devices.define(parser);
  flags->cases.define(parser, false);
  flags->routes.define(parser, false);
  flags->output.define(parser);
  return [flags](const std::vector<std::string>& typed) {
    RunOptions options = flags->devices.options(typed);
    flags->routes.prepare(options, flags->cases);
    flags->cases.quick = true;
    Selection selection = flags->cases.selection(options.seed);
    selection.with_pytorch = options.worker.will_estimate = options.uses_pytorch();
    std::vector<Case> cases = selection.builtin(select_operators({}, selection.with_pytorch));
    flags->routes.add_programs(selection, cases);
    flags->cases.require_some(cases);
    flags->output.prepare();
    options.accepts_known = flags->output.accepts_builtin_faults();
    Session session(std::move(options));
    session.note_not_covered("size boundaries and model shapes: 'opcheck suite' runs them");
    session.note_not_covered("faults that come rarely or under load: 'opcheck soak' looks for them");
    if (flags->cases.globs.empty()) session.compile_ahead();
    session.run_probes_and_cases(flags->routes.for_builtin(std::move(cases), Tier::Quick, session), false);
    return flags->output.deliver(session.finish());
  };
}

}  // namespace opcheck::cli
