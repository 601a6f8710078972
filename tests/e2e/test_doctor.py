"""Each rule about facts, raised and narrowly missed; and selftest, which does that for most rules about results."""

import os
import re
import subprocess

import machines
import pytest
from conftest import OPCHECK, ROOT, load_report
from machines import mi210_node, no_driver, nvidia_container, radeon_desktop

NO_GPUS = {"devices": 0}
XID = "4,9,9,-;NVRM: Xid (PCI:0000:c3:00): 79, pid=12, name=secret-project, GPU has fallen off the bus.\n"
AMD_LOG = "3,1,1,-;amdgpu 0000:c3:00.0: "
HARMLESS = AMD_LOG + "[drm] REG_WAIT timeout 1us\n6,2,2,-;Kernel command line: amdgpu.lockup_timeout=9\n"
RAS = "sys/bus/pci/devices/0000:c3:00.0/ras/aca_umc"
DKMS = {"sys/module/amdgpu/version": "6.19.14.31400000\n", "var/lib/dkms/amdgpu/6.19.14-2364437.24.04/source": ""}
TWO = {"devices": 2, "architecture": "gfx1030"}


def without_nvidia_files(root):
    return nvidia_container(root).remove("dev/nvidiactl", "dev/nvidia3")


def with_dkms(version):
    return lambda root: mi210_node(root).write({f"var/lib/dkms/amdgpu/{version}/source": ""})


def with_log(text):
    return lambda root: nvidia_container(root).write({"dev/kmsg": text})


def mi210_with(files):
    return lambda root: mi210_node(root).write(files)


def mi210(**changes):
    return lambda root: mi210_node(root, **changes)


# A finding, its severity, then what raises it and what does not: a machine, a scenario, its changes, variables.
RULES = [
    ("no-gpu", "error", (machines.Machine, "rocm-5.2", NO_GPUS, {}), (mi210_node, "rocm-5.2", NO_GPUS, {})),
    ("no-driver", "error", (no_driver, "cuda", NO_GPUS, {}), (nvidia_container, "cuda", NO_GPUS, {})),
    (
        "device-files-missing",
        "error",
        (without_nvidia_files, "cuda", NO_GPUS, {}),
        (without_nvidia_files, "cuda", {}, {}),
    ),
    (
        "gpus-hidden",
        "error",
        (mi210_node, "rocm-5.2", NO_GPUS, {"HIP_VISIBLE_DEVICES": "1"}),
        (mi210_node, "rocm-5.2", NO_GPUS, {"HIP_VISIBLE_DEVICES": "0"}),
    ),
    (
        "gpus-hidden",
        "error",
        (nvidia_container, "cuda", NO_GPUS, {"CUDA_VISIBLE_DEVICES": ""}),
        (nvidia_container, "cuda", NO_GPUS, {"HIP_VISIBLE_DEVICES": ""}),
    ),
    (
        "stub-or-compat-library",
        "error",
        (nvidia_container, "cuda", {"init_error": 34}, {}),
        (nvidia_container, "cuda", {"init_error": 3}, {}),
    ),
    (
        "stub-or-compat-library",
        "warning",
        (nvidia_container, "cuda", {"folder": "compat", "driver": "535.54.03"}, {}),
        (nvidia_container, "cuda", {"folder": "compat", "driver": "590.1.1"}, {}),
    ),
    (
        "driver-mismatch",
        "error",
        (nvidia_container, "cuda", {"init_error": 803, "driver": "580.82.07"}, {}),
        (nvidia_container, "cuda", {}, {}),
    ),
    (
        "driver-mismatch",
        "warning",
        (with_dkms("6.8.5-2009582"), "rocm-5.2", {}, {}),
        (with_dkms("5.18.13-1528701"), "rocm-5.2", {}, {}),
    ),
    (
        "runtime-too-new",
        "error",
        (nvidia_container, "cuda-old-driver", {}, {}),
        (nvidia_container, "cuda", {"version": 13010}, {}),
    ),
    (
        "compiler-too-new",
        "warning",
        (nvidia_container, "cuda-old-driver", {"version": 12020}, {}),
        (nvidia_container, "cuda", {}, {}),
    ),
    (
        "compiler-too-new",
        "error",
        (nvidia_container, "cuda", {"architecture": "sm_150", "refuse_ptx": 1}, {}),
        (nvidia_container, "cuda", {"architecture": "sm_150"}, {}),
    ),
    (
        "unknown-architecture",
        "error",
        (mi210_node, "rocm-5.2", {"architecture": "gfx942"}, {}),
        (mi210_node, "rocm-5.2", {"architecture": "gfx908"}, {}),
    ),
    (
        "device-unavailable",
        "error",
        (nvidia_container, "cuda", {"init_error": 3}, {}),
        (nvidia_container, "cuda", {}, {}),
    ),
    (
        "architecture-override",
        "warning",
        (mi210_node, "rocm-5.2", {}, {"HSA_OVERRIDE_GFX_VERSION": "9.0.8"}),
        (mi210_node, "rocm-5.2", {}, {}),
    ),
    (
        "architecture-override",
        "warning",
        (mi210_node, "rocm-5.2", {}, {"HSA_OVERRIDE_GFX_VERSION_1": "10.3.0"}),
        (mi210_node, "rocm-5.2", {}, {"HSA_OVERRIDE_GFX_VERSION_1": "9.0.10"}),
    ),
    (
        "architecture-override",
        "note",
        (radeon_desktop, "rocm-5.2", TWO, {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}),
        (radeon_desktop, "rocm-5.2", TWO, {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}),
    ),
    (
        "integrated-gpu-first",
        "warning",
        (radeon_desktop, "rocm-5.2", TWO, {}),
        (lambda root: radeon_desktop(root, False), "rocm-5.2", TWO, {}),
    ),
    (
        "no-pcie-atomics",
        "warning",
        (mi210(link_flags=13), "rocm-5.2", {}, {}),
        (mi210(link_flags=13, link_type=11), "rocm-5.2", {}, {}),
    ),
    (
        "no-pcie-atomics",
        "warning",
        (machines.Machine, "rocm-6.3", {"hostcall": "error"}, {}),
        (mi210(link_flags=12), "rocm-6.3", {}, {}),
    ),
    ("ecc-errors", "error", (mi210(uncorrected=2), "rocm-5.2", {}, {}), (mi210_node, "rocm-5.2", {}, {})),
    (
        "ecc-errors",
        "error",
        (nvidia_container, "cuda", {"ecc_errors": 1}, {}),
        (nvidia_container, "cuda", {"ecc_errors": 1, "no_ecc": 1}, {}),
    ),
    (
        "kernel-log-faults",
        "warning",
        (with_log(XID), "cuda", {}, {}),
        (with_log("6,1,1,-;NVRM: loading NVIDIA\n"), "cuda", {}, {}),
    ),
    (
        "kernel-log-faults",
        "warning",
        (mi210_with({"dev/kmsg": AMD_LOG + "10 uncorrectable hardware errors detected\n"}), "rocm-5.2", {}, {}),
        (mi210_with({"dev/kmsg": HARMLESS}), "rocm-5.2", {}, {}),
    ),
    (
        "ecc-errors",
        "error",
        (mi210_with({RAS: "ue: 1\nce: 0\nde: 0\n"}), "rocm-5.2", {"partition": 3}, {}),
        (mi210_with({RAS: "ue: 0\nce: 5\nde: 0\n"}), "rocm-5.2", {"partition": 3}, {}),
    ),
    (
        "driver-mismatch",
        "warning",
        (mi210_with({**DKMS, "sys/module/amdgpu/version": "6.19.1\n"}), "rocm-5.2", {}, {}),
        (mi210_with(DKMS), "rocm-5.2", {}, {}),
    ),
]


@pytest.mark.parametrize(("finding", "severity", "hit", "miss"), RULES, ids=[rule[0] for rule in RULES])
def test_a_rule_fires_on_its_cause_and_not_on_a_near_miss(opcheck, double, finding, severity, hit, miss):
    for name, (machine, scenario, changes, env) in {"hit": hit, "miss": miss}.items():
        changes = {**changes, "folder": f"{name}/{changes.get('folder', 'lib')}"}
        # An ordinary run applies these rules too, and is quicker than the doctor.
        run = opcheck(
            "zeros",
            "--case",
            "float32/0-d",
            *double(scenario, **changes),
            *machine(opcheck.folder / name / "root").options,
            env=env,
        )
        raised = (finding, severity) in [(f["id"], f["severity"]) for f in run.report["findings"]]
        assert raised == (name == "hit"), run.out
        assert not raised or (run.code != 0) == (severity == "error")
        assert "secret-project" not in run.path.read_text()


def test_device_files_that_may_not_be_opened(opcheck, double):
    machine = mi210_node(opcheck.folder / "root")
    # Root may open anything, unless it gives that right up.
    as_user = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [
        *as_user,
        OPCHECK,
        "doctor",
        *double("rocm-5.2", devices=0),
        *machine.options,
        "--json",
        opcheck.folder / "r.json",
    ]
    for mode, raised in ((0o600, False), (0o060, True)):
        (machine.root / "dev/kfd").chmod(mode)
        assert subprocess.run(command, env=opcheck.env, capture_output=True, check=False).returncode == 3
        findings = {f["id"]: f for f in load_report(opcheck.folder / "r.json")["findings"]}
        assert ("device-permission" in findings) == raised
    assert "/dev/kfd: Permission denied (errno 13)" in findings["device-permission"]["evidence"][0]
    assert "usermod -aG" in findings["device-permission"]["next_step"]


@pytest.mark.skipif("sanitize" in str(OPCHECK), reason="AddressSanitizer must be the first library")
def test_libraries_from_two_installations(opcheck, double):
    options = double("cuda")
    other = opcheck.folder / "other/libcudart.so.13"
    other.parent.mkdir()
    other.write_bytes((options[3] / "libcublas.so.13").read_bytes())
    assert opcheck("doctor", *options, env={"LD_PRELOAD": other}, code=0).findings == ["mixed-installs"]
    assert (
        opcheck(
            "doctor", *options, env={"LD_PRELOAD": other.rename(other.with_name("libcudart.so.12"))}, code=0
        ).findings
        == []
    )


def test_a_missing_gpu(opcheck):
    assert opcheck("doctor", "--device", "emu:all", "--expect-gpus", "3", code=1).findings == ["gpus-missing"]
    assert opcheck("doctor", "--device", "emu:all", "--expect-gpus", "2", code=0).findings == []


@pytest.mark.parametrize(
    ("scenario", "machine"), [("rocm-5.2", mi210_node), ("rocm-6.3", machines.Machine), ("cuda", nvidia_container)]
)
def test_a_healthy_double_gets_no_warning(opcheck, double, scenario, machine):
    run = opcheck(
        "doctor", *double(scenario, scenario[:4] + ":all", devices=3), *machine(opcheck.folder / "root").options, code=0
    )
    assert run.findings == []
    assert {check["state"] for check in run.report["checks"]} == {"passed", "not applicable"}
    assert sum(entry["id"].startswith("probe/peer-copy") for entry in run.report["cases"]) == 6


def test_a_failed_check_has_its_evidence_and_a_next_step(opcheck, double):
    checks = opcheck("doctor", *double("rocm-5.4"), code=1).report["checks"]
    failed = [check for check in checks if check["state"] == "failed"]
    assert [check["id"] for check in failed] == ["probe/kernel-assert", "probe/kernel-printf"]
    assert all("never ran" in check["evidence"] and "PCIe atomics" in check["next_step"] for check in failed)


@pytest.mark.parametrize(
    ("kernel", "fault", "finding"),
    [
        ("probe_shuffles", "bit-flip", "opcheck-helper-suspect"),
        ("probe_write_pattern", "bit-flip", "memory-corruption"),
        ("probe_step_f64", "bit-flip", "rounding-wrong"),
    ],
)
def test_a_fault_in_one_probe_is_named(opcheck, double, kernel, fault, finding):
    assert finding in opcheck("doctor", *double("cuda", faulty_kernel=kernel, kernel_fault=fault), code=1).findings


def test_selftest_catches_and_names_every_fault(opcheck):
    out = opcheck("selftest", code=0).out
    assert len(re.findall(r"^ok ", out, re.MULTILINE)) == 18
    assert "PASS 17 planted faults" in out


def test_every_finding_is_documented():
    sources = "".join((ROOT / "src/diagnose" / name).read_text() for name in ("fact_rules.cpp", "result_rules.cpp"))
    documented = re.findall(
        r"^\| `([a-z-]+)` \|", (ROOT / "docs/findings.md").read_text().split("## Probes")[0], re.MULTILINE
    )
    assert sorted(re.findall(r'^    \{"([a-z-]+)",', sources, re.MULTILINE)) == sorted(documented)
