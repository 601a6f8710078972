"""Plain implementations of the libraries' attention and caches, one query and one head at a time. They share nothing with
opcheck's references. Each sample gives its arguments and its kernel, which takes the fault to make."""

from types import SimpleNamespace

import torch

HEADS, SHARED, WIDTH, PAGE, PAGES = 4, 2, 32, 32, 12
QUERIES, LENGTHS = [5, 1, 3], [70, 33, 3]
HALF, FLOAT8 = torch.bfloat16, torch.float8_e4m3fn
SAMPLES = []


def sample(*names, faults):
    def add(make):
        SAMPLES.extend((name, make, faults.split()) for name in names)
        return make

    return add


def randn(*shape, dtype=HALF):
    return torch.randn(shape).to(dtype)


def integers(values):
    return torch.tensor(values, dtype=torch.int32)


def ends(lengths):
    return integers([sum(lengths[:i]) for i in range(len(lengths) + 1)])


def attend(q, k, v, scale, causal, left=-1, cap=0.0, sinks=None, slopes=None):
    """One sequence. It gives the output and the log-sum-exp, by token."""
    outputs, sums = [], []
    for i in range(len(q)):
        own = i + len(k) - len(q)
        seen = [j for j in range(len(k)) if (j <= own or not causal) and (left < 0 or j >= own - left)]
        for h in range(q.shape[1]):
            keys, values = (t[:, h * k.shape[1] // q.shape[1]].float()[seen] for t in (k, v))
            scores = keys @ q[i, h].float() * scale
            scores = cap * torch.tanh(scores / cap) if cap else scores
            scores = scores if slopes is None else scores - slopes[h] * (own - torch.tensor(seen)).abs()
            weights = scores.exp()
            total = weights.sum() + (0 if sinks is None else sinks[h].float().exp())
            outputs.append(weights @ values / total)
            sums.append(total.log())
    return torch.stack(outputs).view(q.shape), torch.stack(sums).view(q.shape[:2])


class Paged:
    """Three sequences, whose pages lie anywhere. The rest of the cache holds NaN."""

    def __init__(self, queries=QUERIES, dtype=HALF):
        self.queries, self.q = queries, randn(sum(queries), HEADS, WIDTH)
        self.table = torch.randperm(PAGES)[:9].int().view(3, 3)
        self.k, self.v = (randn(PAGES, PAGE, SHARED, WIDTH, dtype=dtype) for _ in range(2))
        unused = [page for page in range(PAGES) if page not in self.table]
        self.k[unused[0]] = self.v[unused[0]] = torch.nan

    def attend(self, fault, scale=0.2, scales=(1.0, 1.0), **options):
        table = self.table.clone()
        if fault == "page":
            table[0, 2] = table[2, 2]
        options.update({fault: None} if fault in ("sinks", "slopes") else {"cap": 0.0} if fault == "cap" else {})
        options.update({"left": options["left"] + 1} if fault == "window" else {})
        found = []
        for q, pages, length in zip(self.q.split(self.queries), table.long(), LENGTHS):
            k, v = (t.float()[pages].flatten(0, 1)[:length] * factor for t, factor in zip((self.k, self.v), scales))
            found.append(attend(q, k, v * (1.06 if fault == "scale" else 1), scale, True, **options))
        return torch.cat([out for out, _ in found]).to(HALF), torch.cat([sums for _, sums in found])


def dense(fault, q, k, v, **options):
    found = [attend(*each, 0.21 if fault == "scale" else 0.18, True, **options) for each in zip(q, k, v)]
    return torch.stack([out for out, _ in found]), torch.stack([sums.T for _, sums in found])


def dense_inputs():
    return {"q": randn(2, 9, HEADS, WIDTH), "k": randn(2, 12, SHARED, WIDTH), "v": randn(2, 12, SHARED, WIDTH)}


FLASH = {"softmax_scale": 0.18, "causal": True, "window_size_left": 6, "window_size_right": -1, "softcap": 3.0}


@sample("flash_attn::_flash_attn_forward", faults="scale sums")
def flash():
    given = dense_inputs()

    def kernel(fault):
        out, sums = dense(fault, **given, left=6, cap=3.0)
        return out.to(HALF), sums + (fault == "sums") / 10, torch.empty(0), torch.zeros(2, dtype=torch.int64)

    return {**given, **FLASH}, kernel


@sample("flash_attn::_flash_attn_backward", "flash_attn::_flash_attn_varlen_backward", faults="scale cap")
def flash_gradients(name):
    """In float32, since the library goes on from the output as it was rounded, and autograd does not."""
    given, dout = {name: tensor.float() for name, tensor in dense_inputs().items()}, torch.randn(2, 9, HEADS, WIDTH)
    out, sums = dense("", **given, left=6, cap=3.0)
    tensors = {**given, "dout": dout, "out": out, **{f"d{n}": torch.empty_like(t) for n, t in given.items()}}

    def kernel(fault):
        leaves = {name: tensor.clone().requires_grad_() for name, tensor in given.items()}
        dense(fault, **leaves, left=6, cap=0.0 if fault == "cap" else 3.0)[0].backward(dout)
        for name, leaf in leaves.items():
            tensors[f"d{name}"].copy_(leaf.grad)
        return torch.zeros(3)

    if "varlen" not in name:
        return {**tensors, **FLASH, "softmax_lse": sums}, kernel
    packed = {"cu_seqlens_q": ends([9, 9]), "cu_seqlens_k": ends([12, 12]), "softmax_lse": torch.cat(list(sums), 1)}
    return {**{name: t.flatten(0, 1) for name, t in tensors.items()}, **FLASH, **packed}, kernel


def packed_arguments(p):
    return {"q": p.q, "k": p.k, "v": p.v, "cu_seqlens_q": ends(p.queries), "block_table": p.table, "softmax_scale": 0.2}


@sample("flash_attn::_flash_attn_varlen_forward", faults="page scale window cap")
def flash_packed():
    p = Paged()

    def kernel(fault):
        out, sums = p.attend(fault, left=6, cap=3.0)
        return out, sums.T.contiguous(), torch.empty(0), torch.zeros(2, dtype=torch.int64)

    return {**FLASH, **packed_arguments(p), "cu_seqlens_k": ends(LENGTHS)}, kernel


@sample("flash_attn.flash_attn_interface:flash_attn_with_kvcache", faults="page slopes")
def flash_on_cache():
    p, slopes = Paged([1, 1, 1]), torch.tensor([0.5, 0.25, 0.12, 0.06])
    given = {"q": p.q[:, None], "k_cache": p.k, "v_cache": p.v, "cache_seqlens": integers(LENGTHS), "causal": True}
    given.update(block_table=p.table, softmax_scale=0.2, window_size=(-1, -1), alibi_slopes=slopes)
    return given, lambda fault: p.attend(fault, slopes=slopes)[0][:, None]


@sample(
    "vllm.vllm_flash_attn.flash_attn_interface:flash_attn_varlen_func",
    "vllm.v1.attention.ops.triton_unified_attention:unified_attention",
    faults="page scale sinks window cap",
)
def engine():
    p, sinks = Paged(dtype=FLOAT8), torch.tensor([1.0, 2.0, 0.0, 3.0])
    given = {**packed_arguments(p), "out": torch.empty_like(p.q), "seqused_k": integers(LENGTHS), "causal": True}
    given.update(window_size=[6, 0], softcap=3.0, s_aux=sinks, sinks=sinks, cp_world_size=1, chunk_lookback=-1)
    given.update(k_descale=torch.tensor(1.5).expand(3, 2), v_descale=torch.tensor(0.7).expand(3, 2), kv_quant_mode=1)
    return given, lambda fault: given["out"].copy_(p.attend(fault, scales=(1.5, 0.7), left=6, cap=3.0, sinks=sinks)[0])


def by_width(keys, values):
    """vLLM's older layouts, with 8 elements of a key together."""
    keys = keys.view(PAGES, PAGE, SHARED, WIDTH // 8, 8).permute(0, 2, 3, 1, 4).contiguous()
    return keys, values.permute(0, 2, 3, 1).contiguous()


@sample("_rocm_C::paged_attention", "aiter.ops.attention:paged_attention_v1", faults="page scale")
def decoding(name):
    p = Paged([1, 1, 1])
    key, value = by_width(p.k, p.v) if "rocm" in name else (t.transpose(1, 2).contiguous() for t in (p.k, p.v))
    given = {"out": torch.empty_like(p.q), "query": p.q, "key_cache": key, "value_cache": value, "scale": 0.2, "mtp": 1}
    given.update(block_tables=p.table, seq_lens=integers(LENGTHS), context_lens=integers(LENGTHS), block_size=PAGE)
    given.update(kv_cache_dtype="auto", kv_cache_layout="HND", sliding_window=0)
    return given, lambda fault: given["out"].copy_(p.attend(fault)[0])


@sample("aiter.ops.mha:flash_attn_func", faults="scale")
def aiter():
    given = dense_inputs()
    options = {"softmax_scale": 0.18, "causal": True, "window_size": (-1, -1)}
    return {**given, **options}, lambda fault: dense(fault, **given)[0].to(HALF)


@sample("aiter.ops.mha:flash_attn_varlen_func", faults="page cap")
def aiter_packed():
    p = Paged()
    options = {"cu_seqlens_k": ends(LENGTHS), "min_seqlen_q": 0, "causal": True, "logits_soft_cap": 3.0}
    return {**packed_arguments(p), **options}, lambda fault: p.attend(fault, cap=3.0)[0]


@sample(
    "flashinfer.prefill:single_prefill_with_kv_cache", "flashinfer.decode:single_decode_with_kv_cache", faults="scale"
)
def one_sequence(name):
    q, k, v = randn(1 if "decode" in name else 7, HEADS, WIDTH), randn(20, SHARED, WIDTH), randn(20, SHARED, WIDTH)
    given = {"q": q.squeeze(0), "k": k.transpose(0, 1), "v": v.transpose(0, 1), "kv_layout": "HND", "causal": True}

    def kernel(fault):
        out, sums = attend(q, k, v, WIDTH**-0.5 * (1.2 if fault else 1), True, left=9)
        return out.to(HALF).squeeze(0), (sums / torch.tensor(2.0).log()).squeeze(0)

    return {**given, "pos_encoding_mode": "NONE", "window_left": 9}, kernel


def page_lists(table):
    counts = [-(-length // PAGE) for length in LENGTHS]
    pages = torch.cat([own[:count] for own, count in zip(table, counts)])
    return ends(counts), pages, integers([(length - 1) % PAGE + 1 for length in LENGTHS])


@sample(
    "flashinfer.prefill:BatchPrefillWithPagedKVCacheWrapper.run",
    "flashinfer.decode:BatchDecodeWithPagedKVCacheWrapper.run",
    faults="page scale",
)
def batch(name):
    p = Paged([1, 1, 1] if "decode" in name else QUERIES, FLOAT8)
    plan = dict(
        zip(("_paged_kv_indptr_buf", "_paged_kv_indices_buf", "_paged_kv_last_page_len_buf"), page_lists(p.table))
    )
    plan.update(_backend="fa2", _kv_layout="NHD", _qo_indptr_buf=ends(p.queries), _causal=True, _window_left=-1)
    plan.update(_sm_scale=0.2, _logits_soft_cap=None, _pos_encoding_mode="NONE")
    given = {
        "self": SimpleNamespace(**plan),
        "q": p.q,
        "paged_kv_cache": torch.stack([p.k, p.v], 1),
        "lse_layout": "NH",
    }
    return {**given, "k_scale": 1.5, "v_scale": 0.7}, lambda fault: p.attend(fault, scales=(1.5, 0.7))[0]


def cpu_place(isa, name, token, dim):
    """Within one head of a page, as vLLM's kernels find it."""
    if isa == "vec":
        return dim * PAGE + token if name == "key" else token * WIDTH + dim
    if name == "key":
        return ((token // 16) * 16 * (WIDTH // 2) + dim // 2 * 16 + token % 16) * 2 + dim % 2
    return dim // 16 * PAGE * 16 + token // 2 * 32 + dim % 16 * 2 + token % 2


def for_cpu(isa, name, cache):
    places = torch.tensor([cpu_place(isa, name, token, dim) for token in range(PAGE) for dim in range(WIDTH)])
    laid_out = torch.empty(PAGES, SHARED, PAGE * WIDTH, dtype=cache.dtype)
    laid_out[..., places] = cache.transpose(1, 2).flatten(2)
    return laid_out.view(PAGES, SHARED, PAGE, WIDTH)


def cpu_attention(isa):
    p, sinks = Paged(), torch.tensor([1.0, 2.0, 0.0, 3.0])
    given = {"query": p.q, "key_cache": for_cpu(isa, "key", p.k), "value_cache": for_cpu(isa, "value", p.v), "isa": isa}
    given.update(output=torch.empty_like(p.q), query_start_loc=ends(QUERIES), seq_lens=integers(LENGTHS), scale=0.2)
    given.update(causal=True, sliding_window_size=7, block_table=p.table, s_aux=sinks, kv_cache_dtype="auto")
    return given, lambda fault: given["output"].copy_(p.attend(fault, left=6, sinks=sinks)[0])


def writing(layout, dtype=HALF, **more):
    """`layout` gives the caches as the kernel has them."""
    key, value, slots = randn(6, SHARED, WIDTH), randn(6, SHARED, WIDTH), torch.tensor([40, 41, -1, 200, 7, 383])
    plain = [randn(PAGES, PAGE, SHARED, WIDTH, dtype=dtype) for _ in range(2)]
    caches = [cache.clone() for cache in layout(*plain)]
    given = {
        "key": key,
        "value": value,
        "key_cache": caches[0],
        "value_cache": caches[1],
        "slot_mapping": slots,
        **more,
    }

    def kernel(fault):
        for token, slot in enumerate(slots.tolist()):
            slot += PAGE * (fault == "page" and token == 3)
            for cache, source, scale in zip(plain, (key, value), (0.5, 0.25) if dtype == FLOAT8 else (1, 1)):
                if slot >= 0 or fault == "padding":
                    scaled = source[token].float() / scale * (1.1 if fault == "scale" else 1)
                    cache.view(-1, SHARED, WIDTH)[slot if slot >= 0 else 42] = scaled.to(dtype)
        for cache, written in zip(caches, layout(*plain)):
            cache.copy_(written)

    return {"kv_cache_dtype": "auto", **given}, kernel


FLASH_WRITERS = (
    "_C_cache_ops::reshape_and_cache_flash",
    "vllm.v1.attention.ops.triton_reshape_and_cache_flash:triton_reshape_and_cache_flash",
    "aiter.ops.cache:reshape_and_cache_flash",
)
SCALES = {"kv_cache_dtype": "fp8", "k_scale": torch.tensor(0.5), "v_scale": torch.tensor(0.25)}
sample(*FLASH_WRITERS, faults="page padding")(lambda: writing(lambda *caches: caches))
sample(FLASH_WRITERS[0], faults="page scale")(
    lambda: writing(lambda *caches: [cache.view(torch.uint8) for cache in caches], FLOAT8, **SCALES)
)
sample("_C_cache_ops::reshape_and_cache", faults="page")(lambda: writing(by_width))


def add_for_cpu(isa):
    def layout(key, value):
        return for_cpu(isa, "key", key), for_cpu(isa, "value", value)

    sample("_C::cpu_attention_with_kv_cache", faults="page sinks window")(lambda: cpu_attention(isa))
    sample("_C::cpu_attn_reshape_and_cache", faults="page")(lambda: writing(layout, isa=isa))


add_for_cpu("vec")
sample("_C::cpu_attn_reshape_and_cache", faults="page scale")(
    lambda: writing(
        lambda *caches: [for_cpu("vec", name, t.view(torch.uint8)) for name, t in zip(("key", "value"), caches)],
        FLOAT8,
        **SCALES,
        isa="vec",
    )
)
add_for_cpu("amx")


@sample("flashinfer.page:append_paged_kv_cache", faults="page")
def appending():
    p = Paged()
    cache, (first, pages, last) = torch.stack([p.k, p.v], 1), page_lists(p.table)
    given = {"append_key": randn(2, SHARED, WIDTH), "append_value": randn(2, SHARED, WIDTH), "paged_kv_cache": cache}
    given.update(batch_indices=integers([0, 1]), positions=integers([69, 32]), kv_layout="NHD")

    def kernel(fault):
        for token, (sequence, position) in enumerate([(0, 69), (1, 32)]):
            page = p.table[sequence, position // PAGE - bool(fault)]
            cache[page, :, position % PAGE] = torch.stack([given["append_key"][token], given["append_value"][token]])

    return {**given, "kv_indices": pages, "kv_indptr": first, "kv_last_page_len": last}, kernel


@sample("_C::compute_slot_mapping_kernel_impl", faults="page")
def slot_mapping():
    table, positions, slots = torch.randperm(9).int().view(3, 3), [30, 31, 32, 5, 70], torch.full((7,), -1)

    def kernel(fault):
        for token, (sequence, position) in enumerate(zip([0, 0, 0, 1, 2], positions)):
            slots[token] = table[sequence, (position - bool(fault)) // PAGE] * PAGE + position % PAGE

    given = {"query_start_loc": ends([3, 1, 1]), "positions": torch.tensor(positions), "block_table": table}
    return {**given, "slot_mapping": slots, "block_size": PAGE}, kernel
