// One run from its devices to its report. Commands differ only in the tasks that they feed it.
#pragma once

#include <deque>
#include <set>

#include "machine/survey.hpp"
#include "report/report.hpp"
#include "run/repeated_errors.hpp"
#include "run/tasks.hpp"
#include "run/worker.hpp"
#include "session/options.hpp"
#include "session/progress.hpp"

namespace opcheck {

struct Pace {
  Workload load = {};  // how much there is to do, or
  double seconds = 0;  // how long they go on: for the progress line
  bool list_passes = true;
  std::function<void(Entry&)> review = {};  // may change a verdict before it counts
  bool fit_together = false;                // several tasks at once fit in the host's memory
  int64_t estimated = 0;                    // the cases that the oracle's process judges
};

class Session {
 public:
  /// Starts the survey of the machine, and finds the devices that `auto` and `:all` stand for.
  explicit Session(RunOptions options);

  /// Runs on all devices at once.
  void run(const std::function<TaskSource(const DeviceSpec&)>& tasks, const Pace& pace);
  /// Has PyTorch, if a device is one of its, check the registered operators and settings of cases. Throws UsageError.
  void bind(std::vector<Case>& cases);
  /// Has the first torch: device, of which there must be one, import it and tell its parameters. Throws UsageError.
  /// True if Triton's interpreter runs its kernels.
  bool load(UserFunction& function);
  void run_cases(const std::vector<Case>& cases);
  /// Each device's probes, then the cases. Last come the probes between GPUs, among those that have shown no fault.
  void run_probes_and_cases(const std::vector<Case>& cases, bool large);
  /// For `watch`, whose program makes the calls: a device that it used, and how to reach that for the ladder.
  void add_watched(WorkerConfig config, DeviceRecord record);
  Evidence& evidence() { return report_.evidence; }

  /// For a run that needs every kernel: spare cores fill the cache while the devices work.
  void compile_ahead() { compile_ahead_ = true; }
  void note_not_covered(std::string gap) { report_.run.not_covered.push_back(std::move(gap)); }

  /// Looks into the failures, ends the workers and applies the rules. `with_checklist` is for the doctor.
  Report finish(bool with_checklist = false);

 private:
  void add_device(const DeviceSpec& spec);
  void add_all(const std::vector<DeviceSpec>& specs, bool required);
  WorkerConfig config_for(const DeviceSpec& spec) const;
  void start_compilers();
  Workload workload_of(const std::vector<Case>& cases) const;

  RunOptions options_;
  Clock::time_point start_ = Clock::now();
  Report report_;
  Survey survey_;
  std::deque<Worker> workers_;
  bool compile_ahead_ = false;
  std::set<std::string> architectures_;  // those that `compilers_` have been started for
  std::deque<Isolated> compilers_;
  std::map<std::string, RepeatedErrors> errors_;  // by device
  std::set<std::string> exercised_;               // devices
};

}  // namespace opcheck
