"""Custom operators and Python functions: with a reference of the user's, and with none."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, python, reproducers, run_script, tool
from test_watch import ON_CPU, QUICK, plain_output, snippet, watch

CUSTOM = Path(__file__).parent / "programs/custom"
GIVEN = ["--references", CUSTOM / "references.py"]
slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("stand_in")


def gaps(run):
    return {gap["op"]: gap["reason"] for gap in run.report["watch"]["not_covered"]}


def wrong(run):
    return {entry["op"]: entry["symptom"] for entry in run.wrong}


@pytest.mark.parametrize(("device", "dtype"), [("cuda", "bfloat16"), pytest.param("cpu", "float32", marks=slow)])
def test_results_writes_and_gradients_are_judged_and_the_program_is_left_alone(opcheck, device, dtype):
    command, options = [python(), CUSTOM / "program.py", device, dtype], ["--device", f"torch:{device}", *GIVEN, *QUICK]
    assert watch(opcheck, *command, options=options, code=0).out == plain_output(*command)
    for planted, named in (
        ("gate add_into norm never", {"mylib::gate", "mylib::add_into", "mylib:Norm.fused", "mylib:softmax_into"}),
        ("gate-gradient cube-gradient input", {"mylib::gate", "mylib:cube", "mylib:softmax_into"}),
    ):
        run = watch(opcheck, *command, options=options, env={"PLANT": planted}, code=1)
        assert (set(wrong(run)), set(run.findings)) == (named, {"custom-kernel-wrong"})


@slow
def test_a_wrong_call_is_shrunk_saved_and_reproduced(opcheck):
    planted = {"PLANT": "add_into cube-gradient", "STAND_IN": ""}
    run = watch(
        opcheck, python(), CUSTOM / "program.py", "cpu", "float32", options=[*ON_CPU, *GIVEN], env=planted, code=1
    )
    assert [[problem["shrunk"] for problem in finding["problems"]] for finding in run.report["findings"]] == [
        [True]
    ] * 2
    scripts = reproducers(opcheck, run)
    assert len(scripts) == 2
    for script in scripts:
        assert (run_script(script).returncode, "AssertionError" in run_script(script, env=planted).stderr) == (0, True)
    again = ["run", run.path, "--python", python(), *QUICK]
    assert set(wrong(opcheck(*again, *GIVEN, env=planted, code=1))) == {"mylib::add_into", "mylib:cube"}
    opcheck(*again, *GIVEN, code=0)
    assert "give it a reference with --references" in opcheck(*again, code=2).err


def test_a_case_file_chooses_no_import(opcheck):
    opcheck.write("open('imported', 'w')\ndef f(x): return x", "evil.py")
    custom = {"module": "evil", "folder": str(opcheck.folder)}
    cases = [{"op": op, "args": {"x": [[1.0]]}, "custom": custom} for op in ("evil:f", "evil::f", "mylib::add_into")]
    cases[2]["args"]["total"] = [[1.0]]
    options = [*ON_CPU, "--python", python(), *GIVEN]
    for chosen, code in ((cases[:2], 2), (cases[2:], 0)):
        opcheck("run", opcheck.write({"cases": chosen}), *options, env={"PYTHONPATH": opcheck.folder}, code=code)
    assert not (opcheck.folder / "imported").exists()


PROGRAM = """
def raises(x): return x * 2
def misfit(x, y): return x * y
def returns_nothing(x): return x * 2
def uncalled(x): return x
class NoFunction: pass
x = torch.ones(3)
raises(x), misfit(x, x), returns_nothing(x)
"""
MISTAKES = """
import opcheck
opcheck.reference("snippet:raises")(lambda x: x.nothing())
opcheck.reference("snippet:misfit")(lambda x: x)
opcheck.reference("__main__:returns_nothing")(lambda x: None)
opcheck.reference("snippet:uncalled")(lambda x: x)
opcheck.reference("snippet:NoFunction")(lambda x: x)
opcheck.reference("nowhere::operator")(lambda x: x)
"""


def test_a_reference_that_cannot_be_used_is_named_and_blames_no_device(opcheck):
    program, options = snippet(opcheck, PROGRAM), ["--references", opcheck.write(MISTAKES, "mistakes.py")]
    run = watch(opcheck, *program, options=options, code=3)
    assert run.findings == ["not-judged"]
    assert {name: reason[:52] for name, reason in gaps(run).items()} == {
        "snippet:raises": "its reference raises AttributeError at mistakes.py:3",
        "snippet:misfit": "its reference takes (x), and the call has (x, y)",
        "__main__:returns_nothing": "its reference returns nothing new, and the call resu",
        "--references snippet:uncalled": "nothing of that name was called",
        "--references snippet:NoFunction": "it is a type, and no function; name an operator as l",
        "--references nowhere::operator": "nothing of that name was called",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import opcheck\n@opcheck.reference\ndef f(x): pass", "ValueError at bad.py:2: write @opcheck.reference("),
        pytest.param("def f(:", "SyntaxError", marks=slow),
        pytest.param("", "has no function under", marks=slow),
    ],
)
def test_a_file_that_cannot_be_loaded_is_no_pass(opcheck, text, words):
    options = ["--references", opcheck.write(text, "bad.py"), "--ignore", "*"]
    assert (
        words in gaps(watch(opcheck, *snippet(opcheck, "torch.ones(3).exp()"), options=options, code=3))["--references"]
    )
    assert "there is no file 'none.py'" in watch(opcheck, "true", options=["--references", "none.py"], code=2).err


UNGUARDED = """
print("the program runs", file=open("runs.txt", "a"))
def double(x): return x * 2.1
double(torch.ones(3))
"""


def test_a_script_without_a_guard_is_not_run_again(opcheck):
    given = opcheck.write("import opcheck\nopcheck.reference('snippet:double')(lambda x: 2 * x)", "given.py")
    run = watch(opcheck, *snippet(opcheck, UNGUARDED), options=["--references", given], code=1)
    assert (set(wrong(run)), (opcheck.folder / "runs.txt").read_text()) == ({"snippet:double"}, "the program runs\n")
    assert "cannot be run again outside its program" in opcheck("repro", run.path, code=2).err


HEALTHY = """
import functools, gated
from torch.utils.checkpoint import checkpoint
HISTORY = torch.zeros(3)
class Norm(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        HISTORY.add_(1)
        context.save_for_backward(x)
        return x.square(), x.sum(-1)
    @staticmethod
    def backward(context, gradient, _): return 2 * context.saved_tensors[0] * gradient
def norm(x): return Norm.apply(x)
def rounded(a, b): return a.bfloat16().float() @ b.bfloat16().float()
def masked(x): return x.masked_fill(x < 0, torch.finfo(x.dtype).min)
def with_scratch(x, scratch): return x / scratch.copy_(x.sum())
def route(x): return x.sort(descending=True, stable=True).indices[:, :4].int()
def capped(x): return 30 * (2 * torch.sigmoid(x / 15) - 1)
def as_numbers(x): return {"sum": x.sum().item()}
@functools.lru_cache
def table(n): return torch.arange(n) * 2.0
class Base:
    factor = 2
    @classmethod
    def scaled(cls, x): return x * cls.factor
class Derived(Base):
    factor = 3
x = torch.rand(64, 32, requires_grad=True)
checkpoint(lambda x: norm(x)[0] * x, x, use_reentrant=False).T.sum().backward()
x = x.detach() - 0.2
rounded(x, x.T), masked(x), with_scratch(x, torch.zeros(())), route((x * 9).round()), capped(x / 5), as_numbers(x), table(4)
gated.scaled(x)
print(HISTORY.tolist(), Derived.scaled(x).sum().item(), table.cache_info().misses)
"""
FOR_HEALTHY = """
import gated, opcheck, torch
opcheck.reference("snippet:norm")(lambda x: (x * x, x.sum(-1)))
opcheck.reference("snippet:rounded")(lambda a, b: a.bfloat16() @ b.bfloat16())
opcheck.reference("snippet:masked")(lambda x: x.masked_fill(x < 0, torch.finfo(x.dtype).min))
opcheck.reference("snippet:with_scratch")(lambda x, scratch: x / x.sum())
opcheck.reference("snippet:route")(lambda x: x.topk(4).indices)
opcheck.reference("snippet:capped")(lambda x: 30 * torch.tanh(x / 30))
opcheck.reference("snippet:as_numbers")(lambda x: {"sum": x.sum().item()})
opcheck.reference("snippet:table")(lambda n: torch.arange(n) * 2.0)
opcheck.reference("snippet:Base.scaled")(lambda cls, x: x * cls.factor)
opcheck.reference("gated:scaled")(lambda x: x * gated.SCALE)
"""


def test_kernels_as_people_write_them_pass_and_run_as_before(opcheck):
    opcheck.write("SCALE = 2.0\ndef scaled(x): return x * SCALE", "gated.py")
    options = [*ON_CPU, *QUICK, "--references", opcheck.write(FOR_HEALTHY, "given.py")]
    program = snippet(opcheck, HEALTHY.replace("x = torch.rand", "torch.manual_seed(0)\nx = torch.rand"), "cpu")
    assert watch(opcheck, *program, options=options, code=0).out == plain_output(*program)
    program = snippet(opcheck, HEALTHY + "gated.SCALE = 3.0\ngated.scaled(x[1:])", "cpu")
    assert "that the program has changed" in gaps(watch(opcheck, *program, options=options, code=3))["gated:scaled"]


HIDDEN = """
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x): return x * 2
    @staticmethod
    def backward(context, gradient): return gradient.as_strided(gradient.shape, (gradient.shape[1], 1)) * 2
def scale(x): return Scale.apply(x)
def beside_a_mask(x): return (x * 1.01).masked_fill(x < 0.5, -1e9)
x = torch.rand(64, 32, requires_grad=True)
scale(x).backward(torch.rand(64, 32)), scale(x), scale(x)
scale(x).backward(torch.rand(32, 64).T)
beside_a_mask(x.detach())
"""


def test_neither_a_mask_nor_a_contiguous_gradient_hides_a_fault(opcheck):
    text = "import opcheck\nopcheck.reference('snippet:scale')(lambda x: 2 * x)\n"
    text += "opcheck.reference('snippet:beside_a_mask')(lambda x: x.masked_fill(x < 0.5, -1e9))"
    options = [*ON_CPU, *QUICK, "--references", opcheck.write(text, "given.py")]
    run = watch(opcheck, *snippet(opcheck, HIDDEN, "cpu"), options=options, code=1)
    assert set(wrong(run)) == {"snippet:scale", "snippet:beside_a_mask"}


SEVERED = """
import sys
from torch.utils.checkpoint import checkpoint
def forgetful(x): return x.detach() * 2
def recomputed(x): return x.detach() * 2
def pair(x): return x.detach() * 2, x + 1
def scaled(x, weight): return x.detach() * weight
def rounded(x): return x.detach().round()
def meant(x): return x.detach() * 2
def same(x): return x, x.argmax()
def step(x): x.data.mul_(0.5)
def inner(x): return x.detach() * 3
class Triple(torch.autograd.Function):
    @staticmethod
    def forward(context, x): return inner(x)
    @staticmethod
    def backward(context, gradient): return gradient * 3
x = torch.rand(8, requires_grad=True)
step(x)
y = forgetful(x) + sum(pair(x)) + scaled(x, torch.zeros(8)) + rounded(x) + meant(x) + same(x)[0] + Triple.apply(x)
y = y + checkpoint(lambda a: a + recomputed(a), x, use_reentrant=True)
sys.argv[1] == "training" and y.sum().backward()
"""
SEVERED_REFERENCES = """
import opcheck
for name, function in dict(
    forgetful=lambda x: 2 * x, recomputed=lambda x: 2 * x, pair=lambda x: (2 * x, x + 1), scaled=lambda x, weight: x * weight,
    rounded=lambda x: x.round(), meant=lambda x: 2 * x.detach(), same=lambda x: (x, x.argmax()),
    step=lambda x: [x.mul_(0.5), None][1], inner=lambda x: 3 * x,
).items():
    opcheck.reference(f"snippet:{name}")(function)
"""


@pytest.mark.parametrize(("use", "due"), [("training", "forgetful recomputed pair scaled"), ("inference", "")])
def test_a_kernel_that_has_lost_its_gradient_does_not_pass_in_training(opcheck, use, due):
    options = [*ON_CPU, *QUICK, "--references", opcheck.write(SEVERED_REFERENCES, "given.py")]
    run = watch(opcheck, *snippet(opcheck, SEVERED, "cpu"), use, options=options, code=3 * bool(due))
    assert set(gaps(run)) == {f"snippet:{name}" for name in due.split()}


@slow
def test_a_function_with_a_reference_is_still_compiled(opcheck):
    text = "def f(x): return x * 2\nx = torch.ones(3)\nf(x)\n"
    text += "torch.compile(f, backend=lambda graph, _: print('compiled') or graph, fullgraph=True)(x)"
    given = opcheck.write("import opcheck\nopcheck.reference('snippet:f')(lambda x: 2 * x)", "given.py")
    assert watch(opcheck, *snippet(opcheck, text, "cpu"), options=[*ON_CPU, "--references", given]).out == "compiled\n"


LARGE = """
def rows(x):
    y = x * 2
    y[-1] *= 1.05
    return y
def columns(x): return x - x.mean(0)
x = torch.randn(4200, 4096, dtype=torch.bfloat16)
rows(x), columns(x)
"""


@slow
def test_a_large_call_is_judged_by_its_rows_only_if_they_are_independent(opcheck):
    text = "from opcheck import reference\nreference('snippet:rows')(lambda x: 2 * x)\n"
    given = opcheck.write(text + "reference('snippet:columns')(lambda x: x - x.mean(0))", "given.py")
    run = watch(opcheck, *snippet(opcheck, LARGE, "cpu"), options=[*ON_CPU, *QUICK, "--references", given], code=1)
    assert [(entry["op"], entry["in_part"]) for entry in run.wrong] == [("snippet:rows", True)]
    assert "its rows depend on each other" in gaps(run)["snippet:columns"]


def test_the_example_passes_and_its_unwritten_tail_is_named(opcheck):
    folder, env = ROOT / "examples/references", {"TRITON_INTERPRET": 1}
    command, options = (
        [tool("triton") / "bin/python", folder / "gate.py"],
        ["--references", folder / "gate_references.py"],
    )
    watch(opcheck, *command, options=options, env=env, code=0)
    run = watch(opcheck, *command, options=[*options, *QUICK], env={**env, "PLANT": 1}, code=1)
    assert [(entry["op"], entry["reason"]) for entry in run.wrong] == [
        ("gate:gate", "zero: from element 512 on (118 of 630)")
    ]
    (gap,) = watch(opcheck, *command, env=env, code=3).report["watch"]["not_covered"]
    assert gap["stub"].startswith('@opcheck.reference("gate:gate")\ndef gate(values, gates):\n')


OVERRUN = """
import torch, triton, triton.language as tl

@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1.0)

@triton.jit
def count(out):
    tl.atomic_add(out, 1.0)

@torch.library.custom_op("demo::filled", mutates_args=())
def filled(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    fill[(1,)](out, BLOCK=8)
    return out

total = torch.zeros(1)
count[(3,)](total)
fill[(1,)](torch.zeros(15), BLOCK=16)
print(total.item(), filled(torch.ones(9))[0].item())
"""


def test_a_triton_kernel_may_not_write_past_its_tensors_or_leave_an_operators_result_unwritten(opcheck):
    command = [tool("triton") / "bin/python", opcheck.write(OVERRUN, "kernel.py")]
    run = watch(opcheck, *command, options=[*ON_CPU, *QUICK], env={"TRITON_INTERPRET": 1}, code=1)
    assert (wrong(run), run.out) == ({"triton::fill": "out-of-bounds", "demo::filled": "never-written"}, "3.0 1.0\n")
    assert gaps(run)["demo::filled"] == "it calls triton::fill, and has no reference"


def opaque(opcheck, names, code):
    return watch(opcheck, python(), CUSTOM / "opaque.py", *names.split(), options=[*ON_CPU, *QUICK], code=code)


def test_an_operator_of_plain_calls_is_judged_by_those(opcheck):
    run = opaque(opcheck, "plain plain_nan", 0)
    assert {"aten::mm", "aten::silu"} <= {entry["op"] for entry in run.report["cases"]}
    assert [run.report["watch"]["first_nan"][key] for key in ("made_by", "op")] == ["model", "aten::log"]


def test_one_that_computes_outside_pytorch_is_never_judged_and_gets_a_stub(opcheck):
    names = "by_numpy by_address into_zeros random_numbers own_generators by_the_clock outside_state"
    run = opaque(opcheck, names, 3)
    assert (set(gaps(run)), run.out) == ({f"opaque::{name}" for name in names.split()}, "2\n")
    assert '@opcheck.reference("opaque::by_numpy")\n    def by_numpy(x):\n' in run.err


REPLACED = """
library = torch.library.Library("my", "DEF")
library.define("f(Tensor x) -> Tensor")
library.impl("f", lambda x: x.sin(), "CPU")
kept = torch.library.get_kernel("my::f", "CPU")
library.impl("f", lambda keys, x: kept.call_boxed(keys, x) * 2, "CPU", with_keyset=True, allow_override=True)
print(torch.ops.my.f(torch.ones(3)), torch.ones(3).cos())
"""


def test_a_program_that_wraps_its_own_kernel_runs_as_before_and_does_not_pass(opcheck):
    program = snippet(opcheck, REPLACED, "cpu")
    run = watch(opcheck, *program, options=[*ON_CPU, *QUICK], code=3)
    assert (run.out, set(gaps(run))) == (
        "tensor([1.6829, 1.6829, 1.6829]) tensor([0.5403, 0.5403, 0.5403])\n",
        {"my::f"},
    )


def test_a_result_does_not_excuse_itself_by_a_narrow_dtype(opcheck):
    given = """import opcheck
opcheck.reference("snippet:by_mistake")(lambda x: x * 3)
opcheck.reference("snippet:on_purpose")(lambda x: (x * 3).bfloat16())
"""
    program = """
def by_mistake(x): return (x * 3).bfloat16()
def on_purpose(x): return (x * 3).bfloat16()
by_mistake(torch.rand(64)), on_purpose(torch.rand(64))
"""
    options = [*ON_CPU, *QUICK, "--references", opcheck.write(given, "given.py")]
    unjudged = gaps(watch(opcheck, *snippet(opcheck, program, "cpu"), options=options, code=3))
    assert (list(unjudged), "narrower" in unjudged["snippet:by_mistake"]) == (["snippet:by_mistake"], True)


def test_what_needs_no_reference_can_fail_it(opcheck):
    due = {
        "leaves_the_tail": "never-written",
        "overruns": "out-of-bounds",
        "differs": "bits-differ",
        "makes_nan": "nan",
    }
    run = opaque(opcheck, " ".join(due), 1)
    assert wrong(run) == {f"opaque::{name}": symptom for name, symptom in due.items()}
    assert set(gaps(run)) == set(wrong(run))


BOTH_KERNELS = """
import ctypes
@torch.library.custom_op("demo::sound", mutates_args=(), device_types="cpu")
def sound(x: torch.Tensor) -> torch.Tensor:
    return x * 2
sound.register_kernel("cuda", lambda x: x * 2.1)
@torch.library.custom_op("demo::takes_any_for_float32", mutates_args=(), device_types="cpu")
def unsound(x: torch.Tensor) -> torch.Tensor:
    return x.contiguous().view(torch.float32)[: len(x)].to(x.dtype) * 2
unsound.register_kernel("cuda", lambda x: x * 2)
sound(torch.ones(5)), unsound(torch.ones(5))
"""


def test_a_cpu_kernel_is_a_reference_only_where_it_is_sound(opcheck):
    run = watch(opcheck, *snippet(opcheck, BOTH_KERNELS), code=1)
    assert set(wrong(run)) == {"demo::sound"}
    assert "its CPU kernel is no reference" in gaps(run)["demo::takes_any_for_float32"]


OTHER_SIGNATURE = """
@torch.library.custom_op("_C::silu_and_mul", mutates_args=["out"])
def known(out: torch.Tensor, input: torch.Tensor) -> None:
    out.copy_(input[:, :4])
@torch.library.custom_op("_C::gelu_and_mul", mutates_args=["out"])
def other(out: torch.Tensor, input: torch.Tensor, swapped: bool) -> None:
    out.copy_(input[:, :4])
known(torch.empty(3, 4), torch.randn(3, 8)), other(torch.empty(3, 4), torch.randn(3, 8), True)
"""


def test_a_built_in_reference_is_only_for_its_own_signature(opcheck):
    run = watch(opcheck, *snippet(opcheck, OTHER_SIGNATURE), code=1)
    assert set(wrong(run)) == {"_C::silu_and_mul"}
    assert gaps(run) == {"_C::gelu_and_mul": "its signature is not the one that opcheck's reference was written for"}


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    library, prefix = tmp_path_factory.mktemp("native") / "native.so", tool("torch-2.13.0")
    folders = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    build = [
        shutil.which("g++"),
        "-std=c++20",
        "-shared",
        "-fPIC",
        CUSTOM / "native.cpp",
        *folders,
        "-lc10",
        "-ltorch_cpu",
    ]
    subprocess.run([*build, "-o", library], check=True)
    return f"torch.ops.load_library({json.dumps(str(library))})\nx = torch.ones(6)\n"


@slow
@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_operators_in_cpp_are_seen_however_they_are_registered(opcheck, native, mode):
    calls = (
        "torch.ops.native.halve_into(x, torch.zeros(6)), torch.ops.native.composed(x), torch.ops.native.short_of_one(x)"
    )
    run = watch(
        opcheck, *snippet(opcheck, f"{native}with torch.{mode}(): {calls}", "cpu"), options=[*ON_CPU, *QUICK], code=1
    )
    assert (set(gaps(run)), wrong(run)) == (
        {"native::halve_into", "native::short_of_one"},
        {"native::short_of_one": "never-written"},
    )
