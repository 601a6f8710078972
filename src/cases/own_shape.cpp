#include "cases/own_shape.hpp"

#include <map>
#include <set>

#include "cases/case_file.hpp"
#include "cases/case_json.hpp"
#include "ops/engine/operator.hpp"
#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace opcheck {
namespace {

/// "8x4097", or as Python prints it: "[8, 4097]", "(8, 4097)", "torch.Size([8, 4097])".
Shape parse_shape(const std::string& typed) {
  std::string text = replace_all(replace_all(lower(trim(typed)), "torch.size", ""), "×", "x");
  const bool bracketed = text.starts_with('(') || text.starts_with('[');
  while ((text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']')))
    text = trim(text.substr(1, text.size() - 2));
  if (bracketed && text.ends_with(',')) text.pop_back();
  text = replace_all(text, "x", ",");
  const std::vector<std::string> sizes = split(text, ',');
  Shape shape;
  for (const std::string& size : sizes) shape.push_back(parse_integer(trim(size)).value_or(-1));
  if ((sizes.empty() && !bracketed) || join(sizes, ",") != text || !shape_is_valid(shape)) {
    throw UsageError(fmt::format("--shape: {} is no shape such as 8x4097 or [], of at most {} sizes and 2^56 elements",
                                 quote(typed), kMaxRank));
  }
  return shape;
}

const Param& param_named(const Operator& op, const std::string& typed, const char* option) {
  std::vector<std::string> names;
  for (const Param& param : op.params) {
    if (param.name == lower(trim(typed))) return param;
    names.push_back(param.name);
  }
  throw UsageError(
      fmt::format("{}: there is no {} in {}.{}", option, quote(typed), op.signature(), suggestion(typed, names)));
}

/// JSON, a Python tuple or bare list of numbers, or else a word.
Json parse_argument(const Param& param, const std::string& text) {
  if (text.size() > 1 && contains("'\"", text.substr(0, 1)) && text.front() == text.back())
    return text.substr(1, text.size() - 2);
  // The reader of JSON would take the reduction `none` for Python's None.
  const bool may_be_none = param.fallback && std::holds_alternative<None>(*param.fallback);
  if (param.kind == Kind::Text && !may_be_none) return text;
  const bool is_tuple = text.starts_with('(') && text.ends_with(')');
  for (const std::string& form : {text, fmt::format("[{}]", is_tuple ? text.substr(1, text.size() - 2) : text)}) {
    try {
      return parse_json(form);
    } catch (const UsageError&) {
      // On to the next form.
    }
  }
  return text;
}

/// What was typed, by the operator's parameters.
struct Given {
  Given(const Operator& op, const OwnShape& own) {
    for (const std::string& arg : own.args) {
      const size_t mark = arg.find('=');
      const std::string value = mark == std::string::npos ? "" : trim(arg.substr(mark + 1));
      if (value.empty()) throw UsageError(fmt::format("--arg: {} is not NAME=VALUE, such as dim=-1", quote(arg)));
      const Param& param = param_named(op, arg.substr(0, mark), "--arg");
      require_unset(param);
      values[param.name] = parse_argument(param, value);
    }
    for (const std::string& shape : own.shapes) {
      if (const size_t mark = shape.find('='); mark != std::string::npos)
        add_shape(param_named(op, shape.substr(0, mark), "--shape"), shape.substr(mark + 1));
    }
    for (const std::string& shape : own.shapes) {
      if (contains(shape, "=")) continue;
      const auto next = std::find_if(op.params.begin(), op.params.end(), [&](const Param& param) {
        return param.is_tensor() && !values.contains(param.name) &&
               (param.kind == Kind::DataList || !shapes.contains(&param));
      });
      if (next == op.params.end()) {
        throw UsageError(fmt::format("--shape: {} has no tensor left for {}. --arg gives its other arguments",
                                     op.signature(), quote(shape)));
      }
      add_shape(*next, shape);
    }
    // Only PyTorch knows which tensors fit together in its own operators, so none is chosen for them.
    for (const Param& param : op.params) {
      if (op.needs_pytorch() && param.is_tensor() && !param.fallback && !shapes.contains(&param) &&
          !values.contains(param.name))
        throw UsageError(fmt::format("{} also needs --shape {}=SIZES", op.signature(), param.name));
    }
  }

  /// Of those above 1.
  int64_t least_size() const { return *std::next(bounds.rbegin(), bounds.size() > 1 ? 1 : 0); }

  void require_unset(const Param& param) const {
    if (values.contains(param.name) || (shapes.contains(&param) && param.kind != Kind::DataList))
      throw UsageError(fmt::format("--shape and --arg give {} twice", quote(param.name)));
  }

  void add_shape(const Param& param, const std::string& text) {
    if (!param.is_tensor())
      throw UsageError(fmt::format("--shape: {0} is no tensor; write --arg {0}=VALUE", param.name));
    require_unset(param);
    for (const int64_t size : shapes[&param].emplace_back(parse_shape(text))) bounds.insert(std::max<int64_t>(size, 1));
  }

  std::map<const Param*, std::vector<Shape>> shapes;  // in the order of the signature
  Json values = Json::object();
  std::set<int64_t, std::greater<>> bounds{1};  // what indices may have to stay below
};

/// The recipe's tensor of the same name knows the operator's domain, and any dtype of its own.
Tensor operand_for(const Param& param, const Shape& shape, const Draw& draw, const Args& drawn, int64_t bound) {
  if (param.kind == Kind::Index || param.kind == Kind::AnyIndex) return draw.indices(shape, bound);
  if (param.kind == Kind::Mask) return draw.mask(shape);
  const Tensor* like = drawn.has(param.name) ? std::get_if<Tensor>(drawn.find(param.name)) : nullptr;
  return like != nullptr && like->fill() != nullptr ? Tensor(like->dtype(), shape, *like->fill()) : draw.values(shape);
}

/// Each attempt draws other values for what was not given, and tries another bound for indices.
Json attempted_call(const Operator& op, const Given& given, DType dtype, uint64_t attempt) {
  const Draw draw{
      .dtype = dtype, .shape = given.shapes.empty() ? Shape{} : given.shapes.begin()->second[0], .variety = attempt};
  const Args drawn = given.shapes.empty() ? Args() : op.recipe.make(draw).value_or(Args());
  const int64_t bound =
      op.needs_pytorch() ? given.least_size() : *std::next(given.bounds.begin(), attempt % given.bounds.size());
  const bool has_data = std::any_of(op.params.begin(), op.params.end(), std::mem_fn(&Param::is_tensor));
  Case c{{&op}};
  for (const Param& param : op.params) {
    if (given.shapes.contains(&param)) {
      Tensors tensors;
      for (const Shape& shape : given.shapes.at(&param))
        tensors.push_back(operand_for(param, shape, draw, drawn, bound));
      c.args.set(param.name, param.kind == Kind::DataList ? Value(tensors) : Value(tensors[0]));
    } else if (param.kind == Kind::DType && !has_data) {
      c.args.set(param.name, dtype);
    } else if (!param.fallback && drawn.has(param.name)) {
      c.args.set(param.name, *drawn.find(param.name));
    }
  }
  Json call = write_case(c, false);
  call.erase("id");
  call["args"].update(given.values);
  return call;
}

Case own_case(const Operator& op, const Given& given, DType dtype, uint64_t seed) {
  constexpr uint64_t kAttempts = 48;
  constexpr double kMostRead = 1 << 24;
  std::string first_refusal;
  for (uint64_t attempt = 0; attempt < kAttempts; ++attempt) {
    std::string call = op.signature();
    try {
      const Json json = attempted_call(op, given, dtype, attempt);
      const Case c = read_case(json, seed);
      call = fmt::format("{}({})", op.name, c.args.describe());
      if (c.checked_elements() <= kMostRead) op.outputs_of(c.inputs());
      return read_cases(json, "own", seed).at(0);
    } catch (const Refusal& refusal) {
      if (attempt == 0) first_refusal = fmt::format("{} is refused: {}", call, refusal.what());
    } catch (const UsageError& error) {
      if (attempt == 0) first_refusal = fmt::format("{}: {}", call, error.what());
    }
  }
  throw UsageError(first_refusal);
}

std::string shape_word(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return shape.empty() ? "'[]'" : join(sizes, "x");
}

}  // namespace

std::vector<Case> own_shape_cases(const Operators& operators, const Selection& selection, const OwnShape& own) {
  std::vector<Case> cases;
  std::set<std::string> ids;
  for (const Operator* op : operators) {
    const Given given(*op, own);
    DTypes dtypes = selection.dtypes;
    if (dtypes.empty()) std::copy_if(op->dtypes.begin(), op->dtypes.end(), std::back_inserter(dtypes), is_float);
    if (dtypes.empty()) dtypes = op->dtypes;
    std::vector<std::string> refusals;
    for (const DType dtype : dtypes) {
      try {
        Case c = own_case(*op, given, dtype, selection.seed);
        c.id = fmt::format("{}/{}/own", op->name, name_of(c.dtype()));
        if (selection.takes(c) && ids.insert(c.id).second) cases.push_back(std::move(c));
      } catch (const UsageError& error) {
        refusals.emplace_back(error.what());
      }
    }
    // A dtype that was not asked for may be too narrow for the arguments.
    if (refusals.size() == dtypes.size() || (!refusals.empty() && !selection.dtypes.empty()))
      throw UsageError(refusals[0]);
    for (const std::string& refusal : refusals) logging::warn(refusal);
  }
  return cases;
}

std::string example_options(const Operator& op) {
  std::vector<Case> cases = builtin_cases(op, Tier::Quick);
  std::erase_if(cases, [](const Case& c) { return c.expect_error || !c.is_plain(); });
  const auto largest = std::max_element(cases.begin(), cases.end(),
                                        [](const Case& a, const Case& b) { return a.elements() < b.elements(); });
  if (largest == cases.end()) return "--quick";
  const Json args = write_case(*largest).at("args");
  std::vector<std::string> words;
  for (const Param& param : op.params) {
    const Value& value = *largest->args.find(param.name);
    if (param.fallback && describe(value) == describe(*param.fallback)) continue;
    if (const auto* tensors = std::get_if<Tensors>(&value)) {
      for (const Tensor& tensor : *tensors) words.push_back("--shape " + shape_word(tensor.shape()));
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      words.push_back(fmt::format("--shape {}={}", param.name, shape_word(tensor->shape())));
    } else {
      const Json& json = args.at(param.name);
      words.push_back("--arg " + shell_word(fmt::format("{}={}", param.name,
                                                        json.is_string() ? json.get<std::string>() : compact(json))));
    }
  }
  return join(words, " ");
}

}  // namespace opcheck
