// The arguments of one call of an operator.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <variant>

#include "core/tensor.hpp"

namespace opcheck {

using Tensors = std::vector<Tensor>;
/// Python's None.
using None = std::monostate;
using Value = std::variant<None, Scalar, std::string, Ints, DType, Tensor, Tensors>;

struct Argument {
  std::string name;
  Value value;
};

/// Asking for an argument as a type that it does not have is a bug in the caller, and throws std::logic_error.
class Args {
 public:
  Args();
  Args(std::initializer_list<Argument> arguments);
  // Out of line, since nearly every file copies arguments and the variant is slow to compile.
  Args(const Args&);
  Args(Args&&) noexcept;
  Args& operator=(const Args&);
  Args& operator=(Args&&) noexcept;
  ~Args();

  const std::vector<Argument>& all() const { return arguments_; }
  const Value* find(std::string_view name) const;
  Args& set(std::string_view name, Value value);
  Args with(std::string_view name, Value value) const;

  /// Given, and not None.
  bool has(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;
  const Tensors& tensors(std::string_view name) const;
  const Scalar& scalar(std::string_view name) const;
  int64_t integer(std::string_view name) const { return scalar(name).integer(); }
  double real(std::string_view name) const { return scalar(name).real(); }
  bool flag(std::string_view name) const { return scalar(name).integer() != 0; }
  const std::string& text(std::string_view name) const;
  const Ints& ints(std::string_view name) const;
  DType dtype(std::string_view name) const;

  /// Every tensor with its name; those of a list are named `name[0]`, `name[1]`, ...
  std::vector<std::pair<std::string, Tensor>> operands() const;
  /// Of all operands together: a rough measure of the work.
  double elements() const;
  /// The same arguments with each tensor replaced by `change(name, tensor)`.
  Args map_operands(const std::function<Tensor(const std::string&, const Tensor&)>& change) const;
  /// Each generated tensor draws from the stream of `seed` and its name.
  Args seeded(uint64_t seed) const;
  /// Generates now the tensors that are small enough to keep. Larger ones go on being generated piece by piece.
  Args materialized() const;
  /// "input=float32[2, 3], dim=1".
  std::string describe() const;

 private:
  std::vector<Argument> arguments_;
};

/// One value as `describe` shows it.
std::string describe(const Value& value);

}  // namespace opcheck
