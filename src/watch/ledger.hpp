// The books of a watched program: its kinds of call, what became of each, and the entries that follow.
#pragma once

#include <deque>

#include "results/evidence.hpp"

namespace opcheck::watch {

/// In place of an operator, in gaps that --ignore cannot excuse.
inline constexpr const char* kWholeProcess = "a process";
inline constexpr const char* kUnseenNan = "the making of a NaN";

/// The calls of one process that share an operator, dtypes, shapes, strides and arguments.
struct CallKind {
  std::string op;
  std::string dtype;
  std::string shapes;      // "8x64+64"
  std::string device;      // "torch:cuda:0"
  Where where;             // of the first
  bool is_graph = false;   // a whole compiled graph, and not one operator
  bool is_custom = false;  // from outside PyTorch
  int64_t calls = 0;       // known once the process has ended
  bool checked = false;
  std::string gap = {};  // why it was not

  std::string id() const { return fmt::format("{}/{}/{}", op, dtype, shapes); }
};

/// A call that was copied out to be judged.
struct Sample {
  CallKind* kind;
  Where where;
  double time;  // by the wall clock, which the processes share
  bool makes_nan = false;
  bool in_part = false;
  bool is_repeatable = true;           // another process can make the call
  const CallKind* overflow = nullptr;  // whose infinity has led to its NaN
  Where overflow_where = {};
  std::string pytorch_version = {};
};

class Ledger {
 public:
  explicit Ledger(bool strict) : strict_(strict) {}

  /// It stays where it is.
  CallKind& add_kind(CallKind kind) { return kinds_.emplace_back(std::move(kind)); }
  /// True if it is the first wrong result of its operator.
  bool add_verdict(const Sample& sample, const Task& task, Verdict verdict);
  /// Of a call that cannot be run again alone, such as a collective.
  void add_judged(const Sample& sample, Verdict verdict);
  void add_unjudged(const Sample& sample, std::string reason);
  /// The call was in flight when its process crashed, hung or met an error of the device, or it breaks a rule that
  /// needs no reference. Its kind does not count as judged for that.
  void add_mishap(const Sample& sample, Verdict verdict);
  void add_nan(WatchRecord::FirstNan nan, double time);
  /// Something that computes values and is not judged. Gaps that are alike are counted together.
  void add_gap(const std::string& op, const std::string& reason, int64_t calls);
  /// A glob of --module stands for a module that has been called, or what a reference names has been.
  void add_match(const std::string& glob) { matched_.insert(glob); }
  bool has_match(const std::string& glob) const { return matched_.contains(glob); }
  /// A reference of the user's. `obstacle` says why it cannot be matched, where that is known.
  void add_reference(const std::string& name, const std::string& obstacle);

  WatchRecord& record() { return record_; }
  /// "120 calls judged, 1 operator wrong".
  std::string progress() const;
  /// Gives `evidence` the entries, the wrong ones first and in the order of their calls, and the record.
  void close(Evidence& evidence);

 private:
  struct Timed {
    Entry entry;
    double time;
    std::set<const CallKind*> kinds;
  };

  bool is_failure(const Verdict& verdict) const {
    return is_wrong(verdict.status) || (strict_ && verdict.status == Status::Imprecise);
  }
  void enter(const Sample& sample, Entry entry);
  void add_nan(WatchRecord::FirstNan::Maker maker, const Sample& sample);
  void count_kinds();

  bool strict_;
  std::deque<CallKind> kinds_;
  std::map<std::pair<std::string, std::string>, Timed> entries_;         // by id and device
  std::set<std::string> failures_;                                       // operators
  std::map<std::pair<std::string, const KnownFault*>, int> cases_kept_;  // by operator and known fault
  std::map<std::pair<std::string, std::string>, int64_t> gaps_;          // calls, by operator and reason
  std::set<std::string> matched_;
  std::map<std::string, std::string> references_;  // the obstacles, by name
  bool has_unseen_nan_ = false;
  double elements_kept_ = 0;
  double first_nan_time_ = INFINITY;
  WatchRecord record_;
};

}  // namespace opcheck::watch
