// A covering array: few rows that between them hold every pair, or every triple, of the levels of some factors.
#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/random.hpp"

namespace opcheck {

struct Factor {
  std::string name;
  std::vector<std::string> levels;  // the plainest first
  bool is_costly = false;           // a later level makes a row slower
};

/// One level of each factor, and a key for whatever they leave to chance.
struct ArrayRow {
  static constexpr int kUnused = -1;

  std::vector<int> levels;
  uint64_t variety = 0;
};

/// What became of a row. A level that could not be had is another here, or unused.
struct Realised {
  std::vector<int> levels;
  double cost = 0;
};

/// Which levels can meet is not declared, but found by trying: no table of constraints can fall behind the recipes.
/// The rows are then chosen greedily, as in AETG (Cohen and others, 1997). The same key gives the same rows.
class CoveringArray {
 public:
  using Realise = std::function<std::optional<Realised>(const ArrayRow&)>;
  struct Count {
    int64_t held = 0;
    int64_t unmade = 0;  // no row that was tried had them
  };

  CoveringArray(std::vector<Factor> factors, Realise realise, uint64_t key);

  /// Of several rows, the one is taken that gains most for its cost. `budget` is what any row costs besides its own.
  std::vector<ArrayRow> cover_pairs(double budget);
  /// Those that the rows so far lack.
  std::vector<ArrayRow> cover_triples(double budget);
  Count pairs() const { return pairs_; }
  /// Of those whose three pairs are held.
  Count triples() const { return triples_; }

 private:
  static constexpr size_t kMostLevels = 256;  // of all factors together, which number them in turn
  using Set = std::bitset<kMostLevels>;
  using Tuple = std::vector<size_t>;

  size_t count() const { return factor_of_.size(); }
  Set set_of(const std::vector<int>& levels) const;
  Tuple members_of(const Set& set) const;
  void explore();
  void try_out(const ArrayRow& row);
  bool may_meet(size_t a, size_t b) const;
  size_t gain_of(size_t level, const Tuple& chosen, const Set& held) const;
  ArrayRow row_with(const Tuple& tuple, bool is_greedy, bool is_plain);
  std::optional<ArrayRow> take_row_with(const Tuple& tuple, double budget);
  void take(const Set& held);

  std::vector<Factor> factors_;
  Realise realise_;
  Random random_;
  std::vector<size_t> first_;      // by factor: the number of its first level
  std::vector<size_t> factor_of_;  // by level
  std::vector<Set> levels_of_;     // by factor
  std::vector<Set> possible_;      // by level: those that it has been seen with, and itself
  std::vector<ArrayRow> tried_;
  std::vector<size_t> witness_;  // by pair: the first of `tried_` that had it
  std::vector<Set> lone_;        // by level: those that it has yet to meet in a row
  std::vector<Set> missing_;     // by pair: the same, once triples are covered
  std::vector<Set> taken_;
  Count pairs_, triples_;
};

}  // namespace opcheck
