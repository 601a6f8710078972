"""The built-in cases that only PyTorch runs: gradients, written forms, mixed precision, further families, OpInfo."""

import itertools
import json
import math
import os
import re

import pytest
from conftest import planted, python, reproducers, run_script, tool

thorough = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="scripts/release-check runs it")
pytestmark = pytest.mark.usefixtures("stand_in")


def on_gpu():
    return ["--device", "torch:cuda", "--python", python()]


def on_cpu():
    return ["--device", "torch:cpu", "--python", python()]


def test_every_operator_runs_through_pytorch_and_only_known_faults_fail(opcheck):
    run = opcheck("smoke", *on_cpu(), "--investigate", "0", "--known", "builtin", code=0)
    operators = set(re.findall(r"^  (\w+)\(", opcheck("list", code=0).out, re.MULTILINE))
    passed = [entry for entry in run.report["cases"] if entry["status"] == "pass"]
    assert len(operators) > 170
    assert {entry["op"] for entry in passed} == operators
    derived = {entry["op"] for entry in passed if entry["id"].endswith("-grad") and entry["oracle"] == "derived"}
    assert derived >= {
        "conv2d",
        "scaled_dot_product_attention",
        "layer_norm",
        "max_pool2d",
        "embedding",
        "cross_entropy",
    }


@pytest.mark.slow
def test_faults_in_gradients_written_forms_and_families_are_newly_checked_against_an_older_release(opcheck):
    ops = ["gelu", "silu", "adamw", "linalg_qr", "--quick", *on_gpu()]
    faults = {**planted(kernels=["gelu-gradient", "in-place", "factor"]), "STAND_IN_WRONG": "_fused_adamw_:1"}
    run = opcheck(*ops, env=faults, code=1)
    assert {entry["op"] for entry in run.wrong} == {"gelu", "silu", "adamw", "linalg_qr"}
    for script in reproducers(opcheck, run):
        assert run_script(script, env=faults).returncode == 1, script
        if "qr" in script.name:
            assert run_script(script).returncode == 0

    # The same release would have had these cases, so a baseline without them excuses nothing.
    older = {**run.report, "cases": [e for e in run.report["cases"] if e["status"] == "pass"], "findings": []}
    assert "newly failing" in opcheck("compare", opcheck.write(older), run.path, code=1).out
    older["run"] = {key: value for key, value in older["run"].items() if key != "case_set"}
    assert "newly checked" in opcheck("compare", opcheck.write(older), run.path, code=0).out


@pytest.mark.slow
def test_the_entries_on_pytorchs_cpu_are_the_same_when_its_second_process_does_not_start(opcheck):
    words = ["gelu", "silu", "neg", "--case", "*-grad*", *on_cpu(), "--investigate", 0, "--jobs", 2]
    faults = planted(kernels=["gelu-gradient"])
    both = opcheck(*words, env=faults, code=1)
    alone = opcheck(*words, env={**faults, "PLANT_STARTS": opcheck.folder / "starts"}, code=1)
    assert alone.report["cases"] == both.report["cases"]
    assert re.search("went on without one of its processes: .*only the first process starts", alone.err)
    assert "went on" not in both.err


def test_a_second_process_that_dies_for_good_fails_the_run_and_leaves_the_other_cases_to_the_first(opcheck):
    words = ["gelu", "silu", "neg", "--case", "*-grad*", *on_cpu(), "--investigate", 0, "--jobs", 2]
    dying = {**planted(), "PLANT_STARTS": opcheck.folder / "starts", "PLANT_SECOND": "gelu-exits"}
    statuses = [entry["status"] for entry in opcheck(*words, env=dying, code=1).report["cases"]]
    assert statuses.count("crash") == 1
    assert statuses.count("skipped") <= 16 < statuses.count("pass")  # those that had been sent ahead to it


def test_no_setting_is_the_cure_of_a_failure_that_does_not_come_back(opcheck):
    run = opcheck("gelu", "--case", "gelu/float32/7x131", *on_cpu(), env=planted(kernels=["gelu-once"]), code=1)
    assert set(run.findings) == {"pytorch-fault"}
    assert "failed again in 0 of" in run.out


def test_one_lost_term_of_a_long_gradient_shows(opcheck):
    words = ["embedding", "--case", "*/4097x5*-grad", *on_gpu(), "--investigate", "0"]
    run = opcheck(*words, env=planted(kernels=["lost-term"]), code=1)
    assert "float32" in {entry["dtype"] for entry in run.wrong}


def test_a_written_operand_whose_elements_share_memory_is_not_pytorchs_fault(opcheck):
    shared = {"dtype": "float32", "shape": [3], "strides": [0], "data": [1, 1, 1]}
    norm = {
        "input": [[1.0, 2.0, 3.0], [4.0, 6.0, 9.0]],
        "running_mean": shared,
        "running_var": shared,
        "training": True,
    }
    cases = [{"op": "batch_norm", "args": norm}, {"op": "add_", "args": {"input": shared, "other": [1.0, 2.0, 3.0]}}]
    entries = opcheck("run", opcheck.write(cases), *on_gpu(), code=1).report["cases"]
    assert [(e["status"], e.get("symptom")) for e in entries] == [("pass", None), ("fail", "file-disagrees")]


def test_other_devices_say_that_only_pytorch_has_an_operator(opcheck):
    assert "only PyTorch has 'lstm'" in opcheck("lstm", "--device", "emu", code=2).err


def traits_of(case):
    """Read from the case file alone, and so apart from the code that chose the cases."""
    args = case["args"]
    query, key = args["query"], args["key"]
    yield "keys", max(n for n in (0, 256, 1024) if key["shape"][-2] > n) if key["shape"][-2] else None
    yield "depth", max((n for n in (0, 64, 256) if query["shape"][-1] > n), default=None)
    yield "remainder", query["shape"][-1] % 8 > 0
    yield "option", "scale" if args.get("scale") else None
    yield "mask", "causal" if args.get("is_causal") else args.get("attn_mask") and args["attn_mask"]["dtype"] == "bool"
    yield "form", "grad" if case.get("grad") else None
    for name in ("query", "key", "value"):
        shape, strides = args[name]["shape"], args[name].get("strides")
        dense = strides in (None, [math.prod(shape[i + 1 :]) for i in range(len(shape))])
        offset = "offset" if args[name].get("offset") else None
        yield name, offset if dense else "expanded" if 0 in strides else "stepped" if strides[-1] == 2 else "other"


def test_nearly_every_triple_of_traits_has_a_case(opcheck):
    """Its largest sizes do not all meet."""
    listed = opcheck("list", "sdpa", "--device", "torch:cpu", "--case", "*/3way-*", "--json", "-")
    cases = [{trait for trait in traits_of(c) if trait[1] is not None} for c in json.loads(listed.out)["cases"]]
    traits = sorted(set().union(*cases) - {("keys", 0), ("depth", 0), ("mask", False)}, key=str)
    assert len(traits) == 22

    def due(strength):
        return [set(some) for some in itertools.combinations(traits, strength) if len(dict(some)) == strength]

    def missing(strength):
        return [some for some in due(strength) if not any(some <= case for case in cases)]

    assert missing(2) == [{("depth", 256), ("keys", 1024)}]  # beyond the size limit
    assert len(missing(3)) <= 0.03 * len(due(3))


@pytest.mark.slow
def test_opinfo_finds_a_wrong_gradient_and_names_what_it_lacks(opcheck):
    assert "'expecttest'" in opcheck("suite", "--opinfo", *on_cpu(), code=2).err
    assert "torch: device" in opcheck("suite", "--opinfo", "--device", "emu", code=2).err
    words = ["--opinfo", "--quick", "--device", "torch:cuda", "--python", tool("models"), "--investigate", "0"]
    run = opcheck("gelu", "linalg.cross", *words, env=planted(kernels=["gelu-gradient"]), code=1)
    assert {entry["op"] for entry in run.wrong} == {"aten::gelu"}
    assert any(e["id"].startswith("opinfo/linalg.cross/") and e["status"] == "pass" for e in run.report["cases"])


@thorough
@pytest.mark.parametrize(
    ("report", "op"),
    [
        ("flash-attention#355", "sdpa"),
        ("TransformerEngine#623", "cross_entropy"),
        ("candle#3735", "conv1d"),
        ("pytorch#62645", "sort"),
        ("pytorch#60492", "searchsorted"),
        ("pytorch#12230", "masked_fill"),
        ("pytorch#93248", "index_put"),
        ("pytorch#156513", "batch_norm"),
        ("pytorch#61962", "batch_norm"),
        ("pytorch#140913", "group_norm"),
        ("attorch#18", "layer_norm"),
        ("pytorch#192016", "layer_norm"),
        ("two-traits", "sdpa"),
    ],
)
def test_faults_after_public_reports_are_found(opcheck, report, op):
    words = [*on_cpu(), "--investigate", "0"]
    faulty = opcheck(op, "--case", "*grad*", "--case", "*way-*", *words, env=planted(kernels=[report]), code=1)
    wrong = [entry["id"] for entry in faulty.wrong if entry["symptom"] != "valid-input-refused"][:40]
    healthy = opcheck(op, *(f"--case={name}" for name in wrong), *words)
    assert wrong
    assert len(healthy.wrong) < len(wrong)
