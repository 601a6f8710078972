#include "cases/custom_call.hpp"

#include "cases/user_function.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {

bool is_function_name(const std::string& name) {
  const size_t colon = name.find(':');
  return colon != std::string::npos && is_dotted_name(name.substr(0, colon)) && is_dotted_name(name.substr(colon + 1));
}

void read_custom(const Field& field, Call& call) {
  if (call.op != nullptr || call.name().starts_with("aten::")) field.fail("is not for PyTorch's own operators");
  field.allow_keys({"writes", "constants", "module", "folder"});
  for (const auto& [key, names] : {std::pair("writes", &call.written), std::pair("constants", &call.constants)}) {
    const std::optional<Field> list = field.find(key);
    for (const Field& item : list ? list->items() : std::vector<Field>()) names->push_back(item.text());
  }
  if (const auto folder = field.find("folder")) call.home.folder = folder->text();
  if (const auto module = field.find("module")) {
    call.home.module = module->text();
    if (!is_dotted_name(call.home.module)) module->fail("is no name of a module");
  }
}

Json write_custom(const Call& call) {
  Json json;
  if (call.ground != Ground::Reference && call.home.module.empty()) return json;
  if (!call.written.empty()) json["writes"] = call.written;
  if (!call.constants.empty()) json["constants"] = call.constants;
  if (!call.home.module.empty()) json["module"] = call.home.module;
  if (!call.home.folder.empty()) json["folder"] = call.home.folder;
  return json;
}

}  // namespace opcheck
