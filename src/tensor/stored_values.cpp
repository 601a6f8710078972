#include "tensor/stored_values.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "support/errors.hpp"

namespace opcheck {
namespace {

std::array<int64_t, 4> stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

StoredValues::StoredValues(Place place)
    : place_(std::move(place)),
      stamp_(stamp_of(place_.path)),
      file_(open(place_.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const auto length = static_cast<size_t>(place_.first + place_.size);
  void* memory = file_ ? mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file_.get(), 0) : MAP_FAILED;
  if (memory == MAP_FAILED) throw UsageError("cannot read it: " + error_text(errno));
  mapped_ = {static_cast<std::byte*>(memory), [length](std::byte* start) { munmap(start, length); }};
}

/// Scattered elements come from the mapping, at no call each. Runs are copied, which leaves no page with the process.
void StoredValues::read(int64_t first, int64_t count, std::byte* out) const {
  constexpr int64_t kShortestRun = 1024;
  first += place_.first;
  if (count < kShortestRun) {
    std::copy_n(mapped_.get() + first, count, out);
    return;
  }
  for (int64_t done = 0; done < count;) {
    const ssize_t got = pread(file_.get(), out + done, count - done, first + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) throw Skipped("a tensor's file could not be read to its end", Cause::Other);
    done += got;
  }
}

bool StoredValues::has_changed() const { return stamp_of(place_.path) != stamp_; }

}  // namespace opcheck
