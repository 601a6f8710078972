#include "routes/python_call.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck::torch {
namespace {

bool is_reserved(const std::string& name) {
  constexpr std::string_view kReserved =
      " False None True and as assert async await break class continue def del elif else except finally for from global"
      " if import in is lambda nonlocal not or pass raise return try while with yield"
      // Those that a reproducer needs itself:
      " torch F device result math sys os json struct range list len int float abs max min sum all any print open zip "
      "graph function compiled dynamic bands importlib Path expected actual outputs incoming elements place limit ";
  return contains(kReserved, fmt::format(" {} ", name));
}

std::string literal(const std::string& name, const Value& value) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return python_number(*scalar);
  if (const auto* text = std::get_if<std::string>(&value)) return python_string(*text);
  if (const auto* dtype = std::get_if<DType>(&value)) return fmt::format("torch.{}", name_of(*dtype));
  if (std::holds_alternative<Tensor>(value)) return variable_name(name);
  if (std::holds_alternative<None>(value) || std::holds_alternative<Ints>(value)) return describe(value);
  std::vector<std::string> items;
  const auto add = [&](const std::optional<Tensor>& tensor) {
    items.push_back(tensor ? variable_name(fmt::format("{}[{}]", name, items.size())) : "None");
  };
  if (const auto* tensors = std::get_if<Tensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* tensors = std::get_if<OptionalTensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* numbers = std::get_if<Scalars>(&value))
    std::transform(numbers->begin(), numbers->end(), std::back_inserter(items), python_number);
  return fmt::format("[{}]", join(items, ", "));
}

std::string keyword_source(const std::string& name, const std::string& text) {
  const bool keyword_of_python = name == "from" || name == "lambda" || name == "in" || name == "async";
  return keyword_of_python ? fmt::format("**{{{}: {}}}", python_string(name), text) : fmt::format("{}={}", name, text);
}

/// Of an argument of a graph's step, which cases/graph.cpp has checked.
std::string step_literal(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> items;
    std::transform(value.begin(), value.end(), std::back_inserter(items), step_literal);
    return fmt::format("[{}]", join(items, ", "));
  }
  if (value.is_null()) return "None";
  if (value.is_string()) return python_string(value.get<std::string>());
  if (value.is_boolean()) return python_number(value.get<bool>());
  if (value.is_number()) return value.is_number_float() ? python_number(value.get<double>()) : compact(value);
  const std::string& kind = value.begin().key();
  const std::string text = value.front();
  return kind == "operand" ? variable_name(text)
         : kind == "dtype" ? "torch." + text
         : kind == "float" ? fmt::format("float({})", python_string(text))
         : kind == "name"  ? text
         : text.empty()    ? "device"
                           : "torch.device(\"cpu\")";
}

std::string step_source(const Json& step) {
  std::vector<std::string> parts;
  std::transform(step.at("args").begin(), step["args"].end(), std::back_inserter(parts), step_literal);
  for (const auto& [name, value] : step.at("keywords").items())
    parts.push_back(keyword_source(name, step_literal(value)));
  const Json& into = step.at("into");
  const std::string call = fmt::format("torch.ops.{}({})", replace_all(step.at("op"), "::", "."), join(parts, ", "));
  if (into.empty()) return fmt::format("    {}\n", call);
  std::string targets = into.is_array() ? "" : variable_name(into) + " ";
  for (const Json& name : into.is_array() ? into : Json::array())
    targets += (name.is_null() ? "_" : variable_name(name)) + ", ";
  return fmt::format("    {}{}= {}\n", targets, into.is_array() ? "*_ " : "", call);
}

}  // namespace

std::string graph_source(const Call& call) {
  const Json graph = Json::parse(call.context.graph);
  std::vector<std::string> inputs;
  for (const auto& operand : call.args.operands()) inputs.push_back(variable_name(operand.first));
  std::string source = fmt::format("def graph({}):\n", join(inputs, ", "));
  for (const Json& step : graph.at("steps")) source += step_source(step);
  std::vector<std::string> outputs;
  for (const Json& name : graph.at("outputs")) outputs.push_back(variable_name(name));
  return fmt::format("{}    return [{}]\n", source, join(outputs, ", "));
}

std::string variable_name(const std::string& operand) {
  return replace_all(replace_all(operand, "[", "_"), "]", "") + (is_reserved(operand) ? "_" : "");
}

std::string python_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    out += plain ? fmt::format("{}", c) : "\\x" + hex_text(static_cast<unsigned char>(c)).substr(14);
  }
  return out + "\"";
}

std::string python_number(const Scalar& value) {
  if (value.kind() == Scalar::Kind::Complex)
    return fmt::format("complex({}, {})", python_number(value.real()), python_number(value.imaginary()));
  if (value.kind() == Scalar::Kind::Bool) return value.integer() != 0 ? "True" : "False";
  std::string text = value.text();
  if (value.kind() == Scalar::Kind::Integer) return text;
  if (!std::isfinite(value.real())) return fmt::format("float(\"{}\")", text);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string call_source(const PythonCall& call) {
  std::vector<std::string> parts;
  for (const PythonCall::Argument& argument : call.arguments) {
    const auto& value = argument.value;
    const auto* known = std::get_if<PythonCall::Name>(&value);
    const std::string text = known != nullptr ? known->path : literal(argument.name, std::get<Value>(value));
    parts.push_back(argument.by_keyword ? keyword_source(argument.keyword(), text) : text);
  }
  if (call.function.starts_with("torch.Tensor."))
    return fmt::format("{}.{}({})", parts[0], call.function.substr(13), join({parts.begin() + 1, parts.end()}, ", "));
  return fmt::format("{}({})", replace_all(call.function, "adapters.", ""), join(parts, ", "));
}

std::string setting_value_source(const Setting& setting) {
  if (const auto* flag = std::get_if<bool>(&setting.value)) return python_number(*flag);
  if (const auto* number = std::get_if<int64_t>(&setting.value)) return python_number(*number);
  const std::string text = python_string(std::get<std::string>(setting.value));
  return contains(text, "'") ? text : replace_all(text, "\"", "'");
}

std::string setting_source(const Setting& setting) {
  const bool is_function = setting.name.starts_with("cuda.enable_") || setting.name.starts_with("cuda.preferred_");
  const std::string value = setting_value_source(setting);
  if (setting.name == "deterministic_debug_mode") return fmt::format("torch.set_{}({})", setting.name, value);
  return fmt::format("torch.backends.{}{}", setting.name, is_function ? fmt::format("({})", value) : " = " + value);
}

}  // namespace opcheck::torch
