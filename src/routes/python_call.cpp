#include "routes/python_call.hpp"

#include "cases/fused_calls.hpp"
#include "ops/engine/operator.hpp"
#include "support/json.hpp"

namespace opcheck::torch {
namespace {

using Name = PythonCall::Name;

/// The function of adapters/ that stands between the catalogue's arguments and PyTorch's, if one must.
std::string adapter_for(const Call& call) {
  if (call.op->family != "reduction" || call.op->name == "vector_norm") return call.op->adapter;
  const bool odd = !call.args.has("dim") && (call.args.flag("keepdim") || call.args.has("out"));
  if (call.args.has("correction")) return odd || call.args.real("correction") != 1 ? "spread" : "";
  return odd ? "reduce_all" : "";
}

/// As a user would write it. A list of one is a plain integer where it means the same to every version.
Value as_written(const Call& call, const Param& param) {
  const Value& value = *call.args.find(param.name);
  const auto* list = std::get_if<Ints>(&value);
  const bool may_be_lone =
      param.name == "dim" || param.name == "output_size" || (param.name == "size" && call.args.has("input"));
  const bool of_window = (call.context.compile || call.context.function) &&
                         contains(" kernel_size stride padding dilation output_padding ", " " + param.name + " ");
  if (list != nullptr && list->size() == 1 && (may_be_lone || of_window)) return Scalar(list->front());
  // An integer wraps in the catalogue, where PyTorch refuses most that do not fit.
  const bool wraps = param.name == "fill_value" && is_integer(call.dtype()) &&
                     call.args.scalar(param.name).kind() == Scalar::Kind::Integer;
  return wraps ? Scalar(wrap_to(call.dtype(), call.args.integer(param.name))) : value;
}

/// Defaults are left out, as a user would leave them, and so that an older PyTorch need not know their keywords.
bool is_default(const Param& param, const Value& value) {
  if (!param.fallback || param.name == "dtype" || param.name.starts_with("running_")) return false;
  const auto* number = std::get_if<Scalar>(&value);
  const auto* usual = std::get_if<Scalar>(&*param.fallback);
  if (number != nullptr && usual != nullptr) return python_number(*number) == python_number(*usual);
  return describe(value) == describe(*param.fallback) ||
         (usual != nullptr && describe(value) == fmt::format("[{}]", usual->text()));
}

PythonCall of_catalogue(const Call& call) {
  const Operator& op = *call.op;
  PythonCall python{op.torch, {}};
  // torch.nn.functional has few forms that write, and Tensor has no method for most of its functions.
  const bool functional = op.torch.starts_with("F.");
  if (call.in_place) python.function = fmt::format("{}.{}_", functional ? "torch.ops.aten" : "torch.Tensor", op.name);
  if (functional && call.args.has("out")) python.function = "torch.ops.aten." + op.name;
  if (op.torch.ends_with(".default") && call.args.has("out"))
    python.function = replace_all(op.torch, ".default", ".out");
  // The overload that writes several outputs has a parameter for each.
  if (op.torch.starts_with("torch.ops.") && call.args.has("out") &&
      std::holds_alternative<Tensors>(*call.args.find("out")))
    python.function = "torch." + op.name;
  if (const std::string adapter = adapter_for(call); !adapter.empty()) {
    python.arguments.push_back({"function", Name{python.function}, false});
    python.function = "adapters." + adapter;
  }
  for (const Param& param : op.params) {
    if (param.name == "seed") {
      python.manual_seed = call.args.integer("seed");
    } else if (!is_default(param, *call.args.find(param.name))) {
      python.arguments.push_back({param.name, as_written(call, param), param.fallback.has_value()});
    }
  }
  if (std::none_of(op.params.begin(), op.params.end(), std::mem_fn(&Param::is_tensor)))
    python.arguments.push_back({"device", Name{"device"}});
  if (call.args.has("out")) python.arguments.push_back({"out", *call.args.find("out")});
  return python;
}

/// Older versions take no keyword `self`, so it goes by position with all before it.
PythonCall of_registered(const Call& call) {
  PythonCall python{call.is_function() ? call.registered : "torch.ops." + replace_all(call.registered, "::", "."), {}};
  bool by_keyword = call.args.find("self") == nullptr;
  for (const auto& [name, value] : call.args.all()) {
    if (call.is_function()) by_keyword = name != fmt::format("arg{}", python.arguments.size());
    PythonCall::Argument& argument = python.arguments.emplace_back(PythonCall::Argument{name, value, by_keyword});
    by_keyword = by_keyword || name == "self";
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && (name == "memory_format" || name == "layout")) argument.value = Name{"torch." + *text};
    if (name == "device" && (text == nullptr ? call.args.operands().empty() : *text != "cpu"))
      argument.value = Name{"device"};
  }
  if (drops_out(call)) python.manual_seed = 0;  // so that a reproducer has the same mask
  return python;
}

Json number_message(const Scalar& number) {
  if (number.kind() == Scalar::Kind::Complex)
    return {{"complex", {number_text(number.real()), number_text(number.imaginary())}}};
  if (number.kind() == Scalar::Kind::Real) return {{"float", number.text()}};
  return number.kind() == Scalar::Kind::Bool ? Json(number.integer() != 0) : Json(number.integer());
}

Json value_message(const std::string& name, const Value& value) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return number_message(*scalar);
  if (const auto* text = std::get_if<std::string>(&value))
    return name == "device" ? Json{{"device", *text}} : Json(*text);
  if (const auto* ints = std::get_if<Ints>(&value)) return *ints;
  if (const auto* dtype = std::get_if<DType>(&value)) return {{"dtype", name_of(*dtype)}};
  if (std::holds_alternative<Tensor>(value)) return {{"operand", name}};
  if (std::holds_alternative<None>(value)) return nullptr;
  Json list = Json::array();
  const auto add = [&](const std::optional<Tensor>& tensor) {
    list.push_back(tensor ? value_message(fmt::format("{}[{}]", name, list.size()), *tensor) : Json());
  };
  if (const auto* tensors = std::get_if<Tensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* tensors = std::get_if<OptionalTensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* numbers = std::get_if<Scalars>(&value))
    std::transform(numbers->begin(), numbers->end(), std::back_inserter(list), number_message);
  return list;
}

}  // namespace

PythonCall PythonCall::of(const Call& call) {
  if (call.context.graph.empty()) return call.op != nullptr ? of_catalogue(call) : of_registered(call);
  PythonCall python{"graph", {}};
  for (const auto& [name, value] : call.args.all()) python.arguments.push_back({name, value, false});
  return python;
}

Json tensor_message(const std::string& name, DType dtype, const Layout& layout) {
  return {{"name", name},
          {"dtype", name_of(dtype)},
          {"shape", layout.shape},
          {"strides", layout.strides},
          {"offset", layout.offset},
          {"span", layout.span()},
          {"bytes", layout.span() * size_of(dtype)}};
}

Json call_message(const Case& c, bool dense) { return call_message(c, dense, PythonCall::of(c)); }

Json call_message(const Case& c, bool dense, const PythonCall& python) {
  Json message{{"function", python.function},
               {"args", Json::array()},
               {"keywords", Json::object()},
               {"operands", Json::array()},
               {"writes", c.written_operands()},
               {"differentiates", c.differentiated()},
               {"seed", c.seed},
               {"manual_seed", python.manual_seed},
               {"autocast", c.context.autocast ? Json(name_of(*c.context.autocast)) : Json()},
               {"settings", Json::object()},
               {"incoming", c.context.incoming ? name_of(*c.context.incoming) : ""}};
  if (c.ground == Ground::Reference) {
    const Home home = c.home.is_trusted ? c.home : Home();
    message["custom"] = {
        {"name", c.registered}, {"constants", c.constants}, {"module", home.module}, {"folder", home.folder}};
  }
  if (!c.context.graph.empty()) message["graph"] = Json::parse(c.context.graph);
  for (const PythonCall::Argument& argument : python.arguments) {
    const auto& value = argument.value;
    const auto* known = std::get_if<Name>(&value);
    Json json = known == nullptr          ? value_message(argument.name, std::get<Value>(value))
                : known->path == "device" ? Json{{"device", ""}}
                                          : Json{{"name", known->path}};
    argument.by_keyword ? static_cast<void>(message["keywords"][argument.keyword()] = std::move(json))
                        : message["args"].push_back(std::move(json));
  }
  for (const auto& [name, tensor] : c.args.operands()) {
    Json& operand = message["operands"].emplace_back(
        tensor_message(name, tensor.dtype(), dense ? Layout::contiguous(tensor.shape()) : tensor.layout()));
    operand["on_cpu"] = std::count(c.on_cpu.begin(), c.on_cpu.end(), name) > 0;
  }
  for (const Setting& setting : c.context.settings)
    std::visit([&](const auto& value) { message["settings"][setting.name] = value; }, setting.value);
  return message;
}

}  // namespace opcheck::torch
