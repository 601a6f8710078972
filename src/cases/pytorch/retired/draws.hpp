// Many calls from an operator's recipe, each with the names of its hard traits.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

struct Drawn {
  Case call;
  Data data;
  std::vector<std::string> traits;
};

/// In `dtypes` by turns, the smallest first.
std::vector<Drawn> drawn_calls(const Operator& op, const DTypes& dtypes);

}  // namespace opcheck
