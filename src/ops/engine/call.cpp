#include "ops/engine/call.hpp"

#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

bool is_inexact(const Tensor& tensor) { return is_float(tensor.dtype()) || is_complex(tensor.dtype()); }

std::string argument_of(const std::string& operand) { return operand.substr(0, operand.find('[')); }

}  // namespace

bool Call::is_function() const { return !registered.empty() && registered.find("::") == std::string::npos; }

std::string Call::name() const {
  if (is_function()) return registered;
  return op != nullptr ? op->name + (in_place ? "_" : "") : registered.substr(0, registered.find('.'));
}

DType Call::dtype() const {
  if (op != nullptr) return op->dtype_of(args);
  const auto operands = args.operands();
  for (const auto& [name, tensor] : operands) {
    if (is_inexact(tensor)) return tensor.dtype();
  }
  if (!operands.empty()) return operands.front().second.dtype();
  const DType* given = std::get_if<DType>(args.find("dtype"));
  return given != nullptr ? *given : DType::Float32;
}

bool Call::is_plain() const {
  return op != nullptr && !op->needs_pytorch() && !in_place && !args.has("out") && !context.grad && !context.autocast;
}

std::vector<std::string> Call::written_operands() const {
  std::vector<std::string> arguments = written;
  if (in_place) arguments.emplace_back("input");
  if (op != nullptr && args.has("out")) arguments.emplace_back("out");
  for (const OutputSpec& spec : op != nullptr && op->updates ? op->updates(args) : OutputSpecs())
    arguments.push_back(spec.updated);
  std::vector<std::string> names;
  for (const auto& operand : arguments.empty() ? Args().operands() : args.operands()) {
    const auto is_meant = [&](const std::string& name) {
      return name == operand.first || name == argument_of(operand.first);
    };
    if (std::ranges::any_of(arguments, is_meant)) names.push_back(operand.first);
  }
  return names;
}

std::vector<std::string> Call::differentiated() const {
  const std::vector<std::string>& own = op != nullptr ? op->constants : constants;
  std::vector<std::string> names;
  for (const auto& [operand, tensor] : context.grad ? args.operands() : Args().operands()) {
    // No operator has a derivative for statistics or random numbers.
    const bool constant = operand.starts_with("running_") || argument_of(operand) == "out" ||
                          operand == "random_samples" || std::ranges::count(own, operand) > 0 ||
                          std::ranges::count(context.frozen, operand) > 0;
    if (is_inexact(tensor) && !constant) names.push_back(operand);
  }
  return names;
}

}  // namespace opcheck
