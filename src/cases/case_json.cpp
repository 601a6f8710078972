#include "cases/case_json.hpp"

#include "cases/complaints.hpp"
#include "cases/custom_call.hpp"
#include "cases/graph.hpp"
#include "cases/operator_names.hpp"
#include "cases/registered_args.hpp"
#include "cases/user_function.hpp"
#include "ops/engine/operator.hpp"
#include "support/json.hpp"

namespace opcheck {
namespace {

Tensors read_tensors(const Field& field, const TensorFiles& files) {
  Tensors tensors;
  for (const Field& item : field.items()) tensors.push_back(read_tensor(item, files));
  return tensors;
}

Value read_value(const Field& field, Kind kind, const TensorFiles& files) {
  switch (kind) {
    case Kind::DataList: return read_tensors(field, files);
    case Kind::Int: return field.integer();
    case Kind::Ints: return field.integers();
    case Kind::IntsOrText: return field.json().is_string() ? Value(lower(field.text())) : Value(field.integers());
    case Kind::Number: return field.scalar();
    case Kind::Flag: return field.flag();
    case Kind::Text: return lower(field.text());
    case Kind::DType: return field.dtype();
    default: return read_tensor(field, files);
  }
}

/// A number where a tensor is due is a 0-d tensor of the other operands' dtype, unless it needs a wider kind.
Tensor number_as_tensor(const Field& field, DType dtype) {
  const Scalar value = field.scalar();
  if (value.kind() == Scalar::Kind::Complex && !is_complex(dtype)) return Tensor::of(DType::Complex64, {}, {value});
  return Tensor::of(is_float(part_of(dtype)) || value.is_whole() ? dtype : DType::Float32, {}, {value});
}

Args read_args(const Field& field, const Operator& op, const TensorFiles& files) {
  if (!field.json().is_object()) field.fail_type("an object");
  Complaints complaints;
  std::vector<std::string> names{"out"};
  for (const Param& param : op.params) names.insert(names.end() - 1, param.name);
  complaints.attempt([&] { field.allow_keys(names); });

  Args args;
  std::optional<DType> data;
  std::vector<const Param*> numbers;
  const auto read = [&](const Param& param) {
    const Field value = field.get(param.name);
    if (param.kind == Kind::Data && (!value.json().is_structured() || value.json().contains("complex"))) {
      value.scalar();
      return numbers.push_back(&param);
    }
    args.set(param.name, read_value(value, param.kind, files));
    if (param.kind == Kind::Data && !data) data = args.tensor(param.name).dtype();
    const bool index = param.kind == Kind::Index || param.kind == Kind::AnyIndex;
    if (index && !value.json().is_object()) {  // so that [] and [2.0] are indices too
      const Json typed{{"dtype", "int64"}, {"data", value.json()}};
      args.set(param.name, read_tensor(Field(typed, "args." + param.name)));
    }
  };
  for (const Param& param : op.params) {
    if (!param.fallback || field.find(param.name)) complaints.attempt([&] { read(param); });
  }
  Value out;
  if (const std::optional<Field> given = field.find("out")) {
    const bool several = given->json().is_array() && !given->json().empty() && given->json()[0].is_object();
    complaints.attempt([&] { out = several ? Value(read_tensors(*given, files)) : Value(read_tensor(*given, files)); });
  }
  complaints.raise();
  for (const Param* param : numbers) {
    // Where all are numbers, a real among them makes them float32.
    if (!data || (args.operands().empty() && field.get(param->name).scalar().kind() == Scalar::Kind::Real)) {
      data = read_tensor(field.get(param->name)).dtype();
    }
  }
  for (const Param* param : numbers) args.set(param->name, number_as_tensor(field.get(param->name), *data));
  return std::holds_alternative<None>(out) ? op.complete(args) : op.complete(args).with("out", out);
}

Args read_registered_args(const Field& field, const TensorFiles& files) {
  Complaints complaints;
  Args args;
  for (const auto& member : field.members()) {
    complaints.attempt([&] {
      if (!is_identifier(member.first)) member.second.fail("this is no name of an argument");
      args.set(member.first, read_registered_value(member.first, member.second, files));
    });
  }
  complaints.raise();
  return args;
}

/// Notes the operands that say `"device": "cpu"`, and whether any comes from a file.
void read_places(const std::string& name, const Field& value, Case& c) {
  if (value.json().is_array() && std::any_of(value.json().begin(), value.json().end(), std::mem_fn(&Json::is_object))) {
    const std::vector<Field> items = value.items();
    for (size_t i = 0; i < items.size(); ++i) read_places(fmt::format("{}[{}]", name, i), items[i], c);
  }
  if (!value.json().is_object()) return;
  c.is_private = c.is_private || value.find("file");
  if (const std::optional<Field> device = value.find("device")) {
    if (lower(device->text()) != "cpu")
      device->fail("can only be 'cpu'; other tensors go to the device that is checked");
    c.on_cpu.push_back(name);
  }
}

void read_call(const Field& field, const TensorFiles& files, Case& c) {
  const Field op = field.get("op");
  const Field args = field.get("args");
  std::vector<std::string> keys;
  for (const auto& member : args.members()) keys.push_back(lower(member.first));
  const Named named = named_in_case(op.text(), keys);
  if (named.op == nullptr && named.registered.empty())
    op.fail(unknown_operator(op.text()) + " Any other of PyTorch's is written as 'aten::NAME'.");
  c.op = named.op;
  c.in_place = named.in_place;
  c.registered = c.op != nullptr || is_function_name(named.registered)
                     ? named.registered
                     : read_registered_name(Field(Json(named.registered), "op"));
  c.args = c.op != nullptr ? read_args(args, *c.op, files) : read_registered_args(args, files);
  if (c.in_place && c.args.has("out")) args.fail("a call in place takes no 'out'");
  for (const auto& [name, value] : args.members()) read_places(c.op != nullptr ? lower(name) : name, value, c);
}

Setting read_setting(std::string name, const Field& value) {
  if (name.starts_with("torch.backends.")) name.erase(0, 15);
  const std::vector<std::string> parts = split(name, '.');
  const auto is_public = [](const std::string& part) { return is_identifier(part) && part[0] != '_'; };
  if (parts.empty() || join(parts, ".") != name || !std::all_of(parts.begin(), parts.end(), is_public))
    value.fail("this is no name of a switch under torch.backends, such as 'cudnn.enabled'");
  if (value.json().is_boolean()) return {name, value.flag()};
  return value.json().is_string() ? Setting{name, value.text()} : Setting{name, value.integer()};
}

/// A flag, or the layout of the outputs' gradients.
void read_grad(const Field& field, Context& context) {
  for (const Arrangement arrangement : kArrangements) {
    if (field.json().is_string() && lower(trim(field.text())) == name_of(arrangement)) context.incoming = arrangement;
  }
  if (field.json().is_string() && lower(trim(field.text())) == name_of(Arrangement::Broadcast))
    context.incoming = Arrangement::Broadcast;
  if (field.json().is_string() && !context.incoming && lower(field.text()) != "true" && lower(field.text()) != "false")
    field.fail(
        "must be true, false, or a layout: transposed, sliced, stepped, expanded, broadcast, channels-last or offset");
  context.grad = context.incoming || field.flag();
}

Shapes read_shapes(const Field& field) {
  if (field.json().is_boolean()) return Shapes::Both;
  const std::string word = field.json().is_string() ? lower(trim(field.text())) : "";
  if (word != "static" && word != "dynamic") field.fail("must be true, false, 'static' or 'dynamic'");
  return word == "static" ? Shapes::Static : Shapes::Dynamic;
}

void read_context(const Field& field, Complaints& complaints, Context& context) {
  if (const auto grad = field.find("grad")) complaints.attempt([&] { read_grad(*grad, context); });
  if (const auto autocast = field.find("autocast"); autocast && autocast->json() != false) {
    complaints.attempt([&] {
      context.autocast = autocast->dtype();
      if (!is_half(*context.autocast)) autocast->fail("must be float16 or bfloat16");
    });
  }
  if (const auto compile = field.find("compile"); compile && compile->json() != false)
    complaints.attempt([&] { context.compile = read_shapes(*compile); });
  if (const auto call = field.find("call")) complaints.attempt([&] { context.function = read_function(*call); });
  if (const auto settings = field.find("settings")) {
    complaints.attempt([&] {
      for (const auto& member : settings->members())
        complaints.attempt([&] { context.settings.push_back(read_setting(member.first, member.second)); });
    });
  }
}

std::vector<std::string> read_words(const Field& field) {
  std::vector<std::string> words;
  for (const Field& item : field.json().is_array() ? field.items() : std::vector{field})
    words.push_back(trim(item.text()));
  return words;
}

void read_frozen(const Field& field, Case& c) {
  if (!c.context.grad) field.fail("needs 'grad'");
  for (const std::string& given : read_words(field)) {
    const std::string name = c.op != nullptr ? lower(given) : given;
    if (std::ranges::count(c.context.frozen, name) > 0) continue;
    if (std::ranges::count(c.differentiated(), name) == 0)
      field.fail(fmt::format("{} is none of the operands that get a gradient", quote(name)));
    c.context.frozen.push_back(name);
  }
  if (c.differentiated().empty()) field.fail("leaves no operand that gets a gradient");
}

/// The keys with which a case that has failed tells where, and what of it is private.
void read_origin(const Field& field, Case& c) {
  if (const auto device = field.find("device")) c.devices = read_words(*device);
  if (const auto solvers = field.find("solvers")) c.failed_when_forced = solvers->flag();
  const std::optional<Field> names = field.find("private");
  if (!names) return;
  c.is_private = true;
  c.private_numbers = read_words(*names);
  for (std::string& name : c.private_numbers) {
    if (c.op != nullptr) name = lower(name);
    if (c.args.find(name) == nullptr) names->fail(fmt::format("{} is none of the case's arguments", quote(name)));
  }
}

void read_expectation(const Field& field, const TensorFiles& files, Case& c) {
  field.allow_keys({"outputs", "error"});
  const std::optional<Field> error = field.find("error");
  const std::optional<Field> outputs = field.find("outputs");
  c.expect_error = error && error->flag();
  if (c.expect_error && outputs) field.fail("expects both an error and outputs");
  if (!outputs) return;
  c.expect_outputs =
      outputs->json().is_object() ? Tensors{read_tensor(*outputs, files)} : read_tensors(*outputs, files);
  read_places("outputs", *outputs, c);
}

Json write_argument(const Scalar& number) {
  return number.kind() == Scalar::Kind::Complex ? Json{{"complex", to_json(number)}} : to_json(number);
}

Json write_value(const std::string& name, const Value& value, const TensorWriter& write) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return write_argument(*scalar);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* ints = std::get_if<Ints>(&value)) return *ints;
  if (const auto* dtype = std::get_if<DType>(&value))
    return fmt::format("{}{}", name.ends_with("dtype") ? "" : "torch.", name_of(*dtype));
  if (const auto* tensor = std::get_if<Tensor>(&value)) return write(name, *tensor);
  if (std::holds_alternative<None>(value)) return nullptr;
  Json list = Json::array();
  const auto add = [&](const std::optional<Tensor>& tensor) {
    list.push_back(tensor ? write(fmt::format("{}[{}]", name, list.size()), *tensor) : Json());
  };
  if (const auto* tensors = std::get_if<Tensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* tensors = std::get_if<OptionalTensors>(&value)) std::for_each(tensors->begin(), tensors->end(), add);
  if (const auto* numbers = std::get_if<Scalars>(&value))
    std::transform(numbers->begin(), numbers->end(), std::back_inserter(list), write_argument);
  return list;
}

}  // namespace

Case read_case(const Json& json, uint64_t seed, const TensorFiles& files) {
  const Field field(json, "");
  if (!json.is_object()) field.fail_type("an object");
  Complaints complaints;
  complaints.attempt([&] {
    field.allow_keys({"id", "op", "args", "expect", "seed", "link", "grad", "autocast", "settings", "compile", "call",
                      "graph", "device", "solvers", "private", "custom", "frozen"});
  });
  Case c;
  c.seed = seed;
  if (const auto id = field.find("id")) {
    complaints.attempt([&] {
      c.id = id->json().is_number_integer() ? compact(id->json()) : id->text();
      if (c.id.empty() || c.id.size() > 1024) id->fail("must have 1 to 1024 characters");
    });
  }
  complaints.attempt([&] { read_call(field, files, c); });
  read_context(field, complaints, c.context);
  if (const auto given = field.find("seed")) {
    complaints.attempt([&] {
      if (given->integer() < 0) given->fail("is negative");
      c.seed = static_cast<uint64_t>(given->integer());
    });
  }
  if (const auto link = field.find("link")) complaints.attempt([&] { c.link = link->text(); });
  if (const auto expect = field.find("expect")) complaints.attempt([&] { read_expectation(*expect, files, c); });
  complaints.raise();
  read_origin(field, c);
  if (const auto custom = field.find("custom")) read_custom(*custom, c);
  if (const auto frozen = field.find("frozen")) read_frozen(*frozen, c);
  if (const auto graph = field.find("graph")) read_graph(*graph, c);
  return c;
}

Json write_case(const Case& c, bool with_seed, const TensorWriter& given_tensor) {
  const TensorWriter write = [&](const std::string& name, const Tensor& tensor) {
    Json json = given_tensor && tensor.fill() == nullptr && tensor.count() > 0
                    ? given_tensor(name, tensor)
                    : write_tensor(tensor, DataForm::Numbers);
    if (std::count(c.on_cpu.begin(), c.on_cpu.end(), name) > 0) json["device"] = "cpu";
    return json;
  };
  Json args = Json::object();
  for (const auto& [name, value] : c.args.all()) {
    if (c.op == nullptr || c.args.has(name)) args[name] = write_value(name, value, write);
  }
  Json json{{"id", c.id}, {"op", c.op != nullptr ? c.name() : c.registered}};
  json.get_ref<Json::object_t&>().reserve(10);
  json["args"] = std::move(args);
  if (c.context.grad) json["grad"] = c.context.incoming ? Json(name_of(*c.context.incoming)) : Json(true);
  std::vector<std::string> frozen;  // of the operands that shrinking has left
  for (const auto& operand : c.context.grad && !c.context.frozen.empty() ? c.args.operands() : Args().operands()) {
    if (std::ranges::count(c.context.frozen, operand.first) > 0) frozen.push_back(operand.first);
  }
  if (!frozen.empty()) json["frozen"] = frozen;
  if (c.context.autocast) json["autocast"] = name_of(*c.context.autocast);
  if (const std::optional<Shapes> shapes = c.context.compile)
    json["compile"] = shapes == Shapes::Both ? Json(true) : Json(shapes == Shapes::Static ? "static" : "dynamic");
  if (c.context.function) json["call"] = write_function(*c.context.function);
  if (Json custom = write_custom(c); !custom.is_null()) json["custom"] = std::move(custom);
  if (!c.context.graph.empty()) json["graph"] = Json::parse(c.context.graph);
  for (const Setting& setting : c.context.settings)
    std::visit([&](const auto& value) { json["settings"][setting.name] = value; }, setting.value);
  const auto operands = c.args.operands();
  if (with_seed && (c.context.grad ||
                    std::any_of(operands.begin(), operands.end(), [](const auto& o) { return o.second.fill(); }))) {
    json["seed"] = c.seed;
  }
  if (!c.devices.empty()) json["device"] = c.devices.size() == 1 ? Json(c.devices[0]) : Json(c.devices);
  if (c.failed_when_forced) json["solvers"] = true;
  if (c.is_private) json["private"] = c.private_numbers;
  if (!c.link.empty()) json["link"] = c.link;
  if (c.expect_error) json["expect"]["error"] = true;
  if (c.expect_outputs) json["expect"]["outputs"] = write_value("outputs", *c.expect_outputs, write);
  return json;
}

}  // namespace opcheck
