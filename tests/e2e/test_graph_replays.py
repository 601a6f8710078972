"""A replay of a CUDA graph is held against an eager run of its code, on the stand-in GPU."""

from pathlib import Path

import pytest
from conftest import python
from test_watch import plain_output, snippet, watch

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


MODULE = """
class Masked(torch.nn.Module):
    factor = 1.0
    def forward(self, x): return (x * self.factor).masked_fill(x < 0.3, -1e9)
model = torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.Linear(32, 32), Masked())
{before}
graphed = torch.cuda.make_graphed_callables(model, (torch.randn(16, 32),))
{after}
graphed(torch.randn(16, 32)).sum().backward()
"""


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("", "", 0),
        ("", "Masked.factor = 1.1", 1),
        pytest.param("model[1].register_forward_hook(lambda *_: print('hook'))", "", 3, marks=slow),
        pytest.param("", "model[1].bias.register_hook(lambda _: print('hook'))", 3, marks=slow),
    ],
)
def test_writes_to_arguments_masks_and_hooks(opcheck, before, after, code):
    program = snippet(opcheck, MODULE.format(before=before, after=after))
    assert watch(opcheck, *program, code=code).out == plain_output(*program)


def test_a_replay_of_unknown_code_is_listed(opcheck):
    (gap,) = watch(opcheck, python(), PROGRAM, "raw", code=3).report["watch"]["not_covered"]
    assert (gap["op"], gap["calls"]) == ("graph::replay", 5)
