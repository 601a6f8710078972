#include "report/forms/tracker.hpp"

#include "report/forms/markdown_text.hpp"
#include "report/issue.hpp"
#include "report/template.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

// As much as a maintainer reads in place. With the limits of issue.cpp, these also keep an issue under GitHub's.
constexpr size_t kListingLines = 100;
constexpr size_t kListingBytes = 10000;
constexpr size_t kLogLines = 10;
constexpr size_t kLogBytes = 3000;
constexpr size_t kVersionsBytes = 9000;

std::string line(const std::string& text) { return markdown::escaped(shorten(text, 300)); }

/// Only one problem of a finding has a log.
std::string log_of(const stored::Finding& finding) {
  for (const stored::Problem& problem : finding.problems) {
    std::vector<std::string> lines = split(problem.log, '\n');
    if (lines.empty()) continue;
    lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kLogLines)));
    return markdown::excerpt(join(lines, "\n"), kLogBytes);
  }
  return "";
}

std::string gpu_details(const stored::Environment& environment) {
  std::string text;
  for (const stored::Gpu& gpu : environment.gpus) {
    text += fmt::format("{} {} {}: {}; PCI link {}; PCIe atomics {}; firmware {}\n", gpu.pci_address,
                        gpu.pci_id.value_or(""), gpu.model.value_or(""), gpu.architecture.value_or("unknown"),
                        gpu.pci_link.value_or("unknown"), compact(gpu.pcie_atomics), compact(gpu.firmware));
  }
  return markdown::excerpt(fmt::format("{}IOMMU: {}", text, environment.iommu.value_or("unknown")), 2500);
}

std::string rocm_component(const stored::Finding& finding) {
  if (!finding.library.empty()) return line(finding.library);
  const std::string& workaround = finding.workaround;
  return finding.id == "vendor-library-wrong" ? "rocBLAS"
         : contains(workaround, "cudnn")      ? "MIOpen"
         : contains(workaround, "blas")       ? "hipBLASLt"
         : finding.layer == "framework"       ? "PyTorch"
                                              : "HIP";
}

/// Of collect_env's text, the lines that say something: none that is empty or unknown, and of the 40 about the CPU
/// only its name. The attached report has them all.
std::string telling_lines(const std::string& versions) {
  std::vector<std::string> kept;
  bool is_about_cpu = false;
  for (const std::string& text : split(versions, '\n')) {
    is_about_cpu = text == "CPU:" || (is_about_cpu && !text.starts_with("Versions of"));
    const bool says_little = text.empty() || text.ends_with(": N/A") || text.ends_with("Could not collect");
    if (is_about_cpu ? text == "CPU:" || text.starts_with("Model name") : !says_little) kept.push_back(text);
  }
  return join(kept, "\n");
}

/// What every tracker's template takes. The `issue` of a stored report is not trusted to be safe Markdown.
Json issue_data(const stored::Report& report, const IssueRequest& request) {
  const Issue issue = issue_of(report, request.choice);
  const std::vector<ReportedProblem> problems = ranked_problems(report, request.choice);
  const auto& collected = report.environment.pytorch.collect_env;
  const std::string versions = collected ? telling_lines(*collected) : issue.versions;
  Json data{{"title", line(issue.title)},
            {"description", issue.describe_the_bug},
            {"steps", issue.steps_to_reproduce},
            {"versions", markdown::excerpt(versions, kVersionsBytes)},
            {"log", problems.empty() ? "" : log_of(*problems[0].finding)},
            {"component", !problems.empty()                         ? rocm_component(*problems[0].finding)
                          : report.verdict == stored::Verdict::Pass ? "None"
                                                                    : "HIP"},
            {"reproducers", Json::array()}};
  for (const Listing& listing : request.reproducers) {
    data["reproducers"].push_back(
        {{"attached", !listing.is_short()},
         {"file", listing.file},
         {"is_probe", listing.is_probe},
         {"text", listing.is_short() ? markdown::block(listing.text, listing.language) : ""}});
  }
  return data;
}

}  // namespace

bool Listing::is_short() const {
  return text.size() <= kListingBytes &&
         static_cast<size_t>(std::count(text.begin(), text.end(), '\n')) <= kListingLines;
}

std::string pytorch_issue(const stored::Report& report, const IssueRequest& request) {
  return fill_template("report/forms/pytorch.md.in", issue_data(report, request));
}

std::string rocm_issue(const stored::Report& report, const IssueRequest& request) {
  const stored::Environment& environment = report.environment;
  Json data = issue_data(report, request);
  data["os"] = line(environment.os.value_or("unknown"));
  data["cpu"] = line(environment.cpu.value_or("unknown"));
  data["gpu"] = line(gpus_text(environment));
  data["rocm"] = line(environment.hip.rocm_version.value_or("unknown"));
  data["hip"] = line(environment.hip.version.value_or(environment.pytorch.hip.value_or("unknown")));
  data["gpu_details"] = gpu_details(environment);
  data["versions"] = markdown::excerpt(versions_text(environment, true), 3000);
  return fill_template("report/forms/rocm.md.in", data);
}

std::string markdown_report(const stored::Report& report, const IssueRequest& request) {
  constexpr size_t kGaps = 8;
  Json data = issue_data(report, request);
  data["gaps"] = Json::array();
  for (const std::string& gap : report.run.not_covered) {
    if (data["gaps"].size() < kGaps) data["gaps"].push_back(line(gap));
  }
  return fill_template("report/forms/markdown.md.in", data);
}

}  // namespace opcheck
