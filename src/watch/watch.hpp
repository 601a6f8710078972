// `opcheck watch`: runs a program, and judges the calls that it makes.
#pragma once

#include "session/session.hpp"
#include "watch/command.hpp"
#include "watch/judge_queue.hpp"

namespace opcheck::watch {

struct WatchOptions {
  std::vector<std::string> command;
  HookOptions hook;
  std::vector<std::string> ignored;  // globs for what may stay unjudged
  bool ends_hangs = false;           // a process is killed whose call outlasts the timeout; otherwise that is only told
  bool again = false;                // for as long as it succeeds
};

/// `run.worker.python` may be empty, for each process's own. Throws UsageError if the command cannot be started.
/// `workers` are left running if the command is to run `again`.
Report watch(const WatchOptions& options, RunOptions run, JudgeWorkers& workers);

}  // namespace opcheck::watch
