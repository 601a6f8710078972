#include "report/repro/reproducer.hpp"

#include "routes/table.hpp"

namespace opcheck::repro {

Reproducer reproducer_of(const stored::Report& report, const ReportedProblem& reported, const Folders& folders) {
  // An id is a user's text, and must not choose the folder. The prefix keeps a script from hiding a Python module.
  std::string stem = "repro-";
  for (const char c : reported.entry->id.substr(0, 100))
    stem += std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ? c : '-';
  const Failure failure = Failure::of(report, reported, folders.report);
  const RouteRow* route = failure.probe.empty() ? find_route(failure.route) : nullptr;
  const bool is_python = route != nullptr && route->is_in_pytorch();
  if (!is_python && !failure.saved_folder.empty()) {
    throw UsageError(fmt::format(
        "the values of the case {} are private or too many for a source file; 'opcheck run REPORT' replays it",
        quote(failure.test.id)));
  }
  if (std::optional<std::string> program = program_reproducer(failure)) return {stem, ".py", std::move(*program)};
  return {stem, is_python ? ".py" : ".cpp",
          is_python ? python_reproducer(failure, folders.reproducer) : cpp_reproducer(failure)};
}

}  // namespace opcheck::repro
