"""A replay of a CUDA graph is held against an eager run of its code, on the stand-in GPU."""

from pathlib import Path

import pytest
from conftest import python
from test_watch import plain_output, watch

PROGRAM = Path(__file__).parent / "programs/replays.py"
slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("stand_in")


@pytest.mark.parametrize("way", ["module", "engine", pytest.param("function", marks=slow)])
def test_healthy_replays_pass_and_the_eager_runs_leave_no_trace(opcheck, way):
    run = watch(opcheck, python(), PROGRAM, way, code=0)
    assert run.out == plain_output(python(), PROGRAM, way)
    assert "graph::replay" in {entry["op"] for entry in run.report["cases"]}


@pytest.mark.parametrize(
    "words",
    ["function pointer", "module scalar", "engine argument", pytest.param("engine pointer", marks=slow)],
)
def test_a_stale_pointer_or_a_baked_in_number_is_the_graphs_fault(opcheck, words):
    run = watch(opcheck, python(), PROGRAM, *words.split(), code=1)
    assert ({entry["op"] for entry in run.wrong}, run.findings[0]) == ({"graph::replay"}, "graph-replay-wrong")


def test_a_replay_of_unknown_code_is_listed(opcheck):
    (gap,) = watch(opcheck, python(), PROGRAM, "raw", code=3).report["watch"]["not_covered"]
    assert (gap["op"], gap["calls"]) == ("graph::replay", 5)
