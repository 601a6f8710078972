"""Follows one rank of two runs, step by step, to the first tensor that differs by more than rounding explains.

Differences grow through depth and over steps. So each tensor is held against the largest difference that its step has shown
so far, the *level*, times what a module may amplify that by, plus what its own dtype's rounding adds.
"""

from __future__ import annotations

import collections
import math
from dataclasses import dataclass, field
from typing import Any, Sequence

from ..messages import Fields
from .align import Pair, are_comparable, chunk_pairs, distance, is_exact, norm, pairs_by_label, pairs_of_pass
from .file import Chunk, Observation

# What one module may amplify a difference by. docs/traces.md has what healthy models reach.
GAIN, GRADIENT_GAIN = 12.0, 24.0
# What one module's own rounding adds. In float32 its sums make many roundings, and in the half types its stores a few.
ROUNDING = {"float64": 2.0**-20, "float32": 2.0**-14, "tf32": 2.0**-8, "float16": 2.0**-8, "bfloat16": 2.0**-6}
STORING = {"float64": 2.0**-21, "float32": 2.0**-21, "float16": 2.0**-10, "bfloat16": 2.0**-7}  # two units
FLOAT8 = 2.0**-3
SMALLEST_RISK = 1e-5  # that an element crosses a kink, for which its gradient is allowed to jump
LIKELY_TIE = 1e-3  # rows times their difference, from which one of them may well have chosen otherwise
USUAL_BIAS = 0.05  # a vector of parameters that starts at 0 counts as this large
BLIND = 0.5  # a limit from which a wrong tensor would pass


@dataclass
class Reading:
    """One pair of tensors."""

    step: int
    phase: str
    module: str
    label: str
    difference: float
    limit: float
    level: float  # before it
    dtype: str
    cause: str = ""  # where the kind of tensor tells


@dataclass
class Side:
    """What one run has said of itself so far."""

    setup: Fields
    modules: dict[str, Fields] = field(default_factory=lambda: collections.defaultdict(dict))
    observations: int = 0

    def learn(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            for module, facts in chunk.modules.items():
                self.modules[module].update(facts)


def rms(observation: Observation) -> float:
    return norm(observation.summary) / math.sqrt(max(math.prod(observation.shape), 1))


def change(before: Observation, after: Observation) -> list[float]:
    return [b - a for a, b in zip(before.summary, after.summary)]


def givers_in(chunk: Chunk) -> dict[str, set[str]]:
    """The modules that give each tensor a part of its gradient. A compiled module's part has those of its inner ones."""
    found: dict[str, set[str]] = collections.defaultdict(set)
    for each in chunk.observations:
        if each.label.startswith("to:"):
            found[each.label].add(each.module)
    return found


def first_lost(chunk: Chunk) -> Observation | None:
    return next((each for each in chunk.observations if not math.isfinite(norm(each.summary))), None)


class Follower:
    def __init__(self, old: Fields, new: Fields) -> None:
        self.old, self.new = Side(old), Side(new)
        self.departure: Reading | None = None
        self.tie: Reading | None = None  # the first after which the runs went on alike
        self.doubt: Reading | None = None  # the same, if a fault is the likelier cause
        self.sampled: Reading | None = None  # where they have chosen other tokens
        self.aligned = 0
        self.has_aligned_results = False
        self.readings: list[Reading] = []  # of the present step
        self.parameters: dict[str, Pair] = {}  # as they were last seen
        self.worst_gradients: dict[str, float] = collections.defaultdict(float)  # of each parameter, over all steps
        self.stepped: set[str] = set()  # those that an optimizer has left so
        self.overflow: Reading | None = None  # of one run's scaled gradients, with none compared since
        self.step, self.level = 0, 0.0
        self.drift = 0.0  # the largest level of the steps before
        self.begin(0)

    def begin(self, step: int) -> None:
        self.drift, self.has_skipped_steps = max(self.drift, self.level), step > self.step + 1
        self.step, self.readings, self.passes = step, [], 0
        self.level = self.forward_level = 0.0
        self.rounding, self.dtype = 0.0, "float32"
        self.hidden: list[str] = []  # the modules of calls that only one run shows
        self.rerouted: set[str] = set()  # the modules that have made other choices, or were given them
        self.kinks: list[int] = []  # the sizes of the tensors that have gone through one
        self.facts: tuple[Fields, Fields] = {}, {}
        self.gradients: dict[str, float] = {}  # the differences of the parameters'

    def has(self, trait: str, *modules: str) -> bool:
        return any(trait in side.modules[m].get("traits", ()) for side in (self.old, self.new) for m in modules)

    def meet(self, *dtypes: Any) -> None:
        for dtype in filter(None, dtypes):
            rounding = ROUNDING.get(dtype, FLOAT8 if "float8" in dtype else ROUNDING["float32"] * ("complex" in dtype))
            if rounding > self.rounding:
                self.rounding, self.dtype = rounding, dtype

    def is_over(self) -> bool:
        return self.departure is not None or self.sampled is not None

    def follow_step(self, step: int, old: list[Chunk], new: list[Chunk]) -> None:
        self.begin(step)
        for pair in chunk_pairs(old, new):
            if not self.is_over():
                self.follow(*pair)
        last = [next((chunk for chunk in reversed(own) if chunk.phase == "backward"), None) for own in (old, new)]
        lost = [first_lost(chunk) for chunk in last if chunk is not None and chunk.facts.get("is_scaled")]
        if None not in last and sum(each is not None for each in lost) == 1:
            each = next(filter(None, lost))
            self.overflow = Reading(step, "backward", each.module, each.label, math.inf, 0, 0, self.dtype)
        elif None not in last:
            self.overflow = None

    def follow(self, old: Chunk, new: Chunk) -> None:
        """After a departure, the rest of the chunk is only read, for the table."""
        self.facts = old.facts, new.facts
        self.meet(*(facts.get(name) for facts in self.facts for name in ("autocast", "products")))
        if new.phase in ("forward", "calls"):
            pairs, alone = pairs_of_pass(old, new)
            self.hidden += alone
            self.forward(pairs, new.phase == "forward")
            self.passes += 1
            return
        pairs = [pair for pair in pairs_by_label(old.observations, new.observations) if are_comparable(*pair)]
        if new.phase == "backward":
            givers = [givers_in(chunk) for chunk in (old, new)]
            pairs = [pair for pair in pairs if givers[0][pair[0].label] == givers[1][pair[0].label]]
        {"parameters": self.at_start, "backward": self.backward, "optimizer": self.optimizer}[new.phase](pairs)

    def read(self, phase: str, new: Observation, difference: float, limit: float, cause: str = "") -> Reading:
        reading = Reading(self.step, phase, new.module, new.label, difference, limit, self.level, self.dtype, cause)
        self.readings.append(reading)
        self.aligned += 1
        if not difference <= limit and not self.is_over():
            self.departure = reading
        return reading

    def at_start(self, pairs: list[Pair]) -> None:
        """A parameter must be the same, but for its dtype, or as far off as the last step has left it. One that no
        optimizer has moved, such as an average, may follow what the steps before have shown."""
        for old, new in pairs:
            key, difference = f"{new.module}.{new.label}", distance(old, new)
            size = max(rms(old), rms(new))
            weight = size / max(size, USUAL_BIAS) if len(new.shape) < 2 and 0 < size < math.inf else 1
            limit = max(STORING.get(each.dtype, 0.0 if is_exact(each) else FLOAT8) for each in (old, new))
            limit += 2 * distance(*self.parameters[key]) if key in self.parameters else 0
            if self.has_skipped_steps and (self.drift or key not in self.parameters):
                limit = math.inf if self.drift else BLIND
            elif key not in self.stepped:
                limit += GRADIENT_GAIN * self.drift / weight
            self.read("forward", new, difference, limit, "parameters")
            self.parameters[key] = old, new
            self.stepped.discard(key)
            if not is_exact(new) and math.isfinite(difference):
                self.level = max(self.level, difference * weight)

    def usual_limit(self, gain: float) -> float:
        return (gain * self.level + self.rounding) * math.sqrt(1 + len(self.hidden))

    def forward(self, pairs: list[Pair], has_modules: bool) -> None:
        callers: list[Observation] = []  # the first observation of each call that is under way
        resized: set[int] = set()  # calls with an input of another size, in them or in an inner one
        for old, new in pairs:
            is_input = new.label.startswith("in:")
            while callers and callers[-1].call != new.call and self.depth_of(callers[-1]) >= self.depth_of(new):
                callers.pop()
            callers += [new] * (not callers or callers[-1].call != new.call)
            is_given = is_input and (new.call == 0 or not has_modules)
            maker = callers[-2].module if is_input and len(callers) > 1 and has_modules else new.module
            if not are_comparable(old, new):
                if is_given and new.call == 0 and not self.passes and is_exact(old) == is_exact(new):
                    self.read("forward", new, math.inf, 0.0, "inputs")
                may_differ = new.call in resized or not has_modules or (self.level and self.has("choices", maker))
                if new.label == "out:0" and not may_differ and is_exact(old) == is_exact(new) and not self.rerouted:
                    self.read("forward", new, math.inf, 0.0)
                resized.update(each.call for each in callers if is_input)
                continue
            self.meet(old.dtype, new.dtype)
            self.observe(old, new, maker, is_given)
            self.has_aligned_results = self.has_aligned_results or not is_input
            if not is_input and self.has("kinks", new.module, *self.hidden):
                self.kinks.append(math.prod(new.shape))
        self.forward_level = self.level

    def depth_of(self, observation: Observation) -> int:
        return int(self.facts[1].get("depths", {}).get(str(observation.call), 0))

    def observe(self, old: Observation, new: Observation, maker: str, is_given: bool) -> None:
        difference = distance(old, new)
        usual = 0.0 if is_exact(new) else self.usual_limit(GAIN)
        rows = max(math.prod(new.shape[:-1]), 1)
        if is_exact(new) and difference and self.rerouted and new.label.startswith("in:"):
            self.rerouted |= {maker, new.module}
        may_tie = (self.has("choices", maker, *self.hidden) or maker in self.rerouted) and not is_given
        self.rerouted |= {maker} if may_tie and is_exact(new) and difference else set()
        limit = usual
        if may_tie and (self.level or self.hidden):  # a share of the choices goes the other way, and each differs whole
            limit += GAIN / 2 * math.sqrt(self.level + self.rounding * bool(self.hidden)) + 4 / math.sqrt(rows)
        if is_given and is_exact(new) and difference and self.passes and self.level and not self.is_over():
            self.sampled = Reading(self.step, "forward", new.module, new.label, difference, 0.0, self.level, self.dtype)
        if not is_exact(new) and self.is_set_otherwise(maker):
            limit = min(limit, GAIN * self.level + 2 * STORING.get(self.dtype, self.rounding))
        label = new.label if maker == new.module else f"{new.label} of {new.module}"
        reading = self.read("forward", new._replace(module=maker, label=label), difference, limit, "inputs" * is_given)
        if usual < difference <= limit:
            if self.tie is None and rows * (self.level + self.rounding / 64) < LIKELY_TIE:
                self.doubt = reading
            self.tie = self.tie or reading
        if math.isfinite(difference) and not (is_exact(new) and self.level):
            self.level = max(self.level, difference)

    def is_set_otherwise(self, module: str) -> bool:
        return bool(differing_settings(self.old.modules[module], self.new.modules[module]))

    def jump(self) -> float:
        """What a gradient may differ by where an element lies on the other side of a kink, such as a ReLU's."""
        level = self.forward_level
        risky = [size for size in self.kinks if size * level > SMALLEST_RISK]
        return GRADIENT_GAIN / 4 * math.sqrt(level) + 6 / math.sqrt(min(risky)) if risky else 0.0

    def scales(self, pairs: list[Pair]) -> dict[str, float]:
        """The largest gradient among each module's parameters. That of a bias before a norm is nothing but rounding."""
        found: dict[str, float] = collections.defaultdict(float)
        for old, new in pairs:
            if new.label.startswith("gradient:"):
                found[new.module] = max(
                    found[new.module], *(size for size in (rms(old), rms(new), 0.0) if size < math.inf)
                )
        return found

    def backward(self, pairs: list[Pair]) -> None:
        scales, jump = self.scales(pairs), self.jump()
        if any(facts.get("is_scaled") for facts in self.facts) and any(distance(*pair) == math.inf for pair in pairs):
            return  # a gradient scaler will skip the step
        for old, new in pairs:
            self.meet(old.dtype, new.dtype)
            difference, limit = distance(old, new), self.usual_limit(GRADIENT_GAIN) + jump
            if new.label.startswith("gradient:"):
                size = max(rms(old), rms(new))
                limit *= max(scales[new.module] / size, 1) if size else 1
                self.gradients[f"{new.module}.{new.label[len('gradient:') :]}"] = difference
            self.read("forward" if new.label.startswith("loss") else "backward", new, difference, limit)
            if not new.label.startswith("gradient:") and math.isfinite(difference):
                self.level = max(self.level, difference)

    def optimizer(self, pairs: list[Pair]) -> None:
        """Adam takes about the sign of a gradient, so a share of the elements that differ moves an update by its root."""
        scales = self.scales(pairs)
        for old, new in pairs:
            kind, _, name = new.label.partition(":")
            key, difference = f"{new.module}.{name}", distance(old, new)
            if kind == "gradient":  # after it has been clipped, or reduced over the ranks
                size = max(rms(old), rms(new))
                limit = (self.usual_limit(GRADIENT_GAIN) + self.jump()) * (
                    max(scales[new.module] / size, 1) if size else 1
                )
                self.read("optimizer", new, difference, limit + GAIN * self.gradients.get(key, 0.0))
                self.worst_gradients[key] = max(self.worst_gradients[key], difference)
            elif key in self.parameters:
                moves = [change(before, after) for before, after in zip(self.parameters[key], (old, new))]
                size, stored = max(map(norm, moves)), max(STORING.get(each.dtype, FLOAT8) for each in (old, new))
                worst = max(self.worst_gradients[key], distance(*self.parameters[key]))
                limit = GAIN * math.sqrt(worst) + ROUNDING["float32"] * 16
                if size:
                    limit += 2 * stored * norm(new.summary) / size + (
                        6 / math.sqrt(math.prod(new.shape)) if worst else 0
                    )
                    limit = ROUNDING["float32"] if differing_settings(*self.facts) else limit
                    self.read(
                        "optimizer", new, math.dist(*moves) / size if difference < math.inf else difference, limit
                    )
                self.parameters[key] = old, new
                self.stepped.add(key)


def differing_settings(old: Fields, new: Fields) -> list[str]:
    """The names of a module's numbers, and of the operators that it gives numbers, where both runs have them."""
    before, after = old.get("numbers", {}), new.get("numbers", {})
    names = [name for name in after if before.get(name, after[name]) != after[name]]
    return [name for name in names if name.partition(" of ")[0] not in set(names) - {name}]  # "eps" says it all
