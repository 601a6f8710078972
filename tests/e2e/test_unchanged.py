"""`opcheck watch` leaves the program's results as they are, keeps out of its way, and still finds what is wrong."""

import json
import os
from pathlib import Path

from conftest import planted, python, run_script, tool

PROGRAMS = Path(__file__).parent / "programs"


def watch(opcheck, *words, device="torch:cpu", options=(), **more):
    return opcheck("watch", "--device", device, "--investigate", 0, *options, "--", *words, **more)


def test_tracing_transforms_autocast_and_freed_storage_give_the_same_results(opcheck):
    run = watch(opcheck, python(), PROGRAMS / "situations.py", code=3)
    plain = run_script(PROGRAMS / "situations.py")
    assert (plain.returncode, plain.stdout.count(" raises ")) == (0, 1), plain.stdout + plain.stderr
    assert run.out.splitlines() == plain.stdout.splitlines()
    assert "aten::zeros_like" in {entry["op"] for entry in run.report["cases"]}
    gaps = {gap["op"]: gap["reason"] for gap in run.report["watch"]["not_covered"]}
    assert gaps.keys() == {"situations::release"}


def test_what_needs_care_is_still_judged(opcheck):
    program = [python(), PROGRAMS / "delicate.py"]
    text = "import opcheck\nopcheck.reference('delicate::twice')(lambda x: 2 * x)"
    options = ["--references", opcheck.write(text, "given.py")]
    watch(opcheck, *program, options=options, code=0)
    run = watch(opcheck, *program, "wrong", options=options, code=1)
    assert {entry["op"] for entry in run.wrong} == {
        "aten::zeros_like",
        "aten::mul",
        "aten::linalg_pinv",
        "delicate::twice",
        "aten::sgn",
    }


# Where PyTorch differs under any dispatch mode, by the parts of programs/sweep.py. docs/watch.md lists the same.
WITHOUT_GRADIENT = "forward inference autocast autocast_inference"
UNDER_ANY_MODE = {
    "linalg.svdvals linalg.eigvalsh linalg.cond linalg.norm linalg.matrix_norm norm.nuc": WITHOUT_GRADIENT,
    "matmul __rmatmul__": WITHOUT_GRADIENT + " tangent",
    "masked_fill max.reduction_no_dim min.reduction_no_dim median nanmedian ormqr linalg.eig linalg.eigh": "gradient",
    "prod masked.prod": "gradient tangent",
    "nn.functional.batch_norm nn.functional.group_norm nn.functional.instance_norm nn.functional.layer_norm "
    "native_batch_norm _native_batch_norm_legit _batch_norm_with_update native_group_norm native_layer_norm": "tangent",
    "nn.functional.bilinear linalg.pinv linalg.pinv.hermitian": "autocast autocast_inference",
    "unsafe_split unsafe_chunk": "inference autocast_inference",
}


def test_opinfo_gives_the_same_bits_but_where_the_manual_says(opcheck):
    listed = {
        (name, part) for names, parts in UNDER_ANY_MODE.items() for name in names.split() for part in parts.split()
    }
    # The further ones have lazy conjugates, views and products inside, take numbers as tensors, or draw random ones.
    names = {name for name, _ in listed} | {"pinverse", "reshape", "einsum", "xlogy", "nn.functional.dropout"}
    words = ["14"] if os.environ.get("OPCHECK_TEST_THOROUGH") else ["2", *names]
    run = watch(opcheck, tool("models") / "bin/python", PROGRAMS / "sweep.py", *words)
    assert "program-failed" not in run.findings, run.err  # some of the samples show real faults of PyTorch's
    found = json.loads(run.out)
    assert names <= found["compared"].keys()
    assert run.report["watch"]["judged_calls"] > len(names)
    assert found["hook"] == {}
    differing = {tuple(key.split()) for key in found["any_mode"]}
    assert differing - listed == set()
    assert {("max.reduction_no_dim", "gradient"), ("linalg.svdvals", "forward")} <= differing


def test_a_gradient_is_placed_at_its_forward_call_whichever_thread_numbered_its_node(opcheck):
    program = PROGRAMS / "checkpoints.py"
    run = watch(opcheck, python(), program, env=planted(kernels=["gelu-gradient"]), code=1)
    lines = {line.rpartition("# ")[2]: n for n, line in enumerate(program.read_text().splitlines(), 1)}
    modules = [(1, "first", "first"), (2, "inner", "inner.act"), (4, "last", "last")]
    expected = {n * width: (lines[mark], module) for width in (3, 5, 7, 9, 11) for n, mark, module in modules}
    found = {
        int(entry["id"].rpartition("+")[2]): (entry["where"].get("line"), entry["where"].get("module"))
        for entry in run.wrong
    }
    assert found == expected


def test_the_hook_rests_in_workers_and_until_a_watched_device_starts(opcheck):
    run = watch(opcheck, python(), PROGRAMS / "resting.py", "without-monitoring", device="torch:cuda", code=3)
    assert run.out == "[True] [True, True]\nTrue\nFalse False\n"
    assert run.report["watch"]["rested_seconds"] == 0


def test_a_rest_in_unwatched_calls_misses_no_watched_call_after_them(opcheck):
    run = watch(opcheck, python(), PROGRAMS / "resting.py", "cpu-is-watched", env=planted(kernels=["gelu"]), code=1)
    assert run.out == "True\nTrue\n"
    assert [entry["id"].rpartition("/")[2] for entry in run.wrong] == ["3", "5", "7", "9"]
    assert run.report["watch"]["rested_seconds"] > 0
