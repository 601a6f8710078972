// The rules about facts, by subject. fact_rules.cpp lists them.
#pragma once

#include "diagnose/rule.hpp"
#include "diagnose/vendor_view.hpp"

namespace opcheck::facts {

// Whether a GPU can be reached at all.
Observation gpu_present(const Evidence& evidence);
Observation driver_loaded(const Evidence& evidence);
Observation device_files_open(const Evidence& evidence);
Observation device_files_exist(const Evidence& evidence);
Observation gpus_visible(const Evidence& evidence);
Observation runtime_installed(const Evidence& evidence);
Observation more_than_driver(const Evidence& evidence);
Observation devices_start(const Evidence& evidence);
Observation cases_run(const Evidence& evidence);
Observation gpu_count(const Evidence& evidence);

// Whether the software fits together.
Observation driver_versions(const Evidence& evidence);
Observation runtime_fits_driver(const Evidence& evidence);
Observation compiler_fits_driver(const Evidence& evidence);
Observation real_driver_library(const Evidence& evidence);
Observation one_installation(const Evidence& evidence);
Observation architecture_known(const Evidence& evidence);
Observation pytorch_has_kernels(const Evidence& evidence);

// The GPUs themselves.
Observation architecture_override(const Evidence& evidence);
Observation discrete_gpu_first(const Evidence& evidence);
Observation pcie_atomics(const Evidence& evidence);
Observation memory_errors(const Evidence& evidence);
Observation kernel_log(const Evidence& evidence);

// A program that was watched.
Observation program_watched(const Evidence& evidence);
Observation program_succeeded(const Evidence& evidence);
Observation all_judged(const Evidence& evidence);
Observation agrees_with_trace(const Evidence& evidence);
Observation first_nan(const Evidence& evidence);

/// The gravest of what `rule` says of each vendor of the run, or only of the vendor `key`.
Observation for_vendors(const Evidence& evidence, const std::function<Observation(const VendorView&)>& rule,
                        std::string_view key = "");

}  // namespace opcheck::facts
