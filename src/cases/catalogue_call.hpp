// The catalogue's view of a call, which gives it derived limits and opcheck's own kernels.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

struct CatalogueCall {
  const Operator* op;
  Args args;          // complete, and accepted
  OutputSpecs specs;  // with the call's own labels: its results, and then the arguments that it updates
};

/// Nothing where the catalogue has no such computation. Throws Refusal for a call of the catalogue's own that PyTorch
/// must refuse too. `call` is seeded.
std::optional<CatalogueCall> catalogue_call(const Call& call);

/// The operator that `catalogue_call` would give if the arguments are valid, or null. It reads no values.
const Operator* catalogue_operator(const Call& call);

/// Whether judging it on PyTorch takes the oracle's process.
bool needs_oracle(const Call& call);

/// As `Case::work`, for a registered operator too.
double work_of(const Case& c);

/// What a call computes, as far as that decides its library and its modes.
Computation computation_of(const Call& call);

}  // namespace opcheck
