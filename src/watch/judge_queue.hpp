// Sampled calls on their way through a worker that only judges.
#pragma once

#include "run/worker.hpp"
#include "watch/ledger.hpp"

namespace opcheck::watch {

/// By the Python whose PyTorch estimates. They take seconds to start, and so may outlast one watched command.
using JudgeWorkers = std::map<std::string, Worker>;

class JudgeQueue {
 public:
  JudgeQueue(const WorkerConfig& config, JudgeWorkers& workers, Ledger& ledger);
  JudgeQueue(const JudgeQueue&) = delete;
  JudgeQueue& operator=(const JudgeQueue&) = delete;
  ~JudgeQueue() = default;

  void add(Sample sample, Task task, size_t bytes);
  /// Takes whatever step is possible without waiting, and adds what to wait on before the next.
  void advance(std::vector<pollfd>& descriptors);

  size_t waiting() const { return samples_.size(); }
  size_t waiting_bytes() const { return bytes_; }

 private:
  void finish(const Task& task, Verdict verdict);

  Ledger& ledger_;
  Worker& worker_;
  Feed feed_;
  std::deque<Task> tasks_;                         // that the worker has not taken
  std::deque<std::pair<Sample, size_t>> samples_;  // that have no verdict
  size_t bytes_ = 0;
};

}  // namespace opcheck::watch
