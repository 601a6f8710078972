// What all reductions have in common: `dim` and `keepdim`, the walk over rows, the recipe and most built-in cases.
// An operator adds its rule for one row, its passes on the device and its data.
#pragma once

#include "ops/engine/operator.hpp"
#include "ops/shared/fold/fold.hpp"
#include "ops/shared/fold/inputs.hpp"

namespace opcheck {

/// The elements that reduce to element `index` of `out`.
template <class R>
struct ReducedRow {
  Expected<R>& out;
  int64_t index;
  int64_t length;
  double option;  // the value of `Reducer::option`
  const Arithmetic* arithmetic;
  const Tensor& input;
  const Layout& columns;
  int64_t first;

  /// The row-major index in `input` of element `j`.
  int64_t at(int64_t j) const { return first + columns.locate(j); }
  R real(int64_t j) const { return input.real(at(j)); }
  int64_t integer(int64_t j) const { return input.integer(at(j)); }
  Ball<R> exact(R value) const { return {value, 0, arithmetic}; }
  Ball<R> operator[](int64_t j) const { return exact(real(j)); }
  void set(const Ball<R>& value) const { out.set(index, value); }
  void set_integer(int64_t value) const { out.set_integer(index, value); }
};

/// A reference for one row in both precisions, made from one generic function `(const auto& row)`.
struct RowRule {
  template <class F>
  requires(!std::is_same_v<F, RowRule>) RowRule(F rule) : narrow(rule), wide(rule) {}

  void operator()(const ReducedRow<double>& row) const { narrow(row); }
  void operator()(const ReducedRow<long double>& row) const { wide(row); }

  std::function<void(const ReducedRow<double>&)> narrow;
  std::function<void(const ReducedRow<long double>&)> wide;
};

struct Reducer {
  /// What `dim` takes. None reduces everything.
  enum class Dims {
    One,          // an integer or None
    List,         // a list or None; [] reduces everything
    ListOrEmpty,  // the same, with [] as the default
    Required,     // a list, without a default
    Literal,      // a list or None; [] reduces nothing
  };
  enum class Result { Same, Widened, Index, Truth };

  std::string name;
  std::string family = "reduction";
  DTypes dtypes;
  Dims dims = Dims::List;
  Result result = Result::Same;
  /// A further numeric parameter, and its place in the signature.
  std::optional<Param> option = {};
  int option_place = 0;
  /// As `Operator::torch`. The default is the function of the same name.
  std::string torch = {};
  Abilities abilities = {.gradient = true, .out = true};
  /// Refuses what this operator alone does not take, given the length of a row.
  std::function<void(const Args&, int64_t length)> check = {};
  RowRule reference;
  std::vector<Mode> modes = {};
  /// Implementations may hold a step in the half type. If not, only float32's range excuses an overflow.
  bool overflows_in_half = false;
  std::function<void(const Args&, Fold&, const DeviceTensor& out)> launch;
  std::vector<Data> data;
  /// The input for a draw of shape [rows, length], or nothing to skip it.
  std::function<std::optional<Fill>(const Draw&)> fill;
  /// The value of `option` for that draw.
  std::function<Scalar(const Draw&)> vary = {};
  /// The background and the needle of the cases in which one element decides the result.
  std::array<int, 2> needle{0, 1};
  std::function<void(CaseList&)> cases = {};
  /// As `Operator::lacks_limit`.
  std::function<bool(const Case&)> lacks_limit = {};
};

Operator operator_of(const Reducer& reducer);

/// The arguments that reduce the last dimension of a generated tensor.
Args along_rows(DType dtype, Shape shape, Fill fill);

}  // namespace opcheck
