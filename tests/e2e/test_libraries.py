"""A fault in one algorithm of a vendor's library is named, and cured by the narrowest switch that does it.

The libraries are those of planted/vendor_libraries.py. Every process takes seconds to import PyTorch, so CI runs few,
and tests/unit/diagnose/cure_test.cpp has the search itself.
"""

import os
import subprocess

import pytest
from conftest import planted, python, reproducers

slow = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="scripts/release-check runs these")

WINOGRAD, OTHER_WINOGRAD = "ConvBinWinogradRxSf2x3", "ConvBinWinogradRxSf3x2"
CONV = "MIOpenDriver conv -n 1 -c 2 -H 6 -W 5 -k 3 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F {} -t 1"
PRODUCT = "hipblaslt-bench -m 4 -n 3 -k 5 -r f32_r"
WINOGRAD_OFF = "export MIOPEN_DEBUG_AMD_WINOGRAD_RXS_F2X3=0"
ROCM_TRACKER = "https://github.com/ROCm/rocm-libraries/issues"


def gpu(faulty, architecture="gfx942", **more):
    return {**planted(), "PLANT_ALGORITHMS": faulty, "PLANT_GPU": f"{architecture} {architecture}", **more}


def check(opcheck, line, env, *options, code=1):
    log = opcheck.write(line, "app.log")
    return opcheck("run", log, "--device", "torch:cuda", "--python", python(), *options, env=env, code=code)


def only_library_finding(run):
    (finding,) = [finding for finding in run.report["findings"] if "problems" in finding]
    assert finding["layer"] == "library"
    return finding


def after_pasting(opcheck, lines):
    """The variables that a shell has after these lines."""
    done = subprocess.run(
        ["sh", "-ec", lines + "\nenv -0"], cwd=opcheck.folder, env={}, capture_output=True, check=True
    )
    return dict(entry.split("=", 1) for entry in done.stdout.decode().split("\0")[:-1])


def results(run):
    return {row["algorithm"]: row["summary"] for row in run.report["algorithms"]}


def test_a_faulty_solver_is_named_with_its_command_and_its_own_switch(opcheck):
    run = check(opcheck, CONV.format(1), gpu(WINOGRAD, MIOPEN_USER_DB_PATH=opcheck.folder))
    finding = only_library_finding(run)
    assert (finding["library"], finding["algorithm"], finding["tracker"]) == ("MIOpen", WINOGRAD, ROCM_TRACKER)
    assert (finding["commands"], finding["workaround"]) == ([CONV.format(1)], WINOGRAD_OFF)
    # The run used the user's database, and the search, with its detailed log, did not.
    assert set((opcheck.folder / "ufdb.txt").read_text().splitlines()) == {"searched at log level 4"}
    assert f"[MIOpen {WINOGRAD}]" in run.report["issue"]["title"]
    for form in ("text", "rocm", "html"):
        text = opcheck("render", run.path, "--format", form, code=0).out
        assert [words for words in (WINOGRAD, CONV.format(1), WINOGRAD_OFF) if words not in text] == [], form


@slow
def test_a_faulty_hipblaslt_solution_is_named_and_cured_by_rocblas(opcheck):
    finding = only_library_finding(check(opcheck, PRODUCT, gpu("Gemm_Hipblaslt_1219")))
    assert (finding["library"], finding["algorithm"], finding["tracker"]) == (
        "hipBLASLt",
        "solution 1219",
        ROCM_TRACKER,
    )
    (command,) = finding["commands"]
    assert command.startswith("hipblaslt-bench --api_method c -m 4 -n 3 -k 5 --lda 4 --ldb 5 ")
    assert finding["workaround"] == "torch.backends.cuda.preferred_blas_library('cublas')"


@pytest.mark.slow
def test_solvers_finds_a_fault_in_one_that_the_library_does_not_choose(opcheck):
    env = gpu("GemmWrwUniversal ConvDirectNaiveConvBwd")
    run = check(opcheck, CONV.format(2), env, "--solvers", "--investigate", 0)
    assert results(run) == {"ConvDirectNaiveConvBwd": {"fail": 1}, WINOGRAD: {"pass": 1}}
    assert [entry["algorithm"] for entry in run.wrong] == ["ConvDirectNaiveConvBwd"]
    assert only_library_finding(run)["id"] == "library-algorithm-fault"
    assert ["MIOpen", WINOGRAD, "1", "pass"] in [line.split() for line in run.out.splitlines()]
    (again,) = [line.split() for line in run.out.splitlines() if "run it again" in line]
    assert {"--solvers", "--case=" + run.report["cases"][0]["id"]} <= set(again)
    assert f"<th>{WINOGRAD}</th>" in opcheck("render", run.path, "--format", "html", code=0).out


@slow
def test_a_failure_under_a_forced_algorithm_is_replayed_under_it(opcheck):
    env = gpu("ConvDirectNaiveConvBwd")
    run = check(opcheck, CONV.format(2), env, "--solvers", "--investigate", 0)
    again = opcheck("run", run.path, "--python", python(), "--investigate", 0, env=env, code=1)
    assert [entry["algorithm"] for entry in again.wrong] == ["ConvDirectNaiveConvBwd"]


def test_solvers_needs_a_gpu_in_pytorch(opcheck):
    assert "add --device torch:cuda" in opcheck("conv2d", "--solvers", "--device", "emu", code=2).err


def test_solvers_does_not_pass_where_it_could_force_nothing(opcheck):
    run = check(opcheck, '{"op": "neg", "args": {"input": [1.0]}}', gpu("none"), "--solvers", code=3)
    assert "no algorithm could be forced" in run.out


@slow
def test_healthy_solvers_pass_and_a_faulty_one_has_a_cure_and_a_reproducer(opcheck):
    run = check(opcheck, CONV.format(1), gpu("none"), "--solvers", code=0)
    assert list(results(run)) == [WINOGRAD, OTHER_WINOGRAD, "ConvDirectNaiveConvFwd", "GemmFwdRest"]
    env = gpu(OTHER_WINOGRAD)
    run = check(opcheck, CONV.format(1), env, "--solvers")
    workaround = only_library_finding(run)["workaround"]
    assert workaround == "export MIOPEN_DEBUG_AMD_WINOGRAD_RXS_F3X2=0"
    check(opcheck, CONV.format(1), {**env, **after_pasting(opcheck, workaround)}, "--solvers", code=0)
    (script,) = reproducers(opcheck, run)
    assert "MIOPEN_DEBUG_FIND_ONLY_SOLVER" in script.read_text()
    subprocess.run([python(), "-m", "py_compile", script], check=True)


@slow
@pytest.mark.parametrize(
    ("line", "env", "expected", "workaround"),
    [
        (
            PRODUCT,
            gpu("Gemm_Hipblaslt_77"),
            {
                "solution 77": "fail",
                "solution 1219": "pass",
                "solution -9": "pass",
                "Cijk_Ailk_Bljk_SB_MT64x32x8": "pass",
            },
            None,
        ),
        (
            CONV.format(1),
            gpu("ConvFwd_eng0", "sm_90"),
            {"ConvFwd engine 0": "fail", "ConvFwd engine 34": "pass", "ConvFwd engine 5": "pass"},
            '{"operation":"ConvBwdData","engine":23},{"operation":"ConvFwd","engine":0}',
        ),
    ],
)
def test_solvers_forces_the_other_libraries_too(opcheck, line, env, expected, workaround):
    run = check(opcheck, line, env, "--solvers")
    assert results(run) == {name: {status: 1} for name, status in expected.items()}
    finding = only_library_finding(run)
    assert finding["algorithm"] == next(iter(expected))
    assert workaround in finding["workaround"].replace(" ", "") if workaround else "workaround" not in finding


@slow
def test_solvers_leaves_alone_an_engine_that_the_user_has_blocked(opcheck):
    errata = opcheck.write({"version": 1, "rules": [{"operation": "ConvFwd", "engine": 34}]}, "own.json")
    run = check(
        opcheck, CONV.format(1), gpu("ConvFwd_eng34", "sm_90", CUDNN_ERRATA_JSON_FILE=errata), "--solvers", code=0
    )
    assert list(results(run)) == ["ConvFwd engine 0", "ConvFwd engine 5"]


@slow
def test_an_entry_does_not_name_what_was_only_asked_for(opcheck):
    run = check(opcheck, CONV.format(1), gpu("GemmFwdRest", PLANT_LOGS="unknown"), "--solvers", "--investigate", 0)
    assert [entry["id"] for entry in run.report["cases"] if "algorithm" in entry] == []
    assert results(run)["unnamed (asked for the GEMM solvers)"] == {"fail": 1}
    assert results(run)["unnamed (asked for the FFT solvers)"] == {"unsupported": 1}
    assert len(run.wrong) == 1


@slow
@pytest.mark.parametrize(
    ("line", "env", "algorithm", "workaround"),
    [
        (CONV.format(4), gpu("GemmWrwUniversal"), "GemmWrwUniversal", "export MIOPEN_DEBUG_CONV_GEMM=0"),
        (CONV.format(4), gpu("ConvBwdFilter_eng20 ConvBwdFilter_eng0", "sm_90"), "ConvBwdFilter engine 20", "export TORCH_CUDNN_V8_API_DISABLED=1"),
        ("rocblas-bench -f gemm -m 4 -n 3 -k 5", gpu("Gemm_Rocblas_0"), "Cijk_Ailk_Bljk_SB_MT64x32x8", "torch.backends.cuda.preferred_blas_library('cublaslt')"),
    ],
)  # fmt: skip
def test_a_wider_cure_is_given_where_no_narrower_one_works(opcheck, line, env, algorithm, workaround):
    finding = only_library_finding(check(opcheck, line, env))
    assert (finding.get("algorithm"), finding["workaround"]) == (algorithm, workaround)


@slow
def test_watch_ends_with_the_same_advice(opcheck):
    text = """import torch
x, weight = (torch.randn(shape).to(torch.device("cuda")) for shape in ((1, 2, 6, 5), (3, 2, 3, 3)))
torch.Tensor.device = property(lambda tensor: torch.device("cuda", 0))
torch.nn.functional.conv2d(x, weight, padding=1)
"""
    run = opcheck("watch", "--", python(), opcheck.write(text, "train.py"), env=gpu(WINOGRAD), code=1)
    assert [words for words in (WINOGRAD, CONV.format(1), WINOGRAD_OFF) if words not in run.err] == []
