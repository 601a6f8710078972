#include "backends/torch/bridge.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "shared.hpp"
#include "support/embedded.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck::torch {
namespace {

std::string script(std::string_view path) {
  return std::string(std::ranges::find(python_files(), path, &EmbeddedFile::path)->text);
}

std::string version() { return std::to_string(shared::kMessageVersion); }

[[noreturn]] void start_python(const std::vector<std::string>& command) {
  fcntl(Child::kChannel, F_SETFD, 0);
  // Idle OpenMP threads spin by default, on the cores that the reference needs next.
  setenv("OMP_WAIT_POLICY", "PASSIVE", 0);
  execute(command);
}

}  // namespace

std::unique_ptr<Bridge> Bridge::to_device(const std::string& python, const std::string& device,
                                          bool collects_environment) {
  return std::make_unique<Bridge>([&] {
    // Blocks from glibc's per-thread cache would come back without the poison.
    const std::string tunables = environment_variable("GLIBC_TUNABLES");
    setenv("GLIBC_TUNABLES",
           fmt::format("{}{}glibc.malloc.tcache_count=0", tunables, tunables.empty() ? "" : ":").c_str(), 1);
    start_python({python, "-u", "-c", script("bridge/boot.py"), version(), "bridge.main", device,
                  collects_environment ? "yes" : ""});
  });
}

std::unique_ptr<Bridge> Bridge::to_oracle(const std::string& python) {
  return std::make_unique<Bridge>([&] {
    dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);  // or its words would be taken for the device's
    start_python({python, "-S", "-c", script("bridge/boot.py"), version(), "oracle.main"});
  });
}

std::unique_ptr<Bridge> Bridge::to_traces(const std::string& python) {
  return std::make_unique<Bridge>([&] {
    start_python({python, "-I", "-S", "-c", script("bridge/boot.py"), version(), "trace.compare"});
  });
}

std::unique_ptr<Bridge> Bridge::to_opinfo(const std::string& python) {
  return std::make_unique<Bridge>([&] {
    // The samples need no GPU, and the database would start its runtime to see what it can do.
    for (const char* variable : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) setenv(variable, "-1", 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    start_python({python, "-c", script("bridge/boot.py"), version(), "bridge.opinfo"});
  });
}

Bridge::Bridge(const std::function<void()>& start) : child_(start, {.own_group = false, .capture_log = false}) {
  Json sources;
  for (const auto& [path, text] : package_files()) sources[path] = text;
  send(sources);
}

void Bridge::died() { throw BridgeDied(child_.stop(2)); }

void Bridge::send_bytes(const void* data, size_t size) {
  constexpr size_t kSmall = 16384;
  const std::string_view bytes(static_cast<const char*>(data), size);
  if (unsent_.size() + size <= kSmall) {
    unsent_ += bytes;
    return;
  }
  flush();
  if (!write_all(child_.channel(), bytes)) died();
}

void Bridge::flush() {
  if (!write_all(child_.channel(), std::exchange(unsent_, {}))) died();
}

void Bridge::send(const Json& message) {
  const std::string text = compact(message);
  const auto size = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  const std::string frame = std::string(size.begin(), size.end()) + text;
  send_bytes(frame.data(), frame.size());
}

void Bridge::send_storage(const Tensor& tensor, std::byte gap) {
  tensor.for_each_stored_piece(gap,
                               [&](int64_t /*first*/, const Bytes& piece) { send_bytes(piece.data(), piece.size()); });
}

void Bridge::send_values(const Tensor& tensor) {
  const Tensor whole = tensor.materialized();
  send_bytes(whole.data()->data(), whole.data()->size());
}

void Bridge::receive(std::byte* target, int64_t size) {
  flush();
  if (!read_exactly(child_.channel(), target, size)) died();
}

Json Bridge::receive() {
  constexpr uint64_t kLongest = 1 << 24;
  uint64_t size = 0;
  receive(reinterpret_cast<std::byte*>(&size), sizeof size);
  std::string text(std::min(size, kLongest), '\0');
  if (size <= kLongest) receive(reinterpret_cast<std::byte*>(text.data()), static_cast<int64_t>(size));
  Json message = Json::parse(text, nullptr, false);
  if (!message.is_object()) throw BridgeDied({}, "sent a damaged message");
  return message;
}

std::optional<Tensor> Bridge::receive_tensor(const Json& form) {
  Bytes data(form.at("bytes").get<size_t>());
  receive(data.data(), std::ssize(data));
  const std::optional<DType> dtype = parse_dtype(form.at("dtype").get<std::string>());
  const Shape shape = form.at("shape");
  return dtype && shape_is_valid(shape) ? std::optional(Tensor(*dtype, shape, std::move(data))) : std::nullopt;
}

std::vector<std::pair<std::string, std::string_view>> package_files() {
  std::vector<std::pair<std::string, std::string_view>> files;
  for (const EmbeddedFile& file : python_files()) {
    const bool is_first = file.path == "hook/sitecustomize.py";
    files.emplace_back(is_first ? "sitecustomize.py" : fmt::format("_opcheck/{}", file.path), file.text);
  }
  return files;
}

std::vector<std::string> collect_env_command(const std::string& python) {
  return {python, "-W", "ignore", "-c", script("bridge/collect_env.py")};
}

}  // namespace opcheck::torch
