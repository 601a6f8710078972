#include "cases/shrink.hpp"

#include <set>

#include "cases/catalogue_call.hpp"
#include "cases/fused_calls.hpp"
#include "cases/private_numbers.hpp"
#include "cases/programs/programs.hpp"
#include "cases/reshape.hpp"
#include "cases/ties.hpp"
#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

constexpr int64_t kOwnData = 4096;  // a tensor this small gets data of its own, so that cutting it keeps its values
constexpr int64_t kPrintable = 64;

/// The arguments that may hold sizes.
std::vector<std::string> size_arguments(const Call& call) {
  std::vector<std::string> names;
  for (const auto& [name, value] : call.args.all()) {
    const auto* number = std::get_if<Scalar>(&value);
    const bool amount = call.op != nullptr &&
                        std::any_of(call.op->params.begin(), call.op->params.end(), [&given = name](const Param& p) {
                          return p.name == given && p.kind == Kind::Number;
                        });
    const bool numbers = std::holds_alternative<Ints>(value) ||
                         (number != nullptr && number->kind() == Scalar::Kind::Integer && !amount);
    if (numbers && !name.starts_with("dim") && name != "seed") names.push_back(name);
  }
  return names;
}

/// The group norms take their input's sizes as arguments too.
Args with_derived_sizes(Args args) {
  const auto* input = std::get_if<Tensor>(args.find("input"));
  if (!args.has("HxW") || input == nullptr || input->rank() < 2) return args;
  const Axis channels(input->shape(), 1);
  return args.set("N", channels.outer).set("C", channels.length).set("HxW", channels.inner);
}

Ints numbers_in(const Args& args, const std::string& name) {
  if (const auto* list = std::get_if<Ints>(args.find(name))) return *list;
  return args.has(name) ? Ints{args.integer(name)} : Ints{};
}

/// One size, in some of the places where it occurs. Operands must agree on most sizes, so these change together.
struct Extent {
  int64_t size;
  std::set<std::pair<std::string, size_t>> places;  // an operand or argument, and a position in its shape or list
};

/// For each size: all its places, those at the same distance from the end, and each place alone.
std::vector<Extent> extents_of(const std::vector<std::string>& sizes_in, const Args& args) {
  std::vector<std::pair<std::string, Ints>> lists;
  for (const auto& [name, tensor] : args.operands()) lists.emplace_back(name, tensor.shape());
  for (const std::string& name : sizes_in) lists.emplace_back(name, numbers_in(args, name));
  std::vector<Extent> extents;
  for (const int together : {0, 1, 2, 3}) {
    for (const auto& [name, sizes] : lists) {
      for (size_t d = 0; d < sizes.size(); ++d) {
        Extent extent{sizes[d], {}};
        for (const auto& [other, others] : lists) {
          for (size_t e = 0; e < others.size(); ++e) {
            const std::array joined{true, others.size() - e == sizes.size() - d, e == d, other == name && e == d};
            if (others[e] == extent.size && joined.at(together)) extent.places.emplace(other, e);
          }
        }
        const auto same = [&](const Extent& known) { return known.places == extent.places; };
        if (extent.size > 1 && std::none_of(extents.begin(), extents.end(), same)) extents.push_back(std::move(extent));
      }
    }
  }
  std::stable_sort(extents.begin(), extents.end(), [](const Extent& a, const Extent& b) { return a.size > b.size; });
  return extents;
}

Args with_size(const std::vector<std::string>& sizes_in, const Args& args, const Extent& extent, int64_t size,
               bool keep_last) {
  const auto changed = [&](const std::string& name, Ints sizes) {
    for (size_t d = 0; d < sizes.size(); ++d) sizes[d] = extent.places.contains({name, d}) ? size : sizes[d];
    return sizes;
  };
  Args result = args.map_operands(
      [&](const std::string& name, const Tensor& t) { return resized(t, changed(name, t.shape()), keep_last); });
  for (const std::string& name : sizes_in) {
    const Ints sizes = changed(name, numbers_in(args, name));
    result.set(name, std::holds_alternative<Scalar>(*args.find(name)) ? Value(Scalar(sizes[0])) : Value(sizes));
  }
  return with_derived_sizes(result);
}

/// Indices into a dimension that has become smaller.
Args with_indices_below(const Operator* op, const Args& args, int64_t bound) {
  const auto is_data = [&](const std::string& name) {
    if (op == nullptr) return name == "self";
    const auto param =
        std::find_if(op->params.begin(), op->params.end(), [&](const Param& p) { return p.name == name; });
    return param == op->params.end() || (param->kind == Kind::Data && op->dtypes.size() > 1);
  };
  return args.map_operands([&](const std::string& name, const Tensor& t) {
    if (is_data(name) || !is_integer(t.dtype())) return t;
    if (t.fill() == nullptr)
      return with_values(t, [&](const Scalar& v) { return v.integer() < 0 ? v : Scalar(v.integer() % bound); });
    return Tensor(t.dtype(), t.shape(), Fill::integers(0, bound)).with_layout(t.layout().strides, t.layout().offset);
  });
}

class Shrinker {
 public:
  Shrinker(const Case& failing, const std::function<Trial(const Case&)>& attempt)
      : op_(failing.op), attempt_(attempt), result_{failing} {
    result_.smallest.expect_outputs.reset();
    result_.smallest.is_repeated = false;
  }

  Shrunk run() && {
    // What a forward call has saved for its gradient fits no other inputs.
    const std::optional<Case> forward = as_forward_call(result_.smallest);
    if (reads_reserve(result_.smallest) || (forward && !keep_if_failing(*forward))) return {result_.smallest};
    do {
      progress_ = false;
      result_.nearest_passing.reset();
      generated_values();
      uniform_values();
      plain_context();
      default_arguments();
      shorter_lists();
      plain_layouts();
      smaller_sizes();
      fewer_dimensions();
      simpler_values();
    } while (progress_ && !stopped_);
    return std::move(result_);
  }

 private:
  Args current() const { return result_.smallest.inputs(); }

  bool is_catalogued(const Args& args) const {
    Call call = result_.smallest;
    call.args = args.seeded(result_.smallest.seed);
    return catalogue_call(call).has_value();
  }

  /// Of a registered call with other sizes, which its kernel may not check.
  bool stays_valid(const Args& from, const Args& args) const {
    return op_ != nullptr || (is_catalogued(from) ? is_catalogued(args) : keeps_ties(from, args));
  }

  /// What the catalogue does not know is left to PyTorch, and its refusal is no failure alike.
  bool accepts(const Args& args) const {
    try {
      if (op_ != nullptr) op_->outputs_of(args.seeded(result_.smallest.seed));
      return true;
    } catch (const Refusal& refusal) {
      return refusal.kind == Refusal::Kind::Outside && is_outside_;
    }
  }

  /// Keeps `args` if they fail alike.
  bool keep_if_failing(const Args& args) {
    Case candidate = result_.smallest;
    candidate.args = args;
    return keep_if_failing(std::move(candidate));
  }

  bool keep_if_failing(Case candidate) {
    const Args args = candidate.args;
    if (stopped_ || !accepts(args)) return false;
    const Trial trial = attempt_(candidate);
    stopped_ = trial == Trial::Stop;
    std::optional<Case>& nearest = result_.nearest_passing;
    if (trial == Trial::Passes && (!nearest || args.elements() > nearest->args.elements())) nearest = candidate;
    if (trial != Trial::FailsAlike) return false;
    result_.smallest = std::move(candidate);
    nearest.reset();
    return result_.changed = progress_ = true;
  }

  bool try_operand(const std::string& name, const Tensor& tensor) {
    return keep_if_failing(
        current().map_operands([&](const std::string& other, const Tensor& t) { return other == name ? tensor : t; }));
  }

  /// A case that also fails on generated values is nobody's secret.
  void generated_values() {
    for (const bool like_the_data : {false, true}) {
      if (!result_.smallest.is_private) return;
      Case candidate = with_generated_numbers(result_.smallest);
      candidate.args = candidate.inputs().map_operands(
          [&](const std::string&, const Tensor& t) { return generated_like(t, like_the_data); });
      candidate.is_private = false;
      keep_if_failing(std::move(candidate));
      result_.nearest_passing.reset();
    }
  }

  /// A reproducer needs 30 lines more for normal ones.
  void uniform_values() {
    bool has_normal = false;
    const Args uniform = current().map_operands([&](const std::string&, const Tensor& t) {
      if (t.fill() == nullptr || t.fill()->kind != Fill::Kind::Normal) return t;
      has_normal = true;
      const double mean = t.fill()->values[0].real();
      const double reach = 2 * t.fill()->values[1].real();
      return Tensor(t.dtype(), t.shape(), Fill::uniform(mean - reach, mean + reach))
          .with_layout(t.layout().strides, t.layout().offset);
    });
    if (has_normal) keep_if_failing(uniform);
  }

  void plain_context() {
    const auto try_without = [&](bool has, const std::function<void(Case&)>& remove) {
      Case candidate = result_.smallest;
      remove(candidate);
      if (has) keep_if_failing(std::move(candidate));
    };
    const Case& now = result_.smallest;
    for (const Shapes shapes : {Shapes::Static, Shapes::Dynamic})
      try_without(now.context.compile == Shapes::Both, [&](Case& c) { c.context.compile = shapes; });
    try_without(now.context.grad, [](Case& c) { c.context.grad = false; });
    try_without(now.context.incoming.has_value(), [](Case& c) { c.context.incoming.reset(); });
    try_without(!now.context.frozen.empty(), [](Case& c) { c.context.frozen.clear(); });
    try_without(now.context.autocast.has_value(), [](Case& c) { c.context.autocast.reset(); });
    try_without(!now.context.settings.empty(), [](Case& c) { c.context.settings.clear(); });
    try_without(drops_out(now), [](Case& c) { c.args.set("dropout_p", Scalar(0.0)); });
    try_without(now.in_place, [](Case& c) { c.in_place = false; });
    try_without(op_ != nullptr && now.args.has("out"), [](Case& c) { c.args = c.args.without("out"); });
  }

  void default_arguments() {
    for (const Param& param : op_ != nullptr ? op_->params : std::vector<Param>()) {
      if (!param.fallback) continue;
      const Args plain = current().with(
          param.name, *op_->complete(current().without("out").with(param.name, None())).find(param.name));
      if (plain.describe() != current().describe()) keep_if_failing(plain);
    }
    for (const char* optional : {"weight", "bias", "attn_mask", "attn_bias"}) {
      if (op_ == nullptr && current().has(optional)) keep_if_failing(current().with(optional, None()));
    }
  }

  /// Of an optimizer's or another foreach call, whose lists go together.
  void shorter_lists() {
    const auto* first = std::get_if<Tensors>(result_.smallest.args.find("self"));
    if (first == nullptr || first->size() < 2 || !result_.smallest.on_cpu.empty()) return;
    const auto length = std::ssize(*first);
    for (const auto& [from, to] : {std::pair(int64_t{0}, length / 2), std::pair(length / 2, length)}) {
      const Args whole = current();
      Args args = whole;
      for (const auto& [name, value] : whole.all()) {
        const auto cut = [&, &name = name, from = from, to = to]<class List>(const List* list) {
          if (list != nullptr && std::ssize(*list) == length)
            args.set(name, List(list->begin() + from, list->begin() + to));
        };
        cut(std::get_if<Tensors>(&value));
        cut(std::get_if<Scalars>(&value));
        cut(std::get_if<Ints>(&value));
      }
      if (keep_if_failing(args)) return shorter_lists();
    }
  }

  void plain_layouts() {
    for (const auto& [name, tensor] : current().operands()) {
      const Layout& layout = tensor.layout();
      if (layout == Layout::contiguous(layout.shape) || try_operand(name, made_plain(tensor))) continue;
      if (layout.offset != 0 && !layout.is_dense()) try_operand(name, tensor.with_layout(layout.strides, 0));
    }
  }

  bool try_size(const Args& from, const Extent& extent, int64_t size) {
    const bool has_data = from.elements() > 0 && from.elements() <= kOwnData;
    for (const bool keep_last : {false, true}) {
      if (keep_last && !has_data) break;
      const Args args = with_size(size_arguments(result_.smallest), from, extent, size, keep_last);
      const auto keep = [&](const Args& smaller) { return stays_valid(from, smaller) && keep_if_failing(smaller); };
      if (keep(accepts(args) ? args : with_indices_below(op_, args, size))) return true;
      const auto operands = args.operands();
      const bool indexed =
          std::any_of(operands.begin(), operands.end(), [](const auto& o) { return is_integer(o.second.dtype()); });
      if (op_ == nullptr && indexed && keep(with_indices_below(op_, args, size))) return true;
    }
    return false;
  }

  /// The smallest sizes first, then bisection, which ends beside the boundary if there is one.
  bool reduce(const Extent& extent) {
    const Args from = current().map_operands(
        [](const std::string&, const Tensor& t) { return t.count() <= kOwnData ? with_own_data(t) : t; });
    int64_t low = 0;
    int64_t high = extent.size;
    while (high - low > 1 && !stopped_) {
      const int64_t size = low < 3 ? low + 1 : low + (high - low) / 2;
      // A fault of odd or of even sizes must not make bisection give up on a whole range.
      const int64_t alike = size + (size + extent.size) % 2;
      if (try_size(from, extent, size)) {
        high = size;
      } else if (size > 3 && alike != size && alike < high && try_size(from, extent, alike)) {
        std::tie(low, high) = std::pair(alike - low <= 2 ? size : low, alike);
      } else {
        low = size;
      }
    }
    return high < extent.size;
  }

  void smaller_sizes() {
    std::set<std::set<std::pair<std::string, size_t>>> done;
    for (bool again = true; again && !stopped_;) {
      const std::vector<Extent> extents = extents_of(size_arguments(result_.smallest), current());
      again = std::any_of(extents.begin(), extents.end(),
                          [&](const Extent& e) { return done.insert(e.places).second && reduce(e); });
    }
  }

  void fewer_dimensions() {
    int64_t rank = 0;
    for (const auto& operand : current().operands()) rank = std::max(rank, operand.second.rank());
    for (int64_t d = rank - 1; d >= 0 && rank > 1; --d) {
      bool possible = true;
      Args args = current().map_operands([&](const std::string&, const Tensor& t) {
        if (t.rank() < rank) return t;
        Layout layout = t.layout();
        possible = possible && layout.shape[d] == 1;
        if (!possible) return t;
        layout.shape.erase(layout.shape.begin() + d);
        layout.strides.erase(layout.strides.begin() + d);
        return t.reshaped(layout.shape).with_layout(layout.strides, layout.offset);
      });
      const auto* dim = std::get_if<Scalar>(args.find("dim"));
      if (dim != nullptr && dim->integer() > d) args.set("dim", dim->integer() - 1);
      if (dim != nullptr && dim->integer() < d - rank) args.set("dim", dim->integer() + 1);
      if (possible && keep_if_failing(with_derived_sizes(args))) --rank;
    }
  }

  void simpler_values() {
    for (const auto& [name, tensor] : current().operands()) {
      if (tensor.count() == 0 || tensor.count() > kPrintable || !is_float(tensor.dtype())) continue;
      const Tensor own = with_own_data(tensor);
      for (const double step : {0.0, 1.0, 0.125}) {
        const Tensor simpler = with_values(own, [&](const Scalar& v) {
          return step == 0 ? 1.0 : std::abs(v.real()) < 1e6 ? std::round(v.real() / step) * step + 0.0 : v.real();
        });
        if (*simpler.data() == *own.data() || try_operand(name, simpler)) break;
      }
    }
  }

  const Operator* op_;  // null for a registered one
  const std::function<Trial(const Case&)>& attempt_;
  Shrunk result_;
  bool is_outside_ = op_ != nullptr && !op_->accepts(current());
  bool progress_ = false;
  bool stopped_ = false;
};

}  // namespace

Shrunk shrink(const Case& failing, const std::function<Trial(const Case&)>& attempt) {
  const auto operands = failing.args.operands();
  const bool all_scalars = !operands.empty() && std::all_of(operands.begin(), operands.end(),
                                                            [](const auto& o) { return o.second.rank() == 0; });
  if (failing.expect_error || (all_scalars && failing.is_plain() && !failing.is_private)) return {failing};
  if (is_program(failing)) return shrink_program(failing, attempt);
  return Shrinker(failing, attempt).run();
}

}  // namespace opcheck
