// A reproducer for a PyTorch failure: a script that needs PyTorch alone. Its text is in python/ and generate.py.
#include "cases/private_numbers.hpp"
#include "cases/user_function.hpp"
#include "ops/engine/operator.hpp"
#include "report/public_path.hpp"
#include "report/repro/reproducer.hpp"
#include "report/repro/source_text.hpp"
#include "report/repro/values.hpp"
#include "report/template.hpp"
#include "routes/python_call.hpp"
#include "routes/user_call.hpp"
#include "support/embedded.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"

namespace opcheck::repro {
namespace {

constexpr Spelling kPython{torch::python_number, "[", "]"};

/// The numbers that the script of a saved case reads from the saved folder, and so does not show.
class SavedNumbers {
 public:
  explicit SavedNumbers(std::string folder) : folder_(std::move(folder)) {}

  /// What the script says for `literal`.
  std::string source(const std::string& literal) {
    if (folder_.empty()) return literal;
    literals_.push_back(literal);
    return fmt::format("_numbers[{}]", literals_.size() - 1);
  }

  /// In what `check_data` gives.
  void hide(Json& check) {
    for (const char* key : {"whole", "limit", "invalid", "expected", "seen"}) {
      if (check.contains(key) && check[key].is_string()) check[key] = source(check[key]);
    }
    for (const char* key : {"spots", "ruled_out"}) {
      for (size_t i = 0; check.contains(key) && i < check[key].size(); ++i) hide(check[key][i]);
    }
  }

  /// Gives the file's name, which is empty if none is needed.
  std::string write() const {
    if (literals_.empty()) return "";
    const std::string text = fmt::format("numbers = {}\n", kPython.list(literals_));
    Hasher hasher;
    hasher.add(text.data(), text.size());
    return file_name(write_once(fmt::format("{}/numbers-{}", folder_, hasher.text().substr(0, 8)), ".py", text));
  }

 private:
  std::string folder_;
  std::vector<std::string> literals_;
};

std::string numbers_literal(const Value& value) {
  if (const auto* integers = std::get_if<Ints>(&value)) return kPython.list(*integers);
  if (const auto* number = std::get_if<Scalar>(&value)) return torch::python_number(*number);
  std::vector<std::string> items;
  std::ranges::transform(std::get<Scalars>(value), std::back_inserter(items), torch::python_number);
  return kPython.list(items);
}

/// The inputs that it writes are not returned, as in graph.py, since the compiler would then make other code.
std::string without_written_outputs(const std::string& text) {
  Json graph = Json::parse(text);
  auto& outputs = graph.at("outputs").get_ref<Json::array_t&>();
  for (const Json& step : graph.at("steps")) {
    if (split(step.at("op").get<std::string>(), '.').at(0) == "aten::copy_") std::erase(outputs, step.at("into"));
  }
  return compact(graph);
}

std::string graph_data(Case c, SavedNumbers& saved) {
  if (c.context.graph.empty()) return "";
  c.context.graph = map_graph_numbers(without_written_outputs(c.context.graph), [&](const Scalar& number) {
    return Json{{"name", saved.source(torch::python_number(number))}};
  });
  return torch::graph_source(c);
}

std::string indented(const std::string& source) {
  std::string text;
  for (const std::string& line : split(source, '\n')) text += fmt::format("    {}\n", line);
  return text;
}

/// The functions of generate.py, gradients.py, guards.py and adapters/ that `source` needs. One may call those before
/// it in its file.
std::string helpers_for(const std::string& source) {
  constexpr std::string_view kStart = "\n\n\ndef ";
  std::string helpers;
  std::vector files{embedded_file("report/repro/generate.py")};
  std::ranges::copy_if(python_files(), std::back_inserter(files), [](const EmbeddedFile& file) {
    return file.path == "gradients.py" || file.path == "guards.py" || file.path.starts_with("adapters/");
  });
  for (const EmbeddedFile& file : files) {
    std::string needed;
    for (size_t end = file.text.size(), start = 0; (start = file.text.rfind(kStart, end - 1)) != std::string_view::npos;
         end = start) {
      const size_t name = start + kStart.size();
      if (words_in(source + needed).contains(std::string(file.text.substr(name, file.text.find('(', name) - name))))
        needed.insert(0, trim(file.text.substr(start, end - start)) + "\n\n\n");
    }
    helpers += needed;
  }
  return helpers;
}

/// Python's name for an output: "result[1]", "running_mean" or "input_grad".
std::string output_name(const Failure& failure, size_t number) {
  const std::string& label = failure.outputs[number].spec.label;
  if (label.empty()) return failure.outputs.size() == 1 ? "result" : fmt::format("result[{}]", number);
  for (const auto& [name, tensor] : failure.args.operands()) {
    if (label == name) return torch::variable_name(name);
    if (label == name + ".grad") return torch::variable_name(name) + "_grad";
  }
  if (label.starts_with("result") && label.find_first_not_of("[]0123456789", 6) == std::string::npos) return label;
  throw UsageError(fmt::format("the case {} has no output {}", quote(failure.test.id), quote(label)));
}

/// What call.py.in needs. It makes the call as calls.py does.
Json call_data(const Case& c, SavedNumbers& saved) {
  torch::PythonCall call = c.context.function ? torch::user_call(c) : torch::PythonCall::of(c);
  if (c.is_function()) call.function = "function";
  for (torch::PythonCall::Argument& argument : call.arguments) {
    if (is_private_number(c, argument.name))
      argument.value = torch::PythonCall::Name{saved.source(numbers_literal(*c.args.find(argument.name)))};
  }
  Json data{{"expression", torch::call_source(call)},
            {"manual_seed", call.manual_seed},
            {"autocast", c.context.autocast ? Json(name_of(*c.context.autocast)) : Json()},
            {"gives_number", c.op == nullptr && c.name() == "aten::_local_scalar_dense"},
            {"lands_later", c.op == nullptr && c.args.has("non_blocking") && c.args.flag("non_blocking")},
            {"seed", c.seed},
            {"incoming", c.context.incoming ? name_of(*c.context.incoming) : ""},
            {"leaves", Json::array()},
            {"written", Json::array()}};
  if (c.context.compile && !c.context.function) {
    std::vector<std::string> names;
    for (const auto& operand : c.args.operands()) names.push_back(torch::variable_name(operand.first));
    data["expression"] =
        fill_template("report/repro/python/compiled.py.in", {{"call", data["expression"]},
                                                             {"is_graph", !c.context.graph.empty()},
                                                             {"operands", join(names, ", ")},
                                                             {"both", c.context.compile == Shapes::Both},
                                                             {"dynamic", c.context.compile == Shapes::Dynamic}});
    data["expression"] = trim(data["expression"].get<std::string>());
  }
  const std::vector<std::string> written = c.written_operands();
  for (const std::string& name : written) data["written"].push_back(torch::variable_name(name));
  for (const std::string& name : c.differentiated())
    data["leaves"].push_back(
        {{"name", torch::variable_name(name)}, {"is_written", std::count(written.begin(), written.end(), name) > 0}});
  return data;
}

/// Of a custom operator, only the module is imported.
UserFunction imported_for(const Case& c) {
  if (c.context.function) return *c.context.function;
  if (!c.is_function()) return {c.home.module, "", c.home.folder};
  const size_t colon = c.registered.find(':');
  return {c.registered.substr(0, colon), c.registered.substr(colon + 1), c.home.folder};
}

/// What script.py.in needs to import the user's function.
Json function_data(const UserFunction& function, const std::string& own_folder) {
  // The report has the folder as redaction left it, which may be of no use.
  const std::string typed = relative_folder(function);
  std::string folder =
      function.folder.starts_with('~') ? environment_variable("HOME") + function.folder.substr(1) : function.folder;
  if (!is_directory(folder)) folder = typed;
  const bool is_here = !own_folder.empty() && is_directory(folder);
  return {{"folder", is_here ? torch::python_string(public_path(own_folder, folder)) : ""},
          {"relative_folder", torch::python_string(contains("/~", typed.substr(0, 1)) ? "." : typed)},
          {"module", torch::python_string(importable_name(function))},
          {"name", function.name}};
}

/// What forcing.py.in needs.
Json forcing_data(const Switches& switches) {
  using torch::python_string;
  if (switches == Switches()) return nullptr;
  Json data{{"variables", Json::array()}, {"folders", Json::array()}, {"files", Json::array()}};
  for (const auto& [name, value] : switches.variables)
    data["variables"].push_back({{"name", python_string(name)}, {"value", python_string(value)}});
  for (const std::string& name : switches.empty_folders) data["folders"].push_back(python_string(name));
  for (const auto& [variable, name, text, named_as] : switches.files) {
    data["files"].push_back({{"variable", python_string(variable)},
                             {"name", python_string(name)},
                             {"text", python_string(text)},
                             {"named_as", python_string(named_as)}});
  }
  return data;
}

}  // namespace

std::string python_reproducer(const Failure& failure, const std::string& own_folder) {
  SavedNumbers saved(failure.saved_folder);
  const Context& context = failure.test.context;
  std::string call = fill_template("report/repro/python/call.py.in", call_data(failure.test, saved));
  // Only what lies around an operand may show these two.
  const bool is_surrounded =
      (failure.symptom == Symptom::Nan && !failure.shows_poison) || failure.symptom == Symptom::OutOfBounds;
  if (!is_guarded(failure.test) && is_surrounded) {
    std::string lines;
    for (const auto& [name, tensor] : failure.args.operands()) {
      if (tensor.count() > 0) lines += fmt::format("{0} = before_nans({0})\n", torch::variable_name(name));
    }
    call = lines + call;
  }
  if (is_guarded(failure.test)) {
    Json guarded{{"call", indented(call)}, {"operands", Json::array()}};
    for (const auto& operand : failure.args.operands())
      guarded["operands"].push_back(torch::variable_name(operand.first));
    call = fill_template("report/repro/python/guarded.py.in", guarded);
  }
  Json data{{"notes", failure.notes},
            {"device", torch::python_string(failure.device.substr(failure.device.find(':') + 1))},
            {"on_cpu", failure.device.starts_with("torch:cpu")},
            {"symptom", name_of(failure.symptom)},
            {"poisons", failure.shows_poison},
            {"attempts", failure.attempts},
            {"call", call},
            {"indented_call", indented(call)},
            {"saved_folder",
             failure.saved_folder.empty() ? "" : torch::python_string(public_path(own_folder, failure.saved_folder))},
            {"tensor_file", torch::python_string(failure.tensor_file)},
            {"function", is_guarded(failure.test) ? function_data(imported_for(failure.test), own_folder) : Json()},
            {"graph", graph_data(failure.test, saved)},
            {"both_shapes", context.compile == Shapes::Both},
            {"forcing", forcing_data(failure.forced)},
            {"settings", Json::array()},
            {"read_only", Json::array()},
            {"operands", Json::array()},
            {"outputs", Json::array()}};
  for (const Setting& setting : failure.test.context.settings)
    data["settings"].push_back(torch::setting_source(setting));
  const std::vector<std::string> written = failure.test.written_operands();
  bool has_complex = false;
  for (const auto& [name, tensor] : failure.args.operands()) {
    data["operands"].push_back(operand_data(failure, name, tensor, kPython));
    if (std::count(written.begin(), written.end(), name) == 0) data["read_only"].push_back(data["operands"].back());
    has_complex = has_complex || is_complex(tensor.dtype());
  }
  for (const OutputCheck& check : failure.outputs) {
    Json& output = data["outputs"].emplace_back(check_data(check, kPython));
    saved.hide(output);
    const std::string name = output_name(failure, data["outputs"].size() - 1);
    // A complex output was judged as pairs of reals, and the report does not say which were.
    const bool may_be_complex = !check.spec.label.empty() && !check.spec.shape.empty() &&
                                check.spec.shape.back() == 2 &&
                                (has_complex || failure.test.op == nullptr || failure.test.op->needs_pytorch());
    output["name"] = may_be_complex
                         ? fmt::format("(torch.view_as_real({0}.resolve_conj()) if {0}.is_complex() else {0})", name)
                         : name;
    output["bytes"] = count_of(check.spec.shape) * size_of(check.spec.dtype);
  }
  const std::string inputs = fill_template("report/repro/python/inputs.py.in", data);
  const std::string checks = fill_template(
      failure.test.expect_error ? "report/repro/python/refusal.py.in" : "report/repro/python/checks.py.in", data);
  const std::string helpers = helpers_for(inputs + call);
  const std::string numbers_file = saved.write();
  data["numbers_file"] = numbers_file.empty() ? "" : torch::python_string(numbers_file);
  data["inputs"] = inputs;
  data["checks"] = failure.attempts > 1 ? indented(checks) : checks;
  data["helpers"] = helpers;
  data["for_each_shapes"] = indented(inputs + checks);
  data["words"] = words_in(helpers + inputs + checks + data["graph"].get<std::string>());
  return fill_template("report/repro/python/script.py.in", data);
}

}  // namespace opcheck::repro
