// The calls of real models, with the sizes of their configurations and the strides that their code gives.
#include "cases/pytorch/sources.hpp"
#include "cases/repeats.hpp"

namespace opcheck {
namespace {

struct Model {
  const char* name;
  int64_t width;
  int64_t heads;
  int64_t key_heads;
  int64_t head_size;
  int64_t inner;           // of the feed-forward layer, or of one expert
  int64_t vocabulary = 0;  // only a decoder has one
  int64_t tokens = 1029;   // of a prompt, or an image's patches
  int64_t experts = 0;
  int64_t chosen = 0;  // of those, for each token

  bool is_decoder() const { return vocabulary > 0; }
};

constexpr auto kModels = std::to_array<Model>({
    {"smollm2-135m", 576, 9, 3, 64, 1536, 49152},
    {"qwen3-0.6b", 1024, 16, 8, 128, 3072, 151936},
    {"gemma3-1b", 1152, 4, 1, 256, 6912, 262144},
    {"llama3.1-8b", 4096, 32, 8, 128, 14336, 128256},
    {"qwen3-30b-a3b", 2048, 32, 4, 128, 768, 151936, 1029, 128, 8},
    {"gpt-oss-20b", 2880, 64, 8, 64, 2880, 201088, 1029, 32, 4},
    {"vit-base", 768, 12, 12, 64, 3072, 0, 197},
    {"dit-xl", 1152, 16, 16, 72, 4608, 0, 256},
    {"flux", 3072, 24, 24, 128, 12288, 0, 4608},
});

class ModelCalls {
 public:
  ModelCalls(const Operator& op, const Model& model, DType dtype, int64_t tokens, Cases& cases)
      : op_(op), model_(model), dtype_(dtype), tokens_(tokens), cases_(cases) {}

  void add_all() {
    if (op_.name == "linear") add_projections();
    if (op_.computation == Computation::Attention) add_attention();
    if (op_.name == (model_.is_decoder() ? "rms_norm" : "layer_norm")) {
      add("norm", {{"input", values({tokens_, model_.width}, 8)},
                   {"normalized_shape", Ints{model_.width}},
                   {"weight", Tensor(dtype_, {model_.width}, Fill::uniform(0.5, 2))},
                   {"eps", 1e-6}});
    }
    // Each is one half of a fused projection's result.
    const Tensor gate = values({tokens_, model_.inner}, 8).with_layout({2 * model_.inner, 1}, 0);
    if (op_.name == "silu" && model_.is_decoder()) add("gate", {{"input", gate}});
    if (op_.name == "mul" && model_.is_decoder())
      add("gate",
          {{"input", values(gate.shape(), 8)}, {"other", gate.with_layout(gate.layout().strides, model_.inner)}});
    if (op_.name == "gelu" && !model_.is_decoder()) add("activation", {{"input", values(gate.shape(), 8)}});
    if (model_.experts > 0) add_routing();
    if (model_.is_decoder() && tokens_ == 1) add_sampling();
  }

 private:
  Tensor values(Shape shape, double size) const { return {dtype_, std::move(shape), Fill::uniform(-size, size)}; }

  void add(const char* part, const Args& args) {
    Case c{{&op_, op_.complete(args)}};
    const std::optional<Case> block = block_of(c);
    c.is_repeated = block.has_value();
    const Case& judged = block ? *block : c;
    const bool is_large = c.work() > 0x1p32 || judged.work() > 0x1p27 || judged.elements() > 0x1p24;
    const char* phase = !model_.is_decoder() ? "" : tokens_ == 1 ? "-decode" : "-prefill";
    cases_.push_back(named(std::move(c), op_, fmt::format("model-{}-{}{}", model_.name, part, phase),
                           is_large ? Tier::Large : Tier::Standard));
  }

  void add_projections() {
    const auto project = [&](const char* part, int64_t from, int64_t to) {
      Args args{{"input", values({tokens_, from}, 2)}, {"weight", values({to, from}, 0.0625)}};
      add(part, model_.is_decoder() ? args : args.with("bias", values({to}, 1)));
    };
    project("qkv", model_.width, (model_.heads + 2 * model_.key_heads) * model_.head_size);
    project("up", model_.width, model_.inner);
    project("down", model_.inner, model_.width);
    if (model_.experts > 0) project("router", model_.width, model_.experts);
  }

  /// The heads are transposed views of the projection. While decoding, keys and values are the start of a cache.
  void add_attention() {
    constexpr int64_t kCached = 1031;
    constexpr int64_t kRoom = 2048;
    const int64_t size = model_.head_size;
    const auto projected = [&](int64_t heads) {
      return values({1, heads, tokens_, size}, 1).with_layout({heads * tokens_ * size, size, heads * size, 1}, 0);
    };
    const Tensor keys = tokens_ > 1 ? projected(model_.key_heads)
                                    : values({1, model_.key_heads, kCached, size}, 1)
                                          .with_layout({model_.key_heads * kRoom * size, kRoom * size, size, 1}, 0);
    add("attention", {{"query", projected(model_.heads)},
                      {"key", keys},
                      {"value", keys},
                      {"is_causal", model_.is_decoder() && tokens_ > 1},
                      {"enable_gqa", model_.heads != model_.key_heads}});
  }

  void add_routing() {
    const Tensor scores = values({tokens_, model_.experts}, 4);
    if (op_.name == "softmax") add("router", {{"input", scores}, {"dim", -1}});
    if (op_.name == "topk") add("router", {{"input", scores}, {"k", model_.chosen}});
    if (op_.name != "index_add") return;
    const int64_t routed = tokens_ * model_.chosen / model_.experts + 1;
    add("experts", {{"input", values({tokens_, model_.width}, 1)},
                    {"dim", 0},
                    {"index", Tensor(DType::Int64, {routed}, Fill::integers(0, tokens_))},
                    {"source", values({routed, model_.width}, 1)}});
  }

  void add_sampling() {
    const Args logits{{"input", values({1, model_.vocabulary}, 16)}, {"dim", -1}};
    if (op_.name == "log_softmax" || op_.name == "argmax") add("logits", logits);
    if (op_.name == "topk") add("logits", logits.with("k", 50));
    if (op_.name == "sort") add("logits", logits.with("descending", true));
  }

  const Operator& op_;
  const Model& model_;
  DType dtype_;
  int64_t tokens_;
  Cases& cases_;
};

}  // namespace

Cases model_cases(const Operator& op) {
  Cases cases;
  for (const Model& model : kModels) {
    ModelCalls(op, model, DType::BFloat16, model.tokens, cases).add_all();
    for (const DType dtype : model.is_decoder() ? DTypes{DType::BFloat16, DType::Float16} : DTypes())
      ModelCalls(op, model, dtype, 1, cases).add_all();
  }
  return cases;
}

}  // namespace opcheck
