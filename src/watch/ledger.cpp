#include "watch/ledger.hpp"

#include "diagnose/known_faults.hpp"
#include "ops/engine/operator.hpp"
#include "report/private_text.hpp"

namespace opcheck::watch {
namespace {

using Maker = WatchRecord::FirstNan::Maker;

// Of the calls that fail, so many of each operator and known fault keep their tensors, while there is room.
constexpr int kCasesKept = 3;
constexpr double kElementsKept = 1 << 27;

bool is_given_nan(const Case& c) {
  const std::vector<std::string> written =
      c.ground == Ground::Reference ? c.written_operands() : std::vector<std::string>();
  for (const auto& [name, tensor] : c.args.operands()) {
    if (name == "out" || std::ranges::count(written, name) > 0) continue;  // it may hold anything
    for (int64_t i = 0; is_float(tensor.dtype()) && i < tensor.count(); ++i) {
      if (std::isnan(tensor.real(i))) return true;
    }
  }
  return false;
}

/// Empty if the verdict is about the call, and not about what kept the judge from it.
std::string gap_in(const Verdict& verdict, const Case& c) {
  const bool about_call = verdict.status <= Status::Fail && verdict.symptom != Symptom::FileDisagrees;
  if (!about_call) return verdict.not_covered.empty() ? verdict.reason : verdict.not_covered;
  // No schema says where a NaN may spread.
  const bool unclear = verdict.status == Status::Fail && verdict.oracle == OracleKind::Estimated && is_given_nan(c);
  return unclear ? "its inputs held NaN already" : "";
}

bool gave_wrong_nan(const Verdict& verdict) {
  return verdict.symptom == Symptom::Nan || std::any_of(verdict.mismatches.begin(), verdict.mismatches.end(),
                                                        [](const Mismatch& m) { return std::isnan(m.actual.real()); });
}

}  // namespace

void Ledger::add_gap(const std::string& op, const std::string& reason, int64_t calls) { gaps_[{op, reason}] += calls; }

void Ledger::add_reference(const std::string& name, const std::string& obstacle) {
  if (std::string& known = references_[name]; known.empty()) known = obstacle;
}

void Ledger::add_nan(WatchRecord::FirstNan nan, double time) {
  if (nan.maker == Maker::Unjudged) add_gap(nan.op, "it made a NaN, and that call could not be judged", 1);
  if (nan.maker == Maker::Unseen && nan.seen_as != WatchRecord::FirstNan::Sighting::Data) {
    if (!std::exchange(has_unseen_nan_, true))
      add_gap(kUnseenNan, fmt::format("it went unseen, before {} {}", nan.op, nan.where.text()), 0);
  }
  if (time >= first_nan_time_) return;
  first_nan_time_ = time;
  record_.first_nan = std::move(nan);
}

void Ledger::add_nan(Maker maker, const Sample& sample) {
  WatchRecord::FirstNan nan{maker, sample.kind->op, sample.where};
  if (sample.overflow != nullptr && maker != Maker::Device) {
    // The call that overflowed was sent, and so judged, before this one.
    nan = {failures_.contains(sample.overflow->op) ? Maker::Device
           : sample.overflow->checked              ? maker
                                                   : Maker::Unjudged,
           sample.overflow->op, sample.overflow_where};
    nan.met_by = {sample.kind->op, sample.where};
  }
  add_nan(std::move(nan), sample.time);
}

void Ledger::add_unjudged(const Sample& sample, std::string reason) {
  sample.kind->gap = shorten(reason.substr(0, reason.find('\n')), 200);
  if (sample.makes_nan) add_nan(Maker::Unjudged, sample);
}

bool Ledger::add_verdict(const Sample& sample, const Task& task, Verdict verdict) {
  if (const std::string gap = gap_in(verdict, *task.test); !gap.empty()) {
    add_unjudged(sample, without_numbers(gap));
    return false;
  }
  ++record_.judged_calls;
  sample.kind->checked = true;
  if (sample.makes_nan)
    add_nan(verdict.status <= Status::Imprecise                         ? Maker::Model
            : verdict.status == Status::Fail && gave_wrong_nan(verdict) ? Maker::Device
                                                                        : Maker::Unjudged,
            sample);
  const bool is_news = is_failure(verdict) && !failures_.contains(task.test->name());
  enter(sample, Entry::of(task, sample.kind->device, std::move(verdict)));
  return is_news;
}

void Ledger::add_judged(const Sample& sample, Verdict verdict) {
  ++record_.judged_calls;
  sample.kind->checked = true;
  add_mishap(sample, std::move(verdict));
}

void Ledger::add_mishap(const Sample& sample, Verdict verdict) {
  const CallKind& kind = *sample.kind;
  verdict.exercised = true;
  enter(sample, {.op = kind.op,
                 .dtype = kind.dtype,
                 .device = kind.device,
                 .route = kind.is_graph ? kCompileRoute : kTorchRoute,
                 .verdict = std::move(verdict)});
}

void Ledger::enter(const Sample& sample, Entry entry) {
  const bool fails = is_failure(entry.verdict);
  entry.id = sample.kind->id() + (fails && sample.where.rank ? fmt::format("/rank{}", *sample.where.rank) : "");
  entry.where = sample.where;
  entry.in_part = sample.in_part;
  if (sample.kind->is_graph) entry.dtype = sample.kind->dtype;  // its inputs were not sent
  entry.deterministic = false;
  entry.is_custom = entry.is_custom || sample.kind->is_custom;
  const auto [place, is_new] = entries_.try_emplace({entry.id, entry.device});
  Timed& kept = place->second;
  kept.kinds.insert(sample.kind);
  const Verdict& old = kept.entry.verdict;
  const bool nearer_limit = !fails && entry.verdict.status == old.status && entry.verdict.worst_error > old.worst_error;
  // A known fault must not hide another one in a later call.
  const bool has_failed = !is_new && is_failure(old);
  if (has_failed && (!fails || kept.entry.known == nullptr)) return;
  if (!is_new && !has_failed && entry.verdict.status <= old.status && !nearer_limit) return;
  // Of a graph that could not be sent whole, only an output was.
  const bool can_be_replayed =
      entry.test && sample.is_repeatable && (!entry.test->context.compile || !entry.test->context.graph.empty());
  if (fails && can_be_replayed) entry.known = known_fault_of(entry, sample.pytorch_version);
  if (has_failed && entry.known != nullptr) return;
  if (fails) failures_.insert(entry.op);
  const int earlier = fails ? cases_kept_[{entry.op, entry.known}]++ : kCasesKept;
  if (can_be_replayed && earlier < kCasesKept && elements_kept_ < kElementsKept) {
    entry.test->id = entry.id;
    elements_kept_ += entry.test->args.elements();
  } else {
    entry.test.reset();
  }
  std::tie(kept.entry, kept.time) = std::pair(std::move(entry), sample.time);
}

std::string Ledger::progress() const {
  return fmt::format("{} judged{}", plural(record_.judged_calls, "call"),
                     failures_.empty() ? "" : fmt::format(", {} wrong", plural(std::ssize(failures_), "operator")));
}

void Ledger::count_kinds() {
  for (const CallKind& kind : kinds_) {
    if (kind.calls == 0 && !kind.checked) continue;  // each has raised an error, and computed nothing
    ++record_.kinds;
    record_.calls += kind.calls;
    record_.checked_kinds += kind.checked ? 1 : 0;
    record_.calls_of_checked_kinds += kind.checked ? kind.calls : 0;
    if (kind.where.rank) record_.ranks.insert(*kind.where.rank);
    if (!kind.checked) add_gap(kind.op, kind.gap.empty() ? "the run ended before it was judged" : kind.gap, kind.calls);
  }
  for (const auto& [name, obstacle] : references_) {
    if (!has_match(name))
      add_gap("--references " + name, obstacle.empty() ? "nothing of that name was called" : obstacle, 0);
  }
  for (const auto& [key, calls] : gaps_) record_.gaps.push_back({key.first, key.second, calls});
  std::stable_sort(record_.gaps.begin(), record_.gaps.end(),
                   [](const auto& a, const auto& b) { return a.calls > b.calls; });
}

void Ledger::close(Evidence& evidence) {
  count_kinds();
  std::vector<Timed*> order;
  for (auto& [key, timed] : entries_) order.push_back(&timed);
  const auto rank = [&](const Timed* timed) { return std::pair(!is_failure(timed->entry.verdict), timed->time); };
  std::stable_sort(order.begin(), order.end(), [&](const Timed* a, const Timed* b) { return rank(a) < rank(b); });
  for (Timed* timed : order) {
    for (const CallKind* kind : timed->kinds) timed->entry.calls += kind->calls;
    evidence.entries.push_back(std::move(timed->entry));
  }
  evidence.watch = std::move(record_);
}

}  // namespace opcheck::watch
