#include "routes/table.hpp"
#include "run/executor.hpp"
#include "support/json.hpp"

namespace opcheck {
namespace {

class TorchExecutor final : public Executor {
 public:
  TorchExecutor(WorkerConfig config, Heartbeat& heartbeat)
      : config_(std::move(config)), torch_(config_.python, heartbeat) {}

  void load(WorkerFacts& facts) override {
    try {
      if (config_.will_estimate) torch_.estimator.start();
    } catch (const torch::BridgeDied&) {
      // There is no such interpreter, which the device or the first estimate will tell.
    }
    if (config_.only_judges) return;
    torch_.open(config_.device.torch_device, config_.collects_environment, facts.torch);
    torch_.bad_indices = config_.bad_indices;
    target_ = {facts.torch->platform(config_.device.torch_device, config_.allowed), nullptr, &torch_};
  }

  void open() override {}
  int process() const override { return torch_.bridge ? torch_.bridge->process() : -1; }

  protocol::Done run(const Task& task) override {
    if (task.observed) return {judge_observed(*task.test, *task.observed, torch_.estimator, torch_.heartbeat)};
    if (!task.test) {
      torch_.bridge->send(Json::parse(task.question));
      return {.answer = compact(torch_.receive_reply())};
    }
    const RouteRow& route = *find_route(task.route);
    Verdict verdict = route.run(route, *task.test, target_);
    return {std::move(verdict), torch_.needs_restart};
  }

 private:
  WorkerConfig config_;
  TorchDevice torch_;
  RouteTarget target_;
};

}  // namespace

std::unique_ptr<Executor> make_torch_executor(const WorkerConfig& config, Heartbeat& heartbeat) {
  return std::make_unique<TorchExecutor>(config, heartbeat);
}

}  // namespace opcheck
