// What PyTorch can do with an operator, beyond returning its result. The cases of cases/pytorch/ follow from it.
#pragma once

#include "tensor/dtype.hpp"

namespace opcheck {

struct Abilities {
  bool gradient = false;
  bool in_place = false;
  bool out = false;
  bool complex = false;
  bool autocast = false;         // autocast changes its dtype, one way or the other
  bool float32_weights = false;  // with half data
  bool in_library = false;       // its gradient is a kernel of its own for each dtype, mostly a vendor's
  bool needs_digits = false;     // a half type has too many ties for its gradient, or no digits left after a product
  bool long_product = false;     // it multiplies a whole row, so most values would make it overflow
  bool promotes = false;         // one operand may be float32 and the other of a half type
  bool widened_on_gpu = false;   // by autocast, so that another kernel runs
  /// PyTorch 2.13 writes so far outside a strided `out` of over three dimensions that later cases crash.
  bool overruns_batched_out = false;

  bool has_gradient_in(DType dtype) const {
    return gradient && is_float(part_of(dtype)) && !(needs_digits && is_half(dtype));
  }
};

/// For an operator, or a family's definition of one, that differs from the others of its maker.
template <class Definition>
constexpr Definition having(bool Abilities::*ability, Definition definition) {
  definition.abilities.*ability = true;
  return definition;
}

template <class Definition>
constexpr Definition lacking(bool Abilities::*ability, Definition definition) {
  definition.abilities.*ability = false;
  return definition;
}

}  // namespace opcheck
