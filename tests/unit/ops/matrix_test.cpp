// The limits of matmul, addmm and linear, and the dot products that they are made of.
#include "ops/shared/product/dots.hpp"
#include "ops/shared/product/factors.hpp"
#include "support.hpp"

namespace opcheck::test {
namespace {

Args product(DType dtype, Data data, int64_t terms) {
  const FactorFills fills = factor_fills(dtype, data, terms, dtype);
  return Args{{"input", Tensor(dtype, {9, terms}, fills.left)}, {"other", Tensor(dtype, {terms, 7}, fills.right)}}
      .seeded(1);
}

Verdict moved_by(const Args& args, double step) {
  const Tensor right = reference_for("matmul", args).values;
  return verdict_on("matmul", args, {with_element(right, 5, right.real(5) + step)});
}

Tensor single(double value) { return {DType::Float32, {1, 1}, Fill::constant(value)}; }

}  // namespace

TEST_CASE("an unpacked dot product has the value and the limit that Sum gives") {
  const Arithmetic arithmetic(DType::Float32);
  const Tensor data(DType::Float32, {2, 101}, Fill::uniform(-2, 2));
  Reader reader(data);
  Lines lines(101, arithmetic);
  lines.load(2, [&] { lines.gather(reader, 0, 101, 1); });
  Sum<double> sum(&arithmetic);
  for (int64_t i = 0; i < 101; ++i) {
    sum.add(Ball<double>{data.real(i), 0, &arithmetic} * Ball<double>{data.real(101 + i), 0, &arithmetic});
  }
  const Ball<double> dot = Dot<double>(lines[0], lines[1], arithmetic).value();
  CHECK(dot.mid == doctest::Approx(sum.value().mid).epsilon(1e-13));
  CHECK(dot.radius / sum.value().radius == doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE("every element of a range is visited once, wherever the range starts and ends") {
  const Arithmetic arithmetic(DType::Float32);
  const Unpack nothing = [](int64_t, int64_t, Lines&) {};
  for (const int64_t begin : {0, 7, 299, 300, 901}) {
    for (const int64_t end : {902, 1200, 1799, 1800}) {
      Ints visits(1800);
      for_each_dot({2, 3, 300, 0}, begin, end, arithmetic, nothing, nothing,
                   [&](int64_t index, const Line&, const Line&) { ++visits.at(index); });
      Ints expected(1800);
      std::fill(expected.begin() + begin, expected.begin() + end, 1);
      CHECK(visits == expected);
    }
  }
}

TEST_CASE("no mode explains one lost term of a long exact product") {
  for (const DType dtype : floats()) {
    const Args args = product(dtype, Data::Exact, 16384);
    CHECK(moved_by(args, 0).status == Status::Pass);
    CHECK(moved_by(args, 1).status == Status::Fail);
  }
}

TEST_CASE("TF32 explains a small miss of a float32 product, but not a large one") {
  const Args args = product(DType::Float32, Data::Ordinary, 64);
  CHECK(moved_by(args, 1e-3).mode == Mode::Tf32);
  CHECK(moved_by(args, 0.1).status == Status::Fail);
}

TEST_CASE("a half accumulator explains a small miss, but not one as large as the output") {
  const Args args = product(DType::BFloat16, Data::Ordinary, 4096);
  CHECK(moved_by(args, 0.1).status == Status::Imprecise);
  CHECK(moved_by(args, 1).status == Status::Fail);
}

TEST_CASE("addmm must ignore its addend at beta zero, and may ignore its matrices at alpha zero") {
  const Args no_addend{{"input", single(NAN)}, {"mat1", single(2)}, {"mat2", single(3)}, {"beta", 0}};
  CHECK(verdict_on("addmm", no_addend, {single(6)}).status == Status::Pass);
  CHECK(verdict_on("addmm", no_addend, {single(NAN)}).status == Status::Fail);
  const Args no_product{{"input", single(5)}, {"mat1", single(NAN)}, {"mat2", single(3)}, {"alpha", 0}};
  CHECK(verdict_on("addmm", no_product, {single(5)}).status == Status::Pass);
  CHECK(verdict_on("addmm", no_product, {single(NAN)}).status == Status::Pass);
  CHECK(verdict_on("addmm", no_product, {single(0)}).status == Status::Fail);
}

}  // namespace opcheck::test
