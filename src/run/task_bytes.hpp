// A task as the bytes that go to a worker. Both ends are the same program, so values travel as they lie in memory,
// and a tensor as its fill or its raw data.
#pragma once

#include <string>
#include <string_view>

#include "run/task.hpp"

namespace opcheck {

std::string task_bytes(const Task& task);
/// Throws std::out_of_range if `bytes` end too soon.
Task task_from(std::string_view bytes);

}  // namespace opcheck
