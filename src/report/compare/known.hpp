// Failures that somebody has looked at and accepts for now.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "judge/symptom.hpp"
#include "support/json_fwd.hpp"

namespace opcheck {

struct KnownFailure {
  std::string id;      // a glob on the id of a case, a probe or a finding
  std::string device;  // a glob
  std::string reason;
  /// Without any, it covers every failure but a crash, a hang and a stray write.
  std::vector<Symptom> symptoms = {};
  /// It stands for the failures that a report marks as known faults, and for no others.
  bool is_builtin = false;
};

inline constexpr const char* kKnownHelp =
    "Accept the failures that this file lists; 'builtin' accepts PyTorch's known faults; repeatable";

// Both throw UsageError.
std::vector<KnownFailure> known_in(const Json& document);
/// Each of `sources` is a file, or the word "builtin".
std::vector<KnownFailure> read_known(const std::vector<std::string>& sources);

/// A broken GPU fails everything, and a file may list it all. So an id is held only against the rows that start as it
/// does.
class KnownIndex {
 public:
  explicit KnownIndex(const std::vector<KnownFailure>& known);

  /// The first row that matches, or null. `symptom` is None for lost coverage, and for a finding about the machine.
  const KnownFailure* find(const std::string& id, const std::string& device, Symptom symptom) const;

 private:
  /// By what comes before the first wildcard, with which any id that they match starts.
  std::map<std::string, std::vector<const KnownFailure*>, std::less<>> by_start_;
  std::set<size_t> lengths_;  // of those starts
};

}  // namespace opcheck
