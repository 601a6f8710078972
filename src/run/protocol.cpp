#include "run/protocol.hpp"

#include "run/messages.hpp"
#include "support/files.hpp"

namespace opcheck::protocol {
namespace {

constexpr size_t kHeader = sizeof(uint64_t);
constexpr uint64_t kLongestReply = uint64_t{1} << 24U;
constexpr size_t kLongestText = 8192;

template <class Message>
std::string framed(const Message& message) {
  Encoder out;
  out(uint64_t{0}, kMessageVersion, message);
  const uint64_t length = out.bytes.size() - kHeader;
  std::memcpy(out.bytes.data(), &length, kHeader);
  return std::move(out.bytes);
}

template <class Message>
Message decoded(std::string_view body) {
  Decoder in(body);
  uint32_t version = 0;
  in(version);
  if (version != kMessageVersion)
    throw std::runtime_error(fmt::format("its version is {}, and not {}", version, kMessageVersion));
  Message message;
  in(message);
  if (!in.is_at_end()) throw std::runtime_error("a message goes on after its end");
  return message;
}

/// The supervisor reads their elements, which a fill or a layout from a broken worker would make unsafe.
void require_plain_values(const Verdict& verdict) {
  const auto is_plain = [](const Tensor& t) {
    return t.data() != nullptr && t.fill() == nullptr && t.layout() == Layout::contiguous(t.shape());
  };
  if (!std::ranges::all_of(verdict.expected, is_plain) || !std::ranges::all_of(verdict.actual, is_plain))
    throw std::runtime_error("an output is not plain data");
}

}  // namespace

std::string encode(const Task& task) { return framed(task); }

std::string encode(Reply reply) {
  if (auto* done = std::get_if<Done>(&reply)) {
    for (std::string* text : {&done->verdict.reason, &done->verdict.pattern}) *text = shorten(*text, kLongestText);
  }
  return framed(reply);
}

std::optional<Task> read_task(int fd) {
  uint64_t length = 0;
  if (!read_exactly(fd, &length, kHeader)) return std::nullopt;
  std::string body(length, '\0');
  if (!read_exactly(fd, body.data(), length)) return std::nullopt;
  return decoded<Task>(body);
}

std::optional<Reply> take_reply(std::string& buffer) {
  if (buffer.size() < kHeader) return std::nullopt;
  uint64_t length = 0;
  std::memcpy(&length, buffer.data(), kHeader);
  if (length > kLongestReply) throw std::runtime_error("a message is too long");
  if (buffer.size() < kHeader + length) return std::nullopt;
  Reply reply = decoded<Reply>(std::string_view(buffer).substr(kHeader, length));
  if (const auto* done = std::get_if<Done>(&reply)) require_plain_values(done->verdict);
  buffer.erase(0, kHeader + length);
  return reply;
}

}  // namespace opcheck::protocol
