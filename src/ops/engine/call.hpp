// One call of an operator: of the catalogue's, by its public PyTorch function, or of any that PyTorch has registered.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ops/engine/arrangement.hpp"
#include "tensor/args.hpp"

namespace opcheck {

struct Operator;

/// A switch under torch.backends, such as "cudnn.enabled".
struct Setting {
  std::string name;
  std::variant<bool, int64_t, std::string> value;

  bool operator==(const Setting&) const = default;
};

/// The shapes for which torch.compile makes a call's code.
enum class Shapes { Static, Dynamic, Both };

/// A function of the user's own, which stands in for PyTorch's.
struct UserFunction {
  std::string module;  // as it was typed: a name or a path
  std::string name;    // it may have dots
  std::string folder;  // in which the module is looked for
  /// "x", "dim=" if it has a default, "*" before those that go by keyword only, and "**" if it takes any keyword.
  std::vector<std::string> parameters = {};

  std::string text() const { return module + ":" + name; }
};

/// What PyTorch makes a call under.
struct Context {
  bool grad = false;  // the gradients of its floating inputs are judged too
  std::optional<DType> autocast = {};
  std::vector<Setting> settings = {};
  std::optional<Shapes> compile = {};
  std::optional<UserFunction> function = {};
  /// Operators of a compiled graph, which run in place of the one that the call is named after (cases/graph.hpp).
  std::string graph = {};
  std::optional<Arrangement> incoming = {};  // how the outputs' gradients lie in memory, if not contiguously
  std::vector<std::string> frozen = {};      // operands that get no gradient although they could
};

/// What an operator computes, as far as that decides which library and which instructions a device uses for it.
enum class Computation { Other, Product, Convolution, Attention, BatchNorm, AtomicSum };

/// What the record of a registered call has its values compared with.
enum class Ground {
  PyTorch,
  CpuKernel,  // a custom operator's own, in float64
  Reference,  // the user's or opcheck's, for a custom operator or a Python function
};

/// The module that has a Python function, or that registers a custom operator.
struct Home {
  std::string module = {};
  std::string folder = {};  // in which it is looked for, unless it is installed
  bool is_trusted = false;  // a watched program has named it. A file may come from anyone, and chooses no import
};

struct Call {
  const Operator* op = nullptr;  // null for a registered operator
  /// For the catalogue: every parameter in the operator's order, and then perhaps `out`. For a registered operator:
  /// as they were given, and in the schema's order once `bound`.
  Args args = {};
  std::string registered = {};  // "aten::add", with its overload "aten::add.Tensor", or a function's "kernels:gate"
  bool in_place = false;        // of the catalogue's: "add_"
  /// Whether PyTorch has named the overload of a registered operator, and its record has told the following.
  bool bound = false;
  std::vector<std::string> written = {};
  std::vector<std::string> constants = {};  // as Operator::constants
  std::optional<Computation> computation = {};
  std::vector<std::string> on_cpu = {};  // operands that stay there
  Context context = {};
  Ground ground = Ground::PyTorch;
  Home home = {};

  /// Of a Python function that has a reference. Its arguments arg0, arg1 and so on go by position.
  bool is_function() const;
  /// As a report has it: "softmax", "add_", "aten::add".
  std::string name() const;
  /// Of the data operands. For a registered operator, of its first inexact one.
  DType dtype() const;
  /// A call of the catalogue's that returns its results, with no gradient and no autocast.
  bool is_plain() const;
  /// The operands that it writes, in the order of the arguments.
  std::vector<std::string> written_operands() const;
  /// The operands whose gradients are judged.
  std::vector<std::string> differentiated() const;
};

}  // namespace opcheck
