#pragma once

namespace opcheck {

/// CMake reads the project's version from this line.
inline constexpr const char* kVersion = "0.3.0";

}  // namespace opcheck
