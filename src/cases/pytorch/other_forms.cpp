// Forms of calls that the operator's recipe cannot make.
#include "cases/pytorch/sources.hpp"

namespace opcheck {
namespace {

Case registered_call(const std::string& overload, Args args, bool grad = false) {
  return {{.args = std::move(args), .registered = "aten::" + overload, .bound = true, .context = {.grad = grad}}};
}

/// Each query sees the `width` keys up to its own. Whole tiles of a fused kernel are then masked.
Tensor band_mask(DType dtype, int64_t length, int64_t width, Scalar seen, Scalar hidden) {
  std::vector<Scalar> values;  // one longer than a row, so that each row is the last one moved by one
  for (int64_t place = 0; place <= length; ++place)
    values.push_back(place == 0 || place > length + 1 - width ? seen : hidden);
  return {dtype, {length, length}, Fill::cycle(values)};
}

/// A padded sequence's mask, with the least finite value in place of -inf, as transformers writes it.
Tensor causal_mask(DType dtype, int64_t length) {
  std::vector<Scalar> values;
  for (int64_t i = 0; i < length * length; ++i) values.emplace_back(i % length <= i / length ? 0 : -info(dtype).max);
  return Tensor::of(dtype, {length, length}, values);
}

void add_attention_forms(const Operator& op, Cases& cases) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    const auto add = [&](const std::string& name, int64_t length, const Args& more) {
      const Tensor heads(dtype, {1, 2, length, 32}, Fill::uniform(-2, 2));
      Args args{{"query", heads}, {"key", heads}, {"value", heads}};
      for (const auto& [argument, value] : more.all()) args.set(argument, value);
      Case c{{&op, op.complete(args)}};
      cases.push_back(named(c, op, fmt::format("{}-{}", name, length)));
      c.context.grad = true;
      cases.push_back(named(c, op, fmt::format("{}-{}-grad", name, length)));
    };
    for (const int64_t length : {131, 643}) {
      const auto of_one_sign = [&](double low) {
        return Tensor(dtype, {1, 2, length, 32}, Fill::uniform(low, low + 1));
      };
      add("band-flags", length, {{"attn_mask", band_mask(DType::Bool, length, 33, true, false)}});
      add("band-additive", length, {{"attn_mask", band_mask(dtype, length, 33, 0.0, -HUGE_VAL)}});
      add("scores-below-zero", length,
          {{"query", of_one_sign(4)}, {"key", of_one_sign(-5)}, {"is_causal", length < 200}});
    }
    add("causal-least-value", 131, {{"attn_mask", causal_mask(dtype, 131)}});
  }
}

void add_softmax_masks(const Operator& op, Cases& cases) {
  for (const DType dtype : floats()) {
    const auto add = [&](const char* name, const Tensor& scores) {
      cases.push_back(named({{&op, op.complete({{"input", scores}, {"dim", -1}})}}, op, name));
    };
    add("band", band_mask(dtype, 1031, 33, 0.5, -HUGE_VAL));
    add("causal", causal_mask(dtype, 131));
  }
}

/// x[:, i] and x[i, :, j].
void add_index_forms(const Operator& op, Cases& cases) {
  const std::optional<Tensor> all;
  for (const DType dtype : floats()) {
    for (const int64_t count : {5, 1031}) {
      const Tensor index(DType::Int64, {count}, Fill::integers(-9, 9));
      const auto add = [&](const char* name, const OptionalTensors& indices, const Shape& selected) {
        Args args{{"self", Tensor(dtype, {9, 11, 13}, Fill::integers(-3, 4))}, {"indices", indices}};
        if (op.name == "index_put")
          args.set("values", Tensor(dtype, selected, Fill::integers(-1, 2))).set("accumulate", true);
        cases.push_back(named(registered_call(op.name == "index" ? "index.Tensor" : "index_put.default", args, true),
                              op, fmt::format("{}-{}", name, count)));
      };
      add("inner", {all, index}, {9, count, 13});
      add("apart", {index, all, index}, {count, 11});
    }
  }
}

void add_whole_tensor_forms(const Operator& op, Cases& cases) {
  for (const DType dtype : floats()) {
    for (const int64_t count : {1, 6, 1031, 65539}) {
      const Args args{{"self", Tensor(dtype, {count}, Fill::uniform(-4, -1))}};
      cases.push_back(named(registered_call(op.name + ".default", args), op, fmt::format("whole-{}", count)));
    }
  }
}

void add_weighted_counts(const Operator& op, Cases& cases) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    // A GPU counts in shared memory as long as the bins fit there.
    for (const int64_t bins : {1, 67, 16411}) {
      const Args args{{"self", Tensor(DType::Int64, {20011}, Fill::integers(0, bins))},
                      {"weights", Tensor(dtype, {20011}, Fill::integers(-3, 4))}};
      cases.push_back(named(registered_call("bincount.default", args), op, fmt::format("weighted-{}", bins)));
    }
  }
}

/// Past 65,536 rows a GPU sums the weight's gradient in two passes (pytorch/pytorch#192016).
void add_many_normalised_rows(const Operator& op, Cases& cases) {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    const Args args{{"input", Tensor(dtype, {65539, 2, 3}, Fill::uniform(-4, 4))},
                    {"normalized_shape", Ints{2, 3}},
                    {"weight", Tensor(dtype, {2, 3}, Fill::uniform(1, 2))}};
    cases.push_back(named({{.op = &op, .args = op.complete(args), .context = {.grad = true}}}, op,
                          "many-rows-of-two-dimensions-grad"));
  }
}

void add_padded_embeddings(const Operator& op, Cases& cases) {
  for (const DType dtype : floats()) {
    // A GPU sorts the indices when there are more than 3,072.
    for (const int64_t count : {67, 4099}) {
      const Args args{{"weight", Tensor(dtype, {11, 33}, Fill::uniform(-4, 4))},
                      {"indices", Tensor(DType::Int64, {count}, Fill::integers(0, 11))},
                      {"padding_idx", 2}};
      cases.push_back(
          named(registered_call("embedding.default", args, true), op, fmt::format("padding-{}-grad", count)));
      const Args scaled = args.with("scale_grad_by_freq", true);
      cases.push_back(
          named(registered_call("embedding.default", scaled, true), op, fmt::format("by-frequency-{}-grad", count)));
    }
  }
}

/// Libraries have other routines for the values alone.
void add_values_alone(const Operator& op, Cases& cases) {
  for (const DType dtype : op.dtypes) {
    for (const Shape& shape : {Shape{5, 9, 9}, Shape{67, 67}}) {
      const Args args{{"A", Tensor(dtype, shape, Fill::uniform(-1, 1))}};
      const Case c = op.name == "linalg_svd" ? registered_call("_linalg_svd.default", args.with("compute_uv", false))
                                             : registered_call("_linalg_eigh.default", args.with("compute_v", false));
      cases.push_back(named(c, op, fmt::format("values-alone-{}", shape_name(shape))));
    }
  }
}

/// The forward call draws its own mask, so the gradient is a call by itself.
void add_dropout_gradients(const Operator& op, Cases& cases) {
  for (const DType dtype : floats()) {
    for (const int64_t count : {131, 65539}) {
      const Args args{{"grad_output", Tensor(dtype, {count}, Fill::uniform(-4, 4))},
                      {"mask", Tensor(DType::Bool, {count}, Fill::integers(0, 2))},
                      {"scale", 1.25}};
      cases.push_back(
          named(registered_call("native_dropout_backward.default", args), op, fmt::format("backward-{}", count)));
    }
  }
}

/// As dropout draws its mask where it is not fused.
void add_drawn_masks(const Operator& op, Cases& cases) {
  for (const DType dtype : floats()) {
    Case c = registered_call("bernoulli_.float", {{"self", Tensor(dtype, {16411}, Fill::constant(2))}, {"p", 0.9}});
    c.written = {"self"};
    cases.push_back(named(c, op, "in-place", Tier::Quick));
  }
}

void add_quick_call(const Operator& op, Cases& cases, const char* name, const char* overload, Args args) {
  cases.push_back(named(registered_call(overload, std::move(args)), op, name, Tier::Quick));
  cases.back().since = 3;
}

/// 1 - x.
void add_reversed_differences(const Operator& op, Cases& cases) {
  for (const DType dtype : floats())
    add_quick_call(op, cases, "reversed", "rsub.Scalar",
                   {{"self", Tensor(dtype, {1031}, Fill::uniform(-4, 4))}, {"other", 1.0}});
}

void add_noise_like(const Operator& op, Cases& cases) {
  for (const DType dtype : floats())
    add_quick_call(op, cases, "like", "randn_like.default", {{"self", Tensor(dtype, {16411}, Fill::constant(2))}});
}

/// As a mixture of experts counts each one's tokens. Only a GPU takes integers.
void add_counts_of_experts(const Operator& op, Cases& cases) {
  for (const DType dtype : {DType::Float32, DType::Int32}) {
    add_quick_call(op, cases, "histc", "histc.default",
                   {{"self", Tensor(dtype, {1031}, Fill::integers(0, 8))}, {"bins", 8}, {"min", 0}, {"max", 7}});
  }
}

/// The second expert has no token.
void add_products_of_experts(const Operator& op, Cases& cases) {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    add_quick_call(op, cases, "grouped", "_grouped_mm.default",
                   {{"self", Tensor(dtype, {163, 64}, Fill::integers(-2, 3))},
                    {"mat2", Tensor(dtype, {4, 64, 48}, Fill::integers(-2, 3))},
                    {"offs", Tensor::of(DType::Int32, {4}, {5, 5, 136, 163})}});
  }
}

}  // namespace

Cases other_forms(const Operator& op) {
  using Add = void (*)(const Operator&, Cases&);
  constexpr auto kForms = std::to_array<std::pair<std::string_view, Add>>({
      {"scaled_dot_product_attention", add_attention_forms},
      {"softmax", add_softmax_masks},
      {"log_softmax", add_softmax_masks},
      {"layer_norm", add_many_normalised_rows},
      {"rms_norm", add_many_normalised_rows},
      {"embedding", add_padded_embeddings},
      {"linalg_svd", add_values_alone},
      {"linalg_eigh", add_values_alone},
      {"dropout", add_dropout_gradients},
      {"bernoulli", add_drawn_masks},
      {"index", add_index_forms},
      {"index_put", add_index_forms},
      {"median", add_whole_tensor_forms},
      {"max", add_whole_tensor_forms},
      {"min", add_whole_tensor_forms},
      {"bincount", add_weighted_counts},
      {"bincount", add_counts_of_experts},
      {"matmul", add_products_of_experts},
      {"randn", add_noise_like},
      {"sub", add_reversed_differences},
  });
  Cases cases;
  for (const auto& [name, add] : kForms) {
    if (name == op.name) add(op, cases);
  }
  return cases;
}

}  // namespace opcheck
