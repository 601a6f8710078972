// From the lowest layer up, so that the lowest that fails takes the blame.
#include "cases/catalogue_call.hpp"
#include "diagnose/problem_view.hpp"
#include "diagnose/rule.hpp"
#include "ops/engine/operator.hpp"
#include "routes/compile_route.hpp"

namespace opcheck {
namespace {

using enum ResultRule::Tracker;
using enum ResultRule::Scope;

constexpr std::string_view kReportIt =
    "Attach this report to an issue; 'opcheck render REPORT' prints the text and 'opcheck repro REPORT' a reproducer.";
constexpr std::string_view kSuspectDriver =
    "Reboot, so that the driver and its libraries match, and run 'opcheck doctor'. If it stays, report it to the GPU's "
    "vendor with this report.";
constexpr std::string_view kSuspectHardware =
    "Check the GPU's temperature, clocks, power and ECC counters, and run 'opcheck soak'. If another GPU of the same "
    "kind is right, take this one out of service.";

bool only_hostcall_fails(const ProblemView& p) {
  // Dropped in silence up to ROCm 5.5, and refused with an error from 5.6. Wrong values have another cause.
  const auto lost = [](const Entry& e) {
    return e.verdict.symptom == Symptom::LaunchDropped || e.verdict.symptom == Symptom::RuntimeError;
  };
  if (p.is_probe("kernel-assert") || p.is_probe("kernel-printf"))
    return lost(p.example()) && p.probe_passes("kernel-plain");
  if (p.example().route == kAssertRoute) return lost(p.example()) && p.passes_on(kKernelRoute);
  // Which of PyTorch's kernels hold an assert is not known here, but a dropped one leaves its output unwritten or zero.
  const bool looks_dropped = p.has_symptom(Symptom::NeverWritten) || p.has_symptom(Symptom::AllZeros) ||
                             p.has_symptom(Symptom::Zeros) || p.has_symptom(Symptom::RuntimeError);
  return p.on_torch() && p.passes_on(kKernelRoute) && !p.fails_on(kTorchCpuCheck) &&
         (p.fails_on(kAssertRoute) || (looks_dropped && p.failed_probe("kernel-assert") != nullptr));
}

bool flushes(const ProblemView& p) {
  const Entry* probe = p.failed_probe("denormals");
  return probe != nullptr && probe->verdict.symptom == Symptom::FlushedDenormals;
}

bool is_float_case(const ProblemView& p) {
  return p.example().is_probe() || is_float(parse_dtype(p.example().dtype).value_or(DType::Bool));
}

/// A product may go through the vendor's library, so only with that right too is it PyTorch's own kernel.
bool all_below_pytorch_is_right(const ProblemView& p) {
  const auto* op = p.example().test ? catalogue_operator(*p.example().test) : nullptr;
  return p.passes_on(kKernelRoute) &&
         (op == nullptr || op->route(kVendorRoute) == nullptr || p.passes_on(kVendorRoute));
}

/// `watch` blames a graph only where the same operators are right without the compiler.
bool only_compiled_code_fails(const ProblemView& p) {
  const bool seen_right = p.example().where && !p.gave_no_values() && !p.fails_on(kEagerCheck);
  return p.is_on(RouteLayer::Compiler) && (p.passes_on(kEagerCheck) || seen_right) &&
         p.example().verdict.status != Status::Imprecise && p.failed_probe("") == nullptr;
}

bool only_the_function_fails(const ProblemView& p) {
  return p.is_on(RouteLayer::User) && !p.fails_on(kEagerCheck) && p.failed_probe("") == nullptr &&
         p.example().verdict.status != Status::Imprecise;
}

constexpr std::array<ResultRule, 49> kResultRules{{
    {"case-file-disagrees", "case-file", [](const ProblemView& p) { return p.has_symptom(Symptom::FileDisagrees); },
     "What the case file expects of {op} is not what the CPU reference gives. The device is not at fault.",
     "Correct the file's 'expect', or remove it. If the file is right, the reference is wrong: tell opcheck's "
     "maintainers.",
     None, Operator},
    {"opcheck-bug", "opcheck",
     [](const ProblemView& p) { return p.has_symptom(Symptom::InternalError) || p.fails_on(kEmulatorCheck); },
     "opcheck itself goes wrong on {op}. This says nothing about the device.",
     "Send this report to opcheck's maintainers.", Opcheck, Operator},
    {"worker-lost", "host", [](const ProblemView& p) { return p.has_symptom(Symptom::LostOnHost); },
     "A worker was killed from outside, ran out of memory, or did not finish its work on the host. The usual cause is "
     "a host that is "
     "short of memory, and not the GPU.",
     "Look for the out-of-memory killer in dmesg, give the job more memory, and run it again.", None},
    {"user-function-wrong", "user", only_the_function_fails, "{function} {fails}{shared}. {whose}",
     "'opcheck repro REPORT' writes a script that calls the function on the smallest failing case.", None, Operator},
    {"tracing-wrong", "compiler",
     [](const ProblemView& p) { return only_compiled_code_fails(p) && p.fails_on(kTracedRoute); },
     "torch.compile {fails}, also with the back end aot_eager, and eager PyTorch is right. The fault is in the "
     "compiler's tracing (Dynamo or AOTAutograd), and not in a kernel or the device.",
     kReportIt, PyTorch, Operator},
    {"compiler-wrong", "compiler", only_compiled_code_fails,
     "torch.compile {fails}, and eager PyTorch is right on the same device. The likely cause is the code that the "
     "compiler's back end, Inductor, generates.",
     kReportIt, PyTorch, Operator},
    {"compiler-stuck", "compiler",
     [](const ProblemView& p) { return p.is_on(RouteLayer::Compiler) && p.has_symptom(Symptom::CompileError); },
     "torch.compile does not finish compiling {op}. This says nothing about the device.",
     "On a slow or busy machine, raise --timeout above 300.", PyTorch, Operator},
    {"compile-failed", "compiler", [](const ProblemView& p) { return p.has_symptom(Symptom::CompileError); },
     "One of opcheck's kernels does not compile with this compiler. This says nothing about the GPU.",
     "Check that TMPDIR has room, and otherwise send this report to opcheck's maintainers.", Opcheck},
    {"reduced-precision", "precision",
     [](const ProblemView& p) { return p.example().verdict.status == Status::Imprecise; },
     "{op} is outside its limit in a way that a documented mode explains. Only --strict makes that a failure.",
     "Turn the mode off if you need the precision, or run without --strict.", None, Operator},
    {"collective-wrong", "unknown",
     [](const ProblemView& p) {
       return p.example().where && p.example().op.starts_with("c10d::") && !p.gave_no_values();
     },
     "{op} gave a rank a result that does not follow from the ranks' inputs. A collective cannot be run again alone, "
     "so "
     "the cause was not found: the communication library, a link, any rank's device, or code that wrote to its tensors "
     "before it had finished.",
     "Check that the program waits for the call before it writes to its tensors. Then watch it again with the ranks on "
     "other devices, or with NCCL_P2P_DISABLE=1 or another NCCL_ALGO, and run the vendor's nccl-tests or rccl-tests.",
     None, Operator},
    {"graph-replay-wrong", "graph",
     [](const ProblemView& p) { return p.example().op == "graph::replay" && !p.gave_no_values(); },
     "A replay of a CUDA graph does not give what its code gives on the same inputs. The graph is at fault, and not "
     "the device: it holds a pointer to a tensor that has been replaced, or a number or a branch as it was at the "
     "capture.",
     "Copy new values into the tensors that were captured, and keep whatever changes in a tensor on the device. To "
     "confirm it, run without graphs.",
     None, Operator},
    {"right-when-alone", "unknown", [](const ProblemView& p) { return p.example().where && p.never_came_back(); },
     "{op} was wrong in the program, and the same call is right when it is run alone. That points to a race, to stray "
     "writes by other code, to something that the program itself changed in PyTorch, or to the hardware.",
     "Watch it again with --all and CUDA_LAUNCH_BLOCKING=1 (on ROCm, AMD_SERIALIZE_KERNEL=3), and run 'opcheck soak'.",
     None, Operator},
    {"call-in-flight", "unknown", [](const ProblemView& p) { return p.example().where && p.gave_no_values(); },
     "The program {fails}. A GPU reports late, so the call at fault may be an earlier one.",
     "Watch it again with --all, which waits for each call.", None, Operator},
    {"isolated-failure", "unknown",
     [](const ProblemView& p) { return p.gave_no_values() && p.never_came_back() && p.failed_probe("") == nullptr; },
     "The run {fails} once, and did not when the case was repeated. No wrong value was seen. A busy or shared machine "
     "can do that, and so can a rare fault.",
     "Look for GPU resets in the kernel log and for other jobs on this GPU. If it comes again, run 'opcheck soak'.",
     None, Operator},
    {"custom-kernel-wrong", "custom",
     [](const ProblemView& p) { return p.example().is_custom && p.failed_probe("") == nullptr; },
     "Code from outside PyTorch {fails}, and nothing points at the device. The likely cause is that code, or a "
     "reference that you have given for it.",
     "Send this report to the kernel's authors. Where the call has been saved, 'opcheck repro REPORT' writes a script "
     "that makes it.",
     None, Operator},
    {"intermittent-fault", "hardware",
     [](const ProblemView& p) {
       // A probe that fails every time is the better explanation: a broken barrier, say, makes races.
       const bool explained = p.own_kernels_fail() && p.failed_probe("") != nullptr;
       return p.problem.failed_repeats < p.problem.repeats && !explained && !p.problem.device.starts_with("torch:cpu");
     },
     "The same input is sometimes right and sometimes wrong. That points to failing hardware, a race, or a read of "
     "memory that was never written.",
     kSuspectHardware},
    {"copy-broken", "copy",
     [](const ProblemView& p) {
       return p.fails_on(kCopyRoute) || p.failed_probe("copy-p") || p.failed_probe("memset") || p.is_probe("copy-");
     },
     "Data does not survive a copy to the device and back, with no kernel involved. No result on this device can be "
     "trusted.",
     "Look at the IOMMU (try iommu=pt), the PCIe link and any riser, and on ROCm try HSA_ENABLE_SDMA=0."},
    {"hostcall-unavailable", "hostcall", only_hostcall_fails,
     "Kernels that contain an assert or a printf do not run, while the same kernels without one do. On ROCm such "
     "kernels need hostcall, which needs PCIe atomics. "
     "Without them ROCm 5.3 to 5.5 drop the launch and report success, and later versions return error 401.",
     "Put the GPU in a slot, board or passthrough set-up that has PCIe atomics, or use software built without device "
     "asserts, such as PyTorch 2.2 or later."},
    {"launch-dropped", "driver", [](const ProblemView& p) { return p.plain_kernel_shows(Symptom::LaunchDropped); },
     "Kernel launches report success and do not run, even for the simplest kernel.", kSuspectDriver},
    {"device-crash", "driver", [](const ProblemView& p) { return p.plain_kernel_shows(Symptom::Crash); },
     "Launching even the simplest kernel kills the process.", kSuspectDriver},
    {"device-hang", "driver",
     [](const ProblemView& p) {
       return p.plain_kernel_shows(Symptom::Hang) ||
              (p.has_symptom(Symptom::Hang) && !p.on_torch() && !p.probe_passes("kernel-plain"));
     },
     "The device does not finish its work.",
     "Look for GPU resets in the kernel log and for other jobs on this GPU. On a healthy but slow or busy device, "
     "raise --timeout."},
    {"runtime-error", "driver", [](const ProblemView& p) { return p.plain_kernel_shows(Symptom::RuntimeError); },
     "The runtime returns an error even for the simplest kernel.", kSuspectDriver},
    {"stray-writes", "memory",
     [](const ProblemView& p) {
       return p.plain_kernel_shows(Symptom::OutOfBounds) || p.plain_kernel_shows(Symptom::InputChanged);
     },
     "Even the simplest kernel changes memory that it should not touch.", kSuspectDriver},
    {"writes-lost", "memory", [](const ProblemView& p) { return p.plain_kernel_shows(Symptom::NeverWritten); },
     "Kernels run, but what they write does not reach memory.", kSuspectDriver},
    {"memory-corruption", "memory",
     [](const ProblemView& p) {
       return p.plain_kernel_shows(Symptom::BitFlip) ||
              (p.explained_by("memory-pattern") && p.probe_passes("kernel-plain")) ||
              (p.is_probe("soak-") && p.example().verdict.status == Status::Fail);
     },
     "Device memory does not hold what was written to it.", kSuspectHardware},
    {"kernels-broken", "kernel", [](const ProblemView& p) { return p.failed_probe("kernel-plain") != nullptr; },
     "Even the simplest kernel gives wrong values.", kSuspectDriver},
    {"kernel-crash", "runtime",
     [](const ProblemView& p) { return p.has_symptom(Symptom::Crash) && !p.on_torch() && !p.passes_on(kTorchRoute); },
     "The process dies while it runs {op}. No wrong value was seen: the runtime, a library or the driver crashes.",
     kReportIt, Vendor, Operator},
    {"kernel-hang", "driver", [](const ProblemView& p) { return p.has_symptom(Symptom::Hang) && !p.on_torch(); },
     "The device does not finish {op}, although the simplest kernel runs. No wrong value was seen.",
     "Look for GPU resets in the kernel log and for other jobs on this GPU. On a healthy but slow or busy device, "
     "raise --timeout.",
     Vendor, Operator},
    {"grid-truncated", "driver",
     [](const ProblemView& p) {
       return p.explained_by("large-grid") && (p.example().is_probe() || p.has_symptom(Symptom::LaunchDropped));
     },
     "Not all blocks of a grid of more than 65,535 run.", kSuspectDriver},
    {"wavefront-mismatch", "compiler",
     [](const ProblemView& p) {
       return p.explained_by("wavefront") || (p.is_probe("shuffles") && p.failed_probe("wavefront"));
     },
     "The runtime, the compiler and the hardware disagree on the width of a wavefront, so threads that exchange values "
     "get wrong ones.",
     "Unset HSA_OVERRIDE_GFX_VERSION and any option that forces a wavefront size, and use a ROCm release that supports "
     "this GPU."},
    {"barrier-broken", "kernel", [](const ProblemView& p) { return p.explained_by("barriers"); },
     "A barrier does not hold the threads of a block, or shared memory loses values.", kSuspectDriver},
    {"atomics-broken", "kernel", [](const ProblemView& p) { return p.explained_by("atomics"); },
     "Atomic updates of device memory are lost or wrong.", kSuspectDriver},
    {"denormals-flushed", "arithmetic",
     [](const ProblemView& p) {
       return (p.explained_by("denormals", Symptom::FlushedDenormals) || (p.is_probe("division") && flushes(p))) &&
              is_float_case(p);
     },
     "Ordinary float arithmetic flushes denormals to zero.",
     "Look for a flush-to-zero or fast-math option in HIPRTC_COMPILE_OPTIONS_APPEND or a wrapper around the compiler."},
    {"rounding-wrong", "arithmetic",
     [](const ProblemView& p) {
       return (p.explained_by("rounding") || p.explained_by("denormals")) && is_float_case(p);
     },
     "Float sums or products are not the correctly rounded ones. The probe says how far off they are.",
     kSuspectHardware},
    {"math-inaccurate", "arithmetic",
     [](const ProblemView& p) { return p.explained_by("math", Symptom::SlightlyOff) && is_float_case(p); },
     "The device's exp is less accurate than its vendor documents.",
     "Look for a fast-math option, and for device libraries from another installation than the compiler."},
    {"division-wrong", "arithmetic",
     [](const ProblemView& p) { return p.explained_by("division") && is_float_case(p); },
     "Float quotients or square roots are outside their documented error. The probe says for which operands.",
     "Look for a fast-math or flush-to-zero option, and for device libraries from another installation than the "
     "compiler. If there is none, report it to the GPU's vendor."},
    {"math-wrong", "arithmetic", [](const ProblemView& p) { return p.explained_by("math") && is_float_case(p); },
     "The device's exp gives wrong values, by far more than a loss of accuracy.",
     "Look for device libraries from another installation than the compiler. If there are none, report it to the GPU's "
     "vendor."},
    {"opcheck-helper-suspect", "opcheck",
     [](const ProblemView& p) {
       return p.explained_by("shuffles") || (p.explained_by("half-conversions") && is_float_case(p));
     },
     "opcheck's own helpers for shuffles or half conversions fail, and no probe of a more basic ability does. A "
     "mistake of opcheck's is likelier than a broken GPU.",
     "Send this report to opcheck's maintainers, and check the same operators with --device torch:cuda.", Opcheck},
    {"peer-copy-broken", "copy", [](const ProblemView& p) { return p.is_probe("peer-copy"); },
     "A copy from one GPU to another does not arrive.",
     "Look at the IOMMU and PCIe ACS: boot with iommu=pt, or turn ACS off on the switches between the GPUs."},
    {"cross-device-fault", "driver", [](const ProblemView& p) { return p.is_probe("interleaved"); },
     "A GPU that is right alone goes wrong when one process also uses another.",
     "Use one process for each GPU, and report it to the vendor with this report."},
    {"opcheck-suspect", "opcheck",
     [](const ProblemView& p) { return !p.on_torch() && p.own_kernels_fail() && p.passes_on(kTorchRoute); },
     "opcheck's own kernel for {op} fails where PyTorch is right on the same GPU. opcheck itself is a suspect, as is "
     "the run-time compiler.",
     "Send this report to opcheck's maintainers before you blame the GPU.", Opcheck, Operator},
    {"kernel-wrong", "kernel",
     [](const ProblemView& p) {
       return p.own_kernels_fail() && p.probe_passes("kernel-plain") && !p.fails_on(kTorchCpuCheck);
     },
     "A kernel for {op} that uses no library goes wrong on this device. The likely cause is the compiler, the driver "
     "or the GPU.",
     kReportIt, Vendor, Operator},
    {"library-algorithm-fault", "library",
     [](const ProblemView& p) { return p.example().forced && p.example().forced->others_pass; },
     "PyTorch {fails} by one algorithm of the library, and is right by another. Autotuning may choose either.",
     kReportIt, VendorLibrary, Operator},
    {"vendor-library-wrong", "library", [](const ProblemView& p) { return p.fails_on(kVendorRoute); },
     "The vendor's matrix library {fails} when it is called directly.", kReportIt, VendorLibrary, Operator},
    {"library-setting-fault", "library",
     [](const ProblemView& p) { return !p.curing_setting().empty() || (p.problem.library && p.problem.library->cure); },
     "PyTorch {fails}, and is right with one setting flipped. The likely cause is the library or backend that "
     "this setting turns off.",
     kReportIt, VendorLibrary, Operator},
    {"pytorch-fault", "framework",
     [](const ProblemView& p) { return p.problem.device.starts_with("torch:cpu") || p.fails_on(kTorchCpuCheck); },
     "PyTorch {fails} on the CPU, so the fault is in PyTorch and not in a GPU.", kReportIt, PyTorch, Operator},
    {"pytorch-device-fault", "framework",
     [](const ProblemView& p) { return p.on_torch() && all_below_pytorch_is_right(p); },
     "PyTorch {fails} on this GPU, where opcheck's own kernel is right. {settings} The likely cause is PyTorch's "
     "kernel.",
     kReportIt, PyTorch, Operator},
    {"pytorch-or-library-fault", "framework",
     [](const ProblemView& p) { return p.on_torch() && (p.passes_on(kTorchCpuCheck) || p.passes_on(kKernelRoute)); },
     "PyTorch {fails} on this GPU. {settings} The layers below could not all be run, so the cause is "
     "PyTorch's kernel or a library that it calls.",
     kReportIt, PyTorch, Operator},
    {"wrong-result", "unknown", [](const ProblemView&) { return true; },
     "This device {fails}. The layer at fault was not found.",
     "Run the report again with 'opcheck run REPORT' and a longer --investigate, or report it as it is.", None,
     Operator},
}};

}  // namespace

std::span<const ResultRule> result_rules() { return kResultRules; }

}  // namespace opcheck
