// A tensor on the host: an operand of a case, or an output that came back.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "support/out_of_line.hpp"
#include "tensor/fill.hpp"
#include "tensor/layout.hpp"

namespace opcheck {

class StoredValues;

/// Elements are read by their row-major index. The layout only says how they are to lie in device memory.
/// A tensor holds its data, generates it on demand or reads it from its file, and is cheap to copy in any case.
class Tensor {
 public:
  Tensor() : Tensor(DType::Float32, {}, Fill::constant(0)) {}
  Tensor(DType dtype, Shape shape, Fill fill);
  Tensor(DType dtype, Shape shape, Bytes data);
  Tensor(DType dtype, Shape shape, std::shared_ptr<const StoredValues> values);
  OPCHECK_DECLARE_COPYING(Tensor);
  static Tensor of(DType dtype, Shape shape, const std::vector<Scalar>& values);

  DType dtype() const { return dtype_; }
  const Layout& layout() const { return layout_; }
  const Shape& shape() const { return layout_.shape; }
  int64_t rank() const { return layout_.rank(); }
  int64_t count() const { return count_; }
  /// Negative `dim` counts from the end. Every dimension of a 0-d tensor has size 1.
  int64_t size(int64_t dim) const { return rank() == 0 ? 1 : shape()[dim < 0 ? dim + rank() : dim]; }
  /// Null when the data was given.
  const Fill* fill() const { return fill_.get(); }
  /// Null unless the data stays in a file.
  const StoredValues* stored() const { return stored_.get(); }
  /// Null while the data is generated or read on demand.
  const Bytes* data() const { return data_.get(); }
  /// "float32[2, 3]".
  std::string describe() const;

  /// A generated tensor repeats its first element along a stride of 0. Given data must already do so.
  Tensor with_layout(Ints strides, int64_t offset) const;
  /// Contiguous, with the same elements in the same order.
  Tensor reshaped(Shape shape) const;
  /// Draws from the stream `key`.
  Tensor with_key(uint64_t key) const;
  /// The same tensor, holding its data.
  Tensor materialized() const;

  /// A complex tensor as a real one with a further dimension of 2; any other as it is.
  Tensor parts() const;
  /// Contiguous, with each value rounded or wrapped to `dtype`.
  Tensor converted(DType dtype) const;

  double real(int64_t index) const { return data_ ? load_real(dtype_, data_->data(), index) : at(index).real(); }
  /// For integer and bool dtypes.
  int64_t integer(int64_t index) const {
    return data_ ? load_integer(dtype_, data_->data(), index) : at(index).integer();
  }
  Scalar at(int64_t index) const;
  /// Writes elements [begin, begin + count) to `out`.
  void read(int64_t begin, int64_t count, std::byte* out) const;
  /// The same as doubles or, for integer and bool dtypes, as int64.
  void widen(int64_t begin, int64_t count, double* out) const;
  void widen(int64_t begin, int64_t count, int64_t* out) const;
  /// The `layout().span()` elements of device memory, with `gap` in every byte that no element covers.
  Bytes storage(std::byte gap) const;
  /// The same in successive pieces, each with its first byte, so that a large dense tensor is never whole in memory.
  void for_each_stored_piece(std::byte gap, const std::function<void(int64_t, const Bytes&)>& visit) const;

 private:
  void generate(int64_t begin, int64_t count, std::byte* out) const;

  DType dtype_;
  Layout layout_;
  int64_t count_;
  uint64_t key_ = 0;
  std::shared_ptr<const Fill> fill_;
  std::shared_ptr<const StoredValues> stored_;
  std::shared_ptr<const Bytes> data_;
};

}  // namespace opcheck
