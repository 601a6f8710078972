#include "run/precompile.hpp"

#include <atomic>

#include "backends/cuda/cuda.hpp"
#include "backends/rocm/code_object.hpp"
#include "backends/rocm/rocm.hpp"
#include "ops/engine/move.cuh"
#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace opcheck {

OPCHECK_JSON_FIELDS(CompiledModule, name, failure, cached, kernels, hostcall)

namespace {

constexpr double kSecondsEach = 300;

CompiledModule compile_module(const gpu::Compiler& compiler, const CompileJob& job, const std::string& name) {
  CompiledModule module;
  module.name = name;
  try {
    const gpu::Code code = compiler.compile(name, job.architecture);
    module.cached = code.cached;
    module.kernels = std::count_if(k::all_kernels().begin(), k::all_kernels().end(),
                                   [&](const k::KernelInfo* k) { return k->module() == name; });
    for (const auto& kernel :
         job.backend == Backend::Rocm ? rocm::kernels_in(code.bytes) : std::vector<rocm::KernelMetadata>()) {
      const k::KernelInfo* declared = k::find_kernel(kernel.name);
      if (kernel.needs_hostcall) module.hostcall.push_back(kernel.name);
      if (declared == nullptr || declared->hostcall == kernel.needs_hostcall) continue;
      module.failure = fmt::format(
          "kernel {}{}", kernel.name,
          kernel.needs_hostcall ? " needs hostcall but is not meant to" : " is meant to need hostcall but does not");
    }
    if (!job.output.empty()) {
      write_output(fmt::format("{}/{}", job.output, gpu::product_name(name, job.architecture, code.extension)),
                   code.extension == "ptx" ? trim(code.bytes) + "\n" : code.bytes);
    }
  } catch (const std::runtime_error& error) {
    module.failure = error.what();
  }
  return module;
}

/// In a child. It takes the files that no other has taken, since the slowest needs five times as long as the quickest.
std::string compile_modules(const CompileJob& job, std::atomic<size_t>& taken) {
  const gpu::Compiler compiler =
      job.backend == Backend::Rocm ? rocm::load_compiler(job.runtime_path) : cuda::load_compiler(job.runtime_path);
  std::vector<CompiledModule> modules;
  for (size_t i = taken++; i < job.modules.size(); i = taken++)
    modules.push_back(compile_module(compiler, job, job.modules[i]));
  return to_binary(modules);
}

std::vector<CompiledModule> collect(Isolated& child, const CompileJob& job) {
  const Isolated::Result result = child.finish();
  if (result.failure.empty()) return from_binary(result.data);
  if (interrupt_signal() != 0) return {};
  if (result.ending.way == Ending::Way::Exited) throw Unavailable(trim(result.output));
  throw Unavailable(fmt::format(
      "the compiler {} while compiling for {}, which usually means that it does not know that architecture. {}",
      result.failure, job.architecture, shorten(trim(result.output), 600)));
}

}  // namespace

void start_compiling(const CompileJob& job, size_t processes, std::deque<Isolated>& children) {
  const std::shared_ptr<void> memory = shared_memory(sizeof(std::atomic<size_t>));
  auto* taken = new (memory.get()) std::atomic<size_t>(0);
  processes = std::min(processes, job.modules.size());
  for (size_t i = 0; i < processes; ++i) {
    children.emplace_back([&] { return compile_modules(job, *taken); },
                          kSecondsEach * static_cast<double>(job.modules.size()) / static_cast<double>(processes));
  }
}

std::vector<CompiledModule> precompile(const CompileJob& job) {
  CompileJob trial = job;
  trial.output.clear();
  trial.modules = {std::string(k::fill_elements.module())};
  std::deque<Isolated> first;
  start_compiling(trial, 1, first);
  for (const CompiledModule& module : collect(first.front(), job)) {
    if (!module.failure.empty()) throw Unavailable(module.failure);
  }
  std::deque<Isolated> children;
  start_compiling(job, thread_count(), children);
  std::vector<CompiledModule> modules;
  for (Isolated& child : children) {
    for (CompiledModule& module : collect(child, job)) modules.push_back(std::move(module));
  }
  std::sort(modules.begin(), modules.end(),
            [](const CompiledModule& a, const CompiledModule& b) { return a.name < b.name; });
  return modules;
}

}  // namespace opcheck
