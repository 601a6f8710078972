// `opcheck fuzz [OP...]`
#include "cases/fuzz.hpp"

#include <memory>

#include "cases/programs/programs.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/route_flags.hpp"
#include "cli/run_flags.hpp"
#include "cli/values.hpp"
#include "session/session.hpp"

namespace opcheck::cli {
namespace {

/// One device's stream of random cases. The clock starts at the first, so that a slow start of the device costs none.
class FuzzStream {
 public:
  struct Search {
    const Operators& operators;
    const Selection& selection;
    const RouteFlags& routes;
    bool has_programs;
    double seconds;
    int64_t most;
  };

  FuzzStream(const Search& search, DeviceSpec device)
      : search_(search), device_(std::move(device)), factors_(search.operators, search.selection) {}

  std::optional<Task> next() {
    if (!end_) end_ = after(search_.seconds);
    while (tasks_.empty()) {
      if (Clock::now() >= *end_ || made_ == search_.most || interrupt_signal() != 0) return std::nullopt;
      const std::vector<Case> cases = draw();
      made_ += cases.empty() ? 0 : 1;
      add(cases);
    }
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  /// The programs of a pack that has failed run one by one, which tells its faults apart.
  void unpack(const Entry& entry) {
    const auto pack = packs_.find(entry.id);
    if (pack != packs_.end() && is_wrong(entry.verdict.status))
      add(programs_of_pack(search_.selection.seed, pack->second));
  }

 private:
  void add(const std::vector<Case>& cases) {
    for (const TaskSource source = source_of(cases, device_); std::optional<Task> task = source();)
      tasks_.push_back(std::move(*task));
  }

  /// By turns from the recipes, and in PyTorch from programs or factors.
  std::vector<Case> draw() {
    const int64_t number = drawn_ / 2;
    const bool is_second = drawn_++ % 2 == 1;
    const RouteFlags& routes = search_.routes;
    if (!is_second) {
      if (search_.has_programs && number % 4 != 0) return {};  // an operator's case costs as much as a pack
      const std::optional<Case> c = fuzz_case(search_.operators, search_.selection, number);
      return c ? routes.for_drawn(*c, from_recipes_++) : std::vector<Case>();
    }
    if (device_.backend != Backend::Torch) return {};
    if (search_.has_programs) {
      Case pack = pack_of_programs(search_.selection.seed, number);
      std::vector<Case> cases =
          search_.selection.takes(pack) ? std::vector{pack} : programs_of_pack(search_.selection.seed, number);
      std::erase_if(cases, [&](const Case& c) { return !search_.selection.takes(c); });
      if (!cases.empty()) packs_[pack.id] = number;
      return cases;
    }
    const std::optional<Case> c = routes.compiles() || routes.has_function() ? std::nullopt : factors_.draw(number);
    return c ? std::vector{*c} : std::vector<Case>();
  }

  const Search& search_;
  DeviceSpec device_;
  FactorFuzzer factors_;
  std::optional<Clock::time_point> end_;
  int64_t drawn_ = 0;
  int64_t from_recipes_ = 0;
  int64_t made_ = 0;
  std::deque<Task> tasks_;
  std::map<std::string, int64_t> packs_;  // their numbers, by id
};

}  // namespace

Action define_fuzz(Parser& parser) {
  struct Flags {
    std::vector<std::string> operators;
    std::string duration = "60s";
    std::string count;
    CaseFlags cases;
    RouteFlags routes;
    DeviceFlags devices;
    OutputFlags output;
  };
  auto flags = std::make_shared<Flags>();
  parser.arguments("OP", flags->operators, 0, Parser::kMany, "Operators to search: names or globs (default: all)");
  parser.option("--duration", "TIME", flags->duration, "How long to search");
  parser.option("--count", "N", flags->count, "Stop after this many cases, if that comes first");
  flags->devices.define(parser);
  flags->cases.define(parser, false);
  flags->routes.define(parser, true);
  flags->output.define(parser);
  return [flags](const std::vector<std::string>& typed) {
    RunOptions options = flags->devices.options(typed);
    flags->routes.prepare(options, flags->cases);
    const double seconds = seconds_value("--duration", flags->duration);
    const int64_t most = flags->count.empty() ? INT64_MAX : integer_value("--count", flags->count, 1);
    const Operators operators = select_operators(flags->operators, options.uses_pytorch());
    const Selection selection = flags->cases.selection(options.seed);
    flags->cases.require_some(Selection{selection.dtypes, {}, Tier::Quick}.builtin(operators));
    flags->routes.require_one_of(operators);
    flags->output.prepare();
    const FuzzStream::Search search{
        operators, selection, flags->routes, flags->routes.compiles() && flags->operators.empty(), seconds, most};
    // Each step of shrinking a program is a compilation.
    const auto is_given = [](const std::string& word) { return word.starts_with("--investigate"); };
    if (search.has_programs && std::ranges::none_of(typed, is_given))
      options.investigation = std::clamp(seconds, 120.0, 600.0);
    Session session(std::move(options));
    session.note_not_covered("invalid inputs, and tensors of more than 2^21 elements");
    flags->routes.start(session);
    std::map<std::string, FuzzStream> streams;  // by device
    session.run(
        [&](const DeviceSpec& device) -> TaskSource {
          return [&stream = streams.try_emplace(device.name(), search, device).first->second] { return stream.next(); };
        },
        {.seconds = seconds, .list_passes = false, .review = [&](Entry& entry) {
           streams.at(entry.device).unpack(entry);
         }});
    return flags->output.deliver(session.finish());
  };
}

}  // namespace opcheck::cli
