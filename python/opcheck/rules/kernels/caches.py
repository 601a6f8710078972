"""The writing of keys and values into a paged cache."""

from __future__ import annotations

from typing import Any

import torch

from ...calls import Outputs
from ...errors import NotCovered
from ...limits.expectation import Expectation, Expectations, widened
from ...references import reference
from ..record import Given, Named
from ..referenced import NO_FORM, Referenced, Selection, gathered
from .attention import keys_by_token, values_by_token
from .codes import quantised
from .paged import MOST, as_float8, one_scale


@reference("_C_cache_ops::reshape_and_cache_flash")
@reference("vllm.v1.attention.ops.triton_reshape_and_cache_flash:triton_reshape_and_cache_flash")
@reference("aiter.ops.cache:reshape_and_cache_flash")
class Writing(Referenced):
    """A token whose slot is below 0 is padding. All else in the pages must stay as it was."""

    parameters = "key value key_cache value_cache slot_mapping kv_cache_dtype k_scale v_scale"
    caches = writes = ("key_cache", "value_cache")
    is_exact = True

    def by_token(self, a: Named, name: str, cache: torch.Tensor) -> torch.Tensor:
        """As [page, token, head, width]."""
        return cache

    def codes_for(self, values: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        return quantised(values, chosen).value

    def page_size(self, a: Named) -> int:
        return int(a.value_cache.shape[1:].numel() // a.value.shape[1:].numel())

    def touched(self, a: Named) -> torch.Tensor | None:
        slots = a.slot_mapping.cpu()
        return (slots[slots >= 0] // self.page_size(a)).unique()

    def cutter(self, a: Named, operands: Outputs) -> Selection | None:
        """To the last tokens' pages and those beside them, where a stray write is likeliest."""
        page, slots = self.page_size(a), a.slot_mapping.cpu().long()
        used = list(dict.fromkeys((slots[slots >= 0] // page).tolist()))
        if used and max(used) >= len(a.key_cache):
            raise NotCovered("its slots are not those of its cache")
        kept = used[-max(MOST // (6 * a.value_cache.shape[1:].numel()), 1) :] or [0]
        pages = (torch.tensor(kept)[:, None] + torch.arange(-1, 2)).clamp(0, len(a.key_cache) - 1).unique()
        is_kept = (slots >= 0) & torch.isin(slots // page, pages)
        tokens = (is_kept | (slots < 0)).nonzero()[:, 0]
        renumbered = torch.where(is_kept, torch.searchsorted(pages, slots // page) * page + slots % page, -1)[tokens]
        selection = Selection(is_part=len(tokens) < len(slots))
        selection.add(self.caches, lambda cache: gathered(cache, 0, pages))
        selection.add(["key", "value"], lambda given: gathered(given, 0, tokens))
        return selection.add(["slot_mapping"], lambda given: renumbered.to(given.dtype))

    def expectations(self, given: Given, modes: list[str]) -> Expectations | None:
        a = Named(**given.arguments_with(given.operands))
        found = (self.due(a, name, given.outputs[f"{name}_cache"]) for name in ("key", "value") if not modes)
        return dict(found)

    def due(self, a: Named, name: str, after: torch.Tensor) -> tuple[str, Expectation]:
        label, words = f"{name}_cache", getattr(a, "kv_cache_dtype", "auto")
        before, after = (as_float8(cache, words) for cache in (getattr(a, label), after))
        slots = a.slot_mapping.long()
        tokens = getattr(a, name)[: len(slots)][slots >= 0]
        if not before.is_floating_point() or (before.dtype != tokens.dtype and before.element_size() > 1):
            raise NotCovered(NO_FORM)
        slots = slots[slots >= 0]
        places = self.by_token(a, name, torch.arange(before.numel()).view(before.shape)).flatten(0, 1)
        if places.shape[1:] != tokens.shape[1:] or (len(slots) and slots.max() >= len(places)):
            raise NotCovered("its slots are not those of its cache")
        places, value, radius = places[slots], widened(before), torch.zeros(before.shape, dtype=torch.float64)
        radius.view(-1)[places[torch.bincount(slots)[slots] > 1]] = torch.inf  # any of those tokens may win
        if before.dtype == tokens.dtype:
            value.view(-1)[places] = tokens.double()
            return label, Expectation(value, radius, derived=True)
        scale: Any = getattr(a, f"{name[0]}_scale", None)
        chosen = after.view(torch.uint8).view(-1)[places].view(after.dtype)
        value.view(-1)[places] = self.codes_for(tokens.double() / one_scale(scale), chosen)
        return f"the values in {label}", Expectation(value, radius, widened(after), derived=True)


@reference("_C_cache_ops::reshape_and_cache")
class WritingByWidth(Writing):
    def by_token(self, a: Named, name: str, cache: torch.Tensor) -> torch.Tensor:
        return keys_by_token(cache) if name == "key" else values_by_token(cache)
