#include "watch/judge_queue.hpp"

#include "routes/table.hpp"
#include "support/log.hpp"

namespace opcheck::watch {
namespace {

WorkerConfig for_judging(WorkerConfig config) {
  config.device = DeviceSpec::parse("torch:cpu");
  config.only_judges = config.will_estimate = true;
  return config;
}

}  // namespace

JudgeQueue::JudgeQueue(const WorkerConfig& config, JudgeWorkers& workers, Ledger& ledger)
    : ledger_(ledger), worker_(workers.try_emplace(config.python, for_judging(config)).first->second), feed_{&worker_} {
  feed_.next = [this]() -> std::optional<Task> {
    if (tasks_.empty()) return std::nullopt;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  };
  feed_.done = [this](const Task& task, Outcome outcome) { finish(task, std::move(outcome.verdict)); };
}

void JudgeQueue::add(Sample sample, Task task, size_t bytes) {
  samples_.emplace_back(std::move(sample), bytes);
  tasks_.push_back(std::move(task));
  bytes_ += bytes;
}

void JudgeQueue::finish(const Task& task, Verdict verdict) {
  const auto [sample, bytes] = std::move(samples_.front());
  samples_.pop_front();
  bytes_ -= bytes;
  logging::debug(fmt::format("{} {}: {}", sample.kind->device, sample.kind->id(), name_of(verdict.status)));
  if (ledger_.add_verdict(sample, task, std::move(verdict)))
    logging::warn(fmt::format("{}{} is wrong {}. The report comes at the end, or at Ctrl-C",
                              find_route(task.route)->qualifier, task.test->name(), sample.where.text()));
}

void JudgeQueue::advance(std::vector<pollfd>& descriptors) {
  if (worker_.advance(feed_)) worker_.add_descriptors(descriptors);
  while (worker_.given_up() && !tasks_.empty())
    finish(*feed_.next(), Verdict::skipped(worker_.given_up().cause, worker_.given_up().what));
}

}  // namespace opcheck::watch
