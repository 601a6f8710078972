// What page.html.in shows.
#include <map>

#include "report/forms/divergence.hpp"
#include "report/forms/markup.hpp"
#include "report/forms/modules.hpp"
#include "report/issue.hpp"
#include "report/template.hpp"
#include "report/words.hpp"
#include "support/text.hpp"
#include "tensor/dtype.hpp"

namespace opcheck {
namespace {

/// Null for a single value, of which a picture tells nothing.
Json error_map_data(const stored::Entry& entry) {
  const std::string& levels = entry.error_map.cells;
  if (levels.size() < 2) return nullptr;
  const auto count = static_cast<int64_t>(std::min<size_t>(levels.size(), 4096));
  const int64_t columns = std::clamp<int64_t>(entry.error_map.columns, 1, count);
  const int64_t rows = (count + columns - 1) / columns;
  const double width = 640.0 / static_cast<double>(columns);
  const int64_t height = std::max<int64_t>(40 / rows, 10);
  Json cells = Json::array();
  for (int64_t i = 0; i < count; ++i) {
    const int level = std::clamp(levels[i] - '0', 0, 9);
    if (level == 0) continue;
    cells.push_back({{"x", number_text(static_cast<double>(i % columns) * width, 5)},
                     {"y", i / columns * height},
                     {"opacity", number_text(0.4 + level / 15.0, 2)}});
  }
  return {{"height", rows * height}, {"cell_width", number_text(width, 5)}, {"cell_height", height}, {"cells", cells}};
}

Json finding_section(const stored::Report& report, const stored::Finding& finding) {
  const std::vector<stored::Problem>& problems = finding.problems;
  const size_t shown = std::min<size_t>(problems.size(), 5);
  Json data{{"severity", name_of(finding.severity)},
            {"id", finding.id},
            {"device", finding.device},
            {"layer", finding.layer},
            {"message", finding.message},
            {"workaround", finding.workaround},
            {"next_step", finding.next_step},
            {"evidence", finding.evidence},
            {"commands", join(finding.commands, "\n")},
            {"problems", Json::array()},
            {"known", known_text(finding)},
            {"more_problems", problems.size() - shown}};
  for (size_t i = 0; i < shown; ++i) {
    const stored::Entry& example = problems[i].example;
    std::vector<std::string> lines = entry_lines(example);
    for (std::string& line : problem_lines(problems[i])) lines.push_back(std::move(line));
    if (example.call)
      lines.push_back(fmt::format("run it again: {} {}", rerun_command(report, example), case_option(example.id)));
    data["problems"].push_back({{"id", example.id},
                                {"route", example.route},
                                {"count", problems[i].count},
                                {"lines", join(lines, "\n")},
                                {"map", error_map_data(example)}});
  }
  return data;
}

struct Tally {
  stored::Counts counts;
  int64_t known = 0;  // these are in no other count
};
using Row = std::map<std::string, Tally>;  // by dtype

/// Words as well as colour, for readers who cannot tell the colours apart.
struct Cell {
  enum Style { kBad, kKnown, kUnsure, kGood, kNotRun, kBlank } style;  // in the order of the rows
  std::string text;
};

constexpr std::array kCellClasses{"bad", "known", "unsure", "good", "none", "blank"};

Cell cell_of(Tally tally) {
  using enum Status;
  stored::Counts& counts = tally.counts;
  const int64_t wrong = counts[Fail] + counts[Error] + counts[Crash] + counts[Timeout];
  if (wrong > 0) return {Cell::kBad, fmt::format("{} wrong", wrong)};
  if (tally.known > 0) return {Cell::kKnown, fmt::format("{} known", tally.known)};
  if (counts[Imprecise] > 0) return {Cell::kUnsure, fmt::format("{} imprecise", counts[Imprecise])};
  if (counts[Pass] > 0) return {Cell::kGood, fmt::format("{} pass", counts[Pass])};
  return counts[Unsupported] + counts[Skipped] > 0 ? Cell{Cell::kNotRun, "not run"} : Cell{Cell::kBlank, ""};
}

Json grid_data(const std::string& device, std::map<std::string, Row> ops) {
  std::vector<std::string> columns;
  for (const DTypeInfo& dtype : kDTypeInfo) columns.emplace_back(dtype.name);
  columns.emplace_back("any");
  std::erase_if(columns, [&](const std::string& name) {
    return std::none_of(ops.begin(), ops.end(), [&](const auto& op) { return op.second.contains(name); });
  });
  std::multimap<Cell::Style, Json> rows;  // by their worst cell
  for (auto& [op, row] : ops) {
    Cell::Style worst = Cell::kBlank;
    Json cells = Json::array();
    for (const std::string& column : columns) {
      const Cell cell = cell_of(row[column]);
      worst = std::min(worst, cell.style);
      cells.push_back({{"style", kCellClasses.at(cell.style)}, {"text", cell.text}});
    }
    rows.emplace(worst, Json{{"op", op}, {"cells", cells}});
  }
  Json data{{"device", device}, {"columns", columns}, {"rows", Json::array()}};
  for (const auto& [worst, row] : rows) data["rows"].push_back(row);
  return data;
}

Json grids(const stored::Report& report) {
  std::map<std::string, std::map<std::string, Row>> by_device;
  const auto tally = [&](const auto& e) -> Tally& {
    return by_device[e.device][e.op][e.dtype.empty() ? "any" : e.dtype];
  };
  for (const stored::Entry& entry : report.entries)
    ++(entry.known ? tally(entry).known : tally(entry).counts[entry.status]);
  for (const stored::Folded& folded : report.counted()) tally(folded).counts[folded.status] += folded.count;
  Json list = Json::array();
  for (const auto& [device, ops] : by_device) list.push_back(grid_data(device_text(report, device), ops));
  return list;
}

Json algorithm_rows(const stored::Report& report) {
  Json rows = Json::array();
  for (const stored::Algorithm& row : report.algorithms) {
    rows.push_back({{"device", row.device},
                    {"library", row.library},
                    {"algorithm", row.algorithm},
                    {"style", kCellClasses.at(cell_of({row.summary}).style)},
                    {"result", counts_text(row.summary)}});
  }
  return rows;
}

/// Every string at once, so that the template cannot forget one.
void escape_strings(Json& data) {
  if (data.is_string()) data = markup_escaped(data.get<std::string>());
  if (!data.is_structured()) return;
  for (Json& part : data) escape_strings(part);
}

}  // namespace

std::string html_report(const stored::Report& report) {
  Json data{{"verdict", name_of(report.verdict)},
            {"headline", headline(report)},
            {"counts", counts_text(report.summary)},
            {"label", report.run.label.value_or("")},
            {"started", report.run.started},
            {"version", report.run.opcheck},
            {"findings", Json::array()},
            {"algorithms", algorithm_rows(report)},
            {"watch", watch_view(report)},
            {"against", against_view(report)},
            {"grids", grids(report)},
            {"versions", versions_text(report.environment)},
            {"gaps", report.run.not_covered}};
  for (const stored::Finding& finding : report.findings) data["findings"].push_back(finding_section(report, finding));
  escape_strings(data);
  return fill_template("report/forms/page.html.in", data);
}

}  // namespace opcheck
