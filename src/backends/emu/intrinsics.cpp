// The emulated device's instructions: what kernel/host.hpp declares.
#include <atomic>
#include <bit>

#include "backends/emu/block.hpp"
#include "support/random.hpp"

namespace opcheck::k::host {
namespace {

using emu::BlockRunner;
using emu::Fault;

bool planted(Fault fault) { return BlockRunner::current().running().launch.fault == fault; }

bool atomic_is_lost() {
  return planted(Fault::LostAtomic) && random_bits(0, BlockRunner::current().running().atomics++) % 64 == 0;
}

template <class T>
T add(T* target, T value) {
  return std::atomic_ref(*target).fetch_add(atomic_is_lost() ? 0 : value, std::memory_order_relaxed);
}

template <class T>
T exchange_if(T* target, T expected, T value) {
  std::atomic_ref(*target).compare_exchange_strong(expected, atomic_is_lost() ? expected : value);
  return expected;
}

template <class T, class Bits>
T exponential(T x) {
  const T value = std::exp(x);
  if (!planted(Fault::SloppyExp) || !std::isfinite(value)) return value;
  constexpr Bits kDropped = (Bits{1} << (std::numeric_limits<T>::digits - 13)) - 1;
  return std::bit_cast<T>(std::bit_cast<Bits>(value) & ~kDropped);
}

}  // namespace

void barrier() { BlockRunner::current().barrier(); }
uint32_t shuffle_word(uint32_t value, int lane) { return BlockRunner::current().shuffle(value, lane); }
void fault(const char* message) { BlockRunner::current().running().fault = message; }
void print_number(int value) { std::printf("%d\n", value); }

uint32_t atomic_add(uint32_t* target, uint32_t value) { return add(target, value); }
u64 atomic_add(u64* target, u64 value) { return add(target, value); }
float atomic_add(float* target, float value) { return add(target, value); }
uint32_t atomic_cas(uint32_t* target, uint32_t expected, uint32_t value) {
  return exchange_if(target, expected, value);
}
u64 atomic_cas(u64* target, u64 expected, u64 value) { return exchange_if(target, expected, value); }

float exp(float x) { return exponential<float, uint32_t>(x); }
double exp(double x) { return exponential<double, uint64_t>(x); }

uint16_t float_to_half(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16U) & 0x8000U;
  const uint32_t bits = std::bit_cast<uint32_t>(value) & 0x7fffffffU;
  const uint32_t exponent = bits >> 23U;
  if (exponent >= 143) return static_cast<uint16_t>(sign | (bits > 0x7f800000U ? 0x7e00U : 0x7c00U));
  if (exponent < 102) return static_cast<uint16_t>(sign);
  const bool denormal = exponent < 113;
  const uint32_t wide = denormal ? (bits & 0x7fffffU) | 0x800000U : bits - (112U << 23U);
  const uint32_t dropped = denormal ? 126 - exponent : 13;
  // To nearest, ties to even. A carry moves into the exponent, and from the largest one on to infinity.
  return static_cast<uint16_t>(sign | (wide + (1U << (dropped - 1)) - 1 + ((wide >> dropped) & 1U)) >> dropped);
}

}  // namespace opcheck::k::host
