"""What a newcomer types first: devices by their everyday names, the help, their own shape, and a failure again."""

import json
import os
import re
import shlex
import shutil

import pytest
from conftest import OPCHECK, python

EMU = ["--device", "emu"]


def test_gpu_means_auto_and_cpu_points_to_pytorch(opcheck, double):
    run = opcheck("one_hot", "--quick", *double("cuda", "GPU"), code=0)
    assert {entry["device"] for entry in run.report["cases"]} == {"cuda:0"}
    assert "as in cuda:0" in opcheck("one_hot", "--device", "gpu:1", code=2).err
    run = opcheck("one_hot", "--quick", "--device", "cpu", code=0)
    assert ("torch:cpu" in run.err, "the emulator" in run.out) == (True, True)


def test_the_help_has_a_plain_usage_line_and_speaks_of_the_operator(opcheck):
    def help_of(*words):
        return opcheck(*words, "--help", report=False, code=0).out

    assert "Usage: opcheck OP... [OPTIONS]\n" in help_of()
    assert "Usage: opcheck list [OP...] [OPTIONS]\n" in help_of("list")
    assert "Usage: opcheck watch [OPTIONS] -- COMMAND...\n" in help_of("watch")
    text = help_of("conv2d")
    assert "conv2d(input, weight, bias=None" in text
    assert text.index("Where to run") < text.index("--python") < text.index("Which cases") < text.index("--dtype")


@pytest.mark.parametrize("op", ["conv2d", "cat", "embedding", "randperm", "pad"])
def test_the_example_in_an_operators_help_runs(opcheck, op):
    example = opcheck(op, "--help", report=False, code=0).out.strip().splitlines()[-1]
    opcheck(*shlex.split(example.replace("torch:cuda", "emu"))[1:], code=0)


@pytest.mark.parametrize("op", ["conv2d", "lstm"])
def test_the_list_that_an_operators_help_points_to_shows_its_cases(opcheck, op):
    (command,) = re.findall("'opcheck (list .*)' shows", opcheck(op, "--help", report=False, code=0).out)
    assert f"{op}/float32/" in opcheck(*command.split(), report=False, code=0).out


def test_a_call_of_an_operator_that_only_pytorch_has_is_run_or_refused_with_its_cause(opcheck):
    def run(words, code):
        return opcheck(*words.split(), "--dtype", "float32", "--device", "torch:cpu", "--python", python(), code=code)

    assert "also needs --shape grid=SIZES" in run("grid_sample --shape 1x3x32x32", 2).err
    assert "PyTorch refuses these arguments" in run("linalg_cholesky --shape 4x5", 2).err
    run("embedding_bag --shape 50x8 --shape 11x6", 0)


def called(opcheck, *words):
    """The arguments of the case, which only a failure puts into the report."""
    run = opcheck(*words, *EMU, "--inject", "drop-launch", "--investigate", 0, code=1)
    return [entry["case"]["args"] for entry in run.wrong if "case" in entry]


@pytest.mark.parametrize(
    "shape", ["8x33", "8X33", "8,33", "[8, 33]", "(8, 33,)", "torch.Size([8, 33])", "input=8 x 33"]
)
def test_a_shape_is_read_as_people_write_it(opcheck, shape):
    (args,) = called(opcheck, "softmax", "--shape", shape, "--dtype", "half")
    assert (args["input"]["shape"], args["input"]["dtype"], args["dim"]) == ([8, 33], "float16", -1)


def test_shapes_and_arguments_make_the_call(opcheck):
    words = ["conv2d", "--shape", "weight=4x3x3x3", "--shape", "1x3x9x9", "--arg", "stride=(2, 1)"]
    calls = called(opcheck, *words, "--arg", "dilation=1,2")
    assert len({args["input"]["dtype"] for args in calls}) == 4
    assert [calls[0][name]["shape"] for name in ("input", "weight")] == [[1, 3, 9, 9], [4, 3, 3, 3]]
    assert (calls[0]["stride"], calls[0]["dilation"], "bias" in calls[0]) == ([2, 1], [1, 2], False)
    assert "stride=[2, 1]" in opcheck(*words, *EMU, code=0).err
    args = called(opcheck, "cross_entropy", "--shape", "4x50", "--shape", "4", "--arg", "reduction=none")[0]
    assert (args["reduction"], args["target"]["fill"]["high"]) == ("none", 50)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("softmax --shape 8x", "is no shape"),
        ("softmax --shape 8x-1", "is no shape"),
        ("softmax --shape 99999999999x99999999999", "is no shape"),
        ("softmax --shape 2 --shape 3", "no tensor left"),
        ("softmax --shape dim=2", "is no tensor"),
        ("softmax --shape 2 --arg dims=0", "Did you mean 'dim'?"),
        ("softmax --shape 2 --arg dim", "NAME=VALUE"),
        ("softmax --shape 2 --arg dim=0 --arg dim=0", "twice"),
        ("softmax --shape 2 --arg dim=3", "is refused"),
        ("softmax --shape 2 --arg dim=last", "args.dim"),
        ("softmax --arg dim=0", "'input' is missing"),
        ("matmul --shape 2x3 --shape 4x5", "is refused"),
        ("matmul --shape 20000x20000 --shape 20000x20000", "the limit is 2^39"),
        ("matmul --shape 1048576x1048576 --shape 1048576x1048576", "the limit is 2^39"),
    ],
)
def test_a_call_that_cannot_be_made_is_refused_with_its_cause(opcheck, words, cause):
    assert cause in opcheck(*words.split(), *EMU, code=2).err


@pytest.mark.parametrize(
    "words",
    [
        ["softmax", "exp", "--quick", "--seed=7", "-j1"],
        ["smoke", "--case", "exp/float32/*", "--expect-gpus", "1"],
        ["exp", "--shape", "[3, 500]"],
        ["run", "my cases.json"],
        ["fuzz", "exp", "--count", "20"],
    ],
    ids=lambda words: words[0],
)
def test_each_failure_prints_a_command_that_fails_in_the_same_way(opcheck, words):
    case = {"id": "-it's [mine] $(x) *", "op": "exp", "args": {"input": [0.3, 0.7]}}
    opcheck.write([case, {**case, "id": "-it's m $(x) too"}], "my cases.json")
    run = opcheck(*words, *EMU, "--inject", "sloppy-exp", code=1)
    commands = re.findall(r"run it again: opcheck (.*)", run.out)
    assert commands
    for command in commands:
        again = opcheck(*shlex.split(command), code=1)
        cases = [(entry["id"], entry["output_hash"]) for entry in again.wrong if entry["op"] != "probe"]
        assert len(cases) == (0 if command.startswith("doctor") else 1)
        assert set(cases) <= {(entry["id"], entry.get("output_hash")) for entry in run.wrong}


def test_a_failure_of_a_soak_is_run_again_as_a_soak(opcheck):
    run = opcheck("soak", "--duration", "1s", *EMU, "--inject", "drop-launch", "--investigate", 0, "-v", code=1)
    assert set(re.findall(r"run it again: opcheck (\w+)", run.out)) == {"soak"}


@pytest.mark.parametrize(("marks", "own"), [(["info"], True), ([], False), (["info", "pipx"], False)])
def test_the_default_python_is_that_of_the_environment_that_pip_installed_into(opcheck, marks, own):
    venv = opcheck.folder / "venv"
    for place in (venv / "bin/python", opcheck.folder / "path/python3"):
        place.parent.mkdir(parents=True)
        place.write_text(f"#!/bin/sh\n: >{opcheck.folder}/ran-{place.name}\n")
        place.chmod(0o755)
    opcheck.program = shutil.copy(OPCHECK, venv / "bin")
    if "info" in marks:
        (venv / "lib/python3.12/site-packages/opcheck-1.0.dist-info").mkdir(parents=True)
    if "pipx" in marks:
        (venv / "pipx_metadata.json").touch()
    opcheck("one_hot", "--quick", "--device", "torch:cpu", env={"PATH": opcheck.folder / "path"}, code=3)
    assert [path.name for path in opcheck.folder.glob("ran-*")] == ["ran-python" if own else "ran-python3"]


def test_the_cache_loses_entries_that_are_long_unused_and_nothing_else(opcheck, double):
    cache = opcheck.folder / "cache"

    device = double("cuda")

    def compile_for(*ops):
        opcheck(*ops, "--quick", "--dtype", "int64", *device, env={"OPCHECK_CACHE_DIR": cache}, code=0)
        return set(cache.iterdir())

    used = compile_for("one_hot")
    unused = compile_for("flip") - used
    foreign = {opcheck.write("not an entry, though named like one" * 3, "cache/" + "a" * 32)}
    for path in used | unused | foreign:
        os.utime(path, (0, 0))
    left = compile_for("one_hot", "arange")
    assert unused
    assert (left & unused, (used | foreign) - left) == (set(), set())


def test_a_result_that_became_imprecise_is_described_as_that(opcheck):
    before = opcheck("softmax", "--case", "float32/5x263", *EMU, code=0)
    after = json.loads(before.path.read_text())
    after["cases"][0].update(status="imprecise", mode="tf32")
    assert "now imprecise, by the mode tf32" in opcheck("compare", before.path, opcheck.write(after), code=0).out
