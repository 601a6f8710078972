// The device's sort, which sort, topk, randperm and multinomial share.
#pragma once

#include "ops/engine/plan.hpp"

namespace opcheck {

/// Every tensor has the sorted dimension last.
struct RowSort {
  DeviceTensor source;
  int64_t length;
  int64_t keep;  // how many of each row's first elements are written
  bool descending = false;
  DeviceTensor values = {};  // may be absent
  DeviceTensor indices;      // of an integer dtype
};

/// Stable, with NaN as the largest value.
void sort_rows(Plan& plan, const RowSort& job);

}  // namespace opcheck
