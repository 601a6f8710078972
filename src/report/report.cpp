#include "report/report.hpp"

#include "cases/case_file.hpp"
#include "cases/case_json.hpp"
#include "diagnose/known_faults.hpp"
#include "ops/engine/operator.hpp"
#include "report/algorithms.hpp"
#include "report/entries.hpp"
#include "report/issue.hpp"
#include "report/redact.hpp"
#include "support/json.hpp"
#include "support/version.hpp"

namespace opcheck {
namespace {

Json problem_json(const Problem& problem, const Evidence& evidence, SavedCases& saved, bool with_log) {
  constexpr size_t kListed = 10;
  Json json{{"count", problem.entries.size()}, {"cases", Json::array()}};
  for (size_t i = 0; i < std::min(problem.entries.size(), kListed); ++i)
    json["cases"].push_back(evidence.entries[problem.entries[i]].id);
  json["shrunk"] = problem.shrunk;
  json["example"] = full_entry(problem.example, saved, true);
  if (problem.nearest_passing && !problem.nearest_passing->is_private &&
      given_elements(*problem.nearest_passing) <= kWholeOutput * 16) {
    json["nearest_passing"] = write_case(for_replay(*problem.nearest_passing, problem.example));
  }
  for (const CrossCheck& check : problem.cross_checks)
    json["rungs"].push_back(
        {{"name", check.name}, {"status", name_of(check.status)}, {"detail", shorten(check.detail, 300)}});
  if (problem.repeats > 0) json["repeats"] = {{"runs", problem.repeats}, {"failed", problem.failed_repeats}};
  if (with_log && !problem.log.empty()) json["log"] = problem.log;
  return json;
}

Json known_json(const KnownFault& known) {
  Json json{{"id", known.id}, {"fault", known.fault}, {"workaround", known.workaround}};
  if (!known.link.empty()) json["link"] = known.link;
  return json;
}

Json findings_json(const Report& report, SavedCases& saved) {
  constexpr size_t kProblemBudget = 2'000'000;
  size_t used = 0;
  Json list = Json::array();
  for (const Finding& f : report.findings) {
    Json json{{"id", f.id},           {"severity", name_of(f.severity)}, {"layer", f.layer},
              {"message", f.message}, {"evidence", f.evidence},          {"next_step", f.next_step}};
    if (!f.device.empty()) json["device"] = f.device;
    if (!f.tracker.empty()) json["tracker"] = f.tracker;
    if (!f.workaround.empty()) json["workaround"] = f.workaround;
    if (!f.library.empty()) json["library"] = f.library;
    if (!f.algorithm.empty()) json["algorithm"] = f.algorithm;
    if (!f.commands.empty()) json["commands"] = f.commands;
    if (f.known != nullptr) json["known"] = known_json(*f.known);
    for (const size_t index : f.problems) {
      Json problem = problem_json(report.evidence.problems[index], report.evidence, saved, used < kProblemBudget / 2);
      const size_t size = pretty(problem).size();
      if (used + size > kProblemBudget) continue;
      used += size;
      json["problems"].push_back(std::move(problem));
    }
    list.push_back(std::move(json));
  }
  return list;
}

Json watch_json(const WatchRecord& watch) {
  Json json{{"command", watch.ending.text()},
            {"processes", watch.processes},
            {"calls", watch.calls},
            {"calls_of_checked_kinds", watch.calls_of_checked_kinds},
            {"judged_calls", watch.judged_calls},
            {"kinds", watch.kinds},
            {"checked_kinds", watch.checked_kinds},
            {"rested_seconds", std::ceil(watch.paused_seconds * 100) / 100},
            {"screened", watch.screened},
            {"aimed", watch.is_aimed},
            {"not_covered", Json::array()}};
  if (!watch.python.empty()) json["python"] = watch.python;
  for (const auto& [op, reason, calls, is_ignored] : watch.gaps) {
    json["not_covered"].push_back({{"op", op}, {"reason", reason}, {"calls", calls}, {"ignored", is_ignored}});
    if (watch.stubs.contains(op)) json["not_covered"].back()["stub"] = watch.stubs.at(op);
  }
  if (watch.first_nan) {
    constexpr std::array kMakers{"device", "model", "unjudged", "unseen"};
    json["first_nan"] = {
        {"made_by", kMakers.at(static_cast<size_t>(watch.first_nan->maker))},
        {"op", watch.first_nan->op},
        {"where", where_json(watch.first_nan->where)},
        {"seen_as", WatchRecord::FirstNan::kSightings.at(static_cast<size_t>(watch.first_nan->seen_as))}};
    if (const auto& met_by = watch.first_nan->met_by)
      json["first_nan"]["met_by"] = {{"op", met_by->first}, {"where", where_json(met_by->second)}};
  }
  return json;
}

Json run_json(const Report& report) {
  const RunInfo& run = report.run;
  Json json{{"opcheck", kVersion},
            {"command", run.command},
            {"started", run.started},
            {"seconds", std::round(run.seconds * 100) / 100},
            {"seed", run.seed},
            {"case_set", kCaseSet},
            {"strict", report.evidence.strict},
            {"exit_status", report.exit_status()},
            {"complete", report.is_complete()},
            {"not_covered", run.not_covered}};
  if (run.timed) json["timed"] = true;
  if (!run.function.empty()) json["function"] = run.function;
  if (!run.label.empty()) json["label"] = run.label;
  return json;
}

}  // namespace

bool Report::is_complete() const {
  const auto unusable = [&](const DeviceRecord& device) {
    return device.required && (device.problem || !device.exercised);
  };
  const std::vector<DeviceRecord>& devices = evidence.devices;
  if (evidence.watch) return run.signal == 0 && evidence.watch->is_complete();
  return run.signal == 0 &&
         std::none_of(evidence.entries.begin(), evidence.entries.end(), std::mem_fn(&Entry::should_have_run)) &&
         std::none_of(devices.begin(), devices.end(), unusable) &&
         std::any_of(devices.begin(), devices.end(), [](const DeviceRecord& device) { return device.started; });
}

int Report::exit_status() const {
  if (run.signal != 0) return 128 + run.signal;
  if (std::any_of(evidence.entries.begin(), evidence.entries.end(), [&](const Entry& e) { return evidence.fails(e); }))
    return 1;
  if (evidence.watch && evidence.watch->has_failed()) return 1;
  if (!is_complete()) return 3;
  return std::any_of(findings.begin(), findings.end(), [](const Finding& f) { return f.severity == Severity::Error; })
             ? 1
             : 0;
}

WrittenReport write_report(const Report& report, SavedCases& saved, bool redact) {
  const int status = report.exit_status();
  using enum stored::Verdict;
  const stored::Verdict verdict = status == 0 ? Pass : status == 1 ? Fail : status == 3 ? Unavailable : Interrupted;
  Json json{{"format", kReportFormat}, {"verdict", name_of(verdict)}};
  json.get_ref<Json::object_t&>().reserve(16);
  std::array<int64_t, kStatusNames.size()> counts{};
  for (const Entry& entry : report.evidence.entries) ++counts.at(static_cast<size_t>(entry.verdict.status));
  for (const auto& unlisted : report.evidence.unlisted) counts.at(static_cast<size_t>(Status::Pass)) += unlisted.second;
  for (size_t i = 0; i < counts.size(); ++i) json["summary"][std::string(kStatusNames.at(i))] = counts.at(i);
  json["issue"] = nullptr;  // its place; it is made last, from the rest
  json["findings"] = findings_json(report, saved);
  for (const Check& check : report.checks) {
    constexpr std::array kStates{"passed", "warned", "failed", "not applicable"};
    json["checks"].push_back({{"id", check.id},
                              {"title", check.title},
                              {"state", kStates.at(static_cast<size_t>(check.state))},
                              {"evidence", check.evidence},
                              {"next_step", check.next_step}});
  }
  json["run"] = run_json(report);
  json["environment"] = environment_json(report.evidence);
  if (report.evidence.watch) json["watch"] = watch_json(*report.evidence.watch);
  if (report.evidence.watch && report.evidence.watch->against) {
    Json against = Json::parse(report.evidence.watch->against->reply);
    json["divergence"] = against.value("divergence", Json());
    against.erase("divergence");
    json["watch"]["against"] = std::move(against);
  }
  if (Json rows = algorithms_json(report.evidence); !rows.empty()) json["algorithms"] = std::move(rows);
  add_entries(report.evidence, saved, json);
  if (redact) Redactor::of_this_machine().apply(json);
  stored::Report stored = stored::report_in(json);
  json["issue"] = issue_of(stored);
  return {std::move(json), std::move(stored)};
}

}  // namespace opcheck
