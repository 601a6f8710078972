#include "report/repro/answer.hpp"

#include "cases/case_json.hpp"
#include "cases/catalogue_call.hpp"
#include "cases/fused_calls.hpp"
#include "judge/judge.hpp"
#include "report/saved_cases.hpp"
#include "report/words.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "tensor/tensor_files.hpp"

namespace opcheck::repro {
namespace {

/// Whatever a report holds, it must stay inside a comment, in Python and in C++.
void add_note(std::vector<std::string>& notes, const std::string& text) {
  std::string line;
  for (const char c : shorten(text, 700)) line += c >= ' ' && c <= '~' && c != '\\' && c != '"' && c != '?' ? c : ' ';
  for (size_t start = 0; start < line.size();) {
    size_t end = line.size() - start <= 110 ? line.size() : line.rfind(' ', start + 110);
    if (end == std::string::npos || end <= start) end = start + 110;
    notes.push_back(trim(line.substr(start, end - start)));
    start = end;
  }
}

/// An element that the report lists as wrong.
struct Miss {
  Spot spot;
  Scalar actual;
};

/// Up, to three digits.
double printed_limit(double limit) { return std::strtod(number_text(limit * 1.005, 3).c_str(), nullptr); }

bool is_outside(const Scalar& actual, const Scalar& expected, double limit) {
  if (actual.kind() != Scalar::Kind::Real && limit == 0) return actual.integer() != expected.integer();
  return !(std::abs(actual.real() - expected.real()) <= limit);
}

std::vector<Miss> misses_in(const stored::Entry& entry, size_t output, const Shape& shape) {
  std::vector<Miss> misses;
  for (const Mismatch& worst : entry.worst_elements) {
    if (worst.output != static_cast<int64_t>(output)) continue;
    const auto is_inside = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
    if (!std::ranges::equal(worst.index, shape, is_inside)) throw UsageError("worst_elements: does not fit the case");
    int64_t index = 0;
    for (size_t d = 0; d < shape.size(); ++d) index = index * shape[d] + worst.index[d];
    misses.push_back({{index, worst.expected, printed_limit(worst.limit)}, worst.actual});
  }
  return misses;
}

/// The limit that covers every element; infinite if one is left open.
double widest_limit(const ReferenceValues& answer) {
  double widest = 0;
  for (int64_t i = 0; i < answer.values.count(); ++i) {
    if (answer.limits[i] == 0) continue;
    // The value that is printed is rounded too.
    widest = std::max(widest, answer.limits[i] + ulp(answer.values.dtype(), answer.values.real(i)) / 2);
  }
  return printed_limit(widest);
}

/// `answer` is null for a large output.
OutputCheck check_for(const OutputSpec& spec, const ReferenceValues* answer, const std::vector<Miss>& misses) {
  if (const double limit = answer != nullptr ? widest_limit(*answer) : INFINITY; std::isfinite(limit)) {
    const auto shows = [&](const Miss& miss) {
      return is_outside(miss.actual, answer->values.at(miss.spot.index), limit);
    };
    if (misses.empty() || std::any_of(misses.begin(), misses.end(), shows)) return {spec, answer->values, limit};
  }
  OutputCheck check{spec};
  for (Miss miss : misses) {
    if (!is_outside(miss.actual, miss.spot.expected, miss.spot.limit)) miss.spot.seen = miss.actual;
    check.spots.push_back(miss.spot);
  }
  return check;
}

/// The poison itself or, as it is some 10^36 in float32, what a sum or a mean makes of it.
bool looks_poisoned(const Miss& miss, DType dtype) {
  const Bytes poison(size_of(dtype), kPoison);
  return miss.actual.real() == Scalar::load(dtype, poison.data(), 0).real() ||
         (std::isfinite(miss.actual.real()) && std::abs(miss.actual.real()) > 1e30 &&
          std::abs(miss.spot.expected.real()) < 1e30);
}

/// For a call whose outputs the report lists: only the elements that were wrong.
void add_listed_checks(Failure& failure, const stored::Entry& entry) {
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    const OutputSpec& spec = entry.outputs[i];
    const std::vector<Miss> misses = misses_in(entry, i, spec.shape);
    if (misses.empty() && is_of_values(failure.symptom)) continue;
    failure.outputs.push_back(check_for(spec, nullptr, misses));
    for (const Miss& miss : misses) failure.shows_poison = failure.shows_poison || looks_poisoned(miss, spec.dtype);
  }
  const auto is_property = [](const OutputCheck& check) { return contains(check.spec.label, " "); };
  std::erase_if(failure.outputs, is_property);
  const bool ends_by_itself =
      failure.symptom == Symptom::Crash || failure.symptom == Symptom::Hang ||
      failure.symptom == Symptom::RuntimeError || failure.symptom == Symptom::ValidInputRefused ||
      failure.symptom == Symptom::InputChanged || (failure.symptom == Symptom::OutOfBounds && is_guarded(failure.test));
  if (failure.outputs.empty() && !ends_by_itself) {
    throw UsageError(
        fmt::format("the case {} breaks a rule that only opcheck can check; 'opcheck run REPORT' replays it",
                    quote(failure.test.id)));
  }
}

void add_checks(Failure& failure, const stored::Entry& entry) {
  if (!entry.outputs.empty() || !failure.test.is_plain()) return add_listed_checks(failure, entry);
  OutputSpecs specs;
  try {
    specs = failure.test.op->outputs_of(failure.args);
  } catch (const Refusal& refusal) {
    throw UsageError(fmt::format("the case {} is refused: {}", quote(failure.test.id), refusal.what()));
  }
  std::vector<ReferenceValues> answers;
  if (std::all_of(specs.begin(), specs.end(), [](const OutputSpec& s) { return count_of(s.shape) <= kWholeOutput; })) {
    answers = reference_of(*failure.test.op, failure.args, specs,
                           is_pytorch_route(failure.route) || failure.route == kVendorRoute);
  }
  if (failure.symptom == Symptom::InvalidOutcome && entry.actual.size() != specs.size()) {
    throw UsageError(fmt::format(
        "the case {} breaks a rule over a large output, which only opcheck can check; 'opcheck run REPORT' replays it",
        quote(failure.test.id)));
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const std::vector<Miss> misses = misses_in(entry, i, specs[i].shape);
    failure.outputs.push_back(check_for(specs[i], answers.empty() ? nullptr : &answers[i], misses));
    if (failure.symptom == Symptom::InvalidOutcome)
      failure.outputs.back().invalid = read_tensor(Field(entry.actual[i], "actual"));
    for (const Miss& miss : misses) failure.shows_poison = failure.shows_poison || looks_poisoned(miss, specs[i].dtype);
  }
}

/// What opcheck's own kernels ran for a call that is written in another way.
void as_catalogue_call(Failure& failure, stored::Entry& entry) {
  Case seeded = failure.test;
  seeded.args = failure.args;
  const std::optional<CatalogueCall> known = catalogue_call(seeded);
  if (!known) throw UsageError(fmt::format("opcheck has no kernel for the case {}", quote(failure.test.id)));
  failure.args = known->args;
  static_cast<Call&>(failure.test) = {known->op, known->args};
  entry.outputs.clear();
}

/// The case with its private numbers, and what the report leaves out of its entry.
void read_saved(Failure& failure, stored::Entry& entry, const std::string& path) {
  failure.saved_folder = parent_of(path);
  const Json document = read_json(path);
  const std::vector<Field> cases = Field(document, printable(path)).get("cases").items();
  if (cases.empty()) throw UsageError(fmt::format("{}: it has no case", printable(path)));
  failure.test = read_case(cases[0].json(), kDefaultSeed,
                           [&](const std::string& file, const std::string& name, std::optional<DType> dtype) {
                             failure.tensor_file = file;
                             return read_tensor_file(fmt::format("{}/{}", failure.saved_folder, file), name, dtype);
                           });
  stored::read_values(read_json(SavedCases::values_beside(path)), entry);
}

int attempts_for(const stored::Problem& problem) {
  constexpr int kIntermittent = 500;
  return problem.repeats && problem.repeats->failed != problem.repeats->runs ? kIntermittent : 1;
}

int wave_size_of(const stored::Report& report, const std::string& name) {
  for (const stored::Device& device : report.environment.devices) {
    if (device.name == name) return static_cast<int>(device.wave_size);
  }
  return 0;
}

}  // namespace

bool is_guarded(const Case& c) { return c.context.function || c.is_function() || !c.home.module.empty(); }

Failure Failure::of(const stored::Report& report, const ReportedProblem& reported, const std::string& folder) {
  stored::Entry entry = *reported.entry;
  const std::string& id = entry.id;
  Failure failure;
  failure.device = entry.device;
  failure.wave_size = wave_size_of(report, failure.device);
  failure.route = entry.route;
  failure.symptom = entry.symptom;
  failure.never_ran = failure.symptom == Symptom::LaunchDropped || reported.finding->id == "hostcall-unavailable";
  failure.shows_poison = failure.symptom == Symptom::NeverWritten;
  failure.is_right_eagerly = reported.finding->id == "compiler-wrong" || reported.finding->id == "tracing-wrong";
  if (entry.forced) failure.forced = *entry.forced;
  failure.attempts = attempts_for(*reported.problem);
  add_note(failure.notes, fmt::format("{} on {}: {}. Found by opcheck. Exits non-zero while the bug is there.", id,
                                      device_text(report, failure.device), shorten(entry.reason, 300)));
  if (reported.is_probe()) {
    failure.probe = id.substr(id.find('/') + 1);
    return failure;
  }
  if (failure.symptom == Symptom::FileDisagrees)
    throw UsageError(fmt::format("the device is right on the case {}: its file is at fault", quote(id)));
  if (failure.symptom == Symptom::BitsDiffer)
    throw UsageError(fmt::format(
        "the case {} changes from run to run within its limit, which only 'opcheck soak' shows", quote(id)));
  if (!entry.call && entry.op.starts_with("c10d::"))
    throw UsageError(fmt::format("{} is a collective, which cannot be run again alone", quote(id)));
  if (!entry.call && (reported.finding->layer == "custom" || reported.finding->layer == "graph")) {
    throw UsageError(
        fmt::format("{} was not saved: it cannot be run again outside its program, or others of its "
                    "operator were saved before it",
                    quote(id)));
  }
  if (!entry.call && entry.saved) {
    throw UsageError(
        fmt::format("the report had no room for the case {}; run it with 'opcheck run REPORT --case', and "
                    "give the new report to 'opcheck repro'",
                    quote(id)));
  }
  if (!entry.call) throw UsageError(fmt::format("the report had no room for the case {}", quote(id)));
  if (entry.saved && folder.empty()) {
    throw UsageError(
        fmt::format("the values of the case {} are not in the report; 'opcheck repro' writes a script that reads them "
                    "from beside it",
                    quote(id)));
  }
  if (entry.saved) {
    read_saved(failure, entry, fmt::format("{}/{}", folder, *entry.saved));
  } else {
    failure.test = read_case(entry.call->written, kDefaultSeed);
  }
  // Its expected values hold for the mask that the watched program drew. Only a whole gradient call carries that seed.
  const bool has_seed = as_forward_call(failure.test) && !entry.in_part;
  if (drops_out(failure.test) && entry.where && failure.test.is_private && !has_seed) {
    throw UsageError(
        fmt::format("the case {} depends on the program's random stream; 'opcheck run REPORT' replays it", quote(id)));
  }
  failure.args = failure.test.inputs().materialized();
  if (!is_pytorch_route(failure.route) && !failure.test.is_plain()) as_catalogue_call(failure, entry);
  if (!failure.test.expect_error) add_checks(failure, entry);
  return failure;
}

}  // namespace opcheck::repro
