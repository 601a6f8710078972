#include "ops/random/urn.hpp"

namespace opcheck {

void Urn::fill(const std::vector<double>& weights) {
  leaves_ = static_cast<int64_t>(std::bit_ceil(weights.size()));
  sums_.assign(2 * leaves_, 0);
  std::copy(weights.begin(), weights.end(), sums_.begin() + leaves_);
  for (int64_t node = leaves_ - 1; node > 0; --node) sums_[node] = sums_[2 * node] + sums_[2 * node + 1];
}

void Urn::observe(int64_t category, Sample& sample) const {
  if (sums_[1] == 0) return sample.add(0, 1);
  double below = 0;
  for (int64_t node = leaves_ + category; node > 1; node /= 2) below += static_cast<double>(node & 1) * sums_[node ^ 1];
  sample.add(below / sums_[1], weight(category) / sums_[1]);
}

void Urn::remove(int64_t category) {
  double sum = 0;
  for (int64_t node = leaves_ + category; node > 0; node /= 2) {
    sums_[node] = sum;
    sum += sums_[node ^ 1];
  }
}

}  // namespace opcheck
