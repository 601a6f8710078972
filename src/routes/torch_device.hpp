// One device of the user's PyTorch, in a Python process, with the oracle's process beside it.
#pragma once

#include <map>
#include <set>

#include "routes/estimator.hpp"
#include "routes/heartbeat.hpp"
#include "routes/platform.hpp"

namespace opcheck {

struct TorchFacts {
  std::string version;
  std::string git_version;
  std::string python;
  std::string cuda;  // the version it was built for, if any
  std::string hip;
  std::string build;                            // torch.__config__.show()
  std::map<std::string, std::string> defaults;  // TF32 and the like, as found
  std::vector<Setting> flips;                   // those that the ladder can try
  // Of the device.
  std::string device_name = {};
  int device_index = 0;
  std::string architecture = {};
  std::vector<std::string> built_for = {};
  bool has_kernels = false;  // whether `built_for` covers `architecture`

  /// From the messages of device.py.
  static TorchFacts of_build(const Json& message);
  void add_device(const Json& message);
  /// Of PyTorch's name for the device, such as "cuda:0".
  Platform platform(const std::string& device, const Modes& allowed) const;
  /// What to tell the user when a launch finds no kernel for the GPU.
  Obstacle lack_of_kernels(const std::string& error) const;
};

class TorchDevice {
 public:
  TorchDevice(std::string python, Heartbeat& heartbeat)
      : estimator(python), heartbeat(heartbeat), python_(std::move(python)) {}

  /// Fills in `found` as far as it gets. Throws Unavailable.
  void open(const std::string& device, bool collects_environment, std::optional<TorchFacts>& found);
  /// Whether a library may have to compile kernels for this call, which it has not met in this process.
  bool is_first_use(const Case& c);
  /// The bridge's answer. Until then it may tell that it compiles or runs, each of which has its own time limit.
  Json receive_reply();

  std::unique_ptr<torch::Bridge> bridge;
  Estimator estimator;
  Heartbeat& heartbeat;
  TorchFacts facts;
  bool bad_indices = false;  // whether to send them to a GPU
  bool needs_restart = false;

 private:
  std::string python_;
  std::set<std::string> used_;
};

}  // namespace opcheck
