"""`opcheck watch` passes only what it has looked at, and looks where it is told to."""

import subprocess
from pathlib import Path

import pytest
from conftest import python, tool
from test_watch import ON_CPU, QUICK, snippet, watch

PROGRAMS = Path(__file__).parent / "programs"
pytestmark = pytest.mark.usefixtures("stand_in")


def gaps(run):
    return {gap["op"]: gap["ignored"] for gap in run.report["watch"]["not_covered"]}


@pytest.mark.parametrize("device", ["cuda", pytest.param("cpu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("words", [[], ["wrong"]])
def test_late_sizes_like_modules_new_ranges_and_broken_bounds_are_judged(opcheck, device, words):
    options = ["--device", f"torch:{device}", *QUICK]
    run = watch(opcheck, python(), PROGRAMS / "sampled.py", device, *words, options=options, code=len(words))
    wrong = {entry["op"][6:]: entry["where"].get("module") for entry in run.wrong}
    assert wrong == ({"tanh": None, "silu": "11.1", "atan": None, "argmax": None, "sin": None} if words else {})
    assert sum(entry["calls"] for entry in run.report["cases"] if entry["op"] == "aten::tanh") == 659


KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def root(x, out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.sqrt(tl.load(x + tl.arange(0, BLOCK))))

x, out = torch.full((8,), {value}, device="cuda"), torch.zeros(8, device="cuda")
root[(1,)](x, out, BLOCK=8)
out.sum()
"""


@pytest.mark.parametrize(("value", "ignored", "code"), [(-1.0, "other*", 3), (1.0, "root", 0)])
def test_a_triton_kernel_is_listed_and_its_nan_is_not_put_down_to_the_data(opcheck, value, ignored, code):
    command = [tool("triton") / "bin/python", opcheck.write(KERNEL.format(value=value), "kernel.py")]
    run = watch(opcheck, *command, options=["--ignore", ignored], env={"TRITON_INTERPRET": 1}, code=code)
    assert gaps(run) == {"triton::root": code == 0}
    assert run.report["watch"].get("first_nan", {}).get("op") == ("triton::root" if code else None)
    assert (run.report["verdict"], "INCOMPLETE" in run.err) == ("unavailable" if code else "pass", code == 3)


EXTENSION = """
import inspect, pickle, kernels
class Holder:
    first = kernels.first
assert pickle.loads(pickle.dumps(kernels.first)) is kernels.first and kernels.first.__doc__ == "first(Tensor)"
assert inspect.isbuiltin(kernels.first) and kernels.first.__module__ == "kernels"
assert Holder().first(7) == 7 and kernels.first(torch.ones(1, device="cpu")).item() == 1
x = torch.ones(3).exp()
{call}
"""


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("assert kernels.first(x) is x", 3),
        ("", 0),
        pytest.param("held = [x]; held.append(held); kernels.first(held)", 3, marks=pytest.mark.slow),
        pytest.param("kernels.first(iter([x]))", 3, marks=pytest.mark.slow),
        pytest.param("torch.jit.trace(kernels.first, x)", 3, marks=pytest.mark.slow),
        pytest.param(
            "torch.compile(lambda x: kernels.first(x + 1) * 2, backend='eager')(x)", 3, marks=pytest.mark.slow
        ),
    ],
)
def test_an_extensions_function_that_gets_a_watched_tensor_is_listed(opcheck, call, code):
    prefix = tool("torch-2.13.0")
    (headers,) = prefix.glob("include/python3.*")
    library = next(prefix.rglob("libtorch_python.so"))
    build = ["gcc", "-shared", "-fPIC", f"-I{headers}", PROGRAMS / "extension.c", "-Wl,--no-as-needed", library]
    subprocess.run([*build, "-o", opcheck.folder / "kernels.so"], check=True)
    run = watch(opcheck, *snippet(opcheck, EXTENSION.format(call=call)), code=code)
    assert gaps(run) == ({"extension::kernels.first": False} if code else {})


CUSTOM = """
import contextlib
@torch.library.custom_op("demo::everywhere", mutates_args=())
def everywhere(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.cpu().numpy() * 2).to(x.device)
@torch.library.custom_op("demo::one_for_both", mutates_args=(), device_types=("cpu", "cuda"))
def one_for_both(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.cpu().numpy() * 2).to(x.device)
@torch.library.custom_op("demo::one_each", mutates_args=(), device_types="cpu")
def one_each(x: torch.Tensor) -> torch.Tensor:
    return x * 2
one_each.register_kernel("cuda", lambda x: x + x)
x = torch.ones(5)
everywhere(x), one_for_both(x), one_each(x)
with contextlib.suppress(RuntimeError):
    x + torch.ones(3)
"""


def test_an_operator_is_no_reference_for_itself_and_a_call_that_raises_is_no_gap(opcheck):
    run = watch(opcheck, *snippet(opcheck, CUSTOM), code=3)
    assert gaps(run) == {"demo::everywhere": False, "demo::one_for_both": False}
    assert "demo::one_each" in {entry["op"] for entry in run.report["cases"]}


CHILD = """
import os, subprocess, sys
torch.ones(2).exp()
subprocess.run([sys.executable, *{flags}, "-c", "import torch, time; time.sleep(0.3)"], env={{**os.environ, **{env}}}, check=True)
"""


@pytest.mark.parametrize(
    ("flags", "env", "code"),
    [(["-I"], {}, 3), pytest.param([], {"PYTHONPATH": ""}, 3, marks=pytest.mark.slow), ([], {}, 0)],
)
def test_a_child_that_loads_pytorch_unwatched_is_a_gap_that_cannot_be_ignored(opcheck, flags, env, code):
    program = snippet(opcheck, CHILD.format(flags=flags, env=env))
    run = watch(opcheck, *program, options=["--ignore", "*"], code=code)
    assert ("PYTHONPATH" in run.err) == (code == 3)


def test_a_program_that_closes_the_hooks_socket_does_not_pass(opcheck):
    text = "import os, time\ntorch.ones(2).exp()\nos.closerange(3, 64)\ntorch.ones(3).sin()\ntime.sleep(1)\n"
    run = watch(opcheck, *snippet(opcheck, text, "cpu"), options=ON_CPU, env={"STAND_IN": None}, code=3)
    assert "ran on unwatched" in " ".join(run.err.split())


AIMED = """
import sys
sys.path.insert(0, {folder!r})
sys.argv[1:] = ["cuda", "wrong"]
from spoiling import at_call, spoil
spoil("wrong", torch.ops.aten.tanh_backward.default, at_call(2 * 13, lambda out, *_: out.mul_(1.001)))
torch.manual_seed(0)
net = torch.nn.Sequential(*(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh()) for _ in range(2)))
optimizer, x = torch.optim.SGD(net.parameters(), 1e-6), torch.randn(3, 4)
for _ in range(20):
    net(x).sum().backward()
    optimizer.step()
"""


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--steps", "12:15", "--module", "1"], 1),
        (["--steps", "15:"], 0),
        (["--module", "0.*", "--module", "typo"], 3),
        pytest.param(["--steps", "99"], 3, marks=pytest.mark.slow),
    ],
)
def test_every_call_of_the_steps_and_modules_that_are_asked_for_is_judged_and_no_other(opcheck, options, code):
    run = watch(opcheck, *snippet(opcheck, AIMED.format(folder=str(PROGRAMS))), options=[*options, *QUICK], code=code)
    counts, places = run.report["watch"], [entry["where"] for entry in run.report["cases"]]
    assert counts["judged_calls"] >= counts["calls"]
    assert [(e["where"]["step"], e["where"]["module"]) for e in run.wrong] == [(14, "1.1")] * (code == 1)
    if "--module" in options:
        assert {where["module"][0] for where in places} == {"1" if code == 1 else "0"}
    if options[1] == "15:":
        assert min(where["step"] for where in places) == 15
    assert gaps(run) == ({"--module typo": False} if "typo" in options else {})


OWN_WAYS = """
import sys
sys.path.insert(0, {folder!r})
sys.argv[1:] = ["cuda", "wrong"]
from spoiling import at_call, spoil
spoil("wrong", torch.ops.aten.cos.default, at_call(4, lambda out, *_: out.mul_(1.1)))
spoil("wrong", torch.ops.aten.tanh.default, at_call(9, lambda out, *_: out.mul_(1.1)))
class Sine(torch.autograd.Function):
    forward = staticmethod(lambda context, x: context.save_for_backward(x) or x.sin())
    backward = staticmethod(lambda context, gradient: gradient * context.saved_tensors[0].cos())
class Block(torch.nn.Sequential):
    def forward(self, x):
        return Sine.apply(super().forward(x))
class Own(torch.optim.SGD):
    def step(self):
        super().step()
shared = torch.nn.Tanh()
net = torch.nn.Sequential(torch.nn.Linear(4, 4), shared, Block(shared))
torch.optim.SGD(net.parameters(), 0.0)
optimizer = Own(net.parameters(), 1e-6)
for _ in range(6):
    net(torch.ones(3, 4)).sum().backward()
    optimizer.step()
"""


def test_the_aim_holds_for_a_function_a_shared_module_and_an_optimizer_of_the_programs(opcheck):
    program = snippet(opcheck, OWN_WAYS.format(folder=str(PROGRAMS)))
    run = watch(opcheck, *program, options=["--module", "2", "--steps", "5", *QUICK], code=1)
    assert {entry["op"] for entry in run.wrong} == {"aten::cos", "aten::tanh"}


@pytest.mark.slow
def test_an_unwatched_child_is_found_after_its_parent_has_ended(opcheck):
    text = "import os, sys, time\ntorch.ones(2).exp()\n"
    text += "os.system(f\"{sys.executable} -I -c 'import torch, time; time.sleep(1)' && touch done &\")\n"
    text += "while not os.path.exists('done'):\n    time.sleep(0.1)\n"
    run = watch(opcheck, *snippet(opcheck, text, "cpu"), options=ON_CPU, env={"STAND_IN": None}, code=3)
    assert list(gaps(run)) == ["a process"]


@pytest.mark.parametrize("steps", ["5:2", "a:b", "1:2:3", "-1:", "0"])
def test_steps_that_make_no_sense_are_refused(opcheck, steps):
    assert "--steps" in opcheck("watch", f"--steps={steps}", "--", "true", code=2).err


GROWING = """
import resource
net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
optimizer, peaks = torch.optim.SGD(net.parameters(), 1e-3), []
for steps in (15_000, 45_000):
    for step in range(steps):
        torch.nn.MSELoss()(net(torch.ones(1 + step % 7, 4)), torch.zeros(1 + step % 7, 4)).backward()
        optimizer.step()
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(peaks[1] - peaks[0])
"""


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_steps(opcheck):
    run = watch(opcheck, *snippet(opcheck, GROWING, "cpu"), options=ON_CPU, env={"STAND_IN": None}, code=0)
    assert int(run.out) < 8 << 10  # KiB


def test_all_does_not_take_the_cpus_float64_for_a_reference_on_new_values(opcheck):
    text = """
right, library = torch.library.get_kernel("aten::atan", "CPU"), torch.library.Library("aten", "IMPL")
library.impl("atan", lambda keys, x: right.call_boxed(keys, x) * (1 + (x > 20)), "CPU", with_keyset=True)
for step in range(20):
    torch.full((4,), 30.0 if step == 15 else 1.0).atan()
"""
    run = watch(
        opcheck, *snippet(opcheck, text, "cpu"), options=[*ON_CPU, *QUICK, "--all"], env={"STAND_IN": None}, code=1
    )
    assert {entry["op"] for entry in run.wrong} == {"aten::atan"}
