"""Attention over sequences that lie one after another, as blocks of queries that fused_attention.py can judge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Iterator

import torch

from ..errors import NotCovered
from . import fused_attention
from .backward import require_saved
from .expectation import Expectation, Expectations

BLOCK = 1 << 22  # scores at a time
MOST_SCORES = 1 << 27  # of more, the first and the last blocks are judged


@dataclass
class Sequence:
    queries: range  # tokens
    keys: torch.Tensor  # tokens, which a paged cache keeps anywhere


@dataclass
class Block:
    number: int  # of its sequence
    rows: slice  # within the sequence
    columns: slice  # those that any of the rows sees
    diagonal: int  # the first row's own column, within these
    queries: slice  # tokens
    keys: torch.Tensor  # tokens


def by_heads(tokens: torch.Tensor) -> torch.Tensor:
    return tokens.transpose(0, 1)[None]


def undefined(shape: Any) -> Expectation:
    return Expectation(
        torch.zeros(shape, dtype=torch.float64), torch.full(shape, math.inf, dtype=torch.float64), derived=True
    )


def put(target: Expectation, place: Any, source: Expectation, change: Any) -> None:
    for whole, part in ((target.value, source.value), (target.radius, source.radius)):
        torch.as_tensor(whole)[place] = change(part)


@dataclass
class Sequences:
    """Tensors are [token, head, width], and log-sum-exps [token, head]."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    members: list[Sequence]
    scale: float | None
    before: int | None = None  # how far a query sees on each side of its own key; None for any distance
    after: int | None = None
    from_the_end: bool = False  # the last query's own key is the last; or else the first one's is the first
    bias: torch.Tensor | None = None  # [sequence, head, query, key]
    softcap: float = 0.0  # the scores go through softcap * tanh(score / softcap)
    sinks: torch.Tensor | None = None  # for each head, one more score, whose value is 0
    slopes: torch.Tensor | None = None  # for each head, and perhaps each sequence: what a step of distance costs

    def blocks(self) -> Iterator[Block]:
        for number, member in enumerate(self.members):
            height, width = len(member.queries), len(member.keys)
            shift = width - height if self.from_the_end else 0
            each = max(BLOCK // max(width * self.query.shape[1], 1), 1)
            for top in range(0, height, each):
                bottom = min(top + each, height)
                left = 0 if self.before is None else max(top + shift - self.before, 0)
                right = width if self.after is None else min(bottom + shift + self.after, width)
                queries = slice(member.queries.start + top, member.queries.start + bottom)
                if left < right:
                    columns = slice(left, right)
                    yield Block(number, slice(top, bottom), columns, top + shift - left, queries, member.keys[columns])

    def chosen_blocks(self) -> tuple[list[Block], list[Block]]:
        """Those that are judged, from both ends, and the others."""
        chosen: list[Block] = []
        rest, scores = list(self.blocks()), 0
        while rest and scores < MOST_SCORES:
            chosen.append(rest.pop(len(chosen) % 2 - 1))
            scores += (chosen[-1].rows.stop - chosen[-1].rows.start) * len(chosen[-1].keys) * self.query.shape[1]
        return chosen, rest

    def distance(self, block: Block) -> torch.Tensor:
        rows = torch.arange(block.rows.stop - block.rows.start)
        return torch.arange(len(block.keys)) - rows[:, None] - block.diagonal

    def hidden(self, block: Block) -> torch.Tensor:
        distance = self.distance(block)
        most = self.query.shape[0] + self.key.shape[0]
        return (distance < -(most if self.before is None else self.before)) | (
            distance > (most if self.after is None else self.after)
        )

    def bias_of(self, block: Block) -> torch.Tensor | None:
        if self.bias is None and self.slopes is None and self.before is None and self.after is None:
            return None
        given = torch.zeros((1, 1, 1, 1), dtype=self.query.dtype)
        if self.bias is not None:
            given = self.bias[block.number, None, :, block.rows, block.columns]
        if self.slopes is not None:
            slopes = self.slopes[block.number] if self.slopes.dim() == 2 else self.slopes
            given = given - slopes.double()[:, None, None] * self.distance(block).abs()
        return torch.where(self.hidden(block), given.new_full((), -math.inf), given)

    def attend(self, block: Block) -> tuple[torch.Tensor, torch.Tensor]:
        """Its output and its log-sum-exp, in float64."""
        query, shared = by_heads(self.query[block.queries]).double(), self.query.shape[1] // self.key.shape[1]
        key, value = (by_heads(t[block.keys]).double().repeat_interleave(shared, 1) for t in (self.key, self.value))
        scores, bias = (
            query @ key.mT * (query.shape[-1] ** -0.5 if self.scale is None else self.scale),
            self.bias_of(block),
        )
        scores = scores if bias is None else scores + bias
        is_blind = scores.isneginf().all(-1, keepdim=True)
        weights = scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)
        return (weights @ value)[0].transpose(0, 1), scores.detach().logsumexp(-1)[0].T

    def output(self) -> torch.Tensor:
        """For a graph, in which no element can be left open."""
        outputs = [self.attend(block)[0] for block in self.blocks()]
        if sum(map(len, outputs)) != len(self.query) or not outputs:
            raise NotCovered("some of its queries see no key, or are in no sequence")
        return torch.cat(outputs)

    def as_dense_call(self, block: Block) -> dict[str, Any]:
        tensors = {"query": self.query[block.queries], "key": self.key[block.keys], "value": self.value[block.keys]}
        plain = {"attn_bias": self.bias_of(block), "is_causal": False, "dropout_p": 0.0, "scale": self.scale}
        plain.update(softcap=self.softcap, sinks=self.sinks)
        return {**{name: by_heads(tensor) for name, tensor in tensors.items()}, **plain}

    def forward(self, sums: torch.Tensor | None, modes: list[str]) -> list[Expectation]:
        """Of the output and, if the device's is given, of the log-sum-exp."""
        of_output, of_sums = undefined((*self.query.shape[:2], self.value.shape[2])), undefined(self.query.shape[:2])
        for block in self.chosen_blocks()[0]:
            given = {"result[0]": by_heads(of_output.value[block.queries])}
            if sums is not None:
                given["result[1]"] = by_heads(sums[block.queries])
            found = fused_attention.expectations(self.as_dense_call(block), given, None, modes)
            for target, label in zip((of_output, of_sums), given):
                put(target, block.queries, found[label], lambda part: part[0].transpose(0, 1))
        return [of_output] if sums is None else [of_output, of_sums]

    def backward(
        self, gradient: torch.Tensor, output: torch.Tensor, sums: torch.Tensor | None, modes: list[str]
    ) -> list[Expectation]:
        """Of the query, the key, the value and any bias. Without the device's `sums`, they are computed anew."""
        tensors = [self.query, self.key, self.value] + ([] if self.bias is None else [self.bias])
        totals = [undefined(tensor.shape) for tensor in tensors]
        chosen, rest = self.chosen_blocks()
        for total in totals[1:3]:
            for member in self.members:
                torch.as_tensor(total.radius)[member.keys] = 0.0 if member.queries else math.inf
            for block in rest:
                torch.as_tensor(total.radius)[block.keys] = math.inf
        if rest and torch.as_tensor(totals[1].radius).isinf().all():
            raise NotCovered("it is too large to judge")
        for block in chosen:
            if sums is None:
                due, own = self.attend(block)
                require_saved("out", output[block.queries].double(), due)
            saved = {"grad_out": gradient[block.queries], "out": output[block.queries]}
            saved["logsumexp"] = own if sums is None else sums[block.queries]
            call = {**self.as_dense_call(block), **{name: by_heads(tensor) for name, tensor in saved.items()}}
            wanted = {f"result[{i}]": tensor for i, tensor in enumerate(tensors)}
            self.add(totals, block, fused_attention.expectations(call, wanted, None, modes))
        return totals

    def add(self, totals: list[Expectation], block: Block, found: Expectations) -> None:
        put(totals[0], block.queries, found["result[0]"], lambda part: part[0].transpose(0, 1))
        for total, part in zip(totals[1:3], (found["result[1]"], found["result[2]"])):
            for whole, own in ((total.value, part.value), (total.radius, part.radius)):
                torch.as_tensor(whole).index_add_(0, block.keys, torch.as_tensor(own)[0].transpose(0, 1))
        if self.bias is not None:  # a kernel need not write where no query looks
            found["result[3]"].radius = torch.as_tensor(found["result[3]"].radius).masked_fill(
                self.hidden(block), math.inf
            )
            put(
                totals[3],
                (block.number, slice(None), block.rows, block.columns),
                found["result[3]"],
                lambda part: part[0],
            )
