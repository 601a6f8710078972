// `opcheck selftest`: shows that the checker can fail. A run is told only to pass a fault's name on to the emulator;
// what it should then find is compared here, afterwards.
#include <memory>

#include "backends/emu/faults.hpp"
#include "cases/selection.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "core/text.hpp"
#include "session/session.hpp"

namespace opcheck::cli {
namespace {

struct Expectation {
  std::string_view fault;
  std::string_view finding;          // the only one that may be raised
  std::string_view symptom;          // of its lowest failing probe, or else of its first case
  std::string_view large_case = {};  // for a fault that only the large tier shows; it is planted only when named
};

constexpr std::array<Expectation, emu::kFaults.size()> kExpected{{
    {"drop-launch", "launch-dropped", "launch-dropped"},
    {"drop-hostcall", "hostcall-unavailable", "launch-dropped"},
    {"overrun", "stray-writes", "out-of-bounds"},
    {"crash", "device-crash", "crash"},
    {"hang", "device-hang", "hang"},
    {"bit-flip", "memory-corruption", "bit-flip"},
    {"truncate-grid", "grid-truncated", "launch-dropped"},
    {"wave-mismatch", "wavefront-mismatch", "wrong-values"},
    {"missing-barrier", "barrier-broken", "all-zeros"},
    {"lost-atomic", "atomics-broken", "wrong-values"},
    {"flush-denormals", "denormals-flushed", "flushed-denormals"},
    {"sloppy-exp", "math-inaccurate", "slightly-off"},
    {"short-copy", "copy-broken", "never-written"},
    {"stale-output", "writes-lost", "never-written"},
    {"clobber-input", "stray-writes", "input-changed"},
    {"broken-peer-copy", "peer-copy-broken", "all-zeros"},
    {"intermittent", "intermittent-fault", "bit-flip"},
    {"far-bit-flip", "kernel-wrong", "bit-flip", "neg/uint8/4294967297"},
}};

Report run_with(const Expectation& expected) {
  const std::string_view fault = expected.fault;
  const bool large = !expected.large_case.empty();
  const std::vector<Case> cases =
      large ? Selection{.globs = {cat(expected.large_case)}, .tier = Tier::Large}.builtin(select_operators({"neg"}))
            : Selection{.tier = Tier::Quick}.builtin(select_operators({"one_hot", "softmax"}));
  RunOptions options;
  options.devices = {DeviceSpec::parse(large ? "emu" : "emu:all")};
  options.worker.inject = fault;
  // Every launch would wait the timeout out. The other runs keep the usual one, so a busy machine cannot fail them.
  if (fault == "hang") options.worker.timeout = 0.8;
  options.investigation = 10;
  Session session(std::move(options));
  session.run_probes_and_cases(cases, false);
  return session.finish();
}

const Entry* telling_entry(const Report& report) {
  for (const bool probe : {true, false}) {
    for (const Entry& entry : report.evidence.entries) {
      if (is_wrong(entry.verdict.status) && entry.is_probe() == probe) return &entry;
    }
  }
  return nullptr;
}

std::string catchers(const Report& report) {
  std::array<int64_t, 2> counts{};
  for (const Entry& entry : report.evidence.entries)
    counts.at(entry.is_probe() ? 1 : 0) += is_wrong(entry.verdict.status) ? 1 : 0;
  return cat(plural(counts[0], "case"), ", ", plural(counts[1], "probe"));
}

std::string padded(std::string text, size_t width) {
  return text.append(std::max(width, text.size() + 1) - text.size(), ' ');
}

/// Prints the fault's lines, and returns whether the run found what it should.
bool check(const Expectation& expected, const Report& report, bool quiet) {
  const Entry* entry = telling_entry(report);
  std::vector<std::string> blamed;
  for (const Finding& finding : report.findings) {
    // A device that hangs is also given up, which is a consequence and no second cause.
    if (!finding.problems.empty() && std::count(blamed.begin(), blamed.end(), finding.id) == 0)
      blamed.push_back(finding.id);
  }
  const bool right = expected.fault.empty()
                         ? report.exit_status() == 0 && report.findings.empty()
                         : report.exit_status() == 1 && entry != nullptr &&
                               entry->verdict.symptom == expected.symptom && join(blamed, ", ") == expected.finding;
  if (quiet && right) return true;
  print(cat(padded(right ? "ok" : "WRONG", 6), padded(expected.fault.empty() ? "(no fault)" : cat(expected.fault), 18),
            padded(entry == nullptr ? "nothing" : catchers(report), 24),
            blamed.empty() ? "nothing" : join(blamed, ", "), "\n"));
  if (entry != nullptr) {
    const Verdict& verdict = entry->verdict;
    print(cat("        ", entry->id, ": ",
              printable(shorten(verdict.pattern.empty() ? verdict.reason : verdict.pattern, 200)), "\n"));
  }
  if (!right && entry != nullptr)
    print(cat("        should be blamed on ", expected.finding, ", with the symptom ", expected.symptom, " and not ",
              entry->verdict.symptom, "\n"));
  return right;
}

}  // namespace

Action define_selftest(Parser& parser) {
  struct Flags {
    std::vector<std::string> faults;
    bool quiet = false;
    bool no_json = false;
  };
  auto flags = std::make_shared<Flags>();
  std::string help = "Only these faults (far-bit-flip needs 10 GiB, and is planted only when named):";
  for (const emu::FaultInfo& fault : emu::kFaults) help += cat("\n  ", padded(cat(fault.name), 18), fault.meaning);
  parser.arguments("FAULT", flags->faults, 0, Parser::kMany, help);
  parser.flag("-q,--quiet", flags->quiet, "Print only what went wrong, and the verdict");
  parser.flag("--no-json", flags->no_json, "Write no report (it never does)");
  return [flags](const std::vector<std::string>& /*typed*/) {
    std::vector<Expectation> runs{{}};
    for (const Expectation& expected : kExpected) {
      const auto chosen = [&](const std::string& name) {
        return emu::parse_fault(name) == emu::parse_fault(expected.fault);
      };
      if (flags->faults.empty() ? expected.large_case.empty()
                                : std::count_if(flags->faults.begin(), flags->faults.end(), chosen) > 0)
        runs.push_back(expected);
    }
    catch_interrupts();
    const Clock::time_point start = Clock::now();
    if (!flags->quiet) print(cat(padded("", 6), padded("planted", 18), padded("caught by", 24), "blamed on\n"));
    int64_t wrong = 0;
    for (const Expectation& expected : runs) {
      const Report report = run_with(expected);
      if (interrupt_signal() != 0) return 128 + interrupt_signal();
      wrong += check(expected, report, flags->quiet) ? 0 : 1;
    }
    print(wrong == 0 ? cat("PASS ", plural(static_cast<int64_t>(runs.size()) - 1, "planted fault"),
                           " caught and named, and nothing found without one, in ",
                           number_text(seconds_since(start), 3), " s\n")
                     : cat("FAIL ", plural(wrong, "run"), " did not find what was planted\n"));
    return wrong == 0 ? 0 : 1;
  };
}

}  // namespace opcheck::cli
