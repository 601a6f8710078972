"""Ways in which real runtimes fail, or only seem to."""

from machines import mi210_node

ZEROS = {"op": "zeros", "args": {"size": [1000]}}


def test_a_rocblas_that_aborts_for_want_of_kernels_is_unsupported_and_not_wrong(opcheck, double):
    run = opcheck("matmul", "--quick", *double("rocm-5.2", blas_lacks_gpu=1), code=0)
    vendor = [entry for entry in run.report["cases"] if entry["route"] == "vendor"]
    assert "unsupported" in {entry["status"] for entry in vendor}
    assert "has no kernels for the GPU" in " ".join(run.out.split())
    assert run.findings == []


def test_a_runtime_that_does_not_tell_its_free_memory_can_be_soaked(opcheck, double):
    options = double("rocm-5.2", no_memory_info=1, free=16 << 20)
    assert opcheck("soak", "--duration", "0.1", *options, code=0).findings == []


def test_a_partition_is_not_listed_as_another_gpu(opcheck, double):
    run = opcheck("env", *double("rocm-5.2", partition=3), *mi210_node(opcheck.folder / "root").options, code=0)
    assert [gpu["pci_address"] for gpu in run.report["environment"]["gpus"]] == ["0000:c3:00.0"]


def test_a_lost_copy_cannot_pass_on_the_answer_of_an_earlier_case(opcheck, double):
    options = [*double("cuda", good_downloads=3), "--investigate", 0]
    run = opcheck("run", opcheck.write([ZEROS] * 8), *options, code=1)
    assert [entry["status"] for entry in run.report["cases"]] == ["pass"] * 3 + ["fail"] * 5


def test_a_hang_while_the_output_is_copied_is_the_devices(opcheck, double):
    options = [*double("cuda", download_hangs=1), "--investigate", 0, "--timeout", 2]
    assert [entry["symptom"] for entry in opcheck("run", opcheck.write(ZEROS), *options, code=1).wrong] == ["hang"]


def test_fuzzing_ends_when_the_device_is_given_up(opcheck):
    options = ["--device", "emu", "--inject", "hang", "--timeout", 0.1, "--investigate", 0]
    summary = opcheck("fuzz", "add", "--duration", "10m", *options, code=1).report["summary"]
    assert summary["timeout"] == 5
    assert summary["skipped"] < 20
