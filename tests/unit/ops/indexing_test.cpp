// What is special in the gathers, scatters and copies.
#include "support.hpp"

namespace opcheck::test {
namespace {

Tensor reals(Shape shape, const std::vector<Scalar>& values, DType dtype = DType::Float32) {
  return Tensor::of(dtype, std::move(shape), values);
}

Tensor vector_of(const std::vector<Scalar>& values, DType dtype = DType::Float32) {
  return reals({static_cast<int64_t>(values.size())}, values, dtype);
}

Tensor indices(const std::vector<Scalar>& values) { return vector_of(values, DType::Int64); }

Status status_of(std::string_view name, const Args& args, const Tensor& output) {
  return verdict_on(name, args, {output}).status;
}

std::optional<Refusal::Kind> refusal_of(std::string_view name, const Args& args) {
  try {
    op_named(name).outputs_of(op_named(name).complete(args));
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refusal.kind;
  }
}

}  // namespace

TEST_CASE("scatter may keep any candidate of a duplicate index, and nothing else") {
  const Args args{
      {"input", vector_of({1, 2})}, {"dim", 0}, {"index", indices({1, 1, 1})}, {"src", vector_of({10, 20, 40, 80})}};
  for (const int kept : {10, 20, 40}) CHECK(status_of("scatter", args, vector_of({1, kept})) == Status::Pass);
  // The input's element, a sum, a value in between, and an element of src that the index does not reach.
  for (const int other : {2, 70, 15, 80}) CHECK(status_of("scatter", args, vector_of({1, other})) == Status::Fail);
  CHECK(status_of("scatter", args, vector_of({10, 20})) == Status::Fail);
}

TEST_CASE("scatter's reference is the same for any range of the output") {
  const Operator& op = op_named("scatter");
  const Args args = op.complete({{"input", Tensor(DType::Int32, {3, 4, 5, 2}, Fill::constant(-1))},
                                 {"dim", 2},
                                 {"index", Tensor(DType::Int64, {2, 3, 2, 1}, Fill::cycle({4, 0, 1, 3}))},
                                 {"src", Tensor(DType::Int32, {3, 3, 3, 3}, Fill::arange())}});
  const OutputSpec spec = op.outputs_of(args).front();
  const Tensor whole = reference_for("scatter", args).values;
  CHECK(whole.integer(8) == 0);
  CHECK(whole.integer(0) == 3);
  const Arithmetic arithmetic(spec.dtype);
  for (int64_t i = 0; i < whole.count(); ++i) {
    Expected<double> one(0, spec, i, i + 1, arithmetic);
    op.reference(args, one);
    CHECK(one.at(i).integer == whole.integer(i));
  }
}

TEST_CASE("scatter_add may accumulate in a half type, but may not lose an update") {
  const auto args = [](Scalar start, Scalar term) {
    return Args{{"input", vector_of({start}, DType::BFloat16)},
                {"dim", 0},
                {"index", Tensor(DType::Int64, {8}, Fill::constant(0))},
                {"src", Tensor(DType::BFloat16, {8}, Fill::constant(term))}};
  };
  CHECK(status_of("scatter_add", args(256, 0.5), vector_of({260}, DType::BFloat16)) == Status::Pass);
  CHECK(status_of("scatter_add", args(256, 0.5), vector_of({256}, DType::BFloat16)) == Status::Pass);
  CHECK(status_of("scatter_add", args(200, 1), vector_of({208}, DType::BFloat16)) == Status::Pass);
  CHECK(status_of("scatter_add", args(200, 1), vector_of({207}, DType::BFloat16)) == Status::Fail);
}

TEST_CASE("contended built-in sums are exact even when accumulated in a half type") {
  int seen = 0;
  for (const char* name : {"scatter_add", "index_add"}) {
    const Operator& op = op_named(name);
    for (const Case& c : builtin_cases(op, Tier::Standard)) {
      if (!is_half(op.dtype_of(c.args)) || !contains(c.id, "contended")) continue;
      INFO(c.id);
      const Args args = c.inputs().materialized();
      const OutputSpec spec = op.outputs_of(args).front();
      const Arithmetic arithmetic(spec.dtype);
      Expected<double> expected(0, spec, 0, count_of(spec.shape), arithmetic);
      op.reference(args, expected);
      CHECK(std::count(expected.radii(), expected.radii() + expected.end, 0) == expected.end);
      CHECK(expected.at(expected.end - 1).mid > 90);
      ++seen;
    }
  }
  CHECK(seen == 8);
}

TEST_CASE("index_add scales by alpha, and integers wrap") {
  const Args args{{"input", vector_of({1, 2}, DType::UInt8)},
                  {"dim", 0},
                  {"index", indices({0, 0})},
                  {"source", vector_of({3, 4}, DType::UInt8)},
                  {"alpha", -1}};
  CHECK(status_of("index_add", args, vector_of({250, 2}, DType::UInt8)) == Status::Pass);
  CHECK(status_of("index_add", args, vector_of({0, 2}, DType::UInt8)) == Status::Fail);
  CHECK(refusal_of("index_add", args.with("alpha", 0.5)) == Refusal::Kind::Outside);
}

TEST_CASE("a copy keeps the sign of a zero, and a triangle's zeros are positive") {
  const Args args{{"input", reals({2, 2}, {-0.0, -1, 2, 3})}};
  CHECK(status_of("tril", args, reals({2, 2}, {-0.0, 0, 2, 3})) == Status::Pass);
  CHECK(status_of("tril", args, reals({2, 2}, {0, 0, 2, 3})) == Status::Fail);
  CHECK(status_of("tril", args, reals({2, 2}, {-0.0, -0.0, 2, 3})) == Status::Fail);
}

TEST_CASE("circular padding crops before it wraps, and reflection does not") {
  const Args args{{"input", reals({1, 4}, {1, 2, 3, 4})}, {"pad", Ints{-2, 2}}};
  const Args circular = args.with("mode", std::string("circular"));
  CHECK(status_of("pad", circular, reals({1, 4}, {3, 4, 3, 4})) == Status::Pass);
  CHECK(status_of("pad", circular, reals({1, 4}, {3, 4, 1, 2})) == Status::Fail);
  CHECK(status_of("pad", args.with("mode", std::string("reflect")), reals({1, 4}, {3, 4, 3, 2})) == Status::Pass);
}

TEST_CASE("the padding value may be rounded to a half type once or twice") {
  const Args args{{"input", vector_of({5}, DType::Float16)}, {"pad", Ints{0, 1}}, {"value", 1 + 0x1p-11 + 0x1p-30}};
  CHECK(status_of("pad", args, vector_of({5, 1 + 0x1p-10}, DType::Float16)) == Status::Pass);
  CHECK(status_of("pad", args, vector_of({5, 1}, DType::Float16)) == Status::Pass);
  CHECK(status_of("pad", args, vector_of({5, 1 + 0x1p-9}, DType::Float16)) == Status::Fail);
}

TEST_CASE("a bad shape is invalid, and a bad index is told apart since it may fault a GPU") {
  const Args args{{"input", indices({0, 2})}, {"weight", reals({3, 1}, {1, 2, 3})}};
  CHECK(!refusal_of("embedding", args).has_value());
  CHECK(refusal_of("embedding", args.with("weight", reals({}, {1}))) == Refusal::Kind::Invalid);
  CHECK(refusal_of("embedding", args.with("input", indices({3}))) == Refusal::Kind::BadIndex);
}

TEST_CASE("gather takes an index of any dtype only if it is empty") {
  const Args args{{"input", vector_of({1, 2})}, {"dim", 0}, {"index", reals({2, 0}, {}, DType::UInt8)}};
  CHECK(status_of("gather", args, reals({2, 0}, {})) == Status::Pass);
  CHECK(refusal_of("gather", args.with("index", vector_of({0}, DType::UInt8))) == Refusal::Kind::Outside);
}

TEST_CASE("the ends of int64 overflow no argument") {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  const Tensor row = reals({1, 3}, {1, 2, 3});
  CHECK(status_of("roll", {{"input", row}, {"shifts", kMax}}, reals({1, 3}, {3, 1, 2})) == Status::Pass);
  CHECK(status_of("tril", {{"input", row}, {"diagonal", kMax}}, row) == Status::Pass);
  CHECK(status_of("triu", {{"input", row}, {"diagonal", -kMax - 1}}, row) == Status::Pass);
  CHECK(refusal_of("pad", {{"input", row}, {"pad", Ints{kMax, kMax}}}) == Refusal::Kind::Outside);
}

}  // namespace opcheck::test
