#include "run/worker.hpp"

#include <sys/socket.h>

#include "backends/gpu/vendor_output.hpp"
#include "cases/case_file.hpp"
#include "cases/catalogue_call.hpp"
#include "routes/guarded.hpp"
#include "routes/table.hpp"
#include "run/executor.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"
#include "support/memory.hpp"

namespace opcheck {
namespace {

constexpr int kMostFailedStarts = 3;
constexpr int kMostHungStarts = 2;  // fewer, since each takes its whole allowance
constexpr int kMostHangsInARow = 5;

std::string_view activity(Phase phase) {
  switch (phase) {
    case Phase::Starting: return "while starting the runtime";
    case Phase::Compiling: return "while compiling kernels";
    case Phase::FirstUse: return "while a library loaded or compiled its kernels, or ran them";
    case Phase::Device: return "while running on the device";
    case Phase::Host: return "while preparing or judging on the host";
  }
  return "";
}

}  // namespace

/// The timeout is meant for the device. Compilers, imports and references are slow on a healthy machine too.
double Worker::allowance() const {
  const double timeout = config_.timeout;
  if (phase_ == Phase::Starting) return std::max(timeout, config_.device.backend == Backend::Torch ? 120.0 : 30.0);
  if (phase_ == Phase::Compiling) return std::max(timeout, 300.0);
  const Case* c = !tasks_.empty() && tasks_.front().test ? &*tasks_.front().test : nullptr;
  const bool large = c != nullptr && c->tier == Tier::Large;
  // In the default 30 s, the emulator does this many elements or multiply-adds with time to spare.
  const double scale = c == nullptr ? 1 : std::max({large ? 64.0 : 1.0, c->elements() / 0x1p26, work_of(*c) / 0x1p30});
  // MIOpen can take minutes. After one call that never ended, the others are not waited for that long.
  if (phase_ == Phase::FirstUse && !first_use_hung_) return std::max(scale * timeout, 600.0);
  return scale * (phase_ == Phase::Host ? std::max(timeout, 120.0) : timeout);
}

void Worker::read_heartbeat() {
  constexpr double kLongestSuspension = 3600;
  beats_ = heartbeat_->beats();
  phase_ = heartbeat_->phase();
  countdown_ = Countdown();
  suspension_ = Countdown(kLongestSuspension);
  next_look_ = after(0.05);
}

/// `countdown_` counts down from 0, so that most tasks end before their allowance has to be worked out.
void Worker::watch_the_clock(Feed& feed) {
  if (Clock::now() < next_look_) return;
  next_look_ = after(0.05);
  if (is_suspended(child_->id())) {
    countdown_ = Countdown();
    phase_ = suspension_.has_run_out() ? Phase::Host : phase_;
    if (suspension_.left() <= 0) lose_process(Status::Timeout, "was stopped by a signal for an hour", feed);
  } else if (countdown_.has_run_out() && -countdown_.left() >= allowance()) {
    const std::string how = fmt::format("gave no answer for {} s", number_text(allowance(), 4));
    first_use_hung_ = first_use_hung_ || phase_ == Phase::FirstUse;
    lose_process(Status::Timeout, how, feed);
  }
}

std::string Worker::last_words() const {
  constexpr size_t kLongest = 600;
  const std::string log = trim(trim(log_).empty() ? earlier_log_ : log_);
  // From the start of a word, so that no name is cut where redaction would not know it.
  const size_t cut =
      log.size() <= kLongest ? 0 : std::min(log.find_first_of(" \n", log.size() - kLongest), log.size() - 1);
  return log.empty() ? "" : ". Its last output: " + trim(log.substr(cut));
}

void Worker::stop() {
  child_.reset();
  sent_tasks_ = 0;
}

void Worker::start() {
  ready_ = false;
  inbox_.clear();
  outbox_.clear();
  sent_ = 0;
  log_.clear();
  earlier_log_.clear();
  phase_ = Phase::Starting;
  try {
    // New for each process, since an earlier one may be stuck in the driver and wake up later.
    const std::shared_ptr<void> memory = shared_memory(sizeof(Heartbeat));
    heartbeat_ = {memory, new (memory.get()) Heartbeat};
    read_heartbeat();
    child_ = std::make_unique<Child>([&] { serve(config_, Child::kChannel, *heartbeat_); }, Child::Options{});
    log_open_ = true;
    config_.collects_environment = false;
  } catch (const Unavailable& error) {
    fail_to_start(error.obstacle, false);
  }
}

void Worker::abandon() {
  stop();
  tasks_.clear();
}

void Worker::start_over() {
  given_up_ = {};
  failed_starts_ = hung_starts_ = 0;
}

void Worker::fail_to_start(Obstacle obstacle, bool worth_retrying) {
  stop();
  logging::debug(fmt::format("{}: {}", config_.device.name(), obstacle.text()));
  if (++failed_starts_ < kMostFailedStarts && worth_retrying) return;
  if (ever_started_) obstacle.what = "the device could not be started again: " + obstacle.what;
  // GPU runtimes and compilers reserve far more addresses than they use, and fail in odd ways without them.
  if (const std::optional<int64_t> limit = address_space_limit()) {
    obstacle.what += fmt::format(" (memory is limited to {} by ulimit -v)", size_text(static_cast<double>(*limit)));
    if (obstacle.cause == Cause::UnknownArchitecture) obstacle.cause = Cause::NoMemory;
  }
  given_up_ = std::move(obstacle);
}

void Worker::finish_task(Verdict verdict, Feed& feed, std::string answer) {
  if (const std::optional<Case>& test = tasks_.front().test; test && verdict.status != Status::Pass) {
    if (const std::string change = change_of_files(*test); !change.empty())
      verdict = Verdict::skipped(Cause::Other, change);
  }
  if (verdict.status == Status::Timeout) ++hangs_in_a_row_;
  if (verdict.status != Status::Timeout && verdict.exercised) hangs_in_a_row_ = 0;
  if (hangs_in_a_row_ == kMostHangsInARow)
    given_up_ = {Cause::Hung, fmt::format("the device hung {} times in a row", kMostHangsInARow)};
  const Task task = std::move(tasks_.front());
  tasks_.pop_front();
  std::string log = std::exchange(log_, "");
  if (!log.empty()) earlier_log_ = log;
  if (sent_tasks_ > 0 && --sent_tasks_ > 0) {
    // The next task is running already, and the latest output may be its own.
    log_ = log.substr(log.size() - std::min(fresh_log_, log.size()));
    read_heartbeat();
  }
  feed.done(task, {std::move(verdict), std::move(log), std::move(answer)});
}

void Worker::read_log() {
  // Bounded, so that a worker that floods its output cannot keep the watchdog from looking at the clock.
  for (int reads = 0; reads < 4 && log_open_; ++reads) {
    const size_t before = log_.size();
    log_open_ = read_available(child_->log(), log_);
    if (log_.size() == before) break;
    fresh_log_ += log_.size() - before;
  }
  if (log_.size() > 2 * config_.log_kept) log_ = shorten(log_, config_.log_kept);
}

void Worker::lose_process(Status status, const std::string& how, Feed& feed) {
  const Ending ending = child_->stop(status == Status::Crash && how.empty() ? 1 : 0);
  read_log();
  const bool busy = sent_tasks_ > 0;
  stop();
  const bool crashed = status == Status::Crash;
  const bool killed = how.empty() && ending.killed_from_outside();
  const Cause printed = gpu::cause_in(log_);
  const std::string reason =
      fmt::format("the worker {} {}{}", how.empty() ? ending.text() : how, activity(phase_), last_words());
  if (!ready_) {
    // HIP's compilers abort or crash on a GPU that they do not know.
    const bool compiler_died = crashed && phase_ == Phase::Compiling && config_.device.backend == Backend::Rocm;
    const Cause cause = killed                   ? Cause::Other
                        : printed != Cause::None ? printed
                        : compiler_died          ? Cause::UnknownArchitecture
                        : crashed                ? Cause::Crashed
                                                 : Cause::Hung;
    const bool worth_retrying = crashed || ++hung_starts_ < kMostHungStarts;
    if (!crashed && worth_retrying) logging::warn(fmt::format("starting {} again: {}", config_.device.name(), reason));
    return fail_to_start({cause, reason}, worth_retrying);
  }
  if (!busy) return;
  if (crashed && printed == Cause::NoKernels && layer_of(tasks_.front().route) == RouteLayer::Library) {
    config_.no_vendor_route =
        "this rocBLAS has no kernels for the GPU, or cannot read them" + shorten(last_words(), 400);
    return finish_task(Verdict::of(Status::Unsupported, Symptom::None, config_.no_vendor_route), feed);
  }
  if (crashed && printed == Cause::NoMemory && phase_ == Phase::Host)
    return finish_task(Verdict::skipped(Cause::NoMemory, kHostOutOfMemory), feed);
  const bool on_host = killed || (crashed ? printed == Cause::NoMemory : phase_ == Phase::Host);
  Verdict verdict = Verdict::of(status,
                                on_host                      ? Symptom::LostOnHost
                                : phase_ == Phase::Compiling ? Symptom::CompileError
                                : crashed                    ? Symptom::Crash
                                                             : Symptom::Hang,
                                reason);
  verdict.code = ending.number;
  verdict.exercised = true;
  finish_task(std::move(verdict), feed);
}

void Worker::handle(protocol::Reply reply, Feed& feed) {
  if (auto* facts = std::get_if<WorkerFacts>(&reply)) {
    facts->libraries = merged(std::move(facts_.libraries), facts->libraries);
    facts_ = std::move(*facts);
  } else if (auto* refusal = std::get_if<protocol::CannotStart>(&reply)) {
    read_log();
    Obstacle& obstacle = refusal->obstacle;
    if (const Cause printed = gpu::cause_in(log_); printed != Cause::None && obstacle.cause == Cause::Other)
      obstacle.cause = printed;
    obstacle.what += last_words();
    // A device that worked before may only need a moment, for instance to reset after a hang.
    fail_to_start(obstacle, ever_started_);
  } else if (std::holds_alternative<protocol::Ready>(reply)) {
    ready_ = ever_started_ = true;
    failed_starts_ = hung_starts_ = 0;
  } else if (auto* done = std::get_if<protocol::Done>(&reply); sent_tasks_ > 0) {
    read_log();
    Verdict& verdict = done->verdict;
    // An abort for a bad index is the refusal that is due, unless the kernel went on to use the index.
    if (verdict.cause == Cause::BadIndexAborted && gpu::cause_in(log_) != Cause::MemoryFault) verdict = {};
    if (verdict.cause == Cause::NoKernels && facts_.torch) given_up_ = facts_.torch->lack_of_kernels(verdict.reason);
    const bool gave_values = verdict.status == Status::Fail && verdict.symptom != Symptom::LaunchDropped;
    if (is_wrong(verdict.status) && !gave_values) verdict.reason += last_words();
    if (done->needs_restart) stop();
    finish_task(std::move(verdict), feed, std::move(done->answer));
  }
}

void Worker::receive(Feed& feed) {
  fresh_log_ = 0;
  read_log();
  // Looked at first: whatever an ended process wrote is in the channel by now.
  const bool ended = child_->has_ended();
  const size_t before = inbox_.size();
  const bool open = read_available(child_->channel(), inbox_);
  const bool silent = inbox_.size() == before;
  if (heartbeat_->beats() != beats_) read_heartbeat();
  while (child_) {
    std::optional<protocol::Reply> reply;
    try {
      reply = protocol::take_reply(inbox_);
    } catch (const std::runtime_error& error) {
      return lose_process(Status::Crash, fmt::format("sent a damaged message ({})", error.what()), feed);
    }
    if (!reply) break;
    handle(std::move(*reply), feed);
  }
  if (!child_ || !silent) return;
  if (!open || ended) return lose_process(Status::Crash, "", feed);
  if (!ready_ || sent_tasks_ > 0) watch_the_clock(feed);
}

void Worker::send_pending() {
  for (; ready_ && sent_tasks_ < tasks_.size(); ++sent_tasks_) {
    outbox_ += protocol::encode(tasks_[sent_tasks_]);
    if (sent_tasks_ == 0) read_heartbeat();
  }
  if (outbox_.empty()) return;
  const ssize_t sent =
      send(child_->channel(), outbox_.data() + sent_, outbox_.size() - sent_, MSG_DONTWAIT | MSG_NOSIGNAL);
  sent_ += std::max<ssize_t>(sent, 0);
  if (sent_ < outbox_.size()) return;
  outbox_.clear();
  sent_ = 0;
}

/// Small cases are sent ahead, so that the worker does not wait for the supervisor between them.
void Worker::take_tasks(Feed& feed) {
  constexpr size_t kMostAhead = 16;
  constexpr double kSmall = 1 << 14;  // elements
  const auto is_small = [&](const Task& task) { return task.test && task.test->elements() <= kSmall; };
  if (feed.leaves_the_rest && given_up_) return;
  while (ever_started_ && tasks_.size() < kMostAhead && (tasks_.empty() || is_small(tasks_.back()))) {
    std::optional<Task> task = feed.next();
    if (!task) return;
    tasks_.push_back(std::move(*task));
  }
}

bool Worker::advance(Feed& feed) {
  if (child_) receive(feed);
  take_tasks(feed);
  for (; !tasks_.empty() && sent_tasks_ == 0; take_tasks(feed)) {
    std::optional<Verdict> verdict = given_up_   ? Verdict::skipped(given_up_.cause, given_up_.what)
                                     : feed.skip ? feed.skip(tasks_.front())
                                                 : std::nullopt;
    if (!verdict) break;
    finish_task(std::move(*verdict), feed);
  }
  if (given_up_) return false;
  if (ever_started_ && tasks_.empty()) return false;
  if (!child_) start();
  if (child_) send_pending();
  return true;
}

bool Worker::add_descriptors(std::vector<pollfd>& descriptors) const {
  if (!child_) return false;
  descriptors.push_back({child_->channel(), static_cast<short>(outbox_.empty() ? POLLIN : POLLIN | POLLOUT), 0});
  if (log_open_) descriptors.push_back({child_->log(), POLLIN, 0});
  return true;
}

std::optional<Outcome> Worker::run(const Task& task) {
  std::optional<Task> pending = task;
  std::optional<Outcome> outcome;
  drive({{this, [&] { return std::exchange(pending, std::nullopt); },
          [&](const Task&, Outcome result) { outcome = std::move(result); }}});
  return outcome;
}

void drive(std::vector<Feed> feeds, const std::function<void()>& tick) {
  std::vector<pollfd> descriptors;
  while (interrupt_signal() == 0) {
    std::erase_if(feeds, [](Feed& feed) { return !feed.worker->advance(feed); });
    if (feeds.empty()) return;
    if (tick) tick();
    descriptors.clear();
    bool may_wait = true;
    for (const Feed& feed : feeds) may_wait = feed.worker->add_descriptors(descriptors) && may_wait;
    wait_for(descriptors, after(may_wait ? 0.05 : 0));
  }
  for (const Feed& feed : feeds) feed.worker->abandon();
}

}  // namespace opcheck
