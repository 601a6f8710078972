"""Runs the built program as a user would. Every report that a test reads is checked against the schema."""

import fcntl
import functools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "doubles"))

import runtimes
from runtimes import BUILD, ROOT, TOOLS

OPCHECK = BUILD / "opcheck"
REPORT_SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/report.schema.json").read_text()))
GPU_VARIABLES = ("HIP_", "HSA_", "ROCM_", "ROCR_", "CUDA_", "NVIDIA_", "SLURM", "LD_LIBRARY_PATH", "VIRTUAL_ENV")
WRITE_NO_REPORT = ("list", "known", "compile", "selftest", "compare", "fleet", "render", "repro")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: it runs only with OPCHECK_TEST_THOROUGH=1, as in scripts/release-check")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("OPCHECK_TEST_THOROUGH"):
        pytest.skip("scripts/release-check slow")


def missing(what):
    """CI installs everything, so there a missing tool is a failure."""
    (pytest.fail if os.environ.get("OPCHECK_REQUIRE_TOOLS") else pytest.skip)(f"not installed: {what}")


def tool(name):
    if not (TOOLS / name / ".complete").exists():
        missing(f"{name} (scripts/install-tools {name})")
    return TOOLS / name


@functools.cache
def built(target):
    """A narrowed scripts/test builds only what most tests need."""
    cmake = re.search(r"CMAKE_COMMAND:INTERNAL=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    with open(BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([cmake, "--build", BUILD, "--target", target], check=True, stdout=subprocess.DEVNULL)


def python(version="2.13.0"):
    return tool(f"torch-{version}") / "bin/python"


def planted(fault="", kernels=()):
    """The variables that plant faults in PyTorch: in its Python functions, and in its CPU kernels."""
    folder = Path(__file__).parent / "planted"
    return {"PYTHONPATH": folder, "PLANT": fault, "PLANT_KERNELS": " ".join(kernels), "PYTHONDONTWRITEBYTECODE": 1}


def compiler(*faults):
    """The variables for torch.compile, with faults planted in it. Compiled C++ is kept from one test run to the next."""
    # With conda-forge's build, Inductor takes seconds to find that its vector code cannot be loaded.
    cache = {"TORCHINDUCTOR_CACHE_DIR": TOOLS / "inductor-cache", "TORCHINDUCTOR_VEC_ISA_OK": 0}
    return {**planted(), **cache, "PLANT_COMPILER": " ".join(faults)}


def run_script(path, version="2.13.0", env=None, words=()):
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run([python(version), path, *words], env=variables, capture_output=True, text=True, check=False)


def reproducers(opcheck, run):
    return [opcheck.folder / name for name in opcheck("repro", run.path, "--output", "repro", code=0).out.split()]


def load_report(path):
    report = json.loads(Path(path).read_text())
    # Passing entries are many and alike, and the validator is slow.
    REPORT_SCHEMA.validate({**report, "cases": report["cases"][:40] + wrong_entries(report)[:40]})
    return report


def wrong_entries(report):
    return [e for e in report["cases"] if e["status"] in ("fail", "error", "crash", "timeout")]


@dataclass
class Run:
    code: int
    out: str
    err: str
    path: Path

    @functools.cached_property
    def report(self):
        return load_report(self.path)

    @property
    def findings(self):
        return [finding["id"] for finding in self.report["findings"]]

    @property
    def wrong(self):
        return wrong_entries(self.report)

    def finding(self, name):
        assert name in self.findings, self.out
        return self.report["findings"][self.findings.index(name)]


class Opcheck:
    def __init__(self, folder):
        self.folder = folder
        self.program = OPCHECK
        self.runs = 0
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(GPU_VARIABLES)}
        self.env.update({name: str(value) for name, value in planted().items()})
        self.env["OMP_WAIT_POLICY"] = "PASSIVE"  # or idle threads spin on the cores of the other tests
        self.env["OPCHECK_CACHE_DIR"] = os.environ.get("OPCHECK_CACHE_DIR", str(BUILD / "kernel-cache"))

    def __call__(self, *words, code=None, env=None, report=True, **options):
        self.runs += 1
        path = self.folder / f"report-{self.runs}.json"
        words = [str(word) for word in words]
        if report and words[0] not in WRITE_NO_REPORT and "--json" not in words:
            end = words.index("--") if "--" in words else len(words)
            words[end:end] = ["--json", str(path)]
        variables = {name: str(value) for name, value in {**self.env, **(env or {})}.items() if value is not None}
        options.setdefault("cwd", self.folder)
        done = subprocess.run(
            [self.program, *words], env=variables, capture_output=True, timeout=900, check=False, **options
        )
        run = Run(done.returncode, done.stdout.decode(), done.stderr.decode(), path)
        assert code is None or run.code == code, run.out + run.err
        return run

    def start(self, *words, **options):
        return subprocess.Popen([self.program, *map(str, words)], env=self.env, cwd=self.folder, **options)

    def write(self, content, name="cases.json"):
        path = self.folder / name
        path.write_bytes(
            content
            if isinstance(content, bytes)
            else (content if isinstance(content, str) else json.dumps(content)).encode()
        )
        return path


@pytest.fixture
def opcheck(tmp_path):
    return Opcheck(tmp_path)


@pytest.fixture
def stand_in(opcheck, monkeypatch):
    """Gives PyTorch the stand-in GPU, in opcheck and in each script that the test runs."""
    if not (BUILD / "tests/stand_in/libstand_in.so").exists():
        missing("the stand-in GPU (scripts/install-tools torch-2.13.0)")
    for name, value in {**planted(), "STAND_IN": "sm_90"}.items():
        monkeypatch.setenv(name, str(value))
        opcheck.env[name] = str(value)


@pytest.fixture
def double(tmp_path):
    """Gives the options that select a double playing a scenario of tests/doubles/runtimes.py."""

    def options(scenario, device=None, folder=None, **changes):
        try:
            path = runtimes.assemble(scenario, tmp_path / (folder or scenario), **changes)
        except runtimes.Missing as what:
            missing(what)
        return ["--device", device or scenario[:4], "--runtime-path", path]

    return options
