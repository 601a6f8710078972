// A report as it is read back from its JSON (schemas/report.schema.json): what every form and command works on.
// A key that the schema requires must be there. One that is written only when it has something to say is empty, false
// or 0 without it, and one whose absence means more than that is an optional.
#pragma once

#include "backends/libraries/switches.hpp"
#include "results/evidence.hpp"
#include "support/json.hpp"

namespace opcheck::stored {

using Texts = std::vector<std::string>;
/// Nothing where it could not be collected, or does not apply.
struct Fact : std::optional<std::string> {};

enum class Verdict { Pass, Fail, Unavailable, Interrupted };
inline constexpr auto kVerdictNames = std::to_array<std::string_view>({"pass", "fail", "unavailable", "interrupted"});
constexpr std::string_view name_of(Verdict verdict) { return kVerdictNames.at(static_cast<size_t>(verdict)); }

struct Counts {
  std::array<int64_t, kStatusNames.size()> by_status{};

  int64_t& operator[](Status status) { return by_status.at(static_cast<size_t>(status)); }
};

/// A case, which may have values withheld or in files and so need not be one that can run.
struct Call {
  struct Graph {
    Texts ops;   // of its steps
    int64_t of;  // the steps of the graph that it was cut from
  };

  Json written;  // in the format of case files
  std::string op, link;
  std::optional<Graph> graph;
  std::optional<Shapes> compile;
  std::string autocast;
  bool grad = false;
};

struct Where {
  std::string text, file;
  int64_t line = 0;
  std::optional<std::string> module;
  bool backward = false;
};

struct Forced : Switches {
  Texts lines;  // the same for a shell
};

struct Entry {
  std::string id, op, device, route;
  Status status = Status::Pass;
  Symptom symptom = Symptom::None;  // also for one that only a later release knows
  std::string dtype, reason, pattern, mode, oracle, output_hash;
  std::optional<std::string> known;  // the id of a known fault
  std::optional<std::string> saved;  // the path of its case
  double worst_error = 0;
  int64_t since = 1;
  int64_t calls = 0;
  bool deterministic = true;
  bool in_part = false;
  // Most entries have none of these three, and a report may have 100,000 entries.
  std::shared_ptr<Where> where;
  std::shared_ptr<Forced> forced;
  std::shared_ptr<Call> call;
  OutputSpecs outputs;
  std::vector<Json> expected;  // tensors in the format of case files, each with a `shape` and `data`
  std::vector<Json> actual;
  std::vector<Mismatch> worst_elements;
  ErrorMap error_map;

  bool is_probe() const { return op == "probe"; }
  bool is_wrong() const { return opcheck::is_wrong(status); }
};

/// Entries that a report only counts.
struct Folded {
  std::string op, device, route, dtype;
  Status status;
  int64_t count;
};

struct Problem {
  struct OtherRun {
    std::string name;
    Status status;
  };
  struct Repeats {
    int64_t runs;
    int64_t failed;
  };

  int64_t count = 0;
  Texts cases;  // the first few
  bool shrunk = false;
  Entry example;
  std::optional<Call> nearest_passing;
  std::vector<OtherRun> other_runs;
  std::optional<Repeats> repeats;
  std::string log;
};

struct Finding {
  struct Known {
    std::string id, fault, workaround, link;
  };

  std::string id;
  Severity severity = Severity::Note;
  std::string layer, message;
  Texts evidence;
  std::string next_step, device, tracker, workaround, library, algorithm;
  Texts commands;
  std::optional<Known> known;
  std::vector<Problem> problems;  // none for a finding about the machine
};

struct Check {
  std::string title, state, evidence;
};

struct Run {
  std::string opcheck;
  Texts command;
  std::string started;
  double seconds = 0;
  uint64_t seed = 0;
  bool strict = false;
  int64_t exit_status = 0;
  Texts not_covered;
  bool timed = false;
  std::optional<std::string> label;
  std::optional<std::string> function;
  std::optional<bool> regression;  // with --baseline or --known
  // Release 0.1.0 wrote neither.
  std::optional<int64_t> case_set;
  std::optional<bool> complete;
};

struct Gpu {
  std::string pci_address;
  Fact pci_id, model, architecture, memory, pci_link;
  std::optional<bool> pcie_atomics;
  std::map<std::string, std::string> firmware;
};

struct Device {
  std::string name;
  bool emulated = false;
  bool usable = false;
  Fact model;
  int64_t wave_size = 0;
  std::optional<std::string> problem;
};

struct Library {
  std::string name, path;
  Fact version;
};

struct Environment {
  struct Runtime {
    Fact version, rocm_version, compiler_version, driver_supports;
  };
  struct Pytorch {
    Fact version, python, cuda, hip, collect_env;
    std::map<std::string, std::string> defaults;
  };

  Fact os, kernel, libc, cpu, iommu;
  Fact gcc, clang, cmake;
  Fact amdgpu_driver, nvidia_driver;
  // Those that the run did not use have no facts.
  Runtime hip, cuda;
  Pytorch pytorch;
  std::vector<Gpu> gpus;
  std::vector<Device> devices;
  std::vector<Library> libraries;
  std::map<std::string, std::string> variables;
};

struct Algorithm {
  std::string device, library, algorithm;
  Counts summary;
};

/// A run against a trace.
struct Against {
  struct Cell {
    std::string module, phase;
    double difference, limit;
  };
  struct Step {
    int64_t step;
    std::vector<Cell> cells;
  };

  int64_t status;
  std::string headline;
  Texts lines, table;
  std::vector<Step> chart;
};

struct Watch {
  struct Gap {
    std::string op;
    bool ignored = false;
    std::string stub = {};
  };
  struct FirstNan {
    std::string made_by, op, seen_as;
    Where where;
  };

  std::string python;
  int64_t calls;
  int64_t calls_of_checked_kinds;
  int64_t judged_calls;
  int64_t kinds;
  int64_t checked_kinds;
  double rested_seconds;
  std::optional<int64_t> screened;  // not in reports of 0.2.0
  bool aimed = false;
  std::vector<Gap> not_covered;
  std::optional<FirstNan> first_nan;
  std::optional<Against> against;
};

struct Report {
  Verdict verdict;
  Counts summary;
  std::vector<Finding> findings;
  std::vector<Check> checks;
  Run run;
  Environment environment;
  std::optional<Watch> watch;
  std::vector<Algorithm> algorithms;
  std::optional<std::vector<Folded>> folded;  // if it was cut to size, although perhaps only by its entries' detail
  std::vector<Entry> entries;

  std::span<const Folded> counted() const { return folded ? *folded : std::span<const Folded>(); }
  bool fails(const Entry& entry) const { return entry.is_wrong() || (run.strict && entry.status == Status::Imprecise); }
  /// Whether the run came to its end, on every device that it asked for, and skipped nothing that it should have run.
  bool is_complete() const;
};

// Each throws UsageError, which names the key.
Report report_in(const Json& document);
/// The error names the file too.
Report read_report(const std::string& path);
/// Takes `expected`, `actual` and `worst_elements`, which for a private case lie in a file of their own.
void read_values(const Json& values, Entry& entry);

}  // namespace opcheck::stored
