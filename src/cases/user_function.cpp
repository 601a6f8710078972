#include "cases/user_function.hpp"

#include "cases/registered_args.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

bool is_path(const std::string& module) {
  return contains(module, "/") || module.ends_with(".py") || module.ends_with(".so");
}

std::optional<UserFunction> parsed(const std::string& typed) {
  const size_t colon = typed.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  UserFunction function{trim(typed.substr(0, colon)), trim(typed.substr(colon + 1))};
  // pytest's two colons, and the slash that a shell's completion leaves after a package.
  while (function.module.ends_with(':') || function.module.ends_with('/')) function.module.pop_back();
  if (function.module.empty() || !is_dotted_name(function.name)) return std::nullopt;
  return function;
}

}  // namespace

bool is_dotted_name(const std::string& name) {
  const std::vector<std::string> parts = split(name, '.');
  return !parts.empty() && join(parts, ".") == name && std::all_of(parts.begin(), parts.end(), is_identifier);
}

UserFunction parse_function(const std::string& typed) {
  std::optional<UserFunction> function = parsed(typed);
  if (!function)
    throw UsageError(fmt::format("--call: {} is not MODULE:FUNCTION, such as my_kernels:softmax", quote(typed)));
  if (is_path(function->module) && !path_exists(function->module) && !path_exists(function->module + ".py"))
    throw UsageError(fmt::format("--call: there is no {}", quote(function->module)));
  function->folder = real_path(relative_folder(*function));
  return *function;
}

std::string importable_name(const UserFunction& function) {
  const std::string name = file_name(function.module);
  return is_path(function.module) ? name.substr(0, name.find('.')) : function.module;
}

std::string relative_folder(const UserFunction& function) {
  return contains(function.module, "/") ? parent_of(function.module) : ".";
}

UserFunction read_function(const Field& field) {
  const Field name = field.json().is_object() ? field.get("function") : field;
  std::optional<UserFunction> function = parsed(name.text());
  if (!function) name.fail("is not MODULE:FUNCTION");
  if (!field.json().is_object()) return *function;
  field.allow_keys({"function", "folder", "parameters"});
  function->folder = field.get("folder").text();
  for (const Field& parameter : field.get("parameters").items()) {
    const std::string& text = function->parameters.emplace_back(parameter.text());
    if (text != "*" && text != "**" && !is_identifier(text.substr(0, text.size() - (text.ends_with('=') ? 1 : 0))))
      parameter.fail("is no parameter of a function");
  }
  return *function;
}

Json write_function(const UserFunction& function) {
  return {{"function", function.text()}, {"folder", function.folder}, {"parameters", function.parameters}};
}

}  // namespace opcheck
