// MIOpenDriver's convolutions and batch norms. The flags and their defaults are those of MIOpen's driver/ folder.
#include "cases/logs/reading.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opcheck::logs {
namespace {

const Grammar kConvolutionFlags{
    {{"forw", 'F', "0"},
     {"mode", 'm', "conv"},
     {"spatial_dim", '_', "2"},
     {"batchsize", 'n', "100"},
     {"in_channels", 'c', "3"},
     {"out_channels", 'k', "32"},
     {"group_count", 'g', "1"},
     {"in_d", '!', "32"},
     {"in_h", 'H', "32"},
     {"in_w", 'W', "32"},
     {"fil_d", '@', "3"},
     {"fil_h", 'y', "3"},
     {"fil_w", 'x', "3"},
     {"pad_d", '$', "0"},
     {"pad_h", 'p', "0"},
     {"pad_w", 'q', "0"},
     {"conv_stride_d", '#', "1"},
     {"conv_stride_h", 'u', "1"},
     {"conv_stride_w", 'v', "1"},
     {"dilation_d", '^', "1"},
     {"dilation_h", 'l', "1"},
     {"dilation_w", 'j', "1"},
     {"trans_output_pad_d", '%', "0"},
     {"trans_output_pad_h", 'Y', "0"},
     {"trans_output_pad_w", 'X', "0"},
     {"in_layout", 'I', ""},
     {"fil_layout", 'f', ""},
     {"out_layout", 'O', ""},
     {"pad_mode", 'z', "default"},
     {"bias", 'b', "0"},
     {"math_type", 'M', "0"},
     {"solution", 'S', "-1"},
     {"pad_val", 'r', "0", "is not 0, and PyTorch pads a convolution with zeros"},
     {"tensor_vect", 'Z', "0", "asks for a vectorised layout, which PyTorch does not have"},
     {"vector_length", 'L', "1", "asks for a vectorised layout, which PyTorch does not have"}},
    " iter i verify V verification_cache C time t wall w search s printconv P dump_output o in_data d weights e "
    "in_bias a dout_data D gpualloc G tuning_policy "};

const Grammar kBatchNormFlags{
    {{"forw", 'F', "0"},
     {"back", 'b', "0"},
     {"mode", 'm', "0"},
     {"batchsize", 'n', "32"},
     {"in_channels", 'c', "3"},
     {"in_d", 'D', "0"},
     {"in_h", 'H', "32"},
     {"in_w", 'W', "32"},
     {"layout", 'L', ""},
     {"run", 'r', "0"},
     {"save", 's', "0"},
     {"activ_mode", 'f', "0", "fuses an activation, which PyTorch's batch norm does not"}},
    " iter i verify V time t wall w printconv P alpha A beta B activ_alpha x activ_beta y z inverse_variance I "
    "ping_pong_buffers Q tuning_policy "};

/// A tensor in the layout that `flag` names.
Tensor laid_out(const Reading& line, std::string_view flag, DType dtype, const Shape& shape) {
  const std::string layout = line.text(flag);
  if (layout.empty() || layout == "nchw" || layout == "ncdhw") return operand(dtype, shape);
  if (layout != "nhwc" && layout != "ndhwc")
    line.refuse(flag, fmt::format("is {}, and PyTorch has only NCHW and NHWC", quote(layout)));
  Shape stored = shape;
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Ints strides = operand(dtype, stored).layout().strides;
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return operand(dtype, shape, strides);
}

struct Geometry {
  bool transposed;
  int64_t groups;
  Shape input, weight, output;
  Ints stride, padding, dilation, output_padding;
};

/// The driver takes -k for all output channels. The log of a transposed convolution gives those of one group.
int64_t output_channels(Reading& line, bool transposed, int64_t groups, bool is_logged) {
  const int64_t given = line.integer("out_channels", 1);
  if (!transposed || groups == 1) return given;
  const bool per_group = is_logged || given % groups != 0;
  line.note(per_group ? "-k of a transposed convolution was taken for one group's channels, as MIOpen logs it"
                      : "-k of a transposed convolution was taken for all groups' channels, as MIOpenDriver reads it");
  return per_group ? given * groups : given;
}

void add_dimension(const Reading& line, const std::string& axis, Geometry& g) {
  const int64_t size = g.input.emplace_back(line.integer("in_" + axis, 1));
  const int64_t filter = g.weight.emplace_back(line.integer("fil_" + axis, 1));
  const int64_t stride = g.stride.emplace_back(line.integer("conv_stride_" + axis, 1, 1 << 24));
  const int64_t reach = g.dilation.emplace_back(line.integer("dilation_" + axis, 1, 1 << 24)) * (filter - 1) + 1;
  int64_t& padding = g.padding.emplace_back(line.integer("pad_" + axis, 0));
  const int64_t extra = g.output_padding.emplace_back(g.transposed ? line.integer("trans_output_pad_" + axis, 0) : 0);
  if (const std::string mode = line.text("pad_mode"); mode != "default" && !g.transposed && reach == filter) {
    if (mode != "same" && mode != "valid") line.refuse("pad_mode", "must be default, same or valid");
    padding = mode == "valid" ? 0 : std::max<int64_t>(filter - (size % stride == 0 ? stride : size % stride), 0) / 2;
  }
  const int64_t room = size + 2 * padding - reach;
  g.output.push_back(g.transposed ? (size - 1) * stride - 2 * padding + reach + extra : room / stride + 1);
  if (g.transposed ? g.output.back() < 1 : room < 0) throw UsageError("the convolution has no output");
  if (extra >= std::max(stride, g.dilation.back())) throw UsageError("the output padding is not below the stride");
}

Geometry geometry_of(Reading& line, bool is_logged) {
  if (line.text("mode") != "conv" && line.text("mode") != "trans") line.refuse("mode", "must be conv or trans");
  Geometry g{line.text("mode") == "trans", std::max<int64_t>(line.integer("group_count", 0), 1)};
  const int64_t in = line.integer("in_channels", 1);
  const int64_t out = output_channels(line, g.transposed, g.groups, is_logged);
  if (in % g.groups != 0 || out % g.groups != 0) line.refuse("group_count", "does not divide the channels");
  g.input = {line.integer("batchsize", 1), in};
  g.output = {g.input[0], out};
  g.weight = g.transposed ? Shape{in, out / g.groups} : Shape{out, in / g.groups};
  if (line.integer("spatial_dim", 2, 3) == 3) add_dimension(line, "d", g);
  if (!line.has("spatial_dim") && (line.has("in_d") || line.has("fil_d")))
    line.note("it has a depth but no --spatial_dim 3, so it was taken for 2-d, as MIOpenDriver takes it");
  for (const char* axis : {"h", "w"}) add_dimension(line, axis, g);
  return g;
}

Reading read_convolution(const CommandLine& command, DType dtype) {
  Reading line(command.words, kConvolutionFlags);
  const Geometry g = geometry_of(line, command.is_logged);
  const Args shared{{"input", laid_out(line, "in_layout", dtype, g.input)},
                    {"weight", laid_out(line, "fil_layout", dtype, g.weight)},
                    {"stride", g.stride},
                    {"padding", g.padding},
                    {"dilation", g.dilation},
                    {"groups", Scalar(g.groups)}};
  const Args registered = shared.with("transposed", Scalar(g.transposed)).with("output_padding", g.output_padding);
  const Tensor gradient = laid_out(line, "out_layout", dtype, g.output);
  const int64_t directions = line.integer("forw", 0, 7) == 0 ? 7 : line.integer("forw", 0, 7);
  if (directions % 2 == 1) {
    const Value bias = line.integer("bias", 0) == 0 ? Value() : Value(operand(dtype, {g.output[1]}));
    if (!g.transposed) line.add(fmt::format("conv{}d", g.stride.size()), shared.with("bias", bias));
    if (g.transposed && g.stride.size() == 2)
      line.add("conv_transpose2d", registered.without("transposed").with("bias", bias));
    if (g.transposed && g.stride.size() == 3) line.add("aten::convolution", registered.with("bias", bias));
  }
  for (const int64_t direction : {2, 4}) {
    if (directions / direction % 2 == 0) continue;
    line.add("aten::convolution_backward",
             registered.with("grad_output", gradient)
                 .with("bias_sizes", None())
                 .with("output_mask", Scalars{Scalar(direction == 2), Scalar(direction == 4), Scalar(false)}));
  }
  for (Case& c : line.cases) {
    if (line.integer("math_type", 0, 1) == 1 && dtype == DType::Float32)
      c.context.settings.push_back({"cudnn.allow_tf32", false});
  }
  if (g.transposed && command.is_logged) line.note("MIOpen does not log output padding, so none was taken");
  if (line.text("solution") != "-1" && line.text("solution") != "0")
    line.note("the solver that -S names is not forced; --solvers runs each");
  return line;
}

Reading read_batch_norm(const CommandLine& command, DType dtype) {
  Reading line(command.words, kBatchNormFlags);
  Shape shape{line.integer("batchsize", 1), line.integer("in_channels", 1), line.integer("in_d", 0),
              line.integer("in_h", 1), line.integer("in_w", 1)};
  std::erase(shape, 0);
  Tensor input = laid_out(line, "layout", dtype, shape);
  // With statistics for each activation, every position is a channel of its own.
  if (line.integer("mode", 0, 1) == 0) input = operand(dtype, {shape[0], input.count() / shape[0]});
  const int64_t forward = line.integer("forw", 0, 2);
  const bool backward = forward == 0 && line.integer("back", 0, 1) == 1;
  const bool training = forward != 2;
  const bool running = line.integer("run", 0, 1) == 1;
  const Shape channels{input.size(1)};
  Args args{{"input", input},
            {"weight", operand(DType::Float32, channels, {}, Fill::uniform(0.5, 1.5))},
            {"bias", operand(DType::Float32, channels)},
            {"training", Scalar(training)}};
  if (!training || (running && !backward)) {
    args.set("running_mean", operand(DType::Float32, channels));
    args.set("running_var", operand(DType::Float32, channels, {}, Fill::uniform(0.5, 1.5)));
  }
  line.add("batch_norm", args).context.grad = backward;
  if (training && !backward && running != (line.integer("save", 0, 1) == 1))
    line.note("-r was taken for running statistics and -s for saved ones; older MIOpen logs them the other way round");
  if (command.words[0].ends_with("fp32"))
    line.note(
        fmt::format("{} was taken to have float32 parameters, as in ROCm 6.3; later it means half ones, which "
                    "PyTorch does not hand to MIOpen",
                    command.words[0]));
  return line;
}

struct DriverMode {
  std::string_view name;
  DType dtype;
  Reading (*read)(const CommandLine&, DType);
};

constexpr auto kDriverModes = std::to_array<DriverMode>({
    {"conv", DType::Float32, read_convolution},
    {"convfp16", DType::Float16, read_convolution},
    {"convbfp16", DType::BFloat16, read_convolution},
    {"bnorm", DType::Float32, read_batch_norm},
    {"bnormfp16", DType::Float16, read_batch_norm},
    {"bnormbfp16", DType::BFloat16, read_batch_norm},
    {"bnormfp16fp32", DType::Float16, read_batch_norm},
    {"bnormbfp16fp32", DType::BFloat16, read_batch_norm},
});

}  // namespace

bool starts_with_driver_mode(std::string_view text) {
  return std::ranges::any_of(kDriverModes, [&](const DriverMode& mode) {
    return text.starts_with(mode.name) && text.substr(mode.name.size()).starts_with(" -");
  });
}

Reading read_miopen_driver(const CommandLine& line) {
  for (const auto& [name, dtype, read] : kDriverModes) {
    if (line.words[0] != name) continue;
    Reading reading = read(line, dtype);
    if (line.is_logged && !reading.has("forw"))
      throw UsageError("it gives no direction, as a log does; is the line cut short?");
    return reading;
  }
  throw UsageError(
      fmt::format("{} is no convolution or batch norm of float32, float16 or bfloat16", quote(line.words[0])));
}

}  // namespace opcheck::logs
