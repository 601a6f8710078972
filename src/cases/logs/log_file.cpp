#include "cases/logs/log_file.hpp"

#include <unordered_map>

#include "cases/case_file.hpp"
#include "cases/case_json.hpp"
#include "cases/logs/reading.hpp"
#include "support/errors.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/lenient_json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

struct BenchProgram {
  std::string_view name;
  std::string_view library;  // in ids
  logs::Reading (*read)(const logs::CommandLine&);
};

constexpr auto kBenchPrograms = std::to_array<BenchProgram>({
    {"MIOpenDriver", "miopen", logs::read_miopen_driver},
    {"rocblas-bench", "rocblas", logs::read_rocblas_bench},
    {"hipblaslt-bench", "hipblaslt", logs::read_hipblaslt_bench},
    {"hipBLASLt", "hipblaslt", logs::read_lt_call},
    {"cuBLASLt", "cublaslt", logs::read_lt_call},
});

/// "conv2d/miopen/float16/2x64x56x56-1f3a9c04": the shape is the first operand's, and the hash the whole call's.
std::string log_case_id(const Case& c, std::string_view library) {
  const std::string shape = fmt::format("{}", c.args.operands().front().second.shape());
  return fmt::format("{}/{}/{}/{}-{}", c.name(), library, name_of(c.dtype()),
                     replace_all(shape.substr(1, shape.size() - 2), ", ", "x"),
                     hash_text(compact(write_case(c, false))).substr(0, 10));
}

class Remarks {
 public:
  void add(const std::string& text, size_t line) {
    const auto [place, added] = places_.try_emplace(text, list.size());
    if (added) list.push_back({text, line, 0});
    ++list[place->second].lines;
  }

  std::vector<LogCases::Remark> list;

 private:
  std::unordered_map<std::string, size_t> places_;
};

/// What came of a command line. A log repeats a few of them many times.
struct LineOutcome {
  std::string refusal;
  std::set<std::string> notes = {};
};

LineOutcome take_line(const logs::CommandLine& line, uint64_t seed, std::set<std::string>& ids,
                      std::vector<Case>& cases) {
  const BenchProgram& program = *std::find_if(kBenchPrograms.begin(), kBenchPrograms.end(),
                                              [&](const BenchProgram& p) { return p.name == line.program; });
  try {
    if (std::ranges::any_of(line.words, has_curly_quote)) throw UsageError(kCurlyQuotes);
    logs::Reading reading = program.read(line);
    for (Case& c : reading.cases) {
      c.id = log_case_id(c, program.library);
      c.seed = seed;
      check_accepted(c);
    }
    for (Case& c : reading.cases) {
      if (ids.insert(c.id).second) cases.push_back(std::move(c));
    }
    return {"", std::move(reading.notes)};
  } catch (const UsageError& error) {
    return {fmt::format("{}: {}", program.name, error.what())};
  }
}

}  // namespace

std::string LogCases::Remark::with_place() const {
  return fmt::format("line {}{}: {}", first_line, lines > 1 ? fmt::format(" and {} more", lines - 1) : "", text);
}

std::string LogCases::summary() const {
  return fmt::format("used {} of {}, for {}", used, plural(commands, "command line"),
                     plural(std::ssize(cases), "case"));
}

LogCases read_log(std::string_view text, uint64_t seed) {
  LogCases log;
  std::unordered_map<std::string, LineOutcome> outcomes;
  std::set<std::string> ids;
  Remarks unused;
  Remarks notes;
  std::vector<std::string_view> names;
  for (const BenchProgram& program : kBenchPrograms) {
    if (program.read != logs::read_lt_call) names.push_back(program.name);
  }
  logs::for_each_command(text, names, [&](const logs::CommandLine& line) {
    // Otherwise it is a sentence about the program.
    const auto is_flag = [](const std::string& word) { return word.size() > 1 && word[0] == '-'; };
    const bool is_typed = std::ranges::count(names, line.program) > 0;
    if (is_typed && !is_flag(line.words[0]) && (line.words.size() == 1 || !is_flag(line.words[1]))) return;
    const auto [place, added] =
        outcomes.try_emplace(fmt::format("{} {} {}", line.program, line.is_logged, join(line.words, " ")));
    if (added) place->second = take_line(line, seed, ids, log.cases);
    if (std::max(outcomes.size(), log.cases.size()) > kMostLogCases)
      throw UsageError(fmt::format("it has more than the limit of {} different calls", kMostLogCases));
    ++log.commands;
    log.used += place->second.refusal.empty() ? 1 : 0;
    if (!place->second.refusal.empty()) unused.add(place->second.refusal, line.line);
    for (const std::string& note : place->second.notes) notes.add(note, line.line);
  });
  log.unused = std::move(unused.list);
  log.notes = std::move(notes.list);
  return log;
}

}  // namespace opcheck
