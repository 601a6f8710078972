#include "support/lenient_json.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <algorithm>
#include <array>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

using namespace std::string_view_literals;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Cleaner {
 public:
  explicit Cleaner(std::string text) : text_(std::move(text)) {}

  std::string run() && {
    while (at_ < text_.size()) step();
    if (copied_ == 0) return std::move(text_);
    return std::move(out_.append(text_, copied_));
  }

 private:
  void step() {
    const char c = text_[at_];
    switch (c) {
      case ' ':
      case '\t':
      case '\r':
      case '\n': ++at_; return;
      case '#':
      case '/':
        if (skip_comment()) return;
        break;
      case '\xc2':  // a no-break space, from a web page
        if (text_[at_ + 1] == '\xa0') return blank_until(at_ + 2);
        break;
      case '\xe2':
        if (has_curly_quote(std::string_view(text_).substr(at_, 3))) fail(kCurlyQuotes);
        break;
      case '\0': fail("a NUL byte; this is not a text file");
      case '"': skip_string(); break;
      case '[':
      case '{':
        if (++depth_ > kMaxNesting) fail(fmt::format("nested deeper than the limit of {}", kMaxNesting));
        break;
      case ']':
      case '}':
        --depth_;
        if (comma_ != std::string::npos) text_[comma_] = ' ';
        break;
      default:
        // A letter after a digit or a point is an exponent.
        if (is_letter(c) && (last_ < '0' || last_ > '9') && last_ != '.') replace_word();
    }
    comma_ = c == ',' && last_ != '[' && last_ != '{' && last_ != ',' ? at_ : std::string::npos;
    last_ = c;
    ++at_;
  }

  bool skip_comment() {
    const char next = text_[at_ + 1];
    if (text_[at_] == '#' || next == '/') {
      blank_until(std::min(text_.find_first_of("\r\n", at_), text_.size()));
      return true;
    }
    if (next != '*') return false;
    const size_t end = text_.find("*/", at_ + 2);
    if (end == std::string::npos) fail("a comment is never closed");
    blank_until(end + 2);
    return true;
  }

  void blank_until(size_t end) {
    for (; at_ < end; ++at_) text_[at_] = text_[at_] == '\n' ? '\n' : ' ';
  }

  void skip_string() {
    for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) at_ += text_[at_] == '\\' ? 1 : 0;
  }

  void replace_word() {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kWords{
        {{"nan", "nan"}, {"inf", "inf"}, {"infinity", "inf"}, {"true", "true"}, {"false", "false"}, {"none", "null"}}};
    size_t end = at_;
    while (is_letter(text_[end])) ++end;
    const std::string word = lower(std::string_view(text_).substr(at_, std::min<size_t>(end - at_, 16)));
    for (const auto& [written, standard] : kWords) {
      if (word != written) continue;
      if (standard != "nan" && standard != "inf") {
        std::copy(standard.begin(), standard.end(), text_.begin() + static_cast<ptrdiff_t>(at_));
        continue;
      }
      const bool signed_word = at_ > 0 && (text_[at_ - 1] == '-' || text_[at_ - 1] == '+');
      out_.append(text_, copied_, at_ - (signed_word ? 1 : 0) - copied_);
      out_ += fmt::format("\"{}{}\"", signed_word && last_ == '-' ? "-"sv : ""sv, standard);
      copied_ = end;
    }
    at_ = end - 1;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const auto lines = std::count(text_.begin(), text_.begin() + static_cast<ptrdiff_t>(at_), '\n');
    throw UsageError(fmt::format("line {}: {}", lines + 1, cause));
  }

  // Most changes keep the length and are made in `text_`. For the others, text_[0, copied_) has gone to `out_`.
  std::string text_;
  std::string out_;
  size_t copied_ = 0;
  size_t at_ = 0;
  size_t comma_ = std::string::npos;  // a comma after a value, with nothing since
  char last_ = ',';                   // the last character that was no space or comment
  int depth_ = 0;
};

/// An output stream for RapidJSON, whose own StringBuffer does arithmetic on a null pointer.
struct TextStream {
  using Ch = char;
  void Put(char c) { text.push_back(c); }
  std::string text;
};

}  // namespace

std::string to_utf8(std::string text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(bytes);
  // UTF-8 is not decoded, since a log may hold any bytes between its lines.
  if (input.GetType() == rapidjson::kUTF8) return std::move(text.erase(0, input.HasBOM() ? 3 : 0));
  TextStream output;
  while (input.Peek() != 0 || input.Tell() < text.size()) {
    if (!rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(input, output))
      throw UsageError("it looks like UTF-16 or UTF-32 but is damaged or cut short");
  }
  return std::move(output.text);
}

bool has_curly_quote(std::string_view text) {
  return std::ranges::any_of(std::array{"\u2018", "\u2019", "\u201c", "\u201d"},
                             [&](const char* mark) { return contains(text, mark); });
}

std::string standard_json(std::string text) { return Cleaner(to_utf8(std::move(text))).run(); }

}  // namespace opcheck
