#include "report/saved_cases.hpp"

#include <filesystem>

#include "cases/case_file.hpp"
#include "cases/case_json.hpp"
#include "cases/private_numbers.hpp"
#include "report/public_path.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "tensor/tensor_files.hpp"

namespace opcheck {
namespace {

/// Without a file, the tensors are marked as withheld.
Json with_tensors_in(const Case& c, const std::string& file) {
  return write_case(c, true, [&](const std::string& name, const Tensor& tensor) {
    Json json = write_tensor(tensor, DataForm::Absent);
    json.update(file.empty() ? Json{{"withheld", true}} : Json{{"file", file}, {"name", name}});
    return json;
  });
}

}  // namespace

std::string SavedCases::write(const std::string& stem, const std::string& extension, std::string_view data) {
  make_directories(folder_);
  const std::string name = file_name(write_once(folder_ + "/" + stem, extension, data));
  if (path_.empty())
    path_ = is_published_ ? public_path(report_folder_, folder_)
                          : std::filesystem::proximate(folder_, report_folder_).string();
  return name;
}

std::string SavedCases::from_report(const std::string& name) const {
  return (std::filesystem::path(path_) / name).lexically_normal().string();
}

std::optional<SavedCases::Paths> SavedCases::save(const Case& c) {
  if (folder_.empty()) return std::nullopt;
  if (const std::string change = change_of_files(c); !change.empty()) {
    logging::warn("a failing case is not saved: " + change);
    return std::nullopt;
  }
  std::vector<std::pair<std::string, Tensor>> tensors;
  Hasher hasher;
  const std::string form = compact(write_case(c, true, [&](const std::string& name, const Tensor& tensor) {
    const Tensor whole = tensor.materialized();
    hasher.add(whole.data()->data(), whole.data()->size());
    return write_tensor(tensors.emplace_back(name, whole).second, DataForm::Absent);
  }));
  hasher.add(form.data(), form.size());
  const std::string stem =
      fmt::format("{}-{}", replace_all(replace_all(c.name(), "::", "-"), ":", "-"), hasher.text().substr(0, 8));
  try {
    if (!files_.contains(hasher.text())) {
      const std::string values = write(stem, ".safetensors", safetensors_of(tensors));
      const Json file{{"format", kCaseFormat}, {"cases", Json::array({with_tensors_in(c, values)})}};
      files_[hasher.text()] = {write(stem, ".json", pretty(file)), values};
    }
  } catch (const UsageError& error) {
    logging::warn(fmt::format("a failing case is not saved: {}", error.what()));
    return std::nullopt;
  }
  const Paths& names = files_.at(hasher.text());
  return Paths{from_report(names.test), from_report(names.tensors)};
}

std::optional<std::string> SavedCases::save_together(const std::vector<Case>& cases) {
  if (folder_.empty()) return std::nullopt;
  const std::string text = write_case_file(cases);
  try {
    return from_report(write("cases-" + hash_text(text).substr(0, 8), ".json", text));
  } catch (const UsageError& error) {
    logging::warn(fmt::format("{} failing cases are not saved: {}", cases.size(), error.what()));
    return std::nullopt;
  }
}

void SavedCases::save_values(const std::string& path, const Json& values) const {
  try {
    write_output(values_beside(fmt::format("{}/{}", folder_, file_name(path))), pretty(values));
  } catch (const UsageError& error) {
    logging::warn(fmt::format("a failing case is not saved whole: {}", error.what()));
  }
}

Json SavedCases::described(Case c, const std::optional<Paths>& paths) {
  const Json withheld{{"withheld", true}};
  if (c.is_private)
    c.context.graph = map_graph_numbers(c.context.graph, [&](const Scalar&) -> const Json& { return withheld; });
  Json json = with_tensors_in(c, paths ? paths->tensors : "");
  for (const std::string& name : c.private_numbers) {
    if (is_private_number(c, name)) json["args"][name] = withheld;
  }
  return json;
}

}  // namespace opcheck
