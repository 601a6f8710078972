// The products that cuBLASLt and hipBLASLt describe in their own logs, restated as lines of hipblaslt-bench.
#include "cases/logs/reading.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opcheck::logs {
namespace {

/// In lower case and without underscores, in which the two libraries differ: "adesc.batchcount".
std::string plain_key(const std::string& group, const std::string& key) {
  return replace_all(lower(group.empty() ? key : group + "." + key), "_", "");
}

class Described {
 public:
  explicit Described(const std::vector<std::string>& words) {
    for (const std::string& word : words) values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }

  std::string get(const std::string& key, const std::string& fallback = "") const {
    if (values_.contains(key)) return values_.at(key);
    if (fallback.empty()) throw UsageError(fmt::format("it gives no {}; is the line cut short?", key));
    return fallback;
  }

  std::string translated(const std::string& key, const std::map<std::string, std::string>& names,
                         const std::string& fallback = "") const {
    const std::string given = get(key, fallback);
    if (!names.contains(given)) throw UsageError(fmt::format("PyTorch has no product with {}", quote(given)));
    return names.at(given);
  }

 private:
  std::map<std::string, std::string> values_;
};

std::vector<std::string> matrix_flags(const Described& call, char name) {
  static const std::map<std::string, std::string> kTypes{{"R_16F", "f16_r"},
                                                         {"R_16BF", "bf16_r"},
                                                         {"R_32F", "f32_r"},
                                                         {"R_64F", "f64_r"},
                                                         {"C_32F", "f32_c"},
                                                         {"C_64F", "f64_c"},
                                                         {"R_8I", "i8_r"},
                                                         {"R_32I", "i32_r"},
                                                         {"R_8F_E4M3", "f8_r"},
                                                         {"R_8F_E5M2", "bf8_r"},
                                                         {"R_8F_E4M3_FNUZ", "f8_fnuz_r"},
                                                         {"R_8F_E5M2_FNUZ", "bf8_fnuz_r"}};
  const auto key = [&](const char* part) { return fmt::format("{}desc.{}", name, part); };
  std::vector<std::string> flags{fmt::format("--{}_type", name), call.translated(key("type"), kTypes),
                                 fmt::format("--ld{}", name), call.get(key("ld"))};
  call.translated(key("order"), {{"ORDER_COL", ""}}, "ORDER_COL");
  if (const std::string stride = call.get(key("batchstride"), "none"); stride != "none")
    flags.insert(flags.end(), {fmt::format("--stride_{}", name), stride});
  return flags;
}

}  // namespace

std::vector<std::string> lt_call_words(std::string_view line) {
  constexpr std::string_view kKept =
      " type rows cols ld order batchcount batchstride computetype transa transb epilogue ascalemode bscalemode ";
  std::vector<std::string> words;
  std::string group;
  for (std::string word : split(replace_all(std::string(line), "\t", " "), ' ')) {
    if (const size_t opens = word.find("=["); opens != std::string::npos) {
      group = word.substr(0, opens);
      word.erase(0, opens + 2);
    }
    const size_t equals = word.find('=');
    const size_t closes = word.find(']');
    const std::string key = word.substr(0, equals);
    const bool is_kept = group.empty() ? key == "alpha" || key == "beta"
                                       : group.ends_with("esc") && contains(kKept, " " + plain_key("", key) + " ");
    if (is_kept && equals < closes) words.push_back(plain_key(group, key) + trim(word.substr(equals, closes - equals)));
    if (closes != std::string::npos) group.clear();
  }
  return words;
}

Reading read_lt_call(const CommandLine& command) {
  const Described call(command.words);
  const std::map<std::string, std::string> transposes{{"OP_N", "N"}, {"OP_T", "T"}, {"OP_C", "C"}};
  const std::string of_a = call.translated("computedesc.transa", transposes, "OP_N");
  const std::string compute = call.get("computedesc.computetype");
  std::vector<std::string> words{"--transA",
                                 of_a,
                                 "--transB",
                                 call.translated("computedesc.transb", transposes, "OP_N"),
                                 "-m",
                                 call.get("ddesc.rows"),
                                 "-n",
                                 call.get("ddesc.cols"),
                                 "-k",
                                 call.get(of_a == "N" ? "adesc.cols" : "adesc.rows"),
                                 "--batch_count",
                                 call.get("ddesc.batchcount", "1"),
                                 "--alpha",
                                 call.get("alpha", "1"),
                                 "--beta",
                                 call.get("beta", "0"),
                                 "--compute_type",
                                 contains(compute, "TF32") || contains(compute, "XF") ? "xf32_r"
                                 : compute == "COMPUTE_16F"                           ? "f16_r"
                                                                                      : "f32_r"};
  for (const char name : {'a', 'b', 'c', 'd'}) std::ranges::copy(matrix_flags(call, name), std::back_inserter(words));
  for (const char* key : {"computedesc.ascalemode", "computedesc.bscalemode"}) {
    if (!contains(call.get(key, "SCALAR"), "SCALAR")) throw UsageError("its scales are not one for each matrix");
  }
  const std::string epilogue = call.translated("computedesc.epilogue",
                                               {{"EPILOGUE_DEFAULT", ""},
                                                {"EPILOGUE_BIAS", "--bias_vector"},
                                                {"EPILOGUE_RELU_BIAS", "--bias_vector --activation_type relu"}},
                                               "EPILOGUE_DEFAULT");
  if (!epilogue.empty()) std::ranges::copy(split(epilogue, ' '), std::back_inserter(words));
  return read_hipblaslt_bench({command.line, command.program, std::move(words)});
}

}  // namespace opcheck::logs
