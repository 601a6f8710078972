#include "cases/repeats.hpp"

namespace opcheck {
namespace {

using OperandNames = std::vector<std::string>;

bool is_among(const Operator& op, std::string_view names) { return contains(names, " " + op.name + " "); }

constexpr std::string_view kAlongDim =
    " softmax log_softmax softmax_backward log_softmax_backward cumsum cumprod amax amin sort topk kthvalue max min "
    "median gather scatter scatter_add fft ifft rfft irfft ";
constexpr std::string_view kByInput =
    " linear conv1d conv2d conv3d conv_transpose2d max_pool2d avg_pool2d adaptive_avg_pool2d interpolate layer_norm "
    "rms_norm group_norm embedding to clone ";
constexpr std::string_view kByOwnRule = " matmul addmm scaled_dot_product_attention ";

/// Those of the greatest rank, less any that is broadcast along the rows.
OperandNames of_full_rank(const Args& args) {
  int64_t rank = 0;
  for (const auto& operand : args.operands()) rank = std::max(rank, operand.second.rank());
  OperandNames names;
  for (const auto& [name, tensor] : args.operands()) {
    if (tensor.rank() == rank && tensor.size(0) != 1) names.push_back(name);
  }
  return names;
}

bool works_along_others(const Args& args) {
  if (!args.has("dim")) return false;
  const auto* list = std::get_if<Ints>(args.find("dim"));
  const Ints dims = list != nullptr ? *list : Ints{args.integer("dim")};
  const int64_t rank = args.operands().front().second.rank();
  return !dims.empty() && std::ranges::none_of(dims, [&](int64_t dim) { return dim == 0 || dim == -rank; });
}

bool has_batch(const Operator& op, const Args& args) {
  const int64_t rank = args.tensor("input").rank();
  if (op.computation == Computation::Convolution) return rank == args.tensor("weight").rank();
  if (args.has("normalized_shape")) return rank > std::ssize(args.ints("normalized_shape"));
  return op.name != "linear" || rank > 1;
}

/// The operands whose first dimension is that of the results. All others are shared by the rows.
OperandNames operands_with_rows(const Operator& op, const Args& args) {
  if (op.family == "elementwise") return of_full_rank(args);
  if (is_among(op, kByInput)) return has_batch(op, args) ? OperandNames{"input"} : OperandNames();
  if (op.name == "addmm") {
    const Tensor& addend = args.tensor("input");
    return addend.rank() == 2 && addend.size(0) != 1 ? OperandNames{"input", "mat1"} : OperandNames{"mat1"};
  }
  if (op.name == "matmul") {
    const int64_t rank = args.tensor("input").rank();
    if (args.tensor("other").rank() > 2) return of_full_rank(args);
    return rank > 1 ? OperandNames{"input"} : OperandNames();
  }
  if (op.computation == Computation::Attention)
    return args.tensor("query").rank() > 3 ? of_full_rank(args) : OperandNames();
  return works_along_others(args) ? of_full_rank(args) : OperandNames();
}

}  // namespace

bool may_repeat(const Operator& op) {
  return op.family == "elementwise" || op.family == "reduction" || is_among(op, kAlongDim) || is_among(op, kByInput) ||
         is_among(op, kByOwnRule);
}

std::optional<Case> block_of(const Case& c) {
  constexpr int64_t kFewestRows = 1025;
  if (c.op == nullptr || !may_repeat(*c.op) || c.in_place || c.args.has("out") || c.args.elements() < kFewestRows)
    return std::nullopt;
  const OperandNames names = operands_with_rows(*c.op, c.args);
  if (names.empty()) return std::nullopt;
  const int64_t rows = c.args.tensor(names.front()).size(0);
  const auto suits = [&](const std::string& name) {
    const Tensor& tensor = c.args.tensor(name);
    return tensor.size(0) == rows && tensor.fill() != nullptr && tensor.count() > 0;
  };
  if (rows < kFewestRows || rows % kPeriod != 0 || !std::ranges::all_of(names, suits)) return std::nullopt;
  Case block = c;
  block.is_repeated = false;
  block.args = c.args.map_operands([&](const std::string& name, const Tensor& tensor) {
    if (std::ranges::count(names, name) == 0) return tensor;
    const Layout few = tensor.layout().narrowed(0, 0, kPeriod);
    Ints strides = Layout::contiguous(few.shape).strides;
    for (size_t d = 0; d < strides.size(); ++d) strides[d] = few.strides[d] == 0 ? 0 : strides[d];
    return Tensor(tensor.dtype(), few.shape, *tensor.fill()).with_layout(strides, 0);
  });
  return block;
}

}  // namespace opcheck
