#include "report/compare/node_names.hpp"

#include <array>
#include <map>

#include "support/files.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

/// `smoke-gpu01-4711` names gpu01. The longest such name wins; empty if there is none.
std::string expected_node_in(const std::string& name, const std::set<std::string>& expected) {
  const auto is_edge = [&](size_t i) {
    return i == 0 || i == name.size() || contains("-_.", name.substr(i, 1)) || contains("-_.", name.substr(i - 1, 1));
  };
  for (size_t length = name.size(); length > 0 && !expected.empty(); --length) {
    for (size_t start = 0; start + length <= name.size(); ++start) {
      if (is_edge(start) && is_edge(start + length) && expected.contains(name.substr(start, length)))
        return name.substr(start, length);
    }
  }
  return "";
}

/// From the shortest to the one that no other file can have.
std::array<std::string, 4> possible_names(const std::string& path) {
  const std::string name = file_name(path);
  const std::string stem = lower(name).ends_with(".json") ? name.substr(0, name.size() - 5) : name;
  const std::string folder = file_name(real_path(parent_of(path)));
  return {stem, folder, fmt::format("{}/{}", folder, stem), path};
}

}  // namespace

std::vector<std::string> nodes_of_files(const std::vector<std::string>& files, const std::set<std::string>& expected) {
  std::vector<std::array<std::string, 4>> choices;
  std::map<std::string, int> claims;
  for (const std::string& file : files) {
    const auto& names = choices.emplace_back(possible_names(file));
    for (const std::string& name : std::set(names.begin(), names.end())) ++claims[name];
  }
  std::vector<std::string> nodes;
  for (const auto& names : choices) {
    std::string node = expected_node_in(names[0], expected);
    if (node.empty()) node = expected_node_in(names[1], expected);
    if (node.empty())
      node = *std::find_if(names.begin(), names.end() - 1, [&](const std::string& name) { return claims[name] == 1; });
    nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace opcheck
