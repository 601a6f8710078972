"""The kernels of vLLM 0.32's CPU build that depend on more than their arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from ... import parts
from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectation, Expectations
from ...references import reference
from ..record import Arguments, Named
from ..referenced import Referenced, ReferencedByProperties, Selection
from .caches import Writing
from .codes import truncated
from .paged import Attending, Form, as_float8

COLUMNS_KEPT = 1 << 18  # elements of each weight, which vLLM frees once oneDNN has packed it


@dataclass
class Weight:
    columns: torch.Tensor
    values: torch.Tensor


WEIGHTS: dict[int, Weight] = {}  # by the handler
LAYOUTS: dict[int, str] = {}  # the instruction set for which a cache has been written, by its address


def by_token(isa: str, name: str, cache: torch.Tensor) -> torch.Tensor:
    """Whatever its shape says, each head of a page is laid out for the instructions that read it."""
    pages, heads, tokens, width = cache.shape
    if isa in ("vec", "vec16"):
        return (cache.reshape(pages, heads, width, tokens).mT if name == "key" else cache).transpose(1, 2)
    if isa != "amx" or cache.element_size() == 1:
        raise NotCovered("its cache is in a layout of the processor's own")
    if name == "key":
        tiles = cache.reshape(pages, heads, tokens // 16, width // 2, 16, 2).permute(0, 2, 4, 1, 3, 5)
    else:
        tiles = cache.reshape(pages, heads, width // 16, tokens // 2, 16, 2).permute(0, 3, 5, 1, 2, 4)
    return tiles.reshape(pages, tokens, heads, width)


@reference("_C::cpu_attn_reshape_and_cache")
class CpuWriting(Writing):
    parameters = "key value key_cache value_cache slot_mapping isa k_scale v_scale kv_cache_dtype"

    def note(self, arguments: Arguments, result: Any) -> None:
        LAYOUTS[arguments["key_cache"].data_ptr()] = arguments["isa"]

    def codes_for(self, values: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        """It drops the bits that float8 does not have (csrc/cpu/cpu_attn_fp8.hpp)."""
        return truncated(values, chosen)

    def by_token(self, a: Named, name: str, cache: torch.Tensor) -> torch.Tensor:
        if a.isa == "amx" and a.key_cache.element_size() == 1:
            raise NotCovered("its cache is in a layout of the processor's own")
        return by_token(a.isa, name, cache)


@reference("_C::cpu_attention_with_kv_cache")
class CpuAttention(Attending):
    parameters = """
        query key_cache value_cache output query_start_loc seq_lens scale causal alibi_slopes sliding_window_size
        block_table softcap scheduler_metadata s_aux dynamic_causal k_scale v_scale kv_cache_dtype
    """
    absent, dropped, is_repeatable = "dynamic_causal", "scheduler_metadata", False  # which holds addresses
    query, caches, out, lengths = "query", ("key_cache", "value_cache"), "output", "seq_lens"

    def restated(self, arguments: Arguments) -> Arguments:
        return {**super().restated(arguments), "isa": LAYOUTS.get(arguments["key_cache"].data_ptr(), "unknown")}

    def cache_heads_dim(self, a: Named) -> int:
        return 1

    def form(self, a: Named) -> Form:
        key, value = (
            by_token(a.isa, name, as_float8(cache, a.kv_cache_dtype))
            for name, cache in (("key", a.key_cache), ("value", a.value_cache))
        )
        form = Form(a.query, key, value, a.scale, a.causal, a.query_start_loc, lengths=a.seq_lens, table=a.block_table)
        form.window = [a.sliding_window_size - 1] * 2
        form.softcap, form.sinks, form.slopes = a.softcap, a.s_aux, a.alibi_slopes
        form.key_scale, form.value_scale = a.k_scale, a.v_scale
        return form


@reference("_C::create_onednn_mm_handler")
class Packing(Referenced):
    """The products that use the handler show whether it is right."""

    parameters, computes = "b primitive_cache_size", False

    def note(self, arguments: Arguments, result: Any) -> None:
        terms, width = arguments["b"].shape
        columns = torch.linspace(0, width - 1, min(max(COLUMNS_KEPT // terms, 16), width), dtype=torch.float64).long()
        WEIGHTS[result] = Weight(columns, arguments["b"].detach()[:, columns])


@reference("_C::onednn_mm")
class PackedProduct(Referenced):
    parameters, is_repeatable = "c a bias handler_tensor", False

    def restated(self, arguments: Arguments) -> Arguments:
        weight = WEIGHTS.get(int(arguments["handler_tensor"]))
        if weight is None:
            raise NotCovered("its weights were packed unseen")
        return {**{name: arguments[name] for name in ("c", "a", "bias")}, "b": weight.values, "columns": weight.columns}

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        first = max(len(a.a) - max(parts.BRIEF // max(a.b.shape), 1), 0)
        selection = Selection(is_part=first > 0 or len(a.columns) < a.c.shape[-1])
        selection.add(["c"], lambda c: c.reshape(-1, c.shape[-1])).drop_before("c a", 0, first)
        return selection.add(["c", "bias"], lambda given: given[..., a.columns])

    def compute(self, c: torch.Tensor, a: torch.Tensor, bias: Any, b: torch.Tensor, columns: torch.Tensor) -> None:
        c.copy_(a @ b if bias is None else torch.addmm(bias, a, b))


@reference("_C::compute_slot_mapping_kernel_impl")
def slots(query_start_loc: Any, positions: Any, block_table: Any, slot_mapping: Any, block_size: int) -> None:
    first, end = int(query_start_loc[0]), int(query_start_loc[-1])
    sequences, own = torch.repeat_interleave(query_start_loc.diff().long()), positions[first:end]
    slot_mapping[first:end] = block_table[sequences, own // block_size].long() * block_size + own % block_size


@reference("_C::greedy_argmax")
class Greedy(ReferencedByProperties):
    parameters = "logits"

    def properties(self, arguments: Arguments, outputs: Outputs) -> Expectations:
        """Of equal logits, any may be chosen."""
        logits, given = arguments["logits"], outputs["result"]
        largest, due = logits.max(-1)
        if given.shape == due.shape:
            inside = given.clamp(0, logits.shape[-1] - 1)
            due = torch.where((logits.gather(-1, inside[..., None])[..., 0] == largest) | largest.isnan(), inside, due)
        return {"result": Expectation(due, derived=True)}
