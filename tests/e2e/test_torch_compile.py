"""The route torch-compile, and compiled graphs under `watch`, with the real Inductor."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, compiler, planted, python, reproducers, run_script, tool

PROGRAM = Path(__file__).parent / "programs/compiled.py"
thorough = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="compiling is slow")

X = {"dtype": "float32", "shape": [2], "data": [0.5, 2]}
POOL = {
    "op": "avg_pool2d",
    "args": {
        "input": {"dtype": "float32", "shape": [1, 1, 6, 6], "fill": {"kind": "normal"}},
        "kernel_size": 3,
        "stride": 2,
        "ceil_mode": True,
    },
    "grad": True,
    "compile": True,
}


def run_cases(opcheck, cases, *options, env=None, code):
    words = ["run", opcheck.write(cases), "--device", "torch:cpu", "--python", python(), *options]
    return opcheck(*words, env=env or compiler(), code=code)


def watch(opcheck, *command, env=None, investigate=0, code):
    words = ["watch", "--device", "torch:cpu", "--investigate", investigate, "--", *command]
    return opcheck(*words, env=env or compiler(), code=code)


def plain_output(opcheck, *command):
    variables = {name: str(value) for name, value in {**opcheck.env, **compiler()}.items()}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout


def line_marked(mark):
    return next(n for n, line in enumerate(PROGRAM.read_text().splitlines(), 1) if line.endswith(f"# {mark}"))


def atan(**more):
    return {"op": "atan", "args": {"input": X}, "compile": "static", **more}


def graphs_of(run):
    return [entry for entry in run.report["cases"] if entry["op"].startswith("graph::")]


def test_a_wrong_lowering_fails_and_the_right_one_beside_it_passes(opcheck):
    run = run_cases(opcheck, [atan(), atan(op="sin")], "--investigate", 0, env=compiler("atan"), code=1)
    entries = {entry["op"]: (entry["route"], entry["status"]) for entry in run.report["cases"]}
    assert entries == {"atan": ("torch-compile", "fail"), "sin": ("torch-compile", "pass")}


@pytest.mark.parametrize(
    "off",
    [
        {"TORCHDYNAMO_DISABLE": 1},
        pytest.param({"TORCH_COMPILE_DISABLE": 1}, marks=thorough),
        pytest.param({"CXX": "/bin/false", "TORCHDYNAMO_SUPPRESS_ERRORS": 1}, marks=thorough),
    ],
)
def test_falling_back_to_eager_is_no_pass(opcheck, off):
    env = {**off, "TORCHINDUCTOR_CACHE_DIR": opcheck.folder / "cache"}
    run = run_cases(opcheck, [atan()], env=env, code=3)
    assert [entry["status"] for entry in run.report["cases"]] == ["skipped"]
    assert "torch.compile does not work here" in run.out


def test_only_pytorch_compiles(opcheck):
    assert "--device torch:" in opcheck("softmax", "--compile", "--device", "emu", code=2).err
    run = opcheck("run", opcheck.write([atan()]), "--device", "emu", code=3)
    assert [entry["status"] for entry in run.report["cases"]] == ["unsupported"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"op": "aten::neg", "args": [{"operand": "z"}], "into": "y"}, "no earlier step"),
        ({"op": "aten::neg", "args": [{"operand": "x"}], "into": "y; import os"}, "new identifier"),
        ({"op": "aten::neg", "args": [{"name": "torch.save"}], "into": "y"}, "no memory format"),
    ],
)
def test_a_graph_in_a_file_holds_no_code(opcheck, step, words):
    case = {"op": "aten::neg", "args": {"x": X}, "graph": {"steps": [step], "outputs": ["y"]}}
    assert words in opcheck("run", opcheck.write([case]), "--device", "emu", code=2).err


@thorough
def test_the_manuals_graph_is_judged(opcheck):
    case = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "docs/compile.md").read_text(), re.DOTALL)[1])
    run_cases(opcheck, [case], code=0)
    run_cases(opcheck, [case], "--investigate", 0, env=compiler("atan"), code=1)


@thorough
def test_pytorchs_own_pooling_gradient_is_blamed_on_the_compiler(opcheck):
    run = run_cases(opcheck, [POOL], code=1)
    assert run.finding("compiler-wrong")["layer"] == "compiler"
    assert "eager: pass, aot_eager: pass" in run.out
    (script,) = reproducers(opcheck, run)
    assert "AssertionError" in run_script(script, env=compiler()).stderr


@thorough
def test_the_ladder_tells_tracing_and_the_kernel_beneath_from_inductor(opcheck):
    assert run_cases(opcheck, [atan()], env=compiler("tracing"), code=1).findings == ["tracing-wrong"]
    env = {**compiler(), **planted(kernels=["sort"])}
    run = run_cases(opcheck, [atan(op="sort")], "--investigate", 10, env=env, code=1)
    assert "eager: fail" in run.out
    assert "compiler" not in [finding["layer"] for finding in run.report["findings"]]


@thorough
def test_a_fault_of_dynamic_shapes_is_found(opcheck):
    run = run_cases(opcheck, [atan(compile=True)], env=compiler("dynamic"), code=1)
    (script,) = reproducers(opcheck, run)
    assert "dynamic=True" in script.read_text()
    assert [run_script(script, env=compiler(*faults)).returncode for faults in (["dynamic"], [])] == [1, 0]


@thorough
def test_compiling_is_no_hang(opcheck):
    run_cases(opcheck, [atan(grad=True)], "--timeout", 1, env=compiler("slow"), code=0)


@thorough
def test_the_flag_adds_static_dynamic_and_gradient_cases(opcheck):
    run = opcheck("softmax", "--quick", "--compile", "-d", "torch:cpu", "--python", python(), env=compiler(), code=0)
    forms = {
        e["id"].split("/")[-1] for e in run.report["cases"] if e["route"] == "torch-compile" and e["status"] == "pass"
    }
    assert forms == {"compiled-gradients", "compiled-dynamic"}


@pytest.mark.slow
def test_a_fault_in_a_lowering_is_narrowed_to_its_operator(opcheck):
    run = watch(opcheck, python(), PROGRAM, "twenty", env=compiler("atan"), code=1)
    (entry,) = run.wrong
    graph = entry["case"]["graph"]
    assert ([step["op"] for step in graph["steps"]], graph["of"]) == (["aten::atan.default"], 20)
    assert (entry["where"]["line"], run.findings) == (line_marked("atan"), ["compiler-wrong"])


@thorough
def test_a_fault_of_fusing_keeps_the_operators_that_it_needs(opcheck):
    run = watch(opcheck, python(), PROGRAM, "twenty", env=compiler("fused"), investigate=30, code=1)
    (script,) = reproducers(opcheck, run)
    assert re.findall(r"torch\.ops\.aten\.(\w+)", script.read_text()) == ["sub", "atan"]
    assert [run_script(script, env=compiler(*faults)).returncode for faults in (["fused"], [])] == [1, 0]


@thorough
def test_a_graph_that_is_wrong_only_as_a_whole_still_fails(opcheck):
    run = watch(opcheck, python(), PROGRAM, "twenty_of_any_size", env=compiler("dynamic"), code=1)
    assert ([entry["op"] for entry in run.wrong], run.findings) == (["graph::forward"], ["compiler-wrong"])


@thorough
def test_watch_finds_the_pooling_gradient_inside_a_model(opcheck):
    run = watch(opcheck, python(), PROGRAM, "pooling", investigate=30, code=1)
    assert [(e["op"], e["where"]["line"]) for e in run.wrong] == [("aten::avg_pool2d_backward", line_marked("pool"))]
    assert run.out == plain_output(opcheck, python(), PROGRAM, "pooling")
    (script,) = reproducers(opcheck, run)
    assert "AssertionError" in run_script(script, env=compiler()).stderr


@thorough
def test_healthy_graphs_pass_and_keep_their_bits(opcheck):
    command = [python(), PROGRAM, "twenty", "dropout", "only_random"]
    run = watch(opcheck, *command, code=0)
    assert run.out == plain_output(opcheck, *command)
    assert {entry["op"] for entry in graphs_of(run)} == {"graph::forward", "graph::backward"}
    assert run.report["watch"]["not_covered"] == []


def test_integers_writes_new_sizes_and_eager_back_ends_leave_no_gap(opcheck):
    run = watch(opcheck, python(), PROGRAM, "integers", "growing", "other_back_ends", code=0)
    assert [entry["id"].split("/")[-1] for entry in graphs_of(run)][1:] == ["21", "5000"]
    assert {"aten::tan", "aten::sinh", "aten::cosh"} <= {entry["op"] for entry in run.report["cases"]}
    assert (run.report["watch"]["not_covered"], [g for g in run.report["run"]["not_covered"] if "graph" in g]) == (
        [],
        [],
    )


def test_wrong_integers_and_a_wrong_write_fail(opcheck):
    run = watch(opcheck, python(), PROGRAM, "view_then_write", "copy_then_add", code=1)
    assert [entry["dtype"] for entry in run.wrong] == ["int64", "float32"]
    assert [step["op"] for step in run.wrong[1]["case"]["graph"]["steps"]].count("aten::copy_.default") == 2


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize("words", [[], ["wrong"]])
@pytest.mark.slow
def test_integers_and_a_write_are_judged_on_a_gpu_too(opcheck, words):
    command = [python(), PROGRAM.with_name("compiled_on_gpu.py"), *words]
    env = {"TORCHINDUCTOR_FORCE_DISABLE_CACHES": 1}
    run = opcheck("watch", "--investigate", 0, "--", *command, env=env, code=len(words))
    assert [entry["dtype"] for entry in run.wrong] == (["float32", "int64"] if words else [])
    assert (len(graphs_of(run)), run.report["watch"]["not_covered"]) == (2, [])


@pytest.mark.slow
def test_a_graph_that_only_writes_gets_a_reproducer_whose_eager_twin_passes(opcheck):
    (script,) = reproducers(opcheck, watch(opcheck, python(), PROGRAM, "copy_then_add", investigate=30, code=1))
    assert "AssertionError" in run_script(script, env=compiler()).stderr
    assert run_script(script, env={**compiler(), "TORCHDYNAMO_DISABLE": 1}).returncode == 0


@pytest.mark.slow
def test_a_dynamic_graph_that_is_wrong_only_at_a_later_size_fails(opcheck):
    run = watch(opcheck, python(), PROGRAM, "growing", env=compiler("long"), code=1)
    assert [entry["id"] for entry in run.wrong] == ["graph::forward/float32/5000"]


@pytest.mark.slow
def test_steps_without_a_reference_leave_no_gap_in_the_graph_and_hide_no_fault(opcheck):
    command = [python(), PROGRAM, "without_references"]
    run = watch(opcheck, *command, code=3)
    assert [gap["op"] for gap in run.report["watch"]["not_covered"]] == ["demo::squared"]
    assert run.out == plain_output(opcheck, *command)
    assert [entry["op"] for entry in watch(opcheck, *command, env=compiler("atan"), code=1).wrong] == ["aten::atan"]


@pytest.mark.slow
def test_an_output_that_cannot_be_judged_is_a_gap(opcheck):
    (gap,) = watch(opcheck, python(), PROGRAM, "branching", code=3).report["watch"]["not_covered"]
    assert (gap["op"], "an operator that holds a graph" in gap["reason"]) == ("graph::forward", True)


@pytest.mark.slow
def test_a_training_step_in_bfloat16_has_no_gap_and_a_gradient_that_is_5_percent_off_fails(opcheck):
    assert watch(opcheck, python(), PROGRAM, "transformer", code=0).report["watch"]["not_covered"] == []
    run = watch(opcheck, python(), PROGRAM, "transformer", env=compiler("gradients"), code=1)
    assert [entry["where"]["backward"] for entry in run.wrong] == [True]


@thorough
@pytest.mark.parametrize("work", ["inference", "training"])
def test_a_compiled_real_model_raises_no_false_alarm(opcheck, work):
    run = watch(
        opcheck, tool("models") / "bin/python", ROOT / "tests/models/models.py", "distilgpt2", work, "compiled", code=0
    )
    expected = {"graph::forward", "graph::backward"} if work == "training" else {"graph::forward"}
    assert {entry["op"] for entry in graphs_of(run)} == expected
    assert run.report["watch"]["not_covered"] == []
