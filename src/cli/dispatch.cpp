#include <CLI/CLI.hpp>
#include <iostream>

#include "cases/operator_names.hpp"
#include "cases/own_shape.hpp"
#include "cli/usage.hpp"
#include "ops/engine/operator.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace opcheck::cli {
namespace {

class Cli11Parser final : public Parser {
 public:
  explicit Cli11Parser(CLI::App& app) : app_(app) {}

  void heading(const std::string& title) override { app_.option_defaults()->group(title); }

  void flag(const std::string& names, bool& target, const std::string& help) override {
    app_.add_flag(names, target, help);
  }

  void option(const std::string& names, const std::string& value, std::string& target,
              const std::string& help) override {
    app_.add_option(names, target, with_default(help, target))
        ->option_text(value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->check([](const std::string& text) { return text.empty() ? "the value is empty" : ""; });
  }

  void option(const std::string& names, const std::string& value, std::vector<std::string>& target,
              const std::string& help) override {
    app_.add_option(names, target, help)->option_text(value)->allow_extra_args(false);
  }

  void arguments(const std::string& name, std::vector<std::string>& target, int least, int most,
                 const std::string& help) override {
    app_.add_option(name, target, help)
        ->option_text(" ")
        ->expected(std::max(least, 1), most)
        ->allow_extra_args(most == kMany)
        ->required(least > 0);
  }

 private:
  CLI::App& app_;
};

/// CLI11's own shows how often an argument may come, as "OP(1x)".
class UsageFormatter final : public CLI::Formatter {
 public:
  explicit UsageFormatter(std::string usage) : usage_(std::move(usage)) {
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206  // these versions would break up the tables
    enable_description_formatting(false);
    enable_footer_formatting(false);
#endif
  }
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override { return usage_; }

 private:
  std::string usage_;
};

/// "Usage: opcheck list [OP...] [OPTIONS]"
std::string usage_line(const std::string& name, const Command& command) {
  std::string arguments;
  for (const Parameter& parameter : parameters_of(command)) {
    if (!parameter.names.empty()) continue;
    if (parameter.value == "COMMAND") return fmt::format("Usage: {} [OPTIONS] -- COMMAND...\n", name);
    const std::string word = parameter.value + (parameter.repeats ? "..." : "");
    arguments += parameter.is_optional ? fmt::format(" [{}]", word) : " " + word;
  }
  return fmt::format("Usage: {}{} [OPTIONS]\n", name, arguments);
}

/// Of the operator that the first word names, if it does.
std::optional<std::string> operator_help(const std::vector<std::string>& words) {
  const Operators meant = words.empty() ? Operators() : operators_meant_by(words[0]);
  if (meant.size() != 1) return std::nullopt;
  const Operator& op = *meant[0];
  std::vector<std::string> dtypes;
  for (const DType dtype : op.dtypes) dtypes.emplace_back(name_of(dtype));
  return fmt::format("Checks {}\n  as PyTorch's {}, in {}.\n  'opcheck list {}{}' shows its cases.\n", op.signature(),
                     op.torch, join(dtypes, ", "), op.name, op.needs_pytorch() ? " --device torch:cuda" : "");
}

std::string examples_of(const std::string& word) {
  const Operator& op = *operators_meant_by(word)[0];
  return fmt::format("  opcheck {0} --device torch:cuda\n  opcheck {0} --device torch:cuda {1}", op.name,
                     example_options(op));
}

std::string overview() {
  std::string text = "Commands ('opcheck COMMAND --help' tells more):\n";
  for (const Command& command : all_commands()) {
    text += fmt::format("  {}{}{}\n", command.name, std::string(12 - std::strlen(command.name), ' '), command.summary);
  }
  return fmt::format("{}\nExit status: {}\n\n", text, kExitStatuses);
}

/// A first word that is neither a command nor an operator may be a slip for either.
void suggest_command(const std::string& word) {
  if (word.starts_with('-') || !operators_meant_by(word).empty() || word.find_first_of("*?[.:") != std::string::npos)
    return;
  std::vector<std::string> names;
  for (const Operator& op : all_operators()) names.push_back(op.name);
  for (const Command& command : all_commands()) names.emplace_back(command.name);
  throw UsageError(fmt::format(
      "unknown operator or command {}.{} 'opcheck list' shows the operators, and 'opcheck --help' the commands.",
      quote(word), suggestion(word, names)));
}

}  // namespace

int dispatch(const std::vector<std::string>& typed) {
  std::vector<std::string> words(typed.begin() + 1, typed.end());
  if (!words.empty() && words[0] == "help") words[0] = "--help";
  const Command* named = take_command(words);
  if (named == nullptr && !words.empty() && std::count(words.begin(), words.end(), "--opinfo") == 0)
    suggest_command(words[0]);
  const Command& command = named != nullptr ? *named : operators_command();
  // `list` has nothing else to print, so there the option needs no path.
  if (command.name == std::string_view("list") && !words.empty() && words.back() == "--json") words.emplace_back("-");
  const std::string name = named != nullptr ? fmt::format("opcheck {}", command.name) : "opcheck";
  const std::optional<std::string> about = named != nullptr ? std::nullopt : operator_help(words);
  CLI::App app(about.value_or(command.summary), name);
  app.formatter(std::make_shared<UsageFormatter>(
      about ? fmt::format("Usage: opcheck {} [OP...] [OPTIONS]\n", printable(words[0]))
            : usage_line(name, command) + (named != nullptr ? "" : "       opcheck COMMAND [OPTIONS]\n")));
  app.footer(fmt::format("{}Examples:\n{}", named != nullptr || about ? "" : overview(),
                         about ? examples_of(words[0]) : command.examples));
  app.set_version_flag("--version", fmt::format("opcheck {}", kVersion));
  Cli11Parser parser(app);
  const Action action = command.define(parser);
  if (typed.size() == 1) {
    std::cerr << app.help();
    return 2;
  }
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}. See '{} --help'.", printable(error.what()), name));
  }
  return action(typed);
}

}  // namespace opcheck::cli
