"""scripts/gpu-check, on the stand-in GPU and the doubles of the runtimes."""

import json
import os
import subprocess
import sys
import tarfile

import pytest
from conftest import OPCHECK, ROOT, load_report, python

pytestmark = pytest.mark.usefixtures("stand_in")
thorough = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="scripts/release-check runs it")


@pytest.fixture
def check(opcheck, double):
    runtimes = {scenario: double(scenario, free=1 << 26)[3] for scenario in ("cuda", "rocm-6.3")}

    def run(*words, code, scenario="cuda", **variables):
        command = [sys.executable, ROOT / "scripts/gpu-check", "--opcheck", OPCHECK, "--python", python(), "--quick"]
        env = {**opcheck.env, "LD_LIBRARY_PATH": str(runtimes[scenario]), **variables}
        done = subprocess.run([*command, *words], env=env, cwd=opcheck.folder, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        ran = [line.split()[0] for line in done.stderr.splitlines()]
        return ran, {line.split()[0]: line for line in done.stdout.splitlines()}

    return run


@pytest.mark.parametrize(
    "steps",
    [
        "one_hot one_hot-torch smoke",
        pytest.param("smoke-torch", marks=thorough),
        pytest.param("training behaviours collectives doctor", marks=thorough),
        pytest.param("planted cases stress", marks=thorough),
        pytest.param("screening replays layers families cases-torch stress-torch", marks=thorough),
    ],
)
def test_the_steps_pass_on_a_healthy_gpu_and_leave_one_archive(opcheck, check, steps):
    ran, _ = check(*steps.split(), "--archive", "all.tar.gz", code=0)
    assert ran == steps.split()
    with tarfile.open(opcheck.folder / "all.tar.gz") as archive:
        for step in ran:
            assert json.load(archive.extractfile(f"{step}/report-1.json"))["format"] == "opcheck-report/1"


def test_the_main_job_runs_on_rocm(opcheck, check):
    check("one_hot", "--device", "rocm", scenario="rocm-6.3", code=0)
    assert load_report(opcheck.folder / "gpu-check/one_hot/report-1.json")["verdict"] == "pass"


def test_it_goes_on_after_its_deadline_and_repeats_only_what_has_not_passed(check):
    assert check("one_hot", "doctor", "--deadline", "0", code=3)[0] == []
    assert check("one_hot", code=0)[0] == ["one_hot"]
    assert check("one_hot", "doctor", code=0)[0] == ["doctor"]
    assert check("one_hot", "--device", "rocm", code=1)[0] == ["one_hot"]  # a pass counts only for its own options
    assert "cut off" in check("training", "--deadline", "0.5", code=1)[1]["training"]


def test_a_step_that_cannot_run_or_finds_a_fault_fails(check):
    _, rows = check("opinfo", "compiled", "one_hot-torch", STAND_IN_WRONG="scatter_.value:1", code=1)
    assert "cannot run without expecttest" in rows["opinfo"]
    assert "cannot run without triton" in rows["compiled"]
    assert "FAIL one_hot is wrong" in rows["one_hot-torch"]
