// `opcheck watch -- COMMAND...`
#include "watch/watch.hpp"

#include <filesystem>
#include <memory>

#include "cli/commands.hpp"
#include "cli/destination.hpp"
#include "cli/output.hpp"
#include "cli/references.hpp"
#include "cli/run_flags.hpp"
#include "watch/traces.hpp"

namespace opcheck::cli {
namespace {

/// PyTorch's names for the devices that were asked for. None stands for all but the CPU.
std::vector<std::string> watched_devices(const std::vector<std::string>& typed) {
  std::vector<std::string> names;
  for (const std::string& given : split(join(typed, ","), ',')) {
    const std::string name = lower(trim(given));
    const DeviceSpec spec = DeviceSpec::parse(name == "cpu" ? "torch:cpu" : name);
    if (spec.backend == Backend::Emu)
      throw UsageError("--device: a PyTorch program does not run on the emulator; its CPU is torch:cpu");
    if (spec.backend == Backend::Torch) names.push_back(spec.torch_device);
    if (spec.is_gpu_runtime())
      names.push_back(contains(name, ":") && spec.index >= 0 ? fmt::format("cuda:{}", spec.index) : "cuda");
  }
  return names;
}

/// "FIRST:LAST", of which either may be left out, or one step.
void read_steps(const std::string& typed, watch::HookOptions& options) {
  const size_t colon = typed.find(':');
  const auto step = [&](const std::string& text, int64_t if_empty) {
    const std::optional<int64_t> number = parse_integer(trim(text));
    if (trim(text).empty() && colon != std::string::npos) return if_empty;
    if (!number || *number < 0)
      throw UsageError(fmt::format("--steps: {} is not FIRST:LAST, as in 100:120, 100: or :20", quote(typed)));
    return *number;
  };
  constexpr int64_t kOpen = std::numeric_limits<int64_t>::max();
  const int64_t first = step(typed.substr(0, colon), 1);
  options.first_step = std::max<int64_t>(first, 1);
  options.last_step = colon == std::string::npos ? first : step(typed.substr(colon + 1), kOpen);
  if (options.last_step < options.first_step)
    throw UsageError(fmt::format("--steps: {} holds no step. They count from 1, as in the report", quote(typed)));
}

/// How many words of the command say what it runs: the program and, of Python, its flags and its script or module.
/// Only an interpreter's own syntax tells those from a message after -m, or from a file that happens to end in .py.
size_t naming_words(const std::vector<std::string>& command) {
  if (!glob_match("python*", file_name(command[0]))) return 1;
  size_t next = 1;
  const auto is_flag = [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' && word.find_first_not_of("bBdEIOPqsSuv", 1) == std::string::npos;
  };
  while (next < command.size() && is_flag(command[next])) ++next;
  if (next + 1 < command.size() && command[next] == "-m") return next + 2;
  return next < command.size() && command[next].ends_with(".py") && command[next][0] != '-' ? next + 1 : next;
}

/// A report is public, and a program's arguments may hold anything, so only the names of what it runs are recorded.
std::vector<std::string> as_recorded(std::vector<std::string> typed, const std::vector<std::string>& command) {
  const size_t hidden = command.size() - naming_words(command);
  typed.resize(typed.size() - hidden);
  if (hidden > 0) typed.emplace_back("...");
  return typed;
}

/// The files that the command may read or write: its words, and the values of those like --out=FILE.
std::vector<std::string> files_named_in(const std::vector<std::string>& command) {
  std::vector<std::string> files = command;
  for (const std::string& word : command) {
    if (contains(word, "=")) files.push_back(word.substr(word.find('=') + 1));
  }
  std::erase_if(files, is_stream);
  return files;
}

/// The program may change its folder, and a link is written through.
void settle_traces(watch::HookOptions& options, const std::vector<std::string>& inputs) {
  if (!options.against.empty()) {
    watch::require_trace(options.against = expanded(options.against));
    options.against = real_path(options.against);
  }
  if (options.record.empty()) return;
  const std::string path = expanded(options.record);
  const auto is_written = [&](const std::string& input) { return is_read_as(path, input); };
  if (is_written(options.against) || std::ranges::any_of(inputs, is_written))
    throw UsageError(fmt::format("--record: writing there would replace {}, which this command uses", quote(path)));
  const bool is_empty = is_regular_file(path) && read_file(path, 1) == "";
  if (path == "-" || (path_exists(path) && !is_empty && !watch::is_trace(path))) {
    throw UsageError(
        fmt::format("--record: writing there would replace {}, which is no trace. Name another file", quote(path)));
  }
  check_writable(path);
  options.record = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

}  // namespace

Action define_watch(Parser& parser) {
  struct Flags {
    watch::WatchOptions watch;
    std::string steps;
    ReferenceFlags references;
    DeviceFlags devices;
    OutputFlags output;
  };
  auto flags = std::make_shared<Flags>();
  parser.arguments("COMMAND", flags->watch.command, 1, Parser::kMany, "The program and its arguments, after --");
  parser.flag("--all", flags->watch.hook.all,
              "Check every call, and not only the first of each kind and a thinning sample");
  parser.option("--steps", "FIRST:LAST", flags->steps,
                "Check every call of these optimizer steps, counted from 1, and no other; either end may be left out");
  parser.option("--module", "GLOB", flags->watch.hook.modules,
                "Check every call inside these modules, such as 'layers.17.*', and no other; repeatable");
  parser.option("--ignore", "GLOB", flags->watch.ignored,
                "These operators or kernels may stay unjudged without making the exit status 3; repeatable");
  parser.option("--record", "FILE", flags->watch.hook.record,
                "Also write a trace of the run, to compare another with; %h is the host");
  parser.option("--against", "FILE", flags->watch.hook.against,
                "Compare the run with a trace, and judge every call of the first module that departs from it");
  parser.flag("--again", flags->watch.again,
              "Run the command again for as long as it succeeds, with a report each time, as opcheck.watch() does");
  flags->references.define(parser);
  flags->devices.define_for_watch(parser);
  flags->output.define_for_watch(parser);
  return [flags](const std::vector<std::string>& typed) {
    watch::WatchOptions& options = flags->watch;
    // As typed, since the parser takes a word like [1,2] apart.
    const auto dashes = std::find(typed.begin(), typed.end(), "--");
    if (dashes == typed.end() || dashes + 1 == typed.end() || dashes[1] != options.command.front())
      throw UsageError("put -- before the command, as in: opcheck watch -- python train.py");
    options.command.assign(dashes + 1, typed.end());
    options.hook.devices = watched_devices(flags->devices.devices);
    if (!flags->steps.empty()) read_steps(flags->steps, options.hook);
    options.ends_hangs = !flags->devices.timeout.empty();
    if (!options.ends_hangs) flags->devices.timeout = DeviceFlags().timeout;
    RunOptions run = flags->devices.options(as_recorded(typed, options.command));
    if (flags->devices.python.empty()) run.worker.python.clear();
    flags->references.announce();
    std::vector<std::string> inputs = files_named_in(options.command);
    std::ranges::copy(flags->references.files(), std::back_inserter(inputs));
    settle_traces(options.hook, inputs);
    inputs.insert(inputs.end(), {options.hook.record, options.hook.against});
    flags->output.prepare(std::move(inputs));
    watch::JudgeWorkers workers;
    while (true) {
      const Report report = watch::watch(options, run, workers);
      const int status = flags->output.deliver(report, true);
      if (!options.again || report.run.signal != 0 || !report.evidence.watch->ending.exited_with(0)) return status;
    }
  };
}

}  // namespace opcheck::cli
