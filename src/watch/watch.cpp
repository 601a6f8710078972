#include "watch/watch.hpp"

#include <sys/socket.h>

#include <csignal>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "watch/process.hpp"
#include "watch/signal_relay.hpp"
#include "watch/traces.hpp"
#include "watch/unwatched.hpp"

namespace opcheck::watch {
namespace {

constexpr size_t kMostWaitingBytes = size_t{256} << 20U;  // beyond these the program waits for the judge
constexpr size_t kMostWaitingCalls = 2000;
constexpr double kUsersPatience = 5;  // seconds after which a call counts as hung, if the user ends the program in it

class Watch {
 public:
  Watch(const WatchOptions& options, const RunOptions& run, JudgeWorkers& workers)
      : options_(options),
        workers_(workers),
        config_(run.worker),
        ledger_(run.strict),
        hook_(options.hook),
        command_(options.command, hook_) {}

  /// Until the command has ended and its calls are judged, or until the user will wait no longer.
  void run() {
    SignalRelay relay(command_);
    while (true) {
      const bool ended = command_.ending().has_value();
      for (const SignalRelay::Arrival& arrival : relay.advance()) note(arrival, ended);
      if (given_up_) break;
      std::vector<pollfd> descriptors;
      const bool is_read = read_messages(ended, descriptors);
      for (auto& [python, judge] : judges_) judge.advance(descriptors);
      if (ended && is_read && waiting() == 0) break;
      if (Clock::now() >= next_look_) look(ended);
      wait_for(descriptors, after(ended && descriptors.empty() ? 0 : 0.05));
    }
    logging::title("");
    logging::status("");
    judges_.clear();
    if (!options_.again) workers_.clear();
    for (const int signal : received_) {
      const std::optional<Ending>& ending = command_.ending();
      if (signal_ == 0 && ending && (ending->killed_by(signal) || ending->exited_with(128 + signal))) signal_ = signal;
    }
  }

  int signal() const { return signal_; }
  bool was_given_up() const { return given_up_; }

  void hand_over(Session& session) {
    ledger_.record().ending = command_.ending().value_or(Ending{Ending::Way::Killed, SIGKILL});
    const double patience = ctrl_cs_ > 1 ? std::min(kUsersPatience, config_.timeout) : config_.timeout;
    for (Process& process : processes_) process.settle(ledger_.record().ending, signal_ != 0, patience);
    Evidence& evidence = session.evidence();
    collectives_.close();
    add_last_gaps();
    ledger_.close(evidence);
    if (!options_.hook.against.empty() && has_recorded()) compare_with_trace(evidence);
    apply_options(*evidence.watch);
    // Ranks may have one name for different GPUs, so a device is reached as the first rank that went wrong did.
    const int64_t rank = evidence.entries.empty() ? 0 : evidence.entries.front().where->rank.value_or(0);
    std::set<std::string> added;
    for (const bool of_that_rank : {true, false}) {
      for (const Process& process : processes_) {
        if ((process.rank() == rank) != of_that_rank) continue;
        for (auto& [config, record] : process.devices()) {
          if (added.insert(config.device.name()).second) session.add_watched(std::move(config), std::move(record));
        }
      }
    }
    note_gaps(*evidence.watch, session);
  }

 private:
  /// The program decides what a signal means, and may take its time over a checkpoint. Only a person overrules it.
  void note(const SignalRelay::Arrival& arrival, bool ended) {
    received_.insert(arrival.number);
    if (std::ranges::count(kInterrupts, arrival.number) == 0 || was_ignored_at_start(arrival.number)) return;
    if (arrival.from_terminal && arrival.number == SIGINT && ++ctrl_cs_ > 1) {
      command_.send_to_own_group(SIGKILL);
      command_.send(SIGKILL);
      for (Process& process : processes_) process.kill();
      given_up_ = true;
    }
    if (signal_ == 0) std::tie(signal_, interrupted_at_) = std::pair(arrival.number, Clock::now());
    // Only judging is left to end. `timeout` sends its one request twice.
    given_up_ = given_up_ || (ended && seconds_since(interrupted_at_) > 1);
  }

  size_t waiting() const {
    size_t calls = 0;
    for (const auto& [python, judge] : judges_) calls += judge.waiting();
    return calls;
  }

  bool has_room() const {
    size_t bytes = 0;
    for (const auto& [python, judge] : judges_) bytes += judge.waiting_bytes();
    return bytes < kMostWaitingBytes && waiting() < kMostWaitingCalls;
  }

  /// True once every connection is closed.
  bool read_messages(bool ended, std::vector<pollfd>& descriptors) {
    while (Descriptor socket{accept4(hook_.listener(), nullptr, nullptr, SOCK_CLOEXEC)})
      processes_.emplace_back(std::move(socket), hook_.path(), config_, ledger_, collectives_);
    if (!ended) descriptors.push_back({hook_.listener(), POLLIN, 0});
    const Process::Judges judge_for = [this](const WorkerConfig& config) -> JudgeQueue& {
      return judges_.try_emplace(config.python, config, workers_, ledger_).first->second;
    };
    bool all_closed = true;
    for (Process& process : processes_) {
      if (ended) process.leave_running();
      // A bounded number, so that no process keeps the others waiting.
      for (int i = 0; i < 16 && has_room() && process.receive(judge_for);) ++i;
      if (process.connection().socket() < 0) continue;
      all_closed = false;
      if (has_room()) descriptors.push_back({process.connection().socket(), POLLIN, 0});
    }
    return all_closed;
  }

  void look(bool ended) {
    next_look_ = after(0.2);
    if (ended) return logging::status(fmt::format("{}, {} to go", ledger_.progress(), waiting()));
    unwatched_.look();
    logging::title("opcheck: " + ledger_.progress());
    for (Process& process : processes_) {
      const auto [kind, seconds] = process.stuck_call().value_or(std::pair(nullptr, 0));
      if (kind == nullptr || seconds < config_.timeout) continue;
      if (options_.ends_hangs) {
        process.end_hang();
      } else if (told_stuck_.insert(kind).second) {
        logging::warn(fmt::format("{} has not returned for {} s. If it hangs, Ctrl-C twice gives a report", kind->op,
                                  std::lround(seconds)));
      }
    }
  }

  bool has_recorded() const { return !read_file(hook_.path() + "/recording").value_or("").empty(); }

  void compare_with_trace(Evidence& evidence) const {
    WatchRecord& watch = *evidence.watch;
    Json wrong = Json::array();
    for (const Entry& entry : evidence.entries) {
      if (!evidence.fails(entry) || !entry.where) continue;
      wrong.push_back({{"op", entry.op}, {"module", entry.where->module}, {"rank", entry.where->rank.value_or(0)}});
    }
    try {
      const Json reply =
          compare_traces(watch.python, options_.hook.against, hook_.trace(), watch.checked_kinds > 0 ? wrong : Json());
      watch.against = {reply.at("status"), reply.at("headline"), compact(reply)};
      if (watch.against->status == 3) watch.gaps.insert(watch.gaps.begin(), {"--against", watch.against->headline, 0});
    } catch (const UsageError& error) {
      watch.gaps.insert(watch.gaps.begin(), {"--against", error.what(), 0});
    }
  }

  void add_last_gaps() {
    if (!hook_.trace().empty() && !has_recorded()) {
      ledger_.add_gap(options_.hook.record.empty() ? "--against" : "--record",
                      "nothing was recorded, and an earlier trace is as it was", 0);
    }
    if (unwatched_.count() > 0) {
      ledger_.add_gap(kWholeProcess,
                      "it loaded PyTorch without opcheck's hook, which travels in PYTHONPATH. Add to that variable and "
                      "do not replace it, and leave out Python's -I, -E and -S",
                      unwatched_.count());
    }
    for (const std::string& glob : options_.hook.modules) {
      if (!ledger_.has_match(glob)) ledger_.add_gap("--module " + glob, "no module of that name was called", 0);
    }
  }

  void apply_options(WatchRecord& watch) const {
    watch.is_aimed = options_.hook.is_aimed();
    watch.checks_all = options_.hook.all || watch.is_aimed;
    for (WatchRecord::Gap& gap : watch.gaps) {
      const std::string short_name = contains(gap.op, "::") ? gap.op.substr(gap.op.find("::") + 2) : gap.op;
      const auto matches = [&](const std::string& glob) {
        return glob_match(glob, gap.op) || glob_match(glob, short_name);
      };
      gap.is_ignored = gap.op != kWholeProcess && gap.calls > 0 && std::ranges::any_of(options_.ignored, matches);
    }
    std::ranges::stable_sort(watch.gaps, {}, &WatchRecord::Gap::is_ignored);
  }

  static void note_gaps(const WatchRecord& watch, Session& session) {
    constexpr size_t kListed = 10;
    if (watch.compiler_kept_off)
      session.note_not_covered(
          "compiled code: under a hook this PyTorch turns torch.compile off, so the program ran without it");
    for (size_t i = 0; i < std::min(watch.gaps.size(), kListed); ++i) {
      const auto& [op, reason, calls, is_ignored] = watch.gaps[i];
      const bool is_call = op != kWholeProcess && calls > 0;
      session.note_not_covered(fmt::format(
          "{}{}: {}", op, is_call ? fmt::format(" ({}{})", plural(calls, "call"), is_ignored ? ", ignored" : "") : "",
          reason));
    }
    if (watch.gaps.size() > kListed)
      session.note_not_covered(fmt::format("{} more, which the report lists", watch.gaps.size() - kListed));
  }

  const WatchOptions& options_;
  JudgeWorkers& workers_;
  WorkerConfig config_;
  Ledger ledger_;
  Collectives collectives_{ledger_};
  HookFolder hook_;
  Command command_;
  UnwatchedProcesses unwatched_{command_.id(), hook_.path()};
  std::map<std::string, JudgeQueue> judges_;  // by interpreter
  std::deque<Process> processes_;
  std::set<const CallKind*> told_stuck_;
  Clock::time_point next_look_ = after(0.2);
  std::set<int> received_;  // signals
  int signal_ = 0;          // that has interrupted the run
  Clock::time_point interrupted_at_;
  int ctrl_cs_ = 0;
  bool given_up_ = false;
};

}  // namespace

Report watch(const WatchOptions& options, RunOptions run, JudgeWorkers& workers) {
  run.devices.clear();
  hold_signals();
  Session session(run);
  Watch watch(options, run, workers);
  watch.run();
  watch.hand_over(session);
  if (watch.was_given_up()) raise(watch.signal());  // for the session, which then looks into nothing
  Report report = session.finish();
  if (watch.signal() != 0) report.run.signal = watch.signal();
  return report;
}

}  // namespace opcheck::watch
