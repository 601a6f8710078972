"""Runs a call in float64 with the errors that a correct implementation may make, drawn at random."""

from __future__ import annotations

import collections
import functools
import math
from dataclasses import dataclass, field
from typing import Any, Callable

import torch

from .. import private
from ..errors import pass_on_if_from_handler
from ..limits.arithmetic import SPREAD, STEP_ERROR, Arithmetic, unit
from ..limits.draws import Draws
from ..rules import Rule, is_pointwise, rule_of, written_names
from ..rules.record import Step
from ..schemas import arguments_of, is_view
from ..tensors import is_inexact, mapped, tensors_in


@functools.lru_cache(maxsize=1024)
def terms_of(inputs: tuple[torch.Size, ...], output: torch.Size) -> int:
    """About how many terms go into one output element: the sizes of an input that the output does not have."""
    most = 1
    for shape in inputs:
        lost = collections.Counter(shape) - collections.Counter(output)
        most = max(most, torch.Size(list(lost.elements())).numel(), min(max(shape, default=1), 1024))
    return most


@dataclass
class Survey:
    """What the run without errors shows of a call."""

    data: torch.dtype = torch.float32  # the coarsest float of the call
    terms: dict[Any, int] = field(default_factory=dict)  # by operator and shapes
    roundings: int = 0  # operators that round
    choices: int = 0  # exact ones whose outcome may be open
    sums: bool = False  # or else each element is made of a few numbers
    has_steps: bool = False
    has_products: bool = False
    has_atomics: bool = False

    def count(self, operator: private.Operator, record: Rule, has_steps: bool) -> None:
        """One that meets a float. Steps on integers alone, as in making a case's incoming gradient, round nothing."""
        self.roundings += 1
        self.has_steps |= has_steps
        self.sums |= not is_pointwise(operator)
        self.has_products |= record.has_products
        self.has_atomics |= record.may_add_in_half


class Trial(private.DispatchMode):
    """Without `draws` it computes as PyTorch does, and fills in the survey."""

    def __init__(
        self, arithmetic: Arithmetic, survey: Survey, draws: Draws | None, wide: set[int], fused: bool
    ) -> None:
        super().__init__()
        self.arithmetic, self.survey, self.draws = arithmetic, survey, draws
        self.wide = wide  # the storages of operands that are not of a half type
        self.depth = int(fused)  # above 0 inside one kernel, whose steps are not stored

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if is_view(operator):
            return operator(*args, **keywords)
        record = rule_of(operator)
        choose = record.other_outcome(operator, args, keywords, self.arithmetic.store)
        if choose is not None:
            self.survey.choices += 1
            return operator(*args, **keywords) if self.draws is None else choose(self.draws)
        if record.is_exact:
            return record.exactly(operator, args, keywords, self.survey.data)
        return self.rounding(operator, record, args, keywords)

    def rounding(self, operator: private.Operator, record: Rule, args: Any, keywords: Any) -> Any:
        inputs = list(tensors_in((args, keywords)))
        shapes = tuple(tensor.shape for tensor in inputs)
        key = (operator, shapes)
        terms = 1 if is_pointwise(operator) else self.survey.terms.get(key, 1)
        step = Step(operator, arguments_of(operator, args, keywords), inputs, terms, self.arithmetic)
        written = list(tensors_in([step.arguments.get(n) for n in written_names(operator)]))
        steps = private.decomposition_of(operator) if record.has_steps else None
        if self.draws is not None:
            slack = record.slack(step)
            disturb = functools.partial(self.disturbed, self.draws, record, step, 1 if steps else terms, written)
            args, keywords = mapped((args, keywords), disturb)
        result = self.stepwise(steps, args, keywords) if steps and self.draws else NotImplemented
        if result is NotImplemented:
            result = operator(*args, **keywords)
        outputs = [t for t in {id(t): t for t in [*tensors_in(result), *written]}.values() if is_inexact(t)]
        self.survey.terms[key] = max((terms_of(shapes, output.shape) for output in outputs), default=1)
        if self.draws is None:
            if outputs or any(map(is_inexact, inputs)) or any(isinstance(x, float) for x in step.arguments.values()):
                self.survey.count(operator, record, steps is not None)
            return result
        later = record.disturb(step, outputs, self.draws)
        slack = slack if later is None else later
        for output in outputs:
            own = 1 if steps or terms == 1 else max(record.roundings(step), terms_of(shapes, output.shape))
            self.disturb_output(output, own, slack)
            slack = None
        return result

    def stepwise(self, steps: Callable[..., Any], args: Any, keywords: Any) -> Any:
        self.depth += 1
        try:
            with self:
                return steps(*args, **keywords)
        except (RuntimeError, AssertionError, IndexError, ZeroDivisionError) as error:
            pass_on_if_from_handler(error)
            return NotImplemented  # decompositions take fewer forms than kernels do
        finally:
            self.depth -= 1

    def disturbed(self, draws: Draws, record: Rule, step: Step, terms: int, written: list[Any], value: Any) -> Any:
        arithmetic = self.arithmetic
        if isinstance(value, float) and draws.sign < 0:  # a kernel takes a scalar in the type that it computes in
            narrow = float(torch.tensor(value, dtype=arithmetic.store if arithmetic.operands else arithmetic.compute))
            return narrow if narrow != 0 and math.isfinite(narrow) else value
        if not isinstance(value, torch.Tensor) or not is_inexact(value):
            return value
        # The rounding of partial sums acts as a relative error in each term that grows with the root of their number.
        size = unit(arithmetic.compute) * (STEP_ERROR + math.sqrt(terms))
        if self.depth == 0 and private.storage_address(value) not in self.wide:
            size += arithmetic.operands
        size += arithmetic.products * record.has_products + record.operand_error(step)
        changed = draws.scaled(value, size)
        noise = record.operand_noise(step, value, size)
        if noise:
            changed += draws.like(value, noise)
        return value.copy_(changed) if any(value is target for target in written) else changed

    def disturb_output(self, output: torch.Tensor, terms: int, slack: torch.Tensor | None) -> None:
        assert self.draws is not None
        store = self.arithmetic.store
        stored = self.depth == 0 and self.survey.roundings > 1
        # Terms of one sign round the same way each time. With SPREAD, this allows a quarter of the worst case.
        size = unit(self.arithmetic.compute) * terms / 16 + stored * unit(store)
        if stored or terms > 1:
            output.mul_(self.draws.factors(output, size))
        if slack is not None:
            output += self.draws.like(output, 1).sign() * slack / SPREAD
        if stored and not output.is_complex():
            limits = torch.finfo(store)
            output.addcmul_(self.draws.take(output), output != 0, value=self.draws.sign * limits.tiny * limits.eps / 2)
            if self.draws.sign < 0 and output.numel() and not float(output.abs().max()) <= limits.max:
                output.copy_(torch.where(output.abs() > limits.max, output * math.inf, output))
