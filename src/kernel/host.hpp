// What a kernel needs when the host compiler builds it. The emulator implements the functions declared here.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernel/kernel.hpp"

namespace opcheck::k::host {

/// The emulated thread that is running on this host thread.
struct Position {
  int thread;
  int block_size;
  int wave_size;
  int64_t block;
  int64_t block_count;
  bool synchronising;  // a thread of the block has had to wait for others
};
inline constinit thread_local Position position{};

inline int thread_id() { return position.thread; }
inline int block_size() { return position.block_size; }
inline int wave_size() { return position.wave_size; }
inline int64_t block_id() { return position.block; }
inline int64_t block_count() { return position.block_count; }

/// Goes on to the block's next thread, for as long as none has had to wait.
inline bool next_thread() {
  if (position.synchronising || position.thread + 1 == position.block_size) return false;
  ++position.thread;
  return true;
}

void barrier();
uint32_t shuffle_word(uint32_t value, int lane);
uint32_t atomic_add(uint32_t* target, uint32_t value);
unsigned long long atomic_add(unsigned long long* target, unsigned long long value);
float atomic_add(float* target, float value);
uint32_t atomic_cas(uint32_t* target, uint32_t expected, uint32_t value);
unsigned long long atomic_cas(unsigned long long* target, unsigned long long expected, unsigned long long value);
float half_to_float(uint16_t bits);
uint16_t float_to_half(float value);
float exp(float x);
double exp(double x);
void print_number(int value);
/// Makes the launch end in an error. The thread itself runs on.
void fault(const char* message);

}  // namespace opcheck::k::host
