// The `reduction` argument of a loss.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

inline Param reduction_param() { return {"reduction", Kind::Text, std::string("mean")}; }
inline bool is_reduced(const Args& args) { return args.text("reduction") != "none"; }
inline bool is_mean(const Args& args) { return args.text("reduction") == "mean"; }

inline void check_reduction(const Args& args) {
  require_in_catalogue(args.text("reduction") != "elementwise_mean", "reduction 'elementwise_mean' is now 'mean'");
  require_one_of(args, "reduction", {"none", "mean", "sum"});
}

}  // namespace opcheck
