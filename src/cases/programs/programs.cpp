#include "cases/programs/programs.hpp"

#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {

bool is_program(const Call& call) { return call.context.graph.ends_with(R"("exact":true})"); }

void set_program(Json graph, Call& call) {
  graph.erase("exact");
  graph["exact"] = true;
  call.context.graph = compact(graph);
  call.written.clear();
  for (const auto& operand : call.args.operands()) call.written.push_back(operand.first);
  call.bound = true;
}

std::set<std::string> operators_of_program(const Call& call) {
  std::set<std::string> names;
  const Json steps = is_program(call) ? Json::parse(call.context.graph).at("steps") : Json::array();
  for (const Json& step : steps) names.insert(split(step.at("op").get<std::string>(), '.').at(0));
  return names;
}

}  // namespace opcheck
