// Finds the command lines of some programs in text as people paste it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace opcheck::logs {

struct CommandLine {
  size_t line = 0;  // on which it starts, from 1
  std::string_view program;
  std::vector<std::string> words = {};  // after the program's name; at least one
  bool is_logged = false;               // MIOpen wrote it, and no person
};

/// `text` is UTF-8. A line that starts with a mode of MIOpenDriver is that program's, and a product in the log of
/// cuBLASLt or hipBLASLt has that library for its program. A command ends with its line, at a shell's operator or
/// comment, or where the next one starts.
void for_each_command(std::string_view text, std::span<const std::string_view> programs,
                      const std::function<void(const CommandLine&)>& visit);

}  // namespace opcheck::logs
