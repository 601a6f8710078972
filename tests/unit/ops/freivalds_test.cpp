// The shortcut for exact products.
#include "support.hpp"

namespace opcheck::test {
namespace {

Tensor integers(Shape shape, DType dtype = DType::Float32) { return {dtype, std::move(shape), Fill::integers(-3, 4)}; }

Shortcut shortcut_of(std::string_view name, const Args& args) {
  return op_named(name).shortcut(op_named(name).complete(args));
}

bool proves(const Shortcut& shortcut, const Tensor& output) {
  return shortcut && shortcut(0, output.count(), output.data()->data());
}

}  // namespace

TEST_CASE("the shortcut proves a right product, and no product with any one element changed") {
  const std::vector<std::pair<const char*, Args>> calls{
      {"matmul", {{"input", integers({17, 300})}, {"other", integers({300, 19})}}},
      {"matmul",
       {{"input", integers({2, 1, 16, 18}, DType::Float16)}, {"other", integers({3, 18, 17}, DType::Float16)}}},
      {"matmul", {{"input", integers({3, 7, 20}, DType::Float64)}, {"other", integers({20, 16}, DType::Float64)}}},
      {"linear", {{"input", integers({2, 9, 300})}, {"weight", integers({21, 300})}, {"bias", integers({21})}}},
      {"addmm",
       {{"input", integers({17, 1})},
        {"mat1", integers({17, 20})},
        {"mat2", integers({20, 18})},
        {"beta", -2},
        {"alpha", 3}}},
  };
  for (const auto& call : calls) {
    const Args args = call.second.seeded(1);
    INFO(args.describe());
    const Shortcut shortcut = shortcut_of(call.first, args);
    const Tensor right = reference_for(call.first, args).values;
    CHECK(proves(shortcut, right));
    int missed = 0;
    for (int64_t i = 0; i < right.count(); ++i) {
      const std::array<double, 4> others{right.real(i) + 1, right.real(i) + 0.5, 0x1p61, std::nan("")};
      missed += proves(shortcut, with_element(right, i, others.at(i % 4))) ? 1 : 0;
    }
    CHECK(missed == 0);
  }
}

TEST_CASE("errors that cancel in a row's sum are still found, and named by the reference") {
  const Args args = Args{{"input", integers({300, 40})}, {"other", integers({40, 300})}}.seeded(2);
  const Tensor right = reference_for("matmul", args).values;
  const Tensor wrong = with_element(with_element(right, 60001, right.real(60001) + 1), 60002, right.real(60002) - 1);
  CHECK(verdict_on("matmul", args, {right}).status == Status::Pass);
  const Verdict verdict = verdict_on("matmul", args, {wrong});
  CHECK(verdict.status == Status::Fail);
  CHECK(verdict.wrong_elements == 2);
  CHECK(std::min(verdict.mismatches.at(0).index, verdict.mismatches.at(1).index) == Ints{200, 1});
}

TEST_CASE("a fraction in either factor leaves the product to the reference") {
  const Tensor whole = integers({16, 16});
  const Tensor mixed = with_element(whole, 255, 0.5);
  for (const Args& args : {Args{{"input", whole}, {"other", mixed}}, Args{{"input", mixed}, {"other", whole}}}) {
    const Tensor right = reference_for("matmul", args).values;
    CHECK_FALSE(proves(shortcut_of("matmul", args), right));
    CHECK(verdict_on("matmul", args, {right}).status == Status::Pass);
  }
}

}  // namespace opcheck::test
