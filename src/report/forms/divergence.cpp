#include "report/forms/divergence.hpp"

#include <cmath>

#include "support/json.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

using Point = stored::Against::Cell;
using ChartRow = stored::Against::Step;

constexpr double kLeft = 56, kWidth = 576, kTop = 10, kDecade = 20, kRow = 12;
constexpr int kDecades = 9;  // from 10 down to 1e-8

double height_of(double share) { return std::round(kTop + kDecade * (1 - std::log10(std::clamp(share, 1e-8, 10.0)))); }

std::string point_text(const ChartRow& step, const Point& cell) {
  return fmt::format("step {}, {}, {}: off by {}, and rounding explains {}", step.step, cell.phase, cell.module,
                     number_text(cell.difference, 2), number_text(cell.limit, 2));
}

Json points_of(const ChartRow& step) {
  const double width = kWidth / static_cast<double>(std::max<size_t>(step.cells.size(), 1));
  Json cells = Json::array();
  for (const Point& cell : step.cells) {
    const double x = kLeft + width * static_cast<double>(cells.size());
    cells.push_back(
        {{"x", number_text(x, 5)},
         {"middle", number_text(x + width / 2, 5)},
         {"width", number_text(width, 5)},
         {"y", height_of(cell.difference)},
         {"band", height_of(cell.limit)},
         {"band_height", height_of(0) - height_of(cell.limit)},
         {"is_backward", cell.phase != "forward"},
         {"departs", cell.difference > cell.limit},
         {"opacity", number_text(0.08 + 0.92 * (1 - (height_of(cell.difference) - kTop) / (kDecades * kDecade)), 2)},
         {"text", point_text(step, cell)}});
  }
  return cells;
}

}  // namespace

Json against_view(const stored::Report& report) {
  if (!report.watch || !report.watch->against) return nullptr;
  const stored::Against& against = *report.watch->against;
  Json view{{"headline", against.headline},
            {"lines", against.lines},
            {"table", join(against.table, "\n")},
            {"steps", Json::array()},
            {"ticks", Json::array()},
            {"height", kRow * static_cast<double>(against.chart.size())}};
  for (const ChartRow& step : against.chart) {
    const double y = kRow * static_cast<double>(view["steps"].size());
    view["steps"].push_back({{"step", step.step}, {"y", y}, {"cells", points_of(step)}});
  }
  for (int power = 0; power < kDecades; power += 2)
    view["ticks"].push_back(
        {{"y", height_of(std::pow(10.0, -power))}, {"text", power == 0 ? "1" : fmt::format("1e-{}", power)}});
  view["last"] = against.chart.empty() ? Json() : view["steps"].back();
  return view;
}

}  // namespace opcheck
