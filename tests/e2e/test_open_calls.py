"""Any PyTorch call as a case: registered operators, written arguments, gradients, autocast, settings and files."""

import array
import json
import os
import struct

import pytest
from conftest import ROOT, planted, python, reproducers, run_script

pytestmark = pytest.mark.usefixtures("stand_in")


def normal(*shape, dtype="float32", **more):
    return {"dtype": dtype, "shape": shape, "fill": {"kind": "normal"}, **more}


def constant(value, *shape, dtype="float32", **more):
    return {"dtype": dtype, "shape": shape, "fill": {"kind": "constant", "value": value}, **more}


def case(name, op, context=None, **args):
    return {"id": name, "op": op, "args": args, **(context or {})}


STATISTICS = {"running_mean": constant(0, 8), "running_var": constant(1, 8), "training": True}
GRAD = {"grad": True}
# Each has the name of the fault of planted/faulty_kernels.py that spoils it.
SPOILABLE = [
    case("running-var", "batch_norm", input=normal(4, 8, 2, 2, strides=[32, 1, 16, 8]), **STATISTICS),
    case("half-added", "add_", input=normal(4096, dtype="bfloat16"), other=normal(4096)),
    case(
        "out-as-contiguous",
        "topk",
        input=normal(20),
        k=4,
        out=[constant(0, 4, strides=[3]), constant(0, 4, dtype="int64", strides=[3])],
    ),
    case("gelu-gradient", "gelu", GRAD, input=normal(5, 33, dtype="bfloat16")),
    case("complex", "aten::angle", self=normal(7, dtype="complex64")),
    case("layer-norm-statistics", "aten::native_layer_norm", input=normal(3, 40), normalized_shape=[40], eps=1e-5),
    case("in-place", "aten::silu_", self=normal(9)),
]
MIXED_GRADIENT = case(
    "batch-norm-gradient",
    "batch_norm",
    GRAD,
    input=normal(4, 8, 4, 4, dtype="bfloat16"),
    weight=normal(8),
    bias=normal(8),
    **STATISTICS,
)
OUT_WITH_GAPS = case("out-gaps", "exp", input=normal(6), out=constant(0, 6, strides=[2]))
OTHERS = [
    case("autocast", "linear", {"autocast": "bfloat16", "grad": True}, input=normal(5, 64), weight=normal(7, 64)),
    case("settings", "matmul", {"settings": {"mkldnn.enabled": False}}, input=normal(4, 60), other=normal(60, 4)),
    case("overload", "aten::add.Tensor", self=normal(5, dtype="float16"), other=constant(3, 5, dtype="int64"), alpha=2),
    case("promotion", "mul", input=normal(5, dtype="float16"), other=normal(5, dtype="bfloat16")),
    case("float8", "aten::_to_copy", self=normal(300), dtype="float8_e4m3fnuz"),
    case("complex-product", "mul", input={"dtype": "complex64", "data": [[1, 2]]}, other=normal(1, dtype="complex64")),
    case("ties", "aten::median.dim", self=constant(1, 3, 8), dim=1),
    case("cancellation", "aten::trace", self={"data": [[1e6, 0, 0], [0, 0.001, 0], [0, 0, -1e6]]}),
    case("overflow", "aten::sinh", self={"dtype": "float16", "data": [1, 20]}),
    case("mm", "mm", input=normal(3, 4), mat2=normal(4, 5)),
    case("refused", "aten::dot", {"expect": {"error": True}}, self=normal(3), tensor=normal(4)),
]


def on_torch(opcheck, cases, *more, device="cuda", version="2.13.0", **options):
    return opcheck("run", opcheck.write(cases), "-d", f"torch:{device}", "--python", python(version), *more, **options)


def by_id(run, key="status"):
    return {entry["id"]: entry.get(key) for entry in run.report["cases"]}


def test_a_healthy_pytorch_passes_every_kind_of_call(opcheck):
    run = on_torch(
        opcheck, [*SPOILABLE, MIXED_GRADIENT, OUT_WITH_GAPS, *OTHERS], ROOT / "examples/open-calls.json", code=0
    )
    assert set(by_id(run).values()) == {"pass"}
    oracles = by_id(run, "oracle")
    assert [oracles[name] for name in ("mm", "running-var", "complex")] == ["derived", "derived", "estimated"]


@pytest.mark.slow
def test_each_planted_fault_fails_its_case_and_has_a_reproducer_that_passes_without_it(opcheck):
    env = planted(kernels=[c["id"] for c in SPOILABLE])
    run = on_torch(opcheck, SPOILABLE, env=env, code=1)
    assert set(by_id(run).values()) == {"fail"}
    assert set(run.findings) == {"pytorch-fault"}
    assert set(by_id(on_torch(opcheck, run.report, "--investigate", 0, env=env, code=1)).values()) == {"fail"}
    # One process runs them all, since importing PyTorch is most of the time.
    scripts = reproducers(opcheck, run)
    runner = opcheck.write(
        f"import runpy\nfor path in {list(map(str, scripts))}:\n    try:\n        runpy.run_path(path)\n"
        "    except AssertionError:\n        print('FAILED')\n",
        "all.py",
    )
    for variables, failures in [(env, len(SPOILABLE)), (None, 0)]:
        done = run_script(runner, env=variables)
        assert (done.returncode, done.stdout.count("FAILED")) == (0, failures), done.stdout + done.stderr


def test_a_scaled_gradient_and_a_write_between_elements_fail(opcheck):
    env = planted(kernels=["batch-norm-gradient", "out-gaps"])
    run = on_torch(opcheck, [MIXED_GRADIENT, OUT_WITH_GAPS], "--investigate", 0, env=env, code=1)
    assert "the gradient of weight" in by_id(run, "reason")["batch-norm-gradient"]
    assert by_id(run, "symptom")["out-gaps"] == "out-of-bounds"


def test_values_and_indices_go_into_a_pair_of_outs(opcheck):
    given = {"input": normal(2, 5), "dim": 1, "out": [normal(2), constant(7, 2, dtype="int64")]}
    cases = [case(op, op, **given) for op in ("max", "min", "median")]
    run = on_torch(opcheck, cases, "--investigate", 0, env={"STAND_IN_WRONG": "max.dim_max:0.1"}, code=1)
    assert by_id(run) == {"max": "fail", "min": "pass", "median": "pass"}


def test_sums_that_stall_in_a_half_type_do_not_pass(opcheck):
    ones = case(
        "stalls",
        "aten::index_put",
        self=constant(0, 1, dtype="float16"),
        indices=[constant(0, 3000, dtype="int64")],
        values=constant(1, 3000, dtype="float16"),
        accumulate=True,
    )
    assert by_id(on_torch(opcheck, ones, "--investigate", 0, code=1)) == {"stalls": "fail"}


@pytest.mark.skipif(not os.environ.get("OPCHECK_OLD_PYTORCH"), reason="scripts/release-check runs older PyTorch")
def test_a_setting_holds_for_its_case_alone(opcheck):
    args = {"input": constant(1, 4, 600, dtype="bfloat16"), "other": constant(1, 600, 4, dtype="bfloat16")}
    cases = [
        case("off", "matmul", {"settings": {"mkldnn.enabled": False}}, **args),
        case("one", "neg", input=normal(3)),
    ]
    run = on_torch(opcheck, cases, device="cpu", version="1.13.1", code=1)
    assert by_id(run) == {"off": "fail", "one": "pass"}
    assert run_script(reproducers(opcheck, run)[0], "1.13.1").returncode == 1


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.05, "fail")])
def test_an_operator_without_a_cpu_kernel_is_judged_by_its_equivalent(opcheck, factor, status):
    options = {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": 1}
    given = case("gpu", "aten::miopen_convolution_relu", self=normal(1, 4, 8, 8), weight=normal(2, 4, 3, 3), **options)
    assert by_id(on_torch(opcheck, given, "--investigate", 0, env=planted(kernels=[f"gpu*{factor}"]))) == {
        "gpu": status
    }


def test_what_cannot_be_judged_is_no_pass(opcheck):
    random = case("random", "aten::rrelu_with_noise", self=normal(5), noise=constant(2, 5), training=True)
    cases = [case("open", "aten::empty_like", self=normal(3)), random]
    run = on_torch(opcheck, [*cases, OTHERS[2]], code=3)
    assert by_id(run, "cause") == {"open": "not-covered", "random": "not-covered", "overload": None}


def test_other_devices_run_what_the_catalogue_has(opcheck):
    cases = [case("mm", "aten::mm", self=normal(3, 4), mat2=normal(4, 5)), *SPOILABLE[1:2], *SPOILABLE[3:5]]
    run = opcheck("run", opcheck.write(cases), "-d", "emu")
    assert [by_id(run)[name] for name in ("mm", "gelu-gradient", "complex")] == ["pass", "unsupported", "unsupported"]
    opcheck("run", opcheck.write(cases[0]), "-d", "emu", "--inject", "stale-output", "--investigate", 0, code=1)
    opcheck("run", opcheck.write(cases[-1]), "-d", "emu", code=3)


@pytest.mark.parametrize(
    ("typed", "op"),
    [
        ("mm", "matmul"),
        ("bmm", "matmul"),
        ("sdpa", "scaled_dot_product_attention"),
        ("aten::native_layer_norm", "layer_norm"),
    ],
)
def test_an_operator_may_be_named_as_pytorch_names_it(opcheck, typed, op):
    assert {entry["op"] for entry in opcheck(typed, "--quick", "-d", "emu", code=0).report["cases"]} == {op}


def test_a_bad_file_lists_all_its_errors(opcheck):
    cases = [{"op": "sofmax", "args": {}}, case("two", "add", {"autocast": "int8"}, input=[1], other={"dtype": "x"})]
    err = opcheck("run", opcheck.write(cases), "-d", "emu", code=2).err
    assert all(words in err for words in ("sofmax", "autocast", "args.other"))
    cases = [case("a", "aten::nope", self=[1]), case("b", "aten::trace", slef=normal(2, 2))]
    cases.append(case("c", "neg", {"settings": {"cudnn.nope": True}}, input=[1]))
    err = on_torch(opcheck, cases, code=2).err
    assert all(words in err for words in ("has no operator aten::nope", "no argument 'slef'", "cudnn.nope"))


def npy(code, shape, data, fortran=False):
    header = f"{{'descr': '{code}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def safetensors(data, **header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


ROWS = struct.pack("<6f", 1, 2, 3, 4, 5, 6)
WEIGHT = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (npy("<f4", (2, 3), ROWS), {}),
        (npy(">f4", (2, 3), struct.pack(">6f", 1, 2, 3, 4, 5, 6)), {}),
        (npy("<f4", (2, 3), struct.pack("<6f", 1, 4, 2, 5, 3, 6), fortran=True), {}),
        (npy("<i8", (2, 3), struct.pack("<6q", 1, 2, 3, 4, 5, 6)), {"dtype": "float32"}),
        (safetensors(ROWS, weight=WEIGHT, __metadata__={"format": "pt"}), {"name": "weight"}),
    ],
)
def test_a_tensor_file_gives_its_values_from_beside_the_case_file(opcheck, content, keys):
    (opcheck.folder / "data").mkdir()
    opcheck.write(content, "data/x")
    for sums, code in [([6, 15], 0), ([6, 16], 1)]:
        given = case(
            "sum",
            "sum",
            {"expect": {"outputs": [{"dtype": "float32", "data": sums}]}},
            input={"file": "x", **keys},
            dim=1,
        )
        opcheck("run", opcheck.write(given, "data/case.json"), "-d", "emu", code=code)


@pytest.mark.parametrize(
    ("content", "keys", "cause"),
    [
        (npy("|O", (1,), b"\x80\x04cos\nsystem\n."), {}, "pickled"),
        (npy("<f4", (2, 3), ROWS[:-1]), {}, "cut"),
        (npy("<f4", (1 << 40, 1 << 10), b""), {}, "cut"),
        (npy("<U3", (1,), b"abc" * 4), {}, "none of opcheck's dtypes"),
        (safetensors(ROWS, weight=WEIGHT), {"name": "wieght"}, "weight"),
        (safetensors(ROWS[:8], weight=WEIGHT), {"name": "weight"}, "cut"),
        (safetensors(b"\r" + ROWS, weight=WEIGHT), {"name": "weight"}, "goes on after"),
        (b"PK\x03\x04" + bytes(60), {}, "archive"),
    ],
)
def test_a_bad_tensor_file_is_refused_with_its_cause(opcheck, content, keys, cause):
    opcheck.write(content, "x")
    assert (
        cause in opcheck("run", opcheck.write(case("a", "neg", input={"file": "x", **keys})), "-d", "emu", code=2).err
    )


LONG_ROWS = 9000  # of 1,024 int32 values: large enough to stay in the file


def large_file(opcheck):
    """Row r holds r, r + 1, and so on."""
    values = array.array("i", range(LONG_ROWS + 1024)).tobytes()
    return opcheck.write(npy("<i4", (LONG_ROWS, 1024), b"".join(values[4 * r :][:4096] for r in range(LONG_ROWS))), "x")


@pytest.mark.parametrize(("off", "code"), [(0, 0), (1, 1)])
def test_a_large_tensor_file_gives_its_values_by_rows_and_by_columns(opcheck, off, code):
    large_file(opcheck)
    maxima = {1: [r + 1023 for r in range(LONG_ROWS)], 0: [LONG_ROWS - 1 + c for c in range(1024)]}
    cases = [
        case(
            f"along-{dim}",
            "amax",
            {"expect": {"outputs": [{"dtype": "int32", "data": [*values[:-1], values[-1] + off]}]}},
            input={"file": "x"},
            dim=[dim],
        )
        for dim, values in maxima.items()
    ]
    assert len(opcheck("run", opcheck.write(cases), "-d", "emu", "--investigate", 0, code=code).wrong) == 2 * off


def test_a_large_tensor_file_fails_on_a_faulty_device_and_is_saved(opcheck):
    values = large_file(opcheck)
    options = ["-d", "emu", "--inject", "stale-output", "--investigate", 0]
    run = opcheck(
        "run", opcheck.write(case("a", "neg", input={"file": "x", "shape": [LONG_ROWS * 1024]})), *options, code=1
    )
    values.unlink()
    assert opcheck("run", run.path, *options, code=1).wrong[0]["wrong_elements"] == run.wrong[0]["wrong_elements"]


def test_a_tensor_file_that_is_cut_short_during_the_run_blames_no_device(opcheck):
    values = large_file(opcheck)
    os.mkfifo(opcheck.folder / "later.json")
    first = opcheck.write(case("a", "neg", input={"file": "x"}))
    running = opcheck.start("run", first, "later.json", "-d", "emu", "--jobs", 1, "--json", "report.json")
    with open(opcheck.folder / "later.json", "w") as later:  # it opens once the first file has been read
        os.truncate(values, 4096)
        json.dump(case("b", "neg", input=[1]), later)
    assert running.wait(timeout=120) == 3
    assert "has changed since the run began" in (opcheck.folder / "report.json").read_text()


def test_more_failing_cases_than_a_report_has_room_for_are_all_replayed(opcheck):
    cases = [case(f"n{n}", "neg", input=list(range(n + 1, n + 200))) for n in range(3000)]
    options = ["-d", "emu", "--inject", "drop-launch", "--investigate", 0]
    run = opcheck("run", opcheck.write(cases), *options, code=1)
    saved = [entry["saved"] for entry in run.wrong if "saved" in entry]
    assert len(saved) > 1000
    assert len(set(saved)) < 10
    (opcheck.folder / "cases.json").unlink()
    again = opcheck("run", run.path, *options, code=1)
    assert {entry["id"] for entry in again.wrong} == {given["id"] for given in cases}
    assert again.report["summary"] == run.report["summary"]


def test_a_case_too_large_for_a_report_is_replayed_from_beside_it(opcheck):
    given = case("large", "neg", input={"dtype": "int32", "data": list(range(300_000))})
    options = ["-d", "emu", "--inject", "stale-output", "--investigate", 0]
    run = opcheck("run", opcheck.write(given), *options, code=1)
    assert run.path.stat().st_size < 200_000
    assert opcheck("run", run.path, *options, code=1).wrong[0]["wrong_elements"] == run.wrong[0]["wrong_elements"]
    opcheck("run", run.path, "-d", "emu", code=0)


@pytest.mark.slow
def test_two_bugs_of_one_operator_are_two_problems(opcheck):
    words = ["softmax", "--dtype", "float64", "-d", "torch:cuda", "--python", python()]
    run = opcheck(*words, env=planted(kernels=["two-bugs"]), code=1)
    symptoms = [problem["example"]["symptom"] for finding in run.report["findings"] for problem in finding["problems"]]
    assert len(symptoms) == 2
    assert symptoms.count("nan") == 1
