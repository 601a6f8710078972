"""`--device torch:DEVICE`: real faults of real PyTorch builds, planted ones, and the ladder."""

import os
import sys

import pytest
from conftest import ROOT, planted, python, reproducers, run_script

ONE_CASE = ["softmax", "--case", "float32/5x263"]
LOSSES = ["multi_margin_loss", "multilabel_margin_loss"]
older = pytest.mark.skipif(not os.environ.get("OPCHECK_OLD_PYTORCH"), reason="scripts/release-check runs older PyTorch")
pytestmark = pytest.mark.usefixtures("stand_in")


@pytest.mark.parametrize(
    ("version", "ops", "symptom"),
    [
        ("2.13.0", LOSSES, "never-written"),
        pytest.param("1.13.1", ["softmax_backward"], None, marks=older),
        pytest.param("1.6.0", LOSSES, "valid-input-refused", marks=older),
    ],
)
def test_built_in_cases_find_real_faults_and_their_reproducers_fail(opcheck, version, ops, symptom):
    run = opcheck(
        *ops,
        "--dtype",
        "float32",
        "--device",
        "torch:cpu",
        "--python",
        python(version),
        env={"PYTHONPATH": None},
        code=1,
    )
    assert run.findings == ["pytorch-fault"] * len(ops)
    for finding in run.report["findings"]:
        assert any(p["shrunk"] and symptom in (None, p["example"]["symptom"]) for p in finding["problems"])
    pytorch = run.report["environment"]["pytorch"]
    assert pytorch["version"].startswith(version)
    assert pytorch["collect_env"].startswith("PyTorch version")
    for script in reproducers(opcheck, run):
        done = run_script(script, version)
        assert (done.returncode, "expected" in done.stdout) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("fault", "code", "status", "symptom"),
    [
        ("segfault", 1, "crash", "crash"),
        ("refuse", 1, "fail", "valid-input-refused"),
        ("library-error", 1, "error", "runtime-error"),
        ("dropped", 1, "fail", "never-written"),
        ("clobber", 1, "fail", "input-changed"),
        ("unsupported", 3, "unsupported", None),
        ("flood", 0, "pass", None),
    ],
)
def test_what_pytorch_does_becomes_the_right_status(opcheck, fault, code, status, symptom):
    run = opcheck(
        *ONE_CASE, "--device", "torch:cuda", "--python", python(), "--investigate", 0, env=planted(fault), code=code
    )
    assert [(entry["status"], entry.get("symptom")) for entry in run.report["cases"]] == [(status, symptom)]
    assert run.report["environment"]["pytorch"]["collect_env"].startswith("PyTorch version")  # after a crash too


def test_no_pytorch_or_no_such_device_is_unavailable(opcheck):
    opcheck.write("raise SystemExit('the current folder must not be searched')", "torch.py")
    bare = opcheck.folder / "bare"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    for interpreter, device, cause in [
        (bare, "cpu", "No module named 'torch'"),
        ("/no/python", "cpu", "cannot run"),
        (python(), "cuda", "is_available() is False"),
    ]:
        run = opcheck(*ONE_CASE, "--device", f"torch:{device}", "--python", interpreter, env={"STAND_IN": None}, code=3)
        assert cause in run.finding("device-unavailable")["message"]


def test_a_failure_shrinks_to_its_boundary_and_its_reproducer_passes_once_it_is_fixed(opcheck):
    run = opcheck(
        "softmax", "--quick", "--device", "torch:cuda", "--python", python(), env=planted("long-rows"), code=1
    )
    (problem,) = run.finding("pytorch-fault")["problems"]
    assert problem["count"] >= 4
    assert problem["example"]["case"]["args"]["input"]["shape"] == [101]
    assert problem["nearest_passing"]["args"]["input"]["shape"] == [100]
    (script,) = reproducers(opcheck, run)
    assert "opcheck" not in "".join(line for line in script.read_text().splitlines() if not line.startswith("#"))
    assert (run_script(script, env=planted("long-rows")).returncode, run_script(script).returncode) == (1, 0)
    assert "```python" in opcheck("render", run.path, "--format", "pytorch", code=0).out


def test_a_reproducer_generates_a_large_input_again_with_the_same_bits(opcheck):
    fills = [
        ("float64", {"kind": "normal", "std": 2}),
        ("float32", {"kind": "uniform"}),
        ("bfloat16", {"kind": "integers", "high": 3}),
    ]
    cases = [
        {"id": dtype, "op": "softmax", "args": {"input": {"dtype": dtype, "shape": [30, 200], "fill": fill}, "dim": 1}}
        for dtype, fill in fills
    ]
    run = opcheck(
        "run",
        opcheck.write(cases),
        "--device",
        "torch:cuda",
        "--python",
        python(),
        "--investigate",
        0,
        env=planted("huge"),
        code=1,
    )
    for dtype, _ in fills:
        script = opcheck.folder / opcheck("repro", run.path, "--case", dtype, code=0).out.strip()
        done = run_script(script)
        assert (done.returncode, "generate(" in script.read_text()) == (0, True), done.stdout + done.stderr


def test_the_ladder_runs_our_kernels_on_the_runtime_that_pytorch_has_loaded(opcheck, double):
    """tests/unit/diagnose has the other layers."""
    env = {**planted("dropped"), "PLANT_CUDART": double("cuda", fault="drop-hostcall")[3] / "libcudart.so.13"}
    run = opcheck(*ONE_CASE, "--device", "torch:cuda", "--python", python(), env=env, code=1)
    (finding,) = run.report["findings"]
    assert (finding["id"], finding["layer"], finding.get("workaround")) == ("hostcall-unavailable", "hostcall", None)
    assert {"copy", "kernel", "torch:cpu"} <= {check["name"] for check in finding["problems"][0]["rungs"]}


def test_out_of_range_indices_reach_a_gpu_only_on_request(opcheck, double):
    env = {**planted(""), "PLANT_CUDART": double("cuda")[3] / "libcudart.so.13"}
    words = [
        "one_hot",
        "--case",
        "refuses/value-too-large",
        "--case",
        "scalar-index",
        "--device",
        "torch:cuda",
        "--python",
        python(),
    ]
    assert opcheck(*words, env=env, code=0).report["summary"]["skipped"] == 1
    assert opcheck(*words, "--bad-indices", env=env, code=0).report["summary"]["pass"] == 2


def test_a_miss_that_a_mode_explains_is_imprecise_and_fails_under_strict(opcheck):
    words = ["log_softmax", "--case", "bfloat16/masked", "--device", "torch:cpu", "--python", python()]
    run = opcheck(*words, "--investigate", 0, "--strict", code=1)
    assert (run.report["cases"][0]["mode"], run.findings) == ("half-intermediates", ["reduced-precision"])


@older
@pytest.mark.parametrize("script", sorted((ROOT / "examples/pytorch-faults").glob("*.py")), ids=lambda path: path.stem)
def test_the_kept_reproducers_still_fail(request, script):
    if 'device="cuda"' in script.read_text():
        request.getfixturevalue("stand_in")
    done = run_script(script)
    assert done.returncode == 1, done.stderr
    assert "expected" in done.stdout.lower()
