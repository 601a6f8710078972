// Programs that show a failure and need no opcheck.
#pragma once

#include "report/repro/answer.hpp"

namespace opcheck::repro {

struct Reproducer {
  std::string stem;       // of its file's name
  std::string extension;  // ".py" or ".cpp"
  std::string text;
};

/// Both are empty for a reproducer that stands in a text, and so can refer to no file.
struct Folders {
  std::string report;
  std::string reproducer;
};

/// A Python script for a PyTorch failure, and a file for hipcc or nvcc for any other. People paste these, so they hold
/// no private value and no absolute path: a script reads such values from the folder that was saved with the report,
/// to which this adds a file. Throws UsageError.
Reproducer reproducer_of(const stored::Report& report, const ReportedProblem& reported, const Folders& folders = {});

std::string python_reproducer(const Failure& failure, const std::string& own_folder);
/// Nothing for any other failure than that of a generated program.
std::optional<std::string> program_reproducer(const Failure& failure);
std::string cpp_reproducer(const Failure& failure);

}  // namespace opcheck::repro
