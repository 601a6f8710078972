// The faults of PyTorch that have been confirmed, each by a script that needs no opcheck.
#pragma once

#include "diagnose/known/failure.hpp"
#include "results/evidence.hpp"

namespace opcheck {

/// A failure is this fault if its release, device, operator and symptom are listed, and `explains` holds.
struct KnownFault {
  std::string id;                      // also the name of its script in examples/pytorch-faults
  std::vector<std::string> releases;   // of PyTorch, on which it has been seen
  std::vector<std::string> operators;  // as entries name them, or as the catalogue names the same computation
  std::vector<Symptom> symptoms;
  /// Whatever else it lets through, `--known builtin` accepts too. So it asks for the fault's trigger, and of every
  /// wrong element that it is what the fault makes it.
  bool (*explains)(const known::Failure&);
  std::string fault;
  std::string workaround;
  std::string link = {};
  bool is_compiled = false;     // whether it is on the route torch-compile, and not on torch
  bool is_on_gpus_too = false;  // only where PyTorch's source shows that a GPU runs the same faulty lines
  bool is_on_the_cpu = true;
};

const std::vector<KnownFault>& known_faults();

/// The one that a failure shows under this version of PyTorch, or null. It needs the entry's case.
const KnownFault* known_fault_of(const Entry& failure, const std::string& pytorch_version);

/// Marks those failures of `device` that are known faults of this version of PyTorch.
void mark_known_faults(Evidence& evidence, const std::string& device, const std::string& pytorch_version);

}  // namespace opcheck
