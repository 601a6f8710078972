#include "watch/call_message.hpp"

#include "cases/case_json.hpp"
#include "cases/private_numbers.hpp"
#include "cases/registered_args.hpp"
#include "routes/estimator.hpp"

namespace opcheck::watch {
namespace {

/// Takes tensors off a message's data, in the order in which they are described.
class TensorReader {
 public:
  explicit TensorReader(const Bytes& data) : rest_(data) {}

  std::optional<Tensor> next(const Json& form) {
    const std::span<const std::byte> bytes = rest_.first(std::min(form.at("bytes").get<size_t>(), rest_.size()));
    rest_ = rest_.subspan(bytes.size());
    const std::optional<DType> dtype = parse_dtype(form.at("dtype").get<std::string>());
    const Shape shape = form.at("shape");
    if (!dtype || !shape_is_valid(shape) || count_of(shape) * size_of(*dtype) != std::ssize(bytes)) return std::nullopt;
    Bytes data(bytes.size());
    std::copy(bytes.begin(), bytes.end(), data.data());
    return Tensor(*dtype, shape, std::move(data));
  }

  Tensor required(const Json& form) {
    if (const std::optional<Tensor> tensor = next(form)) return *tensor;
    throw UsageError(fmt::format("opcheck has no tensor of {} with {} dimensions", form.at("dtype").get<std::string>(),
                                 form.at("shape").size()));
  }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace

Where read_where(const Json& where) {
  return {
      where.value("file", ""),   where.value("line", 0),
      where.value("module", ""), where.contains("rank") ? std::optional(where["rank"].get<int64_t>()) : std::nullopt,
      where.value("step", 0),    where.value("backward", false)};
}

Task read_call(const Message& message, const Platform& platform) {
  const Json& fields = message.fields.at("call");
  TensorReader reader(message.data);
  std::map<std::string, Tensor> operands;
  for (const Json& form : fields.at("operands")) operands[form.at("name")] = reader.required(form);
  Observed observed{.platform = platform, .changed = fields.at("changed")};
  for (const Json& form : fields.at("outputs")) observed.outputs.emplace_back(form.at("name"), reader.required(form));
  for (const auto& [mode, forms] : fields.at("estimates").items())
    observed.estimates[mode] = read_estimates(forms, [&](const Json& form) { return reader.next(form); });

  Case c = read_case(fields.at("case"), kDefaultSeed,
                     [&](const std::string& /*file*/, const std::string& name, std::optional<DType> /*dtype*/) {
                       return operands.at(name);
                     });
  c.is_private = c.home.is_trusted = true;
  c.private_numbers = fields.at("amounts");
  std::erase_if(c.private_numbers, [&](const std::string& name) {
    return !c.args.has(name) || !holds_telling_number(*c.args.find(name));
  });
  take_record(c, fields.at("record"));
  const char* route = c.context.compile ? kCompileRoute : kTorchRoute;
  return {.test = std::move(c), .route = route, .observed = std::move(observed)};
}

}  // namespace opcheck::watch
