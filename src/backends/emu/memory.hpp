// The emulated device's memory, and the faults that act on it.
#pragma once

#include <cstddef>
#include <map>

#include "backends/emu/faults.hpp"
#include "tensor/dtype.hpp"

namespace opcheck::emu {

class Memory {
 public:
  using Snapshot = std::map<std::byte*, Bytes>;

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Null when the host has no more.
  void* allocate(int64_t bytes);
  /// False if `memory` is no allocation.
  bool release(void* memory);
  /// Whether the range lies within one allocation.
  bool holds(const void* start, int64_t bytes) const;

  /// The contents of every allocation but the one at `except`.
  Snapshot snapshot(const void* except) const;
  /// The last few KiB of each allocation, as far as they lie more than 4 GiB into it.
  Snapshot far_ends() const;
  /// Plants a memory fault after a launch. What the kernel wrote is what differs from `before`.
  static void damage(Fault fault, const Snapshot& before);

 private:
  std::map<std::byte*, int64_t> sizes_;
  std::pair<void*, int64_t> spare_;  // a released block and its size
};

}  // namespace opcheck::emu
