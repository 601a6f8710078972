// A list of built-in cases in the making.
#pragma once

#include <string>
#include <vector>

#include "ops/engine/case.hpp"
#include "ops/engine/draw.hpp"

namespace opcheck {

/// Collects one operator's cases. The id of each is `OPERATOR/name`.
class CaseList {
 public:
  CaseList(const Operator& op, Tier up_to) : op(op), up_to(up_to) {}

  /// `link` is the public report that the case comes from, if any.
  void add(const std::string& name, const Args& args, Tier tier = Tier::Standard, std::string link = "");
  /// A call that must be refused.
  void add_refusal(const std::string& name, const Args& args);
  /// `args` once for each operand and arrangement, the other operands staying plain, and with all of them arranged.
  void add_layouts(const std::string& name, const Args& args, Tier tier = Tier::Standard);
  /// A call as `DTYPE/name`, and the same with a channels-last input.
  void add_formats(const std::string& name, const Args& args, Tier tier = Tier::Standard);
  /// What the operator's recipe makes of `draw`, as `DTYPE/name`.
  void add_draw(const std::string& name, Draw draw, Tier tier = Tier::Standard);

  const Operator& op;
  const Tier up_to;  // cases of later tiers are left out
  std::vector<Case> cases;
};

/// "2x3", for an id.
std::string shape_name(const Shape& shape);

}  // namespace opcheck
