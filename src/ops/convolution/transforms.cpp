#include "ops/convolution/transforms.hpp"

namespace opcheck {
namespace {

using Dimension = Convolution::Dimension;

bool is_dense(const Convolution& c, int64_t widest_stride) {
  return std::all_of(c.dimensions.begin(), c.dimensions.end(),
                     [&](const Dimension& dim) { return dim.dilation == 1 && dim.stride <= widest_stride; });
}

/// The least accurate Winograd algorithm that a library has for a call.
struct Tiles {
  double u;         // of the type that holds the transforms
  double error;     // the allowance, in u of a typical output
  double growth;    // of the largest transformed input over the largest input
  double denormal;  // a weight of this size loses as much to underflow as to rounding
  double on_whole;  // the allowance on a sum of small integers
};

// The transformed input, filter and product are each rounded, by a deviation of 0.42 u. On random data F(2,3) enlarges
// that by 1.3 a dimension, and F(4,3) by 1.7 to 5.6, the most in a tile's last place. Seven deviations are allowed.
// - cuDNN has large tiles for filters of 3 and 5, in float16 and TF32. bfloat16 would keep no digit.
// - MIOpen cuts any filter into small tiles, and may add up the channels in float16, 16 at a time.
std::optional<Tiles> tiles_of(const Convolution& c, DType dtype) {
  if (c.dimensions[0].kernel > 1 || !is_dense(c, 2)) return std::nullopt;
  const double u = unit_roundoff(dtype == DType::Float32 ? DType::Float16 : dtype);
  const double min_normal = info(dtype).min_normal;
  const double sums = dtype == DType::Float16 ? 0.75 * std::sqrt(static_cast<double>(c.channels)) : 0;
  const auto large = [&](size_t d) { return c.dimensions.at(d).kernel == 3 || c.dimensions.at(d).kernel == 5; };
  if (dtype != DType::BFloat16 && is_dense(c, 1)) {
    if (large(1) && large(2)) return Tiles{u, std::max(157.0, sums), 100, 16 * min_normal, 0.9};
    if (c.taps <= 5 && (large(1) || large(2))) return Tiles{u, 28 + sums, 1, 4 * min_normal, kRoundsRight};
  }
  if (dtype == DType::Float32) return std::nullopt;
  return Tiles{u, 12 + sums, 4, min_normal, kRoundsRight};
}

struct Span {
  int64_t first;
  int64_t end;
};

/// The input positions that can share a tile with the outputs from `first` to `last`.
Span tile_span(const Dimension& dim, bool transposed, int64_t first, int64_t last) {
  constexpr int64_t kReach = 3;  // outputs
  Span span{(first - kReach) * dim.stride - dim.padding, (last + kReach) * dim.stride - dim.padding + dim.kernel};
  if (transposed) {
    span = {(first + dim.padding - dim.kernel) / dim.stride - kReach, (last + dim.padding) / dim.stride + kReach + 1};
  }
  return {std::clamp<int64_t>(span.first, 0, dim.input), std::clamp<int64_t>(span.end, 0, dim.input)};
}

/// What one filter meets at one position of its input.
struct Pixel {
  double energy = 0;   // the square of a typical output, were the whole patch like this
  double largest = 0;  // magnitude
};

/// The pixels of one filter and image, around the outputs from `first` to `last` of their plane.
class Surroundings {
 public:
  Surroundings(const Convolution& c, int64_t first, int64_t last) : c_(c), width_(c.dimensions[2].output) {
    const bool one_row = first / width_ == last / width_;
    rows_ = tile_span(c.dimensions[1], c.transposed, first / width_ % height(), last / width_ % height());
    columns_ =
        tile_span(c.dimensions[2], c.transposed, one_row ? first % width_ : 0, one_row ? last % width_ : width_ - 1);
    pixels_.resize((rows_.end - rows_.first) * (columns_.end - columns_.first));
  }

  /// Adds the channel that begins at `start`, whose weights have this sum of squares.
  void add(Reader& input, int64_t start, double squares, double min_normal) {
    auto pixel = pixels_.begin();
    for (int64_t y = rows_.first; y < rows_.end; ++y) {
      for (int64_t x = columns_.first; x < columns_.end; ++x, ++pixel) {
        const double value = std::abs(input[start + y * c_.dimensions[2].input + x]);
        if (!std::isfinite(value)) continue;  // which Mode::TransformSpread deals with
        pixel->energy += squares * (value * value + min_normal * min_normal);
        pixel->largest = std::max(pixel->largest, value);
      }
    }
  }

  /// The largest of each in any tile that holds the output `place`.
  Pixel around(int64_t place) const {
    const int64_t row = place / width_ % height();
    const Span ys = tile_span(c_.dimensions[1], c_.transposed, row, row);
    const Span xs = tile_span(c_.dimensions[2], c_.transposed, place % width_, place % width_);
    Pixel most;
    for (int64_t y = ys.first; y < ys.end; ++y) {
      for (int64_t x = xs.first; x < xs.end; ++x) {
        const Pixel& pixel = pixels_[(y - rows_.first) * (columns_.end - columns_.first) + x - columns_.first];
        most = {std::max(most.energy, pixel.energy), std::max(most.largest, pixel.largest)};
      }
    }
    return most;
  }

 private:
  int64_t height() const { return c_.dimensions[1].output; }

  const Convolution& c_;
  int64_t width_;
  Span rows_{};
  Span columns_{};
  std::vector<Pixel> pixels_;
};

}  // namespace

Transforms::Transforms(const Convolution& c, const Args& args, const Arithmetic& arithmetic)
    : c_(c), input_(args.tensor("input")), weight_(args.tensor("weight")), arithmetic_(arithmetic) {
  if (possible()) level_ = level_of(0, input_.count(), true);
}

Transforms::Level Transforms::level_of(int64_t first, int64_t count, bool sampled) const {
  const int64_t step = sampled ? (count / 16384) | 1 : 1;
  Level level;
  for (int64_t i = first; i < first + count; i += step) {
    const double size = std::abs(input_.real(i));
    level.finite = level.finite && std::isfinite(size);
    if (std::isfinite(size)) level.largest = std::max(level.largest, size);
  }
  return level;
}

// The error goes with the size of a typical output: the filter's norm times the input's level. NNPACK errs by some tens
// of u of that, and larger tiles err more. A sample gives the level, so only the mode notices one outlier in an image.
Transforms::Effect Transforms::in_full_precision(int64_t index, const Line& filter, const Line& patch) {
  const bool spreads = arithmetic_.transform_spread && is_dense(c_, 2);
  if (const int64_t image = index / c_.size.n / c_.size.m / c_.groups; spreads && image != image_) {
    const int64_t count = c_.groups * c_.channels * c_.plane();
    level_ = level_of(image * count, count,
                      input_.data() == nullptr && input_.fill() != nullptr);  // a fill is the same all over
    image_ = image;
  }
  const DType wide = accumulator_of(arithmetic_.data);
  const double scale = filter.norm * std::max(level_.largest, patch.largest);
  const double error =
      std::isfinite(scale) ? shared::kTransformError * (unit_roundoff(wide) * scale + ulp(wide, 0)) : 0;
  if (!spreads) return {error};
  // An FFT adds up the image and the filter, and its inverse adds up their products before it divides.
  const double peak =
      std::max(level_.largest, scale * std::sqrt(static_cast<double>(c_.size.k))) * times(c_.plane(), c_.plane());
  const bool overflows = !is_half(arithmetic_.data) && is_dense(c_, 1) && peak > info(wide).max;
  return {error, overflows || !level_.finite || !filter.is_finite()};
}

void Transforms::in_narrow_winograd(int64_t begin, int64_t end, const std::vector<bool>& exact,
                                    const std::function<void(int64_t, const Effect&)>& visit) const {
  // Up to this allowance, a whole number is so many deviations that a lost term can still be told from rounding.
  constexpr double kTellsWhole = 1.8;
  const std::optional<Tiles> tiles = tiles_of(c_, arithmetic_.data);
  if (!tiles) return;
  const DTypeInfo& range = info(arithmetic_.data);
  Reader input(input_);
  Reader weight(weight_);
  const int64_t area = c_.dimensions[1].output * c_.dimensions[2].output;
  for (int64_t index = begin; index < end;) {
    const int64_t stop = std::min(end, (index / area + 1) * area);
    const int64_t batch = index / c_.size.n / c_.size.m;
    const Dimension& depth = c_.dimensions[0];  // a filter that is flat in it works on one slice at a time
    const int64_t slice = source_of(depth, c_.transposed, index % c_.size.n / area, 0);
    Surroundings pixels(c_, index % area, (stop - 1) % area);
    for (int64_t channel = 0; slice >= 0 && channel < c_.channels; ++channel) {
      const int64_t taps = c_.first_tap(batch, index / c_.size.n % c_.size.m, channel);
      double squares = 0;
      for (int64_t i = taps; i < taps + c_.taps; ++i) squares += std::pow(std::abs(weight[i]) + tiles->denormal, 2);
      pixels.add(input, ((batch * c_.channels + channel) * depth.input + slice) * (c_.plane() / depth.input), squares,
                 range.min_normal);
    }
    for (; index < stop; ++index) {
      const Pixel most = pixels.around(index % area);
      const double scale = std::sqrt(most.energy);
      const double error = tiles->error * tiles->u * (scale + 4 * range.min_normal);
      const bool whole = exact[index - begin] && error <= kTellsWhole;
      visit(index, {whole ? std::min(error, tiles->on_whole) : error,
                    tiles->growth * std::max(most.largest, scale) > range.max});
    }
  }
}

}  // namespace opcheck
