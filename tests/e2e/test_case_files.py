"""`opcheck run`: files as people write them, bad files, and replaying a report."""

import json

import jsonschema
import pytest
from conftest import ROOT, python

CASE_SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/cases.schema.json").read_text()))
TENSOR = {"dtype": "float32", "shape": [2, 2], "data": [1, 2, "-inf", 4]}
CASE = {"op": "softmax", "args": {"input": TENSOR, "dim": 1}}
CLEAN = json.dumps({"format": "opcheck-cases/1", "cases": [CASE]}, indent=1)
EXAMPLES = sorted((ROOT / "examples/cases").glob("*.json"))


def hashes(opcheck, content, *words):
    return [
        e["output_hash"]
        for e in opcheck("run", opcheck.write(content), "--device", "emu", *words, code=0).report["cases"]
    ]


def softmax(tensor=None, **changes):
    return {"id": "mine", "op": "softmax", "args": {"input": {**TENSOR, **(tensor or {})}, "dim": 1}, **changes}


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        ("// \u201cquoted\u201d \U0001f600\r\n" + CLEAN).encode("utf-16"),
        "// a comment\n# another\n" + CLEAN.replace('"op"', '/* "op": [ */ "op"'),
        CLEAN.replace("4\n", "4,\n").replace('"dim": 1', '"dim": 1, // why\n'),
        CLEAN.replace('"-inf"', "-Infinity"),
        CASE,
        [CASE],
        {"op": "softmax", "args": {"input": [[1, 2.0], ["-inf", 4]], "dim": 1.0}},
        {"OP": "F.Softmax", "Args": {"Input": {"DType": "torch.Float32", "data": [[1, 2], ["-INF", 4]]}, "DIM": 1}},
        {
            "op": "torch.nn.functional.softmax",
            "args": {"input": {**TENSOR, "dtype": "fp32", "strides": [1, 5], "offset": 3}, "dim": -1},
        },
    ],
)
def test_other_ways_to_write_a_case_give_the_same_result(opcheck, content):
    assert hashes(opcheck, content) == hashes(opcheck, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (softmax(expected={}), "case 1 ('mine'): unknown key 'expected'. Did you mean 'expect'?"),
        (json.dumps(softmax()).replace('"dim": 1', '"dim": 1, "dim": 0'), "case 1 ('mine'): args: duplicate key 'dim'"),
        ([softmax(), softmax()], "case 2 ('mine'): id: duplicate of case 1"),
        (softmax({"shape": [3]}), "args.input.data: has 4 values, but shape [3] needs 3"),
        (softmax({"data": [[1, 2], [3]]}), "args.input.data: at [1]: the lists are ragged"),
        (softmax({"dtype": "int8", "data": [1, 2, 3, 300]}), "at [3]: 300 does not fit int8"),
        (softmax({"dtype": "half", "data": [1, 2, 3, 1e5]}), "does not fit float16"),
        (softmax({"dtype": "flaot32"}), "args.input.dtype: unknown dtype 'flaot32'. Did you mean 'float32'?"),
        (softmax({"strides": [0, 1]}), "args.input.strides: elements [0, 0] and [1, 0] overlap"),
        (softmax({"strides": [1, 1]}), "overlap in memory but have different values"),
        (softmax({"strides": [2**62, 1]}), "overflow"),
        (softmax({"shape": [2**40, 2**40]}), "overflows"),
        (softmax({"shape": [1] * 7 + [2, 2]}), "args.input.shape: has rank 9; the limit is 8"),
        (softmax({"fill": {"kind": "arange"}}), "has both 'data' and 'fill'"),
        ({"op": "softmax", "args": {"input": TENSOR, "dim": 0.5}}, "args.dim: expected an integer, found 0.5"),
        ({"op": "softmax", "args": {"input": TENSOR}}, "'dim' is missing"),
        ({"op": "softmax", "args": {"input": TENSOR, "dim": 2}}, "softmax refuses them: dim 2 is outside [-2, 1]"),
        ({"format": "opcheck-cases/2", "cases": []}, "is newer than this opcheck"),
        ("[" * 65 + "]" * 65, "nested deeper than the limit of 64"),
        (CLEAN[:-20], "not valid JSON: line"),
        ("", "it is empty"),
        (CLEAN.replace('"op"', "\u201cop\u201d"), "line 5: it has curly quotes"),
        (CLEAN.encode("utf-16") + b"\x00\xd8", "looks like UTF-16 or UTF-32 but is damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(opcheck, content, message):
    run = opcheck("run", opcheck.write(content).name, "--device", "emu", code=2)
    assert run.err.startswith("opcheck: error: cases.json: ")
    assert message in run.err
    assert not run.path.exists()


def test_a_file_past_the_size_limit_is_refused(opcheck):
    with open(opcheck.folder / "huge.json", "wb") as file:
        file.truncate((256 << 20) + 1)
    assert "larger than the limit of 256 MiB" in opcheck("run", "huge.json", code=2).err


def test_a_case_too_large_for_the_memory_is_skipped_with_its_size(opcheck):
    huge = {"op": "softmax", "args": {"input": {"shape": [2**45, 2], "fill": {"kind": "normal"}}, "dim": 1}}
    entry = opcheck("run", "-", "--device", "emu", input=json.dumps([huge, CASE]).encode(), code=3).report["cases"][0]
    assert (entry["status"], entry["reason"][:13]) == ("skipped", "needs 256 TiB")


def test_a_wrong_expectation_blames_the_file(opcheck):
    cases = [
        softmax(expect={"outputs": [{**TENSOR, "data": [0.3, 0.7, 0, 1]}]}),
        softmax(id="other", expect={"error": True}),
    ]
    run = opcheck("run", opcheck.write(cases), "--device", "emu", code=1)
    assert [entry["symptom"] for entry in run.wrong] == ["file-disagrees"] * 2
    assert run.findings == ["case-file-disagrees"]


def test_generated_data_depends_only_on_the_seed_the_name_and_the_fill(opcheck):
    filled = {"op": "softmax", "args": {"input": {"shape": [300, 300], "fill": {"kind": "normal"}}, "dim": 1}}
    alone = hashes(opcheck, filled, "--seed", 5)
    assert hashes(opcheck, [CASE, {**filled, "id": "renamed"}], "--seed", 5, "--jobs", 1)[1:] == alone
    assert hashes(opcheck, filled, "--seed", 6) != alone


def test_a_report_replays_its_failures_bit_for_bit(opcheck):
    faulty = ["--device", "emu", "--inject", "sloppy-exp", "--investigate", "0"]
    first = opcheck("softmax", "--quick", "--seed", 77, *faulty, code=1)
    again = opcheck("run", first.path, *faulty, code=1)
    assert [(e["id"], e["output_hash"]) for e in again.report["cases"]] == [
        (e["id"], e["output_hash"]) for e in first.report["cases"] if e["status"] != "pass"
    ]
    opcheck("run", first.path, "--device", "emu", code=0)


def test_the_report_may_not_replace_the_input(opcheck):
    path = opcheck.write(CLEAN)
    opcheck("run", path, "--device", "emu", "--json", path, code=2)
    assert path.read_text() == CLEAN


def test_listed_cases_are_a_case_file(opcheck):
    opcheck("list", "one_hot", "cat", "--quick", "--json", "listed.json", code=0)
    CASE_SCHEMA.validate(json.loads((opcheck.folder / "listed.json").read_text()))
    assert not CASE_SCHEMA.is_valid({"format": "opcheck-cases/1", "cases": [softmax({"stride": [1]})]})
    from_file = opcheck("run", "listed.json", "--device", "emu", code=0).report["cases"]
    assert from_file == opcheck("one_hot", "cat", "--quick", "--device", "emu", code=0).report["cases"]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_of_the_founding_bugs_pass(opcheck, path):
    assert len(EXAMPLES) == 4
    CASE_SCHEMA.validate(json.loads(path.read_text()))
    opcheck("run", path, "--device", "emu", "--device", "emu:wave32", code=0)


def test_files_of_format_1_stay_readable(opcheck):
    stored = ROOT / "tests/formats"
    assert opcheck("run", stored / "cases-1.json", "--device", "emu", code=0).report["summary"]["pass"] == 8
    replay = opcheck("run", stored / "report-1.json", "--device", "emu", code=0)
    assert {entry["id"] for entry in replay.report["cases"]} == {"one_hot/scalar-index"}
    for form in ("pytorch", "rocm", "markdown", "html", "junit", "text"):
        assert "never ran" in opcheck("render", stored / "report-1.json", "--format", form, code=0).out
    opcheck("compare", stored / "report-1.json", stored / "report-1.json", code=0)
    opcheck("fleet", stored / "report-1.json", code=1)


def test_files_of_version_0_2_0_stay_readable(opcheck):
    stored = ROOT / "tests/formats/0.2.0"
    for form in ("pytorch", "rocm", "markdown", "html", "junit", "text"):
        assert "gelu_backward" in opcheck("render", stored / "watch.json", "--format", form, code=0).out
    assert ".py" in opcheck("repro", stored / "watch.json", "--output", "out", code=0).out
    replay = opcheck("run", stored / "watch.json", "--device", "torch:cpu", "--python", python(), code=0)
    assert [entry["id"] for entry in replay.report["cases"]] == ["aten::gelu_backward/float32/4x8+4x8"]
    opcheck("fleet", stored / "nodes", "--known", stored / "known.json", code=0)
    now = json.loads(opcheck("fleet", stored / "nodes", "--json", "-", code=1).out)
    then = json.loads((stored / "fleet.json").read_text())
    assert [now[key] for key in ("verdict", "bad", "groups")] == [then[key] for key in ("verdict", "bad", "groups")]
