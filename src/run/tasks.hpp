// Which tasks a device gets.
#pragma once

#include <functional>

#include "run/task.hpp"

namespace opcheck {

/// The routes by which `device` runs the case.
std::vector<std::string> routes_for(const Case& c, const DeviceSpec& device);

using TaskSource = std::function<std::optional<Task>()>;

TaskSource source_of(std::vector<Task> tasks);
/// Each case by each route that the device has for it. `cases` must outlive the source.
TaskSource source_of(const std::vector<Case>& cases, const DeviceSpec& device);

/// Numbers the tasks of `source`. Its copies all take from the one source.
TaskSource numbered(TaskSource source);

/// The probes of one device alone.
std::vector<Task> probe_tasks(const DeviceSpec& device, bool large);
/// Those with each other device of `peers` that has the same runtime.
std::vector<Task> peer_probe_tasks(const DeviceSpec& device, const std::vector<DeviceSpec>& peers);

}  // namespace opcheck
