"""smoke, compare, soak, fleet and fuzz."""

import copy
import json
import subprocess

import pytest
from conftest import OPCHECK, ROOT, load_report

QUICK = ["one_hot", "softmax", "--quick"]


def test_an_upgrade_that_drops_kernels_is_named_with_the_version_that_changed(opcheck, double):
    before = opcheck(*QUICK, *double("rocm-5.2", folder="rocm"), code=0)
    upgraded = double("rocm-5.4", folder="rocm")
    after = opcheck(*QUICK, *upgraded, code=1)
    out = opcheck("compare", before.path, after.path, code=1).out
    assert out.startswith("REGRESSION")
    assert "HIP runtime: 5.2.21153 -> 5.4.22803" in out
    assert "hostcall-unavailable" in out
    assert "fixed:" in opcheck("compare", after.path, before.path, code=0).out
    assert opcheck(*QUICK, *upgraded, "--baseline", before.path, code=1).report["run"]["regression"]
    assert opcheck(*QUICK, *upgraded, "--baseline", after.path, code=0).report["verdict"] == "fail"

    known = [
        {"id": "one_hot/*", "reason": "no PCIe atomics"},
        {"id": "probe/kernel-*", "device": "rocm", "reason": "the same"},
    ]
    assert "no PCIe atomics" in opcheck("compare", before.path, after.path, "--known", opcheck.write(known), code=0).out
    opcheck(*QUICK, *upgraded, "--known", opcheck.write(known[:1]), code=1)
    assert (
        "'reason' is missing"
        in opcheck("compare", before.path, after.path, "--known", opcheck.write([{"id": "*"}]), code=2).err
    )


def test_the_first_word_agrees_with_the_exit_status(opcheck):
    healthy = ["one_hot", "--quick", "--device", "emu", "--investigate", 0]
    faulty, known = [*healthy, "--inject", "drop-hostcall"], opcheck.write([{"id": "one_hot/*", "reason": "it is old"}])
    failed = opcheck(*faulty, code=1)
    accepted = opcheck(*faulty, "--known", known, code=0)
    assert failed.out.startswith("FAIL one_hot is wrong")
    assert accepted.out.startswith(f"PASS no new failure: {len(failed.wrong)} accepted as known\n")
    assert accepted.report["verdict"] == "fail"
    assert opcheck(*faulty, "--baseline", failed.path, "-q", code=0).out.startswith("PASS no new failure")
    fewer = opcheck(*healthy, "--case", "scalar-index", "--baseline", failed.path, code=1)
    assert fewer.out.startswith("FAIL a regression")


@pytest.mark.parametrize(
    ("change", "kind", "code"),
    [
        ({"status": "unsupported"}, "newly_unsupported", 1),
        ({"status": "skipped"}, "no_longer_run", 1),
        ({"id": "softmax/renamed"}, "no_longer_run", 1),
        ({"status": "crash"}, "newly_failing", 1),
        ({"worst_error": 0.9}, "less_accurate", 0),
        ({"status": "imprecise"}, "less_accurate", 0),
        ({"output_hash": "0" * 16}, "bits_changed", 0),
        ({"output_hash": "0" * 16, "deterministic": False}, None, 0),
    ],
)
def test_each_kind_of_change_is_told_apart(opcheck, change, kind, code):
    before = opcheck("softmax", "--case", "float32/5x263", "--device", "emu", code=0)
    after = copy.deepcopy(before.report)
    after["cases"][0].update(change)
    changes = json.loads(opcheck("compare", before.path, opcheck.write(after), "--json", "-", code=code).out)
    assert [key for key, value in changes.items() if value and key != "regression"] == ([kind] if kind else [])


def test_smoke_touches_every_operator_and_ends_with_the_gpus_taking_turns(opcheck):
    report = opcheck("smoke", "--device", "emu:all", "--expect-gpus", 2, code=0).report
    listed = [line for line in opcheck("list", code=0).out.splitlines() if "torch: devices only" not in line]
    operators = {line.split("(")[0].strip() for line in listed if line.startswith("  ")}
    assert len(operators) == 141
    assert {entry["op"] for entry in report["cases"]} == operators | {"probe"}
    assert report["cases"][-1]["id"] == "probe/interleaved-with-0"


def test_a_hung_gpu_does_not_hold_up_the_other(opcheck, double):
    options = double("cuda", "cuda:all", devices=2, **{"fault.0": "hang"})
    process = opcheck.start(
        "one_hot",
        "--quick",
        *options,
        "--timeout",
        900,
        "-v",
        "--json",
        "out.json",
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    assert any(b"cuda:1 one_hot/int64/7x131" in line for line in process.stderr)
    process.terminate()
    process.communicate()
    assert {entry["device"] for entry in load_report(opcheck.folder / "out.json")["cases"]} == {"cuda:1"}


@pytest.mark.slow
def test_soak_catches_an_intermittent_fault_and_says_when_and_where(opcheck):
    run = opcheck("soak", "--duration", "10m", "--device", "emu", "--inject", "intermittent", code=1)
    assert set(run.findings) == {"intermittent-fault"}
    assert any(entry["reason"].startswith("after ") and "byte " in entry["reason"] for entry in run.wrong)
    assert "does not rule it out" in opcheck("soak", "--duration", "0.3s", "--device", "emu", code=0).out


def test_fuzzing_is_repeatable_and_reports_one_fault_once(opcheck):
    assert opcheck("fuzz", "--count", 1500, "--device", "emu", code=0).report["summary"]["pass"] >= 1500
    runs = [
        opcheck("fuzz", "softmax", "--count", 60, "--device", "emu", "--inject", "sloppy-exp", code=1) for _ in range(2)
    ]
    assert runs[0].wrong == runs[1].wrong
    assert runs[0].findings == ["math-inaccurate"]
    assert runs[0].finding("math-inaccurate")["problems"][0]["count"] > 5


def test_fleet_names_the_bad_nodes_and_what_sets_the_odd_ones_apart(opcheck):
    (opcheck.folder / "reports").mkdir()
    for number in range(1, 7):
        env = {"SLURMD_NODENAME": f"gpu{number:02}", "SLURM_JOB_ID": 42, "HSA_XNACK": 1 if number == 2 else None}
        fault = ["--inject", "drop-hostcall"] if number == 4 else []
        opcheck(
            "one_hot",
            "--case",
            "scalar-index",
            "--device",
            "emu",
            *fault,
            "--label",
            "%h",
            "--json",
            "reports/%h-%j.json",
            env=env,
        )
    run = opcheck("fleet", "reports", code=1)
    assert "4 nodes: gpu[01,03,05-06]" in run.out
    assert "variable HSA_XNACK: 1, not none" in run.out
    assert run.out.endswith("Bad nodes: gpu04\n")

    damaged = opcheck.folder / "reports/gpu05-42.json"
    damaged.write_text(damaged.read_text()[:-60] + "}\n")
    assert opcheck("fleet", "reports", "--expect-nodes", "gpu[01-07]", "--hostlist", code=1).out == "gpu[04-05,07]\n"
    opcheck("fleet", "reports/gpu01-42.json", "reports/gpu02-42.json", "--expect-nodes", "gpu[01-02]", code=0)
    opcheck("fleet", damaged, code=3)
    assert "its report is damaged" in opcheck("fleet", damaged, "--hostlist", code=3).err
    opcheck("fleet", "reports", "--expect-nodes", "gpu[9-1]", code=2)


def test_the_boot_script_runs_once_for_each_driver(opcheck):
    command = [ROOT / "examples/cluster/after-driver-change.sh", "--device", "emu", "--case", "one_hot/*"]
    env = {**opcheck.env, "OPCHECK": str(OPCHECK), "STATE_DIRECTORY": str(opcheck.folder)}

    def status(*words):
        return subprocess.run([*command, *words], env=env, capture_output=True, check=False).returncode

    assert (status(), status("--inject", "overrun")) == (0, 0)
    opcheck.write("another driver", "drivers")
    assert (status("--inject", "overrun"), status("--inject", "overrun"), status()) == (1, 1, 0)


def test_a_shorter_soak_is_no_regression(opcheck):
    before, after = (opcheck("soak", "--duration", time, "--device", "emu", code=0) for time in ("0.5s", "0.01s"))
    opcheck("compare", before.path, after.path, code=0)


@pytest.mark.slow
def test_smoke_passes_on_a_healthy_double_with_every_kernel(opcheck, double):
    assert opcheck("smoke", *double("cuda", "cuda:all", devices=2), code=0).findings == []
