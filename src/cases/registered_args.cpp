#include "cases/registered_args.hpp"

#include <map>

#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

Value read_list(const Field& field, const TensorFiles& files) {
  const std::vector<Field> items = field.items();
  const auto any = [&](auto test) {
    return std::any_of(items.begin(), items.end(), [&](const Field& item) { return test(item.json()); });
  };
  const auto is_tensor = [](const Json& json) { return json.is_object() && !json.contains("complex"); };
  if (any([](const Json& json) { return json.is_null(); })) {
    OptionalTensors tensors;
    for (const Field& item : items)
      tensors.push_back(item.json().is_null() ? std::nullopt : std::optional(read_tensor(item, files)));
    return tensors;
  }
  if (any(is_tensor)) {
    Tensors tensors;
    for (const Field& item : items) tensors.push_back(read_tensor(item, files));
    return tensors;
  }
  if (any([](const Json& json) { return json.is_array(); })) return read_tensor(field);
  Scalars numbers;
  Ints integers;
  for (const Field& item : items) {
    if (numbers.emplace_back(item.scalar()).kind() == Scalar::Kind::Integer && numbers.back().fits(DType::Int64))
      integers.push_back(numbers.back().integer());
  }
  return integers.size() == numbers.size() ? Value(integers) : Value(numbers);
}

Scalars numbers_of(const Value& value) {
  if (const auto* integers = std::get_if<Ints>(&value)) return {integers->begin(), integers->end()};
  return std::holds_alternative<Scalar>(value) ? Scalars{std::get<Scalar>(value)} : std::get<Scalars>(value);
}

Scalar::Kind widest_of(const Scalars& numbers) {
  auto widest = Scalar::Kind::Bool;
  for (const Scalar& number : numbers) widest = std::max(widest, number.kind());
  return widest;
}

bool is_numeric(const Value& value) {
  return std::holds_alternative<Scalar>(value) || std::holds_alternative<Ints>(value) ||
         std::holds_alternative<Scalars>(value);
}

/// All that a value can stand for, in the words of bridge/binding.py.
std::vector<std::string> kinds_of(const Value& value) {
  if (!is_numeric(value)) {
    return {std::holds_alternative<None>(value)          ? "none"
            : std::holds_alternative<std::string>(value) ? "text"
            : std::holds_alternative<DType>(value)       ? "dtype"
            : std::holds_alternative<Tensor>(value)      ? "tensor"
                                                         : "tensors"};
  }
  const Scalars numbers = numbers_of(value);
  if (numbers.empty()) return {"empty"};
  const bool list = !std::holds_alternative<Scalar>(value);
  const bool whole = std::all_of(numbers.begin(), numbers.end(), std::mem_fn(&Scalar::is_whole));
  std::vector<std::string> kinds{fmt::format("{}{}",
                                             widest_of(numbers) == Scalar::Kind::Bool ? "bool"
                                             : whole                                  ? "integer"
                                                                                      : "number",
                                             list ? "s" : "")};
  if (list && numbers.size() == 2) kinds.emplace_back("pair");
  return kinds;
}

Value as_type(const Value& value, const std::string& type, bool takes_numbers) {
  if (!is_numeric(value)) return value;
  const Scalars numbers = numbers_of(value);
  const bool lone = std::holds_alternative<Scalar>(value);
  if (type == "Tensor" && !(lone && takes_numbers)) {
    constexpr std::array kDefaults{DType::Bool, DType::Int64, DType::Float32, DType::Complex64};
    return Tensor::of(kDefaults.at(static_cast<size_t>(widest_of(numbers))),
                      lone ? Shape() : Shape{std::ssize(numbers)}, numbers);
  }
  if ((type == "number" || type == "complex") && !lone) return Scalar::complex(numbers[0].real(), numbers[1].real());
  if (type == "int") return Scalar(numbers[0].integer());
  if (type != "List[int]") return value;
  Ints integers;
  for (const Scalar& number : numbers) integers.push_back(number.integer());
  return integers;
}

}  // namespace

bool is_identifier(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.size() <= 200 && name[0] > '9' &&
         name.find_first_not_of(kLetters) == std::string_view::npos;
}

std::string read_registered_name(const Field& field) {
  std::string name = trim(field.text());
  if (name.starts_with("torch.ops.")) name.erase(0, 10);
  if (const size_t dot = name.find('.'); !contains(name, "::") && dot != std::string::npos) name.replace(dot, 1, "::");
  const std::vector<std::string> parts = split(replace_all(name, "::", "."), '.');
  const bool regular = parts.size() >= 2 && parts.size() <= 3 && std::all_of(parts.begin(), parts.end(), is_identifier);
  if (regular && name == fmt::format("{}::{}", parts[0], join({parts.begin() + 1, parts.end()}, ".")) &&
      !parts[0].starts_with("__"))
    return name;
  field.fail(
      fmt::format("{} is no name of a registered operator, such as 'aten::add' or 'aten::add.Tensor'", quote(name)));
}

Value read_registered_value(const std::string& name, const Field& field, const TensorFiles& files) {
  const Json& json = field.json();
  if (json.is_null()) return None();
  if (json.is_array()) return read_list(field, files);
  if (const std::optional<Scalar> number = scalar_from_json(json)) return *number;
  if (json.is_object()) return read_tensor(field, files);
  // Serving engines have words of their own for a cache's, such as "auto".
  if ((name.ends_with("dtype") && !name.ends_with("cache_dtype")) ||
      (field.text().starts_with("torch.") && parse_dtype(field.text())))
    return field.dtype();
  if (name != "memory_format" && name != "layout") return field.text();
  const std::string word = field.text().substr(field.text().starts_with("torch.") ? 6 : 0);
  const std::vector<std::string> known{"strided", "contiguous_format", "preserve_format", "channels_last",
                                       "channels_last_3d"};
  if (std::count(known.begin(), known.end(), word) == 0)
    field.fail(fmt::format("{} is none of {}", quote(word), join(known, ", ")));
  return word;
}

Json binding_question(const Call& call) {
  Json question{{"kind", "bind"},
                {"operator", call.bound ? "" : call.registered},
                {"given", Json::object()},
                {"settings", Json::object()}};
  for (const auto& [name, value] : call.args.all()) {
    if (call.op == nullptr) question["given"][name] = kinds_of(value);
  }
  for (const Setting& setting : call.context.settings)
    std::visit([&](const auto& value) { question["settings"][setting.name] = value; }, setting.value);
  return question;
}

void bind(Call& call, const Json& answer) {
  if (answer.contains("error")) throw UsageError(printable(replace_all(answer["error"], "TypeError: ", "args: ")));
  if (!answer.contains("overload")) return;
  Args args;
  for (const Json& parameter : answer.at("parameters")) {
    const std::string name = parameter.at("name");
    const Value* given = call.args.find(name);
    if (given == nullptr && name == "self") {
      given = call.args.find("input");
      std::replace(call.on_cpu.begin(), call.on_cpu.end(), std::string("input"), name);
    }
    if (given != nullptr) args.set(name, as_type(*given, parameter.at("type"), answer.at("takes_numbers")));
    if (given == nullptr && parameter.at("required"))
      args.set(name, read_registered_value(name, Field(parameter.at("default"), name), {}));
  }
  call.args = std::move(args);
  if (!call.is_function()) call.registered = fmt::format("{}.{}", call.name(), answer["overload"].get<std::string>());
  take_record(call, answer.at("record"));
}

void take_record(Call& call, const Json& record) {
  using enum Computation;
  static const std::map<std::string, Computation> kComputations{
      {"other", Other},         {"product", Product},      {"convolution", Convolution},
      {"attention", Attention}, {"batch-norm", BatchNorm}, {"atomic-sum", AtomicSum}};
  static const std::map<std::string, Ground> kGrounds{
      {"pytorch", Ground::PyTorch}, {"cpu-kernel", Ground::CpuKernel}, {"reference", Ground::Reference}};
  for (const auto& [key, names] : {std::pair("writes", &call.written), std::pair("constants", &call.constants)}) {
    for (const std::string name : record.at(key)) {
      if (std::ranges::count(*names, name) == 0) names->push_back(name);
    }
  }
  call.ground = kGrounds.at(record.at("ground"));
  call.computation = kComputations.at(record.at("computation"));
  call.bound = true;
}

}  // namespace opcheck
