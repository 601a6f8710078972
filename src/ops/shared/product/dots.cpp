#include "ops/shared/product/dots.hpp"

#include "ops/engine/checks.hpp"
#include "support/random.hpp"

#include <utility>

namespace opcheck {
namespace {

constexpr int64_t kPage = 64;  // elements
constexpr int64_t kSlots = 4096;
constexpr int64_t kLanes = 8;
constexpr int64_t kLongestUnsplit = 64;  // terms; no library stores parts of so short a dot product

using Pair = double __attribute__((vector_size(16)));
using Bits = int64_t __attribute__((vector_size(16)));

/// Adds up the products and their magnitudes. Products of float32 or narrower factors are exact in double.
void accumulate(const Line& a, const Line& b, double& sum, double& size) {
  Pair sums[kLanes / 2] = {};
  Pair sizes[kLanes / 2] = {};
  for (int64_t i = 0; i < a.length; i += kLanes) {
#pragma GCC unroll 4
    for (int64_t lane = 0; lane < kLanes / 2; ++lane) {
      Pair x;
      Pair y;
      std::memcpy(&x, a.values + i + 2 * lane, sizeof x);
      std::memcpy(&y, b.values + i + 2 * lane, sizeof y);
      const Pair product = x * y;
      sums[lane] += product;
      sizes[lane] += std::bit_cast<Pair>(std::bit_cast<Bits>(product) & std::numeric_limits<int64_t>::max());
    }
  }
  const Pair all_sums = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  const Pair all_sizes = (sizes[0] + sizes[1]) + (sizes[2] + sizes[3]);
  sum = all_sums[0] + all_sums[1];
  size = all_sizes[0] + all_sizes[1];
}

void accumulate(const Line& a, const Line& b, long double& sum, long double& size) {
  long double running_sum = 0;
  long double running_size = 0;
  for (int64_t i = 0; i < a.length; ++i) {
    const long double product = static_cast<long double>(a.values[i]) * b.values[i];
    running_sum += product;
    running_size += std::abs(product);
  }
  sum = running_sum;
  size = running_size;
}

/// How far TF32 moves a dot product. Units truncate the factors or round them, and both are tried. Six deviations of
/// such errors leave room for a library that shortens only some factors, or breaks ties another way.
double tf32_error(const Line& a, const Line& b) {
  constexpr int64_t kLastBit = int64_t{1} << 42;  // the tenth of a double's fraction
  const auto cut = [](Pair x, int64_t carry) {
    return std::bit_cast<Pair>((std::bit_cast<Bits>(x) + carry) & -kLastBit);
  };
  Pair truncating = {};
  Pair rounding = {};
  Pair squares = {};
  for (int64_t i = 0; i < a.length; i += 2) {
    const Pair x = {a.values[i], a.values[i + 1]};
    const Pair y = {b.values[i], b.values[i + 1]};
    const Pair product = x * y;
    truncating += cut(x, 0) * cut(y, 0) - product;
    rounding += cut(x, kLastBit / 2) * cut(y, kLastBit / 2) - product;
    squares += product * product;
  }
  return std::max(std::abs(truncating[0] + truncating[1]), std::abs(rounding[0] + rounding[1])) +
         0x1p-9 * std::sqrt(squares[0] + squares[1]);
}

/// False for NaN. From 2^52 on the answer does not matter, since such a term leaves no room for an exact sum.
bool is_whole(double magnitude) { return (magnitude + 0x1p52) - 0x1p52 == magnitude; }

template <class R>
bool is_exact_integer(const Ball<R>& x) {
  const auto narrow = static_cast<double>(x.mid);
  return x.radius == 0 && narrow == x.mid && is_whole(std::abs(narrow));
}

}  // namespace

Reader::Reader(const Tensor& tensor)
    : tensor_(tensor), dtype_(tensor.dtype()), data_(tensor.data() == nullptr ? nullptr : tensor.data()->data()) {}

double Reader::generated(int64_t index) {
  if (pages_.empty()) {
    pages_.assign(kSlots, -1);
    slots_.resize(kSlots * kPage * size_of(dtype_));
  }
  const int64_t page = index / kPage;
  const auto slot = static_cast<int64_t>(to_below(random_bits(0, page), kSlots));  // hashed: strides are regular
  std::byte* elements = slots_.data() + slot * kPage * size_of(dtype_);
  if (pages_[slot] != page) {
    tensor_.read(page * kPage, std::min(kPage, tensor_.count() - page * kPage), elements);
    pages_[slot] = page;
  }
  return load_real(dtype_, elements, index % kPage);
}

// An odd number of cache lines from one line to the next spreads a block over the cache's sets.
Lines::Lines(int64_t length, const Arithmetic& arithmetic)
    : arithmetic_(arithmetic), length_(length), pitch_((((length + kLanes - 1) / kLanes) | 1) * kLanes) {}

void Lines::load(int64_t count, const std::function<void()>& fill) {
  values_.resize(count * pitch_);
  lines_.resize(count);
  fill();
  for (int64_t line = 0; line < count; ++line) lines_[line] = summary(values(line));
}

void Lines::gather(Reader& source, int64_t start, int64_t line_stride, int64_t term_stride) {
  // A few terms of every line at a time suits a source of either orientation.
  for (int64_t first = 0; first < length_; first += kLanes) {
    const int64_t last = std::min(length_, first + kLanes);
    for (int64_t line = 0; line < count(); ++line) {
      double* target = values(line);
      for (int64_t i = first; i < last; ++i) target[i] = source[start + line * line_stride + i * term_stride];
    }
  }
}

Line Lines::summary(const double* values) const {
  Line line{values, length_};
  double squares = 0;
  int64_t fractions = 0;
  for (int64_t i = 0; i < length_; ++i) {
    const double magnitude = std::abs(values[i]);
    line.nonzero += static_cast<int64_t>(std::bit_cast<uint64_t>(magnitude) != 0);
    line.largest = std::max(line.largest, magnitude);
    squares += magnitude * magnitude;
    fractions += static_cast<int64_t>(!is_whole(magnitude));
  }
  line.norm = std::sqrt(squares);
  // TF32 keeps 11 bits: all of an integer up to 2048, and perhaps none of a denormal.
  const bool shortened = arithmetic_.product_error > 0;
  line.whole = fractions == 0 && (!shortened || line.largest <= 2048);
  const double flush_below = shortened ? info(DType::Float32).min_normal : arithmetic_.flush_below;
  for (int64_t i = 0; flush_below > 0 && i < length_; ++i) {
    if (std::abs(values[i]) < flush_below) line.flushable += std::abs(values[i]);
  }
  return line;
}

// Each product is rounded once, may underflow, and may come from shortened or flushed factors.
template <class R>
Dot<R>::Dot(const Line& a, const Line& b, const Arithmetic& arithmetic)
    : arithmetic_(arithmetic),
      partials_(arithmetic),
      largest_factor_(std::max(a.largest, b.largest)),
      length_(a.length),
      terms_(std::min(a.nonzero, b.nonzero)),
      whole_(a.whole && b.whole) {
  accumulate(a, b, mid_, size_);
  if (size_ == 0) {
    terms_ = 0;
    whole_ = true;
    return;
  }
  R flushed = 0;
  if (a.flushable > 0) flushed += R(a.flushable) * b.largest;
  if (b.flushable > 0) flushed += R(b.flushable) * a.largest;
  open_ = std::isinf(flushed) && !std::isnan(mid_);  // an infinity times a denormal that may be zero
  if (Partials::matter_in(arithmetic)) partials_.add_products(a.values, b.values, length_);
  R shortened = size_ * arithmetic.product_error;
  if (arithmetic.product_error > 0 && std::isfinite(size_)) {
    unscaled_ = std::max<R>(shortened - tf32_error(a, b), 0);
    shortened -= unscaled_;
  }
  R rounding = rounded_size() * arithmetic.u;
  // An accumulator of the half type counts for itself what small terms lose.
  if (is_half(arithmetic.compute)) {
    rounding = std::min<R>(rounding, partials_.most_lost() * (arithmetic.half_sums == HalfSums::No ? 1 : arithmetic.u));
  }
  const auto product = [&](int64_t i) { return a.values[i] * b.values[i]; };
  const R underflow =
      flushes_sums(arithmetic) ? lost_to_flushing(arithmetic, length_, product) : R(terms_) * arithmetic.tiny;
  inherited_ = rounding + shortened + underflow + flushed;
}

// One rounding of each term errs by at most u of the magnitudes. In a half type that would say nothing of a long sum,
// and the errors do cancel as the terms do: they stay below u of four typical partial sums, which is ten deviations.
template <class R>
R Dot<R>::rounded_size() const {
  return is_half(arithmetic_.compute) ? std::min<R>(size_, 4 * partials_.typical()) : size_;
}

// RDNA 3's half-type dot instructions are not exact even on integers: 1 * 1 - 1 * 1 gives -2^-24. This is what AMD
// allows them (https://github.com/ROCm/rocm-systems/issues/12056). Our own kernels do not use them.
template <class R>
R Dot<R>::instruction_error() const {
  if (!arithmetic_.library || !is_half(arithmetic_.data)) return 0;
  const int64_t blocks = (length_ + 15) / 16;
  return R(48 * blocks + 10) * R(0x1p-24) * size_;
}

// Scaling a factor, a partial sum or the total costs each term one more rounding. Where a scaled factor underflows,
// the other factor magnifies the loss. No healthy implementation holds the unscaled sum in a half type.
template <class R>
void Dot<R>::scale(const Ball<R>& factor) {
  if (factor.mid == 1 && factor.radius == 0) return;
  open_ = open_ || factor.is_open() || std::isinf(factor.mid);
  whole_ = whole_ && is_exact_integer(factor);
  if (!is_half(arithmetic_.compute)) mid_ = partials_.overflowed(factor.exact(mid_)).mid;
  inherited_ = factor.magnitude() * (inherited_ + std::exchange(unscaled_, 0) + rounded_size() * arithmetic_.u) +
               rounded_size() * factor.radius + R(terms_) * arithmetic_.tiny * std::max(1.0, largest_factor_);
  mid_ *= factor.mid;
  size_ *= std::abs(factor.mid);
  if (Partials::matter_in(arithmetic_)) partials_.scale(static_cast<double>(factor.mid));
}

template <class R>
void Dot<R>::add(const Ball<R>& term) {
  if (term.mid == 0 && term.radius == 0) return;
  // In half intermediates, the product is rounded before the term joins it.
  if (is_half(arithmetic_.compute)) inherited_ += (std::abs(mid_) + inherited_) * arithmetic_.u + arithmetic_.tiny;
  open_ = open_ || term.is_open();
  whole_ = whole_ && is_exact_integer(term);
  mid_ += term.mid;
  size_ += std::abs(term.mid);
  inherited_ += term.radius;
  ++terms_;
  if (Partials::matter_in(arithmetic_)) partials_.add(static_cast<double>(term.mid));
}

// No partial sum is larger than the sum of all terms of one sign, which is (size + |sum|) / 2.
template <class R>
bool Dot<R>::is_exact() const {
  return whole_ && (size_ + std::abs(mid_)) * unit_roundoff(arithmetic_.compute) <= 2;
}

// As in Sum: each of n additions errs by at most 2u of a partial sum, which is at most the sum of the magnitudes.
template <class R>
Ball<R> Dot<R>::value() const {
  const Ball<R> zero{0, 0, &arithmetic_};
  const auto parts = length_ > kLongestUnsplit ? Partials::Parts::Any : Partials::Parts::Leading;
  if (!std::isfinite(mid_)) return partials_.overflowed(zero.finish(mid_, 0, open_), parts);
  if (is_exact()) return zero.finish(mid_, std::min<R>(instruction_error(), kRoundsRight), open_);
  const R steps = terms_ <= 1 ? 0 : R(terms_);
  R own = steps * 2 * arithmetic_.sum_u * (size_ + inherited_);
  if (arithmetic_.half_sums != HalfSums::No) {
    own = std::min<R>(own, partials_.half_sum_error(arithmetic_, terms_, static_cast<double>(inherited_)));
  }
  const R radius =
      inherited_ + std::max(own, instruction_error()) + (flushes_sums(arithmetic_) ? 1 : steps) * arithmetic_.tiny;
  return partials_.overflowed(
      is_half(arithmetic_.compute) ? zero.rounded(mid_, radius, open_) : zero.finish(mid_, radius, open_), parts);
}

template class Dot<double>;
template class Dot<long double>;

void for_each_dot(const k::ProductSize& size, int64_t begin, int64_t end, const Arithmetic& arithmetic,
                  const Unpack& unpack_rows, const Unpack& unpack_columns, const VisitDot& visit) {
  // A block of rows takes up to 16 MiB, and streams past a block of columns of up to 512 KiB.
  const int64_t most_rows = std::clamp<int64_t>((1 << 21) / (size.k + 1), 1, 1024);
  const int64_t most_columns = std::clamp<int64_t>((1 << 16) / (size.k + 1), 1, 256);
  Lines rows(size.k, arithmetic);
  Lines columns(size.k, arithmetic);
  const int64_t last_line = (end - 1) / size.n;
  for (int64_t line = begin / size.n; line <= last_line; line += rows.count()) {
    const int64_t batch = line / size.m;
    const int64_t top = line % size.m;
    rows.load(std::min({most_rows, size.m - top, last_line + 1 - line}), [&] { unpack_rows(batch, top, rows); });
    const int64_t corner = line * size.n;
    const int64_t first_column = rows.count() == 1 ? std::max<int64_t>(begin - corner, 0) : 0;
    const int64_t end_column = std::min(size.n, end - corner);
    for (int64_t first = first_column; first < end_column; first += most_columns) {
      columns.load(std::min(most_columns, end_column - first), [&] { unpack_columns(batch, first, columns); });
      for (int64_t i = 0; i < rows.count(); ++i) {
        for (int64_t j = 0; j < columns.count(); ++j) {
          const int64_t index = corner + i * size.n + first + j;
          if (index >= begin && index < end) visit(index, rows[i], columns[j]);
        }
      }
    }
  }
}

int64_t product_grain(const k::ProductSize& size) {
  constexpr int64_t kLargest = 1 << 19;  // elements; their expected values take 12 MiB
  if (size.n == 0 || size.n > kLargest) return kLargest / 8;
  return size.n * std::max<int64_t>(std::min({size.m, size.k, kLargest / size.n, int64_t{128}}), 1);
}

double multiply_adds(const k::ProductSize& size) { return times(size.batch, size.m) * times(size.n, size.k); }

void require_feasible(const k::ProductSize& size) {
  if (multiply_adds(size) == 0) return;
  require_in_catalogue(size.k <= (1 << 26), "each element sums {} products; the limit is 2^26", size.k);
}

}  // namespace opcheck
