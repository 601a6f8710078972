// Holds a run's failures against the table of known faults.
#include "cases/catalogue_call.hpp"
#include "diagnose/known_faults.hpp"
#include "routes/table.hpp"

namespace opcheck {
namespace {

template <class T>
bool is_listed(const std::vector<T>& list, const T& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

/// "2.13.0" of "2.13.0+cu130" and of "2.13.0.post1". A build from before the release keeps its suffix.
std::string release_of(const std::string& version) {
  return version.substr(0, std::min(version.find('+'), version.find(".post")));
}

/// Where the judge has listed only the worst few, those.
std::vector<WrongOutput> wrong_outputs_of(const Verdict& verdict) {
  if (!verdict.wrong_outputs.empty() || verdict.mismatches.empty()) return verdict.wrong_outputs;
  const OutputSpec& spec = verdict.outputs.at(verdict.mismatches.front().output);
  WrongOutput output{spec.label, spec.shape, {}};
  for (const Mismatch& m : verdict.mismatches) {
    int64_t index = 0;
    for (size_t d = 0; d < m.index.size(); ++d) index = index * spec.shape.at(d) + m.index[d];
    output.misses.push_back({index, m.expected.real(), m.actual.real(), m.limit});
  }
  return {output};
}

/// The entry's call under a name that the row lists, if there is one.
std::optional<Case> call_as_listed(const KnownFault& fault, const Entry& entry) {
  const bool by_own_name = is_listed(fault.operators, entry.op);
  const Operator* same = by_own_name ? nullptr : catalogue_operator(*entry.test);
  if (!by_own_name && (same == nullptr || !is_listed(fault.operators, same->name))) return std::nullopt;
  Case c = *entry.test;
  c.args = c.inputs().materialized();
  if (by_own_name) return c;
  try {
    const std::optional<CatalogueCall> call = catalogue_call(c);
    if (!call) return std::nullopt;
    std::tie(c.op, c.args) = std::pair(call->op, call->args);
  } catch (const Refusal&) {
    return std::nullopt;
  }
  return c;
}

bool shows(const KnownFault& fault, const Entry& entry) {
  const Verdict& verdict = entry.verdict;
  const std::optional<Case> c =
      is_listed(fault.symptoms, verdict.symptom) ? call_as_listed(fault, entry) : std::nullopt;
  if (!c) return false;
  const std::vector<WrongOutput> outputs = wrong_outputs_of(verdict);
  if (is_of_values(verdict.symptom) && outputs.empty()) return false;
  return fault.explains({*c, c->args, verdict.symptom, verdict.reason, outputs, entry.in_part});
}

}  // namespace

const KnownFault* known_fault_of(const Entry& failure, const std::string& pytorch_version) {
  if (!failure.test) return nullptr;
  for (const KnownFault& fault : known_faults()) {
    if (!is_listed(fault.releases, release_of(pytorch_version))) continue;
    if (!((failure.device + ":").starts_with("torch:cpu:") ? fault.is_on_the_cpu : fault.is_on_gpus_too)) continue;
    // By any other route, PyTorch's own kernel is not what ran.
    if (layer_of(failure.route) != (fault.is_compiled ? RouteLayer::Compiler : RouteLayer::Framework)) continue;
    if (shows(fault, failure)) return &fault;
  }
  return nullptr;
}

void mark_known_faults(Evidence& evidence, const std::string& device, const std::string& pytorch_version) {
  for (Entry& entry : evidence.entries) {
    if (entry.device == device && entry.known == nullptr && evidence.fails(entry))
      entry.known = known_fault_of(entry, pytorch_version);
  }
}

}  // namespace opcheck
