#include "diagnose/facts.hpp"

namespace opcheck {
namespace {

constexpr std::array<FactRule, 27> kFactRules{{
    {"no-gpu", "machine", "A GPU is present", facts::gpu_present},
    {"no-driver", "machine", "Its kernel driver is loaded", facts::driver_loaded},
    {"device-files-missing", "machine", "Its device files exist", facts::device_files_exist},
    {"device-permission", "machine", "Its device files can be opened", facts::device_files_open},
    {"gpus-hidden", "machine", "No variable hides every GPU", facts::gpus_visible},
    {"runtime-missing", "runtime", "The runtime and its compiler load", facts::runtime_installed},
    {"driver-only", "runtime", "More than the driver is checked", facts::more_than_driver},
    {"stub-or-compat-library", "runtime", "The driver library is the real one", facts::real_driver_library},
    {"driver-mismatch", "driver", "Kernel module and user library match", facts::driver_versions},
    {"runtime-too-new", "runtime", "The driver supports the runtime", facts::runtime_fits_driver},
    {"compiler-too-new", "compiler", "The driver supports the compiler", facts::compiler_fits_driver},
    {"unknown-architecture", "compiler", "The compiler knows the GPU", facts::architecture_known},
    {"pytorch-lacks-kernels", "framework", "PyTorch has kernels for the GPU", facts::pytorch_has_kernels},
    {"mixed-installs", "runtime", "The libraries come from one installation", facts::one_installation},
    {"device-unavailable", "runtime", "Every device starts", facts::devices_start},
    {"cases-not-run", "host", "Every case could be run", facts::cases_run},
    {"gpus-missing", "machine", "No GPU has gone missing", facts::gpu_count},
    {"architecture-override", "machine", "No harmful architecture override", facts::architecture_override},
    {"integrated-gpu-first", "machine", "No integrated GPU is listed first", facts::discrete_gpu_first},
    {"no-pcie-atomics", "machine", "The link to the host has atomics", facts::pcie_atomics},
    {"ecc-errors", "hardware", "No uncorrected memory errors", facts::memory_errors},
    {"kernel-log-faults", "hardware", "No GPU faults in the kernel log", facts::kernel_log},
    {"program-failed", "program", "The watched program ends well", facts::program_succeeded, true},
    {"nothing-watched", "program", "Its calls were seen", facts::program_watched, true},
    {"not-judged", "program", "All that it computes was judged", facts::all_judged, true},
    {"runs-part", "program", "It agrees with the trace", facts::agrees_with_trace, true},
    {"first-nan", "program", "It makes no NaN", facts::first_nan, true},
}};

int gravity(const Observation& seen) {
  if (!seen.message.empty()) return 4 - static_cast<int>(seen.severity);
  return seen.state == Check::State::Passed ? 1 : 0;
}

}  // namespace

std::span<const FactRule> fact_rules() { return kFactRules; }

Observation facts::for_vendors(const Evidence& evidence, const std::function<Observation(const VendorView&)>& rule,
                               std::string_view key) {
  std::optional<Observation> gravest;
  for (const VendorView& vendor : vendors_of(evidence)) {
    if (!key.empty() && vendor.key != key) continue;
    Observation seen =
        vendor.present() || vendor.required ? rule(vendor) : Observation::not_applicable("there is no such GPU");
    if (!gravest || gravity(seen) > gravity(*gravest)) gravest = std::move(seen);
  }
  return gravest.value_or(Observation::not_applicable(key.empty()    ? "no GPU is part of this run"
                                                      : key == "amd" ? "for AMD GPUs"
                                                                     : "for NVIDIA GPUs"));
}

}  // namespace opcheck
