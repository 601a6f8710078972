#include "cli/run_flags.hpp"

#include "backends/emu/faults.hpp"
#include "cli/values.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/installation.hpp"
#include "support/log.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace opcheck::cli {
namespace {

/// `--dtype float16,float32` means the same as giving the option twice.
std::vector<std::string> comma_separated(const std::vector<std::string>& values) {
  return split(join(values, ","), ',');
}

Modes parse_modes(const std::vector<std::string>& names) {
  Modes modes;
  std::vector<std::string> known{"all"};
  for (const Mode mode : all_modes()) known.emplace_back(name_of(mode));
  for (const std::string& typed : names) {
    const std::string name = lower(trim(typed));
    if (std::count(known.begin(), known.end(), name) == 0) {
      throw UsageError(fmt::format("--allow: unknown mode {}.{} Known: {}", quote(typed), suggestion(name, known),
                                   join(known, ", ")));
    }
    for (const Mode mode : all_modes()) {
      if (name == "all" || name == name_of(mode)) modes.insert(mode);
    }
  }
  return modes;
}

}  // namespace

std::string interpreter(const std::string& given) {
  if (given.empty()) return own_environment().empty() ? "python3" : own_environment() + "/bin/python";
  return is_directory(given) ? given + "/bin/python" : given;
}

void CaseFlags::define(Parser& parser, bool with_tiers) {
  parser.heading("Which cases");
  parser.option("--dtype", "DTYPE", dtypes, "Only cases of this dtype; repeatable");
  parser.option("--case", "GLOB", globs, "Only cases whose id matches; repeatable");
  if (!with_tiers) return;
  parser.flag("--quick", quick, "Only the quick tier");
  parser.flag("--large", large, "Also the large tier, which needs gigabytes");
}

Selection CaseFlags::selection(uint64_t seed) const {
  if (quick && large) throw UsageError("--quick and --large contradict each other");
  Selection selection{{}, globs, quick ? Tier::Quick : large ? Tier::Large : Tier::Standard, seed};
  for (const std::string& name : comma_separated(dtypes)) {
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) throw UsageError("--dtype: " + unknown_dtype(name));
    selection.dtypes.push_back(*dtype);
  }
  return selection;
}

void CaseFlags::require_some(const std::vector<Case>& cases) const {
  for (const std::string& glob : cases.empty() ? std::vector<std::string>() : globs) {
    const Selection alone{.globs = {glob}};
    if (std::none_of(cases.begin(), cases.end(), [&](const Case& c) { return alone.takes(c); }))
      logging::warn(fmt::format("--case {} matches nothing", quote(glob)));
  }
  for (const DType dtype : cases.empty() ? DTypes() : selection(kDefaultSeed).dtypes) {
    const Selection alone{.dtypes = {dtype}};
    if (std::none_of(cases.begin(), cases.end(), [&](const Case& c) { return alone.takes(c); }))
      logging::warn(fmt::format("--dtype {} matches nothing", name_of(dtype)));
  }
  if (!cases.empty() || (dtypes.empty() && globs.empty())) return;
  throw UsageError(
      "no case matches --dtype and --case. 'opcheck list OP' shows an operator's dtypes and cases; "
      "those of the large tier need --large.");
}

void DeviceFlags::define_places(Parser& parser) {
  parser.heading("Where to run");
  parser.option("-d,--device", "DEVICE", devices,
                "rocm[:N|:all], cuda[:N|:all], emu[:N|:all|:wave32], torch:DEVICE, or auto (the default): every real "
                "GPU; repeatable");
  parser.option("--python", "PATH", python,
                "The interpreter for torch: devices (default: the one whose pip installed opcheck, or python3)");
  define_folders(parser);
}

void DeviceFlags::define_folders(Parser& parser) {
  parser.option("--runtime-path", "DIR", runtime_path,
                "Load ROCm or CUDA only from this library folder, root or Python environment");
  parser.option("--system-root", "DIR", system_root, "Read /sys, /proc, /dev and /etc under this folder");
}

void DeviceFlags::define_judging(Parser& parser) {
  parser.heading("How to run and judge");
  parser.option("--seed", "N", seed, "Seed of generated inputs");
  parser.option("-j,--jobs", "N", jobs, "Host threads for each device (default: all cores)");
  parser.flag("--strict", strict, "Count 'imprecise' as a failure");
  parser.option("--allow", "MODE", allow,
                "Grant a mode of 'imprecise' that opcheck has no evidence for, or all; repeatable");
  parser.option("--investigate", "TIME", investigate, "Time for locating and shrinking failures; 0 for none");
  parser.option("--label", "TEXT", label, "Name this machine in the report; %h is the host");
}

void DeviceFlags::define(Parser& parser) {
  define_places(parser);
  parser.option("--expect-gpus", "N", expect_gpus, "Fail if fewer GPUs are found");
  define_judging(parser);
  parser.option("--timeout", "SECONDS", timeout, "How long the device may take for a case");
  parser.flag("--bad-indices", bad_indices,
              "Send out-of-range indices to PyTorch on a GPU, which may fault the device");
  parser.option("--inject", "FAULT", inject, "Plant a fault in the emulator");
}

void DeviceFlags::define_solvers(Parser& parser) {
  parser.flag("--solvers", solvers,
              "Also run the cases once for each library algorithm that can be forced; for torch:cuda");
}

void DeviceFlags::define_for_watch(Parser& parser) {
  is_watching_ = true;
  parser.heading("What to watch");
  parser.option(
      "-d,--device", "DEVICE", devices,
      "Watch only torch:DEVICE, such as torch:cpu or torch:cuda:1 (default: every device but the CPU); repeatable");
  parser.option("--python", "PATH", python,
                "The interpreter that judges and replays calls (default: the program's own)");
  define_folders(parser);
  timeout.clear();
  parser.option("--timeout", "SECONDS", timeout,
                "Kill a process whose call takes longer (default: only warn, after 30)");
  define_judging(parser);
}

uint64_t DeviceFlags::apply_to_host() const {
  if (!jobs.empty()) set_thread_count(static_cast<int>(integer_value("--jobs", jobs, 1, 1024)));
  return static_cast<uint64_t>(integer_value("--seed", seed, 0));
}

RunOptions DeviceFlags::options(const std::vector<std::string>& typed) const {
  RunOptions options;
  options.command = typed;
  for (const std::string& name : comma_separated(devices)) options.devices.push_back(DeviceSpec::parse(name));
  if (options.devices.empty() && !devices.empty()) throw UsageError("--device: the value is empty");
  if (options.devices.empty()) options.devices.emplace_back();
  const auto emulated = [](const DeviceSpec& device) { return device.backend == Backend::Emu; };
  for (const std::string& name : comma_separated(devices)) {
    if (lower(trim(name)) == "cpu" && !is_watching_)
      logging::warn("--device cpu is opcheck's emulator of a GPU. To check PyTorch on the CPU, use --device torch:cpu");
  }
  if (emu::parse_fault(inject) != emu::Fault::None &&
      std::none_of(options.devices.begin(), options.devices.end(), emulated)) {
    throw UsageError("--inject plants a fault in the emulator; add --device emu");
  }
  const auto in_torch = [](const DeviceSpec& device) { return device.torch_device.starts_with("cuda"); };
  if (solvers && std::none_of(options.devices.begin(), options.devices.end(), in_torch))
    throw UsageError("--solvers steers the libraries through PyTorch; add --device torch:cuda");
  options.solvers = solvers;
  require_folder("--system-root", system_root);
  options.worker.runtime_path = runtime_path;
  options.worker.python = interpreter(python);
  options.worker.inject = inject;
  options.worker.allowed = parse_modes(comma_separated(allow));
  options.worker.timeout = seconds_value("--timeout", timeout);
  options.worker.bad_indices = bad_indices;
  options.system_root = system_root;
  options.seed = apply_to_host();
  options.strict = strict;
  options.investigation = seconds_value("--investigate", investigate, true);
  options.label = replace_all(label, "%h", node_name());
  if (!expect_gpus.empty())
    options.expected_gpus = static_cast<int>(integer_value("--expect-gpus", expect_gpus, 0, 4096));
  return options;
}

}  // namespace opcheck::cli
