// The folder beside a report, for values that are too many for it or are not to be published.
#pragma once

#include <map>
#include <optional>

#include "ops/engine/case.hpp"
#include "support/json_fwd.hpp"

namespace opcheck {

class SavedCases {
 public:
  struct Paths {
    std::string test;
    std::string tensors;
  };

  /// Nothing is saved if `folder` is empty. It is made when it is first needed. If the report `is_published`, the
  /// paths for it are those of report/public_path.hpp.
  SavedCases(std::string folder, std::string report_folder, bool is_published = true)
      : folder_(std::move(folder)), report_folder_(std::move(report_folder)), is_published_(is_published) {}

  /// Writes the case as a case file with its tensors, and gives their paths from the report's folder. Nothing, after a
  /// warning, if that fails.
  std::optional<Paths> save(const Case& c);
  /// Writes small cases, whose ids differ, into one case file with their values, and gives its path as `save` does.
  std::optional<std::string> save_together(const std::vector<Case>& cases);
  /// The case for a report. Its private numbers are marked as withheld, and so are its tensors if they are not saved.
  static Json described(Case c, const std::optional<Paths>& paths);

  /// Writes what a report leaves out of a private case's entry, for its reproducer. `path` is the case's, from `save`.
  void save_values(const std::string& path, const Json& values) const;
  /// Where those lie, from the path of the case.
  static std::string values_beside(const std::string& path) { return path.substr(0, path.rfind('.')) + ".values"; }

  const std::string& folder() const { return folder_; }
  bool is_empty() const { return path_.empty(); }

 private:
  /// Gives the name of the new file. Throws UsageError.
  std::string write(const std::string& stem, const std::string& extension, std::string_view data);
  std::string from_report(const std::string& name) const;

  std::string folder_;
  std::string report_folder_;
  bool is_published_;
  std::string path_;                    // of the folder, from the report's
  std::map<std::string, Paths> files_;  // their names, by the hash of the case
};

}  // namespace opcheck
