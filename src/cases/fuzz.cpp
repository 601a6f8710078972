#include "cases/fuzz.hpp"

#include "cases/pytorch/covering_cases.hpp"
#include "ops/engine/arrangement.hpp"
#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

constexpr int64_t kMostDrawn = 1 << 18;  // many small cases find more than a few large ones
constexpr int64_t kMostElements = 1 << 21;

int64_t random_size(Random& random, int64_t room) {
  const int64_t kind = random.between(0, 39);
  if (kind == 0) return 0;
  if (kind < 6) return 1;
  if (kind < 22) return std::min(room, random.between(2, 9));
  if (kind < 28) return std::min(room, random.between(10, 200));
  const int64_t power = int64_t{1} << random.between(3, kind < 37 ? 11 : 17);
  return std::clamp<int64_t>(kind % 3 == 0 ? random.between(power, 2 * power) : power + random.between(-2, 2), 1, room);
}

Draw random_draw(Random& random, const Operator& op, DType dtype) {
  Draw draw{dtype, Shape(random.pick(Ints{0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6}))};
  int64_t room = random.one_in(8) ? kMostDrawn : kMostDrawn / 32;
  const int64_t first = random.between(0, 7);  // which dimension gets first pick of the room
  for (int64_t d = 0; d < draw.rank(); ++d) {
    int64_t& size = draw.shape[(first + d) % draw.rank()];
    size = random_size(random, room);
    room = std::max<int64_t>(room / std::max<int64_t>(size, 1), 1);
  }
  draw.dim = random.between(-std::max<int64_t>(draw.rank(), 1), std::max<int64_t>(draw.rank(), 1) - 1);
  if (!op.recipe.data.empty() && random.one_in(2)) draw.data = random.pick(op.recipe.data);
  draw.contended = op.recipe.indexed && random.one_in(4);
  draw.variety = random.bits();
  return draw;
}

}  // namespace

std::optional<Case> fuzz_case(const Operators& operators, const Selection& selection, int64_t number) {
  Random random(random_bits(random_key(selection.seed, "fuzz"), static_cast<uint64_t>(number)));
  const Operator& op = *random.pick(operators);
  const std::optional<Args> made = op.recipe.make(random_draw(random, op, random.pick(op.dtypes)));
  if (!made) return std::nullopt;

  Case c{{&op}, fmt::format("{}/fuzz-{}-{}", op.name, selection.seed, number)};
  c.seed = random.bits() >> 33U;
  c.args = op.complete(*made).map_operands([&](const std::string&, const Tensor& tensor) {
    return random.one_in(3) ? arranged(tensor, random.pick(kArrangements)).value_or(tensor) : tensor;
  });
  if (c.args.elements() > kMostElements || !selection.takes(c) || !op.accepts(c.inputs())) return std::nullopt;
  c.needs_pytorch = c.is_built_in = op.needs_pytorch();  // so a draw that PyTorch refuses is not taken for a fault
  const OutputSpecs specs = op.outputs_of(c.inputs());
  return specs.empty() || count_of(specs[0].shape) <= kMostElements ? std::optional(c) : std::nullopt;
}

std::optional<Case> FactorFuzzer::draw(int64_t number) {
  Random random(random_bits(random_key(selection_.seed, "factors"), static_cast<uint64_t>(number)));
  const Operator& op = *random.pick(operators_);
  std::optional<Case> c = random_row(factors_.try_emplace(&op, op).first->second, random);
  if (!c) return std::nullopt;
  c->id = fmt::format("{}/fuzz-{}-{}-factors", op.name, selection_.seed, number);
  c->seed = random.bits() >> 33U;
  c->subject = op.name;
  c->needs_pytorch = c->is_built_in = true;
  return selection_.takes(*c) ? c : std::nullopt;
}

}  // namespace opcheck
