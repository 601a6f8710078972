"""`opcheck watch`: healthy programs are left alone, and a planted fault is named with its place."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, load_report, planted, python, reproducers, run_script, tool

PROGRAMS = Path(__file__).parent / "programs"
TRAIN = PROGRAMS / "train.py"
QUICK = ["--investigate", 0]
ON_CPU = ["--device", "torch:cpu"]
pytestmark = pytest.mark.usefixtures("stand_in")


def watch(opcheck, *words, options=QUICK, **more):
    return opcheck("watch", *options, "--", *words, **more)


def snippet(opcheck, text, device="cuda"):
    return [python(), opcheck.write(f"import torch; torch.set_default_device('{device}')\n{text}", "snippet.py")]


def plain_output(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def line_marked(mark):
    return next(n for n, line in enumerate(TRAIN.read_text().splitlines(), 1) if line.endswith(f"# {mark}"))


def places(run):
    """Of the first wrong call of each operator."""
    firsts = {entry["op"]: entry["where"] for entry in reversed(run.wrong)}
    assert all(where["file"].endswith("train.py") for where in firsts.values())
    return {op: (where["line"], where.get("module")) for op, where in firsts.items()}


def test_a_healthy_program_on_the_cpu_passes_and_gives_the_same_bits(opcheck):
    command = [python(), TRAIN, "cpu", "autocast", "foreach"]
    run = watch(opcheck, *command, options=[*ON_CPU, *QUICK], code=0)
    assert run.out == plain_output(*command)
    assert run.report["watch"]["calls_of_checked_kinds"] == run.report["watch"]["calls"] > 200
    oracles = {entry["op"]: entry["oracle"] for entry in run.report["cases"]}
    assert (oracles["aten::addmm"], oracles["aten::_foreach_addcdiv_"]) == ("derived", "estimated")
    assert "aten::convolution_backward" in oracles
    assert oracles["aten::native_batch_norm_backward"] == "derived"


@pytest.mark.parametrize(
    ("faults", "features", "expected"),
    [
        (
            ["gelu", "in-place", "optimizer"],
            [],
            {"gelu": ("act", "blocks.0.act"), "silu_": ("gate", "blocks.0.gate"), "addcdiv_": ("step", None)},
        ),
        (
            ["gelu-gradient", "running-var", "fused-optimizer"],
            ["cpu", "autocast", "fused"],
            {
                "gelu_backward": ("act", "blocks.0.act"),
                "native_batch_norm": ("norm", "blocks.0.norm"),
                "_fused_adamw_": ("step", None),
            },
        ),
    ],
)
def test_planted_faults_are_named_alone_with_their_lines_and_modules(opcheck, faults, features, expected):
    options = [*ON_CPU, *QUICK] if "cpu" in features else QUICK
    run = watch(opcheck, python(), TRAIN, *features, options=options, env=planted(kernels=faults), code=1)
    assert places(run) == {f"aten::{op}": (line_marked(mark), module) for op, (mark, module) in expected.items()}


def test_a_fault_at_the_50th_call_is_found_with_all_and_is_right_when_alone(opcheck):
    text = "x = torch.ones(3)\nfor _ in range(60):\n    torch.tanh(x)\n"
    run = watch(opcheck, *snippet(opcheck, text), options=["--all"], env=planted(kernels=["late"]), code=1)
    assert [(entry["op"], entry["where"]["line"]) for entry in run.wrong] == [("aten::tanh", 4)]
    assert run.findings == ["right-when-alone"]


def test_a_fault_on_one_rank_says_so(opcheck):
    launch = [
        python(),
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        TRAIN,
        "cpu",
    ]
    env = {**planted(kernels=["rank-1"]), "GLOO_SOCKET_IFNAME": "lo", "STAND_IN": None}
    run = watch(opcheck, *launch, options=[*ON_CPU, *QUICK], env=env, code=1)
    assert places(run) == {"aten::tanh": (line_marked("squash"), "module")}
    assert {entry["where"]["rank"] for entry in run.wrong} == {1}
    assert "rank 1 alone, of 2 ranks" in " ".join(run.err.split())


@pytest.mark.slow
def test_pytorchs_real_group_norm_fault_is_found_in_a_model(opcheck):
    text = (
        "torch.manual_seed(0)\nmodel = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 1), torch.nn.GroupNorm(2, 8))\n"
        "model[0].bias.data += 1000\nmodel(torch.randn(2, 3, 16, 16).to(memory_format=torch.channels_last))\n"
    )
    run = watch(opcheck, *snippet(opcheck, text, "cpu"), options=ON_CPU, code=1)
    assert [(entry["op"], entry["where"]["module"]) for entry in run.wrong] == [("aten::native_group_norm", "1")]
    assert run.findings == ["pytorch-fault"]
    done = run_script(reproducers(opcheck, run)[0])
    assert (done.returncode, "AssertionError" in done.stderr) == (1, True), done.stderr


def test_no_value_of_the_program_reaches_the_report_or_the_issue(opcheck):
    text = "x = torch.tensor([2.718281, 3.14159, 1.414213] * 2)\ntorch.cosh(x)\ntorch.nn.functional.gelu(x)\n"
    env = planted(kernels=["secret-values", "gelu"])
    run = watch(opcheck, *snippet(opcheck, text), "--token=hunter2", options=[], env=env, code=1)
    examples = {p["example"]["op"]: p["example"] for finding in run.report["findings"] for p in finding["problems"]}
    assert ("saved" in examples["aten::cosh"], "saved" in examples["aten::gelu"]) == (True, False)
    forms = [opcheck("render", run.path, "--format", form, code=0).out for form in ("markdown", "pytorch", "html")]
    for public in (run.path.read_text(), *forms):
        # The inputs, their cosh and their gelu.
        assert not [
            n
            for n in ("2.718", "3.141", "1.414", "7.610", "11.59", "2.178", "2.709", "3.138", "hunter2")
            if n in public
        ]
    for op, example in examples.items():
        issue = opcheck("render", run.path, "--format", "pytorch", "--case", example["id"], code=0).out
        assert ("given the tensor files" in issue) == ("saved" in example), op
    saved = opcheck.folder / examples["aten::cosh"]["saved"]
    opcheck("run", saved, "-d", "torch:cuda", "--python", python(), *QUICK, env=env, code=1)
    (script,) = [path for path in reproducers(opcheck, run) if "cosh" in path.name]
    assert (run_script(script, env=env).returncode, run_script(script).returncode) == (1, 0)


@pytest.mark.parametrize(("faults", "code", "maker", "op"), [([], 0, "model", "log"), (["nan"], 1, "device", "tanh")])
def test_the_first_nan_is_traced_to_the_device_or_the_model(opcheck, faults, code, maker, op):
    text = "x = torch.ones(4)\nx.masked_fill(x > 0, float('-inf')).exp()\nfor i in range(9):\n    (torch.tanh(x * (6 - i)).log() * 2).sum()\n"
    run = watch(opcheck, *snippet(opcheck, text), env=planted(kernels=faults), code=code)
    first = run.report["watch"]["first_nan"]
    assert (first["made_by"], first["op"], first["where"]["line"]) == (maker, f"aten::{op}", 5)
    assert {entry["op"] for entry in run.wrong} == ({"aten::tanh"} if faults else set())


@pytest.mark.parametrize(("fault", "status"), [("crash", "crash"), ("hang", "timeout")])
def test_the_call_in_flight_is_named(opcheck, fault, status):
    program = snippet(opcheck, "torch.tanh(torch.ones(3))\n")
    run = watch(opcheck, *program, options=["--timeout", 2], env=planted(kernels=[fault]), code=1)
    assert [(entry["op"], entry["status"], entry["where"]["line"]) for entry in run.wrong] == [
        ("aten::tanh", status, 2)
    ]
    assert "call-in-flight" in run.findings


def test_what_cannot_be_judged_is_listed_and_does_not_stop_the_program(opcheck):
    run = watch(opcheck, python(), PROGRAMS / "oddities.py", options=[*ON_CPU, *QUICK], code=3)
    assert run.out == plain_output(python(), PROGRAMS / "oddities.py")
    entries = {entry["op"]: entry for entry in run.report["cases"]}
    assert {"aten::erfc", "aten::cos"} <= entries.keys()
    assert "demo::cube" in {gap["op"] for gap in run.report["watch"]["not_covered"]}
    assert entries["aten::neg"]["in_part"]
    assert any(entry["op"] == "aten::mm" and entry.get("in_part") for entry in run.report["cases"])
    assert any("sparse" in gap["reason"] for gap in run.report["watch"]["not_covered"])


@pytest.mark.slow
def test_a_program_that_traces_or_shards_runs_unchanged_and_its_real_calls_are_checked(opcheck):
    run = watch(opcheck, python(), PROGRAMS / "tracing.py", options=[*ON_CPU, *QUICK], code=0)
    assert run.out == plain_output(python(), PROGRAMS / "tracing.py")
    assert {"aten::addmm", "aten::addcdiv_"} <= {entry["op"] for entry in run.report["cases"]}


def test_a_wrong_custom_operator_is_named(opcheck):
    text = (
        "@torch.library.custom_op('demo::twice', mutates_args=(), device_types='cpu')\n"
        "def twice(x: torch.Tensor) -> torch.Tensor:\n    return x * 2\n"
        "twice.register_kernel('cuda', lambda x: x * 2.1)\n"
        "twice(torch.ones(5))\n"
    )
    assert [entry["op"] for entry in watch(opcheck, *snippet(opcheck, text), code=1).wrong] == ["demo::twice"]


def test_a_shell_wrapper_is_followed_and_the_users_sitecustomize_still_runs(opcheck):
    opcheck.write("print('mine')", "sitecustomize.py")
    line = f"echo [1,2] \"$1\"; {python()} -c 'import torch; print(input(), torch.ones(2).sum().item())'; exit 7"
    more = {"options": [*ON_CPU, *QUICK], "env": {"PYTHONPATH": opcheck.folder}, "input": b"typed"}
    run = watch(opcheck, "sh", "-c", line, "sh", "[a,b]", code=1, **more)
    assert run.out == "[1,2] [a,b]\nmine\ntyped 2.0\n"
    assert (run.findings, run.report["watch"]["checked_kinds"] > 0) == (["program-failed"], True)


def test_checking_nothing_is_no_pass(opcheck):
    assert watch(opcheck, "true", code=3).findings == ["nothing-watched"]
    run = opcheck("watch", "--", *snippet(opcheck, "torch.ones(2) + 1\n", "cpu"), code=3)
    assert "--device torch:cpu" in run.finding("nothing-watched")["next_step"]
    assert "cannot run 'no-such-program'" in watch(opcheck, "no-such-program", code=2).err
    assert "put -- before" in opcheck("watch", "true", code=2).err


def test_an_interrupt_still_gives_a_report_and_progress_stays_out_of_the_lines(opcheck):
    program = snippet(opcheck, "import time\nx = torch.ones(3).exp()\nprint('ready', flush=True)\ntime.sleep(600)\n")
    screen, terminal = pty.openpty()
    opcheck.env["TERM"] = "xterm"
    process = opcheck.start("watch", "--json", "r.json", "--", *program, stdout=subprocess.PIPE, stderr=terminal)
    assert process.stdout.readline() == b"ready\n"
    assert os.read(screen, 4096).startswith(b"\033[22;2t\033]2;opcheck: ")
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 130
    report = load_report(opcheck.folder / "r.json")
    assert (report["verdict"], "aten::exp" in {entry["op"] for entry in report["cases"]}) == ("interrupted", True)


def test_conventions_of_a_dtype_are_no_faults_and_open_outcomes_hide_none(opcheck):
    program = [python(), PROGRAMS / "conventions.py"]
    run = watch(opcheck, *program, code=3)
    assert run.out == "tensor([2.], device='cuda:0')\n1\n"
    assert {gap["op"] for gap in run.report["watch"]["not_covered"]} == {"aten::_linalg_slogdet", "aten::eq"}
    faults = ["one-category", "unshuffled", "factor", "beside-the-view", "contended-nan", "convolution-gradient"]
    wrong = {entry["op"][6:] for entry in watch(opcheck, *program, env=planted(kernels=faults), code=1).wrong}
    assert wrong == {"multinomial", "randperm", "linalg_qr", "silu_", "index_put_", "convolution_backward"}


REPEATING = """
torch.manual_seed(0)
x = torch.randn(8, requires_grad=True)
def step():
    x.data -= 0.01 * torch.autograd.grad(x.softmax(0).exp().square().sum(), x)[0]  # saving a result detaches it
    with torch.inference_mode():
        x.neg()
for _ in range(12000):
    step()
print(x.tolist())
with torch.inference_mode():
    x.abs()
torch.nn.functional.gelu(torch.linspace(-3, 3, 64).view(8, 8))
"""


def test_the_hook_pauses_while_the_program_repeats_itself_and_wakes_for_new_code(opcheck):
    program = snippet(opcheck, REPEATING, "cpu")
    run = watch(opcheck, *program, options=[*ON_CPU, *QUICK], env=planted(kernels=["gelu"]), code=1)
    assert {entry["op"] for entry in run.wrong} == {"aten::gelu"}
    assert run.out == plain_output(*program)
    seen = sum(entry["calls"] for entry in run.report["cases"] if entry["op"] == "aten::_softmax")
    assert 0 < seen < 9000
    assert run.report["watch"]["rested_seconds"] > 0


def test_the_import_asks_nothing_that_starts_a_gpu(opcheck):
    """Either question starts the runtime, after which the program could no longer choose its GPUs or fork."""
    text = """import sys
def before_the_hook(frame, event, _):
    if event == "call" and frame.f_code.co_name in ("show", "preferred_blas_library"):
        print(frame.f_code.co_name)
sys.setprofile(before_the_hook)
import torch
sys.setprofile(None)
torch.ones(2, device="cuda").exp()
"""
    run = watch(opcheck, python(), opcheck.write(text, "early.py"), code=0)
    assert run.out == ""


def test_threads_that_meet_a_new_kind_of_call_at_once(opcheck):
    text = (
        "import sys, concurrent.futures as futures\nsys.setswitchinterval(1e-6)\n"
        "with futures.ThreadPoolExecutor(8) as pool:\n"
        "    list(pool.map(lambda i: torch.ones(1 + i // 8, device='cuda').neg(), range(800)))"
    )
    counts = watch(opcheck, *snippet(opcheck, text), code=0).report["watch"]
    assert counts["kinds"] == counts["checked_kinds"] == 200


MODELS = ["distilgpt2", "smollm2", "resnet", "whisper"] if os.environ.get("OPCHECK_TEST_THOROUGH") else ["distilgpt2"]


@pytest.mark.parametrize("work", ["inference", pytest.param("training", marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", MODELS)
def test_a_real_model_raises_no_false_alarm(opcheck, model, work):
    command = [tool("models") / "bin/python", ROOT / "tests/models/models.py", model, work]
    expected = plain_output(*command)
    run = watch(opcheck, *command, options=[*ON_CPU, *QUICK], code=0)
    counts = run.report["watch"]
    print(model, work, counts)
    assert run.out == expected
    assert counts["not_covered"] == []
