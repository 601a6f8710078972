"""`opcheck watch` on several ranks: healthy collectives pass, and a wrong one is named with its rank."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import python

PROGRAMS = Path(__file__).parent / "programs"
FORMS = """
    allreduce_ allreduce_coalesced_ reduce_ broadcast_ allgather_ _allgather_base_ allgather_coalesced_
    allgather_into_tensor_coalesced_ gather_ scatter_ reduce_scatter_ _reduce_scatter_base_
    reduce_scatter_tensor_coalesced_ alltoall_ alltoall_base_ recv_ send
"""
LEFT_OUT = "c10d::allreduce_/float32/41"


def watch(opcheck, program, *words, code):
    devices = [] if "cuda" in words else ["--device", "torch:cpu"]
    command = [python(), PROGRAMS / program, *words]
    run = opcheck("watch", *devices, "--", *command, env={"OMP_NUM_THREADS": 1}, code=code)
    assert run.report["watch"]["not_covered"] == []
    return run


def plain_lines(opcheck, program):
    env = {**opcheck.env, "OMP_NUM_THREADS": "1"}
    done = subprocess.run([python(), PROGRAMS / program], cwd=opcheck.folder, env=env, capture_output=True, check=True)
    return sorted(done.stdout.decode().splitlines())


def collectives_in(entries):
    return {entry["op"][len("c10d::") :] for entry in entries if entry["op"].startswith("c10d::")}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.slow)])
def test_every_form_passes_when_healthy_and_names_the_rank_when_wrong(opcheck, request, device):
    if device == "cuda":
        request.getfixturevalue("stand_in")
    healthy = watch(opcheck, "collectives.py", device, code=0)
    assert collectives_in(healthy.report["cases"]) == set(FORMS.split())

    run = watch(opcheck, "collectives.py", device, "wrong", code=1)
    assert set(run.findings) == {"collective-wrong"}
    assert collectives_in(run.wrong) == set(FORMS.split()) - {"send"}
    wrong = {entry["id"]: entry for entry in run.wrong}
    passed = {entry["id"] for entry in healthy.report["cases"]}
    # Of the others, the shapes differ by rank.
    alike = {name for name in passed if re.match(r"c10d::(allreduce|allgather|broadcast|_|reduce_)", name)}
    assert {f"{name}/rank1" for name in alike} <= set(wrong)
    assert {name for name, entry in wrong.items() if entry["where"]["rank"] != 1} == {
        f"{LEFT_OUT}/rank{rank}" for rank in (0, 2)
    }
    assert "without rank 2's input" in wrong[f"{LEFT_OUT}/rank0"]["reason"]
    for large in ("allreduce_/float32", "allreduce_/int32", "broadcast_/float32"):
        assert "in 1 of 1563 blocks" in wrong[f"c10d::{large}/400001/rank1"]["reason"]
    assert "what rank 2 sent" in wrong["c10d::broadcast_/float32/5/rank1"]["reason"]
    assert all(entry["where"]["file"].endswith("collectives.py") for entry in run.wrong)
    assert not [entry for entry in run.wrong if re.search(r"\d\.\d", entry["reason"]) or "mismatches" in entry]
    assert "rank 1 alone, of 3 ranks" in " ".join(run.err.split())


@pytest.mark.slow
def test_ddp_and_fsdp_pass_and_give_the_same_bits(opcheck):
    run = watch(opcheck, "parallel.py", code=0)
    assert sorted(run.out.splitlines()) == plain_lines(opcheck, "parallel.py")
    expected = {"allreduce_", "broadcast_", "allgather_", "_allgather_base_", "_reduce_scatter_base_"}
    assert collectives_in(run.report["cases"]) == expected


def test_wrong_gradients_under_ddp_and_fsdp_name_their_rank(opcheck):
    run = watch(opcheck, "parallel.py", "wrong", code=1)
    assert {(entry["op"], entry["dtype"], entry["where"]["rank"]) for entry in run.wrong} == {
        ("c10d::allreduce_", "float32", 1),
        ("c10d::allreduce_", "float16", 1),
        ("c10d::_reduce_scatter_base_", "float32", 1),
    }


@pytest.mark.slow
def test_every_form_gives_the_same_bits(opcheck):
    run = watch(opcheck, "collectives.py", code=0)
    assert sorted(run.out.splitlines()) == plain_lines(opcheck, "collectives.py")
