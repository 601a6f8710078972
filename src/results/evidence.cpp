#include "results/evidence.hpp"

#include "ops/engine/operator.hpp"
#include "probes/probe.hpp"
#include "routes/table.hpp"

namespace opcheck {

Entry Entry::of(const Task& task, std::string device, Verdict verdict) {
  if (!task.test) {
    const bool large = find_probe(task.probe)->use == Probe::Use::Large;
    return {"probe/" + task.probe, "probe", "", std::move(device), task.route, std::move(verdict), {}, true, large};
  }
  const Case& c = *task.test;
  std::optional<Case> kept = verdict.status == Status::Pass ? std::nullopt : task.test;
  Entry entry{c.id,
              c.listed_name(),
              std::string(name_of(c.dtype())),
              std::move(device),
              task.route,
              std::move(verdict),
              std::move(kept),
              c.op != nullptr && c.op->deterministic && !c.context.grad && is_eager(c),
              c.tier == Tier::Large,
              c.since};
  entry.is_custom = c.ground != Ground::PyTorch;
  return entry;
}

std::string Where::text() const {
  std::vector<std::string> parts;
  if (!file.empty()) parts.push_back(fmt::format("at {}:{}", file, line));
  if (!module.empty()) parts.push_back((parse_integer(module) ? "in layer " : "in ") + module);
  if (step > 1) parts.push_back(fmt::format("step {}", step));
  if (rank) parts.push_back(fmt::format("rank {}", *rank));
  return (parts.empty() ? "at an unknown place" : join(parts, ", ")) + (backward ? ", in the backward pass" : "");
}

bool Entry::should_have_run() const {
  const Cause cause = verdict.cause;
  return verdict.status == Status::Skipped && !is_optional && cause != Cause::NotInstalled && cause != Cause::NotAsked;
}

const DeviceInfo* DeviceRecord::info() const {
  const std::vector<DeviceInfo>& all = facts.runtime.devices;
  return spec.index >= 0 && spec.index < static_cast<int>(all.size()) ? &all[spec.index] : nullptr;
}

const CrossCheck* Problem::cross_check(std::string_view name) const {
  const auto found =
      std::find_if(cross_checks.begin(), cross_checks.end(), [&](const CrossCheck& r) { return r.name == name; });
  return found == cross_checks.end() ? nullptr : &*found;
}

std::string_view name_of(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

}  // namespace opcheck
