#include "session/session.hpp"

#include <ctime>

#include "backends/torch/bridge.hpp"
#include "diagnose/ladder.hpp"
#include "ops/engine/operator.hpp"
#include "run/precompile.hpp"
#include "support/parallel.hpp"

#include "cases/catalogue_call.hpp"
#include "cases/complaints.hpp"
#include "cases/registered_args.hpp"
#include "diagnose/known_faults.hpp"
#include "report/private_text.hpp"
#include "report/words.hpp"
#include "routes/user_route.hpp"
#include "session/solvers.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/memory.hpp"

namespace opcheck {
namespace {

constexpr double kCollectEnvTimeout = 30;
constexpr size_t kLongestEnvironment = 20000;
constexpr size_t kPassesKept = 20000;

bool may_use_cuda(const std::vector<DeviceSpec>& devices) {
  return devices.empty() || std::any_of(devices.begin(), devices.end(), [](const DeviceSpec& d) {
           return d.backend == Backend::Auto || d.backend == Backend::Cuda || d.torch_device.starts_with("cuda");
         });
}

bool fit_together(const std::vector<Case>& cases) {
  return std::ranges::all_of(cases,
                             [](const Case& c) { return c.is_built_in ? c.tier != Tier::Large : c.work() <= 0x1p24; });
}

/// A GPU gets one process. On the host most cases are too small for threads, so there is one for each core. A fault
/// that is planted in the emulator must meet the same launches in every run, and so it gets one too.
int processes_for(const WorkerConfig& config, const Pace& pace) {
  constexpr int64_t kMost = 8;
  constexpr int64_t kEmulatedEach = 64;
  constexpr int64_t kEstimatedEach = 128;  // that pay for importing PyTorch into a device's process and an oracle's
  constexpr int64_t kCallsEach = 1536;     // likewise, without the oracle
  constexpr int64_t kBytesEach = int64_t{3} << 30;
  if (!pace.fit_together || !config.inject.empty()) return 1;
  int64_t wanted = 1;
  if (config.device.backend == Backend::Emu) wanted = pace.load.tasks / kEmulatedEach;
  if (config.device.torch_device.starts_with("cpu"))
    wanted = std::min(std::max(pace.estimated / kEstimatedEach, pace.load.tasks / kCallsEach),
                      available_host_memory() / kBytesEach);
  return static_cast<int>(std::clamp<int64_t>(wanted, 1, std::min<int64_t>(thread_count(), kMost)));
}

/// A user's function may return early from an empty input, and decline all others.
bool shows_nothing(const Task& task) {
  if (!task.test || !task.test->context.function) return false;
  return std::ranges::any_of(task.test->args.operands(),
                             [](const auto& operand) { return operand.second.count() == 0; });
}

bool is_in_pytorch(const Worker& worker) { return worker.config().device.backend == Backend::Torch; }

/// Empty if the process that set collect_env going is gone, or if that failed.
std::string environment_from(Worker& worker) {
  if (!worker.has_process() || worker.given_up()) return "";
  const std::optional<Outcome> outcome = worker.run({.question = R"({"kind": "environment"})"});
  return !outcome || outcome->answer.empty() ? "" : Json::parse(outcome->answer).value("text", "");
}

DeviceRecord record_of(const Worker& worker, bool required) {
  return {worker.config().device, required, worker.ever_started(), worker.given_up(), worker.facts()};
}

}  // namespace

Session::Session(RunOptions options)
    : options_(std::move(options)),
      survey_(options_.system_root, options_.worker.runtime_path, may_use_cuda(options_.devices)) {
  report_.run.command = options_.command;
  report_.run.started = utc_text(std::time(nullptr));
  report_.run.seed = options_.seed;
  report_.run.label = options_.label;
  report_.evidence.strict = options_.strict;
  report_.evidence.expected_gpus = options_.expected_gpus;
  for (const DeviceSpec& spec : options_.devices) {
    if (spec.backend == Backend::Auto) {
      add_all({DeviceSpec::parse("rocm:all"), DeviceSpec::parse("cuda:all")}, false);
    } else if (spec.index == DeviceSpec::kAll) {
      add_all({spec}, true);
    } else {
      add_device(spec);
    }
  }
}

WorkerConfig Session::config_for(const DeviceSpec& spec) const {
  WorkerConfig config = options_.worker;
  config.device = spec;
  config.collects_environment = std::ranges::none_of(workers_, is_in_pytorch);
  return config;
}

void Session::add_device(const DeviceSpec& spec) {
  const auto same = [&](const Worker& worker) { return worker.config().device.name() == spec.name(); };
  if (std::none_of(workers_.begin(), workers_.end(), same)) workers_.emplace_back(config_for(spec));
}

void Session::add_all(const std::vector<DeviceSpec>& specs, bool required) {
  std::deque<Worker> listers;
  std::vector<Feed> feeds;
  for (const DeviceSpec& spec : specs)
    feeds.push_back({&listers.emplace_back(config_for(spec)), source_of(std::vector<Task>()), {}});
  drive(std::move(feeds));
  for (const Worker& lister : listers) {
    DeviceSpec spec = lister.config().device;
    if (!lister.ever_started()) report_.evidence.devices.push_back(record_of(lister, required));
    const size_t count = lister.ever_started() ? lister.facts().runtime.devices.size() : 0;
    for (spec.index = 0; spec.index < static_cast<int>(count); ++spec.index) add_device(spec);
  }
}

void Session::run(const std::function<TaskSource(const DeviceSpec&)>& tasks, const Pace& pace) {
  Progress progress(pace.load, pace.seconds);
  if (pace.seconds > 0) report_.run.timed = true;
  Evidence& evidence = report_.evidence;
  // By device and by the task's number, so that their order does not depend on timing.
  std::map<std::pair<size_t, int64_t>, Entry> entries;
  const auto record = [&](size_t lane, const Task& task, Verdict verdict) {
    // An exception of the user's function costs no new process, and the cases that follow tell when it comes.
    if (verdict.symptom != Symptom::ValidInputRefused || verdict.status != Status::Error)
      errors_[workers_[lane].config().device.name()].count(task, verdict);
    Entry entry = Entry::of(task, workers_[lane].config().device.name(), std::move(verdict));
    if (pace.review) pace.review(entry);
    if (entry.verdict.status != Status::Pass) entry.test = task.test;
    if (task.test && find_route(task.route)->contrasts_with_passes && entry.verdict.status == Status::Pass &&
        evidence.kept_passes.size() < kPassesKept)
      evidence.kept_passes.push_back(*task.test);
    if (entry.verdict.exercised && !shows_nothing(task)) exercised_.insert(entry.device);
    logging::debug(fmt::format("{} {} [{}]: {}", entry.device, entry.id, entry.route, name_of(entry.verdict.status)));
    progress.count(task, evidence.fails(entry));
    if (pace.list_passes || entry.verdict.status != Status::Pass) {
      entries.emplace(std::pair(lane, task.number), std::move(entry));
    } else {
      ++evidence.unlisted[entry.count_key()];
    }
  };
  std::vector<Feed> feeds;
  std::deque<Worker> helpers;
  for (size_t lane = 0; lane < workers_.size(); ++lane) {
    WorkerConfig config = workers_[lane].config();
    config.collects_environment = false;
    const RepeatedErrors& errors = errors_[config.device.name()];
    // A run that goes by the clock ends with the device, and does not count what it passes over.
    const TaskSource source = [&errors, timed = pace.seconds > 0, next = tasks(config.device)] {
      std::optional<Task> task = next();
      for (int passed = 0; timed && task && errors.skip(*task); ++passed)
        task = errors.given_up() || passed == 1000 ? std::nullopt : next();
      return task;
    };
    const TaskSource shared = numbered(source);
    for (int process = 0, count = processes_for(config, pace); process < count; ++process) {
      feeds.push_back({process == 0 ? &workers_[lane] : &helpers.emplace_back(config), shared,
                       [&, lane](const Task& task, Outcome outcome) { record(lane, task, std::move(outcome.verdict)); },
                       pace.seconds > 0 || process > 0, [&errors](const Task& task) { return errors.skip(task); }});
    }
  }
  drive(std::move(feeds), [&] {
    progress.show(workers_);
    start_compilers();
  });
  for (const Worker& helper : helpers) {
    const std::string device = helper.config().device.name();
    const auto goes_on = [&](const Worker& w) { return w.config().device.name() == device && !w.given_up(); };
    if (helper.given_up() && std::ranges::any_of(workers_, goes_on))
      logging::warn(fmt::format("{} went on without one of its processes: {}", device, helper.given_up().what));
  }
  evidence.entries.reserve(evidence.entries.size() + entries.size());
  for (auto& [place, entry] : entries) evidence.entries.push_back(std::move(entry));
}

void Session::start_compilers() {
  constexpr int kMostCompilers = 8;
  for (const Worker& worker : workers_) {
    const DeviceSpec& device = worker.config().device;
    if (!compile_ahead_ || !device.is_gpu_runtime() || !worker.ever_started()) continue;
    if (worker.facts().runtime.driver_only) continue;
    const std::string& architecture = worker.facts().runtime.devices.at(device.index).architecture;
    if (!architectures_.insert(architecture).second) continue;
    // Backwards, since the worker itself needs the files roughly in order.
    std::vector<std::string> modules = k::all_modules();
    std::reverse(modules.begin(), modules.end());
    start_compiling({device.backend, worker.config().runtime_path, architecture, std::move(modules), ""},
                    std::min(thread_count() - 1, kMostCompilers), compilers_);
  }
}

Workload Session::workload_of(const std::vector<Case>& cases) const {
  Workload load;
  for (const Worker& worker : workers_) {
    for (const Case& c : cases) {
      for (const std::string& route : routes_for(c, worker.config().device)) load.add(1, weight_of(c, route));
    }
  }
  return load;
}

void Session::bind(std::vector<Case>& cases) {
  const auto worker = std::ranges::find_if(workers_, is_in_pytorch);
  std::map<std::string, Json> answers;
  Complaints complaints;
  for (Case& c : cases) {
    if (worker == workers_.end() || ((c.op != nullptr || c.bound) && c.context.settings.empty())) continue;
    const std::string question = compact(binding_question(c));
    if (!answers.contains(question)) {
      const std::optional<Outcome> outcome = worker->run({.question = question});
      if (!outcome || outcome->answer.empty()) return;  // the run will show what is wrong with the device
      answers[question] = Json::parse(outcome->answer);
    }
    complaints.attempt([&] { opcheck::bind(c, answers[question]); },
                       [&] { return fmt::format("case {}: ", quote(c.id)); });
  }
  complaints.raise();
}

bool Session::load(UserFunction& function) {
  report_.run.function = function.text();
  const auto worker = std::ranges::find_if(workers_, is_in_pytorch);
  const std::optional<Outcome> outcome = worker->run({.question = load_question(function)});
  if (!outcome || !worker->ever_started()) return false;  // the run will show what is wrong with the device
  return take_load_answer(function, outcome->answer, outcome->verdict.reason);
}

void Session::add_watched(WorkerConfig config, DeviceRecord record) {
  workers_.emplace_back(std::move(config), record.facts);
  report_.evidence.devices.push_back(std::move(record));
}

void Session::run_cases(const std::vector<Case>& cases) {
  const bool needs_are_known = report_.run.function.empty();  // a user's module may load anything
  run([&](const DeviceSpec& device) { return source_of(cases, device); },
      {.load = workload_of(cases),
       .fit_together = needs_are_known && fit_together(cases),
       .estimated = std::ranges::count_if(cases, needs_oracle)});
  for (Worker& worker : workers_) {
    if (!options_.solvers || !worker.facts().torch || worker.given_up() || interrupt_signal() != 0) continue;
    for (std::string& gap : run_each_algorithm(cases, worker, report_.evidence)) note_not_covered(std::move(gap));
  }
}

void Session::run_probes_and_cases(const std::vector<Case>& cases, bool large) {
  const auto both = [&](const DeviceSpec& device) -> TaskSource {
    return [probes = source_of(probe_tasks(device, large)), rest = source_of(cases, device)] {
      std::optional<Task> task = probes();
      return task ? task : rest();
    };
  };
  Workload load = workload_of(cases);
  for (const Worker& worker : workers_) load.add(probe_tasks(worker.config().device, large).size(), 0);
  run(both, {.load = load,
             .fit_together = !large && fit_together(cases),
             .estimated = std::ranges::count_if(cases, needs_oracle)});
  std::vector<DeviceSpec> sound;
  for (const Worker& worker : workers_) {
    const DeviceSpec& device = worker.config().device;
    const auto broke = [&](const Entry& e) { return e.device == device.name() && is_wrong(e.verdict.status); };
    const std::vector<Entry>& entries = report_.evidence.entries;
    if (worker.ever_started() && std::none_of(entries.begin(), entries.end(), broke)) sound.push_back(device);
  }
  // One process at a time: a GPU in exclusive mode takes no second one.
  for (const DeviceSpec& turn : sound) {
    const std::vector<Task> tasks = peer_probe_tasks(turn, sound);
    if (tasks.empty()) continue;
    for (Worker& worker : workers_) worker.stop();
    run([&](const DeviceSpec& device) { return source_of(device.name() == turn.name() ? tasks : std::vector<Task>()); },
        {});
  }
}

Report Session::finish(bool with_checklist) {
  Evidence& evidence = report_.evidence;
  const bool failed =
      std::any_of(evidence.entries.begin(), evidence.entries.end(), [&](const Entry& e) { return evidence.fails(e); });
  const auto in_pytorch = std::ranges::find_if(workers_, is_in_pytorch);
  const auto has_torch = [](const Worker& worker) { return worker.facts().torch.has_value(); };
  std::optional<Isolated> collect_env;
  if (std::ranges::any_of(workers_, has_torch) && (failed || !evidence.watch)) {
    if (const std::string text = environment_from(*in_pytorch); !text.empty()) {
      evidence.collect_env = Fact::of(shorten(trim(text), kLongestEnvironment));
    } else {
      collect_env.emplace(torch::collect_env_command(in_pytorch->config().python), kCollectEnvTimeout);
    }
  }
  for (const Worker& worker : workers_) {
    if (const auto& torch = worker.facts().torch)
      mark_known_faults(evidence, worker.config().device.name(), torch->version);
  }
  const bool has_news = std::ranges::any_of(evidence.entries, [&](const Entry& e) {
    return evidence.fails(e) && (e.known == nullptr || !options_.accepts_known);
  });
  investigate(evidence, workers_, has_news ? options_.investigation : 0);
  withhold_quoted_values(evidence);
  for (Worker& worker : workers_) {
    worker.stop();
    if (evidence.watch) continue;  // its records are of the program's own processes
    evidence.devices.push_back(record_of(worker, true));
    if (const Obstacle& errors = errors_[worker.config().device.name()].given_up())
      evidence.devices.back().problem = errors;
    evidence.devices.back().exercised = exercised_.contains(worker.config().device.name());
  }
  if (collect_env) {
    const Isolated::Result result = collect_env->finish();
    evidence.collect_env = result.failure.empty() ? Fact::of(shorten(trim(result.output), kLongestEnvironment))
                                                  : Fact::unknown("collect_env " + result.failure);
  }
  evidence.machine = survey_.finish();
  Diagnosis diagnosis = diagnose(evidence);
  report_.findings = std::move(diagnosis.findings);
  if (with_checklist) report_.checks = std::move(diagnosis.checks);
  report_.run.signal = interrupt_signal();
  report_.run.seconds = seconds_since(start_);
  return std::move(report_);
}

}  // namespace opcheck
