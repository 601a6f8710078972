// The user's command, started with opcheck's hook on its PYTHONPATH.
#pragma once

#include "support/process.hpp"

namespace opcheck::watch {

/// What the hook in each Python process is told.
struct HookOptions {
  bool all = false;
  std::vector<std::string> devices;  // PyTorch's names or types; none for every device but the CPU
  int64_t first_step = 0;            // 0 leaves that end open
  int64_t last_step = 0;
  std::vector<std::string> modules;  // globs
  std::string record;                // the absolute path of a trace to write
  std::string against;               // and of one to compare with

  bool is_aimed() const { return first_step > 0 || last_step > 0 || !modules.empty(); }
};

/// A temporary folder with the hook, and the socket to which it connects.
class HookFolder {
 public:
  /// Throws UsageError.
  explicit HookFolder(const HookOptions& options);
  HookFolder(const HookFolder&) = delete;
  HookFolder& operator=(const HookFolder&) = delete;
  ~HookFolder();

  const std::string& path() const { return path_; }
  /// Where the run is recorded, or nothing. For a comparison alone, that is in this folder.
  const std::string& trace() const { return trace_; }
  /// It does not block.
  int listener() const { return listener_.get(); }

 private:
  void fill(const HookOptions& options);

  std::string path_;
  std::string trace_;
  Descriptor listener_;
};

/// It keeps opcheck's streams and process group, gets the signal dispositions that opcheck got, and runs on if opcheck
/// is killed.
class Command {
 public:
  /// Throws UsageError if it cannot be started.
  Command(const std::vector<std::string>& words, const HookFolder& hook);

  pid_t id() const { return id_; }
  /// Nothing while it runs.
  const std::optional<Ending>& ending();
  /// `value` is that of sigqueue().
  void send(int signal, std::optional<int> value = {});
  /// Only if it has left opcheck's process group for one of its own, as `timeout` does.
  void send_to_own_group(int signal);

 private:
  pid_t id_ = -1;
  std::optional<Ending> ending_;
};

}  // namespace opcheck::watch
