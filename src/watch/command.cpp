#include "watch/command.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "backends/torch/bridge.hpp"
#include "shared.hpp"
#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "watch/unwatched.hpp"

namespace opcheck::watch {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Undoes what opcheck has done to its signals. Returns an error number.
int spawn(pid_t& id, std::vector<std::string> words, std::vector<std::string> variables) {
  sigset_t defaults;
  std::memset(&defaults, 0xff, sizeof defaults);  // sigfillset omits the C library's own two, which would be ignored
  for (int signal = 1; signal < NSIG; ++signal) {
    if (was_ignored_at_start(signal)) sigdelset(&defaults, signal);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setsigmask(&attributes, &blocked_at_start());
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  // No attribute makes a child ignore a signal.
  for (const int signal : kInterrupts) {
    if (was_ignored_at_start(signal)) std::signal(signal, SIG_IGN);
  }
  const int error = posix_spawnp(&id, words[0].c_str(), nullptr, &attributes, pointers_to(words).data(),
                                 pointers_to(variables).data());
  catch_interrupts();
  posix_spawnattr_destroy(&attributes);
  return error;
}

}  // namespace

HookFolder::HookFolder(const HookOptions& options) {
  // A socket's path has some hundred characters at most, and PYTHONPATH has no way to quote a colon.
  const std::string wanted = real_path(environment_variable("TMPDIR"));
  const bool usable = wanted.size() < 70 && !contains(wanted, ":") && is_directory(wanted);
  path_ = fmt::format("{}/opcheck-watch-XXXXXX", usable ? wanted : "/tmp");
  if (mkdtemp(path_.data()) == nullptr)
    throw UsageError(fmt::format("cannot make a folder in {}: {}. Set TMPDIR", parent_of(path_), error_text(errno)));
  try {
    fill(options);
  } catch (const UsageError&) {
    std::filesystem::remove_all(path_);
    throw;
  }
}

void HookFolder::fill(const HookOptions& options) {
  for (const auto& [name, text] : torch::package_files()) {
    make_directories(parent_of(fmt::format("{}/{}", path_, name)));
    write_output(fmt::format("{}/{}", path_, name), text);
  }
  trace_ = options.record.empty() && !options.against.empty() ? path_ + "/run.trace" : options.record;
  sockaddr_un address{.sun_family = AF_UNIX};
  (path_ + "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  write_output(path_ + "/options.json", compact({{"version", shared::kMessageVersion},
                                                 {"socket", path_ + "/socket"},
                                                 {"all", options.all},
                                                 {"devices", options.devices},
                                                 {"first_step", options.first_step},
                                                 {"last_step", options.last_step},
                                                 {"modules", options.modules},
                                                 {"record", trace_},
                                                 {"against", options.against},
                                                 {"memory", available_host_memory()}}));
  listener_ = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(listener(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener(), SOMAXCONN) != 0)
    throw UsageError(fmt::format("cannot open a socket in {}: {}. Set TMPDIR", path_, error_text(errno)));
}

HookFolder::~HookFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Command::Command(const std::vector<std::string>& words, const HookFolder& hook) {
  const std::string paths = environment_variable("PYTHONPATH");
  std::vector<std::string> variables{fmt::format("PYTHONPATH={}{}{}", hook.path(), paths.empty() ? "" : ":", paths)};
  variables.push_back(mark_of(hook.path()));
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("PYTHONPATH=") && !text.starts_with(mark_of(""))) variables.emplace_back(text);
  }
  const int error = spawn(id_, words, std::move(variables));
  if (error == 0) return;
  throw UsageError(fmt::format("cannot run {}: {}{}", quote(words[0]), error_text(error),
                               words[0].ends_with(".py") ? ". Put 'python' before it" : ""));
}

const std::optional<Ending>& Command::ending() {
  if (int status = 0; !ending_ && waitpid(id_, &status, WNOHANG) == id_) ending_ = Ending::of_status(status);
  return ending_;
}

void Command::send(int signal, std::optional<int> value) {
  if (!ending()) value ? sigqueue(id_, signal, {.sival_int = *value}) : kill(id_, signal);
}

void Command::send_to_own_group(int signal) {
  if (!ending() && getpgid(id_) == id_) kill(-id_, signal);
}

}  // namespace opcheck::watch
