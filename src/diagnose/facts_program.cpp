// Rules on a program that was watched.
#include "diagnose/facts.hpp"
#include "support/text.hpp"

namespace opcheck::facts {
namespace {

std::string sighting_text(const WatchRecord::FirstNan& nan) {
  using enum WatchRecord::FirstNan::Sighting;
  const std::string place = fmt::format("{} {}", nan.op, nan.where.text());
  switch (nan.seen_as) {
    case Data: return fmt::format("The first NaN came with the data, as an input of {}.", place);
    case Output:
      return fmt::format("The first NaN was made inside {}, which could not be run again without side effects.", place);
    case Passing:
      return fmt::format(
          "The first NaN was made inside {}, and did not come back when that ran again on the same inputs. That points "
          "to random numbers, to state that has changed, to a race or to the hardware.",
          place);
    case Parameter:
      return fmt::format(
          "The first NaN was found in the parameters of {}. The optimizer's step before may have made it.", place);
    case Loss: return fmt::format("The first NaN was in {}. No module's output had one.", place);
    case Gradient: return fmt::format("The first NaN was made in the backward pass, and reached {}.", place);
    default: return fmt::format("The first NaN that opcheck saw was an input of {}. Its making went unseen.", place);
  }
}

std::string advice_on_unseen(const WatchRecord& watch) {
  const WatchRecord::FirstNan& nan = *watch.first_nan;
  if (nan.seen_as == WatchRecord::FirstNan::Sighting::Data)
    return "Look at the data, at memory that was never written, and at code that PyTorch's dispatcher does not run.";
  if (watch.checks_all && !watch.is_aimed) return "Look at code that PyTorch's dispatcher does not run.";
  if (nan.where.step <= 1 || watch.is_aimed) return "Watch it again with --all alone, which judges every call.";
  return fmt::format("Watch it again with --steps {}:{}, which judges every call of those steps.", nan.where.step - 1,
                     nan.where.step);
}

}  // namespace

Observation program_succeeded(const Evidence& evidence) {
  const Ending& ending = evidence.watch->ending;
  if (ending.exited_with(0)) return Observation::fine(ending.text());
  const bool explained =
      std::any_of(evidence.entries.begin(), evidence.entries.end(), [&](const Entry& e) { return evidence.fails(e); });
  return Observation::found(Severity::Error, fmt::format("The command {}.", ending.text()), {},
                            explained ? "Start with the other findings."
                                      : "Read its own output. opcheck does not blame the device for this.");
}

Observation program_watched(const Evidence& evidence) {
  const WatchRecord& watch = *evidence.watch;
  const Severity severity = watch.checked_kinds == 0 ? Severity::Error : Severity::Warning;
  if (!watch.refusals.empty())
    return Observation::found(severity, fmt::format("A process could not be watched: {}.", watch.refusals.front()), {},
                              "Use PyTorch 2.1 or later. 'opcheck smoke --device torch:cuda' checks an older one.");
  if (watch.checked_kinds > 0) return Observation::fine(plural(watch.calls, "call"));
  if (watch.processes == 0) {
    return Observation::found(
        severity, "Nothing was checked: no Python process of the command imported PyTorch under opcheck's hook.", {},
        "The hook travels in PYTHONPATH. Add to that variable and do not replace it, leave out Python's -I, -E and -S, "
        "and run opcheck inside any container.");
  }
  if (watch.calls == 0 && watch.is_aimed)
    return Observation::found(severity, "Nothing was checked: no call on a watched device lay in --steps and --module.",
                              {},
                              "Steps count from 1, and a module has the name that named_modules() gives it. Those "
                              "inside compiled code are never called.");
  if (watch.calls > 0)
    return Observation::found(severity, "Nothing was checked: none of the program's calls could be judged.", {},
                              "'Not covered' has the reasons.");
  return Observation::found(severity, "Nothing was checked: the program made no call on a device that is watched.", {},
                            "The CPU is watched only with --device torch:cpu.");
}

Observation all_judged(const Evidence& evidence) {
  const WatchRecord& watch = *evidence.watch;
  if (watch.checked_kinds == 0) return Observation::not_applicable("nothing was checked");
  if (watch.is_complete()) return Observation::fine(plural(watch.checked_kinds, "kind") + " of call");
  return Observation::found(
      Severity::Warning, "Some of what the program computes was never judged, so the run cannot pass.", {},
      "'Not covered' has each reason. --ignore NAME accepts an operator or a kernel that you check in another way.");
}

Observation agrees_with_trace(const Evidence& evidence) {
  const std::optional<WatchRecord::Against>& against = evidence.watch->against;
  if (!against || against->status == 3) return Observation::not_applicable("it was not compared with one");
  if (against->status == 0) return Observation::fine(against->headline);
  return Observation::found(Severity::Error, fmt::format("Against the trace, {}.", against->headline), {},
                            "Mend what differs there, and compare again: nothing after it was compared.");
}

Observation first_nan(const Evidence& evidence) {
  using enum WatchRecord::FirstNan::Maker;
  const WatchRecord& watch = *evidence.watch;
  if (!watch.first_nan) return Observation::fine("none was seen");
  const auto& [maker, op, where, seen_as, met_by] = *watch.first_nan;
  const auto warning = [](const std::string& message, const std::string& next_step) {
    return Observation::found(Severity::Warning, message, {}, next_step);
  };
  if (maker == Unseen) return warning(sighting_text(*watch.first_nan), advice_on_unseen(watch));
  const std::string made =
      met_by ? fmt::format("The first NaN came of an overflow in {} {}, whose infinity reached {} {}.", op,
                           where.text(), met_by->first, met_by->second.text())
             : fmt::format("The first NaN was made by {} {}.", op, where.text());
  if (maker == Unjudged)
    return warning(made + " That call could not be judged.", "Look at that call's inputs and results.");
  if (maker == Device)
    return warning(made + " It is the device's fault: the reference stays finite there.",
                   "See that operator's finding.");
  return warning(
      made + " It is the model's own arithmetic: the reference does the same, so the device is not at fault.",
      met_by ? "Keep that call's results smaller, or compute it in a dtype with a wider range."
             : "Look for 0/0, inf - inf, or the logarithm or root of a negative number there.");
}

}  // namespace opcheck::facts
