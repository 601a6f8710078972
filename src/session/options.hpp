// What the command line asks of a run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <algorithm>
#include "run/task.hpp"

namespace opcheck {

struct RunOptions {
  std::vector<std::string> command;  // as it was typed
  std::vector<DeviceSpec> devices;
  WorkerConfig worker;      // for every worker; its device is set for each
  std::string system_root;  // where /sys, /proc, /dev and /etc are read; empty for this machine
  uint64_t seed = kDefaultSeed;
  bool strict = false;
  bool solvers = false;
  double investigation = 60;   // seconds for the ladder and shrinking, after a failure
  bool accepts_known = false;  // PyTorch's faults, which then need no looking into
  std::optional<int> expected_gpus;
  std::string label;

  bool uses_pytorch() const {
    return std::any_of(devices.begin(), devices.end(), [](const DeviceSpec& d) { return d.backend == Backend::Torch; });
  }
};

}  // namespace opcheck
