// What the shared triggers hand to an operator's recipe: a dtype, a shape and a kind of data to build one call from.
#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <initializer_list>

#include "support/random.hpp"
#include "tensor/args.hpp"

namespace opcheck {

enum class Data {
  Ordinary,
  Exact,    // small integers, whose sums are exact in any order and fit the dtype
  Special,  // NaN, infinities, signed zeros and denormals; the extremes of an integer dtype
  Tiny,     // near the bottom of the dtype's normal range
  Huge,     // near its top
  Offset,   // a small spread around a large mean, so that differences cancel
};

std::string_view name_of(Data data);

/// Gives the level of a recipe's factor, which has `count` of them.
using Planner = std::function<size_t(std::string_view factor, size_t count)>;

struct Draw {
  DType dtype;
  Shape shape;
  int64_t dim = -1;  // the dimension to work along; may be negative
  Data data = Data::Ordinary;
  bool contended = false;  // indices should pile up on few targets
  uint64_t variety = 0;    // decides what `pick` and `between` return
  int64_t other = 0;       // if not 0, a size that the shape leaves open: an attention's keys, a product's columns
  const Planner* planner = nullptr;  // of a covering array, which then decides in place of `variety`

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  /// The size of `dim`.
  int64_t length() const { return shape.empty() ? 1 : shape[dim < 0 ? dim + rank() : dim]; }
  /// The product of the other sizes.
  int64_t rows() const;

  /// A data operand of the drawn shape, or of another.
  Tensor values() const { return values(shape); }
  Tensor values(Shape of) const;
  /// The same, but ordinary data stays within [low, high].
  Tensor values_in(double low, double high, Shape of) const;
  /// int64 values in [0, bound).
  Tensor indices(Shape of, int64_t bound) const;
  Tensor mask(Shape of) const;

  /// Declares the factor `what` with its levels, and gives one of them: how a recipe varies its other arguments.
  /// Where chance decides, a level that is listed twice comes twice as often.
  template <class T>
  T pick(std::string_view what, std::initializer_list<T> choices) const {
    if (planner == nullptr) return Random(random_key(variety, what)).pick(choices);
    std::vector<T> levels;
    for (const T& choice : choices) {
      if constexpr (std::equality_comparable<T>) {
        if (std::find(levels.begin(), levels.end(), choice) != levels.end()) continue;
      }
      levels.push_back(choice);
    }
    return levels[(*planner)(what, levels.size())];
  }
  /// `other`, or else one of `choices`.
  int64_t pick_other(std::string_view what, std::initializer_list<int64_t> choices) const {
    return other != 0 ? other : pick(what, choices);
  }
  /// A factor too. The levels of a long range are its two ends and what lies between them.
  int64_t between(std::string_view what, int64_t low, int64_t high) const;
};

/// How an operator builds calls. The built-in triggers and `opcheck fuzz` both go through it.
struct Recipe {
  enum class Geometry {
    Elements,  // only the number of elements matters
    Rows,      // the operator works along `Draw::dim`
    Own,       // the operator's `cases` list its shapes; the triggers add only layouts, empties and kinds of data
  };

  Geometry geometry = Geometry::Elements;
  /// The kinds of data to try besides the ordinary. A summing operator lists Exact, and gets it at every size.
  std::vector<Data> data = {Data::Special};
  /// It takes indices, and gets contended ones too.
  bool indexed = false;
  /// Nothing where the draw makes no sense for the operator. Arguments that the operator refuses are allowed for
  /// empty and 0-d draws only, and become cases that expect the refusal.
  std::function<std::optional<Args>(const Draw&)> make;
};

}  // namespace opcheck
