// The limit of a sum in any order, and what the modes make of it.
#pragma once

#include "ops/engine/ball.hpp"

namespace opcheck {

/// The value of the last set bit of a finite number that is not zero.
double last_bit(double value);

/// How large the partial sums of some terms get. Only the modes need to know.
class Partials {
 public:
  /// Which terms may be in a partial sum that is stored in a half type.
  enum class Parts { Leading, Adjacent, Any };

  static bool matter_in(const Arithmetic& arithmetic) {
    return is_half(arithmetic.compute) || arithmetic.overflow_above != 0;
  }

  explicit Partials(const Arithmetic& arithmetic) : dtype_(arithmetic.compute) {}

  void add(double term);
  void add_products(const double* a, const double* b, int64_t count);
  void scale(double factor);
  /// The size to expect of the sum of some of the terms: that of the largest run of neighbours, or of a random choice.
  double typical() const { return std::max(highest_ - lowest_, std::sqrt(squares_)); }

  /// Where the large terms add up exactly in any order, rounding can only lose the small ones. Infinite otherwise.
  double most_lost() const;
  /// What an accumulator of the half type adds to the error of a sum of `terms`, whose own errors add up to
  /// `inherited`.
  double half_sum_error(const Arithmetic& arithmetic, int64_t terms, double inherited) const;
  /// `sum`, or what it becomes when its partial sums overflow.
  template <class R>
  Ball<R> overflowed(const Ball<R>& sum, Parts parts = Parts::Adjacent) const {
    if (sum.arithmetic->overflow_above == 0 || sum.is_open()) return sum;
    const double result = overflow(*sum.arithmetic, static_cast<double>(sum.radius), parts);
    return result == 0 ? sum : sum.exact(std::isfinite(sum.mid) ? result : sum.mid + result);
  }

 private:
  /// An infinity or NaN, or 0 if nothing overflows.
  double overflow(const Arithmetic& arithmetic, double error, Parts parts) const;

  /// The spacing of the values that the largest partial sum can have.
  double grid() const { return ulp(dtype_, std::max(positive_, negative_)); }

  DType dtype_;
  // Of the finite terms.
  double sum_ = 0;
  double highest_ = 0;  // that the sum has been
  double lowest_ = 0;
  double positive_ = 0;  // the sum of the magnitudes of each sign
  double negative_ = 0;
  double squares_ = 0;
  double small_ = 0;                                       // the sum of the magnitudes below the grid
  double unit_ = std::numeric_limits<double>::infinity();  // the largest power of two that divides all the others
};

/// A sum in any order, and so also a dot product, fused or not.
template <class R>
class Sum {
 public:
  explicit Sum(const Arithmetic* arithmetic)
      : arithmetic_(arithmetic), in_mode_(Partials::matter_in(*arithmetic)), partials_(*arithmetic) {}

  void add(const Ball<R>& term) {
    if (totals_.add(term.mid, term.radius) && in_mode_) partials_.add(static_cast<double>(term.mid));
  }

  /// The same for a run of terms, at twice the speed: a copy of the totals can stay in registers.
  void add(const R* mids, const R* radii, int64_t count) {
    Totals totals = totals_;
    for (int64_t i = 0; i < count; ++i) totals.add(mids[i], radii[i]);
    totals_ = totals;
    for (int64_t i = 0; in_mode_ && i < count; ++i) {
      if (mids[i] != 0 || radii[i] != 0) partials_.add(static_cast<double>(mids[i]));
    }
  }

  /// The sum so far. Integers whose magnitudes add up to no more than the accumulator holds are exact in any order.
  /// Otherwise each of n additions errs by at most 2u (matrix units truncate) of a partial sum, which is at most
  /// the sum of the magnitudes.
  Ball<R> value() const {
    const Arithmetic& arithmetic = *arithmetic_;
    const auto& [mid, size, inherited, terms, whole] = totals_;
    const Ball<R> zero{0, 0, arithmetic_};
    const bool open = inherited == Ball<R>::kAnything;
    const bool exact = terms <= 1 || (whole && inherited == 0 && size * arithmetic.sum_u <= 1);
    const R steps = exact ? 0 : static_cast<R>(terms);
    R own = steps * 2 * arithmetic.sum_u * (size + inherited);
    if (!in_mode_) return zero.finish(mid, inherited + own + steps * arithmetic.tiny, open);
    own = std::min<R>(own, partials_.half_sum_error(arithmetic, terms, static_cast<double>(inherited)));
    const R radius = inherited + own + steps * arithmetic.tiny;
    return partials_.overflowed(is_half(arithmetic.compute) ? zero.rounded(mid, radius, open)
                                                            : zero.finish(mid, radius, open));
  }

 private:
  struct Totals {
    R mid = 0;
    R size = 0;
    R inherited = 0;
    int64_t terms = 0;
    bool whole = true;

    /// False for an exact zero, which is no term.
    bool add(R term, R radius) {
      if (term == 0 && radius == 0) return false;
      mid += term;
      size += std::abs(term);
      inherited += radius;
      whole = whole && std::abs(term) < 0x1p53 && is_whole(static_cast<double>(term), term);
      ++terms;
      return true;
    }
  };

  static bool is_whole(double narrow, R value) { return static_cast<R>(static_cast<int64_t>(narrow)) == value; }

  const Arithmetic* arithmetic_;
  Totals totals_;
  bool in_mode_;
  Partials partials_;
};

}  // namespace opcheck
