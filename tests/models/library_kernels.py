"""The real kernels of vLLM's CPU build and of bitsandbytes, in the forms and sizes that a tiny model does not reach."""

import os

os.environ.update(VLLM_HOST_IP="127.0.0.1", VLLM_NO_USAGE_STATS="1", VLLM_LOGGING_LEVEL="ERROR")

import bitsandbytes.functional as bnb
import torch
from vllm import _custom_ops as engine

torch.manual_seed(0)
ops, packed = torch.ops._C, torch.ops.bitsandbytes


def attention(dtype, cache="auto", window=-1, softcap=0.0, sinks=None, slopes=None, page=32):
    queries, lengths, isa = [40, 1, 7], [100, 333, 7], "vec" if page == 32 else "vec16"
    keys, values = torch.zeros(2, 90, 2, page, 64, dtype=dtype if cache == "auto" else torch.uint8)
    table, scales = torch.randperm(90).int().view(3, 30), {"k_scale": 0.5, "v_scale": 0.25, "kv_cache_dtype": cache}
    slots = torch.tensor(
        [table[i, at // page] * page + at % page for i, n in enumerate(lengths) for at in range(n)]
    ).long()
    key, value = torch.randn(2, len(slots), 2, 64, dtype=dtype)
    engine.cpu_attn_reshape_and_cache(key, value, keys, values, slots, isa, **scales)
    query, lengths = torch.randn(48, 4, 64, dtype=dtype) * 2, torch.tensor(lengths).int()
    ends = torch.tensor([0, *queries]).cumsum(0).int()
    plan = engine.cpu_attn_get_scheduler_metadata(
        3, 4, 2, 64, lengths, dtype, ends, True, window, isa, True, kv_cache_dtype=cache
    )
    given = (ends, lengths, 0.125, True, slopes, window, table, softcap, plan, sinks)
    engine.cpu_attention_with_kv_cache(query, keys, values, torch.empty_like(query), *given, **scales)


for dtype in (torch.float32, torch.bfloat16, torch.float16):
    attention(dtype, window=50, softcap=5.0, sinks=torch.randn(4) + 3)
    attention(dtype, slopes=torch.tensor([0.5, 0.25, 0.1, 0.01]), page=16)
    x, weight = torch.randn(33, 256, dtype=dtype) * 2, torch.randn(256, dtype=dtype)
    for gated in (ops.silu_and_mul, ops.gelu_and_mul, ops.gelu_tanh_and_mul):
        gated(torch.empty(33, 128, dtype=dtype), x)
    ops.rms_norm(torch.empty_like(x), x, weight, 1e-6)
    ops.fused_add_rms_norm(x.clone(), x.flip(0), weight, 1e-6)
    for is_neox in (True, False):
        ops.rotary_embedding(
            torch.randint(999, (33,)), x.clone(), x[:, :128].clone(), 64, torch.randn(999, 64, dtype=dtype), is_neox
        )
    codes = torch.empty(x.shape, dtype=torch.int8)
    ops.dynamic_scaled_int8_quant(codes, x, torch.empty(33, 1), None)
    ops.static_scaled_int8_quant(codes, x, torch.tensor([1 / 32]), None)
if torch.backends.cpu.get_cpu_capability() == "AVX512":
    attention(torch.bfloat16, "fp8")

weights, x = torch.randn(2048, 1024, dtype=torch.bfloat16), torch.randn(700, 1024, dtype=torch.bfloat16)
for kind in ("nf4", "fp4"):
    codes, state = bnb.quantize_4bit(weights, quant_type=kind, compress_statistics=kind == "fp4")
    bnb.dequantize_4bit(codes, state)
    nested = (
        (state.state2.absmax, 64, kind, None, state.absmax, state.state2.code, state.offset) if state.nested else ()
    )
    packed.gemm_4bit(x, codes, weights.shape, *(nested or (state.absmax, 64, kind)))
bnb.dequantize_blockwise(*bnb.quantize_blockwise(weights.float()))
x[5, 9] = 20
(left, rows, outliers), (right, columns, _) = (
    bnb.int8_vectorwise_quant(x.half(), 6.0),
    bnb.int8_vectorwise_quant(weights.half()),
)
packed.int8_mixed_scaled_mm(x.half(), left, right, rows, columns, outliers)
packed.int8_scaled_mm(left, right, rows, columns)
bnb.int8_mm_dequant(bnb.int8_linear_matmul(left, right), rows, columns)
bnb.int8_vectorwise_dequant(right, columns)
