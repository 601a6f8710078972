#include "report/entries.hpp"

#include <map>
#include <set>

#include "cases/case_json.hpp"
#include "diagnose/known_faults.hpp"
#include "ops/engine/operator.hpp"
#include "report/algorithms.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

// GitHub takes 25 MB. These leave room for the findings, the environment and the indentation.
constexpr size_t kDetailBudget = 6'000'000;  // bytes of failing entries with their cases and values
constexpr size_t kEntryBudget = 20'000'000;  // bytes of all entries
constexpr size_t kBriefEntry = 70;           // bytes of indentation and punctuation that `pretty` may add to one
constexpr int64_t kLargestCaseData = 200'000;

double rounded(double value) {
  if (!(value < 1e300)) return 1e300;  // JSON has no infinity
  return round_to(DType::Float32, value) < 1e38 ? shortest(DType::BFloat16, round_to(DType::BFloat16, value)) : value;
}

Json brief_entry(const Entry& entry) {
  const Verdict& verdict = entry.verdict;
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(verdict.status == Status::Pass ? 12 : 28);
  json["id"] = entry.id;
  json["op"] = entry.op;
  if (!entry.dtype.empty()) json["dtype"] = entry.dtype;
  json["device"] = entry.device;
  json["route"] = entry.route;
  json["status"] = name_of(verdict.status);
  if (entry.since > 1 && verdict.status != Status::Pass) json["since"] = entry.since;
  if (verdict.oracle) json["oracle"] = name_of(*verdict.oracle);
  if (verdict.worst_error) json["worst_error"] = rounded(*verdict.worst_error);
  if (verdict.ulp_error > 0) json["ulp_error"] = rounded(verdict.ulp_error);
  if (!verdict.output_hash.empty()) json["output_hash"] = verdict.output_hash;
  if (!entry.deterministic) json["deterministic"] = false;
  if (verdict.open_elements > 0) json["undefined_elements"] = verdict.open_elements;
  if (verdict.symptom != Symptom::None) json["symptom"] = name_of(verdict.symptom);
  if (verdict.mode) json["mode"] = name_of(*verdict.mode);
  if (verdict.status == Status::Skipped)
    json["cause"] = name_of(verdict.cause == Cause::None ? Cause::Other : verdict.cause);
  if (entry.known != nullptr) json["known"] = entry.known->id;
  if (entry.where) json["where"] = where_json(*entry.where);
  if (entry.calls > 0) json["calls"] = entry.calls;
  if (entry.in_part) json["in_part"] = true;
  add_forced(entry, json);
  if (!verdict.reason.empty()) json["reason"] = shorten(verdict.reason, 200);
  return json;
}

/// About what it takes in the file, which is quicker to guess than to write.
size_t passing_size(const Json& entry) {
  size_t size = 30;
  for (auto it = entry.begin(); it != entry.end(); ++it) {
    size += it.key().size() + 6 +
            (it->is_string()       ? it->get_ref<const std::string&>().size()
             : it->is_structured() ? compact(*it).size()
                                   : 8);
  }
  return size;
}

/// Wrong entries get their detail first, the first of each kind before its repeats, and passing entries come last.
std::vector<size_t> by_importance(const Evidence& evidence) {
  std::map<std::string, int> seen;
  std::vector<std::tuple<int, int, size_t>> ranks;
  for (const Entry& e : evidence.entries) {
    const int kind = evidence.fails(e) ? 0 : e.verdict.status == Status::Pass ? 2 : 1;
    ranks.emplace_back(
        kind, kind == 2 ? 0 : seen[fmt::format("{}{}{}{}", e.device, e.op, e.route, name_of(e.verdict.symptom))]++,
        ranks.size());
  }
  std::sort(ranks.begin(), ranks.end());
  std::vector<size_t> order;
  order.reserve(ranks.size());
  for (const auto& rank : ranks) order.push_back(std::get<2>(rank));
  return order;
}

/// The failing cases that the report has no room for. Small ones share files, since a broken GPU fails them all.
void save_overflow(const std::vector<Entry>& entries, const std::vector<size_t>& overflow, SavedCases& saved,
                   std::vector<Json>& written) {
  constexpr size_t kCasesInAFile = 1000;
  constexpr int64_t kSmall = 1000;  // given values
  std::vector<Case> cases;
  std::vector<size_t> members;
  std::set<std::string> ids;
  const auto flush = [&] {
    const std::optional<std::string> path = cases.empty() ? std::nullopt : saved.save_together(cases);
    for (const size_t member : path ? members : std::vector<size_t>()) written[member]["saved"] = *path;
    cases.clear();
    members.clear();
    ids.clear();
  };
  for (const size_t i : overflow) {
    Case c = for_replay(*entries[i].test, entries[i]);
    if (c.is_private || c.id != entries[i].id || given_elements(c) > kSmall) {
      if (const auto paths = saved.save(c)) written[i]["saved"] = paths->test;
      continue;
    }
    if (ids.insert(c.id).second) cases.push_back(std::move(c));  // it may have failed on several routes
    members.push_back(i);
    if (cases.size() == kCasesInAFile) flush();
  }
  flush();
}

}  // namespace

int64_t given_elements(const Case& c) {
  int64_t count = 0;
  for (const auto& [name, tensor] : c.args.operands()) {
    count += tensor.fill() != nullptr ? static_cast<int64_t>(tensor.fill()->values.size()) : tensor.count();
  }
  for (const Tensor& tensor : c.expect_outputs.value_or(Tensors())) count += tensor.count();
  return count;
}

Case for_replay(Case c, const Entry& entry) {
  c.devices.assign(is_pytorch_route(entry.route) ? 1 : 0, entry.device);
  c.failed_when_forced = entry.forced != nullptr;
  return c;
}

Json where_json(const Where& where) {
  Json json = Json::object();
  if (!where.file.empty()) json.update({{"file", where.file}, {"line", where.line}});
  if (!where.module.empty()) json["module"] = where.module;
  json["rank"] = where.rank.value_or(0);
  json["step"] = where.step;
  if (where.backward) json["backward"] = true;
  json["text"] = where.text();
  return json;
}

void add_values(const Verdict& verdict, Json& json) {
  if (!verdict.expected.empty()) json["expected"] = write_tensors(verdict.expected, DataForm::Numbers);
  if (!verdict.actual.empty()) json["actual"] = write_tensors(verdict.actual, DataForm::Numbers);
  for (const Mismatch& m : verdict.mismatches) {
    json["worst_elements"].push_back({{"output", m.output},
                                      {"index", m.index},
                                      {"expected", to_json(m.expected)},
                                      {"actual", to_json(m.actual)},
                                      {"limit", rounded(m.limit)}});
  }
}

Json full_entry(const Entry& entry, SavedCases& saved, bool is_example) {
  const Verdict& verdict = entry.verdict;
  Json json = brief_entry(entry);
  if (verdict.status == Status::Pass) return json;
  json["reason"] = verdict.reason;
  if (!verdict.pattern.empty()) json["pattern"] = verdict.pattern;
  if (verdict.wrong_elements > 0) json["wrong_elements"] = verdict.wrong_elements;
  const bool is_private = entry.is_private();
  const auto is_result = [](const OutputSpec& spec) { return spec.label.starts_with("result") || spec.label.empty(); };
  const bool as_the_catalogue_says = entry.test && entry.test->is_plain() && verdict.oracle != OracleKind::Estimated &&
                                     std::all_of(verdict.outputs.begin(), verdict.outputs.end(), is_result);
  for (const OutputSpec& spec : as_the_catalogue_says ? OutputSpecs() : verdict.outputs)
    json["outputs"].push_back({{"label", spec.label}, {"dtype", name_of(spec.dtype)}, {"shape", spec.shape}});
  if (!is_private) add_values(verdict, json);
  if (verdict.error_map.columns > 0)
    json["error_map"] = {{"columns", verdict.error_map.columns}, {"cells", verdict.error_map.cells}};
  if (!entry.test) return json;
  const bool can_be_replayed = verdict.status != Status::Skipped && verdict.status != Status::Unsupported;
  if (!is_private && given_elements(*entry.test) <= kLargestCaseData) {
    json["case"] = write_case(for_replay(*entry.test, entry));
  } else if (can_be_replayed && (is_example || !entry.test->is_built_in)) {  // a built-in one is found by its id
    const Case c = for_replay(*entry.test, entry);
    const std::optional<SavedCases::Paths> paths = saved.save(c);
    json["case"] = SavedCases::described(c, paths);
    if (paths) json["saved"] = paths->test;
    Json values = Json::object();
    add_values(verdict, values);
    if (paths) saved.save_values(paths->test, values);
  }
  return json;
}

void add_entries(const Evidence& evidence, SavedCases& saved, Json& json) {
  std::vector<Json> written(evidence.entries.size());
  size_t used = 0;
  std::vector<size_t> overflow;
  int64_t without_detail = 0;
  for (const size_t i : by_importance(evidence)) {
    const Entry& entry = evidence.entries[i];
    const bool passed = entry.verdict.status == Status::Pass;
    if (used > kEntryBudget) break;
    written[i] = used < kDetailBudget ? full_entry(entry, saved, false) : brief_entry(entry);
    if (used >= kDetailBudget && evidence.fails(entry) && entry.test && !entry.test->is_built_in) {
      overflow.push_back(i);
      used += saved.folder().size() + kBriefEntry;
    }
    without_detail += !passed && entry.test && !written[i].contains("case") ? 1 : 0;
    used += passed ? passing_size(written[i]) : pretty(written[i]).size() + kBriefEntry;
  }
  save_overflow(evidence.entries, overflow, saved, written);
  // Passing entries are folded all together or not at all, so that a reader need not guess which are listed.
  const bool fold_passes = used > kEntryBudget;
  EntryCounts counts = evidence.unlisted;
  Json cases = Json::array();
  for (size_t i = 0; i < written.size(); ++i) {
    const Entry& e = evidence.entries[i];
    if (written[i].is_null() || (fold_passes && e.verdict.status == Status::Pass)) {
      ++counts[e.count_key()];
    } else {
      cases.push_back(std::move(written[i]));
    }
  }
  if (!counts.empty() || without_detail > 0) {
    Json& folded = json["folded"] = {{"note",
                                      "To keep the report small, some entries are only counted here, or are listed "
                                      "without their case and values. 'summary' counts them all."},
                                     {"without_detail", without_detail},
                                     {"counts", Json::array()}};
    for (const auto& [key, count] : counts) {
      folded["counts"].push_back({{"op", key[0]},
                                  {"device", key[1]},
                                  {"route", key[2]},
                                  {"status", key[3]},
                                  {"dtype", key[4]},
                                  {"count", count}});
    }
  }
  json["cases"] = std::move(cases);
}

}  // namespace opcheck
