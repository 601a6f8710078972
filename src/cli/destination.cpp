#include "cli/destination.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/lenient_json.hpp"
#include "support/text.hpp"

namespace opcheck::cli {
namespace {

struct ContentRow {
  const char* name;
  /// How opcheck starts such a file, as a glob. It also knows one that a full disk has cut short.
  std::vector<std::string> starts;
  /// How the `format` of a JSON file starts, wherever another tool has put that key.
  const char* format = nullptr;
};

const ContentRow& row_of(Content content) {
  static const std::array<ContentRow, 10> kRows{{
      {"opcheck report", {"{\n  \"format\": \"opcheck-report/*"}, "opcheck-report/"},
      {"case file", {"{\n  \"format\": \"opcheck-cases/*"}, "opcheck-cases/"},
      {"comparison of reports", {"{\n  \"regression\": *", "{\n  \"divergence\": *"}},
      {"summary of a fleet", {"{\n  \"format\": \"opcheck-fleet/*"}, "opcheck-fleet/"},
      {"file of opcheck's metrics", {"# HELP opcheck_*"}},
      {"JUnit XML of opcheck's", {"<?xml *<testsuites name=\"opcheck\">*"}},
      {"issue that opcheck wrote", {"# *\nFound with opcheck *"}},
      {"page that opcheck wrote", {"<!DOCTYPE html>*<title>opcheck: *"}},
      {"summary that opcheck wrote",
       {"PASS * in * s\n*", "FAIL * in * s\n*", "UNAVAILABLE * in * s\n*", "INTERRUPTED * in * s\n*"}},
      {"compiled kernel", {"\177ELF*", "__CLANG_OFFLOAD_BUNDLE__*", "*\n.version *\n.target *"}},
  }};
  return kRows.at(static_cast<size_t>(content));
}

bool has_format(const std::string& path, const char* family) {
  const Json json = Json::parse(read_file(path, kMaxFileBytes).value_or(""), nullptr, false);
  return json.contains("format") && json["format"].is_string() && json["format"].get<std::string>().starts_with(family);
}

}  // namespace

bool holds_other_than(Content content, const std::string& path) {
  if (!is_regular_file(path) || is_stream(path)) return false;
  constexpr size_t kLookedAt = 1 << 17;  // more than an issue has
  std::ifstream file(path, std::ios::binary);
  if (!file) return true;
  std::string start(kLookedAt, '\0');
  start.resize(file.read(start.data(), kLookedAt).gcount());
  const ContentRow& row = row_of(content);
  const auto fits = [&](const std::string& glob) { return glob_match(glob, start); };
  return !start.empty() && std::ranges::none_of(row.starts, fits) &&
         (row.format == nullptr || !has_format(path, row.format));
}

bool is_read_as(const std::string& output, const std::string& input) {
  if (input == "-") return is_regular_file(output) && is_same_file("/dev/stdin", output);
  return !input.empty() && is_same_file(input, output);
}

void require_replaceable(const std::string& option, const std::string& path, Content content,
                         const std::vector<std::string>& inputs) {
  if (path.empty()) return;
  for (const std::string& input : inputs) {
    if (is_read_as(path, input))
      throw UsageError(fmt::format("{}: writing there would replace {}, which this command uses", option, quote(path)));
  }
  if (holds_other_than(content, path)) {
    throw UsageError(fmt::format("{}: writing there would replace {}, which is no {}. Name another file, or remove it",
                                 option, quote(path), row_of(content).name));
  }
}

}  // namespace opcheck::cli
