#include "report/compare/node_reports.hpp"

#include <sys/stat.h>

#include <ctime>
#include <mutex>
#include <numeric>

#include "report/compare/node_names.hpp"
#include "report/report.hpp"
#include "report/words.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/lenient_json.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

/// The entries are most of a report and are not needed. As opcheck writes it they come last, so they need only be
/// checked for damage, which is several times quicker than keeping them.
Json read_without_entries(const std::string& path) {
  if (is_directory(path)) throw UsageError("this folder holds no report");
  std::string text = read_input(path, kMaxFileBytes);
  constexpr std::string_view kEntries = "\n  \"cases\": ";
  const size_t at = text.find(kEntries);
  const size_t end = text.rfind('}');
  const bool as_written = at != std::string::npos && end != std::string::npos && end > at &&
                          trim(text.substr(end)) == "}" &&
                          Json::accept(std::string_view(text).substr(at + kEntries.size(), end - at - kEntries.size()));
  if (as_written) text.replace(at + kEntries.size(), std::string::npos, "[]}");
  Json report = parse_json(std::move(text));
  check_report(report);
  return report;
}

std::string result_of(const Json& report) {
  std::set<std::string> findings;
  for (const Json& finding : list_at(report, "findings")) {
    if (text_at(finding, "/severity") != "note") findings.insert(text_at(finding, "/id"));
  }
  const std::string verdict = text_at(report, "/verdict");
  const bool has_regressed = verdict == "pass" && report.at("run").value("regression", false);
  return fmt::format("{} ({}){}{}", has_regressed ? "regression against its own --baseline" : verdict,
                     report.at("run").value("timed", false) ? "timed" : counts_text(report.at("summary")),
                     findings.empty() ? "" : ": ", join({findings.begin(), findings.end()}, ", "));
}

NodeState state_of(const Json& report) {
  const std::string verdict = text_at(report, "/verdict");
  // With accepted failures a `fail` exits with 0, and with less than its baseline ran a `pass` exits with 1.
  if ((verdict == "pass" || verdict == "fail") && report.at("run").at("exit_status") == 0) return NodeState::Good;
  const Json& findings = list_at(report, "findings");
  const bool only_skipped = std::all_of(findings.begin(), findings.end(), [](const Json& finding) {
    return text_at(finding, "/severity") != "error" || text_at(finding, "/id") == "cases-not-run";
  });
  return verdict == "unavailable" && !findings.empty() && only_skipped ? NodeState::Incomplete : NodeState::Failing;
}

std::optional<int64_t> parse_date(const std::string& text) {
  std::tm parts{};
  const char* end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
  const int64_t offset = parts.tm_gmtoff;
  return end != nullptr && *end == '\0' ? std::optional(timegm(&parts) - offset) : std::nullopt;
}

NodeReport reduced(const Json& report) {
  NodeReport node{.started = parse_date(text_at(report, "/run/started")),
                  .timed = report.at("run").value("timed", false),
                  .verdict = text_at(report, "/verdict"),
                  .result = result_of(report),
                  .state = state_of(report)};
  for (size_t i = 0; i < kStatusNames.size(); ++i) {
    const Json count = report.at("summary").value(std::string(kStatusNames.at(i)), Json(0));
    if (!count.is_number() || count < 0 || count > 1e15) throw UsageError("summary: a count is no count");
    node.counts.at(i) = count;
  }
  std::set<std::string> models;
  for (const Json& gpu : list_at(report.at("environment"), "gpus"))
    models.insert(text_at(gpu, "/model", text_at(gpu, "/pci_id")));
  node.gpu_models = join({models.begin(), models.end()}, ", ");
  for (const Json& device : list_at(report.at("environment"), "devices"))
    node.devices += device.value("usable", false) ? 1 : 0;
  return node;
}

std::pair<int64_t, int64_t> modified(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool is_later(const NodeReport& a, const NodeReport& b, int64_t now) {
  const bool by_dates = a.has_credible_date(now) && b.has_credible_date(now) && a.started != b.started;
  return by_dates ? a.started > b.started : modified(a.file) > modified(b.file);
}

}  // namespace

int64_t NodeReport::results() const {
  return std::accumulate(counts.begin(), counts.begin() + static_cast<int>(Status::Unsupported), int64_t{0});
}

bool NodeReport::has_credible_date(int64_t now) const {
  constexpr int64_t kClockSkew = 24 * 3600;
  return started && *started <= now + kClockSkew;
}

std::map<std::string, NodeReport> latest_reports(const std::vector<std::string>& files,
                                                 const std::set<std::string>& expected, int64_t now) {
  std::vector<std::string> names = nodes_of_files(files, expected);
  std::vector<NodeReport> reports(files.size());
  const auto environments = std::make_shared<std::set<EnvironmentFacts>>();
  std::mutex mutex;
  parallel_for(std::ssize(files), [&](int64_t i) {
    try {
      const Json report = read_without_entries(files[i]);
      names[i] = text_at(report, "/run/label", names[i]);
      EnvironmentFacts facts = environment_facts(report.at("environment"));
      reports[i] = reduced(report);
      const std::lock_guard lock(mutex);
      reports[i].facts = {environments, &*environments->insert(std::move(facts)).first};
    } catch (const std::exception& error) {
      reports[i].damage = fmt::format("{}: {}", files[i], error.what());
    }
    reports[i].file = files[i];
  });
  std::map<std::string, NodeReport> latest;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto [place, added] = latest.try_emplace(names[i]);
    if (added || is_later(reports[i], place->second, now)) place->second = reports[i];
  }
  for (size_t i = 0; i < files.size(); ++i) {
    NodeReport& last = latest.at(names[i]);
    if (reports[i].state == NodeState::Failing && files[i] != last.file) last.earlier_failures.push_back(files[i]);
  }
  return latest;
}

}  // namespace opcheck
