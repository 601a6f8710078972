"""From one call and the device's outputs to what each output should be."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import re
from typing import Any, Callable, Sequence

import torch
import torch.nn.functional as F

from .. import parts, private, schemas
from ..calls import CPU, Call, Outputs, find_function
from ..errors import Lacking, NotCovered, explain
from ..gradients import seeded_gradient
from ..limits.arithmetic import SPREAD, STEP_ERROR, Arithmetic, rms, typical, unit
from ..limits.backward import Backward, can_be_bounded
from ..limits.balls import Units
from ..limits.draws import Draws
from ..limits.expectation import Expectation, widened
from ..rules import Rule, draws_numbers, in_float64, is_pointwise, rule_of
from ..rules.record import Estimate, Given
from ..tensors import dtype_named, is_inexact
from .trial import Survey, Trial

HALVES = (torch.bfloat16, torch.float16)
# The first two are opposite, so that each element at a tie or a threshold is seen on both of its sides.
TRIALS = [(1, 1), (1, -1), (2, 1), (3, 1)]
# In a chain of pointwise steps the drawn errors may cancel, and no neighbour makes up for that. Nor does one where a
# gradient reads a saved sum, or a few weights that the call rounds, that its whole row shares. A miss there gets these.
MORE_TRIALS = [(seed, 1) for seed in range(4, 10)]
OPAQUE = 2.0**-18
# The worst case of a long sum hides errors that an estimate shows. A kernel's bound counts up to this share of its result.
SHARP = 2.0**-10
FEWEST_FOR_A_FACTOR, SMALLEST_FACTOR = 128, 0.025  # as for a convolution's result: src/judge/common_factor.cpp


def real_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.empty(0, dtype=dtype).real.dtype if dtype.is_complex else dtype


def pooled(changes: torch.Tensor) -> torch.Tensor:
    """The changes of a sum are random, and all trials may leave one of many elements nearly alone by chance. Its
    neighbours along the last two dimensions have had their own draws, so it gets half of theirs at least."""
    grid = changes.squeeze()
    if grid.numel() < 2:
        return changes
    grid = grid.reshape(-1, *grid.shape[-2:]) if grid.dim() > 1 else grid.reshape(1, 1, -1)
    nearby = F.max_pool2d(grid.nan_to_num(0.0, 0.0), (3, 5), 1, (1, 2))
    return torch.maximum(grid, nearby / 2).reshape(changes.shape)


def change_between(trial: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    if trial.shape != reference.shape:
        return torch.full(reference.shape, math.inf, dtype=torch.float64)
    if not is_inexact(reference):
        return torch.zeros(reference.shape, dtype=torch.float64).masked_fill_(trial != reference, math.inf)
    same = (trial == reference) | (trial.isnan() & reference.isnan())
    return (trial - reference).abs().nan_to_num_(math.inf, math.inf).masked_fill_(same, 0)


def is_off_by_a_factor(output: torch.Tensor, reference: torch.Tensor, noise: float) -> bool:
    """By more than rounding gives, and than `noise` does, which is the largest rms of a trial's changes."""
    size = rms(reference)
    if output.shape != reference.shape or reference.numel() < FEWEST_FOR_A_FACTOR or not size:
        return False
    error = (widened(output) - reference) / size
    share = abs(float((error * reference / size).mean()))
    return share > max(SMALLEST_FACTOR, SPREAD * noise / size) and share**2 > 0.9 * float(error.square().mean())


class Estimator:
    def __init__(
        self,
        call: Call,
        operands: Outputs,
        outputs: Outputs,
        others: Sequence[str] = (),
        subject: tuple[Any, Rule] | None = None,
    ) -> None:
        """`others` are the outputs that another oracle judges. `subject` is a function and its record, where PyTorch
        has none."""
        self.notes = {label: note for label, note in outputs.items() if label.startswith(parts.NOTE)}
        outputs = {label: output for label, output in outputs.items() if label not in self.notes}
        self.call, self.operands, self.outputs, self.others = call, operands, outputs, others
        self.function = subject[0] if subject else find_function(call.function)
        self.registered = hasattr(self.function, "tags")
        self.record = subject[1] if subject else rule_of(self.function)
        dtypes = {real_dtype(t.dtype) for t in [*operands.values(), *outputs.values()] if is_inexact(t)}
        self.half = next((dtype for dtype in HALVES if dtype in dtypes), None)
        self.compute = torch.float64 if dtypes == {torch.float64} else torch.float32
        self.survey = Survey(self.half or self.compute)
        self.promoted = self.promoted_operands()
        self.reading = in_float64(self.function)
        self.reference: Outputs | None = None
        self.bounds: dict[str, torch.Tensor] = {}  # the radii that are derived
        self.incoming: dict[tuple[torch.Size, torch.dtype, int], torch.Tensor] = {}

    def with_operands(self, operands: Outputs) -> Estimator:
        return Estimator(self.call, operands, self.outputs, self.others)

    def seeded(self, output: torch.Tensor, seed: int) -> torch.Tensor:
        """Every trial has the same, and making it under a dispatch mode costs as much as a small call."""
        key = (output.shape, output.dtype, seed)
        if key not in self.incoming:
            self.incoming[key] = seeded_gradient(output, seed)
        return self.incoming[key].clone()

    def promoted_operands(self) -> Outputs:
        """Those that lose digits where a kernel first converts them to the dtype that it computes."""
        if self.call.autocast:
            singles = {name: t for name, t in self.operands.items() if t.dtype == torch.float32}
            return {name: t.to(dtype_named(self.call.autocast)) for name, t in singles.items()}
        real = {name: t for name, t in self.operands.items() if not t.is_complex() and name not in self.call.writes}
        tensors = [
            t for t in [*real.values(), *self.outputs.values()] if t.is_floating_point() and t.element_size() > 1
        ]
        leading = [t.dtype for t in tensors if t.dim()] or [t.dtype for t in tensors]
        if not leading or not self.registered or not is_pointwise(self.function):
            return {}
        common = functools.reduce(torch.promote_types, leading)
        others = {name: t for name, t in real.items() if t.dtype != common and t.element_size() > 1}
        rounded = {name: t.to(common).to(t.dtype) for name, t in others.items()}
        return {name: t for name, t in rounded.items() if not torch.equal(t, others[name]) and t.isfinite().all()}

    def integers_as_floats(self) -> list[str]:
        """The first operand of a function such as sin, whose kernel converts it and then errs as for any float."""
        floats_only = self.outputs and all(t.is_floating_point() for t in self.outputs.values())
        converts = floats_only and self.registered and is_pointwise(self.function)
        return [name for name, t in self.operands.items() if converts and name in ("self", "x") and not is_inexact(t)]

    def arguments(self, operands: Outputs) -> dict[str, Any]:
        return schemas.arguments_of(self.function, *self.call.arguments(operands, CPU)) if self.registered else {}

    def run(self, arithmetic: Arithmetic, draws: Draws | None, change: Callable[[torch.Tensor], Any] = id) -> Outputs:
        given = {**self.operands, **(self.promoted if draws and draws.sign < 0 else {})}
        operands = {name: widened(tensor) for name, tensor in given.items()}
        operands.update({name: operands[name].double() for name in self.integers_as_floats()})
        for tensor in operands.values():
            change(tensor)
        cast = self.call.autocast is not None
        wide = {operands[n].data_ptr() for n, t in self.operands.items() if t.dtype not in HALVES and not cast}
        # A reference stands for one kernel, so its operands take their errors here and its steps are not stored.
        fused = self.record.has_reference
        for tensor in operands.values() if fused and draws else []:
            if is_inexact(tensor) and tensor.data_ptr() not in wide:
                tensor.copy_(draws.scaled(tensor, arithmetic.operands))  # type: ignore[union-attr]
        with Trial(arithmetic, self.survey, draws, wide, fused):
            results = dataclasses.replace(self.call, autocast=None).run(self.reading, operands, CPU, self.seeded)
        return {label: widened(t if t.layout == torch.strided else t.to_dense()) for label, t in results.items()}

    def plain_arithmetic(self) -> Arithmetic:
        cast = unit(self.half) if self.half and self.call.autocast else 0.0
        return Arithmetic(self.compute, self.half or self.compute, cast, self.record.factor_error)

    def arithmetic_of(self, modes: list[str]) -> Arithmetic | None:
        """None if the modes cannot change this call."""
        half, plain = unit(self.half) if self.half else 0.0, self.plain_arithmetic()
        single = self.compute == torch.float32
        effects: dict[str, dict[str, Any]] = {
            "tf32": {"products": 2.0**-10} if self.survey.has_products and single else {},
            "half-intermediates": {"operands": half} if self.survey.roundings else {},
            "half-accumulation": {"atomics": self.half} if self.survey.has_atomics else {},
            "narrow-winograd": {"transforms": half or 2.0**-11} if self.survey.has_products and single else {},
            "mean-of-squares": {"mean_of_squares": True},
        }
        relaxed = dataclasses.replace(plain, **{key: x for mode in modes for key, x in effects.get(mode, {}).items()})
        has_more_trials = self.call.autocast and self.call.differentiates and "half-intermediates" in modes
        return relaxed if relaxed != plain or not modes or has_more_trials or self.meets_extremes(modes) else None

    def meets_extremes(self, modes: list[str]) -> bool:
        """Whether an operand has values on which one of the modes about the ends of the range acts."""
        limits = torch.finfo(self.half or self.compute)
        root = math.sqrt(limits.max) / 4
        tests: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
            "flushed-denormals": lambda size: (size < math.sqrt(limits.tiny)) & (size > 0),
            "intermediate-overflow": lambda size: size.isfinite() & ((size > root) | ((size < 1 / root) & (size > 0))),
            "transform-spread": lambda size: ~size.isfinite(),
        }
        results = [t.abs() for t in (self.reference or {}).values() if is_inexact(t)]
        if "intermediate-overflow" in modes and any(((t > limits.max / 4) & t.isfinite()).any() for t in results):
            return True
        sizes = (widened(tensor).abs() for tensor in self.operands.values() if is_inexact(tensor))
        return any(mode in tests for mode in modes) and any(
            bool(tests[m](size).any()) for size in sizes for m in modes if m in tests
        )

    def flush(self, tensor: torch.Tensor) -> None:
        if tensor.is_floating_point():
            tensor.masked_fill_(tensor.abs() < torch.finfo(self.half or self.compute).tiny, 0)

    def radii(self, reference: Outputs, arithmetic: Arithmetic, modes: list[str], most_trials: int | None) -> Outputs:
        if not reference:
            return {}
        changes = {label: torch.zeros(value.shape, dtype=torch.float64) for label, value in reference.items()}
        trials = TRIALS if self.survey.roundings else TRIALS[:2] if self.survey.choices or self.promoted else []
        rounds_factors = bool(arithmetic.products or self.call.autocast)
        shares_a_sum = bool(self.call.differentiates) and (not self.survey.has_products or rounds_factors)
        is_chain = self.survey.roundings > 1 and (not self.survey.sums or shares_a_sum)
        noise = dict.fromkeys(reference.keys() & self.bounds.keys() if self.call.differentiates else (), 0.0)
        for seed, sign in (trials + (MORE_TRIALS if modes and is_chain else []))[:most_trials]:
            for label, value in self.run(arithmetic, Draws(seed, sign)).items():
                if label in changes:
                    change = change_between(value, reference[label])
                    torch.maximum(changes[label], change, out=changes[label])
                    if label in noise:
                        noise[label] = max(noise[label], rms(change) if change.isfinite().all() else math.inf)
        radii = {}
        for label, value in reference.items():
            radii[label] = (
                pooled(changes[label]) if self.survey.sums and most_trials != 0 else changes[label]
            ) * SPREAD
            if is_inexact(value) and self.survey.roundings:
                # The last step's own error, where the function is too flat to pass that of its inputs on.
                own = STEP_ERROR * SPREAD * unit(self.compute) + 2 * arithmetic.operands + arithmetic.products
                limits = torch.finfo(self.compute)
                lost = 256 if self.survey.has_steps else 4 * limits.eps  # 1 / (1 + exp(x)) is 0 a little early
                radii[label] += value.abs().nan_to_num_(0.0, 0.0) * own + limits.tiny * lost
            if is_inexact(value) and self.record.is_opaque:
                radii[label] += (value.abs().nan_to_num_(0.0, 0.0) + typical(value)) * max(
                    4 * unit(arithmetic.store), OPAQUE
                )
        if not self.call.writes or self.record.widens_writes:
            arguments = self.arguments(self.operands)
            self.record.widen(Estimate(arguments, self.operands, reference, radii, unit(self.survey.data)))
        for label in noise.keys() & self.outputs.keys():  # an element's limit allows for bad luck, which not all have
            if is_off_by_a_factor(self.outputs[label], reference[label], noise[label]):
                radii[label] = torch.zeros_like(radii[label])
        if "flushed-denormals" in modes:
            flushed = self.run(arithmetic, None, self.flush)
            for label, value in reference.items():
                radii[label] += change_between(flushed[label], value)
        return radii

    def natively(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Outputs:
        """In the call's own dtypes, whose values are never trusted."""
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            operands = {name: change(tensor) for name, tensor in self.operands.items()}
            return self.call.run(self.function, operands, next(iter(operands.values()), torch.empty(0)).device)
        finally:
            torch.set_default_dtype(default)

    def accept_as_given(self, expected: Expectation, label: str, where: torch.Tensor) -> None:
        expected.value = torch.where(where, widened(self.outputs[label]), expected.value)
        expected.radius = torch.as_tensor(expected.radius).masked_fill(where, 0)

    def accept_lost_range(self, expected: dict[str, Expectation], modes: list[str]) -> None:
        """A step may leave the range, and PyTorch's CPU shows what then comes out. A transform spreads a NaN."""
        given = {label: widened(t) for label, t in self.outputs.items() if label in expected and is_inexact(t)}
        if "transform-spread" in modes and self.meets_extremes(["transform-spread"]):
            for label, actual in given.items():
                self.accept_as_given(expected[label], label, ~actual.isfinite())
        if "intermediate-overflow" not in modes or not self.meets_extremes(["intermediate-overflow"]):
            return
        with contextlib.suppress(RuntimeError):  # the CPU has no kernel for these dtypes
            for label, native in self.natively(torch.clone).items():
                if label in given and given[label].shape == native.shape:
                    actual, native = given[label], widened(native)
                    lost = (~native.isfinite() & ~actual.isfinite()) | ((native == 0) & (actual == 0))
                    self.accept_as_given(expected[label], label, lost)

    def due_dtype(self, label: str) -> torch.dtype | None:
        """Where the CPU's kernel and the meta kernel agree. Autocast and the further outputs of a call differ from device to device."""
        actual = self.outputs[label].dtype
        if self.call.autocast or self.record.has_reference or {t.dtype for t in self.operands.values()} == {actual}:
            return None
        if is_inexact(self.outputs[label]) and not any(map(is_inexact, self.operands.values())):
            return None  # it is the program's default dtype
        with contextlib.suppress(Exception):  # not every operator has both
            due = self.natively(torch.clone)[label].dtype
            if due != actual and due == self.natively(lambda t: torch.empty_like(t, device="meta"))[label].dtype:
                return due
        return None

    def require_one_result(self) -> None:
        if self.record.is_open:
            raise NotCovered("its result is not unique, or not defined")
        random = self.registered and draws_numbers(self.function, self.arguments(self.operands))
        if self.call.manual_seed is not None or random:
            raise NotCovered("it draws random numbers")

    def judged(self, results: Outputs) -> Outputs:
        left_out = self.record.unjudged(self.arguments(self.operands))
        if not left_out:
            return {label: value for label, value in results.items() if label not in self.others}
        pattern = re.compile(rf"result\[({'|'.join(map(str, left_out))})\].*")
        return {
            label: value for label, value in results.items() if not (pattern.fullmatch(label) or label in self.others)
        }

    def units(self) -> Units:
        limits, stored = torch.finfo(self.compute), torch.finfo(self.half or self.compute)
        own = unit(self.compute) * (2 if self.compute == torch.float64 else 1)
        return Units(own, limits.tiny, *((unit(self.half), stored.tiny * stored.eps) if self.half else ()))

    def derived_radii(self, results: Outputs) -> Outputs:
        """By label. Empty where only an estimate can be had."""
        shapes = [found["result"].shape for found in (results, self.outputs) if "result" in found]
        of_gradients = self.record.bounds_gradients and len(shapes) == 2 and shapes[0] == shapes[1]
        if self.call.autocast or not set(self.call.writes) <= set(self.record.undeclared_writes):
            return {}
        if not (of_gradients if self.call.differentiates else self.record.bounds_results):
            return {}
        operands = {name: widened(tensor) for name, tensor in self.operands.items()}
        if not can_be_bounded(operands):
            return {}
        if self.call.differentiates:
            incoming = self.call.incoming_gradient(widened(self.outputs["result"]), 0, self.seeded).contiguous()
            args, keywords = self.call.arguments(operands, CPU)
            radii = self.record.gradient_radii(Backward(incoming, self.units(), self.call, operands), *args, **keywords)
            return {f"{name}.grad": radius.nan_to_num(math.inf, math.inf) for name, radius in (radii or {}).items()}
        radii = self.record.radii(self.function, self.arguments(operands), self.units()) or {}
        return {
            label: radius.reshape(results[label].shape)
            for label, radius in radii.items()
            if label in results and radius.isfinite().all() and rms(radius) <= SHARP * rms(results[label])
        }

    def nearest_reading(self) -> Outputs:
        """Chooses it, and gives its results."""

        def results_of(reading: Callable[..., Any]) -> Outputs:
            self.reading, self.survey = reading, Survey(self.survey.data)
            return self.run(Arithmetic(self.compute, self.compute), None)

        def distance(reading: Callable[..., Any]) -> float:
            label, value = next(iter(results_of(reading).items()))
            return rms(change_between(widened(self.outputs[label]), value)) if label in self.outputs else 0.0

        dtypes = [self.survey.data, self.compute]
        readings = self.record.readings(self.function, self.reading, self.arguments(self.operands), dtypes)
        return results_of(min(readings, key=distance) if len(readings) > 1 else readings[0])

    def find_reference(self) -> Outputs:
        self.require_one_result()
        if not self.record.has_cpu_kernel:
            raise NotCovered("it has no CPU kernel")
        try:
            results = self.nearest_reading()
        except (NotCovered, MemoryError):
            raise
        except Exception as error:
            if explain(error).kind == "memory":
                raise
            raise NotCovered(f"PyTorch's CPU cannot compute it in float64 ({explain(error).error[:300]})") from None
        made = {real_dtype(t.dtype) for t in self.outputs.values() if is_inexact(t)}
        if made == {torch.float64} and self.survey.roundings == 1 and not self.survey.sums:
            self.compute, self.half = torch.float64, None  # narrower operands are promoted first
        self.bounds = self.derived_radii(results)
        if self.record.is_opaque:
            self.require_sound_kernel(results)
        return self.judged(results)

    def require_sound_kernel(self, results: Outputs) -> None:
        """A custom operator's CPU kernel may take float64 for another dtype, and give garbage. It stands as the
        reference only if it gives the same, to rounding, in the call's own dtypes or else in float32."""
        for change in (torch.clone, lambda t: t.to(torch.float32 if t.is_floating_point() else t.dtype, copy=True)):
            try:
                native = self.natively(change)
            except Exception:
                continue
            radii = self.radii(results, self.arithmetic_of(["half-intermediates"]) or self.plain_arithmetic(), [], None)
            for label, value in results.items():
                if is_inexact(value):  # garbage moves far in a trial too
                    radii[label] = radii[label].minimum((value.abs() + typical(value)) / 20)
                given = native.get(label, torch.empty(0))
                rounding = value.abs() * 2 * unit(real_dtype(given.dtype)) if is_inexact(given) else 0
                if (
                    given.shape != value.shape
                    or (change_between(widened(given), value) > radii[label] + rounding).any()
                ):
                    break
            else:
                return
            break
        raise NotCovered(
            "its CPU kernel is no reference, since it gives other results in float64 than in its own dtypes"
        )

    def sufficient_radii(self, reference: Outputs, arithmetic: Arithmetic) -> Outputs | None:
        """Those of no trial or of one, if the outputs are within them: further trials could only add."""
        if self.notes or not self.survey.roundings:
            return None
        own = STEP_ERROR * SPREAD * unit(self.compute)  # of the last step
        if self.are_within(reference, {label: value.abs() * own for label, value in reference.items()}):
            return self.radii(reference, arithmetic, [], 0)
        radii = self.radii(reference, arithmetic, [], 1)
        return radii if self.are_within(reference, radii) else None

    def are_within(self, reference: Outputs, radii: Outputs) -> bool:
        for label, value in reference.items():
            output = self.outputs.get(label)
            if output is None or output.shape != value.shape or output.element_size() < 2:
                return False
            if not (value.is_floating_point() and output.is_floating_point()):
                return False
            radius = radii[label] - value.abs() * 2 * unit(self.compute)  # PyTorch's cast to a half type rounds twice
            if not (
                ((value - radius).to(output.dtype) <= output) & (output <= (value + radius).to(output.dtype))
            ).all():
                return False
        return True

    def expectations(self, modes: list[str], may_spare_trials: bool = False) -> dict[str, Expectation]:
        """Empty if `modes` cannot change the call."""
        given = Given(self.call, self.operands, {**self.outputs, **self.notes}, self.arguments)
        own = self.record.expectations(given, modes)
        if own is not None:
            return {label: expected for label, expected in own.items() if label not in self.others}
        if self.reference is None:
            self.reference = self.find_reference()
        arithmetic = self.arithmetic_of(modes)
        if arithmetic is None:
            return {}
        bounds = self.bounds
        wanted = {label: value for label, value in self.reference.items() if modes or label not in bounds}
        radii = self.sufficient_radii(wanted, arithmetic) if may_spare_trials and not modes else None
        radii = self.radii(wanted, arithmetic, modes, None) if radii is None else radii
        radii.update({label: torch.maximum(bound, radii.get(label, bound)) for label, bound in bounds.items()})
        expected = {k: Expectation(value, radii[k], derived=k in bounds) for k, value in self.reference.items()}
        for due in (each for each in expected.values() if self.notes and is_inexact(each.value)):
            due.value, due.radius = (t * parts.share_in(self.notes) for t in (due.value, torch.as_tensor(due.radius)))
        self.record.amend(expected)
        for label in expected.keys() & self.outputs.keys():
            self.allow_for_cast(expected[label], self.outputs[label])
        first = next(iter(expected), "")
        if first in ("result", "result[0]") and first in self.outputs and not modes:
            expected[first].dtype = self.due_dtype(first)
        self.accept_lost_range(expected, modes)
        return expected

    def allow_for_cast(self, expected: Expectation, output: torch.Tensor) -> None:
        """A cast to a narrow float may go through float32. Past its end, float8 saturates or gives NaN."""
        if not output.is_floating_point() or output.element_size() >= 4 or output.shape != expected.value.shape:
            return
        size = expected.value.abs().nan_to_num(0.0, math.inf)
        if any(tensor.element_size() > 4 or tensor.dtype == torch.int32 for tensor in self.operands.values()):
            expected.radius = expected.radius + size.nan_to_num(0.0, 0.0) * unit(torch.float32)
        if output.element_size() == 1:
            expected.radius = torch.where(
                size + expected.radius > torch.finfo(output.dtype).max, math.inf, expected.radius
            )

    def is_accepted(self) -> None:
        """Raises what PyTorch's CPU raises for the call."""
        if self.record.has_reference and not private.has_kernel(self.function, "CPU"):
            raise Lacking("only a GPU has this operator")
        self.natively(torch.clone)
