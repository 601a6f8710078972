"""`opcheck compile`, and the cache of compiled kernels."""

import os
import subprocess

import pytest
from conftest import tool

ONE_FILE = ["--only", "ops/engine/move.cuh"]


def cached(run):
    return "(1 from the cache)" in run.out


def test_only_the_kernel_with_an_assert_needs_hostcall(opcheck, double):
    options = double("rocm-5.2")
    run = opcheck("compile", *options, "--arch", "gfx90a", "--only", "ops/one_hot/*", "--output", "out", code=0)
    assert run.out.endswith("need hostcall: one_hot_scatter_assert\n")
    marked = {path.name: b"hidden_hostcall_buffer" in path.read_bytes() for path in (opcheck.folder / "out").iterdir()}
    assert marked == {"ops-one_hot-one_hot.gfx90a.hsaco": False, "ops-one_hot-one_hot_assert.gfx90a.hsaco": True}


def test_a_gpu_newer_than_the_compiler_gets_ptx(opcheck):
    opcheck(
        "compile",
        "--device",
        "cuda",
        "--runtime-path",
        tool("nvrtc-12.0"),
        "--arch",
        "sm_120",
        *ONE_FILE,
        "-o",
        "out",
        code=0,
    )
    assert ".target sm_90" in (opcheck.folder / "out/ops-engine-move.sm_120.ptx").read_text()


@pytest.mark.parametrize(("scenario", "architecture"), [("rocm-5.2", "gfx942"), ("cuda", "sm_52")])
def test_an_architecture_that_the_compiler_lacks_is_a_clear_error(opcheck, double, scenario, architecture):
    assert "does not know" in opcheck("compile", *double(scenario), "--arch", architecture, code=3).err


@pytest.fixture
def compile_with(opcheck, double):
    options = ["compile", *double("cuda"), "--only", "ops/one_hot/one_hot_assert.cuh"]
    opcheck.env["OPCHECK_CACHE_DIR"] = str(opcheck.folder / "cache")
    return options


def test_code_is_reused_only_for_the_same_architecture_and_compiler(opcheck, compile_with):
    assert not cached(opcheck(*compile_with, "--arch", "sm_90", code=0))
    assert cached(opcheck(*compile_with, "--arch", "sm_90", code=0))
    assert not cached(opcheck(*compile_with, "--arch", "sm_80", code=0))
    # An upgrade in place: the same name, and another file.
    builtins = next((opcheck.folder / "cuda").glob("libnvrtc-builtins*"))
    content = builtins.read_bytes()
    builtins.unlink()
    builtins.write_bytes(content + b"\0")
    assert not cached(opcheck(*compile_with, "--arch", "sm_90", code=0))


@pytest.mark.parametrize(
    "damage", [lambda code: code[:-9], lambda code: b"", lambda code: code[:99] + b"?" + code[100:]]
)
def test_a_damaged_entry_is_compiled_again(opcheck, compile_with, damage):
    opcheck(*compile_with, "--arch", "sm_90", code=0)
    for entry in (opcheck.folder / "cache").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert not cached(opcheck(*compile_with, "--arch", "sm_90", code=0))
    assert cached(opcheck(*compile_with, "--arch", "sm_90", code=0))


def test_a_cache_over_its_size_loses_the_entries_used_longest_ago(opcheck, compile_with):
    opcheck(*compile_with, "--arch", "sm_90", code=0)
    entry = next((opcheck.folder / "cache").iterdir())
    filler = entry.with_name("0" * len(entry.name))
    filler.touch()
    os.truncate(filler, 512 << 20)
    opcheck(*compile_with, "--arch", "sm_80", code=0)
    assert not entry.exists() and filler.exists()
    assert cached(opcheck(*compile_with, "--arch", "sm_80", code=0))


def test_concurrent_runs_share_one_cache(opcheck, compile_with):
    runs = [opcheck.start(*compile_with, "--arch", "sm_90", stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [run.wait() for run in runs] == [0] * 8
    assert len(os.listdir(opcheck.folder / "cache")) == 2
    assert cached(opcheck(*compile_with, "--arch", "sm_90", code=0))


@pytest.mark.parametrize("home", ["/proc", None])
def test_it_works_with_a_read_only_home_or_none(opcheck, compile_with, home):
    env = {"OPCHECK_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": home}
    assert not cached(opcheck(*compile_with, "--arch", "sm_90", env=env, code=0))
