#include "report/private_text.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace opcheck {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool joins_words(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '^'; }

/// Of the number at the start of `text`, with its exponent and without a full stop.
size_t number_length(std::string_view text) {
  const size_t digits =
      text.find_last_of(kDigits, std::min(text.find_first_not_of("0123456789."), text.size()) - 1) + 1;
  for (const std::string_view mark : {"e+", "e-", "E+", "E-", "e", "E"}) {
    const size_t power = digits + mark.size();
    if (text.substr(digits).starts_with(mark) && text.find_first_of(kDigits, power) == power)
      return std::min(text.find_first_not_of(kDigits, power), text.size());
  }
  return digits;
}

bool is_no_value(std::string_view before, std::string_view number, std::string_view after) {
  if ((!before.empty() && joins_words(before.back())) || std::ranges::count(number, '.') > 1) return true;
  for (const std::string_view unit : {" s", " B", " KiB", " MiB", " GiB", " TiB"}) {
    if (after.starts_with(unit) && (after.size() == unit.size() || !joins_words(after[unit.size()]))) return true;
  }
  if (number.find_first_not_of(kDigits) != std::string_view::npos) return false;
  constexpr std::array kLeads{"error ", "code ", "status ", "signal ", "line ", ":"};
  return (!after.empty() && joins_words(after[0])) ||
         std::ranges::any_of(kLeads, [&](const char* lead) { return before.ends_with(lead); });
}

/// The judge's own words about values and shapes hold only places and sizes.
void withhold_from(Verdict& verdict) {
  const bool is_of_places = verdict.symptom == Symptom::WrongShape || verdict.symptom == Symptom::NeverWritten ||
                            verdict.symptom == Symptom::BitsDiffer;
  if (verdict.status == Status::Pass || !verdict.mismatches.empty() || is_of_places) return;
  verdict.reason = without_numbers(verdict.reason);
  verdict.pattern = without_numbers(verdict.pattern);
}

}  // namespace

std::string without_numbers(std::string_view text) {
  std::string kept;
  size_t done = 0;
  for (size_t at = text.find_first_of(kDigits); at != std::string_view::npos; at = text.find_first_of(kDigits, done)) {
    const std::string_view number = text.substr(at, number_length(text.substr(at)));
    kept += text.substr(done, at - done);
    done = at + number.size();
    kept += is_no_value(text.substr(0, at), number, text.substr(done)) ? number : "<n>";
  }
  return kept += text.substr(done);
}

void withhold_quoted_values(Evidence& evidence) {
  for (Entry& entry : evidence.entries) {
    if (entry.is_private()) withhold_from(entry.verdict);
  }
  for (Problem& problem : evidence.problems) {
    if (problem.example.is_private()) {
      withhold_from(problem.example.verdict);
      problem.log.clear();  // it has each kernel's arguments
    }
    // Cross-checks and the libraries' calls are of a case as it was before it was shrunk.
    const auto any_entry = [&](auto test) {
      return std::ranges::any_of(problem.entries, [&](size_t i) { return test(evidence.entries[i]); });
    };
    if (!any_entry(std::mem_fn(&Entry::is_private))) continue;
    for (CrossCheck& check : problem.cross_checks) check.detail = without_numbers(check.detail);
    const auto has_numbers = [](const Entry& e) {
      return e.test && (!e.test->private_numbers.empty() || !e.test->context.graph.empty());
    };
    if (!problem.library || !any_entry(has_numbers)) continue;
    for (LibraryCall& call : problem.library->calls) call.command.clear();  // it has alpha and beta
  }
}

}  // namespace opcheck
