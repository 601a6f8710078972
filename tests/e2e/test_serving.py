"""The real vLLM, bitsandbytes, torchao and a mixture of experts, on the CPU: scripts/release-check serving."""

import os

import pytest
from conftest import ROOT, tool
from test_watch import ON_CPU, QUICK, plain_output, watch

pytestmark = pytest.mark.skipif(not os.environ.get("OPCHECK_TEST_SERVING"), reason="scripts/release-check serving")
PRODUCT = "model.layers.1.mlp.down_proj"


def command_for(model, *words):
    return [tool("serving") / "bin/python", ROOT / "tests/models/serving.py", model, *words]


def tokens_in(output):
    return [line for line in output.splitlines() if "tokens:" in line][0].split("tokens:")[1]  # noqa: RUF015


@pytest.mark.parametrize("model", ["vllm", "4-bit", "8-bit", "torchao", "experts"])
def test_a_healthy_model_passes_with_nothing_unjudged_and_the_same_tokens(opcheck, model):
    run = watch(opcheck, *command_for(model), options=ON_CPU, code=0)
    assert (run.report["watch"]["not_covered"], tokens_in(run.out)) == (
        [],
        tokens_in(plain_output(*command_for(model))),
    )


def has_bfloat16_instructions():
    with open("/proc/cpuinfo") as facts:
        return "avx512_bf16" in facts.read()


@pytest.mark.parametrize(
    ("model", "operator", "module"),
    [
        ("vllm", "_C::cpu_attention_with_kv_cache", "model.layers.1.self_attn.attn"),
        ("vllm", "_C::onednn_mm", PRODUCT),
        ("4-bit", f"bitsandbytes::{'gemv' if has_bfloat16_instructions() else 'gemm'}_4bit", PRODUCT),
        ("8-bit", "bitsandbytes::int8_mixed_scaled_mm", PRODUCT),
        ("torchao", "aten::_int_mm", PRODUCT),
        ("experts", "aten::topk", "model.layers.1.mlp.gate"),
        ("experts", "aten::_grouped_mm", "model.layers.1.mlp.experts"),
    ],
)
def test_a_planted_fault_is_named_alone_with_its_layer(opcheck, model, operator, module):
    run = watch(opcheck, *command_for(model, "--plant", operator, module), options=[*ON_CPU, *QUICK], code=1)
    assert {(entry["op"], entry["where"]["module"]) for entry in run.wrong} == {(operator, module)}


def test_the_libraries_other_kernels_meet_their_references(opcheck):
    command = [tool("serving") / "bin/python", ROOT / "tests/models/library_kernels.py"]
    run = watch(opcheck, *command, options=[*ON_CPU, *QUICK, "--all"], code=0)
    assert len({entry["op"] for entry in run.report["cases"] if not entry["op"].startswith("aten::")}) == 21
