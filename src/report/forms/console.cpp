#include "report/forms/console.hpp"

#include <map>

#include "ops/engine/operator.hpp"
#include "report/issue.hpp"
#include "report/watch_words.hpp"
#include "report/words.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

class Page {
 public:
  explicit Page(ConsoleStyle style) : style_(std::move(style)) {}

  /// `label` in the colour of its meaning, then `text`.
  void heading(const std::string& label, const std::string& text, size_t indent = 0, size_t width = 0) {
    static const std::map<std::string, const char*> kColours{
        {"PASS", "32"},        {"passed", "32"},      {"FAIL", "31"},      {"failed", "31"},
        {"error", "31"},       {"warning", "33"},     {"warned", "33"},    {"known", "33"},
        {"UNAVAILABLE", "33"}, {"INTERRUPTED", "33"}, {"INCOMPLETE", "33"}};
    const auto colour = kColours.find(label);
    const std::string shown = printable(label);
    out_.append(indent, ' ');
    out_ +=
        style_.colour && colour != kColours.end() ? fmt::format("\033[1;{}m{}\033[0m", colour->second, shown) : shown;
    out_.append(std::max(width, shown.size() + 1) - shown.size(), ' ') += printable(text) + "\n";
  }

  /// Wrapped at spaces. A line end in `text` starts a new line at the same indent, so no text can pose as a heading.
  void paragraph(const std::string& text, size_t indent) {
    constexpr size_t kWidth = 118;
    for (const std::string& raw : split(text, '\n')) {
      const std::string line = printable(shorten(raw, 1200));
      size_t margin = indent;
      for (size_t start = 0; start < line.size(); margin = indent + 2) {
        size_t end = line.size() - start + margin <= kWidth ? line.size() : line.rfind(' ', start + kWidth - margin);
        if (end == std::string::npos || end <= start) end = std::min(line.find(' ', start + 1), line.size());
        out_.append(margin, ' ').append(line, start, end - start) += '\n';
        start = end + 1;
      }
    }
  }

  /// Not wrapped, so that each line can be pasted.
  void lines_to_paste(const std::string& title, const std::string& text) {
    const std::vector<std::string> lines = split(text, '\n');
    if (lines.size() == 1) out_ += fmt::format("  {}: {}\n", title, printable(lines[0]));
    if (lines.size() <= 1) return;
    out_ += fmt::format("  {}:\n", title);
    for (const std::string& line : lines) out_ += fmt::format("    {}\n", printable(line));
  }

  /// On one line, however long, so that it can be pasted.
  void rerun(const stored::Entry& entry) {
    const std::string command = style_.rerun ? style_.rerun(entry) : "";
    if (!command.empty() && command == printable(command)) out_ += fmt::format("    run it again: {}\n", command);
  }

  void table(const std::vector<std::string>& rows) {
    for (const std::string& row : rows) out_ += fmt::format("  {}\n", printable(shorten(row, 300)));
  }

  void blank() { out_ += '\n'; }
  std::string text() && { return std::move(out_); }

 private:
  ConsoleStyle style_;
  std::string out_;
};

void add_entry(Page& page, const stored::Entry& entry, const std::string& remark) {
  page.paragraph(
      printable(fmt::format("{} [{}, {}]: {}{}", entry.id, entry.device, entry.route, name_of(entry.status), remark)),
      2);
  for (const std::string& line : entry_lines(entry)) page.paragraph(line, 4);
}

void add_known_count(Page& page, const stored::Report& report) {
  const int64_t count =
      std::ranges::count_if(report.entries, [](const stored::Entry& e) { return e.known.has_value(); });
  if (count == 0) return;
  page.paragraph(
      fmt::format("{} from known faults of this PyTorch, and not from the machine{}", plural(count, "failure"),
                  report.run.regression.has_value() ? "" : "; --known builtin accepts those"),
      2);
}

void add_finding(Page& page, const stored::Finding& finding, bool verbose) {
  const std::string& device = finding.device;
  const std::vector<stored::Problem>& problems = finding.problems;
  page.blank();
  if (finding.known) {
    page.heading("known", fmt::format("{} in {} on {}", finding.known->id,
                                      problems.empty() ? "an operator" : problems[0].example.op, device));
    page.paragraph(known_text(finding), 2);
    if (!verbose) return;
  }
  page.heading(std::string(name_of(finding.severity)),
               fmt::format("{}{} (layer: {})", finding.id, device.empty() ? "" : " on " + device, finding.layer));
  page.paragraph(finding.message, 2);
  for (size_t i = 0; i < problems.size() && (verbose || i < 2); ++i) {
    const int64_t others = problems[i].count - 1;
    add_entry(page, problems[i].example,
              fmt::format("{}{}", problems[i].shrunk ? ", reduced" : "",
                          others > 0 ? fmt::format(" (and {} more like it)", others) : ""));
    for (const std::string& line : problem_lines(problems[i])) page.paragraph(line, 4);
    page.rerun(problems[i].example);
  }
  for (const std::string& evidence : finding.evidence) page.paragraph("- " + evidence, 2);
  page.lines_to_paste("Library's command", join(finding.commands, "\n"));
  page.lines_to_paste("Workaround", finding.workaround);
  page.paragraph("Next: " + finding.next_step, 2);
  if (!finding.tracker.empty()) page.paragraph("Tracker: " + finding.tracker, 2);
}

/// One line for each kind of entry that neither passed nor failed.
void add_leftovers(Page& page, const stored::Report& report) {
  constexpr size_t kKinds = 6;
  std::map<std::string, std::pair<int64_t, const stored::Entry*>> kinds;
  for (const stored::Entry& entry : report.entries) {
    if (entry.status == Status::Pass || entry.is_wrong()) continue;
    // What the user's function declines is counted by its reason, without the sizes that this may name.
    std::string reason = entry.status == Status::Unsupported && entry.route == kUserRoute ? entry.reason : "";
    reason.erase(std::min<size_t>({reason.find_first_of("0123456789"), reason.size(), 60}));
    auto& [count, first] = kinds[fmt::format("{}{}{}", name_of(entry.status), entry.mode, reason)];
    if (count++ == 0) first = &entry;
  }
  size_t shown = 0;
  for (const auto& [key, kind] : kinds) {
    if (shown++ == kKinds) return page.paragraph("... and others, which -v shows", 2);
    const stored::Entry& entry = *kind.second;
    page.paragraph(
        printable(fmt::format("{} {}, such as {}: {}", kind.first, name_of(entry.status), entry.id,
                              !entry.mode.empty() ? "explained by " + entry.mode : shorten(entry.reason, 160))),
        2);
  }
}

void add_algorithms(Page& page, const std::vector<stored::Algorithm>& rows) {
  constexpr size_t kWidest = 64;
  if (rows.empty()) return;
  const bool one_device = std::ranges::count(rows, rows[0].device, &stored::Algorithm::device) == std::ssize(rows);
  const auto name = [&](const stored::Algorithm& row) {
    return fmt::format("{}{} {}", one_device ? "" : row.device + " ", row.library, row.algorithm);
  };
  size_t width = 0;
  for (const stored::Algorithm& row : rows) width = std::clamp(name(row).size() + 2, width, kWidest);
  page.blank();
  page.heading("algorithm", "result", 2, width);
  for (const stored::Algorithm& row : rows) page.heading(name(row), counts_text(row.summary), 2, width);
}

void add_against(Page& page, const stored::Against& against) {
  for (const std::string& line : against.lines) page.paragraph(line, 2);
  page.table(against.table);
}

void add_watch(Page& page, const stored::Watch& watch, const stored::Report& report) {
  if (watch.against && watch.against->status != 1) page.paragraph("against the trace: " + watch.against->headline, 2);
  if (watch.against) add_against(page, *watch.against);
  // As in the headline, a known fault gives way to a new one.
  auto first =
      std::ranges::find_if(report.entries, [&](const stored::Entry& e) { return !e.known && report.fails(e); });
  if (first == report.entries.end()) first = std::ranges::find_if(report.entries, &stored::Entry::is_wrong);
  if (first != report.entries.end() && first->where)
    page.paragraph(printable(fmt::format("first {}: {}", first->where->text, first->op)), 2);
  if (watch.calls == 0) return;
  for (const std::string& line : watch_summary(watch)) page.paragraph(printable(line), 2);
}

void add_stubs(Page& page, const stored::Watch& watch) {
  constexpr size_t kShown = 5;
  std::vector<std::string> stubs;
  for (const stored::Watch::Gap& gap : watch.not_covered) {
    if (!gap.ignored && !gap.stub.empty() && std::ranges::count(stubs, gap.stub) == 0) stubs.push_back(gap.stub);
  }
  if (stubs.empty()) return;
  const size_t more = stubs.size() - std::min(stubs.size(), kShown);
  stubs.resize(stubs.size() - more);
  page.lines_to_paste("To have them judged, fill this in with plain PyTorch and give the file to --references",
                      "import opcheck\n" + join(stubs, "\n"));
  if (more > 0) page.paragraph(fmt::format("The report has {} more.", more), 2);
}

void add_facts(Page& page, const std::string& name, const Json& value, size_t indent) {
  if (value.is_null() || value.empty() || (value.is_string() && value.get_ref<const std::string&>().empty())) return;
  if (value.is_object() && value.contains("unavailable")) {
    page.paragraph(fmt::format("{}: unknown ({})", name, value["unavailable"].get<std::string>()), indent);
  } else if (value.is_structured()) {
    page.paragraph(name + ":", indent);
    size_t number = 0;
    for (auto it = value.begin(); it != value.end(); ++it)
      add_facts(page, value.is_object() ? it.key() : std::to_string(number++), *it, indent + 2);
  } else {
    page.paragraph(fmt::format("{}: {}", name, value.is_string() ? value.get<std::string>() : compact(value)), indent);
  }
}

}  // namespace

std::string console_summary(const stored::Report& report, const ConsoleStyle& style) {
  constexpr size_t kFindingsShown = 8;
  Page page(style);
  std::string verdict(name_of(report.verdict));
  std::transform(verdict.begin(), verdict.end(), verdict.begin(), [](unsigned char c) { return std::toupper(c); });
  if (report.watch && report.verdict == stored::Verdict::Unavailable) verdict = "INCOMPLETE";
  page.heading(verdict, headline(report));
  if (style.verbosity < 0) return std::move(page).text();
  if (report.watch) add_watch(page, *report.watch, report);
  if (!report.watch)
    page.paragraph(fmt::format("{} in {} s", counts_text(report.summary), number_text(report.run.seconds, 3)), 2);
  add_known_count(page, report);
  add_leftovers(page, report);
  add_algorithms(page, report.algorithms);
  if (!report.checks.empty()) page.blank();
  for (const stored::Check& check : report.checks)
    page.heading(check.state, fmt::format("{}: {}", check.title, shorten(check.evidence, 200)), 2, 16);
  const std::vector<stored::Finding>& findings = report.findings;
  for (size_t i = 0; i < findings.size() && (style.verbosity > 0 || i < kFindingsShown); ++i)
    add_finding(page, findings[i], style.verbosity > 0);
  if (style.verbosity == 0 && findings.size() > kFindingsShown)
    page.paragraph(fmt::format("... and {} more findings; -v shows them.", findings.size() - kFindingsShown), 0);
  if (style.verbosity > 0) {
    page.blank();
    for (const stored::Entry& entry : report.entries) {
      if (entry.status != Status::Pass) add_entry(page, entry, "");
      if (entry.is_wrong()) page.rerun(entry);
    }
  }
  if (style.verbosity > 0 || style.show_gaps) {
    for (const std::string& gap : report.run.not_covered) page.paragraph("Not covered: " + gap, 0);
    if (report.watch) add_stubs(page, *report.watch);
  }
  return std::move(page).text();
}

std::string console_comparison(const stored::Against& against, const ConsoleStyle& style) {
  Page page(style);
  page.heading(against.status == 0 ? "PASS" : against.status == 1 ? "FAIL" : "INCOMPLETE", against.headline);
  add_against(page, against);
  return std::move(page).text();
}

std::string console_environment(const stored::Environment& environment, const Json& written) {
  Page page({});
  page.paragraph(versions_text(environment), 0);
  page.blank();
  for (const char* key :
       {"memory", "container", "virtual_machine", "iommu", "gpus", "kernel_drivers", "runtimes", "devices", "pytorch",
        "libraries", "device_files", "user_groups", "variables", "kernel_log"}) {
    if (written.contains(key)) add_facts(page, key, written[key], 0);
  }
  return std::move(page).text();
}

}  // namespace opcheck
