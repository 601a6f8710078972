// The route seam: something that turns a case into outputs. And the way of one case, which is the same for all.
#pragma once

#include "cases/catalogue_call.hpp"
#include "routes/estimator.hpp"
#include "routes/heartbeat.hpp"
#include "routes/platform.hpp"

namespace opcheck {

struct Execution {
  Outputs outputs;  // those that exist, also after a problem, with their labels
  /// Wrong whatever the outputs hold: a launch that did not run, a write out of bounds, a valid input refused.
  std::optional<Verdict> problem;
};

class RouteRunner {
 public:
  virtual ~RouteRunner() = default;

  virtual Heartbeat& heartbeat() const = 0;
  /// Without the case's own settings.
  virtual const Platform& platform() const = 0;
  /// Null for a route that computes nothing but the results of the catalogue's operators.
  virtual Estimator* estimator() const { return nullptr; }
  /// For the outputs but `others`. Throws Skipped.
  virtual EstimateSource estimates_of(const Case& c, const Outputs& outputs, std::vector<std::string> others) const {
    return estimator()->estimates_of(c, outputs, std::move(others));
  }
  /// Throws Skipped if buffers of this size cannot be had.
  virtual void require_memory(double /*bytes*/) {}
  /// `c` holds its seeded values. `known` is null where the catalogue has no such computation. Outputs start filled
  /// with `poison`.
  virtual Execution execute(const Case& c, const CatalogueCall* known, std::byte poison) = 0;
  /// For arguments that the operator refuses. Our own routes have nothing more to check.
  virtual Verdict check_refusal(const Case& /*c*/, const Refusal& /*refusal*/) { return {}; }
  /// False where the call has been made already, by a program that is watched.
  virtual bool can_repeat() const { return true; }
  /// Only that program could make them, so the oracle has nothing to add.
  virtual bool has_own_estimates() const { return false; }
};

/// Checks the arguments, executes the case and judges its outputs. Never throws for anything that the route does.
Verdict run_case(const Case& given, RouteRunner& route);

}  // namespace opcheck
