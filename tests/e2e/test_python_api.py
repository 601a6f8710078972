"""opcheck.watch(), opcheck.check() and `pytest --opcheck`, with the package beside the built program."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, compiler, load_report, planted, python, tool

PROGRAMS = Path(__file__).parent / "programs"
TESTS = """
import sys
import pytest

def test_without_pytorch():
    assert ("torch" in sys.modules) == ("--opcheck" in sys.argv)

def test_right():
    import torch
    torch.ones(3).sin()

@pytest.mark.parametrize("outcome", ["passes", pytest.param("is expected to fail", marks=pytest.mark.xfail)])
def test_wrong(outcome):
    import torch
    torch.nn.functional.gelu(torch.ones(3, requires_grad=True)).sum().backward()
    assert outcome == "passes"

def test_unjudged():
    import torch
    torch.eye(3).to_sparse().sin()

def test_checks_a_kernel():
    import opcheck, torch
    assert opcheck.check(torch.neg, torch.ones(2), reference=lambda x: -x).right > 20
"""


def run(opcheck, *command, code=0, env=None):
    variables = {**opcheck.env, **planted(kernels=["gelu-gradient"]), **(env or {}), "TMPDIR": opcheck.folder}
    variables["PYTHONPATH"] = f"{ROOT / 'python'}:{variables['PYTHONPATH']}"
    variables["PATH"] = f"{BUILD}:{os.environ['PATH']}"
    variables = {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        command, env=variables, cwd=opcheck.folder, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def test_blocks_start_and_stop_many_times_and_each_has_its_own_verdict(opcheck):
    path, shape, nested = run(opcheck, python(), PROGRAMS / "blocks.py").splitlines()
    assert {entry["op"] for entry in load_report(path)["cases"] if entry["status"] == "fail"} == {"aten::gelu_backward"}
    assert opcheck("repro", path, "--output", "repro", code=0).out
    assert (shape, nested.split(" is ")[0]) == ("torch.Size([4, 8])", "another opcheck.watch()")
    assert [folder.name.startswith("opcheck-failure-") for folder in opcheck.folder.glob("opcheck-*")] == [True] * 2


@pytest.mark.slow
def test_a_block_judges_code_that_was_compiled_before_it(opcheck):
    program = (
        "import opcheck, torch\nf = torch.compile(lambda x: x.atan() + 1)\nx = torch.rand(64)\nf(x)\n"
        "for _ in range(2):\n    with opcheck.watch('cpu') as watched:\n        f(x)\n"
        "    print(watched.verdict, *{entry['op'] for entry in watched.report['cases']})"
    )
    lines = run(opcheck, python(), "-c", program, env=compiler()).splitlines()
    assert [(line.split()[0], "graph::forward" in line) for line in lines] == [("pass", True)] * 2


@pytest.mark.slow
def test_a_block_keeps_code_that_may_not_be_compiled_again_and_does_not_pass(opcheck):
    program = (
        "import opcheck, torch\nf = torch.compile(lambda x: x.atan() + 1)\nx = torch.rand(64)\nf(x)\n"
        "torch.compiler.set_stance('fail_on_recompile')\n"
        "with opcheck.watch('cpu') as watched:\n    f(x).sin()\nf(x)\nprint(watched.verdict)"
    )
    assert run(opcheck, python(), "-c", program, env=compiler()) == "unavailable\n"


def test_check_catches_what_assert_close_on_the_example_does_not(opcheck):
    run(opcheck, python(), PROGRAMS / "checked.py")
    results = json.loads((opcheck.folder / "results.json").read_text())
    for name, words in {
        "without_tail": "only when x.shape[1] is no multiple of 16",
        "without_maximum": "values",
        "without_strides": "only when x is not contiguous",
        "one_block": "the smallest: x: float32[1, 1025]\n",
        "stray_write": "it wrote outside",
        "wrong_gradient": "the gradient of x",
        "narrow": "its result is bfloat16",
        "narrow when long": "its result is float16",
        "nothing when long": "the call nothing new",
        "half a gradient": "its result[0] has no gradient",
        "no gradient when long": "its result has no gradient",
        "few rows": "x.shape[0] is over 1024",
        "stumbling": "raises RuntimeError: view size",
        "bad reference": "could not be judged on the example: its reference raises AttributeError",
    }.items():
        assert results[name][0] == "wrong"
        assert words in results[name][1]
    assert [results[name][0] for name in ("choosy", "product", "halves", "masked")] == ["right"] * 4
    assert results["choosy"][1]["refused"]["the function refuses it with AssertionError: whole tiles only"] > 20
    assert results["product"][1]["right"] > 100


@pytest.mark.slow
def test_check_judges_the_gradients_of_every_kind_of_argument(opcheck):
    run(opcheck, python(), PROGRAMS / "checked_gradients.py")
    results = json.loads((opcheck.folder / "results.json").read_text())
    for name, words in {
        "overflow": "the gradient of x: NaN",
        "in place": "the gradient of x: wrong",
        "captured": "the gradient of x: wrong",
        "frozen": "only when x needs no gradient",
        "ninth frozen": "the gradient of arg9",
        "scribbling": "writes to the incoming gradient",
        "asked": "which has requires_grad: its results have no gradient",
    }.items():
        kind, text = results.pop(name)
        assert (kind, words in text) == ("wrong", True), text
    assert {name: kind for name, (kind, _) in results.items()} == dict.fromkeys(results, "right"), results
    assert "no arguments" in results["module"][1]


def run_pytest(opcheck, *words, code, env=None):
    opcheck.write(TESTS, "test_mine.py")
    plugin = ["-p", "opcheck.api.pytest_plugin", "-p", "no:cacheprovider"]
    return run(opcheck, tool("notebook") / "bin/python", "-m", "pytest", "-q", *plugin, *words, code=code, env=env)


def test_pytest_fails_the_tests_with_a_wrong_operator(opcheck):
    out = run_pytest(opcheck, "--opcheck", "--opcheck-device", "cpu", "-n", "1", "-k", "not without_pytorch", code=1)
    assert "2 failed, 3 passed" in out
    assert "FAIL tests: 2 right, 2 with a wrong operator, 1 not wholly judged, 0 with no call" in out
    assert "aten::gelu_backward is wrong" in out
    assert "not judged in test_mine.py::test_unjudged: aten::" in out


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        (["-k", "without_pytorch"], 0, "1 passed"),
        (["--opcheck-device", "cpu"], 4, ""),
        (["--opcheck", "-k", "right"], 3, "Nothing was judged"),
        pytest.param(
            ["--opcheck", "--opcheck-device=cpu", "-k", "right or unjudged"], 3, "INCOMPLETE", marks=pytest.mark.slow
        ),
        pytest.param(
            ["--opcheck", "--opcheck-device=cpu", "-k", "right or without"], 0, "PASS tests", marks=pytest.mark.slow
        ),
    ],
)
def test_pytest_exits_with_0_only_if_it_is_not_asked_or_has_judged_all(opcheck, words, code, text):
    assert text in run_pytest(opcheck, *words, code=code, env={"PYTHONPATH": opcheck.folder})


def test_the_notebook_runs_and_shows_a_table(opcheck):
    program = (
        "import json, sys, nbclient, nbformat\nbook = nbformat.read(sys.argv[1], 4)\n"
        "nbclient.NotebookClient(book).execute()\nprint(json.dumps([cell.get('outputs') for cell in book.cells]))"
    )
    words = [tool("notebook") / "bin/python", "-c", program, ROOT / "examples/watch.ipynb"]
    outputs = json.loads(run(opcheck, *words, env={"PLANT_KERNELS": ""}))
    page = next(output for output in outputs[2] if "data" in output)["data"]["text/html"]
    assert page.startswith("<pre>PASS")
    assert "<table>" in page
    assert "my_softmax is wrong only when" in outputs[4][-1]["text"]
