#include "backends/emu/memory.hpp"

#include <cstdlib>
#include <utility>

namespace opcheck::emu {
namespace {

struct Written {
  size_t first;
  size_t last;
};

std::optional<Written> written_part(const std::byte* now, const Bytes& before) {
  const auto first = std::mismatch(before.begin(), before.end(), now).first;
  if (first == before.end()) return std::nullopt;
  size_t last = before.size() - 1;
  while (before[last] == now[last]) --last;
  return Written{static_cast<size_t>(first - before.begin()), last};
}

}  // namespace

Memory::~Memory() {
  for (const auto& allocation : sizes_) std::free(allocation.first);
  std::free(spare_.first);
}

void* Memory::allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = spare_.second == bytes ? std::exchange(spare_, {}).first : nullptr;
  if (memory == nullptr && posix_memalign(&memory, huge ? kHugePage : 256, std::max<int64_t>(bytes, 1)) != 0)
    return nullptr;
  prefer_huge_pages(memory, bytes);
  sizes_[static_cast<std::byte*>(memory)] = bytes;
  return memory;
}

bool Memory::release(void* memory) {
  const auto allocation = sizes_.extract(static_cast<std::byte*>(memory));
  if (!allocation) return false;
  // The allocator would hand a block of this size back to the system, and a case's next route asks for it again.
  const bool keep = allocation.mapped() >= (16 << 20) && allocation.mapped() < (64 << 20);
  std::free(keep ? std::exchange(spare_, {memory, allocation.mapped()}).first : memory);
  return true;
}

bool Memory::holds(const void* start, int64_t bytes) const {
  auto* first = static_cast<std::byte*>(const_cast<void*>(start));
  auto after = sizes_.upper_bound(first);
  if (after == sizes_.begin()) return false;
  --after;
  return bytes >= 0 && first - after->first + bytes <= after->second;
}

Memory::Snapshot Memory::snapshot(const void* except) const {
  Snapshot contents;
  for (const auto& [start, size] : sizes_) {
    if (start != except) contents.emplace(start, Bytes(start, start + size));
  }
  return contents;
}

Memory::Snapshot Memory::far_ends() const {
  Snapshot contents;
  for (const auto& [start, size] : sizes_) {
    const int64_t first = std::max(int64_t{1} << 32, size - 4096);
    if (first < size) contents.emplace(start + first, Bytes(start + first, start + size));
  }
  return contents;
}

void Memory::damage(Fault fault, const Snapshot& before) {
  for (const auto& [now, old] : before) {
    const std::optional<Written> written = written_part(now, old);
    if (!written) {
      if (fault == Fault::ClobberInput && !old.empty()) now[old.size() / 2] ^= std::byte{0x01};
    } else if (fault == Fault::StaleOutput) {
      std::copy(old.begin(), old.end(), now);
    } else if (fault == Fault::Overrun) {
      std::fill(now + written->last + 1, now + std::min(written->last + 9, old.size()), std::byte{0x11});
    } else if (fault == Fault::BitFlip || fault == Fault::Intermittent || fault == Fault::FarBitFlip) {
      now[written->last] ^= std::byte{0x10};  // the top byte of the last element, where no limit hides it
    }
  }
}

}  // namespace opcheck::emu
