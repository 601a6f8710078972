#include "system/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/text.hpp"
#include "system/files.hpp"

namespace opcheck::logging {
namespace {

bool status_shown = false;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("opcheck", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

bool is_terminal(int fd) { return isatty(fd) == 1 && environment_variable("TERM") != "dumb"; }

void write(spdlog::level::level_enum level, std::string_view prefix, std::string_view text) {
  if (!logger().should_log(level)) return;
  status("");
  const std::string line = cat(prefix, printable(text, true));
  logger().log(level, spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace

void set_verbosity(int verbosity) {
  logger().set_level(verbosity < 0 ? spdlog::level::err : verbosity == 0 ? spdlog::level::info : spdlog::level::debug);
}

void error(std::string_view text) { write(spdlog::level::err, "error: ", text); }
void warn(std::string_view text) { write(spdlog::level::warn, "warning: ", text); }
void debug(std::string_view text) { write(spdlog::level::debug, "", text); }

void status(std::string_view text) {
  static const bool kTerminal = is_terminal(STDERR_FILENO);
  if (!kTerminal || !logger().should_log(spdlog::level::info) || (text.empty() && !status_shown)) return;
  winsize size{};
  const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 20 ? size.ws_col : 80;
  write_all(STDERR_FILENO, cat("\r\033[K", shorten(printable(text), width - 9)));
  status_shown = !text.empty();
}

bool wants_colour(int fd) { return is_terminal(fd) && environment_variable("NO_COLOR").empty(); }

}  // namespace opcheck::logging
