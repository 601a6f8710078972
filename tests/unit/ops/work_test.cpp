// What is known of a case before it runs.
#include "support.hpp"

namespace opcheck::test {
namespace {

constexpr int64_t kHuge = int64_t{1} << 36;

Tensor drawn(Shape shape, DType dtype = DType::Float32) { return {dtype, std::move(shape), Fill::integers(0, 2)}; }

Case case_of(std::string_view name, const Args& args) { return {{&op_named(name), op_named(name).complete(args)}}; }

}  // namespace

TEST_CASE("the work of a case follows its multiply-adds, windows and outputs") {
  CHECK(case_of("conv2d", {{"input", drawn({1, 1, 2000, 2000})}, {"weight", drawn({1, 1, 1000, 1000})}}).work() ==
        1001.0 * 1001 * 1000 * 1000);
  CHECK(case_of("matmul", {{"input", drawn({3, 100, 200})}, {"other", drawn({200, 50})}}).work() == 3e6);
  CHECK(case_of("matmul", {{"input", drawn({1 << 20, 1 << 20})}, {"other", drawn({1 << 20, 1 << 20})}}).work() ==
        0x1p60);
  CHECK(case_of("max_pool2d", {{"input", drawn({1, 199, 199})}, {"kernel_size", 100}, {"stride", 1}}).work() == 1e8);
  const Tensor tokens = drawn({2, 1000, 8});
  CHECK(case_of("scaled_dot_product_attention", {{"query", tokens}, {"key", tokens}, {"value", tokens}}).work() ==
        2e6 * 17);
  CHECK(case_of("add", {{"input", drawn({1000, 1})}, {"other", drawn({1000})}}).work() == 1e6);
  CHECK(case_of("zeros", {{"size", Ints{1000, 7}}}).work() == 7000);
  CHECK(case_of("matmul", {{"input", drawn({2, 3})}, {"other", drawn({4, 5})}}).work() == 26);
}

TEST_CASE("the work of a case whose check reads its values is known without reading them") {
  const Case nonzero = case_of("nonzero", {{"input", drawn({kHuge})}});
  CHECK(nonzero.work() == kHuge);
  CHECK(nonzero.checked_elements() == kHuge);
  CHECK(case_of("one_hot", {{"input", drawn({kHuge}, DType::Int64)}, {"num_classes", 5}}).work() == 5 * kHuge);
  const Case lookup = case_of("embedding", {{"input", drawn({100}, DType::Int64)}, {"weight", drawn({2, kHuge})}});
  CHECK(lookup.work() == 100 * kHuge);
  CHECK(lookup.checked_elements() == 100);
}

TEST_CASE("a check depends on the values of no operand but those that it names") {
  for (const Operator* op : operators_under_test()) {
    for (const Case& c : builtin_cases(*op, Tier::Quick)) {
      INFO(c.id);
      CHECK(c.work() >= c.args.elements());
      if (c.expect_error) continue;
      const Args negative = c.inputs().map_operands([&](const std::string& name, const Tensor& tensor) {
        const bool named = std::count(op->check_reads.begin(), op->check_reads.end(), name) > 0;
        return named ? tensor : Tensor(tensor.dtype(), tensor.shape(), Fill::cycle({0, -7}));
      });
      CHECK(op->outputs_of(negative)[0].shape == op->outputs_of(c.inputs())[0].shape);
    }
  }
}

TEST_CASE("what a GPU adds up in an order of its own is not deterministic") {
  for (const char* name : {"cumsum", "cumprod", "nll_loss", "cross_entropy", "conv1d", "conv2d", "conv3d",
                           "conv_transpose2d", "index_add", "topk", "multinomial"}) {
    CHECK_FALSE(op_named(name).deterministic);
  }
  for (const char* name : {"sum", "softmax", "matmul", "sort"}) CHECK(op_named(name).deterministic);
}

}  // namespace opcheck::test
