#include "watch/process.hpp"

#include <csignal>

#include "report/private_text.hpp"
#include "shared.hpp"
#include "watch/call_message.hpp"
#include "watch/unwatched.hpp"

namespace opcheck::watch {
namespace {

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// A shell gives the signal that killed its command as a status of 128 and more.
bool is_crash(Ending ending) {
  if (ending.way == Ending::Way::Exited && ending.number > 128) ending = {Ending::Way::Killed, ending.number - 128};
  return ending.way == Ending::Way::Killed && !ending.killed_from_outside();
}

WatchRecord::FirstNan read_unjudged_nan(const Json& fields) {
  using Nan = WatchRecord::FirstNan;
  const auto seen_as = static_cast<Nan::Sighting>(
      std::ranges::find(Nan::kSightings, fields.at("seen_as").get<std::string>()) - Nan::kSightings.begin());
  return {seen_as == Nan::Sighting::Result ? Nan::Maker::Unjudged : Nan::Maker::Unseen, fields.at("op"),
          read_where(fields.at("where")), seen_as};
}

}  // namespace

Process::Process(Descriptor socket, std::string hook_folder, WorkerConfig config, Ledger& ledger,
                 Collectives& collectives)
    : connection_(std::move(socket)),
      hook_folder_(std::move(hook_folder)),
      config_(std::move(config)),
      ledger_(ledger),
      collectives_(collectives),
      counters_(shared::kFirstKind) {}

bool Process::receive(const Judges& judges) {
  const std::optional<Message> message = connection_.receive();
  if (connection_.socket() < 0 && !counted_ && !ended_ && !is_left_running_ && has_mapped(connection_.process(), stem_))
    ledger_.add_gap(kWholeProcess, "it closed the socket of opcheck's hook, and ran on unwatched", 1);
  if (connection_.socket() < 0) read_counters();
  if (message) handle(*message, judges);
  return message.has_value();
}

Sample Process::sample_of(const Json& fields) {
  Sample sample{kinds_.at(fields.at("number")),
                read_where(fields.value("where", Json::object())),
                fields.value("time", wall_time()),
                fields.value("makes_nan", false),
                fields.contains("call") && fields["call"].at("part"),
                fields.value("is_repeatable", true)};
  if (const auto overflow = fields.find("overflow"); overflow != fields.end()) {
    sample.overflow = kinds_.at(overflow->at("number"));
    sample.overflow_where = read_where(overflow->at("where"));
  }
  return sample;
}

void Process::handle(const Message& message, const Judges& judges) {
  const Json& fields = message.fields;
  const std::string kind = fields.at("kind");
  WatchRecord& record = ledger_.record();
  if (kind == "call") {
    add_call(message);
  } else if (kind == "collective") {
    collectives_.add(sample_of(fields), message);
  } else if (kind == "kind") {
    kinds_[fields.at("number")] = &ledger_.add_kind(
        {fields.at("op"), fields.at("dtype"), fields.at("shapes"), "torch:" + fields.at("device").get<std::string>(),
         read_where(fields.at("where")), fields.at("is_graph"), fields.at("is_custom")});
  } else if (kind == "hello") {
    stem_ = fmt::format("{}/{}", hook_folder_, fields.at("files").get<std::string>());
    connection_.find_files(stem_);
    if (config_.python.empty()) config_.python = fields.at("python");
    if (record.python.empty()) record.python = config_.python;
    config_.variables = fields.at("variables");
    judge_ = &judges(config_);
    ++record.processes;
  } else if (kind == "device") {
    const std::string name = fields.at("name");
    WorkerFacts& facts = devices_[name] = {.libraries = mapped_gpu_libraries(connection_.process()),
                                           .torch = TorchFacts::of_build(fields.at("build"))};
    facts.torch->add_device(fields.at("facts"));
  } else if (kind == "uncovered") {
    ledger_.add_unjudged(sample_of(fields), without_numbers(fields.at("reason").get<std::string>()));
  } else if (kind == "right") {
    ledger_.add_judged(sample_of(fields), {});
  } else if (kind == "wrong") {
    const Symptom symptom = parse_symptom(fields.at("symptom").get<std::string>()).value();
    Verdict verdict = Verdict::of(Status::Fail, symptom, fields.at("reason"));
    fields.at("is_judged") ? ledger_.add_judged(sample_of(fields), std::move(verdict))
                           : ledger_.add_mishap(sample_of(fields), std::move(verdict));
  } else if (kind == "reference") {
    ledger_.add_reference(fields.at("name"), fields.at("obstacle"));
  } else if (kind == "stub") {
    record.stubs[fields.at("op")] = fields.at("text");
  } else if (kind == "gap") {
    ledger_.add_gap(fields.at("op"), fields.at("reason"), fields.at("calls"));
  } else if (kind == "nan") {
    ledger_.add_nan(read_unjudged_nan(fields), fields.at("time"));
  } else if (kind == "matched") {
    ledger_.add_match(fields.at("name"));
  } else if (kind == "error") {
    ledger_.add_mishap(sample_of(fields), Verdict::of(Status::Error, Symptom::RuntimeError,
                                                      shorten(fields.at("reason").get<std::string>(), 600)));
    ended_ = true;
  } else if (kind == "refused") {
    record.refusals.push_back(fields.at("reason"));
    ledger_.add_gap(kWholeProcess, record.refusals.back(), 1);
  } else if (kind == "end") {
    if (const int64_t graphs = fields.at("compiled"); graphs > 0)
      ledger_.add_gap("graph::forward", "it was compiled by another back end than Inductor, or before PyTorch 2.6",
                      graphs);
    record.compiler_kept_off = record.compiler_kept_off || fields.at("compiler_off");
    ended_ = true;
  }
}

void Process::add_call(const Message& message) {
  Sample sample = sample_of(message.fields);
  const std::string device = DeviceSpec::parse(sample.kind->device).torch_device;
  sample.pytorch_version = devices_.at(device).torch->version;
  try {
    judge_->add(sample, read_call(message, devices_.at(device).torch->platform(device, config_.allowed)),
                message.data.size());
  } catch (const UsageError& error) {
    ledger_.add_unjudged(sample, error.what());
  }
}

void Process::read_counters() {
  if (std::exchange(counted_, true)) return;
  if (connection_.counters(shared::kFirstKind) != counters_) unchanged_ = Countdown();
  counters_ = connection_.counters(kinds_.empty() ? int64_t{shared::kFirstKind} : kinds_.rbegin()->first + 1);
  for (const auto& [number, kind] : kinds_) kind->calls = counters_[number];
  ledger_.record().paused_seconds += static_cast<double>(counters_[shared::kPausedMilliseconds]) / 1000;
  ledger_.record().screened += counters_[shared::kScreened];
  ledger_.record().judged_calls += counters_[shared::kAgreed];
  faulted_ = connection_.has_faulted();
  connection_.remove_files();
}

std::optional<std::pair<const CallKind*, double>> Process::stuck_call() {
  if (counted_ || ended_) return std::nullopt;
  std::vector<int64_t> now = connection_.counters(shared::kFirstKind);
  if (now != counters_ || is_suspended(connection_.process())) unchanged_ = Countdown();
  counters_ = std::move(now);
  unchanged_.has_run_out();
  const auto kind = kinds_.find(counters_[shared::kInFlight]);
  return kind == kinds_.end() ? std::nullopt : std::optional(std::pair(kind->second, -unchanged_.left()));
}

void Process::add_in_flight(Status status, Symptom symptom, const std::string& what) {
  ended_ = true;
  const auto found = kinds_.find(counters_[shared::kInFlight]);
  if (found == kinds_.end()) return;
  Sample sample{found->second, found->second->where, wall_time()};
  sample.where.step = counters_[shared::kStep] + 1;
  ledger_.add_mishap(sample, Verdict::of(status, symptom, what + ". The place is that of the first call of its kind"));
}

void Process::add_hang() {
  add_in_flight(Status::Timeout, Symptom::Hang,
                fmt::format("the call had not returned after {} s", std::lround(-unchanged_.left())));
}

void Process::end_hang() {
  add_hang();
  kill();
}

void Process::leave_running() {
  is_left_running_ = true;
  connection_.refuse_more();
}

void Process::kill() {
  // The number is 0 for a process of another namespace, and may be another's once the connection has closed.
  if (connection_.socket() >= 0 && connection_.process() > 0) ::kill(connection_.process(), SIGKILL);
}

void Process::settle(const Ending& ending, bool interrupted, double patience) {
  read_counters();
  if (ended_) return;
  if (interrupted && -unchanged_.left() >= patience) return add_hang();
  if (interrupted ? faulted_ && !ending.killed_by(SIGABRT) : faulted_ || is_crash(ending))
    add_in_flight(Status::Crash, Symptom::Crash, "the process crashed in this call");
}

std::vector<std::pair<WorkerConfig, DeviceRecord>> Process::devices() const {
  std::vector<std::pair<WorkerConfig, DeviceRecord>> found;
  for (const auto& [name, facts] : devices_) {
    WorkerConfig config = config_;
    config.device = DeviceSpec::parse("torch:" + name);
    config.will_estimate = true;
    found.emplace_back(config, DeviceRecord{.spec = config.device, .started = true, .facts = facts, .exercised = true});
  }
  return found;
}

}  // namespace opcheck::watch
