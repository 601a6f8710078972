"""The table of known faults, and `--known builtin`, on a real PyTorch."""

import json
import os
import re
from xml.etree import ElementTree

import pytest
from conftest import ROOT, planted, python

EMPTY = {"dtype": "float32", "shape": [0, 3], "data": []}
KNOWN = {"op": "multi_margin_loss", "args": {"input": EMPTY, "target": [], "reduction": "sum"}}


def on_cpu():
    return ["--device", "torch:cpu", "--python", python(), "--investigate", 0]


def test_the_manual_and_the_scripts_are_the_tables(opcheck):
    page = (ROOT / "docs/known-faults.md").read_text()
    table = opcheck("known", "--markdown", code=0).out
    assert page[page.index("| operator |") :] == table, "replace the table with the output of: opcheck known --markdown"
    ids = re.findall(r"^(\w+): ", opcheck("known", code=0).out, re.MULTILINE)
    assert sorted(ids) == sorted(script.stem for script in (ROOT / "examples/pytorch-faults").glob("*.py"))


def test_a_known_fault_is_marked_after_a_new_one_in_every_form_and_only_it_is_accepted(opcheck):
    """The new fault is in the same operator as a known one, and has the same symptom."""
    opcheck.write(
        "import torch\nreal = torch.fmod\n"
        "torch.fmod = lambda x, y: real(x, y) * (float('nan') if x.numel() == 3 else 1)\n"
        "torch.__version__ = __import__('os').environ.get('POSE_AS', torch.__version__)",
        "sitecustomize.py",
    )
    huge = {"id": "huge", "op": "fmod", "args": {"input": [3e38] * 64, "other": [0.375] * 64}}
    new = {"id": "new", "op": "fmod", "args": {"input": [5.0, 6.0, 7.0], "other": [2.0] * 3}}
    words = ["run", opcheck.write([KNOWN, huge, new]), *on_cpu(), "--known", "builtin"]
    env = {"PYTHONPATH": opcheck.folder}
    run = opcheck(*words, "--junit", "junit.xml", env=env, code=1)
    assert [entry.get("known") for entry in run.wrong] == ["margin_loss_empty_batch", "fmod_huge_quotient", None]
    assert ["known" in finding for finding in run.report["findings"]] == [False, True, True]
    assert run.out.startswith("FAIL fmod is wrong")
    assert run.out.index("error pytorch-fault") < run.out.index("known margin_loss_empty_batch")
    messages = [failure.get("message") for failure in ElementTree.parse(opcheck.folder / "junit.xml").iter("failure")]
    assert [message.startswith("known fault") for message in messages] == [False, True, True]
    page = opcheck("render", run.path, "--format", "html", code=0).out
    assert page.index('<section class="error">') < page.index("Known fault.") < page.index("1 known</td>")
    assert "known fault" not in opcheck("render", run.path, code=0).out
    assert "This is a known fault" in opcheck("render", run.path, "--case", "huge", code=0).out

    mine = opcheck.write([{"id": "new", "reason": "mine"}], "mine.json")
    compare = ["compare", opcheck("neg", "--case", "float32/1", "--device", "emu").path, run.path, "--json", "-"]
    assert [c["id"] for c in json.loads(opcheck(*compare, "--known", "builtin").out)["newly_failing"]] == ["new"]
    assert json.loads(opcheck(*compare, "--known", "builtin", "--known", mine).out)["newly_failing"] == []

    other_release = opcheck(*words, "--case", "huge", env={**env, "POSE_AS": "2.14.0"}, code=1)
    assert "known" not in other_release.wrong[0]


def test_another_fault_in_the_same_operator_and_dtype_is_not_known(opcheck):
    words = ["grid_sample", "sgd", "--quick", "--dtype", "bfloat16", *on_cpu(), "--known", "builtin"]
    assert opcheck(*words, code=0).wrong
    run = opcheck(*words, env=planted(kernels=["brighter-samples", "brighter-volumes", "wild-step"]), code=1)
    assert {entry["op"] for entry in run.wrong} == {"grid_sample", "sgd"}
    assert not any("known" in entry for entry in run.wrong)


def test_a_wrong_bilinear_sample_of_a_small_half_image_is_not_known(opcheck):
    image = {"dtype": "bfloat16", "shape": [1, 2, 5, 8], "fill": {"kind": "constant", "value": 3}}
    args = {"input": image, "grid": {"dtype": "bfloat16", "shape": [1, 1, 1, 2], "data": [0.3, -0.4]}}
    kernel = {"interpolation_mode": 0, "padding_mode": 0, "align_corners": False}
    calls = [{"op": "grid_sample", "args": args}, {"op": "aten::grid_sampler_2d", "args": {**args, **kernel}}]
    words = ["run", opcheck.write(calls), *on_cpu(), "--known", "builtin", "--investigate", 0]
    run = opcheck(*words, env=planted(kernels=["negated-samples"]), code=1)
    assert ["known" in entry for entry in run.wrong] == [False, False]


def test_a_half_image_is_known_to_be_misread_only_past_32767_elements(opcheck):
    def corner(rows):
        """The offset keeps the stray read inside the tensor's storage."""
        image = {"dtype": "float16", "shape": [1, 1, rows, 256], "offset": 65536}
        image["fill"] = {"kind": "constant", "value": 1}
        grid = {"dtype": "float16", "shape": [1, 1, 1, 2], "data": [-1, 1]}
        args = {"input": image, "grid": grid, "mode": "nearest", "align_corners": True}
        return opcheck.write({"op": "grid_sample", "args": args})

    run = opcheck("run", corner(129), *on_cpu(), "--known", "builtin", code=0)
    assert [entry["known"] for entry in run.wrong] == ["grid_sample_half_large_image"]
    opcheck("run", corner(128), *on_cpu(), "--known", "builtin", env=planted(kernels=["brighter-samples"]), code=1)


def test_watch_knows_a_fault_by_the_kernel_that_it_sees(opcheck):
    program = """import torch, torch.nn.functional as F
torch.manual_seed(0)
torch.nn.Embedding(2, 8).bfloat16()(torch.zeros(4, 1024).long()).sum().backward()
torch.nn.LayerNorm(64).bfloat16()(torch.randn(8192, 64).bfloat16()).sum().backward()
x = torch.randn(1000).bfloat16()
x.grad = torch.randn_like(x)
torch.optim.SGD([x], 0.5, fused=True).step()
x = torch.randn(5, 4, requires_grad=True)
F.batch_norm(x, None, None, torch.randn(8)[::2], training=True).backward(torch.randn(5, 4))
x = torch.ones(1, 2, 256, 256).half().contiguous(memory_format=torch.channels_last).requires_grad_()
F.avg_pool2d(x, 256).sum().backward()
torch.arange(100.0)[:1].expand(1, 99).median(-1)
torch.use_deterministic_algorithms(True)  # new memory then holds NaN
F.multi_margin_loss(torch.zeros(0, 3), torch.zeros(0).long(), reduction="sum")
"""
    run = opcheck("watch", *on_cpu(), "--known", "builtin", "--", python(), opcheck.write(program, "p.py"), code=0)
    assert {entry["known"] for entry in run.wrong} == {
        "embedding_gradient_half",
        "layer_norm_gradient_half",
        "fused_sgd_half",
        "batch_norm_gradient_strided_weight",
        "avg_pool_gradient_float16",
        "median_of_expanded",
        "margin_loss_empty_batch",
    }


@pytest.mark.parametrize("code", [0, 1])
def test_watch_knows_a_fault_at_any_number_of_sizes_and_it_hides_no_later_one(opcheck, code):
    program = f"""import torch
table = torch.nn.Embedding(2, 8).bfloat16()
def step(length):
    table(torch.zeros(length).long()).sum().backward()
for length in range(4000, 4005):
    step(length)
library = torch.library.Library("aten", "IMPL")
if {code}:
    library.impl("embedding_dense_backward", lambda given, *_: given.new_full((2, 8), given.element_size()), "CPU")
step(4004)
"""
    words = ["watch", *on_cpu(), "--all", "--known", "builtin", "--", python(), opcheck.write(program, "p.py")]
    assert sorted("known" in entry for entry in opcheck(*words, code=code).wrong) == [code == 0, *[True] * 4]


@pytest.mark.slow
def test_the_first_place_that_watch_shows_is_that_of_the_new_fault(opcheck):
    program = """import torch
torch.nn.LayerNorm(64).bfloat16()(torch.randn(8192, 64).bfloat16()).sum().backward()
torch.full((1,), 2.0).bfloat16().add_(torch.full((1,), 1.77).bfloat16(), alpha=-0.2)
"""
    words = ["--strict", "--known", "builtin", "--investigate", 0, "--", python(), opcheck.write(program, "p.py")]
    said = opcheck("watch", *on_cpu(), *words, code=1).err
    headline, place = said[said.index("FAIL") : said.index("seen:")].split("\n", 1)
    assert ("aten::add_" in headline, "p.py:3" in place) == (True, True)


def test_on_a_gpu_only_a_fault_in_shared_code_is_known(opcheck, stand_in):
    """The CPU's fault of fmod would be a new one there."""
    huge = {"op": "fmod", "args": {"input": [3e38] * 64, "other": [0.375] * 64}}
    words = ["--device", "torch:cuda", "--python", python(), "--investigate", 0, "--known", "builtin"]
    run = opcheck("run", opcheck.write([KNOWN, huge]), *words, env={"STAND_IN_WRONG": "fmod.Tensor:nan"}, code=1)
    assert [entry.get("known") for entry in run.wrong] == ["margin_loss_empty_batch", None]


def test_running_statistics_are_known_only_to_stay_as_they_were(opcheck, stand_in):
    def tensor(*shape, **layout):
        return {"dtype": "float32", "shape": shape, "fill": {"kind": "uniform", "low": 1, "high": 2}, **layout}

    args = {name: tensor(8) for name in ("weight", "bias", "running_var")}
    args.update(input=tensor(5, 8, 4), running_mean=tensor(8, strides=[2]), training=True)
    words = ["run", opcheck.write({"op": "batch_norm", "args": args}), "--device", "torch:cuda", "--python", python()]
    words += ["--investigate", 0, "--known", "builtin"]
    assert opcheck(*words, code=0).wrong[0]["known"] == "batch_norm_strided_statistics"
    assert "known" not in opcheck(*words, env={"STAND_IN_WRONG": "cudnn_batch_norm:nan"}, code=1).wrong[0]


def test_known_faults_alone_pass_only_once_accepted(opcheck):
    run = opcheck("run", opcheck.write(KNOWN), *on_cpu(), code=1)
    assert run.out.startswith("FAIL only through known faults of PyTorch")
    opcheck("fleet", run.path, code=1)
    opcheck("fleet", run.path, "--known", "builtin", code=0)
    assert opcheck("run", run.path, *on_cpu(), "--known", "builtin", code=0).report["verdict"] == "fail"


@pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_THOROUGH"), reason="scripts/release-check runs it")
def test_smoke_passes_on_the_cpu_until_a_fault_is_planted(opcheck):
    opcheck("smoke", *on_cpu(), "--known", "builtin", code=0)
    opcheck("smoke", *on_cpu(), "--known", "builtin", env=planted("long-rows"), code=1)
