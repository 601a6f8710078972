"""`watch --record`, `watch --against` and `compare` on two traces."""

import contextlib
import json
import os
import sqlite3
import struct
import zlib
from pathlib import Path

import pytest
from conftest import ROOT, python, tool
from test_watch import ON_CPU, QUICK, plain_output, snippet, watch

PROGRAM = Path(__file__).parent / "programs/traced.py"
MODELS = ["transformer", "resnet", "experts"]
slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("stand_in")


def command(words, launcher=()):
    return [python(), *launcher, PROGRAM, *words.split()]


def record(opcheck, words, name="good.trace", launcher=(), code=3):
    """No device is watched, so no call is judged."""
    watch(opcheck, *command(words, launcher), options=["--device", "torch:cuda:1", "--record", name], code=code)
    return opcheck.folder / name


def compare(opcheck, *traces, code):
    run = opcheck("compare", *traces, "--json", "-")
    assert run.code == code, run.out + run.err
    return json.loads(run.out) if code != 2 else run.err


def place(found):
    return tuple(found["divergence"][key] for key in ("module", "step", "phase", "cause"))


def against(opcheck, words, code, options=QUICK, launcher=()):
    return watch(opcheck, *command(words, launcher), options=[*ON_CPU, *options, "--against", "good.trace"], code=code)


def test_a_run_is_left_alone_and_agrees_with_its_own_trace(opcheck):
    words = "transformer --dropout 0.1"
    options = [*ON_CPU, *QUICK, "--record", "good.trace"]
    assert watch(opcheck, *command(words), options=options, code=0).out == plain_output(*command(words))
    assert (opcheck.folder / "good.trace").stat().st_mode & 0o077 == 0
    run = against(opcheck, words + " --extra --dropout 0", 1)
    assert run.report["divergence"]["cause"] in ("random", "program")
    report = against(opcheck, words, 0).report
    assert (report["divergence"], report["watch"]["against"]["headline"]) == (None, "the runs agree to rounding")


@pytest.mark.parametrize("model", [MODELS[0], *(pytest.param(model, marks=slow) for model in MODELS[1:])])
@pytest.mark.parametrize(
    "other",
    [
        "--math --threads 2 --dtype bfloat16",
        pytest.param("--device cuda --extra", marks=slow),
        *(pytest.param(other, marks=slow) for other in ("--threads 2", "--math", "--autocast", "--compile aot_eager")),
    ],
)
def test_other_set_ups_agree(opcheck, model, other):
    if model == "resnet" and "--extra" in other:
        other = "--device cuda"  # a further call moves its running statistics
    traces = [record(opcheck, f"{model} --steps 20 {words}", name) for words, name in (("", "a"), (other, "b"))]
    assert compare(opcheck, *traces, code=0)["divergence"] is None


@pytest.mark.parametrize(
    ("both", "fault", "due"),
    [
        ("", "row", ("layers.1.out", 1, "forward", "operator")),
        pytest.param("", "gradient", ("layers.1.out", 1, "backward", "operator"), marks=slow),
        ("", "epsilon", ("layers.1.second", 1, "forward", "program")),
        pytest.param("--opaque", "opaque", ("layers.1.out.1", 1, "forward", "unknown"), marks=slow),
        pytest.param("", "transposed", ("layers.1.out", 1, "forward", "parameters"), marks=slow),
        pytest.param("", "shuffled", ("Transformer", 1, "forward", "inputs"), marks=slow),
        pytest.param("", "nan", ("layers.1.out", 1, "forward", "operator"), marks=slow),
        pytest.param("--steps 20", "scale --start 15", ("layers.1.out", 15, "forward", "operator"), marks=slow),
        pytest.param("--dropout 0.1", "none --stream 1", ("layers.0.mlp.3", 1, "forward", "random"), marks=slow),
    ],
)
def test_a_fault_is_placed_with_its_cause_although_the_set_ups_differ(opcheck, both, fault, due):
    record(opcheck, f"transformer {both} --math")
    run = against(opcheck, f"transformer {both} --threads 2 --fault {fault}", 1)
    assert (place(run.report), run.report["divergence"]["file"].endswith("traced.py")) == (due, True)
    assert run.err.count(f"FAIL the runs part at step {due[1]}") == 1
    assert "set-up: threads: 1 -> 2" in run.err and "runs-part" in run.findings


@slow
def test_one_rank_of_two_is_named(opcheck):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    record(opcheck, "transformer --ddp", launcher=launcher)
    against(opcheck, "transformer --ddp", 0, launcher=launcher)
    run = against(opcheck, "transformer --ddp --fault row --start 2", 1, launcher=launcher)
    assert (place(run.report), run.report["divergence"]["rank"]) == (("layers.1.out", 2, "forward", "operator"), 1)
    assert "processes" in compare(opcheck, "good.trace", record(opcheck, "transformer", "one"), code=3)["headline"]


@slow
def test_a_program_without_modules_is_recorded_by_its_calls(opcheck):
    watch(opcheck, *command("calls"), options=[*ON_CPU, *QUICK, "--record", "good.trace"], code=0)
    against(opcheck, "calls", 0)
    assert place(against(opcheck, "calls --fault row", 1).report) == ("aten::mm", 1, "forward", "operator")


@pytest.mark.parametrize(
    "text",
    [
        "layer = torch.nn.Linear(2, 2)\nfor i in range(33): layer(torch.ones(2))",
        pytest.param("x = torch.ones(2)\nfor i in range(2001): x + i", marks=slow),
        pytest.param(
            "layer = torch.nn.Linear(2, 2)\nsgd = torch.optim.SGD(layer.parameters())\n"
            "for i in range(33): layer(torch.ones(2)).sum().backward(), sgd.step()",
            marks=slow,
        ),
    ],
)
def test_the_verdict_says_that_some_of_a_run_was_not_recorded(opcheck, text):
    watch(opcheck, *snippet(opcheck, text, "cpu"), options=[*ON_CPU, *QUICK, "--record", "a"], code=0)
    assert "in the parts that both traces have" in compare(opcheck, "a", "a", code=0)["headline"]


ONE_MODULE = """
import sys
class One(torch.nn.Module):
    def forward(self, x): return (x @ x).float() * float(sys.argv[1])
torch.manual_seed(0)
with torch.autocast("cpu", enabled=len(sys.argv) > 2):
    One()(torch.rand(8, 8) + 1)
"""


@pytest.mark.parametrize(("words", "code"), [("2e6", 1), ("1e6 autocast", 0)])
def test_large_values_are_compared_and_autocast_counts_where_no_tensor_shows_it(opcheck, words, code):
    for name, own in (("a", ["1e6"]), ("b", words.split())):
        options = ["--device", "torch:cuda:1", "--record", name]
        watch(opcheck, *snippet(opcheck, ONE_MODULE, "cpu"), *own, options=options, code=3)
    compare(opcheck, "a", "b", code=code)


HABITS = """
import copy, sys
from torch import nn
from torch.utils.checkpoint import checkpoint
words = sys.argv[1:]
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.inner = nn.Linear(16, 16), nn.BatchNorm1d(16), nn.Linear(16, 16)
    def forward(self, x):
        x = self.norm(self.first(x))
        x = x + (checkpoint(self.inner, x, use_reentrant=True) if "reentrant" in words else self.inner(x))
        return x[:, :5] if "narrow" in words else x
torch.manual_seed(0)
net, teacher = Net(), nn.Linear(16, 16)
teacher.weight.data[3] *= -1 if "teacher" in words else 1
average, scaler = copy.deepcopy(net).eval(), torch.amp.GradScaler("cpu")
optimizer = torch.optim.Adam(net.parameters(), 3e-3 if "rate" in words else 1e-3)
for step, x in enumerate(torch.randn(6, 32, 16)):
    with torch.no_grad():
        for own, other in zip(average.parameters(), net.parameters()):
            own.lerp_(other, 0.1)
        net.norm.running_var *= 100 if "buffer" in words and step == 3 else 1
        average(x), step > 1 and teacher(x)
        for i in range(6 * ("looks" in words)):
            net.eval()(x + i + 1)
    with torch.autocast("cpu", enabled="half" in words):
        loss = net.train()(x).float().square().mean()
    if "overflow" in words and step == 3:
        net.first.weight.register_hook(lambda gradient: gradient * torch.nan)
        net.inner.register_full_backward_pre_hook(lambda _, gradients: (gradients[0] * torch.nan,))
    optimizer.zero_grad(), scaler.scale(loss).backward(), scaler.step(optimizer), scaler.update()
torch.__future__.set_swap_module_params_on_conversion(True)
del loss
net.double()
"""


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("half reentrant looks", 0),
        ("overflow", 3),
        ("half rate", "program"),
        *(
            pytest.param(*row, marks=slow)
            for row in [("narrow", "unknown"), ("teacher", "parameters"), ("buffer", "parameters")]
        ),
    ],
)
def test_what_training_loops_do(opcheck, words, due):
    for name, own in (("a", []), ("b", words.split())):
        options = ["--device", "torch:cuda:1", "--record", name]
        watch(opcheck, *snippet(opcheck, HABITS, "cpu"), *own, options=options, code=3)
    found = compare(opcheck, "a", "b", code=1 if isinstance(due, str) else due)["divergence"]
    assert (found and found["cause"]) == (due if isinstance(due, str) else None)


TWO_OF_A_CLASS = """
import copy, sys
words = sys.argv[1:]
torch.manual_seed(0)
student, teacher = (torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Tanh()) for _ in range(2))
teacher = (copy.deepcopy(student) if "copy" in words else teacher).requires_grad_(False)
teacher[0].weight[3] *= -1 if "damaged" in words else 1
if "exchanged" in words:
    student[0].weight.data, teacher[0].weight.data = teacher[0].weight.data, student[0].weight.data
    student[0].bias.data, teacher[0].bias.data = teacher[0].bias.data, student[0].bias.data
optimizer = torch.optim.SGD(student.parameters(), 0.1)
for x in torch.randn(3, 32, 16):
    views = {student: -x if "other-data" in words else x, teacher: x.flip(0) if "views" in words else x}
    views = dict(zip(views, list(views.values())[:: -1 if "crossed" in words else 1]))
    got = {model: model(views[model]) for model in [student, teacher][:: -1 if "swapped" in words else 1]}
    optimizer.zero_grad(), (got[student] - 2 * got[teacher]).square().mean().backward(), optimizer.step()
"""


@pytest.mark.parametrize(
    ("both", "words", "code"),
    [
        ("copy", "swapped", 3),
        ("", "copy", 1),
        pytest.param("views", "crossed", 1, marks=slow),
        *(pytest.param("copy views", *row, marks=slow) for row in [("swapped", 3), ("other-data", 1)]),
        *(pytest.param("", *row, marks=slow) for row in [("swapped", 3), ("damaged", 1), ("exchanged", 3), ("", 0)]),
    ],
)
def test_models_that_have_changed_places_neither_pass_nor_are_blamed(opcheck, both, words, code):
    program = [*snippet(opcheck, TWO_OF_A_CLASS, "cpu"), *both.split()]
    watch(opcheck, *program, options=["--device", "torch:cuda:1", "--record", "good.trace"], code=3)
    watch(opcheck, *program, *words.split(), options=["--device", "torch:cuda:1", "--record", "new"], code=3)
    assert ("another order" in compare(opcheck, "good.trace", "new", code=code)["headline"]) == (code == 3)


@pytest.mark.parametrize(("words", "code"), [([], 0), pytest.param(["changed"], 1, marks=slow)])
def test_a_trace_of_version_0_3_0_stays_comparable(opcheck, words, code):
    stored = ROOT / "tests/formats/0.3.0"
    options = [*ON_CPU, *QUICK, "--against", stored / "train.trace"]
    watch(opcheck, python(), stored / "train.py", *words, options=options, code=code)


def test_runs_that_cannot_be_aligned_or_were_not_recorded_do_not_pass(opcheck):
    before = record(opcheck, "transformer --steps 0").read_bytes()
    run = against(opcheck, "resnet --steps 0", 3)
    assert "too little of the runs can be aligned" in run.report["watch"]["not_covered"][0]["reason"]
    failing = snippet(opcheck, "torch.ones(2).exp(); raise ValueError", "cpu")
    run = watch(opcheck, *failing, options=[*ON_CPU, *QUICK, "--record", "good.trace"], code=1)
    assert ("nothing was recorded" in run.err, (opcheck.folder / "good.trace").read_bytes()) == (True, before)


@slow
def test_a_known_file_does_not_accept_a_departure(opcheck):
    record(opcheck, "transformer --steps 0")
    against(opcheck, "transformer --steps 0 --fault transposed", 1, [*QUICK, "--known", "builtin"])


def test_a_killed_run_leaves_a_trace_and_a_damaged_or_foreign_file_is_refused(opcheck):
    good, killed = record(opcheck, "transformer"), record(opcheck, "transformer --fault kill --start 2", "k", code=1)
    assert "one trace ends at step 3 and the other at step 2" in compare(opcheck, good, killed, code=0)["lines"]
    whole, bad = good.read_bytes(), opcheck.folder / "bad"
    middle = len(whole) // 2
    for data, words in (
        (whole[:middle], "is damaged"),
        (whole[:middle] + bytes(9000) + whole[middle + 9000 :], "is damaged"),
        (whole[:60] + struct.pack(">I", 2) + whole[64:], "needs a later opcheck"),
        (whole[:68] + b"else" + whole[72:], "is no trace"),
        (b"", "is no trace"),
    ):
        bad.write_bytes(data)
        assert words in compare(opcheck, good, bad, code=2)
    bad.write_bytes(whole)
    with contextlib.closing(sqlite3.connect(bad)) as database:
        database.executescript("ALTER TABLE parts RENAME TO p; CREATE VIEW parts AS SELECT * FROM p")
    assert "is damaged" in compare(opcheck, good, bad, code=2)
    assert "is damaged" in watch(opcheck, *command("transformer"), options=[*ON_CPU, "--against", bad], code=3).err


def test_no_other_file_is_replaced(opcheck):
    notes = opcheck.write("mine", "notes.txt")
    os.mkfifo(opcheck.folder / "pipe")
    for options in (["--record", notes], ["--record", "pipe"], ["--record", "no/folder"], ["--against", notes]):
        watch(opcheck, "true", options=options, code=2)
    assert Path(notes).read_text() == "mine"
    trace = record(opcheck, "transformer --steps 0")
    assert "this command uses" in watch(opcheck, "true", options=["--record", trace, "--against", trace], code=2).err


def test_the_file_is_as_its_schema_says_and_nothing_of_it_reaches_a_report(opcheck):
    with contextlib.closing(sqlite3.connect(":memory:")) as due:
        due.executescript((ROOT / "schemas/trace.sql").read_text())
        with contextlib.closing(sqlite3.connect(record(opcheck, "transformer"))) as trace:
            for query in ("SELECT sql FROM sqlite_master", "PRAGMA application_id", "PRAGMA user_version"):
                assert trace.execute(query).fetchall() == due.execute(query).fetchall()
            data = b"".join(zlib.decompress(row[0]) for row in trace.execute("SELECT summaries FROM chunks"))
    numbers = {float(f"{abs(x):.5g}") for (x,) in struct.iter_unpack("f", data) if x != round(x, 3)}
    run = against(opcheck, "transformer --fault epsilon", 1)
    told = []
    json.loads(json.dumps([run.report["divergence"], run.report["watch"]]), parse_float=lambda x: told.append(float(x)))
    assert len(numbers) > 10000 and len(told) > 50
    assert all(x == float(f"{x:.2g}") for x in told)
    assert "0.001" not in json.dumps(run.report["watch"]["against"]["lines"])  # the other epsilon
    page = opcheck("render", run.path, "--format", "html").out
    assert 'aria-label="The difference by depth"' in page and "layers.1.second: off by" in page


@pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_MODELS"), reason="scripts/release-check traces runs it")
@pytest.mark.parametrize("steps", [0, 20])
@pytest.mark.parametrize("model", ["smollm", "resnet50", "mixtral"])
def test_real_models_agree_between_set_ups(opcheck, model, steps):
    def trace(name, words):
        program = [tool("models") / "bin/python", PROGRAM, model, "--steps", steps, *words.split()]
        watch(opcheck, *program, options=["--device", "torch:cuda:1", "--record", name], code=3)
        return name

    trace("good", "")
    for words in ("", "--threads 2", "--math", "--dtype bfloat16", "--compile aot_eager", "--device cuda"):
        compare(opcheck, "good", trace("other", words), code=0)
    assert place(compare(opcheck, "good", trace("other", "--fault epsilon"), code=1))[1:] == (1, "forward", "program")
