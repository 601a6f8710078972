#include "ops/engine/plan.hpp"

#include "ops/engine/move.cuh"

namespace opcheck {

static_assert(k::kFloat16 == static_cast<int>(DType::Float16) && k::kFloat64 == static_cast<int>(DType::Float64) &&
              k::kUInt8 == static_cast<int>(DType::UInt8) && k::kBool == static_cast<int>(DType::Bool));
static_assert(std::is_same_v<k::i64, int64_t>);

DeviceTensor::operator k::View() const {
  const Layout flat = layout.coalesced();
  if (flat.rank() > kMaxRank) throw std::logic_error("a view has more dimensions than kernels take");
  k::View view{};
  view.data = base == nullptr ? nullptr : static_cast<std::byte*>(base) + flat.offset * size_of(dtype);
  view.dtype = static_cast<int>(dtype);
  view.rank = static_cast<int>(flat.rank());
  std::copy(flat.shape.begin(), flat.shape.end(), view.size);
  std::copy(flat.strides.begin(), flat.strides.end(), view.stride);
  return view;
}

Grid grid_for(int64_t count) {
  constexpr int64_t kEach = 4 * int64_t{k::kBlock};  // so that ordinary cases go round the grid-stride loop too
  return {std::clamp<int64_t>((count + kEach - 1) / kEach, 1, kMaxBlocks)};
}

k::Rows rows_for(int64_t count, int64_t length) {
  // Small cases spread a row thin, so that they too use shuffles, shared memory and barriers.
  const int64_t columns_each = count * length <= 4096 ? 2 : 32;
  const auto wanted = static_cast<uint64_t>(std::clamp<int64_t>(length / columns_each, 1, k::kBlock));
  return {count, length, static_cast<int>(std::bit_ceil(wanted))};
}

Grid grid_for(const k::Rows& rows) {
  const int64_t each = k::kBlock / rows.lanes;
  return {std::clamp<int64_t>((rows.count + each - 1) / each, 1, kMaxBlocks)};
}

void fill_on_device(Plan& plan, const DeviceTensor& target, const Scalar& value) {
  plan.launch(k::fill_elements, grid_for(target.count()), {target, target.count(), value.bits(target.dtype)});
}

void copy_on_device(Plan& plan, const DeviceTensor& target, const DeviceTensor& source) {
  plan.launch(k::copy_elements, grid_for(target.count()), {target, source, target.count()});
}

}  // namespace opcheck
