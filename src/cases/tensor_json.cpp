#include "cases/tensor_json.hpp"

#include <unordered_map>

#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

struct FillForm {
  Fill::Kind kind;
  std::string name;
  std::vector<std::string> keys;
  std::vector<Scalar> defaults;
};

const std::vector<FillForm>& fill_forms() {
  static const std::vector<FillForm> kForms{
      {Fill::Kind::Uniform, "uniform", {"low", "high"}, {0.0, 1.0}},
      {Fill::Kind::Normal, "normal", {"mean", "std"}, {0.0, 1.0}},
      {Fill::Kind::Integers, "integers", {"low", "high"}, {0}},
      {Fill::Kind::Constant, "constant", {"value"}, {}},
      {Fill::Kind::Arange, "arange", {}, {}},
      {Fill::Kind::Cycle, "cycle", {"values"}, {}},
      {Fill::Kind::Choice, "choice", {"values"}, {}},
  };
  return kForms;
}

bool takes_list(Fill::Kind kind) { return kind == Fill::Kind::Cycle || kind == Fill::Kind::Choice; }

/// Why `value` cannot be an element of `dtype`, or nothing.
std::string misfit(const Scalar& value, DType dtype) {
  if (value.kind() == Scalar::Kind::Complex && !is_complex(dtype))
    return fmt::format("{} does not fit {}", value.text(), name_of(dtype));
  if (std::isinf(value.real()) && is_float(dtype) && info(dtype).encoding != Encoding::Ieee)
    return fmt::format("{} has no infinity", name_of(dtype));
  if (dtype = part_of(dtype); is_float(dtype)) {
    const bool overflows = std::isfinite(value.real()) && std::isinf(round_to(dtype, value.real()));
    return overflows ? fmt::format("{} does not fit {}; write \"inf\" if that is meant", value.text(), name_of(dtype))
                     : "";
  }
  // A float that long has lost digits on its way here.
  const bool inexact = value.kind() == Scalar::Kind::Real && std::abs(value.real()) > 0x1p53;
  return value.fits(dtype) && !inexact ? "" : fmt::format("{} does not fit {}", value.text(), name_of(dtype));
}

Fill read_fill(const Field& field) {
  const Field kind = field.json().is_string() ? field : field.get("kind");
  const std::vector<FillForm>& forms = fill_forms();
  const auto form =
      std::find_if(forms.begin(), forms.end(), [&](const FillForm& f) { return f.name == lower(kind.text()); });
  if (form == forms.end()) {
    std::vector<std::string> names;
    for (const FillForm& known : forms) names.push_back(known.name);
    kind.fail(fmt::format("unknown fill {}.{} Known: {}", quote(kind.text()), suggestion(kind.text(), names),
                          join(names, ", ")));
  }
  Fill fill{form->kind, form->defaults};
  if (field.json().is_string()) {
    if (form->keys.size() > form->defaults.size()) field.fail(fmt::format("'{}' is missing", form->keys.back()));
    return fill;
  }
  std::vector<std::string> keys = form->keys;
  keys.emplace_back("kind");
  field.allow_keys(keys);
  if (takes_list(fill.kind)) {
    for (const Field& item : field.get("values").items()) fill.values.push_back(item.scalar());
    if (fill.values.empty()) field.fail("'values' is empty");
    return fill;
  }
  fill.values.resize(form->keys.size());
  for (size_t i = 0; i < form->keys.size(); ++i) {
    if (i < form->defaults.size() && !field.find(form->keys[i])) continue;
    const Field value = field.get(form->keys[i]);
    fill.values[i] = fill.kind == Fill::Kind::Integers ? Scalar(value.integer()) : value.scalar();
  }
  return fill;
}

void check_fill(const Field& field, const Fill& fill, DType dtype, int64_t count) {
  std::vector<Scalar> extremes = fill.values;
  if (fill.kind == Fill::Kind::Uniform || fill.kind == Fill::Kind::Normal) {
    const double first = fill.values[0].real();
    const double second = fill.values[1].real();
    if (!is_float(part_of(dtype)))
      field.fail(fmt::format("this fill is for floats; use 'integers' for {}", name_of(dtype)));
    if (!std::isfinite(first) || !std::isfinite(second)) field.fail("its numbers must be finite");
    if (fill.kind == Fill::Kind::Normal && second < 0) field.fail("'std' is negative");
    if (fill.kind == Fill::Kind::Uniform && first > second) field.fail("'low' is above 'high'");
  } else if (fill.kind == Fill::Kind::Integers) {
    if (fill.values[0].integer() >= fill.values[1].integer())
      field.fail("'low' must be below 'high', which is exclusive");
    extremes[1] = fill.values[1].integer() - 1;
  } else if (fill.kind == Fill::Kind::Arange) {
    extremes = {std::max<int64_t>(count - 1, 0)};
  }
  for (const Scalar& value : extremes) {
    if (const std::string problem = misfit(value, dtype); !problem.empty()) field.fail(problem);
  }
}

Shape nested_shape(const Field& data) {
  Shape shape;
  for (const Json* level = &data.json(); level->is_array(); level = &(*level)[0]) {
    shape.push_back(static_cast<int64_t>(level->size()));
    if (level->empty()) break;
  }
  if (shape.size() > kMaxRank) data.fail(fmt::format("has rank {}; the limit is {}", shape.size(), kMaxRank));
  return shape;
}

/// Calls `visit` with each value of nested data, which must be a box of `shape`.
template <class Visit>
void for_each_value(const Field& data, const Json& level, const Shape& shape, Ints& where, Visit& visit) {
  const auto fail = [&](const std::string& cause) {
    data.fail(where.empty() ? cause : fmt::format("at {}: {}", where, cause));
  };
  if (where.size() == shape.size()) {
    const std::optional<Scalar> value = scalar_from_json(level);
    if (!value)
      fail(level.is_structured() ? "the lists are nested unevenly"
                                 : printable(shorten(compact(level), 80)) + " is not a number");
    if (const std::string problem = visit(*value); !problem.empty()) fail(problem);
    return;
  }
  if (!level.is_array() || static_cast<int64_t>(level.size()) != shape[where.size()]) {
    fail(fmt::format("the lists are ragged: expected one of length {}", shape[where.size()]));
  }
  where.push_back(0);
  for (const Json& item : level) {
    for_each_value(data, item, shape, where, visit);
    ++where.back();
  }
  where.pop_back();
}

Tensor read_data(const Field& data, std::optional<DType> dtype, const std::optional<Shape>& shape) {
  const Shape nested = nested_shape(data);
  if (dtype && is_complex(*dtype)) {
    const bool reals = nested.empty() || count_of(nested) == 0 || (shape && count_of(*shape) == count_of(nested));
    if (reals) return read_data(data, part_of(*dtype), shape).converted(*dtype);
    if (nested.back() != 2) data.fail("a complex value is [re, im]");
    const Shape own = shape.value_or(Shape(nested.begin(), nested.end() - 1));
    const Tensor parts = read_data(data, part_of(*dtype), std::nullopt);
    if (parts.count() != 2 * count_of(own))
      data.fail(fmt::format("has {}, but shape {} needs {}", plural(parts.count() / 2, "value"), own, count_of(own)));
    return {*dtype, own, *parts.data()};
  }
  Ints where;
  // The first pass also proves the shape, before anything of that size is allocated.
  auto widest = Scalar::Kind::Bool;
  auto widen = [&](const Scalar& value) {
    widest = std::max(widest, value.kind());
    return std::string();
  };
  for_each_value(data, data.json(), nested, where, widen);
  const int64_t count = count_of(nested);
  if (shape && count != count_of(*shape)) {
    data.fail(fmt::format("has {}, but shape {} needs {}", plural(count, "value"), *shape, count_of(*shape)));
  }
  if (shape && nested.size() > 1 && count > 0 && nested != *shape) {
    data.fail(fmt::format("is nested as {}, but the shape is {}", nested, *shape));
  }
  if (!dtype) {
    dtype = count == 0 || widest == Scalar::Kind::Real ? DType::Float32
            : widest == Scalar::Kind::Bool             ? DType::Bool
                                                       : DType::Int64;
  }
  Bytes bytes(count * size_of(*dtype));
  int64_t index = 0;
  auto store = [&](const Scalar& value) {
    value.store(*dtype, bytes.data(), index++);
    return misfit(value, *dtype);
  };
  for_each_value(data, data.json(), nested, where, store);
  return {*dtype, shape.value_or(nested), std::move(bytes)};
}

/// Elements that share a place in memory cannot have different values.
void check_overlap(const Field& strides, const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  const Fill* fill = tensor.fill();
  if (!layout.may_overlap() && (fill != nullptr || !layout.has_zero_stride())) return;
  if (fill != nullptr && fill->kind == Fill::Kind::Constant) return;
  if (fill != nullptr && tensor.count() > (1 << 20)) {
    strides.fail("they may overlap, which a large generated tensor allows only through strides of 0");
  }
  std::unordered_map<int64_t, int64_t> first_at;
  const auto bits = [&](int64_t index) {
    ElementBytes element{};
    tensor.read(index, 1, element.data());
    return element;
  };
  // Generated values could agree by chance under one seed and not under another, so they must not overlap at all.
  const Tensor numbered = Tensor(DType::Int64, layout.shape, Fill::arange()).with_layout(layout.strides, 0);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const int64_t first = first_at.try_emplace(layout.locate(i), i).first->second;
    if (fill != nullptr ? numbered.integer(first) == numbered.integer(i) : bits(first) == bits(i)) continue;
    strides.fail(fmt::format("elements {} and {} overlap in memory but have different values",
                             coordinates(layout.shape, first), coordinates(layout.shape, i)));
  }
}

Tensor with_placement(const Field& field, const Tensor& plain) {
  const std::optional<Field> strides = field.find("strides");
  const std::optional<Field> offset = field.find("offset");
  const Layout layout{plain.shape(), strides ? strides->integers() : plain.layout().strides,
                      offset ? offset->integer() : 0};
  if (layout.offset < 0) offset->fail("is negative");
  if (layout.strides.size() != layout.shape.size()) {
    strides->fail(fmt::format("has {}, but the shape {} has {}",
                              plural(static_cast<int64_t>(layout.strides.size()), "number"), layout.shape,
                              layout.shape.size()));
  }
  if (std::any_of(layout.strides.begin(), layout.strides.end(), [](int64_t s) { return s < 0; })) {
    strides->fail("a stride is negative");
  }
  if (!layout.is_valid()) field.fail("the strides and offset overflow: the limit is 2^56 elements");
  Tensor tensor = plain.with_layout(layout.strides, layout.offset);
  if (strides) check_overlap(*strides, tensor);
  return tensor;
}

/// A dtype that is given converts the values, since NumPy cannot save every one.
Tensor read_stored(const Field& field, const TensorFiles& files, std::optional<DType> dtype,
                   const std::optional<Shape>& shape) {
  const Field file = field.get("file");
  if (!files) file.fail("no file can be read here");
  const std::optional<Field> name = field.find("name");
  Tensor tensor;
  try {
    tensor = files(file.text(), name ? name->text() : "", dtype);
  } catch (const UsageError& error) {
    file.fail(fmt::format("{}: {}", quote(file.text()), error.what()));
  }
  if (shape && count_of(*shape) != tensor.count())
    field.fail(fmt::format("the file's shape is {}, and not {}", tensor.shape(), *shape));
  if (shape && *shape != tensor.shape()) tensor = tensor.reshaped(*shape);
  if (!dtype || *dtype == tensor.dtype()) return tensor;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (const std::string problem = misfit(tensor.at(i), *dtype); !problem.empty())
      file.fail(fmt::format("at element {}: {}", i, problem));
  }
  return tensor.converted(*dtype);
}

Json write_fill(const Fill& fill) {
  const FillForm& form = fill_forms().at(static_cast<size_t>(fill.kind));
  Json json{{"kind", form.name}};
  for (size_t i = 0; i < fill.values.size(); ++i) {
    if (takes_list(fill.kind)) {
      json["values"].push_back(to_json(fill.values[i]));
    } else {
      json[form.keys[i]] = to_json(fill.values[i]);
    }
  }
  return json;
}

}  // namespace

Tensor read_tensor(const Field& field, const TensorFiles& files) {
  if (!field.json().is_object()) return read_data(field, std::nullopt, std::nullopt);
  field.allow_keys({"dtype", "shape", "data", "fill", "file", "name", "strides", "offset", "device", "withheld"});
  if (field.find("withheld"))
    field.fail("its values were private or too many for a report, and this run saved none beside it");
  std::optional<DType> dtype;
  if (const auto given = field.find("dtype")) dtype = given->dtype();
  std::optional<Shape> shape;
  if (const auto given = field.find("shape")) {
    shape = given->integers();
    if (shape->size() > kMaxRank) given->fail(fmt::format("has rank {}; the limit is {}", shape->size(), kMaxRank));
    if (std::any_of(shape->begin(), shape->end(), [](int64_t n) { return n < 0; })) given->fail("a size is negative");
    if (!shape_is_valid(*shape)) given->fail(fmt::format("{} overflows: the limit is 2^56 elements", *shape));
  }
  const std::optional<Field> data = field.find("data");
  const std::optional<Field> filled = field.find("fill");
  if (data && filled) field.fail("has both 'data' and 'fill'");
  if (field.find("file") && (data || filled))
    field.fail(fmt::format("has both 'file' and '{}'", data ? "data" : "fill"));
  if (field.find("file")) return with_placement(field, read_stored(field, files, dtype, shape));
  if (field.find("name")) field.fail("has a 'name' but no 'file'");
  if (data) return with_placement(field, read_data(*data, dtype, shape));
  if (!filled && shape && count_of(*shape) == 0) {
    return with_placement(field, Tensor(dtype.value_or(DType::Float32), *shape, Bytes()));
  }
  if (!filled) field.fail("needs 'data' or 'fill', or a 'file'");
  if (!shape) field.fail("'shape' is missing, which a fill needs");
  Fill fill = read_fill(*filled);
  const bool whole = fill.kind == Fill::Kind::Integers || fill.kind == Fill::Kind::Arange;
  if (!dtype) dtype = whole ? DType::Int64 : DType::Float32;
  check_fill(*filled, fill, *dtype, count_of(*shape));
  return with_placement(field, Tensor(*dtype, *shape, std::move(fill)));
}

Json write_tensor(const Tensor& tensor, DataForm form) {
  Json json{{"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}};
  if (tensor.layout().strides != Layout::contiguous(tensor.shape()).strides) json["strides"] = tensor.layout().strides;
  if (tensor.layout().offset != 0) json["offset"] = tensor.layout().offset;
  if (tensor.fill() != nullptr) {
    json["fill"] = write_fill(*tensor.fill());
  } else if (form == DataForm::Numbers || tensor.count() == 0) {
    Json& data = json["data"] = Json::array();
    for (int64_t i = 0; i < tensor.count(); ++i)
      data.push_back(to_json(shortest_element(tensor.dtype(), tensor.at(i))));
  }
  return json;
}

Json write_tensors(const std::vector<Tensor>& tensors, DataForm form) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors) list.push_back(write_tensor(tensor, form));
  return list;
}

}  // namespace opcheck
