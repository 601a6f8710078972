#include "cases/pytorch/array.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace opcheck {

CoveringArray::CoveringArray(std::vector<Factor> factors, Realise realise, uint64_t key)
    : factors_(std::move(factors)), realise_(std::move(realise)), random_(key) {
  for (const Factor& factor : factors_) {
    first_.push_back(count());
    factor_of_.insert(factor_of_.end(), factor.levels.size(), first_.size() - 1);
  }
  if (count() > kMostLevels) throw std::logic_error("the factors have too many levels");
  levels_of_.resize(factors_.size());
  for (size_t level = 0; level < count(); ++level) levels_of_[factor_of_[level]].set(level);
  possible_.resize(count());
  witness_.resize(count() * count());
  explore();
  lone_ = possible_;
}

CoveringArray::Set CoveringArray::set_of(const std::vector<int>& levels) const {
  Set set;
  for (size_t factor = 0; factor < levels.size(); ++factor) {
    if (levels[factor] != ArrayRow::kUnused) set.set(first_[factor] + levels[factor]);
  }
  return set;
}

CoveringArray::Tuple CoveringArray::members_of(const Set& set) const {
  Tuple members;
  for (size_t level = 0; level < count(); ++level) {
    if (set[level]) members.push_back(level);
  }
  return members;
}

void CoveringArray::try_out(const ArrayRow& row) {
  const std::optional<Realised> made = realise_(row);
  if (!made) return;
  const Set held = set_of(made->levels);
  const Tuple members = members_of(held);
  for (const size_t a : members) {
    if ((held & ~possible_[a]).none()) continue;
    for (const size_t b : members) {
      if (!possible_[a][b]) witness_[a * count() + b] = tried_.size();
    }
    possible_[a] |= held;
  }
  tried_.push_back(row);
}

/// False if some third factor has been seen with each of them, and never at the same level.
bool CoveringArray::may_meet(size_t a, size_t b) const {
  for (size_t factor = 0; factor < factors_.size(); ++factor) {
    if (factor == factor_of_[a] || factor == factor_of_[b]) continue;
    const Set with_a = possible_[a] & levels_of_[factor];
    const Set with_b = possible_[b] & levels_of_[factor];
    if (with_a.any() && with_b.any() && (with_a & with_b).none()) return false;
  }
  return true;
}

void CoveringArray::explore() {
  constexpr int kTriesOfLevel = 24;
  constexpr int kSightings = 2;
  constexpr int kTriesOfPair = 4;
  for (size_t level = 0; level < count(); ++level) {
    const size_t before = tried_.size();
    for (int i = 0; i < kTriesOfLevel && (!possible_[level][level] || tried_.size() < before + kSightings); ++i) {
      ArrayRow row{{}, random_.bits()};
      for (const Factor& factor : factors_) {
        const bool is_plain = factor.is_costly ? !random_.one_in(2) : random_.one_in(3);
        row.levels.push_back(is_plain ? 0 : static_cast<int>(random_.between(0, std::ssize(factor.levels) - 1)));
      }
      row.levels[factor_of_[level]] = static_cast<int>(level - first_[factor_of_[level]]);
      try_out(row);
    }
  }
  for (int round = 0; round < kTriesOfPair; ++round) {
    for (size_t a = 0; a < count(); ++a) {
      for (size_t b = a + 1; b < count() && possible_[a][a]; ++b) {
        if (factor_of_[a] != factor_of_[b] && possible_[b][b] && !possible_[a][b] && (round == 0 || may_meet(a, b)))
          try_out(row_with({a, b}, false, round != 1));
      }
    }
  }
}

size_t CoveringArray::gain_of(size_t level, const Tuple& chosen, const Set& held) const {
  if (missing_.empty()) return (lone_[level] & held).count();
  size_t gain = 0;
  for (const size_t other : chosen) gain += (missing_[level * count() + other] & held).count();
  return gain;
}

ArrayRow CoveringArray::row_with(const Tuple& tuple, bool is_greedy, bool is_plain) {
  ArrayRow row{std::vector(factors_.size(), ArrayRow::kUnused), random_.bits()};
  Tuple chosen;
  Set held;
  Set allowed = ~Set();
  const auto hold = [&](size_t level) {
    row.levels[factor_of_[level]] = static_cast<int>(level - first_[factor_of_[level]]);
    chosen.push_back(level);
    held.set(level);
    allowed &= possible_[level];
  };
  std::ranges::for_each(tuple, hold);
  // The costly factors come first in a plain row, before another's level can rule out their plainest.
  Tuple order(factors_.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random_.between(0, static_cast<int64_t>(i))]);
  if (is_plain)
    std::stable_partition(order.begin(), order.end(), [&](size_t factor) { return factors_[factor].is_costly; });
  for (const size_t factor : order) {
    if (row.levels[factor] != ArrayRow::kUnused) continue;
    const bool is_costly = factors_[factor].is_costly;
    std::optional<std::pair<size_t, uint64_t>> most;
    size_t best = 0;
    for (size_t level = first_[factor]; level < first_[factor] + factors_[factor].levels.size(); ++level) {
      if (!allowed[level]) continue;
      const std::pair worth(is_greedy && !(is_plain && is_costly) ? gain_of(level, chosen, held) : 0,
                            is_costly && (is_plain || is_greedy) ? count() - level : random_.bits());
      if (!most || worth > *most) std::tie(most, best) = std::pair(worth, level);
    }
    row.levels[factor] = 0;
    if (most) hold(best);
  }
  return row;
}

void CoveringArray::take(const Set& held) {
  const Tuple members = members_of(held);
  for (const size_t a : members) {
    lone_[a] &= ~held;
    if (missing_.empty()) possible_[a] |= held;
    for (size_t i = 0; !missing_.empty() && i < members.size(); ++i) missing_[a * count() + members[i]] &= ~held;
  }
}

std::optional<ArrayRow> CoveringArray::take_row_with(const Tuple& tuple, double budget) {
  // Some that may be costly, and then plain ones, of which the last are left to chance.
  const int greedy = tuple.size() < 3 ? 6 : 3;
  std::optional<ArrayRow> best;
  Set best_held;
  double most = 0;
  for (int attempt = 0; attempt < greedy + 6 && (attempt <= greedy || !best); ++attempt) {
    const bool is_last_resort = attempt == greedy + 5 && tuple.size() < 3;
    const ArrayRow row = is_last_resort ? tried_[witness_[tuple[0] * count() + tuple[1]]]
                                        : row_with(tuple, attempt < greedy + 2, attempt >= greedy);
    const std::optional<Realised> made = realise_(row);
    const Set held = made ? set_of(made->levels) : Set();
    if (!std::ranges::all_of(tuple, [&](size_t level) { return held[level]; })) continue;
    const Tuple members = members_of(held);
    size_t gain = 0;
    for (const size_t level : members) gain += gain_of(level, members, held);
    if (const double worth = static_cast<double>(gain) / (budget + made->cost); worth > most)
      std::tie(best, best_held, most) = std::tuple(row, held, worth);
  }
  if (best) take(taken_.emplace_back(best_held));
  return best;
}

std::vector<ArrayRow> CoveringArray::cover_pairs(double budget) {
  std::vector<ArrayRow> rows;
  for (size_t a = 0; a < count(); ++a) {
    for (size_t b = a + 1; b < count(); ++b) {
      if (lone_[a][b]) rows.push_back(take_row_with({a, b}, budget).value());
    }
  }
  for (size_t a = 0; a < count(); ++a) {
    for (size_t b = a + 1; b < count(); ++b) {
      if (factor_of_[a] != factor_of_[b]) ++(possible_[a][b] ? pairs_.held : pairs_.unmade);
    }
  }
  return rows;
}

std::vector<ArrayRow> CoveringArray::cover_triples(double budget) {
  missing_.resize(count() * count());
  int64_t due = 0;
  for (size_t a = 0; a < count(); ++a) {
    for (size_t b = 0; b < count(); ++b) {
      if (a == b || !possible_[a][b]) continue;
      due += static_cast<int64_t>((missing_[a * count() + b] = possible_[a] & possible_[b]).reset(a).reset(b).count());
    }
  }
  for (const Set& held : taken_) take(held);
  std::vector<ArrayRow> rows;
  for (size_t pair = 0; pair < missing_.size(); ++pair) {
    const size_t a = pair / count();
    const size_t b = pair % count();
    for (size_t c = b + 1; a < b && c < count(); ++c) {
      if (!missing_[pair][c]) continue;
      if (std::optional<ArrayRow> row = take_row_with({a, b, c}, budget)) rows.push_back(std::move(*row));
    }
  }
  constexpr int64_t kOrders = 6;  // in which each triple is kept
  for (const Set& left : missing_) triples_.unmade += static_cast<int64_t>(left.count());
  triples_ = {(due - triples_.unmade) / kOrders, triples_.unmade / kOrders};
  return rows;
}

}  // namespace opcheck
