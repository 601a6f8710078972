#include "route/launcher.hpp"

namespace opcheck {

Verdict LaunchDropped::verdict() const {
  Verdict verdict = Verdict::of(Status::Fail, "launch-dropped", what());
  verdict.pattern = what();
  verdict.exercised = true;
  return verdict;
}

Launcher::Launcher(Device& device, Pulse& pulse) : device_(device), pulse_(pulse), slots_(device, kMaxBlocks * 4) {
  device_.set(slots_.data(), std::byte{0}, kMaxBlocks * 4);
}

void Launcher::multiply(const Gemm& gemm) {
  // A library loads its kernels at the first product of each dtype, which can take long.
  const bool first = std::count(multiplied_.begin(), multiplied_.end(), gemm.dtype) == 0;
  if (first) multiplied_.push_back(gemm.dtype);
  pulse_.enter(first ? Phase::Compiling : Phase::Device);
  device_.multiply(gemm);
  pulse_.enter(Phase::Device);
}

void Launcher::launch(const k::KernelInfo& kernel, Grid grid, const void* params) {
  if (grid.blocks > kMaxBlocks) throw std::logic_error(cat(kernel.name, " is launched on too many blocks"));
  if (!device_.is_prepared(kernel)) {
    pulse_.enter(Phase::Compiling);
    device_.prepare(kernel);
  }
  pulse_.enter(Phase::Device);
  device_.launch(kernel, grid.blocks, grid.threads, {reinterpret_cast<uint32_t*>(slots_.data()), ++ticket_}, params);
  std::vector<uint32_t> slots(grid.blocks);
  device_.download(slots.data(), slots_.data(), grid.blocks * 4);
  const int64_t ran = std::count(slots.begin(), slots.end(), ticket_);
  if (ran == grid.blocks) return;
  const auto first = std::find_if(slots.begin(), slots.end(), [&](uint32_t s) { return s != ticket_; }) - slots.begin();
  throw LaunchDropped(
      cat("the launch of kernel ", kernel.name, " reported success but ",
          ran == 0 ? "never ran"
                   : cat("ran only ", ran, " of ", grid.blocks, " blocks (the first missing is ", first, ")")));
}

}  // namespace opcheck
