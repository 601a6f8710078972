"""Operators that write or add where their indices say, and the embeddings."""

from __future__ import annotations

from typing import Any, Callable, ClassVar

import torch

from .. import private
from ..calls import Outputs
from ..limits import sums
from ..limits.arithmetic import MOST_ACCUMULATED, unit
from ..limits.backward import Backward
from ..limits.balls import Units
from ..limits.draws import Draws
from ..schemas import arguments_of, call_by_name
from ..tensors import copied, is_inexact, mapped, tensors_in
from .movement import Exact
from .record import Arguments, Computation, Outcome, Rule, Step
from .registry import aten, functions, rule


@rule(aten("scatter_reduce embedding_backward embedding_sparse_backward _embedding_bag_sparse_backward"))
class ByAtomics(Rule):
    computation = Computation.ATOMIC_SUM


class Accumulating(Rule):
    """A GPU may add its terms one by one, in the output's dtype."""

    may_add_in_half = True
    terms: ClassVar[tuple[str, ...]] = ("grad_output",)  # the arguments that hold them
    terms_each: ClassVar[int] = 1  # that an element gets for each one that their weights add up to

    def counting(self, arguments: Arguments) -> Arguments:
        """The arguments that make each term count as one."""
        return {}

    def slack(self, step: Step) -> torch.Tensor | None:
        """One rounding of the total for each term."""

        def applied_to(change: Callable[[torch.Tensor], torch.Tensor], **replaced: Any) -> torch.Tensor:
            given = {**step.arguments, **replaced}.items()
            own = {n: change(a) if n in self.terms and a is not None else mapped(a, copied) for n, a in given}
            return next(tensors_in(call_by_name(step.operator, own))).abs()

        if not is_inexact(step.arguments[self.terms[0]]):
            return None
        terms = applied_to(torch.ones_like, **self.counting(step.arguments)).ceil() * self.terms_each
        share = (terms * unit(step.arithmetic.atomics or step.arithmetic.compute)).clamp(max=MOST_ACCUMULATED)
        return (share * applied_to(lambda t: t.abs().to(t.dtype))).nan_to_num(0.0, 0.0)


class AtomicSum(Accumulating, ByAtomics):
    pass


def ones_for(arguments: Arguments, name: str) -> torch.Tensor:
    return torch.ones(arguments[name].shape, dtype=torch.int64)


class Contended(Rule):
    """Of several writes to one element, any may stay."""

    def writes_to(self, zeros: torch.Tensor, arguments: Arguments) -> torch.Tensor:
        raise NotImplementedError

    def other_outcome(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Outcome | None:
        arguments = arguments_of(operator, args, keywords)

        def spoiled(draws: Draws) -> Any:
            contended = self.writes_to(torch.zeros(arguments["self"].shape, dtype=torch.int64), arguments) > 1
            result = call_by_name(operator, arguments)
            target = next(tensors_in(result))
            source = torch.as_tensor(next(arguments[n] for n in ("values", "source", "src", "value") if n in arguments))
            largest = source.abs().max() if source.numel() and is_inexact(target) else None
            target.masked_fill_(contended, draws.sign > 0 if largest is None else draws.sign * largest.item())
            return result

        return None if arguments.get("accumulate") or arguments.get("reduce") else spoiled


@rule(aten("index_put _index_put_impl _unsafe_index_put"))
class IndexPut(Contended, AtomicSum):
    terms = ("self", "values")

    def writes_to(self, zeros: torch.Tensor, arguments: Arguments) -> torch.Tensor:
        return torch.ops.aten.index_put(zeros, arguments["indices"], ones_for(arguments, "values"), True)


@rule(aten("_unsafe_masked_index_put_accumulate"))
class MaskedIndexPut(AtomicSum):
    terms = ("self", "values")


@rule(aten("put"))
class Put(Contended, Accumulating):
    terms = ("self", "source")

    def writes_to(self, zeros: torch.Tensor, arguments: Arguments) -> torch.Tensor:
        return zeros.put(arguments["index"], ones_for(arguments, "source"), True)


@rule(aten("index_copy"))
class IndexCopy(Contended):
    def writes_to(self, zeros: torch.Tensor, arguments: Arguments) -> torch.Tensor:
        return zeros.index_add(arguments["dim"], arguments["index"], ones_for(arguments, "source"))


@rule(aten("index_add"))
class IndexAdd(AtomicSum):
    terms = ("self", "source")


@rule(aten("scatter"))
class Scatter(Contended):
    def writes_to(self, zeros: torch.Tensor, arguments: Arguments) -> torch.Tensor:
        return zeros.scatter_add(arguments["dim"], arguments["index"], ones_for(arguments, "index"))


@rule(aten("scatter_add"))
class ScatterAdd(AtomicSum):
    terms = ("self", "src")


@rule(aten("embedding"), functions("F.embedding"))
class Embedding(Exact):
    def gradient_radii(self, backward: Backward, *args: Any, **keywords: Any) -> Outputs | None:
        counts = sums.gradients(backward, torch.clone, torch.ones_like)
        return sums.summed(backward.units, sums.gradients(backward, torch.clone, torch.abs), counts, True)


@rule(aten("embedding_dense_backward"))
class EmbeddingBackward(AtomicSum):
    def result_size(self, arguments: Arguments, operands: Outputs) -> int:
        return int(arguments["num_weights"] * operands["grad_output"].shape[-1])

    def radii(self, operator: private.Operator, arguments: Arguments, units: Units) -> Outputs | None:
        counts = sums.results(operator, {**arguments, "scale_grad_by_freq": False}, torch.ones_like)
        return sums.summed(units, sums.results(operator, arguments, torch.abs), counts, False)


@rule(aten("embedding_bag _embedding_bag _embedding_bag_forward_only"))
class EmbeddingBag(Rule):
    workspaces = (1, 2, 3)


@rule(aten("_embedding_bag_backward _embedding_bag_dense_backward"))
class EmbeddingBagBackward(AtomicSum):
    terms = ("grad", "per_sample_weights")

    def counting(self, arguments: Arguments) -> Arguments:
        return {"mode": 0} if arguments["mode"] == 1 else {}  # a sum for a mean
