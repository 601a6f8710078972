#include "cases/programs/programs.hpp"
#include "support/json.hpp"

namespace opcheck {
namespace {

using ValueNames = std::set<std::string>;

void for_each_use(Json& value, const std::function<void(Json&)>& visit) {
  if (value.is_object() && value.contains("operand")) return visit(value["operand"]);
  for (size_t i = 0; value.is_structured() && i < value.size(); ++i)
    for_each_use(*std::next(value.begin(), static_cast<int64_t>(i)), visit);
}

ValueNames uses_of(Json step) {
  ValueNames names;
  for_each_use(step, [&](const Json& name) { names.insert(name.get<std::string>()); });
  return names;
}

ValueNames results_of(const Json& step) {
  ValueNames names;
  for (const Json& name : step.at("into")) {
    if (name.is_string()) names.insert(name.get<std::string>());
  }
  return names;
}

/// Without the steps that use what is no longer made, and the inputs that no step uses. Nothing if none is left.
std::optional<Case> with_graph(Case c, const Json& graph, const ValueNames& without = {}) {
  ValueNames defined;
  ValueNames used;
  for (const auto& operand : c.args.operands()) {
    if (!without.contains(operand.first)) defined.insert(operand.first);
  }
  Json kept{{"steps", Json::array()}, {"outputs", Json::array()}};
  for (const Json& step : graph.at("steps")) {
    ValueNames uses = uses_of(step);
    if (!std::ranges::includes(defined, uses)) continue;
    kept["steps"].push_back(step);
    used.merge(uses);
    defined.merge(results_of(step));
  }
  if (kept["steps"].empty()) return std::nullopt;
  for (const auto& operand : c.args.operands()) {
    if (used.contains(operand.first)) continue;
    c.args = c.args.without(operand.first);
    defined.erase(operand.first);
  }
  for (const Json& name : graph.at("outputs")) {
    if (defined.erase(name.get<std::string>()) > 0) kept["outputs"].push_back(name);
  }
  set_program(std::move(kept), c);
  return c;
}

class ProgramShrinker {
 public:
  ProgramShrinker(const Case& failing, const std::function<Trial(const Case&)>& attempt)
      : attempt_(attempt), result_{failing} {}

  Shrunk run() && {
    while (fewer_inputs()) {
    }
    for (size_t before = 0; before != graph()["steps"].size() && !stopped_;) {
      before = graph()["steps"].size();
      for (size_t i = before; i-- > 0;) leave_out(i);
    }
    plain_layouts();
    return std::move(result_);
  }

 private:
  Json graph() const { return Json::parse(result_.smallest.context.graph); }

  bool keep_if_failing(const std::optional<Case>& candidate) {
    if (stopped_ || !candidate) return false;
    if (!tried_.insert(candidate->context.graph + candidate->args.describe()).second) return false;
    const Trial trial = attempt_(*candidate);
    stopped_ = trial == Trial::Stop;
    if (trial == Trial::Passes) result_.nearest_passing = candidate;
    if (trial != Trial::FailsAlike) return false;
    result_ = {*candidate, true};
    return true;
  }

  /// By halves, while there are more than one program has.
  bool fewer_inputs() {
    constexpr size_t kFew = 3;
    const auto operands = result_.smallest.args.operands();
    for (size_t size = operands.size() / 2; operands.size() > kFew && size > 0; size /= 2) {
      for (size_t start = 0; start < operands.size(); start += size) {
        ValueNames without;
        for (size_t i = start; i < std::min(start + size, operands.size()); ++i) without.insert(operands[i].first);
        if (keep_if_failing(with_graph(result_.smallest, graph(), without))) return true;
      }
    }
    return false;
  }

  /// What used its result goes on from its first operand, or else goes with it.
  void leave_out(size_t place) {
    Json rest = graph();
    if (place >= rest["steps"].size()) return;
    const Json step = rest["steps"][place];
    rest["steps"].erase(place);
    if (step["into"].is_string() && !step["args"].empty() && step["args"][0].contains("operand")) {
      Json bypassed = rest;
      const Json& source = step["args"][0]["operand"];
      const auto redirect = [&](Json& name) { name = name == step["into"] ? source : name; };
      for_each_use(bypassed["steps"], redirect);
      if (!result_.smallest.args.has(source.get<std::string>())) std::ranges::for_each(bypassed["outputs"], redirect);
      if (keep_if_failing(with_graph(result_.smallest, bypassed))) return;
    }
    keep_if_failing(with_graph(result_.smallest, rest));
  }

  void plain_layouts() {
    for (const auto& [name, tensor] : result_.smallest.args.operands()) {
      if (tensor.layout() == Layout::contiguous(tensor.shape())) continue;
      Case candidate = result_.smallest;
      candidate.args.set(name, tensor.with_layout(Layout::contiguous(tensor.shape()).strides, 0));
      keep_if_failing(candidate);
    }
  }

  const std::function<Trial(const Case&)>& attempt_;
  Shrunk result_;
  std::set<std::string> tried_;  // each attempt is a compilation
  bool stopped_ = false;
};

}  // namespace

Shrunk shrink_program(const Case& failing, const std::function<Trial(const Case&)>& attempt) {
  return ProgramShrinker(failing, attempt).run();
}

}  // namespace opcheck
