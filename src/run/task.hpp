// What a worker is given, and what it tells of its device.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/device.hpp"
#include "machine/libraries.hpp"
#include "machine/machine.hpp"
#include "ops/engine/arithmetic.hpp"
#include "ops/engine/case.hpp"
#include "routes/observed.hpp"
#include "routes/torch_device.hpp"
#include "run/device_spec.hpp"

namespace opcheck {

class Executor;

struct WorkerConfig {
  /// With the index kAll, the worker only starts the runtime and lists the devices.
  DeviceSpec device;
  std::string runtime_path;
  std::string python = "python3";
  std::string inject;
  Modes allowed;                      // by --allow
  double timeout = 30;                // seconds, for one step on the device
  bool bad_indices = false;           // send out-of-range indices to PyTorch on a GPU
  bool only_judges = false;           // calls that a watched program has made, so it opens no device
  bool will_estimate = false;         // so the oracle's process is started at once
  bool collects_environment = false;  // PyTorch's report of it, in the first process
  std::string no_vendor_route;        // why the vendor's library is not to be called again, once that is known
  std::map<std::string, std::string> variables;  // set in the worker
  std::vector<std::string> unset;                // and then taken out
  size_t log_kept = 32768;                       // bytes of one task's output
  /// Called in the worker. Where it is empty, the device's backend chooses.
  std::function<std::unique_ptr<Executor>(const WorkerConfig&, Heartbeat&)> make_executor;
};

struct Task {
  std::optional<Case> test;  // nothing for a probe
  std::string probe;
  std::string route;
  std::string question = {};              // in place of both: a message for the bridge, as JSON
  std::optional<Observed> observed = {};  // for a worker that only judges
  int64_t number = 0;                     // among its device's tasks

  static Task of_case(Case c, std::string route) { return {std::move(c), "", std::move(route)}; }
  static Task of_probe(std::string name) { return {std::nullopt, std::move(name), "probe"}; }
};

struct WorkerFacts {
  RuntimeFacts runtime;
  Fact rocm_release;
  std::vector<Library> libraries;
  std::optional<TorchFacts> torch;
};

}  // namespace opcheck
