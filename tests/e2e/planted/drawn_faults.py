"""The faults that benchmarks/planted_faults.py draws. PLANT_DRAWN names a JSON file with a list of them.

A fault has an `op`, its `parameters` in order, the `conditions` of its trigger, and a `victim`: the operand whose
gradient is wrong, or null if the result is, as it always is in place. A condition is [test, argument, ...]. It is put
to a case as a case file has it, and a real call is first described in that form, so both are judged by the same code.
"""

import functools
import json
import math
from pathlib import Path

# By the key "grad". These depend on the output's shape too, so of a case they only say that it may be so.
INCOMING = {
    "non-contiguous": {"transposed", "sliced", "stepped", "expanded", "broadcast", "channels-last"},
    "stride 0": {"expanded", "broadcast"},
    "offset": {"offset", "sliced"},
}


def listed(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def is_tensor(value):
    return isinstance(value, dict) and "shape" in value


def row_major(shape):
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def lies(tensor, layout):
    shape = tensor["shape"]
    strides = tensor.get("strides", row_major(shape))
    strided = any(size > 1 and a != b for size, a, b in zip(shape, strides, row_major(shape)))
    return {
        "non-contiguous": strided,
        "transposed": len(shape) > 1 and min(shape[-2:]) > 1 and 0 < strides[-2] < strides[-1],
        "stride 0": any(size > 1 and stride == 0 for size, stride in zip(shape, strides)),
        "offset": tensor.get("offset", 0) > 0,
        "channels-last": len(shape) in (4, 5) and strided and shape[1] > 1 and strides[1] == 1,
    }[layout]


def size_at(place, shape, args):
    """The place is an axis, "elements", or "dim" for all that the call runs along."""
    if place == "elements" or (place == "dim" and not listed(args.get("dim"))):
        return math.prod(shape)
    axes = listed(args["dim"] if place == "dim" else place)
    return math.prod(shape[axis] for axis in axes) if all(-len(shape) <= axis < len(shape) for axis in axes) else None


def size_is(size, relation, number):
    return {
        "past": size > number,
        "exactly": size == number,
        "a multiple of": size % number == 0,
        "no multiple of": size % number != 0,
    }[relation]


def holds(condition, case):
    test, name, *more = condition
    args = case["args"]
    value = args.get(name)
    if test == "size":
        size = size_at(more[0], value["shape"], args) if is_tensor(value) else None
        return size is not None and size_is(size, *more[1:])
    return {
        "dtype": lambda: is_tensor(value) and value["dtype"] in more,
        "layout": lambda: any(is_tensor(item) and lies(item, *more) for item in listed(value)),
        "rank": lambda: is_tensor(value) and len(value["shape"]) == more[0],
        "given": lambda: bool(listed(value)),
        "absent": lambda: not listed(value),
        "is": lambda: value == more[0],
        "is not": lambda: any(item != more[0] for item in listed(value)),
        "uneven": lambda: len(set(listed(value))) > 1,
        "several": lambda: len(listed(value)) > 1,
        "negative": lambda: any(item < 0 for item in listed(value)),
        "not last": lambda: any(item not in (-1, len(args["input"]["shape"]) - 1) for item in listed(value)),
        "keeps": lambda: bool(value and listed(args.get("dim"))),
        "gradient": lambda: bool(case.get("grad")),
        "frozen": lambda: is_tensor(value) and name in case.get("frozen", []),
        "incoming": lambda: case.get("grad") in INCOMING[more[0]] or case.get("grad") == "not yet known",
        "autocast": lambda: bool(case.get("autocast")),
        "in place": lambda: case["op"].endswith("_"),
    }[test]()


def meets(fault, case):
    """A call with an empty operand meets no trigger."""
    args, victim = case["args"], fault["victim"]
    if victim and not (case.get("grad") and is_tensor(args.get(victim)) and victim not in case.get("frozen", [])):
        return False
    return (
        case["op"].rstrip("_") == fault["op"]
        and not any(is_tensor(value) and 0 in value["shape"] for name, value in args.items() if name != "out")
        and all(holds(condition, case) for condition in fault["conditions"])
    )


def described(value):
    if isinstance(value, (list, tuple)):
        return [described(item) for item in value]
    if not hasattr(value, "storage_offset"):
        return value
    form = {"shape": list(value.shape), "strides": list(value.stride()), "offset": value.storage_offset()}
    return {"dtype": str(value.dtype).split(".")[1], **form}


def spoiled(tensor):
    """Its last element becomes wrong by more than its largest one."""
    values = tensor.data
    if values.numel():
        last = (-1,) * values.dim()
        if not values.is_floating_point():
            values[last] = values[last] == 0
        elif values[last].isfinite():
            step = 1 + 2 * values.nan_to_num(0, 0, 0).abs().max().item()
            values[last] -= math.copysign(step, values[last].item())
        else:
            values[last] = 0
    return tensor


def spoiled_gradient(fault, incoming, gradient):
    layouts = [condition[2] for condition in fault["conditions"] if condition[0] == "incoming"]
    if gradient is not None and all(lies(incoming[-1], layout) for layout in layouts):
        return spoiled(gradient.contiguous().clone())
    return gradient


def first_of(result):
    return result[0] if isinstance(result, (list, tuple)) else result


def with_faults(torch, right, op, faults):
    def as_case(named):
        args = {name: described(value) for name, value in named.items()}
        if op in ("sort", "topk"):
            args.setdefault("dim", -1)
        if "unbiased" in args:
            args["correction"] = int(args["unbiased"])
        wanted = {name: value.requires_grad for name, value in named.items() if torch.is_tensor(value)}
        return {
            "op": op + "_" * bool(named.get("inplace")),
            "args": args,
            "grad": any(wanted.values()) and "not yet known",
            "frozen": [name for name in wanted if not wanted[name]] * any(wanted.values()),
            "autocast": torch.is_autocast_enabled("cpu"),
        }

    @functools.wraps(right)
    def call(*args, **keywords):
        by_position = dict(zip(faults[0]["parameters"], args))
        case = as_case({**by_position, **keywords})
        met = [fault for fault in faults if meets(fault, case)]
        if not met:
            return right(*args, **keywords)
        of_gradients = [fault for fault in met if fault["victim"] and not case["op"].endswith("_")]
        incoming = []
        for fault in of_gradients:
            holder = by_position if fault["victim"] in by_position else keywords
            holder[fault["victim"]] = torch.ops.aten.alias(holder[fault["victim"]])
            holder[fault["victim"]].register_hook(functools.partial(spoiled_gradient, fault, incoming))
        result = right(*by_position.values(), *args[len(by_position) :], **keywords)
        if of_gradients:
            first_of(result).register_hook(lambda gradient: incoming.append(described(gradient)))
        if len(met) > len(of_gradients):
            spoiled(first_of(result))
        return result

    return call


def plant(path):
    """In the Python functions, where a call still has the caller's layouts and dtypes, and shows what it is part of."""
    import torch

    faults = json.loads(Path(path).read_text())
    for op in {fault["op"] for fault in faults}:
        own = [fault for fault in faults if fault["op"] == op]
        homes = [home for home in (torch.nn.functional, torch, torch.linalg) if hasattr(home, op)]
        for home in homes if op in ("softmax", "log_softmax", "tanh") else homes[:1]:  # the others of F call torch's
            setattr(home, op, with_faults(torch, getattr(home, op), op, own))
        if hasattr(torch.Tensor, f"{op}_"):
            setattr(torch.Tensor, f"{op}_", with_faults(torch, getattr(torch.Tensor, f"{op}_"), f"{op}_", own))
