#include "routes/observed.hpp"

namespace opcheck {
namespace {

class ObservedRunner final : public RouteRunner {
 public:
  ObservedRunner(const Observed& observed, Estimator& estimator, Heartbeat& heartbeat)
      : observed_(observed), estimator_(estimator), heartbeat_(heartbeat) {}

  Heartbeat& heartbeat() const override { return heartbeat_; }
  const Platform& platform() const override { return observed_.platform; }
  Estimator* estimator() const override { return &estimator_; }
  bool can_repeat() const override { return false; }
  bool has_own_estimates() const override { return !observed_.estimates.empty(); }

  EstimateSource estimates_of(const Case& c, const Outputs& outputs, std::vector<std::string> others) const override {
    if (observed_.estimates.empty()) return estimator_.estimates_of(c, outputs, std::move(others), Limits::Sufficient);
    return [this](const Modes& modes) {
      const auto found = observed_.estimates.find(modes.empty() ? "" : std::string(name_of(*modes.begin())));
      return found == observed_.estimates.end() ? Estimates() : found->second;
    };
  }

  Execution execute(const Case& /*c*/, const CatalogueCall* /*known*/, std::byte /*poison*/) override {
    Execution execution;
    for (const auto& [label, tensor] : observed_.outputs) execution.outputs.push_back(Output::of(tensor, label));
    for (const std::string& name : observed_.changed)
      execution.problem = Verdict::of(Status::Fail, Symptom::InputChanged, fmt::format("the call changed '{}'", name));
    return execution;
  }

 private:
  const Observed& observed_;
  Estimator& estimator_;
  Heartbeat& heartbeat_;
};

}  // namespace

Verdict judge_observed(const Case& c, const Observed& observed, Estimator& estimator, Heartbeat& heartbeat) {
  ObservedRunner runner(observed, estimator, heartbeat);
  return run_case(c, runner);
}

}  // namespace opcheck
