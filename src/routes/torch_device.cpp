#include "routes/torch_device.hpp"

#include "cases/catalogue_call.hpp"
#include "support/json.hpp"

namespace opcheck {

TorchFacts TorchFacts::of_build(const Json& message) {
  TorchFacts facts{message.at("version"), message.at("git_version"), message.at("python"),   message.at("cuda"),
                   message.at("hip"),     message.at("build"),       message.at("defaults"), {}};
  for (const Json& flip : message.at("flips")) {
    facts.flips.push_back(flip.at(1).is_boolean() ? Setting{flip[0], flip[1].get<bool>()}
                                                  : Setting{flip[0], flip[1].get<std::string>()});
  }
  return facts;
}

void TorchFacts::add_device(const Json& message) {
  message.at("device_name").get_to(device_name);
  message.at("device_index").get_to(device_index);
  message.at("architecture").get_to(architecture);
  message.at("built_for").get_to(built_for);
  message.at("has_kernels").get_to(has_kernels);
}

Platform TorchFacts::platform(const std::string& device, const Modes& allowed) const {
  using enum Platform::Hardware;
  return {device.starts_with("cpu")     ? Cpu
          : !device.starts_with("cuda") ? OtherGpu
          : hip.empty()                 ? Nvidia
                                        : Amd,
          Platform::Code::PyTorch, architecture, defaults, allowed};
}

Obstacle TorchFacts::lack_of_kernels(const std::string& error) const {
  const std::string gpu = architecture.empty() ? "this GPU" : architecture.substr(0, architecture.find(':'));
  return {Cause::NoKernels,
          fmt::format("PyTorch {} has no kernels for {} ({}): it was built for {} ({})", version, gpu, device_name,
                      built_for.empty() ? "others" : join(built_for, ", "),
                      shorten(error.substr(0, error.find('\n')), 200)),
          hip.empty()
              ? fmt::format("Install a PyTorch that was built for {} from https://pytorch.org/get-started/locally/: a "
                            "newer CUDA for a new GPU (12.8 or later for an RTX 50), an older one for an old GPU.",
                            gpu)
              : fmt::format("Install a PyTorch that was built for {0}, such as AMD's own wheels "
                            "(https://github.com/ROCm/TheRock), or build it with PYTORCH_ROCM_ARCH={0}.",
                            gpu)};
}

void TorchDevice::open(const std::string& device, bool collects_environment, std::optional<TorchFacts>& found) {
  try {
    bridge = torch::Bridge::to_device(python_, device, collects_environment);
    const Json build = bridge->receive();
    if (build.contains("error")) {
      throw Unavailable(
          fmt::format("{} cannot import PyTorch ({}). Install it there, or name another interpreter with --python",
                      python_, build["error"].get<std::string>()));
    }
    found = TorchFacts::of_build(build);
    for (const bool tried_out : {false, true}) {
      const Json opened = bridge->receive();
      if (!opened.contains("error") && !tried_out) found->add_device(opened);
      if (!opened.contains("error")) continue;
      if (opened.at("kind") == "no-kernels") throw Unavailable(found->lack_of_kernels(opened["error"]));
      throw Unavailable(fmt::format("PyTorch {} cannot use the device '{}' ({})", found->version, device,
                                    opened["error"].get<std::string>()));
    }
    facts = *found;
  } catch (const torch::BridgeDied& death) {
    if (death.ending.exited_with(127))
      throw Unavailable(fmt::format("cannot run {}. Name a Python interpreter with --python", quote(python_)));
    // HIP aborts or crashes where CUDA returns an error.
    if (found && !found->built_for.empty() && !found->has_kernels && !death.ending.killed_from_outside())
      throw Unavailable(found->lack_of_kernels(death.what()));
    throw Unavailable(fmt::format("{} while loading PyTorch from {}", death.what(), python_), Cause::Crashed);
  }
}

Json TorchDevice::receive_reply() {
  while (true) {
    Json message = bridge->receive();
    const std::string phase = message.value("phase", "");
    heartbeat.enter(phase.empty()          ? Phase::Host
                    : phase == "compiling" ? Phase::Compiling
                    : phase == "first-use" ? Phase::FirstUse
                                           : Phase::Device);
    if (phase.empty()) return message;
  }
}

bool TorchDevice::is_first_use(const Case& c) {
  const Computation computation = computation_of(c);
  if (!facts.hip.empty()) {
    // MIOpen compiles for each new shape, and the matrix libraries load their kernels for each dtype.
    if (computation == Computation::Convolution || computation == Computation::BatchNorm)
      return used_
          .insert(
              fmt::format("{} {} {} {}", c.name(), c.args.describe(), c.context.grad, c.context.autocast.has_value()))
          .second;
    if (computation != Computation::Product && computation != Computation::Attention) return false;
    return used_.insert(fmt::format("{} {}", c.name(), name_of(c.dtype()))).second;
  }
  // NVIDIA's driver compiles each kernel from PTX if the build has no code for the GPU's generation.
  const auto same_generation = [&](const std::string& built) {
    return built.substr(0, built.size() - 1) == facts.architecture.substr(0, facts.architecture.size() - 1);
  };
  return facts.has_kernels && std::none_of(facts.built_for.begin(), facts.built_for.end(), same_generation) &&
         used_.insert(fmt::format("{} {}", c.name(), name_of(c.dtype()))).second;
}

}  // namespace opcheck
