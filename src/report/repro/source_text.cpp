#include "report/repro/source_text.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "kernel/kernel.hpp"
#include "support/text.hpp"

namespace opcheck::repro {
namespace {

/// From a line that starts with `first` to the next that ends with `last`, which may be the same one.
struct LeftOut {
  std::string_view first;
  std::string_view last = {};
};

constexpr auto kLeftOut = std::to_array<LeftOut>({
    {"// Left out of reproducers from here", "to here."},
    {"#ifdef OC_HOST", "#else"},
    {"#endif  // OC_HOST"},
    {"namespace opcheck::k {"},
    {"}  // namespace opcheck::k"},
    {"// clang-format"},
    {"OC_FIELDS(", ")"},
    {"OC_NAMES(", ")"},
    {"OC_KERNEL(", ")"},
    {"OC_HOSTCALL_KERNEL(", ")"},
    {"OC_FLOAT_KERNELS(", ")"},
    {"OC_ALL_KERNELS(", ")"},
    {"OC_DEFINE_SET(", ")"},
});

/// The macros of platform.cuh that a reproducer spells out. Any other just loses its prefix.
constexpr auto kPlainSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"OC_AMD", "__HIPCC__"},
    {"OC_NVIDIA", "__CUDACC__"},
    {"OC_SHARED", "__shared__"},
    {"OC_NO_UNROLL", "#pragma unroll 1"},
    {"OC_UNROLL_PATCH", "#pragma unroll"},
    {"OC_ASSERT", "assert"},
    {"OC_", ""},
    {"/// ", "// "},
});

}  // namespace

Words words_in(std::string_view text) {
  const auto in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  Words words;
  for (const auto* at = text.begin(); (at = std::find_if(at, text.end(), in_word)) != text.end();) {
    const auto* end = std::find_if_not(at, text.end(), in_word);
    if (std::isdigit(static_cast<unsigned char>(*at)) == 0) words.emplace(at, end);
    at = end;
  }
  return words;
}

std::string standalone_source(const std::vector<std::string>& modules) {
  std::istringstream lines(k::module_source(modules));
  std::string text = "#define OC_DEVICE __device__ __forceinline__\n\n";
  for (std::string line; std::getline(lines, line);) {
    const std::string code = trim(line);
    const auto* part = std::ranges::find_if(kLeftOut, [&](const LeftOut& p) { return code.starts_with(p.first); });
    if (part != kLeftOut.end()) {
      while (!line.ends_with(part->last) && std::getline(lines, line)) continue;
    } else if (!line.empty() || !text.ends_with("\n\n")) {
      text += line.substr(0, line.find("  // NOLINT")) + "\n";
    }
  }
  for (const auto& [macro, spelling] : kPlainSpellings) text = replace_all(std::move(text), macro, spelling);
  return trim(text) + "\n";
}

}  // namespace opcheck::repro
