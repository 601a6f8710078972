// nll_loss and cross_entropy: one loss for each sample, whose target is the index of a class.
#include "ops/engine/arrangement.hpp"
#include "ops/loss/loss.hpp"

namespace opcheck::loss {
namespace {

constexpr int64_t kIgnored = -100;

Axis classes_of(const Shape& input) { return {input, input.size() > 1 ? 1 : 0}; }
double smoothing_of(const Args& args) { return args.has("label_smoothing") ? args.real("label_smoothing") : 0; }

/// The input's shape without the classes.
Shape samples_of(Shape input) {
  if (!input.empty()) input.erase(input.begin() + classes_of(input).dim);
  return input;
}

void check_labels(const Tensor& target, int64_t classes, int64_t ignored) {
  if (target.count() == 0) return;
  if (const IntegerRange range = range_of(target); range.min >= 0 && range.max < classes) return;
  for (int64_t i = 0; i < target.count(); ++i) {
    if (const int64_t label = target.integer(i); label != ignored && (label < 0 || label >= classes)) {
      throw Refusal(Refusal::Kind::BadIndex,
                    fmt::format("target holds {}, which is neither in [0, {}) nor ignore_index", label, classes));
    }
  }
}

OutputSpecs check(const Args& args, bool logits) {
  const Tensor& input = args.tensor("input");
  const Tensor& target = args.tensor("target");
  const double smoothing = smoothing_of(args);
  require(input.rank() >= 1, "input is 0-d and needs a dimension of classes");
  const Shape samples = samples_of(input.shape());
  const int64_t classes = classes_of(input.shape()).length;
  // One unbatched sample may have a target of [1], unless cross_entropy would take that for probabilities.
  const bool lone = input.rank() == 1 && target.shape() == Shape{1} && !(logits && classes == 1);
  require(target.shape() == samples || lone, "target is {} and must be {}", target.shape(), samples);
  if (const Tensor* weight = optional_tensor(args, "weight")) {
    require(weight->count() == classes, "weight has {} elements for {} classes", weight->count(), classes);
    require_in_catalogue(weight->rank() == 1, "weight is {}, not a vector", weight->shape());
  }
  require(!(smoothing > 1), "label_smoothing is {}, outside [0, 1]", smoothing);
  require_in_catalogue(smoothing >= 0, "label_smoothing is {}, outside [0, 1]", smoothing);
  require_in_catalogue(smoothing == 0 || !lone, "label_smoothing needs a 0-d target for an unbatched input");
  require_in_catalogue(classes > 0 || (smoothing == 0 && input.rank() <= 2), "input is {}, which has no classes",
                       input.shape());
  OutputSpecs specs = checked_output(args, samples);
  check_labels(target, classes, args.integer("ignore_index"));
  return specs;
}

/// PyTorch's steps. log p is the input, or (x - max) - log(sum(exp(x - max))). The loss adds up -weight * log p of each
/// sample's own class, and the spread that of all its classes; a mean divides both by the own classes' weights. The
/// result is (1 - smoothing) * loss + smoothing / classes * spread.
template <class R>
void reference(const Args& args, Expected<R>& out, bool logits) {
  const Tensor& input = args.tensor("input");
  const Tensor& target = args.tensor("target");
  const Tensor* weight = optional_tensor(args, "weight");
  const Axis axis = classes_of(input.shape());
  const int64_t ignored = args.integer("ignore_index");
  const R smoothing = smoothing_of(args);
  const bool mean = is_mean(args);
  const auto weight_of = [&](int64_t label) { return weight != nullptr ? out.load(*weight, label) : out.exact(1); };
  const Arithmetic across_classes = out.arithmetic.with_wide_sums();  // only sums over samples may be in a half type
  const Arithmetic in_range = out.arithmetic.with_wide_range();       // as in `mean`, no mode lets the divisor overflow

  const auto loss_of = [&](int64_t begin, int64_t end) {
    Sum<R> losses(smoothing == 1 ? &in_range : &out.arithmetic);  // nor a sum that counts for nothing
    Sum<R> spreads = out.sum();
    Sum<R> weights(&in_range);
    for (int64_t sample = begin; sample < end; ++sample) {
      const int64_t label = target.integer(sample);
      if (label == ignored) continue;
      const int64_t first = sample / axis.inner * axis.slab() + sample % axis.inner;
      const auto score = [&](int64_t j) { return out.load(input, first + j * axis.inner); };
      Ball<R> largest = score(0);
      Ball<R> log_sum = out.exact(0);
      if (logits) {
        for (int64_t j = 1; j < axis.length; ++j) largest = maximum(largest, score(j));
        Sum<R> powers(&across_classes);
        for (int64_t j = 0; j < axis.length; ++j) powers.add(exp(score(j) - largest));
        log_sum = log(powers.value());
      }
      const auto term = [&](int64_t j) {
        const Ball<R> log_p = logits ? score(j) - largest - log_sum : score(j);
        return weight != nullptr ? -log_p * weight_of(j) : -log_p;
      };
      losses.add(term(label));
      weights.add(weight_of(label));
      if (smoothing == 0) continue;
      Sum<R> spread(&across_classes);
      for (int64_t j = 0; j < axis.length; ++j) spread.add(term(j));
      spreads.add(spread.value());
    }
    const auto total = [&](const Sum<R>& sum) { return mean ? sum.value() / weights.value() : sum.value(); };
    if (smoothing == 0) return total(losses);
    return (1 - smoothing) * total(losses) + total(spreads) * (smoothing / static_cast<R>(axis.length));
  };
  if (is_reduced(args)) return out.set(0, loss_of(0, target.count()));
  for (int64_t i = out.begin; i < out.end; ++i) out.set(i, loss_of(i, i + 1));
}

void launch(const Args& args, Plan& plan, bool logits) {
  const DeviceTensor input = plan.input("input");
  const Axis axis = classes_of(input.shape());
  const double smoothing = smoothing_of(args);
  // nll_loss reads one class of a sample, which is work for one thread.
  const k::Rows samples = logits ? rows_for(axis.rows(), axis.length) : k::Rows{axis.rows(), axis.length, 1};
  const k::LossOutput to{.smoothing = smoothing,
                         .smoothing_each = smoothing / static_cast<double>(std::max<int64_t>(axis.length, 1))};
  launch_loss(
      args, plan, k::loss_classes, grid_for(samples),
      {to, input.moved_last({axis.dim}), plan.input("target"),
       args.has("weight") ? plan.input("weight") : DeviceTensor{}, samples, args.integer("ignore_index"), logits},
      0);
}

/// Scores that make every loss positive, so that no sum cancels, and any class as the target.
Args call(DType dtype, const Shape& shape) {
  const Fill labels = Fill::integers(0, std::max<int64_t>(classes_of(shape).length, 1));
  return {{"input", Tensor(dtype, shape, Fill::uniform(-6, -0.125))},
          {"target", Tensor(DType::Int64, samples_of(shape), labels)}};
}

Args weighted(const Args& args, Fill fill = Fill::uniform(0.25, 2)) {
  const Tensor& input = args.tensor("input");
  return args.with("weight", Tensor(input.dtype(), {classes_of(input.shape()).length}, std::move(fill)));
}

/// A sum over the samples that shows a lost one: of whole numbers where that is exact, and else of few terms.
Args exact_call(DType dtype, const Shape& shape, bool logits) {
  const Args args = with_fill(call(dtype, shape), "input", Fill::integers(-3, 0)).set("reduction", std::string("sum"));
  if (!logits && !is_half(dtype)) return weighted(args, Fill::integers(1, 3));
  const Axis axis = classes_of(shape);
  return with_fill(args, "target", sparse(axis.rows(), kIgnored, axis.length - 1));
}

std::optional<Args> make(const Draw& draw, bool logits) {
  Shape shape = draw.shape;
  if (draw.rank() > 1) {  // what precedes the drawn dimension becomes the batch
    const Axis axis(draw.shape, draw.dim);
    shape.erase(shape.begin(), shape.begin() + axis.dim);
    shape.insert(shape.begin(), axis.outer);
  }
  const Axis axis = classes_of(shape);
  if (draw.data == Data::Exact) {
    if (axis.rows() < 32 || axis.rows() > 3 << 20 || count_of(shape) > 1 << 23) return std::nullopt;
    return exact_call(draw.dtype, shape, logits);
  }
  Args args = call(draw.dtype, shape);
  args.set("input", draw.values_in(-6, -0.125, shape)).set("reduction", pick_reduction(draw, axis.rows()));
  if (draw.data == Data::Huge) return args;
  if ((draw.rank() == 4 && draw.planner == nullptr) || draw.pick("weighted", {true, false})) args = weighted(args);
  if (logits && draw.data != Data::Special) args.set("label_smoothing", draw.pick("smoothing", {0.0, 0.0, 0.1, 1.0}));
  if (axis.rows() >= 16 && draw.pick("some ignored", {true, false})) {
    const int64_t ignored = draw.pick<int64_t>("ignore_index", {kIgnored, -1, axis.length, axis.length / 2});
    const Fill labels = Fill::choice({ignored, 0, axis.length / 3, axis.length / 2, axis.length - 1});
    args = with_fill(args, "target", labels).set("ignore_index", ignored);
  }
  return args;
}

void add_shapes(CaseList& list, DType dtype, bool logits) {
  const std::string prefix = fmt::format("{}/", name_of(dtype));
  // PyTorch has other kernels for each reduction, and for samples with and without spatial dimensions.
  const bool layouts = dtype == DType::Float32;
  add_reductions(list, "batch", weighted(call(dtype, {19, 11})), Tier::Quick, layouts);
  add_reductions(list, "pixels", weighted(call(dtype, {2, 5, 4, 7})), Tier::Standard, layouts);
  add_reductions(list, "unbatched", weighted(call(dtype, {11})));
  add_reductions(list, "empty-batch", call(dtype, {0, 5}));
  add_reductions(list, "empty-image", call(dtype, {2, 5, 0, 3}));
  add_reductions(list, "imagenet", call(dtype, {16, 1000}));
  const Args segmentation =
      with_fill(call(dtype, {2, 21, 17, 19}), "target", Fill::choice({255, 0, 0, 7, 15, 20})).set("ignore_index", 255);
  add_reductions(list, "segmentation", segmentation);
  list.add(prefix + "segmentation-channels-last",
           segmentation.with("input", arranged(segmentation.tensor("input"), Arrangement::ChannelsLast).value()));
  for (const int64_t vocabulary : {32000, 50257, 128256}) {
    const Args tokens = with_fill(call(dtype, {3, vocabulary}), "target", Fill::cycle({vocabulary - 1, kIgnored, 17}));
    list.add(fmt::format("{}vocabulary-{}", prefix, vocabulary), with_fill(tokens, "input", Fill::normal(-8, 3)));
  }
  for (const int64_t samples : {31, 65, 129, 513, 1023, 2049, 8193, 65537}) {
    list.add(fmt::format("{}batch-{}-exact", prefix, samples), exact_call(dtype, {samples, 2}, logits));
    list.add(fmt::format("{}pixels-{}-exact", prefix, samples), exact_call(dtype, {1, 2, 1, samples}, logits));
  }
  // An accumulator of a half type stops growing long before the end.
  list.add(prefix + "long-mean", call(dtype, {12289, 2}));
  list.add(prefix + "long-mean-pixels", call(dtype, {3, 2, 65, 63}));
  if (layouts) add_reductions(list, "many-images", call(dtype, {65537, 2, 1, 2}));
}

void add_data(CaseList& list, DType dtype, bool logits) {
  const double inf = std::numeric_limits<double>::infinity();
  const Args batch = call(dtype, {37, 3});
  add_reductions(list, "all-ignored", with_fill(batch, "target", Fill::constant(kIgnored)));
  add_reductions(list, "zero-weight", weighted(batch, Fill::cycle({1.5, 0, 0.5})));
  // What is ignored or masked must be skipped, not multiplied by zero.
  const Args padded = with_fill(batch, "target", Fill::cycle({2, kIgnored}));
  add_reductions(list, "ignored-nan", with_fill(padded, "input", Fill::cycle({-1, -2, -3, std::nan(""), inf, -inf})));
  add_reductions(list, "masked-class", with_fill(padded, "input", Fill::cycle({-inf, -2, -3})));
  if (!logits) return;
  add_reductions(list, "smoothed", weighted(padded).set("label_smoothing", 0.1), Tier::Quick);
  add_reductions(list, "smoothed-pixels", call(dtype, {2, 5, 4, 7}).set("label_smoothing", 0.2));
  add_reductions(list, "large-logits", with_fill(batch, "input", Fill::uniform(-900, 900)));
  // The worst-case limit of a long sum hides one lost class. Here only a few count, the last among them.
  for (const int64_t classes : {1025, 4099, 30522, 50257}) {
    const Args few = with_fill(call(dtype, {1, classes}), "input", sparse(classes, -inf, 1));
    list.add(fmt::format("{}/few-classes-of-{}", name_of(dtype), classes),
             with_fill(few, "target", Fill::constant(classes - 1)));
  }
}

void add_cases(CaseList& list, bool logits) {
  for (const DType dtype : floats()) {
    add_shapes(list, dtype, logits);
    add_data(list, dtype, logits);
  }
  const auto link = [=](const char* issue) {
    return logits ? fmt::format("https://github.com/pytorch/pytorch/issues/{}", issue) : "";
  };
  const Args valid = call(DType::Float32, {2, 10});
  list.add("strided-target", valid.with("target", valid.tensor("target").with_layout({4}, 3)), Tier::Quick,
           link("67167"));
  list.add("offset-overflow", call(DType::Float16, {43, 50000, 2047}).set("reduction", std::string("none")),
           Tier::Large, link("111484"));
  list.add_refusal("class-too-large", with_fill(valid, "target", Fill::constant(10)));
  list.add_refusal("negative-class", with_fill(valid, "target", Fill::constant(-1)));
  list.add_refusal("batches-differ", valid.with("target", Tensor(DType::Int64, {3}, Fill::constant(0))));
  list.add_refusal("weight-size", valid.with("weight", Tensor(DType::Float32, {9}, Fill::constant(1))));
  list.add_refusal("unknown-reduction", valid.with("reduction", std::string("total")));
  if (logits) list.add_refusal("smoothing-above-one", valid.with("label_smoothing", 1.5));
}

Operator describe(const char* name, bool logits) {
  std::vector<Param> params{{"input", Kind::Data},
                            {"target", Kind::Index},
                            {"weight", Kind::Data, None{}},
                            {"ignore_index", Kind::Int, kIgnored},
                            reduction_param()};
  if (logits) params.push_back({"label_smoothing", Kind::Number, 0.0});
  return {
      .name = name,
      .family = "layers",
      .params = std::move(params),
      .dtypes = floats(),
      .torch = fmt::format("F.{}", name),
      .abilities = {.gradient = true, .autocast = logits, .in_library = true, .widened_on_gpu = !logits},
      .constants = {"weight"},
      .check = [=](const Args& args) { return check(args, logits); },
      .check_reads = {"target"},
      .reference = [=](const Args& args, auto& out) { reference(args, out, logits); },
      // PyTorch adds up samples in the output's type: always on the CPU, and with atomics for images on a GPU.
      .modes = {Mode::HalfIntermediates, Mode::HalfAccumulation, Mode::Overflow},
      .deterministic = false,
      .routes = {{kKernelRoute, [=](const Args& args, Plan& plan) { launch(args, plan, logits); }}},
      .recipe = {.geometry = Recipe::Geometry::Rows,
                 .data = {Data::Exact, Data::Special, Data::Huge, Data::Offset},
                 .make = [=](const Draw& draw) { return make(draw, logits); }},
      .cases = [=](CaseList& list) { add_cases(list, logits); },
  };
}

const Registration kRegistration([] {
  return std::vector{describe("nll_loss", false), describe("cross_entropy", true)};
});

}  // namespace
}  // namespace opcheck::loss
