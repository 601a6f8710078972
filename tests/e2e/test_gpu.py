"""What a healthy GPU does passes, on the stand-in, and a fault planted in the same operator still fails."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, python, reproducers, run_script

pytestmark = pytest.mark.usefixtures("stand_in")

TRAINING = [ROOT / "tests/gpu/training.py", "small"]
BEHAVIOURS = [ROOT / "tests/gpu/behaviours.py", "small"]
FLASH, EFFICIENT, CUDNN = (f"_scaled_dot_product_{kind}_attention" for kind in ("flash", "efficient", "cudnn"))
QUICK = ["--investigate", 0]


def watch(opcheck, *words, options=QUICK, wrong="", code=0, **variables):
    return opcheck("watch", *options, "--", python(), *words, env={"STAND_IN_WRONG": wrong, **variables}, code=code)


def snippet(opcheck, text):
    return opcheck.write(f"import torch, torch.nn.functional as F; torch.set_default_device('cuda')\n{text}", "x.py")


def names(entries):
    return {entry["op"].removeprefix("aten::") for entry in entries}


def line_of(path, mark):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"# {mark}"))


def outcomes(opcheck, scripts, wrong):
    """Whether each reproducer fails. One process runs them all, since importing PyTorch is most of the time."""
    text = f"import runpy\nfor path in {list(map(str, scripts))}:\n    try:\n        runpy.run_path(path)\n"
    runner = opcheck.write(text + "    except AssertionError:\n        print('FAILED')\n", "all.py")
    done = run_script(runner, env={"STAND_IN_WRONG": wrong})
    assert done.returncode == 0, done.stderr
    return done.stdout.count("FAILED")


def test_the_stand_in_is_as_unkind_as_a_gpu(opcheck):
    text = """
def error_of(action):
    try:
        action()
    except (RuntimeError, TypeError) as error:
        return str(error)
x = torch.ones(4)
assert "cuda" in error_of(x.numpy)
assert "same device" in error_of(lambda: x + x.cpu()) and "same device" in error_of(lambda: x + x.to("cuda:1"))
late = x.to("cpu", non_blocking=True)
assert late.isnan().all()
torch.cuda.synchronize()
assert late.sum() == 4
assert "out of memory" in error_of(lambda: torch.ones(1 << 20))
def capture():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.sum().item()
assert "capture" in error_of(capture)
y = x[torch.tensor([9])]
assert "device-side assert" in error_of(y.cpu) and "device-side assert" in error_of(x.neg)
"""
    done = run_script(snippet(opcheck, text), env={"STAND_IN_MEMORY": 1 << 20})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("gpu", [pytest.param("sm_90", marks=pytest.mark.slow), "gfx942"])
def test_training_passes_with_default_options_and_gives_the_same_bits(opcheck, monkeypatch, gpu):
    monkeypatch.setenv("STAND_IN", gpu)
    command = [*TRAINING, "bfloat16", "float16", "resnet", "lstm"]
    run = watch(opcheck, *command, options=[], STAND_IN=gpu)
    assert run.out == subprocess.run([python(), *command], capture_output=True, text=True, check=True).stdout
    assert (run.report["watch"]["not_covered"], run.findings) == ([], [])
    recurrent, norm = ("_cudnn_rnn", "cudnn_batch_norm") if gpu == "sm_90" else ("miopen_rnn", "miopen_batch_norm")
    gradients = {f"{name}_backward" for name in (FLASH, recurrent, norm, "convolution")}
    assert names(run.report["cases"]) >= {FLASH, recurrent, norm, "_fused_adamw_", "_amp_update_scale_", *gradients}


@pytest.mark.parametrize(
    ("kernel", "model", "op", "mark"),
    [
        (f"{FLASH}_backward", "bfloat16", f"{FLASH}_backward", "attention"),
        ("cudnn_convolution", "resnet", "convolution", None),
        ("_fused_adamw_", "float16", "_fused_adamw_", "step"),
    ],
)
@pytest.mark.slow
def test_an_error_of_five_in_a_hundred_is_named_alone_and_reproduced(opcheck, kernel, model, op, mark):
    run = watch(opcheck, *TRAINING, model, options=[], wrong=f"{kernel}:0.05", code=1)
    assert names(run.wrong) == {op}
    assert mark is None or run.wrong[0]["where"]["line"] == line_of(TRAINING[0], mark)
    scripts = reproducers(opcheck, run)
    assert all("safetensors" not in text and text.count("\n") < 120 for text in map(Path.read_text, scripts))
    assert (outcomes(opcheck, scripts, f"{kernel}:0.05"), outcomes(opcheck, scripts, "")) == (len(scripts), 0)


@pytest.mark.parametrize("gpu", ["sm_90", pytest.param("gfx942", marks=pytest.mark.slow)])
def test_no_behaviour_of_a_healthy_gpu_raises_an_alarm(opcheck, gpu):
    run = watch(opcheck, *BEHAVIOURS, options=["--all", "--ignore", "graph::replay"], STAND_IN=gpu)
    assert [gap["op"] for gap in run.report["watch"]["not_covered"]] == ["graph::replay"]  # of code that is not known
    assert run.report["watch"]["first_nan"]["op"] == "aten::sum"  # the step that the scaler skips, and no late copy
    assert {"torch:cuda:0", "torch:cuda:1"} == {entry["device"] for entry in run.report["cases"]}


# Each behaviour, and the kernels in which an error must show there.
PLANTS = {
    "tf32": ["mm", "_euclidean_dist"],
    "fused_adamw": ["_fused_adamw_"],
    "scaled_steps": ["_fused_adam_", "_fused_sgd_"],
    "int8_product": ["_int_mm"],
    "recurrent_dropout": ["_cudnn_rnn"],
    "attention": [FLASH, f"{EFFICIENT}_backward", f"{CUDNN}_backward"],
    "attention_dropout": [FLASH, f"{EFFICIENT}_backward", f"{CUDNN}_backward"],
    "conventions": ["log_sigmoid_backward", "_addmm_activation", "_transformer_encoder_layer_fwd"],
    "freed_storage": ["ones_like"],
    "long_attention": [FLASH],
    "float8_products": ["_scaled_mm"],
    "block_scales": ["_scaled_mm"],
    "svd": ["_linalg_svd"],
    "rms_norm": ["_fused_rms_norm"],
    "wide_product": ["mm.dtype", "bmm.dtype"],
    "complex_by_real": ["mul.Tensor"],
    "graph": ["sinh_"],
}
OTHER_PLANTS = {
    "recurrent_dropout": ["_cudnn_rnn_backward"],
    "attention": [f"{FLASH}_backward", EFFICIENT, CUDNN],
    "attention_dropout": [f"{FLASH}_backward", EFFICIENT, CUDNN],
    "long_attention": [f"{FLASH}_backward"],
    "conventions": ["log_sigmoid_forward"],
    "rms_norm": ["_fused_rms_norm_backward"],
}
LARGER_PLANTS = {
    "small_attention_gradient": [f"{FLASH}_backward"],
    "conventions": ["unique_dim"],
    "unscale": ["_amp_foreach_non_finite_check_and_unscale_"],
}


@pytest.mark.parametrize(("plants", "error"), [(PLANTS, 0.05), (OTHER_PLANTS, 0.05), (LARGER_PLANTS, 1)])
def test_a_fault_in_the_same_operator_still_fails(opcheck, plants, error):
    kernels = {kernel for kernels in plants.values() for kernel in kernels}
    wrong = " ".join(f"{kernel}:{error}" for kernel in kernels)
    run = watch(opcheck, *BEHAVIOURS, *plants, options=["--all", *QUICK], wrong=wrong, code=1)
    assert names(run.wrong) == {kernel.split(".")[0] for kernel in kernels}
    lines = BEHAVIOURS[0].read_text().splitlines()
    functions = {re.findall(r"^def (\w+)", "\n".join(lines[: e["where"]["line"]]), re.M)[-1] for e in run.wrong}
    assert functions >= {name for name in plants if "attention" not in name}
    attention = [entry for entry in run.report["cases"] if names([entry]) <= kernels and "attention" in entry["op"]]
    assert {entry["status"] for entry in attention} == {"fail"}


def test_tf32_is_no_excuse_where_it_is_off(opcheck):
    text = """
torch.backends.cudnn.conv.fp32_precision = "ieee"
F.conv2d(torch.randn(2, 8, 9, 9), torch.randn(4, 8, 1, 1))
torch.nn.LSTM(8, 8)(torch.randn(3, 2, 8))
torch.randn(8, 64) @ torch.randn(64, 8)
"""
    run = watch(opcheck, snippet(opcheck, text), wrong="mm:0.0005 cudnn_convolution:0.001", code=1)
    assert names(run.wrong) == {"mm", "convolution"}


@pytest.mark.slow
def test_a_fault_of_the_algorithm_that_benchmarking_picks_is_replayed_with_it(opcheck):
    wrong = "cudnn_convolution:benchmark=0.1"
    run = watch(opcheck, *BEHAVIOURS, "benchmark", options=[], wrong=wrong, code=1)
    (problem,) = run.report["findings"][0]["problems"]
    assert problem["example"]["case"]["settings"] == {"cudnn.benchmark": True}
    assert outcomes(opcheck, reproducers(opcheck, run), wrong) == 1


@pytest.mark.parametrize("kernel", [pytest.param(FLASH, marks=pytest.mark.slow), f"{FLASH}_backward"])
def test_a_fault_that_needs_dropout_is_reproduced_with_its_mask(opcheck, kernel):
    wrong = f"{kernel}:dropout=0.1"
    run = watch(opcheck, *BEHAVIOURS, "attention_dropout", options=[], wrong=wrong, code=1)
    scripts = reproducers(opcheck, run)
    assert (names(run.wrong), outcomes(opcheck, scripts, wrong), outcomes(opcheck, scripts, "")) == ({kernel}, 1, 0)


@pytest.mark.slow
def test_a_wrong_late_copy_fails_and_its_reproducer_waits_for_it(opcheck):
    program = snippet(opcheck, "torch.randn(50).to('cpu', non_blocking=True)")
    run = watch(opcheck, program, options=[], wrong="copy_:1", code=1)
    scripts = reproducers(opcheck, run)
    assert names(run.wrong) == {"_to_copy"}
    assert (outcomes(opcheck, scripts, "copy_:1"), outcomes(opcheck, scripts, "")) == (1, 0)


def test_dropout_hides_no_lost_key_and_no_gradient_with_another_mask(opcheck):
    text = """
import sys, stand_in.attention as kernels
kept, backward = kernels.Attention.kept, kernels.Attention.backward
if sys.argv[1] == "key":
    kernels.Attention.kept = lambda self, rows, like: kept(self, rows, like) & (torch.arange(64) != 63)
else:
    kernels.Attention.backward = lambda self, *given: backward(self, *given[:3], [given[3][0], 400])
q = torch.randn(2, 2, 64, 16, dtype=torch.bfloat16, requires_grad=True)
F.scaled_dot_product_attention(q, q, q, dropout_p=0.1).sum().backward()
"""
    for fault, op in (("key", FLASH), ("mask", f"{FLASH}_backward")):
        assert names(watch(opcheck, snippet(opcheck, text), fault, code=1).wrong) == {op}


@pytest.mark.slow
def test_long_attention_is_judged_in_little_memory(opcheck):
    words = [opcheck.program, "watch", "--no-json", "--", python(), BEHAVIOURS[0], "long_attention"]
    limited = f"import resource, subprocess\nsubprocess.run({list(map(str, words))}, check=True)\n"
    limited += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    env = {**opcheck.env, "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}  # or the stand-in alone leaves 400 MiB of holes
    done = subprocess.run([sys.executable, "-c", limited], env=env, capture_output=True, text=True, check=True)
    assert "at least one of each" in done.stderr
    assert int(done.stdout.split()[-1]) < 800 << 10


def test_a_library_may_decline_only_a_narrow_product(opcheck):
    options = ["--device", "torch:cuda", "--python", python(), *QUICK]
    run = opcheck("int_mm", "scaled_mm", "--case", "*/pair-?", "--case", "*/pair-1?", *options, code=0)
    assert {entry["status"] for entry in run.report["cases"]} == {"pass", "unsupported"}
    run = opcheck("matmul", "--case", "*/m21-k35-n19", *options, env={"STAND_IN_WRONG": "mm:unsupported"}, code=1)
    assert {entry["status"] for entry in run.wrong} == {"error"}


def test_an_error_that_shows_late_is_the_devices(opcheck):
    run = watch(opcheck, snippet(opcheck, "torch.ones(3).tanh().cpu()"), wrong="tanh:fault", code=1)
    assert [(entry["op"], entry["status"]) for entry in run.wrong] == [("aten::tanh", "error")]


def test_a_full_device_costs_a_check_and_not_the_program(opcheck):
    text = (
        "q = torch.ones(1, 1, 512, 64).half()\nprint(F.scaled_dot_product_attention(q, q, q, dropout_p=0.5).shape[2])"
    )
    run = watch(opcheck, snippet(opcheck, text), STAND_IN_MEMORY=300_000, code=3)
    assert run.out == "512\n"
    assert ["out of memory" in gap["reason"] for gap in run.report["watch"]["not_covered"]] == [True]


@pytest.mark.slow
def test_no_mode_excuses_a_half_convolution_that_is_off_by_a_factor(opcheck):
    text = """import torch
from torch.nn.attention.bias import causal_lower_right
causal_lower_right(3, 4)  # its class is constructed directly
assert (torch.ones((), device="cuda") + 1e-6).dtype == torch.float32
for dtype, channels in ((torch.float16, 8), (torch.float16, 64), (torch.bfloat16, 64), (torch.bfloat16, 256)):
    with torch.autocast("cuda", dtype):
        torch.nn.Conv2d(channels, 16, 3, padding=1).cuda()(torch.randn(2, channels, 8, 8, device="cuda").relu())
"""
    words = ["watch", "--investigate", 0, "--", python(), opcheck.write(text, "p.py")]
    opcheck(*words, code=0)
    run = opcheck(*words, env={"STAND_IN_WRONG": "cudnn_convolution:0.05"}, code=1)
    assert [entry["status"] for entry in run.report["cases"] if entry["op"] == "aten::convolution"] == ["fail"] * 4
