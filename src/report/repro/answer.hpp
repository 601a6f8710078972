// What a reproducer needs to know of a failure, without opcheck's judge.
#pragma once

#include "backends/libraries/switches.hpp"
#include "judge/symptom.hpp"
#include "ops/engine/operator.hpp"
#include "report/problems.hpp"

namespace opcheck::repro {

/// One element to look at.
struct Spot {
  int64_t index;
  Scalar expected;
  double limit;
  /// Where no limit tells right from wrong, as when several values are right: the wrong one that was seen.
  std::optional<Scalar> seen = {};
};

/// All of a small output within one limit, where that shows the fault, or else the worst elements.
struct OutputCheck {
  OutputSpec spec;
  std::optional<Tensor> whole = {};
  double limit = 0;
  std::vector<Spot> spots = {};
  /// The whole of an output that breaks a rule (a permutation with a repeat, say) and has no one right value.
  std::optional<Tensor> invalid = {};
};

struct Failure {
  std::string probe;  // its name; it has no case, arguments or outputs
  Case test;
  Args args;                         // seeded
  std::vector<OutputCheck> outputs;  // none if the operator should refuse the arguments
  std::string saved_folder;          // that has the case, if the report does not
  std::string tensor_file;           // in it, for the operands with values of their own
  std::string device;
  int wave_size = 0;
  std::string route;
  Symptom symptom = Symptom::None;
  bool never_ran = false;          // a launch was dropped or turned away, whatever its kernel computes
  bool shows_poison = false;       // a wrong value came from memory that was never written
  bool is_right_eagerly = false;   // of a compiled call, as the ladder has shown
  int attempts = 1;                // more for an intermittent fault
  Switches forced;                 // what made the library use the algorithm at fault
  std::vector<std::string> notes;  // lines for a comment: plain ASCII, with no backslash or quotes

  /// Throws UsageError if the report does not hold enough for a reproducer.
  static Failure of(const stored::Report& report, const ReportedProblem& reported, const std::string& folder);
};

/// Whether the call is of code from outside PyTorch, which a reproducer imports, and runs inside guard bands.
bool is_guarded(const Case& c);

}  // namespace opcheck::repro
