"""Measures which share of faults planted in PyTorch the built-in cases of `--device torch:cpu` find.

The faults are drawn from the operators' signatures alone. Each has a trigger of two to four conditions, and makes the
last element of the result, or of one gradient, grossly wrong: the shares tell what the cases reach, not how tight the
limits are. A trigger is drawn together with a valid call that meets it, its witness.

A fault is found if a case fails with it planted and passes without. Only the smallest cases that meet its trigger run.
"""

from __future__ import annotations

import argparse
import importlib
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PLANTED = Path(__file__).resolve().parents[1] / "tests/e2e/planted"
sys.dont_write_bytecode = True
sys.path.append(str(PLANTED))
triggers: Any = importlib.import_module("drawn_faults")

Case = dict[str, Any]
Condition = list[Any]
Option = tuple[Condition, dict[str, Any]]  # with the arguments, or one-letter sizes, that make it hold

TIERS = {"quick": ["--quick"], "standard": []}
TRIES = (slice(0, 2), slice(2, 12))  # of the cases that meet a trigger, smallest first


@dataclass
class Operator:
    """A form gives each operand's shape as `name:sizes`, and a list of sizes as `name=sizes`.

    A `?` marks an optional operand. A size is a product of letters and numbers. No range or remainder is asked of a
    capital letter, and `@` is the input's size along `dim`. The first operand that holds values gives the dtype.
    """

    name: str
    share: float
    parameters: str  # those that may come by position
    forms: Sequence[str]
    traits: str = ""
    options: Sequence[Option] = ()
    args: dict[str, Any] = field(default_factory=dict)

    def has(self, trait: str) -> bool:
        return trait in self.traits.split()


def flag(name: str, value: Any = True, **more: Any) -> Option:
    return ["is", name, value], {name: value, **more}


def other_than(name: str, default: Any, value: Any, **more: Any) -> Option:
    return ["is not", name, default], {name: value, **more}


def given(name: str, value: Any) -> Option:
    return ["given", name], {name: value}


def of_any_rank(form: str, lowest: int = 1) -> list[str]:
    return [form.replace("#", ",".join("abcde"[:rank])) for rank in range(lowest, 6)]


def convolution(rank: int, share: float, transposed: bool = False) -> Operator:
    image, window = ",".join("dhw"[-rank:]), ",".join("TRS"[-rank:])
    weight = "c*G,o" if transposed else "o*G,c"
    options = [other_than(name, 1, [2] * rank) for name in ("stride", "dilation")]
    options += [other_than("padding", 0, [1] * rank), other_than("groups", 1, 3, G=3)]
    if rank > 1:
        options.append((["uneven", "stride"], {"stride": [2] * (rank - 1) + [3]}))
    if transposed:
        options.append(other_than("output_padding", 0, [1, 1], stride=[2, 3]))
    form = f"input:n,c*G,{image} weight:{weight},{window} bias?:o*G"
    name = f"conv{'_transpose' * transposed}{rank}d"
    return Operator(name, share, "input weight bias", [form], "autocast", options)


def reduction(name: str, share: float, traits: str, *options: Option) -> Operator:
    usual = [*DIMS, (["keeps", "keepdim"], {"keepdim": True})]
    if "whole" in traits:
        usual.append((["absent", "dim"], {"dim": None}))
    if "dims" in traits:
        usual.append((["several", "dim"], {"dim": [0, 1]}))
    parameters = "input ord dim keepdim" if name == "vector_norm" else "input dim keepdim"
    return Operator(name, share, parameters, ANY, f"dim scalar out {traits}", [*usual, *options])


def elementwise(name: str, operands: str, traits: str, *options: Option) -> Operator:
    forms = of_any_rank(" ".join(f"{operand}:#" for operand in operands.split()))
    return Operator(name, 0.7, operands, forms, f"same {traits}", options)


ANY = of_any_rank("input:#")
DIMS: list[Option] = [(["not last", "dim"], {"dim": 0}), (["negative", "dim"], {"dim": -1})]
IMAGES = ["input:c,h,w", "input:n,c,h,w"]
CHANNELS = ["input:n,c", "input:n,c,w", "input:n,c,h,w", "input:n,c,d,h,w"]
ROWS = [
    f"input:{shape} weight?:{last} bias?:{last} normalized_shape={last}"
    for shape, last in [("a,b", "b"), ("a,b,c", "c"), ("a,b,c", "b,c"), ("a,b,c,d", "d"), ("a,b,c,d", "b,c,d")]
]
CLASSES = [f"input:n,c{rest} target:n{rest} weight?:c" for rest in ("", ",w", ",h,w")]
REDUCTIONS = [flag("reduction", "none"), flag("reduction", "sum")]
IGNORING = [*REDUCTIONS, other_than("ignore_index", -100, 1)]
WINDOWS = [other_than("padding", 0, [1, 1], kernel_size=[2, 2]), flag("ceil_mode")]
WINDOWS += [(["uneven", "kernel_size"], {"kernel_size": [1, 2], "padding": [0, 1]})]
EPS, ALPHA = other_than("eps", 1e-5, 0.1), other_than("alpha", 1, 2)
WRITES = "out inplace"

# Traits: "int" and "bool" are further dtypes, and "autocast", "out" and "inplace" contexts. "dim" is an argument, which
# with "whole" may be absent and with "dims" a list. The result has the input's shape ("same"), may have no dimension
# ("scalar"), comes with indices ("pair") or is indices ("indices").
# fmt: off
OPERATORS = [
    Operator("matmul", 7, "input other", ["input:m,k other:k,n", "input:b,m,k other:b,k,n", "input:b,m,k other:k,n",
             "input:a,b,m,k other:a,b,k,n", "input:m,k other:k", "input:k other:k,n"], "autocast out"),
    Operator("linear", 5, "input weight bias",
             [f"input:{batch}k weight:n,k bias?:n" for batch in ("", "m,", "b,m,", "a,b,m,")], "autocast"),
    Operator("addmm", 4, "input mat1 mat2", ["input:m,n mat1:m,k mat2:k,n", "input:n mat1:m,k mat2:k,n"],
             f"autocast {WRITES}", [ALPHA, other_than("beta", 1, 2), flag("beta", 0)]),
    convolution(1, 3), convolution(2, 7), convolution(3, 3), convolution(2, 3, transposed=True),
    Operator("scaled_dot_product_attention", 9, "query key value attn_mask",
             [f"query:{b}h*G,l,e key:{b}h,s,e value:{b}h,s,e attn_mask?:l,s" for b in ("", "b,", "b,")], "autocast",
             [flag("is_causal"), given("scale", 0.5), flag("enable_gqa", G=3)]),
    Operator("layer_norm", 4, "input normalized_shape weight bias", ROWS, "autocast",
             [EPS, (["several", "normalized_shape"], {})]),
    Operator("rms_norm", 2, "input normalized_shape weight", [form.replace(" bias?", " -") for form in ROWS], "",
             [given("eps", 0.1), (["several", "normalized_shape"], {})]),
    Operator("batch_norm", 4, "input running_mean running_var weight bias",
             [f"{form} running_mean?:c running_var?:c weight?:c bias?:c" for form in CHANNELS], "",
             [EPS, flag("training")]),
    Operator("group_norm", 3, "input num_groups weight bias",
             [f"{form.replace(',c', ',c*G')} weight?:c*G bias?:c*G" for form in CHANNELS[1:]], "autocast",
             [EPS, other_than("num_groups", 1, 3, G=3)], {"num_groups": 1}),
    Operator("softmax", 3, "input dim", ANY, "dim autocast", DIMS),
    Operator("log_softmax", 2, "input dim", ANY, "dim autocast", DIMS),
    reduction("sum", 3, "whole dims int bool autocast"),
    reduction("mean", 2, "whole dims"),
    reduction("amax", 2, "dims int bool"),
    reduction("argmax", 1.5, "whole int indices"),
    reduction("var", 1.5, "whole dims", other_than("correction", 1, 0)),
    reduction("std", 0.5, "whole dims", other_than("correction", 1, 0)),
    reduction("prod", 0.5, "whole int"),
    reduction("logsumexp", 1, "dims"),
    reduction("vector_norm", 1, "whole dims", other_than("ord", 2, 1)),
    Operator("cumsum", 2, "input dim", ANY, f"dim same int autocast {WRITES}", DIMS),
    Operator("gather", 2, "input dim index", of_any_rank("input:# index:#"), "dim int bool out", DIMS),
    Operator("scatter_add", 2, "input dim index src", of_any_rank("input:# index:# src:#"),
             f"dim same int {WRITES}", DIMS),
    Operator("index_select", 2, "input dim index", of_any_rank("input:# index:i"), "dim int bool out", DIMS),
    Operator("index_add", 2, "input dim index source", of_any_rank("input:# index:@ source:#"),
             f"dim same int {WRITES}", [*DIMS, ALPHA]),
    Operator("embedding", 2, "input weight", [f"weight:v,e input:{shape}" for shape in ("n", "b,n", "a,b,n")]),
    Operator("tril", 1, "input diagonal", ANY[1:], f"same int bool {WRITES}", [other_than("diagonal", 0, 1)]),
    Operator("pad", 1.5, "input pad mode value", ["input:n,c,w pad=0,0", "input:n,c,h,w pad=0,0,0,0"], "",
             [flag("mode", "reflect"), flag("mode", "replicate")]),
    Operator("max_pool2d", 3, "input kernel_size stride padding dilation", IMAGES, "",
             [*WINDOWS, other_than("dilation", 1, [3, 3])], {"kernel_size": [1, 1]}),
    Operator("avg_pool2d", 3, "input kernel_size stride padding ceil_mode count_include_pad", IMAGES, "",
             [*WINDOWS, flag("count_include_pad", False)], {"kernel_size": [1, 1]}),
    Operator("adaptive_avg_pool2d", 1.5, "input output_size", IMAGES, "",
             [(["uneven", "output_size"], {"output_size": [2, 3]})], {"output_size": [2, 2]}),
    Operator("interpolate", 2, "input size", IMAGES[1:], "",
             [flag("mode", "bilinear"), flag("align_corners", mode="bilinear")], {"size": [4, 5]}),
    Operator("cross_entropy", 4, "input target weight", CLASSES, "scalar autocast",
             [*IGNORING, other_than("label_smoothing", 0, 0.1)]),
    Operator("nll_loss", 2, "input target weight", CLASSES, "scalar autocast", IGNORING),
    Operator("mse_loss", 1, "input target", of_any_rank("input:# target:#"), "scalar autocast", REDUCTIONS),
    Operator("binary_cross_entropy_with_logits", 1, "input target weight",
             of_any_rank("input:# target:# weight?:# pos_weight?:#"), "scalar autocast", REDUCTIONS),
    Operator("sort", 3, "input dim descending", ANY, "dim int pair out", [*DIMS, flag("descending"), flag("stable")]),
    Operator("topk", 3, "input k dim largest sorted", ANY, "dim scalar int pair out",
             [*DIMS, flag("largest", False), flag("sorted", False)], {"k": 1}),
    elementwise("add", "input other", f"int {WRITES}", ALPHA),
    elementwise("mul", "input other", f"int bool {WRITES}"),
    elementwise("div", "input other", WRITES),
    elementwise("addcmul", "input tensor1 tensor2", WRITES, other_than("value", 1, 2)),
    elementwise("lerp", "input end weight", WRITES),
    elementwise("exp", "input", WRITES),
    elementwise("tanh", "input", WRITES),
    elementwise("gelu", "input", "", flag("approximate", "tanh")),
    elementwise("silu", "input", "inplace"),
]
# fmt: on

# With their shares. A later family depends on what an earlier one has settled.
FAMILIES = {"option": 3, "context": 3, "dtype": 3, "layout": 3, "rank": 1, "remainder": 2, "bound": 2, "one": 1}
DTYPES = [["float16", "bfloat16"]] * 3 + [["float16"], ["bfloat16"], ["float32"], ["float64"]]
INTEGERS = [["int64"], ["int32"], ["uint8", "int8", "int16"]]
LAYOUTS = ["non-contiguous", "transposed", "stride 0", "offset", "channels-last"]
REMAINDERS = [("no multiple of", 8), ("no multiple of", 8), ("no multiple of", 2), ("a multiple of", 8)]
RANGES = [64, 256, 1024, 2**15, 2**16]
CONSTANTS = {"running_mean", "running_var", "pos_weight", "attn_mask"}  # no gradient is asked of them

# Each is planted in tests/e2e/planted/later_reports.py.
REPORTS = {
    "pytorch/pytorch#188344": "avg_pool2d",
    "pytorch/pytorch#105794": "gather",
    "pytorch/pytorch#1631": "gather",
    "flagos-ai/FlagGems#5392": "layer_norm",
    "pytorch/pytorch#189495": "linear",
    "pytorch/pytorch#174861": "scaled_dot_product_attention",
    "pytorch/pytorch#38839": "log_softmax",
    "pytorch/pytorch#147284": "softmax",
    "pytorch/pytorch#98212": "gelu",
    "pytorch/pytorch#167767": "clamp",
    "pytorch/pytorch#116547": "addmm",
    "pytorch/pytorch#118131": "addmm",
    "pytorch/pytorch#83180": "conv2d",
    "pytorch/pytorch#129207": "conv1d",
    "pytorch/pytorch#133520": "batch_norm",
    "pytorch/pytorch#175189": "batch_norm",
    "pytorch/pytorch#73205": "cross_entropy",
    "pytorch/pytorch#91198": "var",
    "pytorch/pytorch#132732": "sum",
    "pytorch/pytorch#30565": "interpolate",
}


class Impossible(Exception):
    """The conditions drawn so far contradict each other, or one says nothing that the others do not."""


def require(fact: object) -> None:
    if not fact:
        raise Impossible


@dataclass(eq=False)
class Fault:
    plant: dict[str, Any]  # as drawn_faults.py takes it
    witness: Case

    def meets(self, case: Case) -> bool:
        return bool(triggers.meets(self.plant, case))

    def __str__(self) -> str:
        trigger = "; ".join(" ".join(str(word) for word in c if word != "") for c in self.plant["conditions"])
        wrong = f"the gradient of {self.plant['victim']}" if self.plant["victim"] else "the result"
        return f"{self.plant['op']}: {trigger} -> {wrong}"


class Draft:
    """A trigger and its witness, which grow together. Each family of conditions has a method of its name."""

    def __init__(self, operator: Operator, chance: random.Random) -> None:
        self.operator, self.chance = operator, chance
        self.shapes: dict[str, list[str]] = {}
        self.lists: dict[str, list[str]] = {}
        self.optional: list[str] = []
        for part in chance.choice(operator.forms).split():
            name, sizes = part.replace("=", ":").split(":")
            if name.endswith("?"):
                self.optional.append(name[:-1])
            if name != "-":
                (self.lists if "=" in part else self.shapes)[name.rstrip("?")] = sizes.split(",")
        self.main = next(iter(self.shapes))
        self.required = [name for name in self.shapes if name not in self.optional]
        self.present = list(self.required)
        self.args = {**operator.args, **({"dim": len(self.shapes[self.main]) - 1} if operator.has("dim") else {})}
        self.demands: dict[str, list[tuple[str, int]]] = {}  # on each letter
        self.layouts: dict[str, str] = {}
        self.keys: Case = {}
        self.type = "float32"
        self.conditions: list[Condition] = []

    def pick(self, items: Sequence[Any]) -> Any:
        require(items)
        return self.chance.choice(items)

    def holds_indices(self, name: str) -> bool:
        by_operator = {"embedding": "input", "cross_entropy": "target", "nll_loss": "target"}
        return name in ("index", by_operator.get(self.operator.name))

    def is_differentiable(self, name: str) -> bool:
        of_loss = name == "weight" and "target" in self.shapes
        return not (self.holds_indices(name) or name in CONSTANTS or of_loss or self.operator.has("indices"))

    def has(self, *tests: str) -> bool:
        return any(condition[0] in tests for condition in self.conditions)

    def option(self) -> Condition:
        operands: list[Option] = [(["given", name], {}) for name in self.optional if name != "running_var"]
        condition, changes = self.pick([*self.operator.options, *operands])
        require(all(condition[1] != other[1] for other in self.conditions))
        if condition[1] in self.optional:
            self.present.append(condition[1])
        for name, value in changes.items():
            if len(name) == 1:
                self.demands[name] = [("exactly", value)]
            else:
                self.args[name] = value
        return list(condition)

    def context(self) -> Condition:
        kinds = ["gradient"] * 2 + ["frozen"] + [k for k in ("autocast", "out", "inplace") if self.operator.has(k)]
        kind = self.pick(kinds)
        require(not self.has("in place") and "out" not in self.shapes)
        if kind in ("gradient", "frozen"):
            require("grad" not in self.keys)
            self.keys["grad"] = True
            if kind == "gradient":
                return ["gradient", ""]
            name = self.pick([name for name in self.shapes if self.is_differentiable(name)])
            require(name in self.required or name not in self.present)
            self.present.append(name)
            self.keys["frozen"] = [name]
            return ["frozen", name]
        if kind == "autocast":
            self.keys["autocast"] = "bfloat16"
            return ["autocast", ""]
        require(not self.keys)
        if kind == "inplace":
            require(self.operator.name != "addmm" or len(self.shapes["input"]) == 2)
            return ["in place", ""]
        self.shapes["out"] = self.shapes[self.main] if self.operator.has("same") else ["0"]
        self.present.append("out")
        return ["given", "out"]

    def dtype(self) -> Condition:
        others = INTEGERS * self.operator.has("int") + [["bool"]] * self.operator.has("bool")
        names = self.pick(DTYPES + ([] if self.keys else others))
        require(names != ["float64"] or "autocast" not in self.keys)
        self.type = names[0]
        return ["dtype", self.main, *names]

    def layout(self) -> Condition:
        incoming = ["incoming"] * ("grad" in self.keys and not self.operator.has("scalar"))
        name = self.pick([name for name in self.present if self.shapes[name] != ["0"]] + incoming)
        if name == "incoming":
            layout = self.pick(list(triggers.INCOMING))
            self.keys["grad"] = {"non-contiguous": "stepped", "stride 0": "expanded", "offset": "offset"}[layout]
            return ["incoming", "", layout]
        rank = len(self.shapes[name])
        written = name == "out" or (name == "input" and self.has("in place")) or name.startswith("running")
        possible = {"transposed": rank > 1, "channels-last": rank > 3, "stride 0": not written}
        self.layouts[name] = self.pick([layout for layout in LAYOUTS if possible.get(layout, True)])
        return ["layout", name, self.layouts[name]]

    def rank(self) -> Condition:
        require(len({form.split()[0].count(",") for form in self.operator.forms}) > 1)
        require("channels-last" not in self.layouts.values())
        return ["rank", self.main, len(self.shapes[self.main])]

    def size(self, relation: str, number: int) -> Condition:
        name = self.pick(self.required)
        sizes = self.shapes[name]
        axis = self.pick(range(len(sizes)))
        place: Any = axis - len(sizes) if axis >= max(1, len(sizes) - 2) else axis
        if relation == "past" and self.chance.random() < 1 / 3:
            place = "elements"
        elif name == self.main and isinstance(self.args.get("dim"), int) and self.chance.random() < 1 / 2:
            place, axis = "dim", self.args["dim"]
        letter = self.resolved(sizes[axis])[0]
        require(letter.islower() or relation == "exactly")
        demands = self.demands.setdefault(letter, [])
        require(not demands or relation != "exactly")
        demands.append((relation, number))
        return ["size", name, place, relation, number]

    def remainder(self) -> Condition:
        return self.size(*self.pick(REMAINDERS))

    def bound(self) -> Condition:
        return self.size("past", self.pick(RANGES))

    def one(self) -> Condition:
        return self.size("exactly", 1)

    def resolved(self, size: str) -> list[str]:
        return (self.shapes["input"][self.args["dim"]] if size == "@" else size).split("*")

    def number(self, letter: str) -> int:
        if letter.isdigit():
            return int(letter)
        demands = self.demands.get(letter, [])
        least = max([3 if letter.islower() else 1] + [n for relation, n in demands if relation == "past"])
        least = next((n for relation, n in demands if relation == "exactly"), least)
        return next(n for n in itertools.count(least) if all(triggers.size_is(n, *demand) for demand in demands))

    def numbers(self, sizes: list[str]) -> list[int]:
        return [math.prod(map(self.number, self.resolved(size))) for size in sizes]

    def tensor(self, name: str) -> dict[str, Any]:
        shape = self.numbers(self.shapes[name])
        indices = self.holds_indices(name) or (name == "out" and self.operator.has("indices"))
        dtype = "int64" if indices else self.type
        if name == "out" and self.operator.name in ("sum", "prod", "cumsum") and "float" not in dtype:
            dtype = "int64"
        fill = {"kind": "uniform", "low": 0.5, "high": 1} if "float" in dtype else {"kind": "integers", "high": 2}
        tensor = {"dtype": dtype, "shape": shape, "fill": {"kind": "constant", "value": 0} if indices else fill}
        order, layout = list(range(len(shape))), self.layouts.get(name)
        if layout == "transposed":
            order[-2:] = order[:-3:-1]
        elif layout == "channels-last":
            order.append(order.pop(1))
        dense = triggers.row_major([shape[axis] for axis in order])
        strides = [dense[order.index(axis)] * (2 if layout == "non-contiguous" else 1) for axis in range(len(shape))]
        if layout == "stride 0":
            strides[next((axis for axis, size in enumerate(shape) if size > 1), 0)] = 0
        return {**tensor, "strides": strides, "offset": int(layout == "offset")}

    def witness(self) -> Case:
        name, args = self.operator.name, dict(self.args)
        if name == "batch_norm" and ("running_mean" in self.present or not args.get("training")):
            self.present += ["running_mean", "running_var"]
        args.update({operand: self.tensor(operand) for operand in self.present})
        args.update({argument: self.numbers(sizes) for argument, sizes in self.lists.items()})
        if "out" in args and self.operator.has("pair"):
            args["out"] = [args["out"], {**args["out"], "dtype": "int64", "fill": {"kind": "constant", "value": 0}}]
        shape = args[self.main]["shape"]
        require(all(dim < len(shape) for dim in triggers.listed(args.get("dim"))))
        require(not (args.get("is_causal") and "attn_mask" in args))
        require(not args.get("training") or math.prod(shape) > shape[1])
        require(name not in ("var", "std") or triggers.size_at("dim", shape, args) > 1)
        require(name != "group_norm" or math.prod(shape[1:]) > args["num_groups"])
        require(name != "conv_transpose2d" or "padding" not in args or min(shape[2:]) > 2)
        require(name != "max_pool2d" or not ("dilation" in args and "padding" in args and min(shape[-2:]) < 3))
        require("normalized_shape" not in args or math.prod(args["normalized_shape"]) > 1 or "grad" not in self.keys)
        require(name != "prod" or "out" not in args or args["dim"] is not None)
        return {"op": name + "_" * self.has("in place"), "args": args, **self.keys}

    def fault(self, families: list[str]) -> Fault:
        for family in sorted(families, key=list(FAMILIES).index):
            condition = getattr(self, family)()
            require(condition not in self.conditions)
            self.conditions.append(condition)
        victim = None
        if "grad" in self.keys:
            frozen = self.keys.get("frozen", [])
            victim = self.pick([name for name in self.present if self.is_differentiable(name) and name not in frozen])
        plant = {"op": self.operator.name, "parameters": self.operator.parameters.split(), "victim": victim}
        fault = Fault({**plant, "conditions": self.conditions}, self.witness())
        require(fault.meets(fault.witness))
        return fault


def draw(chance: random.Random, count: int) -> Fault:
    (operator,) = chance.choices(OPERATORS, [operator.share for operator in OPERATORS])
    while True:
        families = chance.choices(list(FAMILIES), list(FAMILIES.values()), k=count)
        if all(families.count(family) == 1 or family in ("option", "context") for family in families):
            try:
                return Draft(operator, chance).fault(families)
            except Impossible:
                continue


@dataclass
class Opcheck:
    program: str
    python: str
    folder: Path

    def output(self, words: list[str], variables: dict[str, str]) -> Any:
        command = [self.program, *words, "--device", "torch:cpu", "--json", "-"]
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1, 3) or not done.stdout:
            sys.exit(f"opcheck {words[0]} ended with {done.returncode}:\n{done.stderr[-3000:]}")
        return json.loads(done.stdout)

    def cases(self, op: str, tier: str) -> list[Case]:
        return [case for case in self.output(["list", op, *TIERS[tier]], {})["cases"] if "expect" not in case]

    def run(self, words: list[str], **plants: str) -> dict[str, str]:
        """Each case's status. A refusal is no wrong result."""
        variables = {"PYTHONPATH": str(PLANTED), "PYTHONDONTWRITEBYTECODE": "1", "PLANT_DEVICE_ONLY": "1", **plants}
        report = self.output([*words, "--python", self.python, "--investigate", "0"], variables)
        if report["verdict"] not in ("pass", "fail"):
            sys.exit(f"opcheck checked nothing: {report['findings'] or report['cases'][:1]}")
        return {e["id"]: "error" if e.get("symptom") == "valid-input-refused" else e["status"] for e in report["cases"]}

    def run_cases(self, cases: Iterable[Case], faults: Sequence[Fault] = ()) -> dict[str, str]:
        case_file, fault_file = self.folder / "cases.json", self.folder / "faults.json"
        case_file.write_text(json.dumps(list({case["id"]: case for case in cases}.values())))
        fault_file.write_text(json.dumps([fault.plant for fault in faults]))
        return self.run(["run", str(case_file)], PLANT_DRAWN=str(fault_file) if faults else "")


def is_right(status: str | None) -> bool:
    return status in ("pass", "imprecise")


def elements(case: Case) -> int:
    return sum(math.prod(value["shape"]) for value in case["args"].values() if triggers.is_tensor(value))


def apart(chosen: dict[Fault, list[Case]]) -> list[list[Fault]]:
    """Groups in which no fault's cases meet another's trigger, so that a failure has one cause."""

    def clash(a: Fault, b: Fault) -> bool:
        return any(map(a.meets, chosen[b])) or any(map(b.meets, chosen[a]))

    groups: list[list[Fault]] = []
    for fault in chosen:
        group = next((group for group in groups if not any(clash(fault, other) for other in group)), None)
        if group is None:
            groups.append([fault])
        else:
            group.append(fault)
    return groups


def finders(opcheck: Opcheck, candidates: dict[Fault, list[Case]]) -> dict[Fault, str]:
    """For each fault that is found, the id of a case that finds it."""
    found: dict[Fault, str] = {}
    for part in TRIES:
        chosen = {fault: cases[part] for fault, cases in candidates.items() if cases[part] and fault not in found}
        failed: list[tuple[Fault, Case]] = []
        for group in apart(chosen):
            statuses = opcheck.run_cases((case for fault in group for case in chosen[fault]), group)
            failed += [(fault, case) for fault in group for case in chosen[fault] if statuses[case["id"]] == "fail"]
        healthy = opcheck.run_cases(case for _, case in failed) if failed else {}
        found.update({fault: case["id"] for fault, case in failed if is_right(healthy[case["id"]])})
    return found


def print_shares(faults: list[Fault], found: dict[str, set[Fault]]) -> None:
    print(f"{'conditions':<12}{'faults':>7}" + "".join(f"{tier:>14}" for tier in found))
    rows = {str(n): {fault for fault in faults if len(fault.plant["conditions"]) == n} for n in (2, 3, 4)}
    for label, row in {**rows, "all": set(faults)}.items():
        cells = [f"{len(row & hits)} ({len(row & hits) / max(len(row), 1):.0%})" for hits in found.values()]
        print(f"{label:<12}{len(row):>7}" + "".join(f"{cell:>14}" for cell in cells))


def measure_tiers(opcheck: Opcheck, faults: list[Fault], show_missed: bool) -> None:
    found: dict[str, set[Fault]] = {}
    by_case: dict[Fault, str] = {}
    for tier in TIERS:
        found[tier], candidates = set(), {}
        for op in sorted({fault.plant["op"] for fault in faults}):
            cases = sorted(opcheck.cases(op, tier), key=elements)
            ids = {case["id"] for case in cases}
            for fault in (fault for fault in faults if fault.plant["op"] == op):
                if by_case.get(fault) in ids:
                    found[tier].add(fault)
                else:
                    candidates[fault] = list(itertools.islice(filter(fault.meets, cases), TRIES[-1].stop))
        by_case = finders(opcheck, candidates)
        found[tier].update(by_case)
    print_shares(faults, found)
    unseen = {fault for fault, cases in candidates.items() if cases and fault not in by_case}
    print(f"Of the standard tier's misses, {len(unseen)} had a case that seemed to meet the trigger.")
    for fault in sorted(faults, key=str) if show_missed else []:
        if missing := [tier for tier in TIERS if fault not in found[tier]]:
            print(
                f"missed by {' and '.join(missing)}: {fault}" + " (though a case seemed to meet it)" * (fault in unseen)
            )


def measure_witnesses(opcheck: Opcheck, faults: list[Fault], show_missed: bool) -> None:
    found = finders(opcheck, {fault: [{**fault.witness, "id": f"witness/{i}"}] for i, fault in enumerate(faults)})
    print_shares(faults, {"witnesses": set(found)})
    for fault in faults if show_missed else []:
        if fault not in found:
            print(f"missed: {fault}\n  {json.dumps(fault.witness)}")


def reports_found(opcheck: Opcheck, reports: list[str], tier: str) -> set[str]:
    """Plants of different operators share a run. One may spoil another's operator, so each is then confirmed alone."""

    def kernel(report: str) -> str:
        return REPORTS[report].rstrip("123d") if REPORTS[report].startswith("conv") else REPORTS[report]

    def again(ids: list[str], ops: Iterable[str], **plants: str) -> dict[str, str]:
        return opcheck.run([*ops, *TIERS[tier], *(f"--case={name}" for name in ids)], **plants) if ids else {}

    found, left = set(), list(reports)
    while left:
        group = list({kernel(report): report for report in left}.values())
        left = [report for report in left if report not in group]
        ops = [REPORTS[report] for report in group]
        statuses = opcheck.run([*ops, *TIERS[tier]], PLANT_KERNELS=" ".join(group))
        wrong = [name for name, status in statuses.items() if status == "fail"]
        failed = {op: [name for name in wrong if name.split("/")[0].rstrip("_") == op] for op in ops}
        failed = {op: names[:: len(names) // 40 + 1] for op, names in failed.items() if names}
        healthy = again([name for names in failed.values() for name in names], failed)
        for report, op in zip(group, ops):
            suspects = [name for name in failed.get(op, []) if is_right(healthy.get(name))]
            if suspects and (len(group) == 1 or "fail" in again(suspects, [op], PLANT_KERNELS=report).values()):
                found.add(report)
    return found


def measure_reports(opcheck: Opcheck, ops: list[str]) -> None:
    reports = [report for report, op in REPORTS.items() if op in ops or not ops]
    tiers: dict[str, str] = {}
    for tier in TIERS:
        tiers.update(dict.fromkeys(reports_found(opcheck, [r for r in reports if r not in tiers], tier), tier))
    for report in reports:
        print(f"{report:<26}{REPORTS[report]:<30}{tiers.get(report, 'missed')}")
    quick = list(tiers.values()).count("quick")
    print(f"Of {len(reports)} reports the quick tier finds {quick}, and the standard tier {len(tiers) - quick} more.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--opcheck", required=True, metavar="PATH")
    parser.add_argument("--python", required=True, metavar="PATH", help="an interpreter with PyTorch")
    parser.add_argument("--faults", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--missed", action="store_true", help="list the triggers that were missed")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--witnesses", action="store_true", help="check the measure: run the witnesses as the cases")
    instead.add_argument(
        "--reports",
        nargs="*",
        metavar="OP",
        help="plant the faults of public reports instead, or those of some operators",
    )
    options = parser.parse_args()
    if unknown := set(options.reports or []) - set(REPORTS.values()):
        parser.error(f"no report is about {', '.join(sorted(unknown))}")
    chance = random.Random(options.seed)
    faults = [draw(chance, 2 + number % 3) for number in range(options.faults)]
    with tempfile.TemporaryDirectory() as folder:
        opcheck = Opcheck(options.opcheck, options.python, Path(folder))
        if options.reports is not None:
            measure_reports(opcheck, options.reports)
        else:
            (measure_witnesses if options.witnesses else measure_tiers)(opcheck, faults, options.missed)


if __name__ == "__main__":
    main()
