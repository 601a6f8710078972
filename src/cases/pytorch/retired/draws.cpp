#include "cases/pytorch/retired/draws.hpp"

#include <span>
#include "cases/pytorch/variations.hpp"

namespace opcheck {
namespace {

struct Extent {
  const char* trait;
  int64_t size;
};

// A wavefront, a block, the longest row that one wavefront takes, that which shared memory does, and a grid's side.
constexpr auto kPastBoundaries = std::to_array<Extent>({{"short", 7},
                                                        {"past-64", 67},
                                                        {"past-256", 259},
                                                        {"past-1024", 1027},
                                                        {"past-4096", 4099},
                                                        {"past-65535", 65539}});
constexpr auto kRowCounts = std::to_array<Extent>({{"", 1}, {"", 4}, {"many-rows", 68}, {"rows-past-1024", 1028}});
constexpr auto kOtherSizes = std::to_array<Extent>({{"", 0}, {"other-past-256", 261}, {"other-past-1024", 1031}});
constexpr int64_t kMostDrawn = (1 << 18) + 64;
constexpr size_t kFewestDraws = 300;  // for each of a recipe's random choices to meet each size

struct Sized {
  Shape shape;
  int64_t dim;
  std::vector<std::string> traits;
};

std::vector<Sized> drawn_sizes(Recipe::Geometry geometry) {
  std::vector<Sized> sizes{{{}, -1, {"0-d"}}, {{0, 10}, -1, {"empty"}}, {{2, 0, 3}, 1, {"empty"}}};
  for (const Extent& length : kPastBoundaries) {
    for (const auto& [trait, size] :
         {Extent{"remainder", length.size}, Extent{"whole-vectors", (length.size + 7) / 8 * 8}}) {
      for (const Extent& rows : kRowCounts) {
        if (size * rows.size > kMostDrawn || (geometry == Recipe::Geometry::Elements && rows.size > 4)) continue;
        sizes.push_back({{rows.size, size}, -1, {length.trait, trait, rows.trait}});
        if (rows.size == 1) continue;
        sizes.push_back({{2, 2, rows.size / 4, size}, -1, {length.trait, trait, rows.trait}});
        if (geometry == Recipe::Geometry::Rows)
          sizes.push_back({{2, size, rows.size / 4, 2}, 1, {length.trait, trait, rows.trait, "inner-dimension"}});
      }
    }
  }
  return sizes;
}

/// Each optional argument that is given, and a word or a mask by its kind.
void add_argument_traits(const Case& c, std::vector<std::string>& traits) {
  for (const Param& param : c.op->params) {
    const Value& value = *c.args.find(param.name);
    if (!param.fallback || param.name == "seed" || !c.args.has(param.name)) continue;
    const std::string text = describe(value);
    const auto* list = std::get_if<Ints>(&value);
    const auto* usual = std::get_if<Ints>(&*param.fallback);
    const bool repeats_default =
        list != nullptr && usual != nullptr && usual->size() == 1 && *list == Ints(list->size(), usual->front());
    if (text == describe(*param.fallback) || repeats_default) continue;
    const auto* tensor = std::get_if<Tensor>(&value);
    const bool by_kind = std::holds_alternative<std::string>(value);
    traits.push_back(fmt::format("{}={}", param.name,
                                 by_kind                                               ? text
                                 : tensor != nullptr && tensor->dtype() == DType::Bool ? "flags"
                                                                                       : ""));
  }
}

bool is_affordable(const Case& c) {
  // A convolution's gradient takes the oracle far longer than its multiply-adds say.
  return is_cheap_to_estimate(c, 4 * kMostDrawn) &&
         (c.op->computation != Computation::Convolution || c.work() <= 0x1p21);
}

/// Sizes and kinds of data, without a dtype.
std::vector<std::pair<Draw, std::vector<std::string>>> plain_draws(const Operator& op, DType dtype) {
  const auto made = [&](int64_t other) {
    const std::optional<Args> args = op.recipe.make({.dtype = dtype, .shape = {4, 7}, .other = other});
    return args ? args->describe() : "";
  };
  const size_t others = made(0) == made(kOtherSizes[1].size) ? 1 : kOtherSizes.size();
  std::vector<Data> kinds{Data::Ordinary};
  std::copy_if(op.recipe.data.begin(), op.recipe.data.end(), std::back_inserter(kinds), [&](Data data) {
    return is_float(dtype) || (!is_complex(dtype) && (data == Data::Special || data == Data::Huge));
  });
  std::vector<std::pair<Draw, std::vector<std::string>>> draws;
  for (const Sized& size : drawn_sizes(op.recipe.geometry)) {
    for (const Extent& other : std::span(kOtherSizes).first(others)) {
      for (const Data data : kinds) {
        if (count_of(size.shape) == 0 && data != Data::Ordinary) continue;
        std::vector<std::string> traits = size.traits;
        traits.insert(traits.end(), {other.trait, std::string(data == Data::Ordinary ? "" : name_of(data))});
        draws.emplace_back(Draw{dtype, size.shape, size.dim, data, false, 0, other.size}, traits);
        if (!op.recipe.indexed || data != kinds.front()) continue;
        draws.push_back(draws.back());
        draws.back().first.contended = true;
        draws.back().second.emplace_back("contended");
      }
    }
  }
  return draws;
}

}  // namespace

std::vector<Drawn> drawn_calls(const Operator& op, const DTypes& dtypes) {
  const auto draws = plain_draws(op, dtypes.front());
  std::vector<Drawn> calls;
  for (size_t i = 0; i < std::max(2 * draws.size(), kFewestDraws); ++i) {
    auto [draw, traits] = draws[i % draws.size()];
    draw.variety = random_key(i, op.name);
    draw.dtype = dtypes[draw.variety % dtypes.size()];
    const std::optional<Args> args = op.recipe.make(draw);
    if (!args) continue;
    Case call{{&op, op.complete(*args)}};
    const bool degenerate = draw.shape.empty() || count_of(draw.shape) == 0;
    // Of a complex call the catalogue cannot tell whether it is valid.
    if ((degenerate && !op.accepts(call.inputs())) || !is_affordable(call)) continue;
    add_argument_traits(call, traits);
    if (!has_moderate_values(call.args)) traits.emplace_back("extreme-values");
    std::erase(traits, "");
    calls.push_back({std::move(call), draw.data, std::move(traits)});
  }
  std::stable_sort(calls.begin(), calls.end(),
                   [](const Drawn& a, const Drawn& b) { return a.call.args.elements() < b.call.args.elements(); });
  return calls;
}

}  // namespace opcheck
