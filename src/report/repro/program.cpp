// A reproducer for an exact program, which needs no expected values: it compares the compiled run with the eager one.
#include "cases/programs/programs.hpp"
#include "report/repro/reproducer.hpp"
#include "report/template.hpp"
#include "routes/python_call.hpp"
#include "support/json.hpp"

namespace opcheck::repro {
namespace {

std::string cycle_source(const Tensor& tensor) {
  std::vector<std::string> values;
  std::ranges::transform(tensor.fill()->values, std::back_inserter(values), torch::python_number);
  const Layout& layout = tensor.layout();
  const std::string dense = fmt::format("torch.tensor([{}])[torch.arange({}).reshape({}) % {}]", join(values, ", "),
                                        tensor.count(), layout.shape, values.size());
  if (layout == Layout::contiguous(layout.shape))
    return fmt::format("{}.to(device, torch.{})", dense, name_of(tensor.dtype()));
  return fmt::format("torch.zeros({}).to(device, torch.{}).as_strided({}, {}, {}).copy_({})", layout.span(),
                     name_of(tensor.dtype()), layout.shape, layout.strides, layout.offset, dense);
}

}  // namespace

std::optional<std::string> program_reproducer(const Failure& failure) {
  const Case& c = failure.test;
  const auto operands = c.args.operands();
  const auto is_cycle = [](const auto& o) { return o.second.fill() && o.second.fill()->kind == Fill::Kind::Cycle; };
  const bool is_plain = !c.is_private && c.context.settings.empty() && c.on_cpu.empty() && failure.attempts == 1 &&
                        c.context.compile != Shapes::Both && std::ranges::all_of(operands, is_cycle);
  if (!is_program(c) || !failure.is_right_eagerly || !is_plain) return std::nullopt;
  std::vector<std::string> names;
  std::vector<std::string> inputs;
  for (const auto& [name, tensor] : operands)
    inputs.push_back(fmt::format("{} = {}", names.emplace_back(torch::variable_name(name)), cycle_source(tensor)));
  return fill_template("report/repro/python/program.py.in",
                       {{"notes", failure.notes},
                        {"graph", torch::graph_source(c)},
                        {"device", torch::python_string(failure.device.substr(failure.device.find(':') + 1))},
                        {"inputs", inputs},
                        {"operands", join(names, ", ")},
                        {"options", c.context.compile == Shapes::Dynamic ? ", dynamic=True" : ""}});
}

}  // namespace opcheck::repro
