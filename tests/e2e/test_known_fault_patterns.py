"""Each row of the table of known faults accepts its own fault, and no other in the same call."""

import copy
import json
import re
import runpy
from pathlib import Path

import pytest
from conftest import compiler, planted, python, run_script

HERE = Path(__file__).parent
offset_for = runpy.run_path(HERE / "planted/distortions.py")["offset_for"]

SCALED = ["times -1000", "doubled", "negated", "zeroed"]
ANY = [*SCALED, "shifted", "raised", "NaN"]


def tensor(dtype, *shape, low=-2, high=2, **more):
    return {"dtype": dtype, "shape": shape, "fill": {"kind": "uniform", "low": low, "high": high}, **more}


def channels_last(dtype, batch, channels, height, width, **more):
    strides = [channels * height * width, 1, width * channels, channels]
    return tensor(dtype, batch, channels, height, width, strides=strides, **more)


def call(op, grad=False, **args):
    return {"op": op, "args": args, **({"grad": True} if grad else {})}


def forward(distortions):
    return [(name, 0, False) for name in distortions]


def backward(distortions, *outputs):
    return [(name, output, True) for name in distortions for output in outputs]


def grid_samples():
    for dtype, mode, padding, corners, image in [
        ("bfloat16", "bilinear", "zeros", False, [5, 263]),
        ("bfloat16", "nearest", "border", True, [5, 263]),
        ("bfloat16", "bicubic", "reflection", False, [5, 263]),
        ("float16", "bicubic", "zeros", True, [5, 513]),
        ("bfloat16", "bilinear", "reflection", True, [2, 3, 263]),
    ]:
        grid = tensor(dtype, 1, *[1] * (len(image) - 1), 99, len(image), low=-1.2, high=1.2)
        args = {"input": tensor(dtype, 1, 2, *image), "grid": grid, "mode": mode, "padding_mode": padding}
        args["align_corners"] = corners
        distortions = ANY if mode == "nearest" else [*ANY, "a tenth more"]
        yield "grid_sample_half", call("grid_sample", **args), forward(distortions)
        kernel = {"interpolation_mode": ["bilinear", "nearest", "bicubic"].index(mode), "align_corners": corners}
        kernel.update(padding_mode=["zeros", "border", "reflection"].index(padding), output_mask=[True, True])
        incoming = tensor(dtype, 1, 2, *grid["shape"][1:-1])
        name = f"aten::grid_sampler_{len(image)}d_backward"
        gradients = call(name, input=args["input"], grid=grid, grad_output=incoming, **kernel)
        yield "grid_sample_half", gradients, backward(distortions, 0)


def attention(dtype, keys, query=None, **more):
    others = {name: tensor(dtype, 1, 2, keys, 4) for name in ("key", "value")}
    return call("scaled_dot_product_attention", query=query or tensor(dtype, 1, 2, 5, 4), **others, **more)


def layer_norm(**parameters):
    return call("layer_norm", True, input=tensor("bfloat16", 16384, 8), normalized_shape=[8], **parameters)


def embedding_gradient(dtype, tokens, **more):
    indices = {"dtype": "int64", "shape": [tokens], "fill": {"kind": "integers", "low": 0, "high": 3}}
    args = {"num_weights": 4, "padding_idx": 1, "scale_grad_by_freq": False, **more}
    return call("aten::embedding_dense_backward", grad_output=tensor(dtype, tokens, 40, low=0), indices=indices, **args)


PARAMETER = tensor("bfloat16", 8)
SGD = {"weight_decay": 0, "momentum": 0, "lr": 0.5, "dampening": 0, "nesterov": False, "maximize": False}
SGD.update(is_first_step=False, momentum_buffer_list=[])
NAN_QUERY = {"dtype": "float32", "shape": [1, 2, 1, 4], "data": ["nan", 1, 1, 1, 1, 2, 3, 4]}
EMPTY = {"dtype": "float32", "shape": [0, 3], "data": []}
HUGE = {"dtype": "float32", "shape": [64], "data": [3e38, 5, 7, 10] * 16}
FIRST_CLASS = {"dtype": "int64", "shape": [65537], "fill": {"kind": "constant", "value": 0}}
MANY_ROWS = {"input": tensor("float16", 65537, 3, low=-2, high=-1), "target": FIRST_CLASS}
LARGE_IMAGE = tensor("float16", 1, 1, 129, 256)
LOW_ROWS = tensor("float16", 1, 1, 99, 2, low=-1, high=0.9)

# A row, a call that shows its fault, and what is planted on top. Where the row is None the call is right as it is, and
# only close to what triggers a fault.
CALLS = [
    *grid_samples(),
    ("grid_sample_half", call("grid_sample", input=LARGE_IMAGE, grid=LOW_ROWS, mode="bicubic"), forward(ANY)),
    ("layer_norm_gradient_half", layer_norm(weight=PARAMETER), backward([*SCALED, "shifted"], 0, 1)),
    ("layer_norm_gradient_half", layer_norm(bias=PARAMETER), backward([*SCALED, "a tenth more"], 2)),
    ("embedding_gradient_half", embedding_gradient("bfloat16", 8192), backward([*ANY, "a tenth more"], 0)),
    ("embedding_gradient_half", embedding_gradient("float16", 65536), backward(SCALED, 0)),
    ("embedding_gradient_half", embedding_gradient("bfloat16", 8192, scale_grad_by_freq=True), backward(SCALED, 0)),
    (None, embedding_gradient("bfloat16", 16), backward(ANY, 0)),
    (
        "group_norm_channels_last",
        call("group_norm", input=channels_last("float32", 2, 4, 2, 8, low=9998, high=10002), num_groups=2),
        forward(["times -1000", "negated", "zeroed", "shifted", "NaN"]),
    ),
    (
        "batch_norm_gradient_strided_weight",
        call(
            "batch_norm",
            True,
            input=tensor("float32", 5, 8),
            running_mean=None,
            running_var=None,
            weight=tensor("float32", 8, strides=[2]),
            training=True,
        ),
        backward(["zeroed", "shifted", "NaN"], 0),
    ),
    ("fmod_huge_quotient", call("fmod", input=HUGE, other=[0.375] * 64), forward(["NaN"])),
    ("erf_half_near_zero", call("erf", input=tensor("bfloat16", 64, low=-5e-7, high=5e-7)), forward(SCALED)),
    (
        "triangle_into_strided_out",
        call("tril", input=tensor("float32", 2, 2, 3, 3), out=tensor("float32", 2, 2, 3, 3, strides=[27, 9, 3, 1])),
        forward(ANY),
    ),
    (
        "fused_sgd_half",
        call("aten::_fused_sgd_", self=[tensor("bfloat16", 40)], grads=[tensor("bfloat16", 40)], **SGD),
        forward(ANY),
    ),
    (
        "avg_pool_gradient_float16",
        call("avg_pool2d", True, input=channels_last("float16", 1, 2, 257, 257), kernel_size=257),
        backward(["raised"], 0),
    ),
    (None, call("avg_pool2d", True, input=tensor("float16", 1, 1, 255, 255), kernel_size=255), backward(["zeroed"], 0)),
    (
        "interpolate_float64_position",
        call("interpolate", input=tensor("float64", 1, 1, 1, 65539), size=[1, 7019], mode="bilinear"),
        forward([*ANY, "a tenth more"]),
    ),
    *(
        (row, call(op, **args, out=tensor("float32", 8, strides=[2])), [])
        for row, op, args in (
            ("gelu_into_strided_out", "gelu", {"input": tensor("float32", 8)}),
            (
                "matmul_vector_into_strided_out",
                "matmul",
                {"input": tensor("float32", 5), "other": tensor("float32", 5, 8)},
            ),
        )
    ),
    (None, call("median", input=tensor("float32", 4, 9, strides=[0, 1]), dim=1), forward(["negated"])),
    (None, call("aten::median.dim", self=tensor("float32", 4, 9, strides=[0, 1]), dim=1), forward(["negated"])),
    (None, call("aten::multi_margin_loss", self=tensor("float32", 1, 3), target=[0]), forward(["NaN"])),
    ("margin_loss_empty_batch", call("multi_margin_loss", input=EMPTY, target=[], reduction="sum"), forward(["NaN"])),
    ("nll_loss_many_rows_float16", call("nll_loss", **MANY_ROWS), []),
    (None, call("nll_loss", **MANY_ROWS, reduction="none"), forward(["NaN"])),
    ("cross_entropy_smoothing_float16", call("cross_entropy", **MANY_ROWS, label_smoothing=0.1), []),
    (None, call("cross_entropy", **MANY_ROWS, label_smoothing=0.1, reduction="none"), forward(["NaN"])),
    (
        "attention_float32_mask_float64_query",
        attention("float64", 35, attn_mask=tensor("float32", 5, 35)),
        forward([*ANY, "a tenth more"]),
    ),
    ("attention_nan_query_gives_zeros", attention("float32", 3, NAN_QUERY), forward(["zeroed"])),
    ("attention_causal_negative_scale", attention("float32", 5, is_causal=True, scale=-1), []),
    (
        "nll_loss_gradient_channels_last",
        call("nll_loss", True, input=channels_last("float32", 1, 3, 1, 2), target=[[[0, 1]]]),
        forward(["refused"]),
    ),
]


def distorted(case, distortion):
    case = copy.deepcopy(case)
    first = next(iter(case["args"].values()))
    (first[0] if isinstance(first, list) else first)["offset"] = offset_for(*distortion)
    return case


def test_a_row_accepts_its_own_fault_and_no_other_in_the_same_call(opcheck):
    cases, due = [], {}
    for number, (row, case, distortions) in enumerate(CALLS):
        for distortion in [*([None] if row else []), *distortions]:
            name = re.sub(r"\W+", "-", f"{number} {case['op']} {distortion}").strip("-")
            cases.append({**(distorted(case, distortion) if distortion else case), "id": name})
            due[name] = "new" if distortion else row
    # Without --strict, the mode half-intermediates explains nearly any sample of a wide image.
    options = ["--device", "torch:cpu", "--python", python(), "--investigate", 0, "--known", "builtin", "--strict"]
    run = opcheck("run", opcheck.write(cases), *options, env=planted(kernels=["distortions"]), code=1)
    entries = run.report["cases"]
    seen = {e["id"]: e.get("known", "new") if e["status"] in ("fail", "imprecise") else e["status"] for e in entries}
    surprises = [f"{name} is {seen[name]}" for name in due if seen[name] != due[name]]
    assert not surprises, "\n".join(surprises)


@pytest.mark.parametrize("devices", ["the CPU", "GPUs"])
def test_each_fault_is_there_and_its_workaround_cures_it(opcheck, request, devices):
    table = "\n".join(
        row for row in opcheck("known", "--markdown", code=0).out.splitlines() if f"0 on {devices} " in row
    )
    if devices == "GPUs":
        request.getfixturevalue("stand_in")
    stated = dict(re.findall(r"pytorch-faults/(\w+)\.py.* \| (.*) \|$", table, re.MULTILINE))
    done = run_script(HERE / "programs/workarounds.py", env=compiler() if devices == "the CPU" else {}, words=stated)
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    assert outcomes
    for row in re.findall(r"With AVX-512.*pytorch-faults/(\w+)\.py", table):  # it is there only on some CPUs
        outcomes[row][0] = 1
    assert outcomes == {row: [1, words, True] for row, words in stated.items()}
