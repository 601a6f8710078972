#include "cases/pytorch/classes.hpp"

namespace opcheck {
namespace {

/// A level joins the class of another. Without a level, all of the factor's do.
struct Merge {
  std::string_view factor;  // the end of its name
  std::string_view level = {};
  std::string_view joins = {};
};

/// The elementwise operators share the kernel that walks sizes and strides, so each needs only these in any tier.
/// So do those that are slow to judge.
constexpr auto kSharedMerges = std::to_array<Merge>({
    {"'s layout", "channels-last", "transposed"},
    {"'s layout", "stepped", "sliced"},
    {"'s layout", "offset", "sliced"},
    {"length", "1", "short"},
    {"length", "past-256", "past-64"},
    {"length", "past-1024", "past-64"},
    {"rows", "1", "few"},
    {"rows", "past-1024", "past-64"},
    {"rank", "5", "4"},
    {"middle"},
    {"middle's place"},
});

constexpr auto kBriefMerges = std::to_array<Merge>({
    {"dtype", "float64", "float32"},
    {"dtype", "complex", "float32"},
    {"dtype", "bool", "integer"},
    {"length", "past-65536", "past-64"},
    {"rows", "past-65536", "past-64"},
    {"rank", "3", "4"},
    {"second size"},
    {"other remainders"},
});

constexpr auto kQuickMerges = std::to_array<Merge>({
    {"length", "past-65536", "past-1024"},
    {"rows", "past-65536", "past-1024"},
    {"rows", "empty", "few"},
    {"middle", "past-256", "past-64"},
    {"middle", "past-1024", "past-64"},
    {"middle", "past-65536", "past-64"},
    {"second size", "past-256", "past-64"},
    {"second size", "past-1024", "past-64"},
    {"second size", "past-65536", "past-64"},
    {"values", "exact", "ordinary"},
    {"values", "extreme", "special"},
    {"values", "one sign or outliers", "below zero"},
    {"middle's place"},
    {"out's layout"},
    {"incoming gradient"},
    {"frozen"},
});

}  // namespace

bool is_slow_to_judge(const Operator& op) {
  return contains(" fourier linalg optimizers recurrent ", " " + op.family + " ");
}

bool is_brief_when_quick(const Operator& op) {
  return is_slow_to_judge(op) || op.family == "elementwise" || op.family == "random" ||
         (op.needs_pytorch() && op.family == "indexing" && !op.recipe.indexed) || op.is_gradient;
}

LevelClasses::LevelClasses(const Operator& op, const Factors& factors, Tier tier) : factors_(factors) {
  constexpr size_t kMostQuickChoices = 3;
  const bool is_brief = tier == Tier::Quick && is_brief_when_quick(op);
  std::vector<Merge> merges;  // the last that names a level decides
  if (tier == Tier::Quick) merges.assign(kQuickMerges.begin(), kQuickMerges.end());
  if (is_brief || op.family == "elementwise" || is_slow_to_judge(op) || op.is_gradient)
    merges.insert(merges.end(), kSharedMerges.begin(), kSharedMerges.end());
  if (is_brief) merges.insert(merges.end(), kBriefMerges.begin(), kBriefMerges.end());
  for (const Factor& factor : factors.all()) {
    std::vector<std::string> leaders = factor.levels;
    for (size_t level = 0; level < leaders.size(); ++level) {
      if (tier == Tier::Quick && factor.name.starts_with("choice of "))
        leaders[level] = leaders[level % kMostQuickChoices];
      for (const Merge& merge : merges) {
        if (factor.name.ends_with(merge.factor) && (merge.level.empty() || merge.level == factor.levels[level]))
          leaders[level] = merge.joins;
      }
    }
    Factor classed{factor.name, {}, factor.is_costly};
    std::vector<int>& classes = class_of_.emplace_back();
    for (size_t level = 0; level < leaders.size(); ++level) {
      const auto first = static_cast<size_t>(std::ranges::find(leaders, leaders[level]) - leaders.begin());
      classes.push_back(first == level ? static_cast<int>(classed.levels.size()) : classes[first]);
      if (first == level) classed.levels.push_back(factor.levels[level]);
      if (first != level) classed.levels[classes.back()] += " or " + factor.levels[level];
    }
    place_.push_back(classed.levels.size() > 1 ? static_cast<int>(classed_.size()) : ArrayRow::kUnused);
    if (classed.levels.size() > 1) classed_.push_back(std::move(classed));
  }
}

std::optional<Case> LevelClasses::call(const ArrayRow& row, Realised& realised) const {
  Random random(random_key(row.variety, "classes"));
  ArrayRow fine{{}, row.variety};
  for (size_t factor = 0; factor < place_.size(); ++factor) {
    const int wanted = place_[factor] == ArrayRow::kUnused ? 0 : row.levels[place_[factor]];
    int& level = fine.levels.emplace_back();
    for (int64_t members = 0, each = 0; each < std::ssize(class_of_[factor]); ++each) {
      if (class_of_[factor][each] == wanted && random.one_in(++members)) level = static_cast<int>(each);
    }
  }
  Realised made;
  std::optional<Case> c = factors_.call(fine, made);
  realised = {std::vector(classed_.size(), ArrayRow::kUnused), made.cost};
  for (size_t factor = 0; factor < place_.size(); ++factor) {
    if (place_[factor] != ArrayRow::kUnused && made.levels[factor] != ArrayRow::kUnused)
      realised.levels[place_[factor]] = class_of_[factor][made.levels[factor]];
  }
  return c;
}

}  // namespace opcheck
