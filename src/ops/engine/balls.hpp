// A row of balls, with the steps that long references spend their time in. Each step gives what ball.hpp's gives.
// Vector code takes the ordinary elements of float32 arithmetic, and leaves all others to ball.hpp itself.
#pragma once

#include "ops/engine/sum.hpp"
#include "tensor/tensor.hpp"

namespace opcheck {

namespace detail {

struct BallArrays {
  double* mid;
  double* radius;
  int64_t count;
  const Arithmetic& arithmetic;
};

// Each works in place up to the first vector with an element that is not ordinary, and returns how many it did.
int64_t subtract_ordinary(const BallArrays& balls, const Ball<double>& term);
int64_t divide_ordinary(const BallArrays& balls, const Ball<double>& divisor);
int64_t exp_ordinary(const BallArrays& balls);

}  // namespace detail

template <class R>
class Balls {
 public:
  Balls(int64_t count, const Arithmetic& arithmetic) : mid_(count), radius_(count), arithmetic_(&arithmetic) {}

  int64_t count() const { return static_cast<int64_t>(mid_.size()); }
  Ball<R> operator[](int64_t i) const { return {mid_[i], radius_[i], arithmetic_}; }
  void set(int64_t i, const Ball<R>& ball) {
    mid_[i] = ball.mid;
    radius_[i] = ball.radius;
  }

  /// Takes every `stride`-th element from `first` on, as `Expected::load` would.
  void load(const Tensor& tensor, int64_t first, int64_t stride) {
    int64_t loaded = 0;
    if constexpr (std::is_same_v<R, double>) {
      if (stride == 1 && count() >= kShortest) tensor.widen(first, loaded = count(), mid_.data());
    }
    for (int64_t i = loaded; i < count(); ++i) mid_[i] = tensor.real(first + i * stride);
    const double flush_below = arithmetic_->flush_below;
    std::fill(radius_.begin(), radius_.end(), 0);
    for (int64_t i = 0; flush_below > 0 && i < count(); ++i) {
      if (std::abs(mid_[i]) < flush_below) radius_[i] = std::abs(mid_[i]);
    }
  }

  /// Of a row that is not empty.
  Ball<R> largest() const {
    Ball<R> result = (*this)[0];
    for (int64_t i = 1; i < count(); ++i) {
      if (!(result.low() > mid_[i] + radius_[i])) result = maximum(result, (*this)[i]);
    }
    return result;
  }

  Ball<R> sum() const {
    Sum<R> total(arithmetic_);
    total.add(mid_.data(), radius_.data(), count());
    return total.value();
  }

  void subtract(const Ball<R>& term) {
    apply([&](const auto& rest) { return detail::subtract_ordinary(rest, narrow(term)); },
          [&](const Ball<R>& x) { return x - term; });
  }

  void divide(const Ball<R>& divisor) {
    apply([&](const auto& rest) { return detail::divide_ordinary(rest, narrow(divisor)); },
          [&](const Ball<R>& x) { return x / divisor; });
  }

  void exponentiate() {
    apply(detail::exp_ordinary, [](const Ball<R>& x) { return exp(x); });
  }

 private:
  static constexpr int64_t kShortest = 8;  // run that is worth a call into vector code

  static Ball<double> narrow(const Ball<R>& x) {
    return {static_cast<double>(x.mid), static_cast<double>(x.radius), x.arithmetic};
  }

  template <class Ordinary, class Step>
  void apply(Ordinary ordinary, Step step) {
    const Arithmetic& a = *arithmetic_;
    for (int64_t i = 0; i < count();) {
      if constexpr (std::is_same_v<R, double>) {
        const bool plain = a.compute == DType::Float32 && a.flush_below == 0 && a.overflow_above == 0;
        if (plain && count() - i >= kShortest) i += ordinary(detail::BallArrays{&mid_[i], &radius_[i], count() - i, a});
      }
      for (const int64_t last = std::min(count(), i + kShortest); i < last; ++i) set(i, step((*this)[i]));
    }
  }

  Buffer<R> mid_;
  Buffer<R> radius_;
  const Arithmetic* arithmetic_;
};

}  // namespace opcheck
