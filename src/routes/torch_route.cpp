#include "routes/torch_route.hpp"

#include <csignal>

#include "cases/repeats.hpp"
#include "routes/python_call.hpp"
#include "routes/route.hpp"
#include "routes/torch_device.hpp"
#include "support/json.hpp"
#include "support/memory.hpp"

namespace opcheck {
namespace {

class TorchRunner final : public RouteRunner {
 public:
  TorchRunner(const RouteTarget& target, const TorchVariant& variant)
      : torch_(*target.torch), platform_(target.platform), variant_(variant) {}

  /// Whether the last reply had the least of its repetitions, and the greatest differ from them.
  bool has_second() const { return has_second_; }

  Verdict run(const Case& c) {
    Verdict verdict = run_case(c, *this);
    if (verdict.status == Status::Pass) verdict.reason = remark_;
    if (!without_gradient_.empty() && verdict.status <= Status::Imprecise)
      return Verdict::of(Status::Unsupported, Symptom::None,
                         fmt::format("the function gives no gradient for '{}'", without_gradient_));
    if (!exception_.empty()) {
      verdict = Verdict::of(Status::Error, Symptom::ValidInputRefused, exception_);
      verdict.exercised = true;
    }
    if (!death_) return verdict;
    torch_.needs_restart = true;
    verdict = Verdict::of(Status::Crash, death_->ending.killed_from_outside() ? Symptom::LostOnHost : Symptom::Crash,
                          death_->what());
    verdict.code = death_->ending.number;
    verdict.exercised = true;
    if (sent_bad_index_ && platform_.hardware == Platform::Hardware::Amd && death_->ending.killed_by(SIGABRT))
      verdict.cause = Cause::BadIndexAborted;
    return verdict;
  }

 private:
  bool on_cpu() const { return platform_.hardware == Platform::Hardware::Cpu; }
  Heartbeat& heartbeat() const override { return torch_.heartbeat; }
  const Platform& platform() const override { return platform_; }
  Estimator* estimator() const override { return &torch_.estimator; }

  EstimateSource estimates_of(const Case& c, const Outputs& outputs, std::vector<std::string> others) const override {
    for (const std::string& name : variant_.may_decline ? c.differentiated() : std::vector<std::string>()) {
      if (std::ranges::count(outputs, name + ".grad", &Output::label) > 0) continue;
      others.push_back(name + ".grad");
      without_gradient_ = name;
    }
    // The older cases keep their limits, since a baseline has their errors as shares of those.
    return torch_.estimator.estimates_of(c, outputs, std::move(others),
                                         c.since > 2 ? Limits::Sufficient : Limits::Estimated);
  }

  void require_memory(double bytes) override {
    if (bytes < (64 << 20)) return;
    // On the CPU an operator may also keep a float32 copy of its operands. A GPU says itself when it is full.
    const double needed = bytes * (on_cpu() ? 3 : 1.2);
    if (const auto free = static_cast<double>(available_host_memory()); needed > free) {
      throw Skipped(fmt::format("needs {} of host memory, and {} is free", size_text(needed), size_text(free)));
    }
  }

  /// A death is noted here, since the judge in between turns every exception into a status of its own.
  template <class Talk>
  auto talking(Talk talk) {
    try {
      return talk(*torch_.bridge);
    } catch (const torch::BridgeDied& death) {
      death_ = death;
      throw;
    }
  }

  Json call(const Case& c, const CatalogueCall* known, std::byte poison) {
    const auto operands = c.args.operands();
    // The blocks to poison on a GPU. Gradients, and most outputs that the catalogue does not know, are as an operand.
    Ints sizes;
    for (const OutputSpec& spec : known != nullptr ? known->specs : OutputSpecs())
      sizes.push_back(count_of(spec.shape) * size_of(spec.dtype));
    for (const auto& [name, tensor] : operands) {
      if (known == nullptr || c.context.grad)
        sizes.push_back(std::min(tensor.count(), tensor.layout().span()) * size_of(tensor.dtype()));
    }
    Json request{{"kind", "call"},
                 {"call", torch::call_message(c, false)},
                 {"poison", static_cast<int>(poison)},
                 {"output_bytes", sizes}};
    if (variant_.amend) variant_.amend(c, request);
    return talking([&](torch::Bridge& bridge) {
      bridge.send(request);
      for (const auto& operand : operands) bridge.send_storage(operand.second, poison);
      heartbeat().enter(!on_cpu() && torch_.is_first_use(c) ? Phase::FirstUse : Phase::Device);
      return torch_.receive_reply();
    });
  }

  /// One of a dtype that opcheck does not have is left out.
  Outputs receive_outputs(const Json& reply) {
    Outputs outputs;
    for (size_t number = 0; number < reply.at("outputs").size(); ++number) {
      const Json& form = reply["outputs"][number];
      const std::optional<DType> dtype = parse_dtype(form.at("dtype").get<std::string>());
      if (reply.at("follow")) {
        const std::optional<Tensor> tensor =
            talking([&](torch::Bridge& bridge) { return bridge.receive_tensor(form); });
        if (tensor) outputs.push_back(Output::of(*tensor, form.at("label")));
      } else if (dtype && shape_is_valid(form.at("shape"))) {
        const auto read = [this, number, size = size_of(*dtype)](int64_t begin, int64_t count, std::byte* out) {
          talking([&](torch::Bridge& bridge) {
            bridge.send({{"kind", "read"}, {"output", number}, {"first", begin * size}, {"size", count * size}});
            bridge.receive(out, count * size);
          });
        };
        outputs.push_back({*dtype, form["shape"], read, form.at("label")});
      }
    }
    if (!reply["outputs"].empty() && (outputs.empty() || reply["outputs"][0].at("label") != outputs[0].label))
      throw NotCovered("opcheck has no tensor of its result's dtype or rank");
    return outputs;
  }

  /// Throws for every kind of error but a refusal of the arguments.
  void raise_unless_refused(const Json& reply) {
    const std::string kind = reply.at("kind");
    const std::string error = reply["error"];
    if (kind == "lacking" || kind == "unsupported") throw Unsupported(error);
    if (kind == "memory") throw Skipped(error);
    if (kind == "no-compiler") throw Skipped(error, Cause::Other);
    if (kind != "device" && kind != "no-kernels") return;
    torch_.needs_restart = true;
    if (kind == "no-kernels" && !torch_.facts.has_kernels) throw Skipped(error, Cause::NoKernels);
    throw DeviceError(error, static_cast<int>(std::hash<std::string>()(error.substr(0, error.find('\n')))));
  }

  Execution execute(const Case& c, const CatalogueCall* known, std::byte poison) override {
    const Json reply = call(c, known, poison);
    if (reply.contains("error")) {
      raise_unless_refused(reply);
      const std::string error = reply["error"];
      if (reply.at("kind") == "function-failed") {
        // Where the catalogue does not know whether the call is valid, PyTorch's CPU decides.
        if (known != nullptr || !torch_.estimator.refusal_of(c)) exception_ = error;
        throw Unsupported("PyTorch refuses this form on the CPU too: " + error);
      }
      return {{}, Verdict::of(Status::Fail, Symptom::ValidInputRefused, "a valid input was refused: " + error)};
    }
    Execution execution{receive_outputs(reply), std::nullopt};
    for (const Json& form : c.op != nullptr && c.on_cpu.empty() ? reply["outputs"] : Json::array()) {
      if (const std::string place = form.at("device"); !place.empty())
        execution.problem = Verdict::of(Status::Fail, Symptom::WrongDevice, "the output is on " + place);
    }
    remark_ = reply.value("remark", "");
    has_second_ = reply.value("has_second", false);
    if (const std::string overrun = reply.value("overrun", ""); !overrun.empty())
      execution.problem = Verdict::of(Status::Fail, Symptom::OutOfBounds, "it wrote outside " + overrun);
    const std::vector<std::string> written = c.written_operands();
    for (const std::string name : reply.at("changed")) {
      execution.problem =
          std::count(written.begin(), written.end(), name) > 0
              ? Verdict::of(Status::Fail, Symptom::OutOfBounds,
                            fmt::format("the storage of '{}' was written to outside its elements", name))
              : Verdict::of(Status::Fail, Symptom::InputChanged, fmt::format("'{}' differs from what was sent", name));
    }
    return execution;
  }

  Verdict check_refusal(const Case& c, const Refusal& refusal) override {
    if (refusal.kind == Refusal::Kind::BadIndex && !on_cpu()) {
      if (!torch_.bad_indices)
        throw Skipped("an out-of-range index may fault a GPU; --bad-indices runs it", Cause::NotAsked);
      torch_.needs_restart = sent_bad_index_ = true;
    }
    Verdict verdict;
    if (const Json reply = call(c, nullptr, kPoison); !reply.contains("error")) {
      receive_outputs(reply);
      verdict = Verdict::of(Status::Fail, Symptom::InvalidInputAccepted,
                            fmt::format("an invalid input was accepted: {}", refusal.what()));
      verdict.exercised = true;
    } else if (reply.at("kind") == "lacking" || reply.at("kind") == "no-compiler") {
      raise_unless_refused(reply);
    } else if (reply.at("kind") == "device" || reply.at("kind") == "no-kernels") {
      torch_.needs_restart = true;
    }
    return verdict;
  }

  TorchDevice& torch_;
  Platform platform_;
  const TorchVariant& variant_;
  std::string remark_;     // what a pass must not keep silent about
  std::string exception_;  // of the user's function, on a valid call
  std::optional<torch::BridgeDied> death_;
  bool sent_bad_index_ = false;
  bool has_second_ = false;
  mutable std::string without_gradient_;  // an operand
};

/// Nothing unless it shows that every repetition is right. The whole call then decides, so no failure rests on this.
std::optional<Verdict> run_repeated(const Case& c, const RouteTarget& target) {
  const std::optional<Case> block = c.is_repeated ? block_of(c) : std::nullopt;
  if (!block) return std::nullopt;
  Json operands = Json::array();
  for (const auto& [name, tensor] : c.args.operands()) {
    if (tensor.shape() != block->args.tensor(name).shape())
      operands.push_back(torch::tensor_message(name, tensor.dtype(), tensor.layout()));
  }
  Verdict worst;
  for (const bool is_second : {false, true}) {
    const TorchVariant variant{[&](const Case& /*call*/, Json& request) {
      request["repeat"] = {{"operands", operands}, {"is_second", is_second}};
    }};
    TorchRunner runner(target, variant);
    Verdict verdict = runner.run(*block);
    if (target.torch->needs_restart) return verdict;
    if (verdict.status != Status::Pass) return std::nullopt;
    if (!is_second || verdict.worst_error > worst.worst_error) worst = std::move(verdict);
    if (!runner.has_second()) break;
  }
  worst.reason = fmt::format("its rows were {} that repeat, and were compared on the device", kPeriod);
  return worst;
}

}  // namespace

Verdict run_variant(const Case& c, const RouteTarget& target, const TorchVariant& variant) {
  return TorchRunner(target, variant).run(c);
}

Verdict run_in_torch(const RouteRow& /*row*/, const Case& c, const RouteTarget& target) {
  std::optional<Verdict> verdict = run_repeated(c, target);
  return verdict ? std::move(*verdict) : run_variant(c, target, {});
}

}  // namespace opcheck
