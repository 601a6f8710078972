// The function that --call names, as text and in a case.
#pragma once

#include "cases/field.hpp"
#include "ops/engine/call.hpp"

namespace opcheck {

/// "package.module", or "Class.method".
bool is_dotted_name(const std::string& name);

/// From "MODULE:FUNCTION". Throws UsageError.
UserFunction parse_function(const std::string& typed);
/// The name to import: "kernels" of "src/kernels.py".
std::string importable_name(const UserFunction& function);
/// The folder of its module, from the current one.
std::string relative_folder(const UserFunction& function);

/// Throws UsageError.
UserFunction read_function(const Field& field);
Json write_function(const UserFunction& function);

}  // namespace opcheck
