// What a case says of a call from outside PyTorch: a custom operator's, or a Python function's.
#pragma once

#include "cases/field.hpp"
#include "ops/engine/call.hpp"

namespace opcheck {

/// "kernels:gate" or "package.layers:Gate.forward".
bool is_function_name(const std::string& name);

/// The key `custom`.
void read_custom(const Field& field, Call& call);
/// Null where there is nothing to say.
Json write_custom(const Call& call);

}  // namespace opcheck
