"""Plain implementations of the libraries' other kernels, as in library_attention.py."""

import math

import torch
from library_attention import FLOAT8, HALF, randn, sample
from opcheck.rules.kernels.bitsandbytes import CODES


def off(fault):
    return 1.06 if fault == "scale" else 1.0


def writes(target, compute):
    def kernel(fault):
        target.copy_(compute() * off(fault))

    return kernel


@sample("_C::rotary_embedding", faults="position")
def rotary(is_neox=True):
    positions, table, query, key = torch.tensor([3, 90, 4, 17, 0, 55]), randn(99, 8), randn(6, 4 * 12), randn(6, 2, 12)

    def kernel(fault):
        for token, position in enumerate(positions.tolist()):
            row = table[position + (bool(fault) and token == 5)].float()
            for head in [*query[token].view(-1, 12), *key[token]]:
                for i in range(4):
                    first, second = (2 + i, 6 + i) if is_neox else (2 + 2 * i, 3 + 2 * i)
                    turned = complex(head[first], head[second]) * complex(row[i], row[4 + i])
                    head[first], head[second] = turned.real, turned.imag

    given = {"positions": positions, "query": query, "key": key, "head_size": 12, "cos_sin_cache": table}
    return {**given, "is_neox": is_neox, "rope_dim_offset": 2, "inverse": False}, kernel


sample("_C::rotary_embedding", faults="position")(lambda: rotary(False))


def normed(x, weight):
    return (x.float() / torch.linalg.vector_norm(x.float(), dim=-1, keepdim=True) * 8).to(HALF) * weight


@sample("_C::rms_norm", faults="scale")
def rms_norm():
    given = {"out": randn(40, 64), "input": randn(40, 64), "weight": randn(64), "epsilon": 1e-6}
    return given, writes(given["out"], lambda: normed(given["input"], given["weight"]))


@sample("_C::fused_add_rms_norm", faults="scale residual")
def add_and_norm():
    x, residual, weight = randn(40, 64), randn(40, 64), randn(64)

    def kernel(fault):
        total = x + residual
        x.copy_(normed(total, weight) * off(fault))
        if fault != "residual":
            residual.copy_(total)

    return {"input": x, "residual": residual, "weight": weight, "epsilon": 1e-6}, kernel


def silu(x):
    return (x.float() / (1 + (-x.float()).exp())).to(x.dtype)


GATED = {
    "_C::silu_and_mul": lambda x: silu(x[:, :32]) * x[:, 32:],
    "_C::mul_and_silu": lambda x: x[:, :32] * silu(x[:, 32:]),
    "_C::gelu_and_mul": lambda x: torch.special.ndtr(x[:, :32].float()) * x[:, :32] * x[:, 32:],
    "_C::gelu_tanh_and_mul": lambda x: (
        torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x.float() ** 3))[:, :32] * x[:, :32] * x[:, 32:]
    ),
    "_C::swigluoai_and_mul": lambda x: (
        silu(x[:, ::2].float().clamp(max=1.5) * 1.702) / 1.702 * (x[:, 1::2].float().clamp(-1.5, 1.5) + 1)
    ),
}


@sample(*GATED, faults="scale")
def gated(name):
    given = {"out": randn(40, 32), "input": randn(40, 64), "alpha": 1.702, "limit": 1.5}
    return given, writes(given["out"], lambda: GATED[name](given["input"]))


@sample("_moe_C::topk_softmax", "_moe_C::topk_sigmoid", faults="expert scale twice")
def routing(name):
    logits, bias = randn(20, 8), torch.rand(8) / 10
    logits[3], bias[6] = logits[3, 0], bias[5]  # a tie
    given = {"topk_weights": torch.empty(20, 2), "topk_indices": torch.empty(20, 2, dtype=torch.int32), "bias": bias}

    def kernel(fault):
        for token, row in enumerate(logits.float()):
            scores = row.exp() / (row.exp().sum() if "softmax" in name else 1 + row.exp())
            order = sorted(range(7, -1, -1), key=lambda expert: -float(scores[expert] + bias[expert]))
            chosen = [order[0], order[{"expert": 2, "twice": 0}.get(fault, 1) if token == 19 else 1]]
            given["topk_indices"][token] = torch.tensor(chosen)
            given["topk_weights"][token] = scores[chosen] / scores[chosen].sum() * (1 + 1.5 * ("sigmoid" in name))
        given["topk_weights"] *= 1.001 if fault == "scale" else 1

    more = {"token_expert_indices": torch.zeros(20, 2, dtype=torch.int32), "routed_scaling_factor": 2.5}
    return {**given, **more, "gating_output": logits, "renormalize": True}, kernel


@sample("_moe_C::moe_sum", faults="scale")
def moe_sum():
    given = {"input": randn(20, 3, 32), "output": randn(20, 32)}
    return given, writes(given["output"], lambda: sum(given["input"].float().unbind(1)))


@sample("vllm::fused_experts", faults="expert scale")
def experts():
    x, w1, w2, weights = randn(9, 64), randn(6, 96, 64) / 8, randn(6, 64, 48) / 7, torch.rand(9, 2)
    ids = torch.stack([torch.randperm(6)[:2] for _ in range(9)]).int()

    def kernel(fault):
        out = torch.zeros(9, 64)
        for token in range(9):
            for place in range(2):
                expert = (ids[token, place] + (fault == "expert" and token == 8)) % 6
                inner = w1[expert] @ x[token]
                out[token] += (w2[expert] @ (silu(inner[:48]) * inner[48:]) * weights[token, place]).to(HALF)
        return (out * (1.1 if fault == "scale" else 1)).to(HALF)

    return {
        "hidden_states": x,
        "w1": w1,
        "w2": w2,
        "topk_weights": weights,
        "topk_ids": ids,
        "activation": "silu",
    }, kernel


def scaled_product(dtype, rows, columns):
    """`rows` and `columns` are the shapes of the scales."""
    a, b = ((torch.randn(shape) * 30).clamp(-127, 127).to(dtype) for shape in ((300, 256), (256, 384)))
    given = {"out": randn(300, 384), "a": a, "b": b, "bias": randn(384)}
    given.update(a_scales=(torch.rand(rows) + 0.5) / 100, b_scales=(torch.rand(columns) + 0.5) / 100)

    def kernel(fault):
        total = given["bias"].float()
        for block in range(2):
            left, right = given["a_scales"][:, block % rows[1], None], given["b_scales"][block % columns[0]].clone()
            right[-1] *= off(fault)
            terms = slice(128 * block, 128 * block + 128)
            total = total + a.float()[:, terms] @ b.float()[terms] * left * right.repeat_interleave(384 // len(right))
        given["out"].copy_(total)

    return given, kernel


for _form in [(FLOAT8, (1, 1), (1, 1)), (torch.int8, (300, 1), (1, 384)), (FLOAT8, (300, 2), (2, 3))]:
    sample("_C::cutlass_scaled_mm", faults="scale")(lambda form=_form: scaled_product(*form))

QUANTISERS = {  # the codes' dtype, and how many values share a scale
    "_C::static_scaled_fp8_quant": (FLOAT8, 0),
    "_C::static_scaled_int8_quant": (torch.int8, 0),
    "_C::dynamic_scaled_fp8_quant": (FLOAT8, 40 * 64),
    "_C::dynamic_scaled_int8_quant": (torch.int8, 64),
    "_C::dynamic_per_token_scaled_fp8_quant": (FLOAT8, 64),
    "_C::per_token_group_fp8_quant": (FLOAT8, 16),
}


@sample(*QUANTISERS, faults="scale code")
def quantiser(name):
    """Values midway between two codes go away from zero, where PyTorch's own go to the even one."""
    (dtype, each), x = QUANTISERS[name], randn(40, 64)
    most, codes = 127 if dtype == torch.int8 else 448, torch.zeros(40, 64).to(dtype)
    scale = torch.zeros(40, 64 // each) if each in (16, 64) else torch.full((1,), 2.0**-6)

    def kernel(fault):
        groups = x.float().view(scale.numel(), -1)
        if each:
            scale.copy_(groups.abs().amax(1).view(scale.shape) / most)
        values = (groups / scale.view(-1, 1) * (1 + 2.0**-22) * off(fault)).clamp(-most - (most == 127), most)
        codes.copy_((values.round() if most == 127 else values).view(40, 64))
        codes.view(torch.uint8)[-1, -1] ^= 2 * (fault == "code")

    given = {"out": codes, "output_q": codes, "input": x, "scale": scale, "output_s": scale}
    return {**given, "group_size": 16, "eps": 1e-10, "fp8_min": -448.0, "fp8_max": 448.0}, kernel


@sample("_C::onednn_mm", faults="scale")
def packed_product():
    given = {
        "c": randn(20, 48),
        "a": randn(20, 64),
        "bias": randn(48),
        "handler_tensor": torch.tensor(7),
        "b": randn(64, 48),
    }
    return given, writes(given["c"], lambda: given["a"].float() @ given["b"].float() + given["bias"])


@sample("_C::greedy_argmax", faults="second")
def greedy():
    logits = torch.randn(4, 50)
    logits[0, 7] = logits[0, 30] = 9
    return {"logits": logits}, lambda fault: 49 - logits.flip(1).topk(2).indices[:, int(bool(fault))]


ROWS, TERMS, BLOCK = 512, 128, 64
TABLE = torch.linspace(-1, 1, 256) ** 3


def codes_of(values, table, block):
    blocks = values.float().view(-1, block)
    sizes = blocks.abs().amax(1)
    return ((blocks / sizes[:, None]).flatten()[:, None] - table).abs().argmin(1).byte(), sizes


def values_of(codes, sizes, table, block):
    return table[codes.long()].view(-1, block) * sizes[:, None]


def packed(codes):
    return (codes[::2] * 16 + codes[1::2])[:, None]


@sample("bitsandbytes::quantize_4bit", "bitsandbytes::quantize_blockwise", faults="scale code")
def blockwise(name):
    values, table = randn(ROWS, TERMS), torch.tensor(CODES["fp4"]) if "4bit" in name else TABLE

    def kernel(fault):
        codes, sizes = codes_of(values, table, BLOCK)
        codes[-1] ^= 2 * (fault == "code")
        return packed(codes) if "4bit" in name else codes.view(values.shape), sizes * off(fault)

    return {"A": values, "code": TABLE, "blocksize": BLOCK, "quant_type": "fp4"}, kernel


@sample("bitsandbytes::dequantize_4bit", "bitsandbytes::dequantize_blockwise", faults="scale")
def from_blocks(name):
    table = torch.tensor(CODES["nf4"]) if "4bit" in name else TABLE
    codes, sizes = codes_of(randn(ROWS, TERMS), table, BLOCK)
    given = {"A": packed(codes).view(-1, 2).view(HALF) if "4bit" in name else codes.view(ROWS, TERMS), "absmax": sizes}
    given.update(code=table, blocksize=BLOCK, quant_type="nf4", shape=[ROWS, TERMS])
    return given, lambda fault: (values_of(codes, sizes, table, BLOCK) * off(fault)).view(ROWS, TERMS).to(HALF)


def four_bit_product(form):
    table, x = torch.tensor(CODES["nf4"]), randn(2, 3, TERMS)
    codes, sizes = codes_of(randn(ROWS, TERMS), table, BLOCK)
    given = {"A": x, "B": packed(codes), "shapeB": [ROWS, TERMS], "absmax": sizes, "code": table, "blocksize": BLOCK}
    if form == "nested":
        inner, outer = codes_of(sizes - 2, TABLE, 256)
        given.update(absmax=outer, absmax_8bit=inner, absmax_code=TABLE, absmax_offset=torch.tensor(2.0))
        sizes = values_of(inner, outer, TABLE, 256).flatten() + 2
    if form == "cpu":
        grid = codes.view(ROWS, TERMS).tolist()
        pairs = [
            (first + i // 2, term + i % 2)
            for first in range(0, ROWS, 32)
            for term in range(0, TERMS, 2)
            for i in range(32)
        ]
        given["B"] = torch.tensor([grid[r][t] + 16 * grid[r + 16][t] for r, t in pairs]).byte().view(ROWS, -1)
        given["absmax"] = sizes.view(ROWS, -1).T.to(HALF).contiguous()

    def kernel(fault):
        weights = values_of(codes, sizes, table, BLOCK).view(ROWS, TERMS).to(HALF)
        return (x.float() @ weights.float().T * off(fault)).to(HALF)

    return {**given, "quant_type": "nf4"}, kernel


for _name, _form in [("gemv", "plain"), ("gemv", "cpu"), ("gemm", "plain"), ("gemm", "nested")]:
    sample(f"bitsandbytes::{_name}_4bit", faults="scale")(lambda form=_form: four_bit_product(form))


def rowwise(values):
    sizes = values.float().abs().amax(1)
    return (values.float() / sizes[:, None] * 127).round().to(torch.int8), sizes


@sample("bitsandbytes::int8_vectorwise_quant", faults="scale code")
def with_outliers():
    values = randn(40, 64, dtype=torch.float16)
    values[3, 5] = 9

    def kernel(fault):
        codes, sizes = rowwise(values.masked_fill(values > 6, 0))
        codes[:, 5] = fault == "code"
        return codes, sizes * off(fault), torch.tensor([5])

    return {"A": values, "threshold": 6.0}, kernel


INTEGER_PRODUCTS = ("vectorwise_dequant", "linear_matmul", "mm_dequant", "scaled_mm", "mixed_scaled_mm")


@sample(*(f"bitsandbytes::int8_{name}" for name in INTEGER_PRODUCTS), faults="scale")
def integer_products(name):
    x, bias, outliers = randn(40, TERMS, dtype=torch.float16), randn(ROWS, dtype=torch.float16), torch.tensor([5, 9])
    (left, rows), (right, columns) = rowwise(x.index_fill(1, outliers, 0)), rowwise(randn(ROWS, TERMS))
    weights, exact = right * columns[:, None] / 127, (left.float() @ right.float().T).int()
    product = (left * rows[:, None] / 127) @ weights.T + bias
    first, result = {
        "vectorwise_dequant": (right, weights),
        "linear_matmul": (left, exact),
        "mm_dequant": (exact, product.half()),
        "scaled_mm": (left, product.half()),
        "mixed_scaled_mm": (x, (product + x[:, outliers].float() @ weights[:, outliers].T).half()),
    }[name.split("int8_")[1]]

    def kernel(fault):
        given = (result * off(fault)).to(result.dtype)
        return (given, x[:, outliers]) if "mixed" in name else given

    given = {"A": first, "B": right, "CA": left, "CB": right, "SCA": rows, "SCB": columns, "outlier_cols": outliers}
    return {**given, "stats": columns, "row_stats": rows, "col_stats": columns, "bias": bias}, kernel
