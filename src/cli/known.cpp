// `opcheck known`
#include <memory>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "diagnose/known_faults.hpp"

namespace opcheck::cli {
namespace {

std::string symptoms_of(const KnownFault& fault) {
  std::vector<std::string> names;
  for (const Symptom symptom : fault.symptoms) names.emplace_back(name_of(symptom));
  return join(names, ", ");
}

std::string_view devices_of(const KnownFault& fault) {
  if (!fault.is_on_the_cpu) return "GPUs";
  return fault.is_on_gpus_too ? "the CPU and GPUs" : "the CPU";
}

std::string fault_as_text(const KnownFault& fault) {
  return fmt::format("{}: {} on {}, PyTorch {}\n  {}\n  Symptoms: {}\n  Workaround: {}\n{}", fault.id,
                     join(fault.operators, ", "), devices_of(fault), join(fault.releases, ", "), fault.fault,
                     symptoms_of(fault), fault.workaround, fault.link.empty() ? "" : fmt::format("  {}\n", fault.link));
}

std::string fault_as_row(const KnownFault& fault) {
  return fmt::format("| `{}` | {} on {} | {} ([script](../examples/pytorch-faults/{}.py){}) | {} |\n",
                     join(fault.operators, "`, `"), join(fault.releases, ", "), devices_of(fault), fault.fault,
                     fault.id, fault.link.empty() ? "" : fmt::format(", [issue]({})", fault.link), fault.workaround);
}

}  // namespace

Action define_known(Parser& parser) {
  auto markdown = std::make_shared<bool>(false);
  parser.flag("--markdown", *markdown, "Show them as a Markdown table");
  return [markdown](const std::vector<std::string>& /*typed*/) {
    std::string text = *markdown ? "| operator | PyTorch | fault | workaround |\n| --- | --- | --- | --- |\n" : "";
    for (const KnownFault& fault : known_faults())
      text += *markdown ? fault_as_row(fault) : (text.empty() ? "" : "\n") + fault_as_text(fault);
    print(text);
    return 0;
  };
}

}  // namespace opcheck::cli
