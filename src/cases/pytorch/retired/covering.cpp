#include "cases/pytorch/retired/covering.hpp"

#include <algorithm>
#include <bitset>

namespace opcheck {
namespace {

using TraitSet = std::bitset<kMostTraits>;

TraitSet set_of(const Traits& traits) {
  TraitSet set;
  for (const size_t trait : traits) set.set(trait);
  return set;
}

/// The greedy method of AETG (Cohen and others, 1997): start from a pair that is missing, and add what gains most.
class Cover {
 public:
  Cover(const std::vector<Base>& bases, const std::function<bool(size_t, size_t)>& conflict) : bases_(bases) {
    size_t count = 0;
    for (const Base& base : bases) {
      for (const size_t trait : base.fixed) count = std::max(count, trait + 1);
      for (const Traits& choice : base.choices) {
        for (const size_t trait : choice) count = std::max(count, trait + 1);
      }
    }
    conflicts_.resize(count);
    missing_.resize(count);
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = 0; b < count; ++b) conflicts_[a][b] = conflict(a, b) || conflict(b, a);
    }
    for (const Base& base : bases) add_pairs_of(base);
  }

  std::vector<Combination> combinations() {
    std::vector<Combination> found;
    for (size_t a = 0; a < missing_.size(); ++a) {
      for (size_t b = 0; b < missing_.size(); ++b) {
        if (!missing_[a][b]) continue;
        const Combination& best = found.emplace_back(best_with(a, b));
        const TraitSet held = set_of(bases_[best.base].fixed) | set_of(best.chosen);
        for (size_t trait = 0; trait < missing_.size(); ++trait) missing_[trait] &= held[trait] ? ~held : ~TraitSet();
      }
    }
    return found;
  }

 private:
  void add_pairs_of(const Base& base) {
    const TraitSet fixed = set_of(base.fixed);
    TraitSet& open = open_.emplace_back(fixed);
    for (const Traits& choice : base.choices) {
      for (const size_t trait : choice) open[trait] = (conflicts_[trait] & fixed).none();
    }
    for (const size_t trait : base.fixed) missing_[trait] |= open;  // with itself too, so that a lone trait occurs
    for (const Traits& choice : base.choices) {
      const TraitSet others = open & ~set_of(choice);
      for (const size_t trait : choice) missing_[trait] |= open[trait] ? others & ~conflicts_[trait] : TraitSet();
    }
  }

  Combination best_with(size_t a, size_t b) const {
    Combination best{};
    size_t most = 0;
    for (size_t base = 0; base < bases_.size(); ++base) {
      if (!open_[base][a] || !open_[base][b]) continue;
      Combination candidate{base, {}};
      if (const size_t gain = complete(candidate, a, b); gain > most) std::tie(best, most) = std::pair(candidate, gain);
    }
    return best;
  }

  /// Gives the number of missing pairs that it then holds.
  size_t complete(Combination& combination, size_t a, size_t b) const {
    const Base& base = bases_[combination.base];
    TraitSet held;
    size_t gain = 0;
    const auto gain_of = [&](size_t trait) { return (missing_[trait] & held).count(); };
    const auto hold = [&](size_t trait) {
      held.set(trait);
      gain += gain_of(trait);
    };
    std::for_each(base.fixed.begin(), base.fixed.end(), hold);
    for (const size_t trait : {a, b}) {
      if (held[trait]) continue;
      hold(combination.chosen.emplace_back(trait));
    }
    for (const Traits& choice : base.choices) {
      if (std::any_of(choice.begin(), choice.end(), [&](size_t trait) { return held[trait]; })) continue;
      const auto worth = [&](size_t trait) { return (conflicts_[trait] & held).any() ? 0 : gain_of(trait); };
      const auto best =
          std::max_element(choice.begin(), choice.end(), [&](size_t x, size_t y) { return worth(x) < worth(y); });
      if (best != choice.end() && worth(*best) > 0) hold(combination.chosen.emplace_back(*best));
    }
    return gain;
  }

  const std::vector<Base>& bases_;
  std::vector<TraitSet> open_;       // by base: the traits that it has or can take
  std::vector<TraitSet> conflicts_;  // by trait
  std::vector<TraitSet> missing_;    // by trait: those that it has yet to meet
};

}  // namespace

std::vector<Combination> cover_pairs(const std::vector<Base>& bases,
                                     const std::function<bool(size_t, size_t)>& conflict) {
  return Cover(bases, conflict).combinations();
}

}  // namespace opcheck
