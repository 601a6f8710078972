#include "cases/logs/command_lines.hpp"

#include <algorithm>
#include <array>

#include "cases/logs/reading.hpp"
#include "support/text.hpp"

namespace opcheck::logs {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kLongestCommand = 8192;  // hipBLASLt's longest lines have about 700 characters

/// What web pages, word processors and JSON make of spaces, dashes and line ends.
constexpr auto kRespellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"\t", " "},
    {"\u00a0", " "},
    {"\u202f", " "},
    {"\u200b", ""},
    {"&nbsp;", " "},
    {"\u2212", "-"},
    {"\u2011", "-"},
    {"\u2013", "-"},
    {"\u2014", "--"},
    {"\\n\"", ";"},
});

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  size_t number() const { return number_; }
  std::string_view peek() const {
    return {rest_.begin(), std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; })};
  }
  std::string_view take() {
    const std::string_view line = peek();
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
    ++number_;
    return line;
  }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

/// Without a terminal's colours, and in plain characters.
std::string plain_text(std::string_view line) {
  std::string text;
  for (size_t i = 0; i < line.size(); ++i) {
    const bool escape = line.substr(i).starts_with("\033[");
    if (escape) i = std::min(line.find_first_not_of("0123456789;?", i + 2), line.size());
    if (!escape) text += line[i];
  }
  for (const auto& [odd, plain] : kRespellings) text = replace_all(std::move(text), odd, plain);
  return trim(text);
}

/// A line after the first, without the shell's second prompt or the mark of a quotation.
std::string continuation(std::string_view line) {
  const std::string text = plain_text(line.substr(0, kLongestCommand));
  return text.substr(std::min(text.find_first_not_of("> "), text.size()));
}

/// A mail or a terminal may wrap a line at any space: before a flag, or between a flag and its value.
bool is_wrapped(const std::string& command, const std::string& next) {
  const size_t name = next.find_first_not_of('-');
  if (name == 1 || name == 2) return std::isalpha(static_cast<unsigned char>(next[name])) != 0;
  const std::string first = next.substr(0, next.find(' '));
  return !next.empty() && command[command.rfind(' ') + 1] == '-' && (first == next || next[first.size() + 1] == '-') &&
         first.find_first_of(":[(") == kNowhere;
}

/// A terminal also wraps inside a number, or after a flag's dashes.
bool is_cut_in_a_word(const std::string& command, const std::string& next) {
  if (command.ends_with(" -") || command.ends_with(" --")) return !next.empty();
  const size_t digits = next.find_first_not_of("0123456789");
  return std::isdigit(static_cast<unsigned char>(command.back())) != 0 && digits != 0 && digits != kNowhere &&
         next.substr(digits).starts_with(" -");
}

std::vector<std::string> words_of(std::string_view arguments) {
  if (arguments.starts_with(".exe")) arguments.remove_prefix(4);
  arguments.remove_prefix(std::min(arguments.find_first_not_of(":\"'"), arguments.size()));
  if (!arguments.starts_with(' ')) return {};  // as in the name of a file
  std::vector<std::string> words;
  for (const std::string& word : split(arguments, ' ')) {
    const bool redirects = word.starts_with("1>") || word.starts_with("2>");
    const size_t end = redirects ? 0 : word.find_first_of(word.starts_with('#') ? "#" : ";|&<>`)");
    const size_t first = std::min(word.find_first_not_of("\"'*"), word.size());
    const std::string bare = word.substr(first, std::max(std::min(end, word.size()), first) - first);
    // A word that is neither a flag nor its value starts a sentence, whose flags are not this command's.
    if (words.size() > 1 && !words.back().starts_with('-') && !bare.empty() &&
        std::isalpha(static_cast<unsigned char>(bare[0])) != 0)
      break;
    if (const size_t last = bare.find_last_not_of("\"',.*"); last != kNowhere)
      words.push_back(bare.substr(0, last + 1));
    if (end != kNowhere) break;
  }
  return words;
}

bool is_bare(std::string_view line) {
  return starts_with_driver_mode(line.substr(std::min(line.find_first_not_of(" \t>`"), line.size())));
}

}  // namespace

void for_each_command(std::string_view text, std::span<const std::string_view> programs,
                      const std::function<void(const CommandLine&)>& visit) {
  const auto has_program = [&](std::string_view line) {
    return is_bare(line) ||
           std::any_of(programs.begin(), programs.end(), [&](std::string_view name) { return contains(line, name); });
  };
  for (Lines lines(text); !lines.done();) {
    const std::string_view first = lines.take();
    const size_t number = lines.number();
    if (contains(first, "Adesc=[")) {
      const std::vector<std::string> words = lt_call_words(plain_text(first.substr(0, kLongestCommand)));
      if (!words.empty()) visit({number, contains(first, "[cublasLt") ? "cuBLASLt" : "hipBLASLt", words});
    }
    if (!has_program(first)) continue;
    std::string line = plain_text(first);
    if (is_bare(first)) line.replace(0, line.find_first_not_of(" >`"), "MIOpenDriver ");
    while (!lines.done() && line.size() < kLongestCommand) {
      const bool continued = line.ends_with('\\') || line.ends_with(" ^") || line.ends_with(" `");
      if (continued) line.pop_back();
      const std::string next = continuation(lines.peek());
      const bool cut = !continued && is_cut_in_a_word(line, next);
      if (has_program(lines.peek()) || !(continued || cut || is_wrapped(line, next))) break;
      line = trim(line) + (cut ? "" : " ") + continuation(lines.take());
    }
    std::vector<std::pair<size_t, std::string_view>> starts;
    for (const std::string_view name : programs) {
      for (size_t at = line.find(name); at != kNowhere; at = line.find(name, at + 1)) starts.emplace_back(at, name);
    }
    std::sort(starts.begin(), starts.end());
    const bool is_logged = contains(line, "[LogCmd");
    for (size_t i = 0; i < starts.size(); ++i) {
      const size_t begin = starts[i].first + starts[i].second.size();
      const size_t end = std::max(i + 1 < starts.size() ? starts[i + 1].first : line.size(), begin);
      const CommandLine command{number, starts[i].second,
                                words_of(std::string_view(line).substr(begin, std::min(end - begin, kLongestCommand))),
                                is_logged};
      if (!command.words.empty()) visit(command);
    }
  }
}

}  // namespace opcheck::logs
