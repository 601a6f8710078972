#include "tensor/tensor.hpp"

#include <stdexcept>

#include "support/parallel.hpp"
#include "support/text.hpp"
#include "tensor/stored_values.hpp"
#include "tensor/widen.hpp"

namespace opcheck {
namespace {

template <class T>
void read_widened(const Tensor& tensor, int64_t begin, int64_t count, T* out) {
  const DType dtype = tensor.dtype();
  if (tensor.data() != nullptr) return widen(dtype, tensor.data()->data() + begin * size_of(dtype), count, out);
  constexpr int64_t kPiece = 2048;
  alignas(8) std::array<std::byte, kPiece * 8> piece;
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t length = std::min(kPiece, count - done);
    tensor.read(begin + done, length, piece.data());
    widen(dtype, piece.data(), length, out + done);
  }
}

/// Calls `visit(index, length, place)` for each part of the range that lies along the last dimension.
template <class Visit>
void for_each_run(const Layout& layout, int64_t begin, int64_t end, Visit visit) {
  const int64_t row = layout.shape.back();
  for (int64_t index = begin, length = 0; index < end; index += length) {
    length = std::min(row - index % row, end - index);
    visit(index, length, layout.locate(index));
  }
}

template <size_t kSize>
void copy_each(std::byte* target, int64_t target_stride, const std::byte* source, int64_t source_stride,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * target_stride * kSize, source + i * source_stride * kSize, kSize);
}

/// Strides are in elements of `size` bytes.
void copy_strided(int64_t size, std::byte* target, int64_t target_stride, const std::byte* source,
                  int64_t source_stride, int64_t count) {
  constexpr std::array kCopies{copy_each<1>, copy_each<2>, copy_each<4>, copy_each<8>, copy_each<16>};
  kCopies.at(std::countr_zero(static_cast<uint64_t>(size)))(target, target_stride, source, source_stride, count);
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, Fill fill)
    : dtype_(dtype),
      layout_(Layout::contiguous(std::move(shape))),
      count_(layout_.count()),
      fill_(std::make_shared<Fill>(std::move(fill))) {}

Tensor::Tensor(DType dtype, Shape shape, Bytes data)
    : dtype_(dtype),
      layout_(Layout::contiguous(std::move(shape))),
      count_(layout_.count()),
      data_(std::make_shared<Bytes>(std::move(data))) {
  if (static_cast<int64_t>(data_->size()) != count_ * size_of(dtype)) {
    throw std::invalid_argument(fmt::format("{} bytes are not a {}", data_->size(), describe()));
  }
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<const StoredValues> values)
    : dtype_(dtype),
      layout_(Layout::contiguous(std::move(shape))),
      count_(layout_.count()),
      stored_(std::move(values)) {
  if (stored_->place().size != count_ * size_of(dtype))
    throw std::invalid_argument(fmt::format("{} bytes are not a {}", stored_->place().size, describe()));
}

OPCHECK_DEFINE_COPYING(Tensor);

Tensor Tensor::of(DType dtype, Shape shape, const std::vector<Scalar>& values) {
  Bytes data(values.size() * size_of(dtype));
  for (size_t i = 0; i < values.size(); ++i) values[i].store(dtype, data.data(), static_cast<int64_t>(i));
  return {dtype, std::move(shape), std::move(data)};
}

std::string Tensor::describe() const { return fmt::format("{}{}", name_of(dtype_), shape()); }

Tensor Tensor::with_layout(Ints strides, int64_t offset) const {
  Tensor result = *this;
  result.layout_.strides = std::move(strides);
  result.layout_.offset = offset;
  if (fill_) result.data_.reset();
  return result;
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor result = *this;
  result.layout_ = Layout::contiguous(std::move(shape));
  if (fill_) result.data_.reset();
  return result;
}

Tensor Tensor::with_key(uint64_t key) const {
  Tensor result = *this;
  result.key_ = key;
  if (fill_) result.data_.reset();
  return result;
}

Tensor Tensor::materialized() const {
  if (data_) return *this;
  auto data = std::make_shared<Bytes>(count_ * size_of(dtype_));
  read(0, count_, data->data());
  Tensor result = *this;
  result.data_ = std::move(data);
  return result;
}

Tensor Tensor::parts() const {
  if (!is_complex(dtype_)) return *this;
  Shape pairs = shape();
  pairs.push_back(2);
  return {part_of(dtype_), std::move(pairs), *materialized().data_};
}

Tensor Tensor::converted(DType dtype) const {
  const Tensor whole = materialized();
  Bytes data(count_ * size_of(dtype));
  for (int64_t i = 0; i < count_; ++i) whole.at(i).store(dtype, data.data(), i);
  return {dtype, shape(), std::move(data)};
}

Scalar Tensor::at(int64_t index) const {
  if (data_) return Scalar::load(dtype_, data_->data(), index);
  ElementBytes element{};
  generate(index, 1, element.data());
  return Scalar::load(dtype_, element.data(), 0);
}

void Tensor::generate(int64_t begin, int64_t count, std::byte* out) const {
  if (stored_) return stored_->read(begin * size_of(dtype_), count * size_of(dtype_), out);
  if (!layout_.has_zero_stride()) return fill_->generate(dtype_, key_, begin, count, out);
  Layout first = Layout::contiguous(shape());
  for (int64_t d = 0; d < rank(); ++d) {
    if (layout_.strides[d] == 0) first.strides[d] = 0;
  }
  const int64_t size = size_of(dtype_);
  const bool repeats = first.strides.back() == 0;
  for_each_run(first, begin, begin + count, [&](int64_t index, int64_t length, int64_t place) {
    std::byte* run = out + (index - begin) * size;
    fill_->generate(dtype_, key_, place, repeats ? 1 : length, run);
    if (repeats) copy_strided(size, run + size, 1, run, 0, length - 1);
  });
}

void Tensor::read(int64_t begin, int64_t count, std::byte* out) const {
  const int64_t size = size_of(dtype_);
  if (data_) {
    std::copy_n(data_->data() + begin * size, count * size, out);
    return;
  }
  constexpr int64_t kTile = 1 << 15;
  if (count <= kTile) return generate(begin, count, out);
  parallel_for((count + kTile - 1) / kTile, [&](int64_t tile) {
    generate(begin + tile * kTile, std::min(kTile, count - tile * kTile), out + tile * kTile * size);
  });
}

void Tensor::widen(int64_t begin, int64_t count, double* out) const { read_widened(*this, begin, count, out); }
void Tensor::widen(int64_t begin, int64_t count, int64_t* out) const { read_widened(*this, begin, count, out); }

Bytes Tensor::storage(std::byte gap) const {
  const int64_t size = size_of(dtype_);
  Bytes image(layout_.span() * size, gap);
  if (layout_.is_dense()) {
    read(0, count_, image.data() + layout_.offset * size);
    return image;
  }
  constexpr int64_t kPiece = 1 << 20;
  const Layout places = layout_.coalesced();
  Bytes piece(std::min(count_, kPiece) * size);
  for (int64_t first = 0; first < count_; first += kPiece) {
    const int64_t end = std::min(first + kPiece, count_);
    read(first, end - first, piece.data());
    for_each_run(places, first, end, [&](int64_t index, int64_t length, int64_t place) {
      copy_strided(size, &image[place * size], places.strides.back(), &piece[(index - first) * size], 1, length);
    });
  }
  return image;
}

void Tensor::for_each_stored_piece(std::byte gap, const std::function<void(int64_t, const Bytes&)>& visit) const {
  if (layout_.span() == 0) return;
  if (!layout_.is_dense() || layout_.offset != 0) return visit(0, storage(gap));
  if (data_) return visit(0, *data_);
  constexpr int64_t kPiece = 1 << 23;
  Bytes piece;
  for (int64_t first = 0; first < count_; first += kPiece) {
    const int64_t count = std::min(kPiece, count_ - first);
    piece.resize(count * size_of(dtype_));
    read(first, count, piece.data());
    visit(first * size_of(dtype_), piece);
  }
}

}  // namespace opcheck
