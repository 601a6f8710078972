// --references, of `watch` and `run`.
#pragma once

#include "cli/command.hpp"

namespace opcheck::cli {

class ReferenceFlags {
 public:
  void define(Parser& parser);
  /// Names the files to every Python that is started from now on: python/opcheck/references.py. Throws UsageError.
  void announce() const;
  const std::vector<std::string>& files() const { return files_; }

 private:
  std::vector<std::string> files_;
};

}  // namespace opcheck::cli
