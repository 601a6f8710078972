// `opcheck man`
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/usage.hpp"
#include "core/embedded.hpp"
#include "core/text.hpp"
#include "core/version.hpp"

namespace opcheck::cli {
namespace {

/// Hyphens and quotes stay those of a shell command, and no line is taken for a request.
std::string roff(std::string text) {
  for (const auto& [from, to] :
       {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"^", "\\(ha"}, {"\n", "\n\\&"}}) {
    text = replace_all(std::move(text), from, to);
  }
  return "\\&" + text;
}

std::string verbatim(const std::string& text) { return cat(".nf\n", roff(text), "\n.fi\n"); }

std::string entry(const Parameter& parameter) {
  const std::string names = parameter.names.empty() ? "" : cat("\\fB", roff(join(parameter.names, ", ")), "\\fR ");
  const char* more = parameter.names.empty() && parameter.repeats ? "..." : "";
  return cat(".TP\n", names, "\\fI", parameter.value, "\\fR", more, "\n",
             contains(parameter.help, "\n") ? verbatim(parameter.help) : roff(parameter.help) + "\n");
}

/// Options that mean what they do without a command are only named.
std::string section(const Command& command, const std::vector<Parameter>& common) {
  std::string text;
  std::vector<std::string> shared;
  for (const Parameter& parameter : parameters_of(command)) {
    const auto same = [&](const Parameter& other) {
      return other.names == parameter.names && other.help == parameter.help;
    };
    if (parameter.names.empty() || std::none_of(common.begin(), common.end(), same)) {
      text += entry(parameter);
    } else if (parameter.names.back() != "--help") {
      shared.push_back(parameter.names.back());
    }
  }
  if (!shared.empty()) text += cat(".PP\nAs under OPTIONS: ", roff(join(shared, ", ")), ".\n");
  return cat(text, ".PP\n", verbatim(command.examples));
}

}  // namespace

Action define_man(Parser& /*parser*/) {
  return [](const std::vector<std::string>& /*typed*/) {
    const std::vector<Parameter> common = parameters_of(operators_command());
    std::string commands;
    for (const Command& command : all_commands()) {
      commands += cat(".SS opcheck ", command.name, "\n", roff(command.summary), ".\n", section(command, common));
    }
    std::string page(embedded_file("cli/man.1.in").text);
    for (const auto& [mark, text] : {std::pair{"@VERSION@", cat(kVersion)},
                                     {"@OPTIONS@\n", section(operators_command(), {})},
                                     {"@COMMANDS@\n", commands},
                                     {"@OPERATORS@", roff(join(Parameter{.value = "OP"}.choices(), ", "))},
                                     {"@STATUSES@", roff(kExitStatuses)}}) {
      page = replace_all(std::move(page), mark, text);
    }
    print(page);
    return 0;
  };
}

}  // namespace opcheck::cli
