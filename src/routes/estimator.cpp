#include "routes/estimator.hpp"

#include "cases/programs/programs.hpp"
#include "routes/python_call.hpp"
#include "support/json.hpp"
#include "support/memory.hpp"

namespace opcheck {
namespace {

void require_room_to_estimate(const Case& c, const Outputs& outputs) {
  constexpr double kBytesEach = 80;  // some ten float64 copies, between the two processes
  double elements = c.args.elements();
  for (const Output& output : outputs) elements += static_cast<double>(count_of(output.shape));
  if (elements < (1 << 22)) return;
  if (const auto free = static_cast<double>(available_host_memory()); elements * kBytesEach > free) {
    throw Skipped(fmt::format("needs {} of host memory to be judged, and {} is free", size_text(elements * kBytesEach),
                              size_text(free)));
  }
}

}  // namespace

void Estimator::start() {
  if (bridge_) return;
  ready_ = false;
  bridge_ = torch::Bridge::to_oracle(python_);
}

Json Estimator::ask(Json question, const Case* c, const Outputs& outputs) {
  start();
  if (!ready_) {
    const Json greeting = bridge_->receive();
    if (greeting.contains("error")) {
      bridge_.reset();
      throw Unsupported("a call outside the catalogue cannot be judged: " + greeting["error"].get<std::string>());
    }
    ready_ = true;
  }
  const bool keeps_strides = c != nullptr && is_program(*c);  // its views depend on them
  if (c != nullptr) {
    question["call"] = torch::call_message(*c, !keeps_strides);
    question["outputs"] = Json::array();
    for (const Output& output : outputs)
      question["outputs"].push_back(
          torch::tensor_message(output.label, output.dtype, Layout::contiguous(output.shape)));
  }
  bridge_->send(question);
  for (const auto& operand : c != nullptr ? c->args.operands() : Args().operands())
    keeps_strides ? bridge_->send_storage(operand.second, std::byte()) : bridge_->send_values(operand.second);
  for (const Output& output : outputs) bridge_->send_values(output.whole());
  return bridge_->receive();
}

EstimateSource Estimator::estimates_of(const Case& c, const Outputs& outputs, std::vector<std::string> others,
                                       Limits limits) {
  constexpr std::array kKinds{"estimate", "sufficient", "noise", "likely"};
  const char* kind = kKinds.at(static_cast<size_t>(limits));
  require_room_to_estimate(c, outputs);
  Outputs held;
  for (const Output& output : outputs) held.push_back(Output::of(output.whole(), output.label));
  return [this, &c, kind, held, others = std::move(others)](const Modes& modes) -> Estimates {
    Json question{{"kind", kind}, {"modes", Json::array()}, {"others", others}};
    for (const Mode mode : modes) question["modes"].push_back(name_of(mode));
    try {
      const Json answer = modes.empty() ? ask(std::move(question), &c, held) : ask(std::move(question), nullptr, {});
      if (!answer.contains("error"))
        return read_estimates(answer.at("expected"), [&](const Json& form) { return bridge_->receive_tensor(form); });
      if (!modes.empty()) return {};  // a miss that no mode could be asked about stays a miss
      throw NotCovered(answer["error"].get<std::string>(),
                       answer.at("kind") == "memory" ? Cause::NoMemory : Cause::NotCovered);
    } catch (const torch::BridgeDied& death) {
      bridge_.reset();
      if (!modes.empty()) return {};
      throw NotCovered(fmt::format("while computing it in float64, {}", death.what()),
                       death.ending.killed_from_outside() ? Cause::NoMemory : Cause::Crashed);
    }
  };
}

std::optional<std::string> Estimator::refusal_of(const Case& c) {
  try {
    const Json answer = ask({{"kind", "accepts"}, {"others", Json::array()}}, &c, {});
    if (!answer.contains("error")) return std::nullopt;
    if (answer.at("kind") == "refused") return answer["error"].get<std::string>();
    throw Unsupported(answer["error"].get<std::string>());
  } catch (const torch::BridgeDied& death) {
    bridge_.reset();
    return death.what();
  }
}

Estimates read_estimates(const Json& forms, const std::function<std::optional<Tensor>(const Json&)>& next) {
  Estimates estimates;
  for (const Json& form : forms) {
    std::vector<std::optional<Tensor>> parts;
    for (const Json& part : form.at("parts")) parts.push_back(next(part));
    if (!parts.at(0) || !parts.at(1)) continue;
    const std::optional<DType> dtype =
        form.at("dtype").is_null() ? std::nullopt : parse_dtype(form["dtype"].get<std::string>());
    estimates.push_back({form.at("label"), *parts[0], *parts[1], parts.size() > 2 ? parts[2] : std::nullopt, dtype,
                         form.at("derived")});
  }
  return estimates;
}

}  // namespace opcheck
