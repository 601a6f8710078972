// The options that the commands which run something share.
#pragma once

#include "cases/selection.hpp"
#include "cli/command.hpp"
#include "session/options.hpp"

namespace opcheck::cli {

/// What --python names: an interpreter, an environment that has one, or nothing.
std::string interpreter(const std::string& given);

/// Which cases to run.
struct CaseFlags {
  void define(Parser& parser, bool with_tiers = true);
  /// Throws UsageError.
  Selection selection(uint64_t seed) const;
  /// Throws UsageError if the flags left none, and warns of each that matches none.
  void require_some(const std::vector<Case>& cases) const;

  std::vector<std::string> dtypes;
  std::vector<std::string> globs;
  bool quick = false;
  bool large = false;
};

/// Where and how to run them.
struct DeviceFlags {
  void define(Parser& parser);
  /// Only those that say where devices and facts are found.
  void define_places(Parser& parser);
  /// For the commands that run a list of cases.
  void define_solvers(Parser& parser);
  /// For `watch`, where the program chooses the devices and the interpreter, and has no time limit.
  void define_for_watch(Parser& parser);
  /// Sets the number of threads, and gives the seed: all that reading cases depends on. Throws UsageError.
  uint64_t apply_to_host() const;
  /// Also does that. Throws UsageError.
  RunOptions options(const std::vector<std::string>& typed) const;

  std::vector<std::string> devices;
  std::vector<std::string> allow;
  std::string runtime_path;
  std::string python;
  std::string seed = "0";
  std::string timeout = "30";
  std::string jobs;
  std::string inject;
  std::string investigate = "60s";
  std::string system_root;
  std::string label;
  std::string expect_gpus;
  bool strict = false;
  bool bad_indices = false;
  bool solvers = false;

 private:
  void define_folders(Parser& parser);
  void define_judging(Parser& parser);

  bool is_watching_ = false;
};

}  // namespace opcheck::cli
