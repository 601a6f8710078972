#include "cases/operator_names.hpp"

#include "cases/aliases.hpp"
#include "cases/custom_call.hpp"

namespace opcheck {
namespace {

constexpr auto kShortNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"sdpa", "scaled_dot_product_attention"},
    {"attention", "scaled_dot_product_attention"},
    {"gemm", "matmul"},
    {"layernorm", "layer_norm"},
    {"batchnorm", "batch_norm"},
    {"groupnorm", "group_norm"},
    {"rmsnorm", "rms_norm"},
});

const Operator* by_any_name(const std::string& name) {
  for (const auto& [brief, full] : kShortNames) {
    if (lower(trim(name)) == brief) return find_operator(full);
  }
  return find_operator(name);
}

/// "mm" of "torch.mm", "aten::mm.out" and "torch.ops.aten.mm.default".
std::string bare_name(const std::string& name) {
  std::string word = lower(trim(name));
  for (const std::string_view prefix : {"torch.", "ops.", "aten::", "aten."}) {
    if (word.starts_with(prefix)) word.erase(0, prefix.size());
  }
  return word.substr(0, word.find('.'));
}

}  // namespace

Named named_in_case(const std::string& name, const std::vector<std::string>& arguments) {
  const std::string word = trim(name);
  if (is_function_name(word)) return {.registered = word};
  const bool registered = contains(word, "::") || word.starts_with("torch.ops.") || word.starts_with("aten.");
  const Operator* op = by_any_name(word);
  const auto is_parameter = [&](const std::string& key) {
    return std::any_of(op->params.begin(), op->params.end(), [&](const Param& p) { return p.name == key; });
  };
  if (op != nullptr && !registered) return {op};
  if (op != nullptr && !op->needs_pytorch() && std::all_of(arguments.begin(), arguments.end(), is_parameter))
    return {op};
  if (registered) return {.registered = word};
  if (op = word.ends_with('_') ? find_operator(word.substr(0, word.size() - 1)) : nullptr;
      op != nullptr && op->params[0].name == "input")
    return {op, true};
  for (const Alias& alias : aliases()) {
    if (alias.registered != bare_name(word)) continue;
    op = find_operator(alias.op);
    // matmul's own names may come with the short name too: mm(input, other).
    if (op->name == "matmul" && std::all_of(arguments.begin(), arguments.end(), is_parameter)) return {op};
    return {.registered = fmt::format("aten::{}", alias.registered)};
  }
  return {};
}

std::vector<const Operator*> operators_meant_by(const std::string& name) {
  if (const Operator* op = by_any_name(name)) return {op};
  std::string bare = bare_name(name);
  if (bare.ends_with('_')) bare.pop_back();
  if (const Operator* op = find_operator(bare)) return {op};
  std::vector<const Operator*> found;
  for (const Alias& alias : aliases()) {
    if (alias.registered == bare) found.push_back(find_operator(alias.op));
  }
  return found;
}

}  // namespace opcheck
