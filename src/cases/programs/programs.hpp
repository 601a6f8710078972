// Short programs for torch.compile: views, writes and reductions of small whole numbers, which have one exact result.
#pragma once

#include <set>

#include "cases/shrink.hpp"
#include "support/json_fwd.hpp"

namespace opcheck {

/// Programs in one compilation, most of whose time is the same for one as for many.
inline constexpr int kProgramsInPack = 8;

/// Each program of pack `number`, as a case of its own.
std::vector<Case> programs_of_pack(uint64_t seed, int64_t number);
/// The same as one case.
Case pack_of_programs(uint64_t seed, int64_t number);

/// Whether its graph is `exact`: any step may write, and every input is judged too.
bool is_program(const Call& call);
void set_program(Json graph, Call& call);
/// Without their overloads. None for any other call.
std::set<std::string> operators_of_program(const Call& call);

/// Leaves out parts that share no input, and then steps, outputs and layouts.
Shrunk shrink_program(const Case& failing, const std::function<Trial(const Case&)>& attempt);

}  // namespace opcheck
