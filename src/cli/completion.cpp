// `opcheck completion SHELL`
#include <memory>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/usage.hpp"
#include "core/embedded.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace opcheck::cli {
namespace {

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) names.emplace_back(command.name);
  return names;
}

/// Where no command has been named yet, one may still be.
std::string choices_of(const Command& command, const Parameter& parameter) {
  const bool first_word = &command == &operators_command() && parameter.names.empty();
  return cat(first_word ? join(command_names(), " ") + " " : "", join(parameter.choices(), " "));
}

/// The script takes "/" for any path.
std::string bash_cases(const Command& command) {
  std::string cases;
  std::string arguments = "''";
  std::vector<std::string> options;
  for (const Parameter& parameter : parameters_of(command)) {
    const std::string choices = parameter.takes_path() ? "/" : shell_word(choices_of(command, parameter));
    if (parameter.names.empty()) arguments = choices;
    std::vector<std::string> patterns;
    for (const std::string& name : parameter.names) {
      if (name.starts_with("--")) options.push_back(name);
      if (!parameter.value.empty()) patterns.push_back(cat(command.name, ":", name));
    }
    if (!patterns.empty()) cases += cat("    ", join(patterns, " | "), ") choices=", choices, " ;;\n");
  }
  return cat(cases, "    ", command.name, ":*) options=", shell_word(join(options, " ")), " choices=", arguments,
             " ;;\n");
}

std::string zsh_case(const Command& command) {
  const auto escaped = [](std::string text) {
    for (const char* mark : {"[", "]", ":"}) text = replace_all(std::move(text), mark, cat("\\", mark));
    return text;
  };
  std::string specs;
  for (const Parameter& parameter : parameters_of(command)) {
    const std::string choices = escaped(choices_of(command, parameter));
    const std::string action = parameter.takes_path() ? "_files" : choices.empty() ? " " : cat("(", choices, ")");
    const std::string value = parameter.value.empty() ? "" : cat(":", parameter.value, ":", action);
    const char* repeats = parameter.repeats ? "*" : "";
    if (parameter.names.empty()) specs += " \\\n      " + shell_word(repeats + value);
    for (const std::string& name : parameter.names) {
      const char* joins = value.empty() ? "" : name.starts_with("--") ? "=" : "+";
      specs += " \\\n      " + shell_word(cat(repeats, name, joins, "[", escaped(parameter.help), "]", value));
    }
  }
  return cat("    ", shell_word(command.name), ") _arguments", specs, " ;;\n");
}

}  // namespace

Action define_completion(Parser& parser) {
  auto shells = std::make_shared<std::vector<std::string>>();
  parser.arguments("SHELL", *shells, 1, 1, "bash or zsh");
  return [shells](const std::vector<std::string>& /*typed*/) {
    const std::string& shell = shells->front();
    if (shell != "bash" && shell != "zsh")
      throw UsageError(cat("there is completion for bash and zsh, not for ", quote(shell)));
    const auto cases_of = shell == "bash" ? bash_cases : zsh_case;
    std::string cases = cases_of(operators_command());
    for (const Command& command : all_commands()) cases += cases_of(command);
    const std::string script(embedded_file(cat("cli/completion.", shell, ".in")).text);
    print(replace_all(replace_all(script, "@COMMANDS@", join(command_names(), "|")), "@CASES@\n", cases));
    return 0;
  };
}

}  // namespace opcheck::cli
