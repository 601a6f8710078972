"""Whether a registered call stays inside its operands. A kernel that trusts their shapes and indices does not say."""

from __future__ import annotations

import torch

from ..calls import CPU, Call, Outputs, find_function, outputs_of
from ..messages import Done, Failure, Fields, Vet
from ..tensors import dtype_named, widest_form

BAND = 1 << 16  # elements at least, on each side


def surrounded(form: Fields, integers: list[int] | None, around: int) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """The operand, and the memory on both sides of it."""
    dtype, count = widest_form(dtype_named(form["dtype"])), torch.Size(form["shape"]).numel()
    band, is_exact = max(BAND, count), not (dtype.is_floating_point or dtype.is_complex)
    block = torch.full((count + 2 * band,), around if is_exact else 1e3**around, dtype=dtype)
    if is_exact:
        block[band:-band] = torch.tensor(integers or 0, dtype=torch.int64)
    else:
        block[band:-band] = torch.linspace(0.25, 0.75, count)
    return block[band:-band].view(form["shape"]), [block[:band], block[-band:]]


def reference_with(around: int, call: Call, integers: dict[str, list[int]]) -> Outputs | None:
    """None if it writes outside its operands."""
    from ..rules import in_float64, rule_of  # they need a later PyTorch than the rest
    from ..schemas import arguments_of

    made = {form["name"]: surrounded(form, integers.get(form["name"]), around) for form in call.operands}
    operands = {name: operand for name, (operand, _) in made.items()}
    bands = [(band, band[0].clone()) for _, both in made.values() for band in both]
    operator, (args, keywords) = find_function(call.function), call.arguments(operands, CPU)
    with torch.random.fork_rng([]):
        outputs = outputs_of(in_float64(operator)(*args, **keywords), operands, call.writes)
    for place in rule_of(operator).unjudged(arguments_of(operator, args, keywords)):
        outputs.pop(f"result[{place}]", None)
    return outputs if all(bool((band == before).all()) for band, before in bands) else None


def are_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Threads may add in another order."""
    return a.shape == b.shape and bool(torch.isclose(a, b, 1e-9, 1e-9, equal_nan=True).all())


def vet(request: Vet) -> Done | Failure:
    if request.call.get("custom") is not None:
        return Done()  # its reference is plain PyTorch, which checks shapes and indices
    first, second = (reference_with(around, Call(**request.call), request.integers) for around in (0, 1))
    if first is None or second is None:
        return Failure("the reference writes outside its operands", "writes-outside")
    if not all(are_same(first[label], second[label]) for label in first):
        return Failure("the reference reads outside its operands", "reads-outside")
    return Done()
