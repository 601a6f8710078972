"""Calls that need a record, or a dtype outside the catalogue, are judged: healthy ones pass and planted faults fail."""

import struct
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, python, tool

PROGRAMS = Path(__file__).parent / "programs"
UNSIGNED = {"uint16": "H", "uint32": "I", "uint64": "Q"}


def watch(opcheck, program, wrong="", code=0):
    words = ["--investigate", 0, "--", python(), PROGRAMS / program]
    return opcheck("watch", *words, env={"STAND_IN_WRONG": wrong}, code=code)


def names(entries):
    return {entry["op"].split("::")[1] for entry in entries}


@pytest.mark.usefixtures("stand_in")
@pytest.mark.slow
def test_experts_packed_attention_and_scaled_results_are_judged(opcheck):
    assert watch(opcheck, "newer_kernels.py").report["watch"]["not_covered"] == []
    faults = "_grouped_mm:0.05 _flash_attention_forward:0.05 _flash_attention_backward:0.05 histc:-0.1"
    run = watch(opcheck, "newer_kernels.py", f"{faults} _scaled_mm:0.3 exponential_:0.3", code=1)
    due = {"_grouped_mm", "_varlen_attn", "_varlen_attn_backward", "histc", "_scaled_mm", "exponential_"}
    assert names(run.wrong) == due


@pytest.mark.usefixtures("stand_in")
def test_calls_on_unsigned_dtypes_are_judged(opcheck):
    assert watch(opcheck, "unsigned.py").report["watch"]["not_covered"] == []
    run = watch(opcheck, "unsigned.py", "sin:0.01 lgamma:0.01 cat:-0.01 ne.Scalar:-1", code=1)
    due = {(f"aten::{op}", dtype) for op in ("sin", "lgamma", "cat", "ne") for dtype in UNSIGNED}
    assert {(entry["op"], entry["dtype"]) for entry in run.wrong} >= due


def npy_of(code, values):
    header = str({"descr": f"<u{struct.calcsize(code)}", "fortran_order": False, "shape": (len(values),)}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack(f"<H{len(header)}s{len(values)}{code}", len(header), header, *values)


@pytest.mark.usefixtures("stand_in")
def test_case_files_take_unsigned_values_past_the_signed_range(opcheck):
    cases = []
    for dtype, code in UNSIGNED.items():
        most = 256 ** struct.calcsize(code) - 1
        values = [3, most // 2 + 6, most - 1, most]
        written, stored = (
            {"dtype": dtype, "data": values},
            {"file": opcheck.write(npy_of(code, values), f"{dtype}.npy").name},
        )
        for op, args, output in (
            ("aten::lgamma", {"self": stored}, None),
            ("aten::cat", {"tensors": [stored]}, written),
            ("aten::cat", {"tensors": [written]}, written),
            ("aten::eq.Scalar", {"self": stored, "other": most}, {"dtype": "bool", "data": [False] * 3 + [True]}),
            ("aten::_to_copy", {"self": written, "dtype": "float64"}, {"dtype": "float64", "data": values}),
        ):
            cases.append({"id": f"case-{len(cases)}", "op": op, "args": args})
            cases[-1].update({"expect": {"outputs": [output]}} if output else {})
    path = opcheck.write({"format": "opcheck-cases/1", "cases": cases})
    words = ["run", path, "--device", "torch:cuda:0", "--python", python(), "--investigate", 0]
    assert [entry["status"] for entry in opcheck(*words, code=0).report["cases"]] == ["pass"] * len(cases)
    run = opcheck(*words, env={"STAND_IN_WRONG": "lgamma:0.01 cat:-0.01 eq.Scalar:-1"}, code=1)
    assert [entry["id"] for entry in run.wrong] == [case["id"] for case in cases if case["op"] != "aten::_to_copy"]
    assert str(2**64 - 1) in run.path.read_text()


@pytest.mark.parametrize("work", ["inference", "training"])
@pytest.mark.parametrize("model", ["experts", "unet"])
@pytest.mark.slow
def test_every_call_of_a_small_model_is_covered(opcheck, model, work):
    command = [tool("models") / "bin/python", ROOT / "tests/models/models.py", model, work]
    run = opcheck("watch", "--device", "torch:cpu", "--", *command, code=0)
    assert run.out == subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert run.report["watch"]["not_covered"] == []


@pytest.mark.usefixtures("stand_in")
def test_a_nan_in_the_rows_that_a_grouped_product_leaves_unwritten_is_nobodys(opcheck):
    program = (
        "import torch\ntorch.set_default_device('cuda')\n"
        "a, b = (torch.randn(s, dtype=torch.bfloat16, requires_grad=True) for s in ((48, 32), (2, 32, 16)))\n"
        "ends = torch.tensor([16, 32], dtype=torch.int32)\n"
        "torch.set_deterministic_debug_mode(1)  # new memory then holds NaN\n"
        "routed = torch._grouped_mm(a, b, ends)\ntorch.set_deterministic_debug_mode(0)\n"
        "routed.backward(torch.ones_like(routed))\n"
    )
    nan = watch(opcheck, opcheck.write(program, "experts.py")).report["watch"]["first_nan"]
    assert (nan["op"], nan["seen_as"]) == ("aten::_grouped_mm", "data")
