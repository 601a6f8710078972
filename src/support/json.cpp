#include "support/json.hpp"

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/lenient_json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

/// Builds the document as the library's own parser would, except that it keeps repeated keys.
class Builder : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(Json& root) : root_(root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    constexpr size_t kMostKeys = 1024;  // looking one up is linear
    Json& object = *open_.back();
    if (object.size() >= kMostKeys) throw UsageError(fmt::format("an object has more than {} keys", kMostKeys));
    slot_ = &object[object.contains(name) ? fmt::format("{}{}", kRepeatedKey, name) : name];
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view what = error.what();
    const std::string cause = replace_all(std::string(what.substr(what.find("] ") + 2)), "parse error at ", "");
    throw UsageError("not valid JSON: " + printable(shorten(cause, 300)));
  }

 private:
  Json& place(Json value) {
    if (open_.empty()) return root_ = std::move(value);
    return open_.back()->is_array() ? open_.back()->emplace_back(std::move(value)) : *slot_ = std::move(value);
  }
  bool add(Json value) {
    place(std::move(value));
    return true;
  }
  bool open(Json container) {
    // An ordered object copies its values when it grows, so room for the usual few keys saves copying tensors.
    if (container.is_object()) container.get_ref<Json::object_t&>().reserve(8);
    open_.push_back(&place(std::move(container)));
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Json& root_;
  std::vector<Json*> open_;
  Json* slot_ = nullptr;
};

/// Whether `json` holds at most `budget` values, a list of plain values counting as one.
bool is_small(const Json& json, int& budget) {
  if (!json.is_structured()) return --budget >= 0;
  if (json.is_array() && !json.empty() && (json[0].is_number() || json[0].is_boolean())) return --budget >= 0;
  return std::all_of(json.begin(), json.end(), [&](const Json& item) { return is_small(item, budget); });
}

void append_text(const std::string& text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) {
    out.append(1, '"').append(text) += '"';
  } else {
    out += compact(text);
  }
}

void append_line(const Json& json, std::string& out) {
  if (json.is_string()) return append_text(json.get_ref<const std::string&>(), out);
  if (!json.is_structured()) {
    out +=
        json.is_number_float() && std::isfinite(json.get<double>()) && json != 0 && std::abs(json.get<double>()) < 1e15
            ? number_text(json.get<double>())
            : compact(json);
    return;
  }
  out += json.is_array() ? '[' : '{';
  for (auto it = json.begin(); it != json.end(); ++it) {
    out += it == json.begin() ? "" : ", ";
    if (json.is_object()) append_text(it.key(), out);
    if (json.is_object()) out += ": ";
    append_line(*it, out);
  }
  out += json.is_array() ? ']' : '}';
}

void append_indented(const Json& json, size_t depth, std::string& out) {
  if (int budget = json.is_array() ? 1 << 20 : 10;
      !json.is_structured() || json.empty() ||
      ((json.is_object() || !json[0].is_structured()) && is_small(json, budget))) {
    const size_t start = out.size();
    append_line(json, out);
    const bool numbers = json.is_array() && std::any_of(json.begin(), json.end(),
                                                        [](const Json& j) { return j.is_number() || j.is_boolean(); });
    if (!json.is_structured() || numbers || out.size() - start <= (depth >= 2 ? 300 : 100)) return;
    out.resize(start);
  }
  out += json.is_array() ? '[' : '{';
  for (auto it = json.begin(); it != json.end(); ++it) {
    out.append(it == json.begin() ? "\n" : ",\n").append(2 * depth + 2, ' ');
    if (json.is_object()) append_text(it.key(), out);
    if (json.is_object()) out += ": ";
    append_indented(*it, depth + 1, out);
  }
  out.append("\n").append(2 * depth, ' ') += json.is_array() ? ']' : '}';
}

}  // namespace

Json parse_json(std::string text) {
  const std::string standard = standard_json(std::move(text));
  if (standard.find_first_not_of(" \t\r\n") == std::string::npos) throw UsageError("it is empty");
  Json root;
  Builder builder(root);
  Json::sax_parse(standard, &builder);
  return root;
}

Json read_json(const std::string& path) {
  std::string text = read_input(path, kMaxFileBytes);
  try {
    return parse_json(std::move(text));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path == "-" ? "standard input" : printable(path), error.what()));
  }
}

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string pretty(const Json& json) {
  std::string out;
  append_indented(json, 0, out);
  return out + "\n";
}

std::string to_binary(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

Json from_binary(std::string_view bytes) { return Json::from_cbor(bytes); }

}  // namespace opcheck
