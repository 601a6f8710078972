#include "report/compare/comparison.hpp"

#include <map>
#include <set>

#include "cases/pytorch/pytorch_cases.hpp"
#include "ops/engine/operator.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

using enum Change::Kind;

struct ChangeKind {
  const char* key;
  const char* words;
  bool regression;
};

/// In the order of Change::Kind.
constexpr std::array<ChangeKind, 9> kKinds{{
    {"newly_failing", "newly failing", true},
    {"newly_unsupported", "newly unsupported", true},
    {"no_longer_run", "no longer run", true},
    {"newly_checked", "failing and newly checked: the old report's release had no such case", false},
    {"fixed", "fixed", false},
    {"still_failing", "still failing", false},
    {"accepted", "accepted as known", false},
    {"less_accurate", "less accurate, but still passing", false},
    {"bits_changed", "passing with other bits", false},
}};

const ChangeKind& about(Change::Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

using Key = std::array<std::string, 3>;  // an id or an operator, the device and the route

/// Of an entry, or of entries that are only counted.
Key operator_key(const auto& entry) { return {entry.op, entry.device, entry.route}; }

bool has_result(Status status) { return status != Status::Skipped && status != Status::Unsupported; }

/// Entries that are only counted have no symptom of their own.
Symptom symptom_of(Status status, Symptom own = Symptom::None) {
  if (own != Symptom::None) return own;
  return status == Status::Crash ? Symptom::Crash : status == Status::Timeout ? Symptom::Hang : Symptom::None;
}

Symptom symptom_of(const stored::Entry& entry) { return symptom_of(entry.status, entry.symptom); }

/// The same failure or a milder one. Whether a wrong value is one bit from a right one is partly chance.
bool is_same_failure(const stored::Entry& old, const stored::Entry& now) {
  const Symptom before = symptom_of(old);
  const Symptom after = symptom_of(now);
  if (now.status == Status::Imprecise) return is_of_values(before);
  if (now.status != old.status) return false;
  return after == before || (after == Symptom::SlightlyOff && is_of_values(before)) ||
         (after == Symptom::WrongValues && before == Symptom::BitFlip);
}

std::string change_text(const FactChange& change) {
  return fmt::format("{}: {} -> {}", change.name, change.before, change.after);
}

/// One report's entries.
struct Side {
  explicit Side(const stored::Report& report) : strict(report.run.strict) {
    for (const stored::Entry& entry : report.entries) {
      entries[{entry.id, entry.device, entry.route}] = &entry;
      ran[operator_key(entry)] += has_result(entry.status) ? 1 : 0;
      has_probes = has_probes || entry.is_probe();
    }
    for (const stored::Folded& counted : report.counted()) {
      if (has_result(counted.status)) ran[operator_key(counted)] += counted.count;
      folded[counted.status == Status::Pass ? 1 : 0].insert(operator_key(counted));
      counted_statuses.emplace(operator_key(counted), counted.status);
    }
  }

  bool fails(Status status) const { return is_wrong(status) || (strict && status == Status::Imprecise); }
  bool is_folded(const Key& op) const { return folded[0].contains(op) || folded[1].contains(op); }

  bool strict;
  bool has_probes = false;
  std::map<Key, const stored::Entry*> entries;
  std::map<Key, int64_t> ran;           // by operator
  std::array<std::set<Key>, 2> folded;  // operators of which failing, and passing, entries are only counted
  std::set<std::pair<Key, Status>> counted_statuses;
};

class Comparer {
 public:
  Comparer(const stored::Report* before, const stored::Report& after, const std::vector<KnownFailure>& known)
      : before_(before), after_(after), known_(known), new_(after) {
    if (before != nullptr) old_.emplace(*before);
    result_.incomplete = !after.is_complete();
    same_inputs_ = before != nullptr && before->run.seed == after.run.seed;
  }

  Comparison run() && {
    for (const auto& [key, entry] : new_.entries)
      compare(key, old_ && old_->entries.contains(key) ? old_->entries.at(key) : nullptr, *entry);
    for (const stored::Folded& counted : after_.counted()) {
      const Key op = operator_key(counted);
      if (new_.fails(counted.status) && !(old_ && old_->counted_statuses.contains({op, counted.status})))
        add(NewlyFailing, op, "entries that are only counted", symptom_of(counted.status));
    }
    compare_findings();
    if (old_) find_lost();
    if (old_) compare_environments();
    add_warnings();
    return std::move(result_);
  }

 private:
  void add(Change::Kind kind, const Key& key, std::string detail, Symptom symptom = Symptom::None) {
    const bool acceptable = about(kind).regression || kind == StillFailing || kind == NewlyChecked;
    if (const KnownFailure* known = acceptable ? index_.find(key[0], key[1], symptom) : nullptr) {
      std::tie(kind, detail) = std::pair(Accepted, known->reason);
      used_.insert(known);
    }
    result_.changes[kind].push_back({key[0], key[1], key[2], shorten(detail, 240)});
  }

  void compare(const Key& key, const stored::Entry* old, const stored::Entry& now) {
    if (new_.fails(now.status)) {
      if (now.known && accepts_builtin_) return add(Accepted, key, "the known fault " + *now.known);
      const bool failed = old != nullptr && new_.fails(old->status);
      if (failed && is_same_failure(*old, now)) return add(StillFailing, key, now.reason, symptom_of(now));
      if (old == nullptr && old_ && now.since > before_->run.case_set.value_or(1))
        return add(NewlyChecked, key, now.reason, symptom_of(now));
      const std::string was = failed ? fmt::format("it was {}, and now: ", name_of(symptom_of(*old))) : "";
      return add(NewlyFailing, key, was + now.reason, symptom_of(now));
    }
    if (old == nullptr) {
      // It may have been among the passes that the old report only counts. `find_lost` compares the counts.
      return;
    }
    if (!has_result(now.status)) {
      if (has_result(old->status))
        add(now.status == Status::Unsupported ? NewlyUnsupported : NoLongerRun, key, now.reason);
    } else if (new_.fails(old->status)) {
      add(Fixed, key, "");
    } else if (has_result(old->status) && same_inputs_) {
      compare_passes(key, *old, now);
    }
  }

  void compare_passes(const Key& key, const stored::Entry& old, const stored::Entry& now) {
    const double before = old.worst_error;
    const double after = now.worst_error;
    // Another order of addition moves the worst error about, so only a clear step counts.
    if ((old.status == Status::Pass && now.status == Status::Imprecise) ||
        (after > 2 * before && after > before + 0.2)) {
      add(LessAccurate, key,
          now.status != old.status ? "now imprecise, by the mode " + (now.mode.empty() ? "unknown" : now.mode)
                                   : fmt::format("the worst error went from {} to {} of its limit",
                                                 number_text(before, 2), number_text(after, 2)));
    } else if (now.deterministic && old.output_hash != now.output_hash) {
      add(BitsChanged, key, "");
    }
  }

  void find_lost() {
    const bool timed = after_.run.timed;
    // A failing run adds the probes by itself, so a later one that passes has not lost them.
    const bool probes_were_added =
        !new_.has_probes && before_->verdict == stored::Verdict::Fail && after_.verdict == stored::Verdict::Pass;
    // A later case set may have replaced cases of PyTorch's by others. Their operator must still have run.
    const auto may_be_replaced = [&](const Key& op) {
      return before_->run.case_set.value_or(1) < after_.run.case_set.value_or(1) && op[2] == kTorchRoute &&
             new_.ran.contains(op) && new_.ran.at(op) > 0;
    };
    for (const auto& [key, old] : old_->entries) {
      const Key op = operator_key(*old);
      if (may_be_replaced(op) && is_retired_id(old->id)) continue;
      if (new_.entries.contains(key) || !has_result(old->status) || (old->is_probe() && probes_were_added) || timed)
        continue;
      if (!new_.is_folded(op)) add(NoLongerRun, key, "");
      if (new_.folded[1].contains(op) && !new_.folded[0].contains(op) && new_.fails(old->status)) add(Fixed, key, "");
    }
    for (const auto& [op, count] : old_->ran) {
      const int64_t now = new_.ran.contains(op) ? new_.ran.at(op) : 0;
      if ((old_->is_folded(op) || new_.is_folded(op)) && now < (timed ? std::min<int64_t>(count, 1) : count))
        add(NoLongerRun, op, fmt::format("{} fewer cases have a result", count - now));
    }
  }

  /// Findings about the machine. Those that explain entries have been counted as their entries.
  void compare_findings() {
    const auto errors = [](const stored::Report* report) {
      std::map<std::string, std::string> found;
      if (report == nullptr) return found;
      for (const stored::Finding& finding : report->findings) {
        if (finding.severity == Severity::Error && finding.problems.empty()) found[finding.id] = finding.message;
      }
      return found;
    };
    const auto old = errors(before_);
    const auto now = errors(&after_);
    for (const auto& [id, message] : now)
      add(old.contains(id) ? StillFailing : NewlyFailing, {id, "", "finding"}, message);
    for (const auto& [id, message] : old) {
      if (!now.contains(id)) add(Fixed, {id, "", "finding"}, "");
    }
    std::vector<std::string>& notes = result_.notes;
    for (const stored::Finding& finding : after_.findings) {
      const std::string note = fmt::format("the new report has the finding {} on {}", finding.id, finding.device);
      if (!finding.problems.empty() && notes.size() < 5 && std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }

  void compare_environments() {
    result_.environment = fact_changes(environment_facts(before_->environment), environment_facts(after_.environment));
    if (!same_inputs_) result_.notes.emplace_back("the seeds differ, so accuracy and bits were not compared");
    if (before_->run.opcheck != after_.run.opcheck)
      result_.notes.emplace_back("the reports come from two versions of opcheck, whose own kernels may differ");
    if (before_->folded || after_.folded)
      result_.notes.emplace_back("entries that a report only counts were compared by their number alone");
  }

  void add_warnings() {
    if (before_ != nullptr && !before_->is_complete()) {
      result_.warnings.push_back(fmt::format(
          "the old report {}, so what it did not run cannot be missed now. Make a new one on a good run",
          before_->verdict == stored::Verdict::Interrupted ? "is of an interrupted run"
                                                           : "is of a run that could not check everything"));
    }
    for (const KnownFailure& known : known_) {
      if (!known.is_builtin && !used_.contains(&known))
        result_.warnings.push_back(fmt::format("the known failure {} matches nothing", quote(known.id)));
    }
  }

  const stored::Report* before_;
  const stored::Report& after_;
  const std::vector<KnownFailure>& known_;
  KnownIndex index_{known_};
  bool accepts_builtin_ = std::ranges::any_of(known_, &KnownFailure::is_builtin);
  std::set<const KnownFailure*> used_;
  Side new_;
  std::optional<Side> old_;
  bool same_inputs_;
  Comparison result_;
};

}  // namespace

bool Comparison::is_regression() const {
  return std::ranges::any_of(changes, [](const auto& of_kind) { return about(of_kind.first).regression; });
}

Comparison compare_reports(const stored::Report* before, const stored::Report& after,
                           const std::vector<KnownFailure>& known) {
  return Comparer(before, after, known).run();
}

void log_warnings(const Comparison& comparison) {
  for (const std::string& warning : comparison.warnings) logging::warn(warning);
}

Json comparison_json(const Comparison& comparison) {
  Json json{{"regression", comparison.is_regression()},
            {"incomplete", comparison.incomplete},
            {"environment", Json::array()},
            {"notes", comparison.notes},
            {"warnings", comparison.warnings}};
  for (const auto& [name, before, after] : comparison.environment)
    json["environment"].push_back({{"name", name}, {"before", before}, {"after", after}});
  for (const ChangeKind& kind : kKinds) json[kind.key] = Json::array();
  for (const auto& [kind, changes] : comparison.changes) {
    for (const auto& [id, device, route, detail] : changes)
      json[about(kind).key].push_back({{"id", id}, {"device", device}, {"route", route}, {"detail", detail}});
  }
  return json;
}

std::vector<std::string> change_lines(const Comparison& comparison) {
  constexpr size_t kNamed = 8;
  std::vector<std::string> lines;
  for (const FactChange& change : comparison.environment) lines.push_back(change_text(change));
  for (const auto& [kind, changes] : comparison.changes) {
    std::set<std::string> subjects;
    for (const Change& c : changes) subjects.insert(c.id.starts_with("probe/") ? c.id : c.id.substr(0, c.id.find('/')));
    const std::vector named(subjects.begin(), std::next(subjects.begin(), std::min(subjects.size(), kNamed)));
    lines.push_back(fmt::format("{}: {}{}", about(kind).words, join(named, ", "),
                                subjects.size() > kNamed ? fmt::format(" and {} more", subjects.size() - kNamed) : ""));
  }
  return lines;
}

std::string comparison_text(const Comparison& comparison, bool verbose) {
  constexpr size_t kShown = 5;
  std::vector<std::string> counts;
  std::string lists;
  for (const auto& [kind, changes] : comparison.changes) {
    if (about(kind).regression) counts.push_back(fmt::format("{} {}", changes.size(), about(kind).words));
    lists += fmt::format("\n{} {}:\n", changes.size(), about(kind).words);
    for (size_t i = 0; i < changes.size() && (verbose || i < kShown); ++i) {
      const Change& change = changes[i];
      const std::string detail = verbose ? change.detail : change.detail.substr(0, change.detail.find("; "));
      lists +=
          fmt::format("  {}\n", printable(fmt::format("{} [{}]{}", change.id, trim(change.device + " " + change.route),
                                                      detail.empty() ? "" : ": " + detail)));
    }
    if (!verbose && changes.size() > kShown) lists += fmt::format("  ... and {} more\n", changes.size() - kShown);
  }
  std::string text = !counts.empty() ? fmt::format("REGRESSION {}\n", join(counts, ", "))
                     : comparison.incomplete
                         ? "INCOMPLETE no regression in what ran, but the new run could not use a device, was "
                           "interrupted, or skipped cases\n"
                         : "OK no regression\n";
  for (const std::string& note : comparison.notes) text += fmt::format("  {}\n", printable(note));
  if (!comparison.environment.empty()) text += "\nWhat changed on the machine:\n";
  for (const FactChange& change : comparison.environment) text += fmt::format("  {}\n", printable(change_text(change)));
  return text + lists;
}

}  // namespace opcheck
