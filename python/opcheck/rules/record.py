"""All that opcheck can know of one operator. A record overrides what differs from these defaults, which allow nothing."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Callable, ClassVar, Dict, Tuple

import torch

from .. import parts, private
from ..calls import Call, Outputs
from ..limits.arithmetic import Arithmetic
from ..limits.backward import Backward
from ..limits.balls import Units
from ..limits.draws import Draws
from ..limits.expectation import Expectations

Arguments = Dict[str, Any]  # by the schema's names, with the defaults
Named = SimpleNamespace  # the same, as attributes
Function = Callable[..., Any]
Bounds = Dict[int, Tuple[float, float]]  # by a result's place: what none of its elements is below, and above
Outcome = Callable[[Draws], Any]


class Computation(enum.Enum):
    """It decides which library a device uses, and with that the modes of `imprecise` (src/routes/platform.cpp)."""

    OTHER = "other"
    PRODUCT = "product"
    CONVOLUTION = "convolution"
    ATTENTION = "attention"
    BATCH_NORM = "batch-norm"
    ATOMIC_SUM = "atomic-sum"


@dataclass
class Given:
    """A call as the device made it."""

    call: Call
    operands: Outputs
    outputs: Outputs
    arguments_with: Callable[[Outputs], Arguments]  # other operands in their places


@dataclass
class Step:
    """One call inside a trial, in float64."""

    operator: private.Operator
    arguments: Arguments
    inputs: list[torch.Tensor]
    terms: int  # of one output element
    arithmetic: Arithmetic


@dataclass
class Estimate:
    """What the trials have found, by the outputs' labels."""

    arguments: Arguments
    operands: Outputs
    values: Outputs
    radii: Outputs
    unit: float  # of the coarsest float


class Rule:
    # What it is.
    computes: ClassVar[bool] = True  # or it only allocates, describes, waits or talks to other processes
    is_wrapper: ClassVar[bool] = False  # its kernel only calls other operators, which are judged in its place
    is_collective: ClassVar[bool] = False  # hook/collectives.py makes its calls
    computation: ClassVar[Computation] = Computation.OTHER
    is_pointwise: ClassVar[bool] = False  # also where PyTorch does not tag it so
    is_gradient: ClassVar[bool] = False  # a NaN goes on from each of its results, and not only from the first
    uses_only_shapes: ClassVar[bool] = False
    undeclared_writes: ClassVar[tuple[str, ...]] = ()  # arguments
    constants: ClassVar[tuple[str, ...]] = ()  # floating arguments for which PyTorch has no derivative
    has_recurrent_precision: ClassVar[bool] = False  # it follows cudnn.rnn.fp32_precision
    may_lack_kernel: ClassVar[bool] = False  # the library's "not supported" is no fault

    caches: ClassVar[
        tuple[str, ...]
    ] = ()  # arguments of which a call touches only a little, and the rest holds anything
    has_cpu_kernel: ClassVar[bool] = True  # or what is registered as one is none

    overwrites_first: ClassVar[bool] = False  # what its first argument held does not count

    def require_support(self, arguments: Arguments, architecture: str) -> None:
        """Raises Lacking for a call that this GPU is not meant to take."""

    # Its results.
    is_open: ClassVar[bool] = False  # they are not unique, or not defined
    is_random: ClassVar[bool] = False  # also where PyTorch does not tag it so
    workspaces: ClassVar[tuple[int, ...]] = ()  # they hold anything, or differ by device

    has_undefined_elements: ClassVar[bool] = False  # in a result that is otherwise judged; they may hold NaN
    value_range: ClassVar[tuple[float, float] | None] = None  # of its first result

    def defined_part(self, arguments: Arguments, result: torch.Tensor) -> torch.Tensor:
        """Of the first result of one that has undefined elements."""
        return result

    def bounds(self, arguments: Arguments) -> Bounds:
        """Under `watch` every call that is seen is held against them, and judged if it breaks one."""
        return {} if self.value_range is None else {0: self.value_range}

    @property
    def has_bounds(self) -> bool:
        return self.value_range is not None or type(self).bounds is not Rule.bounds

    def unjudged(self, arguments: Arguments) -> set[int]:
        mask = arguments.get("output_mask") or arguments.get("grad_input_mask") or []
        return {*self.workspaces, *(i for i, wanted in enumerate(mask) if not wanted)}

    def has_further_outputs(self, arguments: Arguments) -> bool:
        return False

    def further_outputs(self, operator: private.Operator, arguments: Arguments, result: Any, cut: Any) -> Outputs:
        """What its results depend on and only more calls on the device can show. `cut` takes the part that is wanted."""
        raise NotImplementedError

    def needs_substitute(self, arguments: Arguments) -> bool:
        return False

    def substitute(self, arguments: Arguments) -> Arguments:
        """Of a like call that can be judged, in place of one that cannot."""
        raise NotImplementedError

    # Its reference.
    def reference(self, a: Named) -> Any:
        """The mathematics that it stands for, where the CPU has no such kernel in float64. It gives the schema's
        results, with None for a workspace, and makes the same writes."""
        raise NotImplementedError

    @property
    def has_reference(self) -> bool:
        return type(self).reference is not Rule.reference

    def in_float64(self, function: Function, args: Any, keywords: Any) -> Any:
        return function(*args, **keywords)

    def readings(self, function: Function, plain: Function, arguments: Arguments, dtypes: list[Any]) -> list[Function]:
        """Where healthy devices read a call in different ways, each of those. The nearest to the result is taken.
        `dtypes` are the data's and the one that it is computed in."""
        return [plain]

    def expectations(self, given: Given, modes: list[str]) -> Expectations | None:
        """Values and limits of its own, in place of an estimate. Empty where `modes` cannot change them."""
        return None

    # Its derived limits.
    def gradient_radii(self, backward: Backward, *args: Any, **keywords: Any) -> Outputs | None:
        """For a public function, by the operand's name. It is given the call's own arguments."""
        return None

    @property
    def bounds_gradients(self) -> bool:
        return type(self).gradient_radii is not Rule.gradient_radii

    def radii(self, operator: private.Operator, arguments: Arguments, units: Units) -> Outputs | None:
        """For a gradient's kernel, by the result's label. Each is used where it is sharp."""
        return None

    @property
    def bounds_results(self) -> bool:
        return type(self).radii is not Rule.radii

    # Its estimated limit: how it takes part in a trial (oracle/trial.py).
    is_exact: ClassVar[bool] = False  # it moves, chooses or compares elements, and rounds nothing
    is_opaque: ClassVar[bool] = False  # nothing shows its steps, so any of them may cancel
    has_steps: ClassVar[bool] = False  # its usual formula cancels, so its decomposition is followed
    may_add_in_half: ClassVar[bool] = False
    factor_error: ClassVar[float] = 0.0  # of a product whose sums are narrower than float32

    @property
    def has_products(self) -> bool:
        return self.computation in (Computation.PRODUCT, Computation.CONVOLUTION, Computation.ATTENTION)

    def exactly(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Any:
        """If it is exact. `dtype` is what its operands stand for."""
        return operator(*args, **keywords)

    def other_outcome(self, operator: private.Operator, args: Any, keywords: Any, dtype: torch.dtype) -> Outcome | None:
        """If it may give any of several results: how a trial gives another one, which opens those elements."""
        return None

    def operand_error(self, step: Step) -> float:
        """A further error of each operand, as a share of it."""
        return 0.0

    def operand_noise(self, step: Step, operand: torch.Tensor, share: float) -> float:
        """An error that is alike for all its elements. `share` is their relative one."""
        return 0.0

    def slack(self, step: Step) -> torch.Tensor | None:
        """How far each element of the first output may move besides."""
        return None

    def disturb(self, step: Step, outputs: list[torch.Tensor], draws: Draws) -> torch.Tensor | None:
        """After the call. It may change the outputs, or give a slack that depends on them."""
        return None

    def roundings(self, step: Step) -> int:
        """That each count in full in an output element."""
        return 0

    widens_writes: ClassVar[bool] = False  # `widen` does not count on the labels of returned results

    def widen(self, estimate: Estimate) -> None:
        """For errors that no change of its operands shows."""

    def amend(self, expected: Expectations) -> None:
        """Last, for an output whose right value is not the reference's."""

    # In a compiled graph (oracle/graphs.py).
    is_cast: ClassVar[bool] = False
    rounds_once: ClassVar[bool] = False  # IEEE 754 makes it exact wherever the dtype holds the result
    chooses: ClassVar[bool] = False  # among elements, or on which side of a number they lie
    jumps: ClassVar[bool] = False  # although its result is a float
    errs_near_one: ClassVar[bool] = False  # the error of Inductor's formula follows 1, and not the result

    # How a call that is too large to copy is cut, unless cuts/ has a function for it.
    is_elementwise: ClassVar[bool] = False  # it can be cut as a pointwise one can
    cuts: ClassVar[list[parts.Cut]] = []

    def result_size(self, arguments: Arguments, operands: Outputs) -> int:
        """If it may be far larger than the operands."""
        return 0


def into(a: Named, result: torch.Tensor, name: str = "out") -> torch.Tensor:
    """For a reference, whose overload may write its result to an argument."""
    return getattr(a, name).resize_(result.shape).copy_(result) if hasattr(a, name) else result
