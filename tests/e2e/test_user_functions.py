"""--call: the user's own function in place of PyTorch's."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import OPCHECK, ROOT, python, reproducers, run_script, tool

FUNCTIONS = Path(__file__).parent / "programs/functions.py"
EXAMPLES = ROOT / "examples/kernels"
thorough = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="slow")
pytestmark = pytest.mark.usefixtures("stand_in")


def check(opcheck, name, *options, command=("softmax", "--quick"), device="torch:cuda", code):
    words = [*command, "--call", f"{FUNCTIONS}:{name}", "--device", device, "--python", python(), *options]
    return opcheck(*words, code=code)


def example(opcheck, op, name, *options, code):
    words = [op, "--call", f"triton_{op}:{name}", "--device", "torch:cpu", "--python", tool("triton") / "bin/python"]
    return opcheck(*words, *options, env={"TRITON_INTERPRET": 1, "STAND_IN": None}, cwd=EXAMPLES, code=code)


def reasons(run):
    return " ".join({entry["reason"] for entry in run.report["cases"] if entry["status"] == "unsupported"})


def test_a_missing_gradient_is_no_pass_and_a_default_of_its_own_no_fault(opcheck):
    run = check(opcheck, "detached_weight", "--dtype", "float32", command=("rms_norm", "--quick"), code=0)
    assert "no gradient for 'weight'" in reasons(run)


def test_what_a_function_declines_is_counted(opcheck):
    run = check(opcheck, "last_dimension", code=0)
    assert {entry["route"] for entry in run.report["cases"]} == {"user"}
    assert "does not take 'dim'" in reasons(run)
    assert "assert x.dtype != torch.float16" in reasons(run)
    assert "unsupported, such as" in run.out


def test_a_function_that_takes_only_empty_inputs_does_not_pass(opcheck):
    run = check(opcheck, "only_takes_nothing", code=3)
    assert "not yet" in run.out
    assert run.report["summary"]["pass"] > 0


def test_a_typo_is_an_error_of_the_function(opcheck):
    run = check(opcheck, "misspelt", "--investigate", 0, code=1)
    assert run.findings == ["user-function-wrong"]
    assert {entry["status"] for entry in run.report["cases"]} == {"pass", "error", "unsupported"}
    assert re.search(r"no attribute 'sofmax'\nfunctions.py:\d+, in misspelt: return torch", run.wrong[0]["reason"])
    assert "device error" not in run.out


def test_a_write_past_the_end_shows_also_in_the_reproducer(opcheck):
    run = check(opcheck, "writes_too_far", "--dtype", "float32", "--investigate", 0, code=1)
    assert {entry["symptom"] for entry in run.wrong} == {"out-of-bounds"}
    (script,) = reproducers(opcheck, run)
    assert "it wrote outside" in run_script(script, env={"PYTHONDONTWRITEBYTECODE": 1}).stderr


@thorough
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ignores_strides", "only when the input is not contiguous"),
        ("wrong_gradient", "only when gradients are taken"),
        ("leaves_the_last", "never written"),
        ("custom", "it wrote outside"),
        ("returns_nothing", "outputs"),
        ("crashes", "SIGSEGV"),
        ("hangs", "timeout"),
    ],
)
def test_the_function_is_blamed(opcheck, name, words):
    few = ["--case", "softmax/float32/0-d"] if name in ("crashes", "hangs") else []
    hasty = ["--timeout", 2] if name == "hangs" else []  # a custom operator's first call imports for longer
    device = "torch:cpu" if name == "hangs" else "torch:cuda"  # where a first call gets ten minutes to compile
    run = check(opcheck, name, *hasty, "--investigate", 10, *few, device=device, code=1)
    assert run.findings == ["user-function-wrong"]
    assert words in " ".join(run.out.split())


@thorough
def test_gradients_fuzzing_and_replaying(opcheck):
    run = check(opcheck, "right", code=0)
    assert any(e["id"].endswith("/with-gradients") and e["status"] == "pass" for e in run.report["cases"])
    fuzz = ("fuzz", "softmax", "--count", 150)
    check(opcheck, "right", command=fuzz, code=0)
    failed = check(opcheck, "ignores_strides", command=fuzz, code=1)
    assert "name it with --call" in opcheck("run", failed.path, "-d", "torch:cpu", "--python", python(), code=2).err
    check(opcheck, "ignores_strides", command=("run", failed.path), code=1)
    check(opcheck, "right", command=("run", failed.path), code=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["softmax", "--call", "kernels"], "is not MODULE:FUNCTION"),
        (["softmax", "--call", "no/such.py:f"], "there is no"),
        (["softmax", "sum", "--call", "kernels:f"], "name the one operator"),
        (["softmax", "--call", "kernels:f", "--compile"], "contradict"),
        (["softmax", "--call", "kernels:f", "--device", "emu"], "runs in PyTorch"),
        pytest.param(["softmax", "--call", "kernels:f"], "No module named 'kernels'", marks=thorough),
        pytest.param(["softmax", "--call", f"{FUNCTIONS}:f"], "functions.py has no f", marks=thorough),
    ],
)
def test_bad_usage_names_its_cause(opcheck, words, message):
    assert message in opcheck(*words, "--device", "torch:cpu", "--python", python(), code=2).err


@pytest.mark.parametrize(
    ("op", "name", "cause"),
    [
        pytest.param("softmax", "softmax_without_mask", "only when the row is no multiple of 512", marks=thorough),
        ("matmul", "matmul_ignoring_strides", "only when an input is not contiguous"),
    ],
)
def test_the_buggy_examples_fail_with_their_causes(opcheck, op, name, cause):
    tier = ["--quick"] if op == "matmul" else []
    run = example(opcheck, op, name, *tier, "--dtype", "float32", "--investigate", 0, code=1)
    assert cause in run.finding("user-function-wrong")["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("misspelt", 1, "raises AttributeError"),
        ("with_static_assert", 3, "refuses it with AssertionError: too wide"),
        ("with_libdevice", 3, "interpreter cannot run it"),
        ("with_assembly", 3, "interpreter cannot run it"),
    ],
)
def test_a_kernels_mistake_its_refusal_and_the_interpreters_limits_are_told_apart(opcheck, name, code, words):
    call = ["--call", f"{FUNCTIONS.with_name('raising_kernels.py')}:{name}", "--investigate", 0]
    on_cpu = ["--device", "torch:cpu", "--python", tool("triton") / "bin/python"]
    env = {"TRITON_INTERPRET": 1, "STAND_IN": None}
    run = opcheck("neg", "--quick", "--dtype", "float32", *call, *on_cpu, env=env, code=code)
    assert any(words in entry.get("reason", "") for entry in run.report["cases"])
    assert "device error" not in run.out


@thorough
def test_the_right_examples_pass_from_pytest(opcheck):
    """With this Python's pytest, which is pure Python, in the one that has Triton."""
    variables = {**opcheck.env, "PATH": f"{OPCHECK.parent}:{os.environ['PATH']}", "TRITON_INTERPRET": "1"}
    start = f"import sys; sys.path.append({str(Path(pytest.__file__).parents[1])!r}); import pytest; sys.exit(pytest.main())"
    command = [tool("triton") / "bin/python", "-c", start, "-p", "no:cacheprovider", EXAMPLES]
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert "2 passed" in done.stdout, done.stdout
