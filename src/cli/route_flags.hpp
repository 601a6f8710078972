// --compile and --call, which send the selected cases by other routes.
#pragma once

#include "cli/run_flags.hpp"
#include "session/session.hpp"

namespace opcheck::cli {

class RouteFlags {
 public:
  /// A command that runs all operators has no --call.
  void define(Parser& parser, bool with_call);
  /// Makes each --case that names a compiled case, or one of the function's, choose the case that this is made from.
  void widen(CaseFlags& cases) const;
  /// Does that, and checks the flags, before anything starts. Throws UsageError.
  void prepare(RunOptions& options, CaseFlags& cases);
  /// Throws UsageError if one function would have to stand for several.
  void require_one_of(const Operators& operators) const;
  /// Loads the user's function. Throws UsageError.
  void start(Session& session);

  /// What to run in place of built-in cases.
  std::vector<Case> for_builtin(std::vector<Case> cases, Tier tier, Session& session) const;
  /// In place of a random one.
  std::vector<Case> for_drawn(const Case& drawn, int64_t number) const;
  /// In place of those of files, which all run. Throws UsageError.
  std::vector<Case> for_given(std::vector<Case> cases) const;

  /// The fixed few of a run of all operators, if it compiles.
  void add_programs(const Selection& selection, std::vector<Case>& cases) const;

  bool compiles() const { return compile_; }
  bool has_function() const { return function_.has_value(); }

 private:
  bool compile_ = false;
  bool is_interpreted_ = false;
  std::vector<std::string> call_;
  std::optional<UserFunction> function_;
};

}  // namespace opcheck::cli
