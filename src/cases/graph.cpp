#include "cases/graph.hpp"

#include <set>

#include "cases/programs/programs.hpp"
#include "cases/registered_args.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

class GraphReader {
 public:
  explicit GraphReader(const Call& call) {
    for (const auto& operand : call.args.operands()) defined_.insert(operand.first);
  }

  Json step(const Field& field) {
    field.allow_keys({"op", "args", "keywords", "into"});
    Json step{{"op", read_registered_name(field.get("op"))}, {"args", Json::array()}, {"keywords", Json::object()}};
    for (const Field& item : field.get("args").items()) step["args"].push_back(value(item));
    if (const std::optional<Field> keywords = field.find("keywords")) {
      for (const auto& [name, item] : keywords->members()) {
        if (!is_identifier(name)) item.fail("this is no name of an argument");
        step["keywords"][name] = value(item);
      }
    }
    const Field into = field.get("into");
    step["into"] = into.json().is_array() ? Json::array() : Json(define(into));
    for (const Field& item : into.json().is_array() ? into.items() : std::vector<Field>())
      step["into"].push_back(item.json().is_null() ? Json() : Json(define(item)));
    return step;
  }

  std::string use(const Field& name) const {
    if (!defined_.contains(name.text())) name.fail("is no argument, and no earlier step makes it");
    return name.text();
  }

 private:
  std::string define(const Field& name) {
    if (!is_identifier(name.text()) || !defined_.insert(name.text()).second) name.fail("must be a new identifier");
    return name.text();
  }

  Json value(const Field& field) const {
    if (field.json().is_array()) {
      Json list = Json::array();
      for (const Field& item : field.items()) list.push_back(value(item));
      return list;
    }
    if (!field.json().is_object()) return field.json();
    field.allow_keys({"operand", "dtype", "float", "name", "device"});
    if (field.json().size() != 1) field.fail("must have one key");
    if (const auto operand = field.find("operand")) return {{"operand", use(*operand)}};
    if (const auto dtype = field.find("dtype")) return {{"dtype", name_of(dtype->dtype())}};
    if (const auto number = field.find("float")) return {{"float", number_text(number->scalar().real())}};
    if (const auto device = field.find("device")) return {{"device", device->text() == "cpu" ? "cpu" : ""}};
    const Field name = field.get("name");
    for (const char* known : {"contiguous_format", "preserve_format", "channels_last", "channels_last_3d", "strided"}) {
      if (name.text() == fmt::format("torch.{}", known)) return {{"name", name.text()}};
    }
    name.fail("is no memory format or layout");
  }

  std::set<std::string> defined_;
};

}  // namespace

void read_graph(const Field& field, Call& call) {
  field.allow_keys({"steps", "outputs", "of", "exact"});
  if (call.op != nullptr || call.args.operands().size() != call.args.all().size())
    field.fail("needs an 'op' such as 'graph::part', and 'args' that are all tensors");
  GraphReader reader(call);
  Json graph{{"steps", Json::array()}, {"outputs", Json::array()}};
  for (const Field& step : field.get("steps").items()) graph["steps"].push_back(reader.step(step));
  for (const Field& name : field.get("outputs").items()) graph["outputs"].push_back(reader.use(name));
  const std::optional<Field> exact = field.find("exact");
  if (exact && exact->flag()) {
    if (graph["steps"].empty()) field.fail("needs a step");
    return set_program(std::move(graph), call);
  }
  for (const Json& step : graph["steps"]) {
    const std::string op = step["op"];
    if (op.substr(0, op.find('.')) != "aten::copy_") continue;
    const Json target = step["args"].empty() ? Json() : step["args"][0];
    if (!target.contains("operand") || !call.args.has(target["operand"].get<std::string>()))
      field.fail("may copy only into its arguments");
    call.written.push_back(target["operand"]);
  }
  if (graph["steps"].empty() || graph["outputs"].empty()) field.fail("needs a step and an output");
  if (const auto whole = field.find("of")) graph["of"] = whole->integer();
  call.context.graph = compact(graph);
  call.bound = true;
}

}  // namespace opcheck
