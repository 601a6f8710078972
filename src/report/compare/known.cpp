#include "report/compare/known.hpp"

#include "cases/case_file.hpp"
#include "cases/field.hpp"
#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {

namespace {

std::vector<Symptom> read_symptoms(const Field& field) {
  const std::vector<std::string> names(kSymptomNames.begin() + 1, kSymptomNames.end());
  std::vector<Symptom> symptoms;
  for (const Field& item : field.json().is_array() ? field.items() : std::vector{field}) {
    symptoms.push_back(parse_symptom(lower(trim(item.text()))).value_or(Symptom::None));
    if (symptoms.back() != Symptom::None) continue;
    item.fail(fmt::format("unknown symptom {}.{} Known: {}", quote(item.text()), suggestion(item.text(), names),
                          join(names, ", ")));
  }
  return symptoms;
}

bool covers(const KnownFailure& failure, Symptom symptom) {
  using enum Symptom;
  if (!failure.symptoms.empty()) return std::count(failure.symptoms.begin(), failure.symptoms.end(), symptom) > 0;
  return symptom != Crash && symptom != Hang && symptom != LostOnHost && symptom != OutOfBounds &&
         symptom != InputChanged;
}

}  // namespace

std::vector<KnownFailure> known_in(const Json& document) {
  std::vector<KnownFailure> known;
  Field list(document, "");
  if (document.is_object()) {
    if (const auto format = list.find("format")) require_format(format->text(), "opcheck-known/1");
    list.allow_keys({"format", "known"});
    list = list.get("known");
  }
  for (const Field& item : list.items()) {
    item.allow_keys({"id", "device", "symptom", "reason"});
    const std::optional<Field> device = item.find("device");
    known.push_back(
        {trim(item.get("id").text()), device ? lower(trim(device->text())) : "*", item.get("reason").text()});
    if (const auto symptom = item.find("symptom")) known.back().symptoms = read_symptoms(*symptom);
    if (trim(known.back().reason).empty()) item.fail("'reason' is empty; say why the failure is accepted");
  }
  return known;
}

std::vector<KnownFailure> read_known(const std::vector<std::string>& sources) {
  std::vector<KnownFailure> known;
  for (const std::string& source : sources) {
    if (source == "builtin") {
      known.push_back({.is_builtin = true});
      continue;
    }
    const Json document = read_json(source);
    try {
      for (KnownFailure& failure : known_in(document)) known.push_back(std::move(failure));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", printable(source), error.what()));
    }
  }
  return known;
}

KnownIndex::KnownIndex(const std::vector<KnownFailure>& known) {
  for (const KnownFailure& failure : known) {
    if (failure.is_builtin) continue;
    const std::string start = failure.id.substr(0, failure.id.find_first_of("*?[\\"));
    by_start_[start].push_back(&failure);
    lengths_.insert(start.size());
  }
}

const KnownFailure* KnownIndex::find(const std::string& id, const std::string& device, Symptom symptom) const {
  const KnownFailure* first = nullptr;
  for (auto length = lengths_.begin(); length != lengths_.upper_bound(id.size()); ++length) {
    const auto rows = by_start_.find(std::string_view(id).substr(0, *length));
    if (rows == by_start_.end()) continue;
    const auto found = std::ranges::find_if(rows->second, [&](const KnownFailure* failure) {
      const bool on_device = glob_match(failure->device, device) || glob_match(failure->device + ":*", device);
      return on_device && glob_match(failure->id, id) && covers(*failure, symptom);
    });
    if (found != rows->second.end() && (first == nullptr || *found < first)) first = *found;
  }
  return first;
}

}  // namespace opcheck
