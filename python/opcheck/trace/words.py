"""What a comparison of two traces says. It is public, so it has names and ratios, and no number of a tensor or a module."""

from __future__ import annotations

import math
import re

from ..messages import Fields
from .follow import Follower, Reading

WRAPPERS = re.compile(r"^(module|_orig_mod)(\.|$)|\b(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)(\.|$)")
CAUSES = {
    "inputs": "the program gives it other data: fix the seed, the order of the batches and the preprocessing",
    "parameters": "its parameters differ: look at the checkpoint, its loading, and the seed of their first values",
    "random": "it draws other random numbers, which is harmless, and nothing after it can be compared: fix the seed or, "
    "between devices or back ends, turn dropout off",
    "loss": "the modules' outputs agree, so look at the targets, and at the code that computes the loss",
    "unjudged": "'opcheck watch --against' judges that module's calls, where the run goes wrong",
    "judged": "none of its calls was found wrong in this run: the recorded run may be the wrong one, or the fault is rare",
}
ROWS_BEFORE = 4


def without_wrappers(name: str) -> str:
    """Those of DDP, FSDP, torch.compile and checkpointing."""
    while WRAPPERS.search(name):
        name = WRAPPERS.sub("", name, count=1).rstrip(".")
    return name


def shown(module: str) -> str:
    root, _, name = module.partition("/")
    return name or root.partition("#")[0]


def share(number: float) -> str:
    return (
        "NaN or another shape"
        if not math.isfinite(number)
        else f"{number:.2g}"
        if number >= 0.01 or not number
        else f"{number:.0e}"
    )


def what(reading: Reading) -> str:
    label, _, owner = reading.label.partition(" of ")
    kind, _, name = label.partition(":")
    if reading.cause == "parameters":
        return f"its {name or kind}"
    return {
        "in": f"what it gives {shown(owner)}" if owner else "its input",
        "out": "its output",
        "loss": "the loss",
        "gradient": f"the gradient of its {name}",
        "after": f"the update of its {name}",
    }.get(kind, "the gradient that it passes back")


def of_place(divergence: Fields, with_rank: bool) -> str:
    where = f" ({divergence['file']}:{divergence['line']})" if divergence["file"] else ""
    phase = {"backward": " the backward pass of", "optimizer": " the optimizer's step for"}.get(divergence["phase"], "")
    rank = f" on rank {divergence['rank']}" * with_rank
    return f"the runs part at step {divergence['step']}{rank}, in{phase} {divergence['module'] or 'the loss'}{where}"


def of_difference(reading: Reading) -> str:
    before = f"agrees to {share(reading.level)}" if reading.level else "is the same"
    if not math.isfinite(reading.difference):
        return f"all before it {before}; {what(reading)} has {share(reading.difference)} in one run"
    return (
        f"all before it {before}; {what(reading)} is off by {share(reading.difference)}, "
        f"where {reading.dtype} explains {share(reading.limit)}"
    )


def table(readings: list[Reading], departure: Reading) -> list[str]:
    place = next(i for i, reading in enumerate(readings) if reading is departure)
    rows = [("off by", "limit", "")] + [
        (
            share(min(r.difference, 10)),
            share(min(r.limit, 10)),
            f"{shown(r.module) or 'outside'}: {what(r)}" + "  <--" * (r is departure),
        )
        for r in readings[max(place - ROWS_BEFORE, 0) : place + 3]
    ]
    return [f"{difference:>9} {limit:>9}  {name}".rstrip() for difference, limit, name in rows]


def of_sampling(reading: Reading) -> str:
    return (
        f"the runs agree until they choose other tokens, in step {reading.step}. A near tie does that, and the rest cannot be "
        "compared: give both the same tokens"
    )


def of_order(reading: Reading) -> str:
    name = shown(reading.module.partition("/")[0])
    return f"models of the class {name} are first called in another order, or have each other's parameters"


def of_doubt(reading: Reading) -> str:
    return (
        f"in step {reading.step} {shown(reading.module)} is off by {share(reading.difference)}. It makes choices, so that is "
        "a fault or a rare tie: compare again on other data"
    )


def of_overflow(reading: Reading) -> str:
    return (
        f"from step {reading.step} one run's scaled gradients are not finite, first in {shown(reading.module)}, and none "
        "after that can be compared: record both without the scaler"
    )


def of_agreement(follower: Follower, blind_from: int, is_partial: bool) -> str:
    tie = ", but for near ties" * (follower.tie is not None)
    blind = f"; from step {blind_from} that is so much that only a gross fault would show" * bool(blind_from)
    return f"the runs agree to rounding{' in the parts that both traces have' * is_partial}{tie}{blind}"


def of_extent(follower: Follower, steps: list[int], ends: tuple[int, int]) -> list[str]:
    old, new = follower.old.observations, follower.new.observations
    extent = f"{len(steps)} step" + "s" * (len(steps) != 1)
    lines = [f"aligned: {follower.aligned} tensors in {extent}; the old run has {old}, and the new one {new}"]
    if ends[0] != ends[1] and not follower.is_over():
        lines.append(f"one trace ends at step {ends[0]} and the other at step {ends[1]}")
    if follower.tie is not None:
        lines.append(
            f"from step {follower.tie.step}, {shown(follower.tie.module)} makes some other choices, as a near tie does. The "
            "limits after it are wider; the same dtype and device pin that down"
        )
    return lines


def of_setups(old: Fields, new: Fields) -> list[str]:
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return [f"set-up: {name}: {old.get(name, 'none')} -> {new.get(name, 'none')}" for name in names]
