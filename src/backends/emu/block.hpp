// Runs the threads of one block on one host thread.
#pragma once

#include <atomic>
#include <boost/context/fiber.hpp>
#include <vector>

#include "backends/emu/grid.hpp"

namespace opcheck::emu {

/// What all blocks of a running launch share.
struct RunningLaunch {
  const Launch& launch;
  std::atomic<const char*> fault{nullptr};
  std::atomic<uint64_t> atomics{0};
};

/// Threads run one after another on the caller's stack. Only when one has to wait, at a barrier or a shuffle, does
/// the next get a fiber, so a kernel that never synchronises uses none. Fibers are kept for later blocks.
class BlockRunner {
 public:
  static constexpr int kMaxThreads = 1024;

  /// The runner of the calling host thread, inside a kernel.
  static BlockRunner& current();

  void run(RunningLaunch& running, int64_t block);

  RunningLaunch& running() const { return *running_; }
  void barrier();
  uint32_t shuffle(uint32_t value, int lane);

 private:
  /// Threads that meet: a wavefront, or the whole block.
  struct Group {
    int live = 0;
    std::vector<int> waiting;  // contexts
  };

  void start_groups();
  void run_threads();
  void wait(Group& group);
  void leave(Group& group);
  void release(Group& group);
  int next_context();
  int idle_fiber();
  void add_fiber();
  void switch_to(int context);

  RunningLaunch* running_ = nullptr;
  int lanes_ = 0;  // the width of the emulated hardware's wavefronts
  int unstarted_ = 0;

  Group block_;
  std::vector<Group> waves_;

  // Context 0 is the caller's stack. A running context's slot is empty.
  std::vector<boost::context::fiber> contexts_ = std::vector<boost::context::fiber>(1);
  std::vector<int> idle_;
  std::array<int, 2 * kMaxThreads> ready_{};  // a ring
  size_t ready_head_ = 0;
  size_t ready_tail_ = 0;
  int context_ = 0;
  int previous_ = 0;

  // Shuffles alternate between two sets of slots, so one meeting is enough for each.
  std::array<std::array<uint32_t, kMaxThreads>, 2> slots_{};
  std::array<uint8_t, kMaxThreads> turn_{};
};

}  // namespace opcheck::emu
