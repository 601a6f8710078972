// The sizes that a covering array chooses from.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace opcheck {

struct SizeLevel {
  std::string_view name;
  int64_t odd;
  int64_t whole;  // a multiple of 8
};

// Past a wavefront, a block, the longest row that one block takes, and a grid's side.
inline constexpr auto kLengthLevels = std::to_array<SizeLevel>({{"short", 11, 16},
                                                                {"1", 1, 1},
                                                                {"empty", 0, 0},
                                                                {"past-64", 67, 128},
                                                                {"past-256", 259, 320},
                                                                {"past-1024", 1027, 1088},
                                                                {"past-65536", 65539, 65600}});
// The last two are multiples of kPeriod.
inline constexpr auto kRowLevels = std::to_array<SizeLevel>({{"few", 3, 8},
                                                             {"1", 1, 1},
                                                             {"empty", 0, 0},
                                                             {"past-64", 67, 72},
                                                             {"past-1024", 1029, 1064},
                                                             {"past-65536", 65541, 65576}});
inline constexpr auto kMiddleLevels = std::to_array<SizeLevel>({{"few", 3, 4},
                                                                {"1", 1, 1},
                                                                {"past-64", 69, 96},
                                                                {"past-256", 263, 288},
                                                                {"past-1024", 1031, 1056},
                                                                {"past-65536", 65543, 65552}});
inline constexpr auto kOtherLevels = std::to_array<SizeLevel>({{"the recipe's", 0, 0},
                                                               {"past-64", 71, 80},
                                                               {"past-256", 261, 272},
                                                               {"past-1024", 1033, 1040},
                                                               {"past-65536", 65545, 65560}});

}  // namespace opcheck
