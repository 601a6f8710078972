// Applies the two tables of rules.
#include <map>

#include "diagnose/cure.hpp"
#include "diagnose/known_faults.hpp"
#include "diagnose/problem_view.hpp"
#include "diagnose/rule.hpp"
#include "diagnose/shared_traits.hpp"
#include "diagnose/vendor_view.hpp"
#include "probes/probe.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

std::string tracker_of(ResultRule::Tracker tracker, const Evidence& evidence, const std::string& device) {
  using enum ResultRule::Tracker;
  const auto record = std::find_if(evidence.devices.begin(), evidence.devices.end(),
                                   [&](const DeviceRecord& r) { return r.spec.name() == device; });
  const std::string vendor = record == evidence.devices.end() ? "" : vendor_of(*record);
  if (tracker == None) return "";
  if (tracker == Opcheck) return "opcheck";
  if (tracker == PyTorch || (vendor.empty() && device.starts_with("torch")))
    return "https://github.com/pytorch/pytorch/issues";
  if (vendor == "amd")
    return std::string(tracker == VendorLibrary ? kRocmLibrariesTracker : "https://github.com/ROCm/ROCm/issues");
  return std::string(vendor == "nvidia" ? kNvidiaTracker : "");
}

/// What the probes on the same GPU gave, in one line.
std::string probe_summary(const Evidence& evidence, const std::string& device) {
  std::vector<std::string> failed;
  int64_t passed = 0;
  for (const Entry& entry : evidence.entries) {
    if (!entry.is_probe() || entry.device != device) continue;
    passed += entry.verdict.status == Status::Pass ? 1 : 0;
    if (evidence.fails(entry) && failed.size() < 20) failed.emplace_back(entry.probe());
  }
  if (passed == 0 && failed.empty()) return "";
  return fmt::format("probes on {}: {} pass{}", device, passed,
                     failed.empty() ? "" : fmt::format("; these fail: {}", join(failed, ", ")));
}

std::string_view failing_words(const Verdict& verdict) {
  switch (verdict.symptom) {
    case Symptom::Crash: return "crashes in {op}";
    case Symptom::Hang: return "hangs in {op}";
    case Symptom::RuntimeError: return "gets a device error in {op}";
    case Symptom::ValidInputRefused:
      return verdict.status == Status::Error ? "raises an exception in {op}" : "refuses a valid call of {op}";
    case Symptom::InvalidInputAccepted: return "accepts an invalid call of {op}";
    default: return "gets {op} wrong";
  }
}

/// Nothing unless some ranks of a watched program get the operator wrong, and others do not.
std::string rank_summary(const Evidence& evidence, const std::string& op) {
  std::set<int64_t> wrong;
  for (const Entry& entry : evidence.entries) {
    if (entry.op == op && entry.where && entry.where->rank && evidence.fails(entry)) wrong.insert(*entry.where->rank);
  }
  if (wrong.empty() || wrong.size() >= evidence.watch->ranks.size()) return "";
  const std::string ranks = wrong.size() == 1 ? fmt::format("rank {} alone", *wrong.begin())
                                              : fmt::format("the ranks {} alone", Ints(wrong.begin(), wrong.end()));
  return fmt::format("it is wrong on {}, of {} ranks", ranks, evidence.watch->ranks.size());
}

/// For a problem that no setting cures.
std::string settings_sentence(const Problem& problem) {
  const int64_t tried = std::ranges::count_if(problem.cross_checks, [](const CrossCheck& check) {
    return check.is_setting && check.status != Status::Skipped && check.status != Status::Unsupported;
  });
  return tried == 0 ? "No setting was tried." : fmt::format("No setting helps, of {} tried.", tried);
}

std::string_view whose_fault_sentence(const ProblemView& view) {
  return view.passes_on(kEagerCheck) ? "The fault is in that function, and not in PyTorch or the device."
                                     : "The likely cause is that function. PyTorch's own was not run on this case.";
}

std::string message_of(const ResultRule& rule, const ProblemView& view, const std::string& subject) {
  const Entry& example = view.example();
  std::string message = replace_all(std::string(rule.message), "{fails}", failing_words(example.verdict));
  message = replace_all(message, "{op}", subject);
  message = replace_all(message, "{settings}", settings_sentence(view.problem));
  message = replace_all(message, "{whose}", whose_fault_sentence(view));
  if (!example.test || !example.test->context.function || !contains(message, "{function}")) return message;
  const std::optional<SharedTraits> shared = traits_of_failures(view.evidence, example);
  message = replace_all(message, "{shared}", shared ? ", only when " + shared->condition : "");
  return replace_all(message, "{function}", example.test->context.function->text());
}

void add_result_findings(const Evidence& evidence, std::vector<Finding>& findings) {
  std::map<std::array<std::string, 4>, size_t> known;
  // Cases before probes, so that a finding leads with what the user asked about.
  for (const bool probes : {false, true}) {
    for (size_t i = 0; i < evidence.problems.size(); ++i) {
      const Problem& problem = evidence.problems[i];
      if (problem.example.is_probe() != probes) continue;
      const ProblemView view{evidence, problem};
      const ResultRule& rule = *std::find_if(result_rules().begin(), result_rules().end(),
                                             [&](const ResultRule& r) { return r.matches(view); });
      const std::string subject = probes ? problem.example.id : problem.example.op;
      const bool whole_device = rule.scope == ResultRule::Scope::Device;
      const KnownFault* fault = problem.entries.empty() ? nullptr : evidence.entries[problem.entries[0]].known;
      // One algorithm is one finding, whether the library chose it or --solvers forced it.
      const std::string algorithm =
          rule.layer == "library" && problem.library ? algorithms_text(problem.library->calls) : "";
      const auto [place, added] = known.try_emplace(
          {algorithm.empty() ? std::string(rule.id) : "", whole_device ? problem.own_device : problem.device,
           whole_device ? "" : subject, fault != nullptr ? fault->id : algorithm},
          findings.size());
      if (added) {
        Finding& finding = findings.emplace_back(Finding{std::string(rule.id),
                                                         Severity::Error,
                                                         std::string(rule.layer),
                                                         message_of(rule, view, subject),
                                                         {},
                                                         std::string(rule.next_step),
                                                         problem.device,
                                                         tracker_of(rule.tracker, evidence, problem.device)});
        if (std::string summary = probe_summary(evidence, problem.own_device); !summary.empty())
          finding.evidence.push_back(std::move(summary));
        if (std::string summary = rank_summary(evidence, problem.example.op); !summary.empty())
          finding.evidence.push_back(std::move(summary));
        if (const std::optional<SharedTraits> shared = traits_of_failures(evidence, problem.example))
          finding.evidence.push_back(shared->counts);
        if (problem.shrunk && problem.example.where && !evidence.entries[problem.entries[0]].verdict.pattern.empty())
          finding.evidence.push_back("in the program, " + evidence.entries[problem.entries[0]].verdict.pattern);
        finding.workaround = view.curing_setting();
        add_library_evidence(problem, finding);
        finding.known = fault;
      }
      findings[place->second].problems.push_back(i);
    }
  }
}

Check check_of_probe(const Evidence& evidence, size_t index, const std::vector<Finding>& findings) {
  const Entry& entry = evidence.entries[index];
  const Status status = entry.verdict.status;
  Check check{entry.id, fmt::format("{} on {}", find_probe(entry.probe())->title, entry.device),
              is_wrong(status)         ? Check::State::Failed
              : status == Status::Pass ? Check::State::Passed
                                       : Check::State::NotApplicable,
              status == Status::Pass ? "every value is right" : entry.verdict.reason, ""};
  for (const Finding& finding : findings) {
    for (const size_t problem : finding.problems) {
      const std::vector<size_t>& entries = evidence.problems[problem].entries;
      if (std::count(entries.begin(), entries.end(), index) > 0) check.next_step = finding.next_step;
    }
  }
  return check;
}

}  // namespace

Diagnosis diagnose(const Evidence& evidence) {
  Diagnosis diagnosis;
  add_result_findings(evidence, diagnosis.findings);
  for (const FactRule& rule : fact_rules()) {
    if (rule.for_watch && !evidence.watch) continue;
    const Observation seen = rule.apply(evidence);
    diagnosis.checks.push_back({std::string(rule.id), std::string(rule.title), seen.state,
                                seen.evidence.empty() ? seen.message : join(seen.evidence, "; "), seen.next_step});
    if (!seen.message.empty())
      diagnosis.findings.push_back(
          {std::string(rule.id), seen.severity, std::string(rule.layer), seen.message, seen.evidence, seen.next_step});
  }
  for (size_t i = 0; i < evidence.entries.size(); ++i) {
    const Entry& entry = evidence.entries[i];
    if (entry.is_probe() && find_probe(entry.probe())->use != Probe::Use::Soak)
      diagnosis.checks.push_back(check_of_probe(evidence, i, diagnosis.findings));
  }
  std::stable_sort(diagnosis.findings.begin(), diagnosis.findings.end(), [](const Finding& a, const Finding& b) {
    return std::pair(a.known != nullptr, a.severity) < std::pair(b.known != nullptr, b.severity);
  });
  return diagnosis;
}

}  // namespace opcheck
