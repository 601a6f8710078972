#include "ops/shared/row_sort.hpp"

#include "ops/shared/row_sort.cuh"

namespace opcheck {
namespace {

/// Rows are sorted this many elements at a time, since each takes 32 bytes of scratch.
constexpr int64_t kBatch = 1 << 19;

int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

k::Keyed<k::i64> keyed_scratch(Plan& plan, int64_t count) {
  return {static_cast<k::u64*>(plan.scratch(DType::Int64, {count}).base),
          static_cast<k::i64*>(plan.scratch(DType::Int64, {count}).base)};
}

}  // namespace

void sort_rows(Plan& plan, const RowSort& job) {
  if (job.indices.count() == 0) return;
  const int64_t length = job.length;
  const int64_t all_rows = job.source.count() / length;
  const int64_t batch = std::clamp<int64_t>(kBatch / length, 1, all_rows);
  const int64_t tile = std::min<int64_t>(length, k::kSortTile);
  const auto lanes = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(parts_of(tile, k::kSortEach))));
  k::Keyed<k::i64> sorted = keyed_scratch(plan, batch * length);
  k::Keyed<k::i64> spare = length > tile ? keyed_scratch(plan, batch * length) : sorted;
  for (int64_t first = 0; first < all_rows; first += batch) {
    const int64_t rows = std::min(batch, all_rows - first);
    const k::Rows tiles{rows * parts_of(length, tile), tile, lanes};
    plan.launch(k::sort_tiles, grid_for(tiles), {sorted, job.source, first, length, tiles, job.descending});
    for (int64_t width = tile; width < length; width *= 2) {
      plan.launch(k::sort_merge, grid_for(rows * parts_of(length, k::kMergeEach)),
                  {spare, sorted, rows, length, width});
      std::swap(sorted, spare);
    }
    plan.launch(k::sort_emit, grid_for(rows * job.keep),
                {job.values, job.indices, job.source, sorted.columns, first, rows, length, job.keep});
  }
}

}  // namespace opcheck
