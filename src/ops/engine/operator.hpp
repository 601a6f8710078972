// An operator: all that the rest of opcheck knows about one. docs/adding-an-operator.md walks through an example.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/engine/abilities.hpp"
#include "ops/engine/checks.hpp"
#include "ops/engine/expected.hpp"
#include "ops/engine/plan.hpp"
#include "ops/engine/triggers.hpp"

namespace opcheck {

/// What a parameter takes.
enum class Kind {
  Data,      // a tensor; all of a call's share one dtype, which is the case's
  DataList,  // a list of such tensors
  Index,     // an int64 tensor
  AnyIndex,  // an int64 or int32 tensor
  Mask,      // a bool tensor
  Tensor,    // a tensor whose dtype the operator checks itself
  Int,
  Ints,        // one integer, or a list; always a list in Args
  IntsOrText,  // the same, or a word
  Number,
  Flag,
  Text,
  DType,
};

struct Param {
  Param(std::string_view name, Kind kind);
  Param(std::string_view name, Kind kind, Value fallback);
  OPCHECK_DECLARE_COPYING(Param);

  std::string name;
  Kind kind;
  std::optional<Value> fallback;  // the default; none for a required argument

  bool is_tensor() const { return kind <= Kind::Tensor; }
};

/// One way to compute the operator on a device.
struct Route {
  std::string name;
  std::function<void(const Args&, Plan&)> plan;
};

/// The route that every operator has.
inline constexpr const char* kKernelRoute = "kernel";
/// The same with a device assert in a kernel.
inline constexpr const char* kAssertRoute = "kernel-assert";

/// cuBLAS or rocBLAS, through `Plan::multiply`. Only real GPUs have it.
inline constexpr const char* kVendorRoute = "vendor";

/// The public PyTorch function. Only `torch:` devices have it and the next two, and they have no others.
inline constexpr const char* kTorchRoute = "torch";
/// The same under torch.compile.
inline constexpr const char* kCompileRoute = "torch-compile";
/// The user's own function in its place.
inline constexpr const char* kUserRoute = "user";

constexpr bool is_pytorch_route(std::string_view name) {
  return name == kTorchRoute || name == kCompileRoute || name == kUserRoute;
}

/// Runs the same route again on other arguments. Empty when the outputs come from a file.
using Rerun = std::function<Tensors(const Args&)>;

/// True if `actual`, which holds elements [begin, end) of the output, is exactly right. False says nothing.
using Shortcut = std::function<bool(int64_t begin, int64_t end, const std::byte* actual)>;

struct Operator {
  std::string name;
  std::string family;
  /// The first case set that had it (kCaseSet). None of its cases is older.
  int since = 1;
  std::vector<Param> params;
  DTypes dtypes;
  /// The public PyTorch function: "F.softmax". routes/python_call.cpp has how it is called.
  std::string torch;
  Abilities abilities = {};
  /// The function of python/opcheck/adapters/ that is given `torch` and the arguments, if one must stand between them.
  std::string adapter = {};
  bool is_gradient = false;                 // of another operator
  std::vector<std::string> constants = {};  // floating parameters for which PyTorch has no derivative
  /// Gives the outputs' dtypes and shapes, or throws Refusal. The tensors' dtypes have been checked by then.
  /// Where only PyTorch has the operator it refuses nothing, serves only to make an `out`, and may be empty.
  std::function<OutputSpecs(const Args&)> check;
  /// The operands whose values `check` may have to read, every one of them. Other checks take no time.
  std::vector<std::string> check_reads = {};
  /// About the multiply-adds or element visits of a call, where that is not the size of its operands or outputs, or
  /// where `check` reads values. It reads none itself, and may throw Refusal.
  std::function<double(const Args&)> work = {};
  /// The arguments that an accepted call writes to. To `reference` they are further outputs, after those of `check`.
  std::function<OutputSpecs(const Args&)> updates = {};
  /// May be empty if `properties` judges everything.
  Reference reference = {};
  /// For a single output that is quicker to verify than to compute. It may return an empty shortcut.
  std::function<Shortcut(const Args&)> shortcut = {};
  /// Judges what the reference leaves open, and returns what is wrong or nothing.
  std::function<std::string(const Args&, const Tensors& outputs, const Rerun&)> properties = {};
  std::vector<Mode> modes = {};
  Computation computation = Computation::Other;
  /// A copy or a cast: the sign of a zero counts.
  bool signed_zeros = false;
  /// False where atomics, ties or a library's choice of algorithm let a healthy GPU give other bits from run to run.
  bool deterministic = true;
  /// None where only PyTorch has the operator. It then has no reference either, and is judged by an estimate.
  std::vector<Route> routes;
  Recipe recipe;
  /// Built-in cases beyond those of the shared triggers.
  std::function<void(CaseList&)> cases = {};
  /// The calls on which a healthy kernel may be far from the reference, by no known limit. None is generated.
  std::function<bool(const Case&)> lacks_limit = {};
  /// The calls in which a GPU adds many terms one at a time in a half type, and stalls if they lean one way.
  std::function<bool(const Args&)> stalls = {};

  bool needs_pytorch() const { return routes.empty(); }
  /// `args` in the order of `params`, with defaults filled in and a lone integer made a list where one is due.
  Args complete(const Args& args) const;
  /// The dtype of the data operands, or else the `dtype` argument.
  DType dtype_of(const Args& args) const;
  /// Checks complete arguments, dtypes included. Throws Refusal.
  OutputSpecs outputs_of(const Args& args) const;
  /// The same, followed by the arguments that the call updates.
  OutputSpecs written_by(const Args& args) const;
  bool accepts(const Args& args) const;
  /// Null if it has none of that name.
  const Route* route(std::string_view wanted) const;
  /// "softmax(input, dim)".
  std::string signature() const;
};

/// A static object of this type adds operators to the catalogue.
struct Registration {
  explicit Registration(std::vector<Operator> (*make)());
};

/// Sorted by name.
const std::vector<Operator>& all_operators();
/// Takes any letter case, and prefixes such as `torch.` and `F.`. Null if there is none.
const Operator* find_operator(std::string_view name);
/// "unknown operator 'onehot'. Did you mean 'one_hot'?"
std::string unknown_operator(std::string_view name);

}  // namespace opcheck
