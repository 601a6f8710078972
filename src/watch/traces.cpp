#include "watch/traces.hpp"

#include <array>
#include <fstream>

#include "backends/torch/bridge.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck::watch {

bool is_trace(const std::string& path) {
  constexpr size_t kApplication = 68;  // where SQLite's header has its id
  std::array<char, kApplication + 4> header{};
  if (!is_regular_file(path) || !std::ifstream(path, std::ios::binary).read(header.data(), header.size())) return false;
  const std::string_view text(header.data(), header.size());
  return text.starts_with("SQLite format 3") && text.substr(kApplication) == "opct";
}

void require_trace(const std::string& path) {
  if (is_trace(path)) return;
  const char* what = !path_exists(path)                              ? "does not exist"
                     : is_regular_file(path) && !std::ifstream(path) ? "cannot be read"
                                                                     : "is no trace, or not as it was written";
  throw UsageError(fmt::format("{} {}. 'opcheck watch --record FILE' makes one", quote(path), what));
}

Json compare_traces(const std::string& python, const std::string& before, const std::string& after, const Json& wrong) {
  try {
    const auto bridge = torch::Bridge::to_traces(python);
    bridge->send({{"old", before}, {"new", after}, {"wrong", wrong}});
    Json reply = bridge->receive();
    if (reply.contains("error")) throw UsageError(reply["error"].get<std::string>());
    return reply;
  } catch (const torch::BridgeDied& died) {
    throw UsageError(
        fmt::format("comparing traces takes Python 3.8 with its module sqlite3, and with {}, {}. Name "
                    "another with --python",
                    quote(python), died.what()));
  }
}

}  // namespace opcheck::watch
