#include "backends/emu/block.hpp"

#include <sys/mman.h>

namespace opcheck::emu {
namespace {

using k::host::position;

constinit thread_local BlockRunner* current_runner = nullptr;

/// A stack above a guard area. Boost's own allocator is compiled in a way that a loadable library cannot link.
class Stack {
 public:
  /// Stacks are staggered by their number, or their tops would all fall on the same few cache sets.
  explicit Stack(size_t number) : used_(kSize - number % 16 * 256) {}

  boost::context::stack_context allocate() const {
    void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, kGuard, PROT_NONE) != 0) throw std::bad_alloc();
    boost::context::stack_context stack;
    stack.size = used_;
    stack.sp = static_cast<char*>(memory) + used_;
    return stack;
  }

  void deallocate(boost::context::stack_context& stack) const noexcept {
    munmap(static_cast<char*>(stack.sp) - used_, kSize);
  }

 private:
  static constexpr size_t kGuard = size_t{64} << 10U;  // a whole page on every host
  static constexpr size_t kSize = 2 * kGuard;

  size_t used_;
};

}  // namespace

BlockRunner& BlockRunner::current() { return *current_runner; }

void BlockRunner::run(RunningLaunch& running, int64_t block) {
  const Launch& launch = running.launch;
  current_runner = this;
  running_ = &running;
  position = {0, launch.threads, launch.wave_size, block, launch.blocks, false};
  lanes_ = launch.fault == Fault::WaveMismatch ? launch.wave_size / 2 : launch.wave_size;
  unstarted_ = 0;

  run_threads();
  // The last thread to end comes back here.
  if (position.synchronising) switch_to(next_context());
}

// Not inlined: a kept fiber may next run on another host thread, and must find that thread's `position`.
[[gnu::noinline]] void BlockRunner::run_threads() {
  const Launch& launch = running_->launch;
  while (unstarted_ < launch.threads) {
    position.thread = unstarted_++;
    launch.kernel.entry(launch.proof, launch.params);
    if (position.synchronising) {
      leave(waves_[position.thread / lanes_]);
      leave(block_);
    } else {
      unstarted_ = position.thread + 1;  // the entry went on to later threads by itself
    }
  }
}

void BlockRunner::start_groups() {
  const int threads = position.block_size;
  const int ended = position.thread;
  // Here, on the caller's stack, running out of memory is still an exception. On a fiber it would end the process.
  while (static_cast<int>(contexts_.size()) < threads) add_fiber();
  position.synchronising = true;
  unstarted_ = ended + 1;
  block_.live = threads - ended;
  waves_.resize(std::max<size_t>(waves_.size(), (threads + lanes_ - 1) / lanes_));
  for (int first = 0; first < threads; first += lanes_) {
    waves_[first / lanes_].live = std::max(0, std::min(first + lanes_, threads) - std::max(first, ended));
  }
  std::fill_n(turn_.begin(), threads, 0);
}

void BlockRunner::barrier() {
  if (!position.synchronising) start_groups();
  wait(running_->launch.fault == Fault::MissingBarrier ? waves_[position.thread / lanes_] : block_);
}

uint32_t BlockRunner::shuffle(uint32_t value, int lane) {
  if (!position.synchronising) start_groups();
  const int thread = position.thread;
  auto& slots = slots_[turn_[thread] ^= 1U];
  slots[thread] = value;
  wait(waves_[thread / lanes_]);
  return slots[(thread & -lanes_) + (lane & (lanes_ - 1))];
}

void BlockRunner::wait(Group& group) {
  const int thread = position.thread;
  group.waiting.push_back(context_);
  if (static_cast<int>(group.waiting.size()) == group.live) release(group);
  switch_to(next_context());
  position.thread = thread;
}

void BlockRunner::leave(Group& group) {
  if (--group.live == static_cast<int>(group.waiting.size())) release(group);
}

void BlockRunner::release(Group& group) {
  for (const int context : group.waiting) ready_[ready_tail_++ % ready_.size()] = context;
  group.waiting.clear();
}

int BlockRunner::next_context() {
  if (ready_head_ == ready_tail_) {
    if (unstarted_ < running_->launch.threads) return idle_fiber();
    if (block_.live == 0) return 0;
    // A real device would hang. Let everyone go on, so that the launch can end in an error.
    running_->fault = "the threads of a block wait for each other at different places";
    release(block_);
    for (Group& wave : waves_) release(wave);
  }
  return ready_[ready_head_++ % ready_.size()];
}

int BlockRunner::idle_fiber() {
  const int context = idle_.back();
  idle_.pop_back();
  return context;
}

void BlockRunner::add_fiber() {
  contexts_.emplace_back(std::allocator_arg, Stack(contexts_.size()),
                         [this](boost::context::fiber&& from) -> boost::context::fiber {
                           contexts_[previous_] = std::move(from);
                           for (;;) {
                             run_threads();
                             const int next = next_context();
                             idle_.push_back(context_);
                             switch_to(next);
                           }
                         });
  idle_.push_back(static_cast<int>(contexts_.size()) - 1);
}

void BlockRunner::switch_to(int context) {
  if (context == context_) return;
  previous_ = std::exchange(context_, context);
  boost::context::fiber from = std::move(contexts_[context]).resume();
  contexts_[previous_] = std::move(from);
}

}  // namespace opcheck::emu
