"""What all libraries' attention comes to: sequences of queries, whose keys lie one after another or in pages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from ... import parts
from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectation, Expectations
from ...limits.sequences import Sequence, Sequences
from ..attention_kernels import stretches
from ..record import Computation, Given, Named
from ..referenced import NO_FORM, Referenced, Selection, gathered

MOST = parts.PART  # elements of the queries, keys and values that are copied
MISFIT = "its lengths are not those of its tensors"


def as_float8(cache: torch.Tensor, words: str) -> torch.Tensor:
    """Engines keep float8 as bytes, and name its kind in words. On ROCm those may mean the FNUZ kind."""
    if cache.dtype != torch.uint8:
        return cache
    if torch.version.hip or words not in ("fp8", "fp8_e4m3", "fp8_e5m2"):
        raise NotCovered("opcheck has no reference for this kind of cache")
    return cache.view(torch.float8_e5m2 if words == "fp8_e5m2" else torch.float8_e4m3fn)


def one_scale(scale: Any) -> float:
    if isinstance(scale, torch.Tensor) and (scale != scale.flatten()[0]).any():
        raise NotCovered("opcheck has no reference for it with a scale for each head")
    return 1.0 if scale is None else float(torch.as_tensor(scale, dtype=torch.float64).flatten()[0])


@dataclass
class Form:
    """Tensors end in [token, head, width]. Before that comes the batch or, of paged keys and values, the page."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    scale: float | None
    is_causal: bool
    query_ends: torch.Tensor | None = None  # without them, each sequence has as many queries
    key_ends: torch.Tensor | None = None
    lengths: torch.Tensor | None = None  # of the keys
    table: torch.Tensor | None = None  # each sequence's pages
    window: Any = None  # how far a query sees before and after its own key; below 0 for any distance
    softcap: float | None = None
    sinks: torch.Tensor | None = None
    slopes: torch.Tensor | None = None  # ALiBi's
    key_scale: Any = None  # of a float8 cache
    value_scale: Any = None

    def keys(self) -> list[torch.Tensor]:
        tokens = self.key.shape[:-2].numel()
        if self.table is not None:
            page = self.key.shape[1]
            places = list((self.table.long()[..., None] * page + torch.arange(page)).flatten(1))
        elif self.key_ends is not None:
            places = [torch.arange(own.start, own.stop) for own in stretches(self.key_ends, tokens, None)]
        else:
            places = list(torch.arange(tokens).reshape(self.key.shape[0] if self.key.dim() == 4 else 1, -1))
        given = self.lengths if self.lengths is not None or self.key_ends is None else self.key_ends.diff()
        lengths = [len(own) for own in places] if given is None else given.tolist()
        keys = [own[:length] for own, length in zip(places, lengths) if 0 <= length <= len(own)]
        if len(keys) != len(lengths) or not all(((own >= 0) & (own < tokens)).all() for own in keys):
            raise NotCovered(MISFIT)
        return keys

    def sequences(self) -> Sequences:
        if self.query.element_size() == 1 or not self.key.is_floating_point():
            raise NotCovered("opcheck has no reference for it with quantised queries, or keys that are integers")
        query, keys = self.query.flatten(0, -3), self.keys()
        key, value = (
            cache.double() * one_scale(scale) if cache.element_size() == 1 else cache
            for cache, scale in ((self.key, self.key_scale), (self.value, self.value_scale))
        )
        count = len(self.query) if self.query.dim() == 4 else len(keys)
        ends = torch.arange(count + 1) * (len(query) // max(count, 1)) if self.query_ends is None else self.query_ends
        queries = stretches(ends, len(query), None)
        if len(queries) > len(keys) or query.shape[1] % key.shape[-2]:
            raise NotCovered(MISFIT)
        before, after = (None if size is None or size < 0 else size for size in self.window or (None, None))
        found = Sequences(
            query, key.flatten(0, -3), value.flatten(0, -3), list(map(Sequence, queries, keys)), self.scale
        )
        found.before, found.after, found.from_the_end = before, 0 if self.is_causal else after, True
        found.softcap, found.sinks, found.slopes = self.softcap or 0.0, self.sinks, self.slopes
        has_more = any(len(member.queries) > len(member.keys) > 0 for member in found.members)
        if has_more and (found.after or (before is not None and found.after is None)):
            raise NotCovered(NO_FORM)  # as in attention_kernels.Flash
        if next(found.blocks(), None) is None:
            raise NotCovered("none of its queries sees a key")
        return found


def like(expected: Expectation, tensor: torch.Tensor) -> Expectation:
    value, radius = (torch.as_tensor(part) for part in (expected.value, expected.radius))
    if value.numel() != tensor.numel():
        return Expectation(value, radius, derived=True)
    return Expectation(value.reshape(tensor.shape), radius.reshape(tensor.shape), derived=True)


class Attending(Referenced):
    """A library's record says what its arguments are called, and what they mean."""

    computation = Computation.ATTENTION
    query: ClassVar[str] = "q"
    caches = ("k", "v")
    out: ClassVar[str] = "out"
    table: ClassVar[str] = "block_table"
    lengths: ClassVar[str] = "seqused_k"
    key_ends: ClassVar[str] = "cu_seqlens_k"
    by_heads: ClassVar[str] = "alibi_slopes s_aux sinks k_descale v_descale"  # along their last dimension
    sums_heads_dim: ClassVar[int] = -2  # of the log-sum-exp

    def form(self, a: Named) -> Form:
        raise NotImplementedError

    def cache_heads_dim(self, a: Named) -> int:
        return -2

    def page_size(self, a: Named) -> int:
        return int(getattr(a, self.caches[1]).shape[1 if self.cache_heads_dim(a) == -2 else 2])

    def sums_by_token(self, saved: torch.Tensor) -> torch.Tensor:
        """A view, as [..., token, head]."""
        return saved if self.sums_heads_dim == -1 else saved.mT

    def expectations(self, given: Given, modes: list[str]) -> Expectations | None:
        if given.call.differentiates:
            raise NotCovered(NO_FORM)
        if modes and not set(modes) & {"tf32", "half-intermediates", "flushed-denormals"}:
            return {}
        arguments = given.arguments_with(given.operands)
        self.require_form(arguments)
        return self.due(Named(**arguments), given.outputs, modes)

    def due(self, a: Named, outputs: Outputs, modes: list[str]) -> Expectations:
        sequences = self.form(a).sequences()
        label = next(label for label in (self.out, "result", "result[0]") if label in outputs)
        sums = next((label for label in ("lse", "result[1]") if label in outputs), None)
        if sums is None or sequences.slopes is not None:  # with those, each kernel shifts it by a constant of its own
            return {label: like(sequences.forward(None, modes)[0], outputs[label])}
        saved = self.sums_by_token(outputs[sums])
        if saved.numel() != sequences.query.shape[:2].numel():
            raise NotCovered("its log-sum-exp is in a layout of the GPU's own")
        of_output, of_sums = sequences.forward(saved.reshape(sequences.query.shape[:2]), modes)
        of_sums = like(of_sums, saved)
        value, radius = (self.sums_by_token(torch.as_tensor(part)) for part in (of_sums.value, of_sums.radius))
        return {label: like(of_output, outputs[label]), sums: Expectation(value, radius, derived=True)}

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """To the pages that it reads. Of a large call, to the last heads, and then to some of its sequences."""
        query, key = operands[self.query], operands[self.caches[0]]
        heads, table = key.shape[self.cache_heads_dim(a)], operands.get(self.table)
        selection, tokens = Selection(is_part=False), key.numel() // max(heads * query.shape[-1], 1)
        if table is not None:
            ends = None if self.lengths in operands else operands[self.key_ends]
            lengths = (operands[self.lengths] if ends is None else ends.diff()).cpu().long()
            tokens = int(lengths.sum())
        each = 2 * (query.numel() // heads + tokens * query.shape[-1])
        kept = min(max(MOST // max(each, 1), 1), heads)
        if kept < heads:
            self.keep_heads(a, selection, heads - kept, query.shape[-2] // heads)
        if table is not None:
            self.keep_pages(a, selection, table.cpu().long(), lengths, MOST // (2 * kept * query.shape[-1]))
        return selection if selection.changes else None

    def keep_heads(self, a: Named, selection: Selection, first: int, shared: int) -> None:
        heads = getattr(a, self.query).shape[-2]
        selection.is_part = True
        selection.drop_before(f"{self.query} {self.out} result result[0] dout dq", -2, first * shared)
        selection.drop_before(" ".join([*self.caches, "dk", "dv"]), self.cache_heads_dim(a), first)
        selection.drop_before("lse softmax_lse result[1]", self.sums_heads_dim, first * shared)
        for name in self.by_heads.split():
            if isinstance(getattr(a, name, None), torch.Tensor) and getattr(a, name).dim():
                selection.drop_before(name, -1, first * (shared if getattr(a, name).shape[-1] == heads else 1))

    def keep_pages(self, a: Named, selection: Selection, table: torch.Tensor, lengths: torch.Tensor, room: int) -> None:
        """The other sequences get no keys, which leaves their outputs open."""
        kept = torch.zeros_like(lengths)
        for number in dict.fromkeys([int(lengths.argmax()), len(lengths) - 1, *range(len(lengths))]):
            if not kept.any() or lengths[number] <= room:
                kept[number], room = lengths[number], room - int(lengths[number])
        selection.is_part = selection.is_part or not torch.equal(kept, lengths)
        table = table[: len(kept)]
        is_read = torch.arange(table.shape[1]) * self.page_size(a) < kept[: len(table), None]
        pages, numbers = table[is_read].unique(return_inverse=True)
        if not len(pages) or pages[0] < 0 or pages[-1] >= len(getattr(a, self.caches[0])):
            raise NotCovered(MISFIT if len(pages) else "none of its queries sees a key")
        renumbered = torch.zeros_like(table).masked_scatter_(is_read, numbers)
        selection.add(self.caches, lambda cache: gathered(cache, 0, pages))
        selection.add([self.table], lambda given: renumbered.to(given.dtype))
        selection.add([self.lengths], lambda given: kept.to(given.dtype))
        selection.add([self.key_ends], lambda given: torch.cat([kept.new_zeros(1), kept.cumsum(0)]).to(given.dtype))
