// All that a run observed. Findings are inferred from this and from nothing else.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "machine/machine.hpp"
#include "results/library_evidence.hpp"
#include "run/task.hpp"
#include "support/process.hpp"

namespace opcheck {

struct KnownFault;

/// Where a watched program made a call. For a gradient, where it made the forward call.
struct Where {
  std::string file;
  int64_t line = 0;
  std::string module;
  std::optional<int64_t> rank;
  int64_t step = 0;  // of the optimizer, from 1
  bool backward = false;

  /// "at model.py:88, in encoder.conv, step 2".
  std::string text() const;
};

/// One case or probe, on one device, by one route.
struct Entry {
  std::string id;
  std::string op;  // "probe" for a probe
  std::string dtype;
  std::string device;
  std::string route;
  Verdict verdict;
  std::optional<Case> test;  // kept where it did not pass

  bool deterministic = true;
  bool is_optional = false;  // of the large tier, which a small machine need not have room for
  int since = 1;             // as of a case
  // Of a watched program.
  std::optional<Where> where = {};
  int64_t calls = 0;
  bool in_part = false;                       // it was too large to judge whole
  std::shared_ptr<const Forced> forced = {};  // for --solvers

  const KnownFault* known = nullptr;  // the confirmed fault of PyTorch that this failure is
  bool is_custom = false;             // of a kernel from outside PyTorch

  static Entry of(const Task& task, std::string device, Verdict verdict);
  bool is_probe() const { return op == "probe"; }
  /// Whether its values come from a user's files or program.
  bool is_private() const { return test ? test->is_private : where.has_value(); }
  /// Skipped, although it was asked for and the device has what it takes.
  bool should_have_run() const;
  /// The operator, device, route, status and dtype: what entries that are only counted share.
  std::array<std::string, 5> count_key() const {
    return {op, device, route, std::string(name_of(verdict.status)), dtype};
  }
  /// A probe's name.
  std::string_view probe() const { return std::string_view(id).substr(op.size() + 1); }
};

using EntryCounts = std::map<std::array<std::string, 5>, int64_t>;

struct DeviceRecord {
  DeviceSpec spec;
  bool required = true;  // false for a vendor that `auto` only looked for
  bool started = false;
  Obstacle problem;  // why it never started, or was given up
  WorkerFacts facts;
  bool exercised = false;  // something ran on it

  /// As the runtime describes it; null if the runtime does not have it.
  const DeviceInfo* info() const;
};

/// The same case run another way: one step of the ladder. Reports call these `rungs`.
struct CrossCheck {
  std::string name;
  Status status;
  std::string detail;
  bool is_setting = false;  // its name is the Python that flips one
};

/// Failures that look alike, and what was found out by running one of them in other ways.
struct Problem {
  std::string device;
  std::string own_device;       // where our own kernels run on the same GPU; `device` itself, unless that is PyTorch
  std::vector<size_t> entries;  // indices into Evidence::entries
  Entry example;                // the smallest that was found to fail in the same way
  bool shrunk = false;
  std::optional<Case> nearest_passing;
  std::vector<CrossCheck> cross_checks;
  int repeats = 0;
  int failed_repeats = 0;
  std::string log;  // the runtime's verbose log of the example
  std::optional<LibraryEvidence> library;

  const CrossCheck* cross_check(std::string_view name) const;
};

/// What `opcheck watch` saw, besides the entries.
struct WatchRecord {
  struct Gap {
    std::string op;
    std::string reason;
    int64_t calls;
    bool is_ignored = false;  // by --ignore
  };
  struct FirstNan {
    enum class Maker { Device, Model, Unjudged, Unseen };
    enum class Sighting {
      Result,     // of the call `op`, which has made it
      Data,       // given to `op` from outside the watched devices
      Input,      // given to `op`
      Output,     // of the module, whose type is `op`
      Passing,    // the same, and the module gave none when it was run again
      Parameter,  // of that module
      Loss,
      Gradient
    };
    static constexpr std::array<std::string_view, 8> kSightings{"result",  "data",      "input", "output",
                                                                "passing", "parameter", "loss",  "gradient"};
    Maker maker;
    std::string op;
    Where where;
    Sighting seen_as = Sighting::Result;
    /// The call that made it, if that came of an overflow in `op`.
    std::optional<std::pair<std::string, Where>> met_by = {};
  };

  /// The run against a trace.
  struct Against {
    int64_t status;  // as of `compare`
    std::string headline;
    std::string reply;  // as JSON: messages.Compared
  };

  Ending ending;       // of the command
  std::string python;  // that judged the first process's calls
  int64_t calls = 0;
  int64_t calls_of_checked_kinds = 0;
  int64_t judged_calls = 0;
  int64_t kinds = 0;
  int64_t checked_kinds = 0;
  int64_t processes = 0;
  std::set<int64_t> ranks;
  double paused_seconds = 0;  // in which the hook was off, and no call was counted
  int64_t screened = 0;       // outputs of modules, losses and gradients
  bool checks_all = false;    // of the calls that it was asked to watch
  bool is_aimed = false;      // at some steps or modules
  bool compiler_kept_off = false;
  std::vector<Gap> gaps;                     // the most calls first
  std::map<std::string, std::string> stubs;  // of a reference, by the operator of a gap
  std::vector<std::string> refusals;         // why a process could not be watched
  std::optional<FirstNan> first_nan;
  std::optional<Against> against;

  /// Whether the run fails, whatever its calls were found to be.
  bool has_failed() const { return !ending.exited_with(0) || (against && against->status == 1); }
  /// Whether something was judged, and nothing that computes values was left out.
  bool is_complete() const { return checked_kinds > 0 && std::ranges::all_of(gaps, &Gap::is_ignored); }
};

struct Evidence {
  Machine machine;
  std::vector<DeviceRecord> devices;
  std::vector<Entry> entries;
  EntryCounts unlisted;           // the passes of a run that has too many to list
  std::vector<Case> kept_passes;  // of a route whose failures are contrasted with them
  std::vector<Problem> problems;
  Fact collect_env = Fact::unknown("no PyTorch device was checked");
  bool strict = false;
  std::optional<int> expected_gpus;
  std::optional<WatchRecord> watch;

  /// Whether the entry makes the run fail.
  bool fails(const Entry& entry) const {
    return is_wrong(entry.verdict.status) || (strict && entry.verdict.status == Status::Imprecise);
  }
};

enum class Severity { Error, Warning, Note };

struct Finding {
  std::string id;
  Severity severity;
  std::string layer;
  std::string message;                // inferred
  std::vector<std::string> evidence;  // observed
  std::string next_step;
  std::string device;            // empty for the machine as a whole
  std::string tracker;           // where it belongs, if anywhere
  std::string workaround;        // one that was seen to work
  std::vector<size_t> problems;  // those that it explains: indices into Evidence::problems
  // Where a vendor's library is at fault, as far as its log tells.
  std::string library;
  std::string algorithm;
  std::vector<std::string> commands;  // that repeat the calls
  const KnownFault* known = nullptr;
};

std::string_view name_of(Severity severity);

}  // namespace opcheck
