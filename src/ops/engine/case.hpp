// One scripted call of an operator.
#pragma once

#include <optional>
#include <string>

#include "ops/engine/call.hpp"

namespace opcheck {

enum class Tier { Quick, Standard, Large };

inline constexpr uint64_t kDefaultSeed = 0;

/// It goes up with each release that adds built-in cases to a tier, so that a baseline tells which it could have had.
/// A new operator, source of cases or case names it as its `since`; tests/unit/cases/case_set_test.cpp pins each set.
inline constexpr int kCaseSet = 3;

struct Case : Call {
  std::string id = {};
  uint64_t seed = kDefaultSeed;
  Tier tier = Tier::Standard;
  bool expect_error = false;
  std::optional<Tensors> expect_outputs = {};
  std::string link = {};  // the public report that the case comes from
  bool is_built_in = false;
  bool is_private = false;  // its values come from a user's files or program, and stay out of reports
  /// Of a private case: the arguments whose plain numbers stay out too, as they may have come from `item()`.
  std::vector<std::string> private_numbers = {};
  /// Where it failed, and so where it runs unless the user names a device.
  std::vector<std::string> devices = {};
  bool failed_when_forced = false;  // under an algorithm that only --solvers brings about
  // Of a built-in case.
  std::string subject = {};    // the operator that it is listed under, where that is not its call's name
  bool needs_pytorch = false;  // other devices pass it over
  int since = 1;               // the first case set that had it
  bool is_repeated = false;    // it is first tried as a few rows that are repeated on the device (cases/repeats.hpp)

  std::string listed_name() const { return subject.empty() ? name() : subject; }

  /// A rough measure of the size: the elements of the operands or, for an operator that takes none, of the output.
  double elements() const;
  /// About the number of multiply-adds or element visits. It reads no tensor, so it is quick for any case.
  double work() const;
  /// The elements that checking the arguments may have to read.
  double checked_elements() const;
  /// The arguments with their generated tensors tied to the seed.
  Args inputs() const { return args.seeded(seed); }
};

}  // namespace opcheck
