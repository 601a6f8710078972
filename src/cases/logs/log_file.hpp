// A log of MIOpen, rocBLAS, hipBLASLt or cuBLASLt, read as a case file (docs/libraries.md).
#pragma once

#include <string>
#include <vector>

#include "ops/engine/case.hpp"

namespace opcheck {

struct LogCases {
  /// What several lines have in common.
  struct Remark {
    std::string text;
    size_t first_line;
    int64_t lines;

    std::string with_place() const;
  };

  std::vector<Case> cases;  // each once, with an id that depends on the call alone
  int64_t commands = 0;
  int64_t used = 0;
  std::vector<Remark> unused;  // why
  std::vector<Remark> notes;   // how lines were taken that could be taken otherwise

  /// "used 5 of 7 command lines, which give 3 cases".
  std::string summary() const;
};

inline constexpr size_t kMostLogCases = 100'000;
inline constexpr const char* kLogPrograms = "MIOpenDriver, rocblas-bench or hipblaslt-bench";

/// `text` is UTF-8. Throws UsageError past kMostLogCases.
LogCases read_log(std::string_view text, uint64_t seed);

}  // namespace opcheck
