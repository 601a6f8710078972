// The rules by which a program is made. They keep it defined: no write overlaps what it reads, and nothing overflows.
#include <span>

#include "cases/programs/programs.hpp"
#include "support/json.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

constexpr double kLargestExact = 0x1p22;  // float32 holds every sum on the way to it
constexpr double kAnyBits = 0x1p70;       // the bound of integers that are made of others' bits
constexpr int64_t kMostInValue = 1 << 15;

struct Variable {
  std::string name;
  DType dtype;
  Shape shape;
  size_t storage;
  bool is_contiguous;  // known to be, from the start of its storage
  bool is_writable = true;
  bool is_read = false;
};

Json operand(const Variable& variable) { return {{"operand", variable.name}}; }

class ProgramWriter {
 public:
  /// Adds to `graph` and `args`, with names that end in `suffix`.
  ProgramWriter(uint64_t key, std::string suffix, Json& graph, Args& args)
      : random_(key), suffix_(std::move(suffix)), graph_(graph), args_(args) {}

  void write() {
    using Rule = void (ProgramWriter::*)();
    const DType dtype =
        random_.pick(std::array{DType::Float32, DType::Float32, DType::Int64, DType::Int64, DType::Int32});
    Shape shape(random_.pick(Ints{1, 2, 2, 2, 3, 3, 4}));
    const bool is_square = random_.one_in(4);
    for (int64_t& size : shape)
      size = random_.pick(shape.size() > 2 ? Ints{1, 2, 3, 4, 8, 17} : Ints{2, 3, 4, 6, 16, 34, 67});
    if (is_square) std::ranges::fill(shape, std::min<int64_t>(shape.back(), shape.size() > 2 ? 8 : 67));
    for (int64_t i = random_.pick(Ints{1, 2, 2, 2, 3}); i > 0; --i) add_input(dtype, shape);
    // Each program leans one way, since a fault needs several steps of a sort.
    std::vector<Rule> rules{&ProgramWriter::view,   &ProgramWriter::compute, &ProgramWriter::write_to,
                            &ProgramWriter::reduce, &ProgramWriter::foreach, &ProgramWriter::view_as_dtype};
    const std::vector<Rule> leaning =
        random_.one_in(4) ? std::vector{&ProgramWriter::reduce, &ProgramWriter::compute, &ProgramWriter::view}
                          : std::vector{&ProgramWriter::write_to, &ProgramWriter::write_to, random_.pick(rules)};
    for (int i = 0; i < 2; ++i) rules.insert(rules.end(), leaning.begin(), leaning.end());
    const size_t due = graph_["steps"].size() + random_.between(5, 12);
    while (graph_["steps"].size() < due) (this->*random_.pick(rules))();
    for (const Variable& variable : to_view_back_) in_other_dtype(variable);
    for (size_t i = inputs_; i < variables_.size(); ++i) {
      const Variable& variable = variables_[i];
      if (variable.is_read ? random_.one_in(8) : variable.storage >= inputs_ || random_.one_in(2))
        graph_["outputs"].push_back(variable.name);
    }
  }

 private:
  void add_input(DType dtype, const Shape& shape) {
    constexpr int kValues = 13;  // which divides no size
    std::vector<Scalar> values(kValues);
    for (Scalar& value : values) value = random_.between(-9, 9);
    Tensor tensor(dtype, shape, Fill::cycle(std::move(values)));
    using enum Arrangement;
    if (random_.one_in(3))
      tensor = arranged(tensor, random_.pick(std::array{Transposed, ChannelsLast, Sliced})).value_or(tensor);
    const std::string name = fmt::format("{}{}", static_cast<char>('a' + inputs_++), suffix_);
    args_.set(name, tensor);
    variables_.push_back({name, dtype, shape, new_storage(9), tensor.layout() == Layout::contiguous(shape)});
  }

  size_t new_storage(double bound) {
    bounds_.push_back(bound);
    return bounds_.size() - 1;
  }

  /// The last one as often as all others. Nothing if none suits.
  std::optional<Variable> any(const std::function<bool(const Variable&)>& suits) {
    std::vector<Variable> fitting;
    std::ranges::copy_if(variables_, std::back_inserter(fitting), suits);
    if (fitting.empty()) return std::nullopt;
    return random_.one_in(3) ? fitting.back() : random_.pick(fitting);
  }

  double bound(const Variable& variable) const { return bounds_[variable.storage]; }

  void step(const std::string& op, const Json& args, const Json& into = Json::array()) {
    graph_["steps"].push_back({{"op", "aten::" + op}, {"args", args}, {"keywords", Json::object()}, {"into", into}});
    const std::string text = compact(args);
    for (Variable& variable : variables_) variable.is_read |= contains(text, '"' + variable.name + '"');
  }

  Variable make(const std::string& op, const Json& args, Variable result) {
    result.name = fmt::format("v{}{}", variables_.size() - inputs_, suffix_.empty() ? "" : "_" + suffix_);
    result.is_read = false;
    step(op, args, result.name);
    return variables_.emplace_back(std::move(result));
  }

  struct Slice {
    int64_t start;
    int64_t length;
    int64_t stride;
  };

  /// One for each of the first dimensions, as in x[1:, :].
  std::vector<Slice> any_slices(const Shape& shape) {
    std::vector<Slice> slices;
    const bool is_whole = random_.one_in(3);
    for (const int64_t size : std::span(shape).first(std::min<size_t>(shape.size(), random_.one_in(3) ? 1 : 2))) {
      const int64_t start = random_.between(0, size / 2);
      const int64_t stride = random_.one_in(4) ? 2 : 1;
      const int64_t length = random_.between(1, (size - start + stride - 1) / stride);
      slices.push_back(is_whole || random_.one_in(2) ? Slice{0, size, 1} : Slice{start, length, stride});
    }
    return slices;
  }

  Variable sliced(Variable x, const std::vector<Slice>& slices) {
    for (size_t dim = 0; dim < slices.size(); ++dim) {
      const auto [start, length, stride] = slices[dim];
      const int64_t end = start + (length - 1) * stride + 1;
      const Json args{operand(x), dim, start, end == x.shape[dim] ? INT64_MAX : end, stride};  // as Python's open end
      x.is_contiguous = x.is_contiguous && length == x.shape[dim];
      x.shape[dim] = length;
      x = make("slice.Tensor", args, x);
    }
    return x;
  }

  void view() {
    const Variable x = any([](const Variable& v) { return !v.shape.empty(); }).value();
    const int64_t rank = std::ssize(x.shape);
    const int64_t dim = random_.between(0, rank - 1);
    Variable result = x;
    result.is_contiguous = false;
    const int64_t kind = random_.between(0, 5);
    if (kind == 0 && rank > 1) {
      const int64_t other = (dim + random_.between(1, rank - 1)) % rank;
      std::swap(result.shape[dim], result.shape[other]);
      make("transpose.int", {operand(x), dim, other}, result);
    } else if (kind == 1 && rank > 1) {
      result.shape.erase(result.shape.begin() + dim);
      make("select.int", {operand(x), dim, random_.between(0, x.shape[dim] - 1)}, result);
    } else if (kind == 2 && x.is_contiguous) {
      result = x;
      result.shape =
          rank == 1 || random_.one_in(2) ? Shape{count_of(x.shape)} : Shape(x.shape.rbegin(), x.shape.rend());
      make("view.default", {operand(x), result.shape}, result);
    } else if (kind == 3 && rank < 4 && count_of(x.shape) * 3 <= kMostInValue) {
      result.shape.insert(result.shape.begin(), 3);
      result.is_writable = false;
      make("expand.default", {operand(x), result.shape}, result);
    } else {
      sliced(x, any_slices(x.shape));
    }
  }

  /// Between integers only: the sign of a float's zero may differ under the compiler.
  static bool has_other_dtype(const Variable& v) {
    return is_integer(v.dtype) && v.is_contiguous && !v.shape.empty() &&
           (v.dtype == DType::Int64 || v.shape.back() % 2 == 0);
  }

  /// As code that works on bits does: it goes on from the view, perhaps in place, and in the end views that back.
  void view_as_dtype() {
    const auto x = any(has_other_dtype);
    if (!x) return;
    compute_from(in_other_dtype(*x));
    const Variable made = variables_.back();
    if (made.storage == x->storage) return;
    if (random_.one_in(2) && may_hold(made, bound(made) + 1, true)) step("add_.Tensor", {operand(made), 1});
    if (has_other_dtype(made) && !random_.one_in(3)) to_view_back_.push_back(made);
  }

  Variable in_other_dtype(const Variable& x) {
    Variable result = x;
    const bool narrows = x.dtype == DType::Int64;
    result.dtype = narrows ? DType::Int32 : DType::Int64;
    result.shape.back() = narrows ? x.shape.back() * 2 : x.shape.back() / 2;
    result = make("view.dtype", {operand(x), {{"dtype", name_of(result.dtype)}}}, result);
    if (!narrows) bounds_[x.storage] = kAnyBits;
    if (narrows) halved_.insert(x.storage);
    return result;
  }

  std::optional<Variable> partner_of(const Variable& x, bool is_source) {
    return any([&](const Variable& y) {
      const std::optional<Shape> both = broadcast_shapes(x.shape, y.shape);
      if (y.dtype != x.dtype || !both || count_of(*both) > kMostInValue) return false;
      return !is_source || (y.storage != x.storage && *both == x.shape);
    });
  }

  void compute() {
    compute_from(any([](const Variable&) { return true; }).value());
  }

  void compute_from(const Variable& x) {
    const Variable y = partner_of(x, false).value();
    Variable result{"", x.dtype, x.shape, 0, x.is_contiguous};
    const auto finish = [&](const std::string& op, const Json& args, double most) {
      if (most > kLargestExact && op != "clone.default") return;
      result.storage = new_storage(most);
      last_read_ = x.storage;
      make(op, args, result);
    };
    const int64_t kind = random_.between(0, 6);
    if (kind == 0) return finish("clone.default", Json::array({operand(x)}), bound(x));
    if (kind == 1 && !x.shape.empty()) return finish("flip.default", {operand(x), Ints{-1}}, bound(x));
    if (kind < 4) return finish(random_.one_in(2) ? "mul.Tensor" : "add.Tensor", {operand(x), 3}, 3 * bound(x) + 3);
    result.shape = broadcast_shapes(x.shape, y.shape).value();
    result.is_contiguous = x.is_contiguous && y.is_contiguous;
    const std::string op = random_.pick(std::array{"add.Tensor", "sub.Tensor", "mul.Tensor", "maximum.default"});
    finish(op, {operand(x), operand(y)}, op == "mul.Tensor" ? bound(x) * bound(y) : bound(x) + bound(y));
  }

  void reduce() {
    const Variable x = any([](const Variable& v) { return !v.shape.empty(); }).value();
    const int64_t dim = random_.between(0, std::ssize(x.shape) - 1);
    const std::string op =
        random_.pick(std::array{"sum.dim_IntList", "sum.dim_IntList", "amax.default", "cumsum.default"});
    const bool adds = op != "amax.default";
    const double most = bound(x) * static_cast<double>(adds ? x.shape[dim] : 1);
    if (adds && most > kLargestExact) return;
    Variable result{"", adds && is_integer(x.dtype) ? DType::Int64 : x.dtype, x.shape, new_storage(most), false};
    last_read_ = x.storage;
    if (op == "cumsum.default") return static_cast<void>(make(op, {operand(x), dim}, result));
    const bool keeps = !random_.one_in(3);
    result.shape[dim] = 1;
    if (!keeps) result.shape.erase(result.shape.begin() + dim);
    make(op, {operand(x), Ints{dim}, keeps}, result);
  }

  /// False if its storage would then hold too large a number.
  bool may_hold(const Variable& target, double most, bool is_arithmetic) {
    if (is_arithmetic && most > kLargestExact) return false;
    const bool spoils_whole = target.dtype == DType::Int32 && halved_.contains(target.storage);
    bounds_[target.storage] = spoils_whole ? kAnyBits : std::max(bound(target), most);
    return true;
  }

  /// Mostly in the storage that was last read: the compiler must keep that read before this write.
  Variable target() {
    const auto read = any([&](const Variable& v) { return v.is_writable && v.storage == last_read_; });
    return read && !random_.one_in(3) ? *read : any([](const Variable& v) { return v.is_writable; }).value();
  }

  void write_to() {
    Variable x = target();
    std::optional<Variable> y = partner_of(x, true);
    if (!x.shape.empty() && random_.one_in(2)) {  // x[...] = y[...]
      const std::vector<Slice> slices = any_slices(x.shape);
      if (y && y->shape == x.shape) y = sliced(*y, slices);
      x = sliced(x, slices);
      if (y && broadcast_shapes(x.shape, y->shape) != x.shape) y = partner_of(x, true);
    }
    const int64_t kind = random_.between(y ? 0 : 3, 5);
    if (kind < 3) last_read_ = y->storage;
    if (kind < 2 && may_hold(x, bound(*y), false)) return step("copy_.default", {operand(x), operand(*y)});
    if (kind == 2 && may_hold(x, bound(x) + bound(*y), true)) return step("add_.Tensor", {operand(x), operand(*y)});
    if (kind == 3 && may_hold(x, bound(x) + 1, true)) return step("add_.Tensor", {operand(x), 1});
    if (kind == 4 && may_hold(x, 2 * bound(x), true)) return step("mul_.Tensor", {operand(x), 2});
    if (may_hold(x, 5, false)) step("fill_.Scalar", {operand(x), 5});
  }

  /// A GPU runs the members at once, so none may share memory with another's target.
  void foreach () {
    const Variable x = target();
    const auto y =
        any([&](const Variable& v) { return v.is_writable && v.storage != x.storage && v.dtype == x.dtype; });
    const std::vector targets = y && !random_.one_in(3) ? std::vector{x, *y} : std::vector{x};
    Json list = Json::array();
    Json sources = Json::array();
    double most = 0;
    for (const Variable& target : targets) {
      const auto source = any([&](const Variable& v) {
        return v.dtype == x.dtype && v.shape == target.shape && v.storage != targets.front().storage &&
               v.storage != targets.back().storage;
      });
      list.push_back(operand(target));
      if (source) sources.push_back(operand(*source));
      if (source) last_read_ = source->storage;
      most = std::max(most, 2 * bound(target) + (source ? bound(*source) : 2));
    }
    if (!std::ranges::all_of(targets, [&](const Variable& target) { return may_hold(target, most, true); })) return;
    if (sources.size() < list.size() || random_.one_in(3))
      return step(random_.one_in(2) ? "_foreach_add_.Scalar" : "_foreach_mul_.Scalar", Json::array({list, 2}));
    step(random_.one_in(2) ? "_foreach_add_.List" : "_foreach_copy_.default", Json::array({list, sources}));
  }

  Random random_;
  std::string suffix_;
  Json& graph_;
  Args& args_;
  size_t last_read_ = 0;  // a storage
  size_t inputs_ = 0;     // the first variables, and the first storages
  std::vector<Variable> variables_;
  std::vector<Variable> to_view_back_;
  std::vector<double> bounds_;  // by storage: no element is larger in size
  std::set<size_t> halved_;     // storages of int64 that have a view as int32
};

Case program_case(uint64_t seed, int64_t first, int count, std::string id) {
  Case c{{.registered = "graph::program", .context = {.compile = Shapes::Static}}, std::move(id)};
  Json graph{{"steps", Json::array()}, {"outputs", Json::array()}};
  for (int i = 0; i < count; ++i) {
    const uint64_t key = random_bits(random_key(seed, "program"), static_cast<uint64_t>(first + i));
    ProgramWriter(key, count == 1 ? "" : std::to_string(i), graph, c.args).write();
  }
  set_program(std::move(graph), c);
  c.is_built_in = c.needs_pytorch = true;
  c.since = 3;
  return c;
}

}  // namespace

std::vector<Case> programs_of_pack(uint64_t seed, int64_t number) {
  std::vector<Case> cases;
  for (int i = 0; i < kProgramsInPack; ++i)
    cases.push_back(
        program_case(seed, number * kProgramsInPack + i, 1, fmt::format("program/{}-{}-{}", seed, number, i)));
  return cases;
}

Case pack_of_programs(uint64_t seed, int64_t number) {
  return program_case(seed, number * kProgramsInPack, kProgramsInPack, fmt::format("program/{}-{}", seed, number));
}

}  // namespace opcheck
