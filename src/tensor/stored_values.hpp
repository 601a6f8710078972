// The values of a tensor that stay in its file, so that no process has to hold them all.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "support/files.hpp"

namespace opcheck {

class StoredValues {
 public:
  /// Enough for another process to find the same bytes.
  struct Place {
    std::string path;
    int64_t first = 0;
    int64_t size = 0;
  };

  /// Throws UsageError.
  explicit StoredValues(Place place);

  const Place& place() const { return place_; }
  /// `count` bytes, from the `first` of the values.
  void read(int64_t first, int64_t count, std::byte* out) const;
  /// Whether the file has been written, replaced or removed. The device and the reference may then have read different
  /// values.
  bool has_changed() const;

 private:
  using Stamp = std::array<int64_t, 4>;

  Place place_;
  Stamp stamp_;
  Descriptor file_;
  std::shared_ptr<const std::byte> mapped_;
};

}  // namespace opcheck
