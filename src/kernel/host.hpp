// What a kernel needs when the host compiler builds it. The emulator implements the functions declared here.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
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
float exp(float x);
double exp(double x);
void print_number(int value);
/// Makes the launch end in an error. The thread itself runs on.
void fault(const char* message);

// Written apart from tensor/, whose conversions the references use: a mistake in one shows against the other.

inline float half_to_float(uint16_t bits) {
  static constexpr auto kScales = [] {
    std::array<float, 64> scales{};  // of the significand, by the sign and the exponent
    for (int i = 0; i < 32; ++i) {
      scales[i] = i < 2 ? 0x1p-24F : 2 * scales[i - 1];
      scales[32 + i] = -scales[i];
    }
    return scales;
  }();
  const uint32_t exponent = (bits >> 10U) & 31U;
  const uint32_t fraction = bits & 1023U;
  if (exponent == 31) return std::bit_cast<float>(uint32_t{bits & 0x8000U} << 16U | 0x7f800000U | fraction << 13U);
  return static_cast<float>(fraction | std::min(exponent, 1U) << 10U) * kScales[bits >> 10U];
}

uint16_t float_to_half(float value);

}  // namespace opcheck::k::host
