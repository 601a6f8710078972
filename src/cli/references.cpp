#include "cli/references.hpp"

#include <cstdlib>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace opcheck::cli {

void ReferenceFlags::define(Parser& parser) {
  parser.option("--references", "FILE", files_,
                "A Python file with @opcheck.reference functions for custom operators and kernels; repeatable");
}

void ReferenceFlags::announce() const {
  constexpr const char* kVariable = "OPCHECK_REFERENCES";
  std::vector<std::string> paths;
  for (const std::string& file : files_) {
    if (!is_regular_file(file)) throw UsageError(fmt::format("--references: there is no file {}", quote(file)));
    const std::string path = real_path(file);
    if (contains(path, "\n"))
      throw UsageError(fmt::format("--references: {} has a line break in its path", quote(file)));
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  paths.empty() ? unsetenv(kVariable) : setenv(kVariable, join(paths, "\n").c_str(), 1);
}

}  // namespace opcheck::cli
