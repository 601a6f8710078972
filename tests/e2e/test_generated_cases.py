"""Covering arrays, repeated rows, poisoned surroundings and programs for the compiler."""

import json
import re

import pytest
from conftest import compiler, python, reproducers, run_script

# Each is planted only where the device's calls are made.
FAULTS = """
import os, sys, torch
real, how = torch.nn.functional.linear, os.environ["HOW"]

def linear(input, weight, bias=None):
    result, rows = real(input, weight, bias), len(input)
    if how in ("up", "down", "nan") and rows > 1024 and result.numel():
        change = torch.zeros_like(result)
        change[rows // 2] = {"up": 99.0, "down": -99.0, "nan": float("nan")}[how]
        return result + change
    if how == "lost-rows" and rows > 1024:
        return torch.cat([real(input[:-7], weight, bias), real(input[-7:], weight.detach(), bias)])
    if how == "lost-block" and rows > 65536:
        parts = input[:9000], input[9000:17000], input[17000:]
        return torch.cat([real(part, own, bias) for part, own in zip(parts, (weight, weight.detach(), weight))])
    if how == "frozen" and weight.requires_grad and not input.requires_grad:
        result.register_hook(lambda gradient: gradient * 2)
    if how == "past-the-end" and input.untyped_storage().nbytes() > input.nbytes:
        return result + 0 * input.as_strided([1], [1], input.numel())
    return result

torch.nn.functional.linear = linear
"""


def on_cpu():
    return ["--device", "torch:cpu", "--python", python()]


def plant(opcheck, how):
    opcheck.write(FAULTS, "sitecustomize.py")
    return {"PYTHONPATH": opcheck.folder, "HOW": how}


def tensor(*shape):
    return {"dtype": "float32", "shape": shape, "fill": {"kind": "uniform", "low": -1, "high": 1}}


def repeated_cases(opcheck, rows=(1029,)):
    cases = json.loads(opcheck("list", "linear", "--device=torch:cpu", "--case=float32/3way-*", "--json", "-").out)[
        "cases"
    ]
    shapes = {
        c["id"]: c["args"]["input"]["shape"] for c in cases if c.get("grad") and "weight" not in c.get("frozen", [])
    }
    return [
        f"--case={name}" for name, shape in shapes.items() if len(shape) > 1 and shape[0] in rows and 0 not in shape
    ][:4]


@pytest.mark.parametrize(
    "how", ["", "up", "lost-rows", *(pytest.param(h, marks=pytest.mark.slow) for h in ("down", "nan"))]
)
def test_one_wrong_repetition_shows(opcheck, how):
    run = opcheck("linear", *repeated_cases(opcheck), *on_cpu(), "--investigate", 0, env=plant(opcheck, how))
    entries = run.report["cases"]
    assert {entry["status"] for entry in entries} == {"fail" if how else "pass"}
    assert any("compared on the device" in entry.get("reason", "") for entry in entries) == (not how)


def test_a_gpus_rounding_passes_where_few_draws_reach_a_gradient(opcheck, stand_in):
    ids = [
        "conv3d/float32/3way-1152",
        "cross_entropy/bfloat16/3way-387",
        "*attention/float32/3way-176",
        "*attention/float32/3way-1433",
    ]
    words = ["conv3d", "cross_entropy", "scaled_dot_product_attention", *(f"--case={name}" for name in ids)]
    run = opcheck(*words, "--device", "torch:cuda", "--python", python(), "--investigate", 0, code=0)
    assert run.report["summary"]["imprecise"] == len(ids)


@pytest.mark.parametrize(("error", "code"), [(0, 0), (0.05, 1)])
def test_no_mode_excuses_a_gradient_that_is_scaled_as_a_whole(opcheck, stand_in, error, code):
    words = ["cross_entropy", "--case=*/bfloat16/5x263-grad", "--device", "torch:cuda", "--python", python()]
    opcheck(*words, "--investigate", 0, env={"STAND_IN_WRONG": f"_log_softmax_backward_data:{error}"}, code=code)


@pytest.mark.slow
def test_the_quick_tier_finds_faults_in_the_calls_of_a_mixture_of_experts(opcheck, stand_in):
    words = ["matmul", "bincount", "--quick", "--case=*/grouped", "--case=*/histc", "--investigate", 0]
    words += ["--device", "torch:cuda", "--python", python()]
    opcheck(*words, code=0)
    run = opcheck(*words, env={"STAND_IN_WRONG": "_grouped_mm:0.05 histc:0.05"}, code=1)
    assert {entry["op"] for entry in run.wrong} == {"matmul", "bincount"}


def test_rows_that_a_weights_gradient_loses_show_in_float32(opcheck):
    cases = repeated_cases(opcheck, (65541, 65576))
    assert opcheck("linear", *cases, *on_cpu(), "--investigate", 0, env=plant(opcheck, "lost-block"), code=1).wrong


@pytest.mark.parametrize(("how", "symptom"), [("frozen", "wrong-values"), ("past-the-end", "nan")])
@pytest.mark.slow
def test_a_fault_of_the_context_is_found_and_reproduced(opcheck, how, symptom):
    case = {"op": "linear", "args": {"input": tensor(3, 5), "weight": tensor(4, 5)}, "grad": True, "frozen": ["input"]}
    run = opcheck("run", opcheck.write(case), *on_cpu(), env=plant(opcheck, how), code=1)
    assert [entry["symptom"] for entry in run.wrong] == [symptom]
    (script,) = reproducers(opcheck, run)
    assert "AssertionError" in run_script(script, env=plant(opcheck, how)).stderr
    assert run_script(script).returncode == 0


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"frozen": ["input"]}, "needs 'grad'"),
        ({"grad": True, "frozen": ["bias"]}, "'bias' is none of the operands"),
        ({"grad": True, "frozen": ["input", "weight"]}, "leaves no operand"),
    ],
)
def test_a_bad_list_of_frozen_operands_is_named(opcheck, keys, words):
    case = {"op": "linear", "args": {"input": tensor(3, 5), "weight": tensor(4, 5)}, **keys}
    assert words in opcheck("run", opcheck.write(case), "--device", "emu", code=2).err


def test_list_shows_what_a_tier_covers(opcheck):
    quick, standard = (opcheck("list", "layer_norm", "--coverage", *tier, code=0).out for tier in (["--quick"], []))
    assert "  frozen: no operand, the first, a later one\n" in standard
    assert re.search(r"\d{4,} triples of these levels are covered", standard)
    assert "pairs of these levels" in quick
    assert "triples" not in quick
    assert "goes with no" in opcheck("list", "add", "--coverage", "--dtype", "half", code=2).err


def test_a_baseline_loses_no_coverage_by_retired_cases_and_only_by_those(opcheck):
    old = opcheck("neg", "--case", "float32/7x131", "--case", "*/pair-1", *on_cpu(), code=0).report
    kept = [entry for entry in old["cases"] if "/pair-" not in entry["id"]]
    assert 0 < len(kept) < len(old["cases"])
    others = [{**kept[0], "id": "neg/float32/other"}]
    for case_set, now, code in ((2, kept, 0), (3, kept, 1), (2, others, 1)):
        before = opcheck.write({**old, "run": {**old["run"], "case_set": case_set}}, "old.json")
        opcheck("compare", before, opcheck.write({**old, "cases": now}, "new.json"), code=code)


def program(values):
    x = {"dtype": "float32", "shape": [2, 3], "data": values}
    steps = [
        {"op": "aten::select.int", "args": [{"operand": "x"}, 0, 1], "into": "row"},
        {"op": "aten::add_.Tensor", "args": [{"operand": "row"}, 1], "into": []},
    ]
    return {"op": "graph::program", "args": {"x": x}, "graph": {"steps": steps, "outputs": [], "exact": True}}


def test_a_program_is_judged_only_if_it_is_exact(opcheck):
    run = opcheck("run", opcheck.write([program([1, 2, 3, 4, 5, 6]), program([0.1] * 6)]), *on_cpu(), code=3)
    assert [entry["status"] for entry in run.report["cases"]] == ["pass", "skipped"]


@pytest.mark.slow
def test_a_real_fault_of_the_compiler_is_shrunk_to_a_short_reproducer(opcheck):
    words = ["--compile", "--case", "program/0-6", "--count", 1, "--investigate", "4m", *on_cpu()]
    run = opcheck("fuzz", *words, env=compiler(), code=1)
    assert set(run.findings) == {"compiler-wrong"}
    for script in reproducers(opcheck, run):
        assert len(script.read_text().splitlines()) < 20
        assert "AssertionError" in run_script(script, env=compiler()).stderr
