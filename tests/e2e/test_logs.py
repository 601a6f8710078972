"""The libraries' logs are case files."""

import json
import random

import jsonschema
import pytest
from conftest import ROOT, python

CASES_SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "schemas/cases.schema.json").read_text()))
LOGGED = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver"
STEPS = "-p 1 -q 0 -u 2 -v 1 -l 1 -j 1"
CONV = f"-n 2 -c 4 -H 9 -W 7 -k 6 -y 3 -x 2 {STEPS}"
FORWARD = "conv2d {} input=2x4x9x7 weight=6x4x3x2 stride=[2,1] padding=[1,0]"
GRADIENT = "aten::convolution_backward {} grad_output=2x6x5x6 input=2x4x9x7 weight=6x4x3x2 output_mask={}"
DATA, WEIGHT = "[true,false,false]", "[false,true,false]"
NORM = "-n 3 -c 4 -H 5 -W 6 -m 1"
TYPES = "--a_type {0} --b_type {0} --c_type {0} --d_type {0}"
LT = "--api_method c -m 16 -n 5 -k 32 --lda 32 --ldb 32 --ldc 16 --ldd 16  --stride_a 0 --stride_b 0 --stride_c 0"
LT += " --stride_d 0  --alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1"
DESCRIBED = "A=0X1 Adesc=[type={0} rows=32 cols=16 ld=40{1}] B=0X2 Bdesc=[type={0} rows=32 cols=5 ld=32{1}]"
DESCRIBED += " Cdesc=[type={0} rows=16 cols=5 ld=16{1}] Ddesc=[type={0} rows=16 cols=5 ld=16{1}]"
PRODUCT = "matmul {} input=5x32 other=32x16/1,32"

# Lines of our own, each in the form that it has in the public report named (of the ROCm organisation, unless another is).
# Then the cases that it must give, model-labelled: the operator, the dtype, and some arguments, with strides after a /.
PUBLIC_FORMS = [
    ("MIOpen#57", "./bin/MIOpenDriver conv -F 1 -P 1 -W 7 -H 9 -c 4 -k 6 -x 2 -y 3 -t 1", "conv2d float32 input=100x4x9x7"),
    ("MIOpen#87", "me@box:~/MIOpen/build$ ./bin/MIOpenDriver conv -c 5 -V 0 -t 1 -w 1 -F 1 -i 1`", "conv2d float32 input=100x5x32x32 weight=32x5x3x3"),
    ("MIOpen#87", f"MIOpenDriver: conv {CONV} -F 1", FORWARD.format("float32")),
    ("MIOpen#167", f"./bin/MIOpenDriver conv -F 2 {CONV} -t 1", GRADIENT.format("float32", DATA)),
    ("MIOpen#1049", f"./bin/MIOpenDriver convfp16 {CONV} -m conv -g 1 -F 4 -t 1", GRADIENT.format("float16", WEIGHT)),
    ("MIOpen#1730", "`MIOPEN_FIND_MODE=1 MIOPEN_LOG_LEVEL=5 ./bin/MIOpenDriver conv -F 1 -s 1`", "conv2d float32 input=100x3x32x32"),
    ("MIOpen#2001", f"with bias ` ./MIOpenDriver conv {CONV}  -m conv -g 1 -F 1 -t 1 -b 1`", FORWARD.format("float32") + " bias=6"),
    ("MIOpen#2838", "# MIOPEN_LOG_LEVEL=5 \\\n./bin/MIOpenDriver convfp16 --spatial_dim 3 -n 1 -c 4 -k 2 --in_d 5 -H 6 -W 7 \\\n--fil_d 1 -y 2 -x 3 --pad_d 1 --conv_stride_d 2 \\\n-F 1 -i 1 -C ${CACHE} -V 1", "conv3d float16 input=1x4x5x6x7 weight=2x4x1x2x3 stride=[2,1,1] padding=[1,0,0]"),
    ("rocm-jax#82", f"MIOpen(HIP): Command [LogCmdFindConvolution] ./bin/MIOpenDriver conv {CONV} -m conv -g 1 -F 1 -t 1", FORWARD.format("float32")),
    ("TheRock#1899", f"MIOpen(HIP): Command [LogCmdConvolution] MIOpenDriver.exe convfp16 {CONV} --in_layout NHWC --fil_layout NHWC --out_layout NHWC -m conv -g 1 -F 1 -t 1", "conv2d float16 input=2x4x9x7/252,1,28,4 weight=6x4x3x2/24,1,8,4"),
    ("rocm-libraries#2734", '"./bin/MIOpenDriver convbfp16 --batchsize 2 --spatial_dim 2 --pad_h 1 --pad_w 0 --pad_d 0 --conv_stride_h 2 --conv_stride_w 1 --conv_stride_d 0 --dilation_d 0 --group_count 1 --mode conv --pad_mode default --trans_output_pad_h 0 --in_layout NCHW --in_d 1 --in_h 9 --in_w 7 --fil_d 1 --fil_h 3 --fil_w 2 --in_channels 4 --out_channels 6 --forw 1"', FORWARD.format("bfloat16")),
    ("MIOpen#2012", f"./bin/MIOpenDriver bnorm {NORM} --forw 2 -b 0 -s 1", "batch_norm float32 input=3x4x5x6 running_var=4 training=false"),
    ("MIOpen#2024", f"./bin/MIOpenDriver bnorm {NORM} --forw 0 -b 1 -r 1", "batch_norm float32 input=3x4x5x6 training=true grad=true"),
    ("MIOpen#1549", f" ./bin/MIOpenDriver bnormfp16 {NORM} --forw 1 -b 0 -s 1 -r 1", "batch_norm float16 input=3x4x5x6 running_mean=4 training=true grad=null"),
    ("MIOpen#1983", "# ./bin/MIOpenDriver bnorm -n 2 -c 4 -D 3 -H 5 -W 6 -m 1 --forw 1 -b 0 -r 1 ;\\\n> MIOPEN_LOG_LEVEL=4 ./bin/MIOpenDriver bnorm -n 2 -c 8 -D 3 -H 5 -W 6 -m 1 --forw 1 -b 0 -r 1", "batch_norm float32 input=2x4x3x5x6", "batch_norm float32 input=2x8x3x5x6"),
    ("MIOpen#3234", f"`./bin/MIOpenDriver bnorm {NORM} --forw 1 -b 0 -s 0 -r 1 -L NHWC`  _// channels last_", "batch_norm float32 input=3x4x5x6/120,1,24,4"),
    ("rocBLAS#1554", f"`rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 16 -n 5 -k 32 --alpha 1 --lda 32 --ldb 32 --beta 0 {TYPES.format('f16_r')} --compute_type f16_r`", PRODUCT.format("float16")),
    ("rocBLAS#1235", "./clients/staging/rocblas-bench -f **gemm_ex** --compute_type **s** -r h --transposeA N --transposeB T -m 16 -n 5 -k 32 -i 500", "matmul float16 input=5x32/1,5 other=32x16"),
    ("rocBLAS#1514", "rocblas-bench -f gemm -r h -m 16 -n 5 -k 32 --transposeA N --transposeB N", "matmul float16 input=5x32 other=32x16"),
    ("rocBLAS#1425", "% rocblas-bench --version\n% rocblas-bench -f gemm_ex -m 1 -n 5 -k 32 -r s --compute_type s -i 50", "matmul float32 input=5x32 other=32x1"),
    ("rocm-libraries#3413", f"rocblas_set_stream,0x5600,atomics_not_allowed\n./rocblas-bench -f gemm_batched_ex --transposeA T --transposeB N -m 16 -n 5 -k 32 --alpha 1 --lda 40 --ldb 32 --beta 0 {TYPES.format('f16_r')} --batch_count 3 --compute_type f32_r --algo 0 --solution_index 0 --flags 0 ", "matmul float16 input=3x5x32 other=3x32x16/640,1,40"),
    ("hipBLASLt#485", f"hipblaslt-bench -m 16 -n 5 -k 32 --lda 16 --ldb 32 --ldc 16 --ldd 16 --lde 16 --stride_e 0 --alpha 1 --beta 1 --transA N --transB N --batch_count 1 {TYPES.format('f16_r')} --compute_type f32_r --scale_type f32_r", "addmm float16 input=5x16 mat1=5x32 mat2=32x16"),
    ("rocm-libraries#12243", f"hipblaslt-bench {LT} --scaleA 0 --scaleB 0  {TYPES.format('bf16_r')} --scale_type f32_r --bias_type f32_r   --compute_type f32_r --algo_method index --solution_index 9333 --activation_type none --any_stride --rotating 0 --cold_iters 0 --iters 0", PRODUCT.format("bfloat16")),
    ("rocm-libraries#5706", f"$ hipblaslt-bench {LT} {TYPES.format('f32_r')} --any_stride --iters 1 -v --algo_method all\n\nhipBLASLt version: 100201", PRODUCT.format("float32")),
    ("TheRock#5314", f"hipblaslt-bench {LT} --alphai 0.000000 --betai 0.000000 {TYPES.format('f16_r')} ", PRODUCT.format("float16")),
]  # fmt: skip

# What only the libraries' source shows, and what releases spell differently.
RELEASE_FORMS = [
    ("all directions", f"MIOpenDriver conv {CONV}", FORWARD.format("float32"), GRADIENT.format("float32", DATA), GRADIENT.format("float32", WEIGHT)),
    ("immediate", f"{LOGGED} conv {CONV} -m conv -g 2 -F 1 -t 1 -S 0", "conv2d float32 weight=6x2x3x2 groups=2"),
    ("no TF32", f"{LOGGED} conv {CONV} -m conv -g 1 -F 1 -t 1 -M 1", 'conv2d float32 settings={"cudnn.allow_tf32":false}'),
    ("logged -k", f"{LOGGED} conv {CONV} -m trans -g 2 -F 1 -t 1", "conv_transpose2d float32 weight=4x6x3x2"),
    ("typed -k", f"MIOpenDriver conv {CONV} -m trans -g 2 -F 1", "conv_transpose2d float32 weight=4x3x3x2"),
    ("ROCm 6.3's bnorm", f"MIOpenDriver bnormfp16fp32 {NORM} --forw 1 -b 0 -s 1 -r 1", "batch_norm float16 weight=4"),
    ("later bnorm", f"MIOpenDriver bnormbfp16 {NORM} -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NCHW", "batch_norm bfloat16 weight=4"),
    ("per activation", "MIOpenDriver bnorm -n 3 -c 4 -H 5 -W 6 -m 0 --forw 1", "batch_norm float32 input=3x120"),
    ("no program", f"  convbfp16 {CONV} -m conv -g 1 -F 1 -t 1", FORWARD.format("bfloat16")),
    ("hipBLASLt's trace", f"[2026-01-02 10:00:00][HIPBLASLT][7][Api][rocblaslt_matmul] A=0x1 Adesc=0x2\n[2026-01-02 10:00:00][HIPBLASLT][7][Trace][rocblaslt_matmul] {DESCRIBED.format('R_16BF', '')} computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transA=OP_T transB=OP_N epilogue=EPILOGUE_BIAS biasPointer=0x9] workSpace=0 alpha=2 beta=0 stream=0 ", "addmm bfloat16 input=16 mat1=5x32 mat2=32x16/1,40 alpha=2"),
    ("cuBLASLt's trace", f"[2026-01-02 10:00:00][cublasLt][7][Trace][cublasLtHSHMatmul] {DESCRIBED.format('R_16F', ' batchCount=3 batchStride=640')} computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T smCountTarget=132] algo=[algoId=6 tile=MATMUL_TILE_64x8] beta=0 outOfPlace=0", "matmul float16 input=3x5x32/640,32,1 other=3x32x16/640,1,40"),
    ("cuBLASLt's API", f"[cublasLt][7][Api][cublasLtMatmulAlgoGetHeuristic] {DESCRIBED.format('R_32F', '')} preference=[maxWavesCount=0.0] computeDesc=[computeType=COMPUTE_32F_FAST_TF32 scaleType=R_32F transa=OP_T]", 'matmul float32 input=5x32 settings={"cuda.preferred_blas_library":"cublaslt","cuda.matmul.allow_tf32":true}'),
    ("old atomics", "./rocblas-bench -f gemm -r f64_r -m 16 -n 5 -k 32 --alpha -2 --beta 0.5 --atomics_not_allowed", "addmm float64 alpha=-2 beta=0.5"),
    ("new atomics", "./rocblas-bench --api 1 -f gemm_strided_batched -r f32_r -m 16 -n 5 -k 32 --stride_a 0 --batch_count 2 --solution_index -7 --atomics_allowed", "matmul float32 other=2x32x16/0,16,1"),
    ("int8", "rocblas-bench -f gemm_ex -m 16 -n 24 -k 32 --a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r", "aten::_int_mm int8 self=24x32"),
    ("bias", f"hipblaslt-bench {LT} --bias_vector --bias_source d {TYPES.format('f16_r')}", "addmm float16 input=16 mat1=5x32"),
    ("relu", f"hipblaslt-bench {LT} --bias_vector --activation_type relu", "aten::_addmm_activation float16 self=16"),
    ("old scales", f"hipblaslt-bench {LT} --scaleA v --scaleB v -r f8_r --d_type bf16_r", "aten::_scaled_mm float8_e4m3fn scale_a=5x1 scale_b=1x16", "aten::_scaled_mm float8_e4m3fnuz scale_a=5x1"),
    ("new scales", f"hipblaslt-bench {LT} --scaleA 1 --scaleB 1 -r f8_fnuz_r --d_type f32_r", "aten::_scaled_mm float8_e4m3fnuz scale_a= self=5x32"),
]  # fmt: skip


def listed(opcheck, text):
    run = opcheck("list", opcheck.write(text, "app.log"), "--json", code=0)
    document = json.loads(run.out)
    CASES_SCHEMA.validate({**document, "cases": document["cases"][:3]})
    return document["cases"], run.err


def shown(value):
    if not (isinstance(value, dict) and "shape" in value):
        return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, separators=",:")
    strides = "/" + ",".join(map(str, value["strides"])) if "strides" in value else ""
    return "x".join(map(str, value["shape"])) + strides


@pytest.mark.parametrize("row", PUBLIC_FORMS + RELEASE_FORMS, ids=lambda row: row[0])
def test_a_line_gives_its_cases(opcheck, row):
    cases, err = listed(opcheck, row[1])
    assert "unknown flag" not in err or "--version" in row[1]
    assert len(cases) == len(row[2:])
    for case, expected in zip(cases, row[2:]):
        op, dtype, *arguments = expected.split()
        assert (case["op"], case["id"].split("/")[2]) == (op, dtype)
        fields = {**case, **case["args"]}
        assert [f"{name}={shown(fields.get(name))}" for name, _ in (a.split("=") for a in arguments)] == arguments


def test_the_cases_of_all_those_lines_pass_in_pytorch(opcheck):
    log = opcheck.write("\n".join(row[1] for row in PUBLIC_FORMS[2:] + RELEASE_FORMS), "app.log")
    run = opcheck("run", log, "--device", "torch:cpu", "--python", python(), code=0)
    others = {(e["dtype"], e["status"]) for e in run.report["cases"] if e["status"] not in ("pass", "imprecise")}
    assert run.report["summary"]["pass"] > 30
    assert others <= {("float8_e4m3fnuz", "unsupported")}  # on a CPU with AMX, where oneDNN gets the product


def strides_of(tensor):
    dense = [1]
    for size in tensor["shape"][:0:-1]:
        dense.insert(0, dense[0] * size)
    return tensor.get("strides", dense)


def random_convolution(draw):
    """A call as PyTorch has it, and the flags that MIOpen logs for it."""
    rank, groups, transposed = draw.choice([2, 3]), draw.randint(1, 3), draw.random() < 0.3
    sizes, kernel, padding, stride, dilation = (
        [draw.randint(*span) for _ in range(rank)] for span in ((9, 14), (1, 3), (0, 2), (1, 3), (1, 2))
    )
    batch, each_in, each_out = (draw.randint(1, 5) for _ in range(3))
    weight = [each_in * groups, each_out] if transposed else [each_out * groups, each_in]
    direction = draw.choice("124")
    call = {"input": [batch, each_in * groups, *sizes], "weight": weight + kernel, "groups": groups}
    call |= {"stride": stride, "padding": padding, "dilation": dilation, "transposed": transposed, "F": direction}
    flags = [("-n", batch), ("-c", each_in * groups), ("-k", weight[transposed]), ("-g", groups), ("-F", direction)]
    flags += [("-m", "trans" if transposed else "conv"), ("--spatial_dim", rank)]
    for names, values in (
        (["--in_d", "-H", "-W"], sizes),
        (["--fil_d", "-y", "-x"], kernel),
        (["--pad_d", "-p", "-q"], padding),
        (["--conv_stride_d", "-u", "-v"], stride),
        (["--dilation_d", "-l", "-j"], dilation),
    ):
        flags += zip(names[-rank:], values)
    return call, f"{LOGGED} convbfp16", flags


def random_product(draw):
    """BLAS is column-major, so PyTorch hands it the second factor as A."""
    rows, inner, columns, batch = (draw.randint(2, 40) for _ in range(4))
    program, transpose = draw.choice([("./rocblas-bench -f gemm_strided_batched_ex", "--transpose"), ("hipblaslt-bench", "--trans")])  # fmt: skip
    call, flags = {}, [("-m", columns), ("-n", rows), ("-k", inner), ("--batch_count", batch), ("-r", "f32_r")]
    for name, letter, shape in (("input", "b", (rows, inner)), ("other", "a", (inner, columns))):
        by_columns = draw.random() < 0.5
        pitch = shape[not by_columns] + draw.randint(0, 3)
        apart = pitch * shape[by_columns] + draw.randint(0, 9)
        call[name] = [[batch, *shape], [apart, 1, pitch] if by_columns else [apart, pitch, 1]]
        flags += [
            (transpose + letter.upper(), "NT"[by_columns]),
            (f"--ld{letter}", pitch),
            (f"--stride_{letter}", apart),
        ]
    return call, program, flags


def as_call(case):
    args = case["args"]
    if case["op"] == "matmul":
        return {name: [args[name]["shape"], strides_of(args[name])] for name in ("input", "other")}
    call = {name: args[name]["shape"] for name in ("input", "weight")}
    call |= {name: args[name] for name in ("groups", "stride", "padding", "dilation")}
    direction = "24"[args["output_mask"].index(True)] if "output_mask" in args else "1"
    return call | {"transposed": args.get("transposed", "transpose" in case["op"]), "F": direction}


def test_random_calls_come_back_from_their_lines(opcheck):
    draw = random.Random(19)
    calls, lines = [], []
    for _ in range(400):
        call, start, flags = draw.choice([random_convolution, random_product])(draw)
        draw.shuffle(flags)
        gaps = [" ", " ", "  ", "\t", " \\\n   ", " \\\r\n> ", "\n"]
        lines.append(start + "".join(f"{draw.choice(gaps)}{flag} {value}" for flag, value in flags))
        lines += draw.choice([[], lines[-1:], ["loss: 0.25"]])
        calls.append(call)
    assert [as_call(case) for case in listed(opcheck, "\n".join(lines))[0]] == calls


LINE = f"./bin/MIOpenDriver conv {CONV} -F 1"
PASTED = {
    "before a sentence with a flag": LINE + " and it fails, but with -n 1 it passes",
    "wrapped after a dash": LINE.replace(" -c ", " -\nc "),
    "counted": f"     12 {LINE}",
    "ranked and timed": f"[rank3]: 2026-01-02 10:00:00 MIOpen(HIP)   0.001: Command [LogCmdConvolution] {LINE} -t 1",
    "piped": f"$ {LINE} 2>&1 | tee -n 5 out.txt",
    "commented": f"{LINE} # -n 7 is fine",
    "quoted and wrapped": "> " + LINE.replace(" -k", "\n> -k").replace("-p ", "-p\n> "),
    "coloured": f"\x1b[1;32m{LINE}\x1b[0m",
    "from a web page": LINE.replace(" -H", "\u00a0\u2013H"),
    "in JSON": json.dumps({"log": LINE + "\n"}) + "\n" + json.dumps({"log": "done"}),
    "in one line of JSON": json.dumps({"log": LINE + "\n"}),
    "after a progress bar": f" 40%|####  |\r 41%|####  |{LINE}\r\n",
    "among prose and bytes": b"MIOpenDriver is slow here\n\xff\xfe\x00\n" + LINE.encode(),
    "from PowerShell": (LINE + "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("way", PASTED)
def test_a_line_as_people_paste_it_gives_the_same_case(opcheck, way):
    assert listed(opcheck, PASTED[way])[0] == listed(opcheck, LINE)[0]


UNUSABLE = {
    "MIOpenDriver CBAInferfp16 -n 2 -F 4": "is no convolution or batch norm",
    "MIOpenDriver conv -n 2 -c": "--in_channels (-c) has no value",
    "\u201cMIOpenDriver conv -n 2 -c 4\u201d": "it has curly quotes",
    "MIOpenDriver conv -n two": "must be a whole number",
    "MIOpenDriver conv -c 4 -g 3": "does not divide the channels",
    "MIOpenDriver conv -H 2 -y 5": "has no output",
    "MIOpenDriver conv -n 2147483647 -c 2147483647 -H 99": "past the limit",
    "MIOpenDriver conv --in_layout CHWN": "only NCHW and NHWC",
    f"{LOGGED} conv -n 2 -c 4 -H 9": "cut short",
    "hipblaslt-bench -m 5 --stride_\nd 0 -r f32_r": "cut short",
    "hipblaslt-bench -m 5 --activation_type gelu": "only relu",
    "hipblaslt-bench -m 5 --a_type f8_r --b_type f16_r": "no such product",
    "rocblas-bench -f axpy -n 5": "is no matrix product",
    "MIOpenDriver conv -n 99 -c 999 -k 999 -H 99 -W 99": "multiply-adds",
}


def test_it_says_how_many_lines_it_used_and_why_not_the_others(opcheck):
    log = opcheck.write("\n".join([LINE, *UNUSABLE, LINE + " --new_flag 3", LINE]), "app.log")
    run = opcheck("run", log, "--device", "emu", code=0)
    assert f"used 3 of {len(UNUSABLE) + 3} command lines, for 1 case" in run.err
    reasons = [line for line in run.err.splitlines() if "not used" in line]
    assert [why in line for why, line in zip(UNUSABLE.values(), reasons)] == [True] * len(UNUSABLE), reasons
    assert "line 2: MIOpenDriver" in reasons[0]
    assert "'--new_flag' was ignored" in run.err
    gaps = "\n".join(run.report["run"]["not_covered"])
    assert f"{len(UNUSABLE)} command lines of a log" in gaps
    assert "only --device torch:cuda reaches" in gaps
    opcheck("run", log, "--device", "emu", "--inject", "stale-output", "--investigate", 0, code=1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"MIOpenDriver bnorm {NORM} --forw 1 -s 1", "older MIOpen logs them the other way round"),
        (f"MIOpenDriver bnormfp16fp32 {NORM}", "as in ROCm 6.3"),
        (f"hipblaslt-bench {LT} -r f8_r --d_type f16_r", "FNUZ on gfx94x"),
        (f"{LOGGED} conv {CONV} -m trans -g 2 -F 1", "for one group's channels"),
    ],
)
def test_it_says_which_meaning_it_took(opcheck, line, words):
    assert words in listed(opcheck, line)[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("MIOpenDriver pool -n 2", "none of its command lines gives a case"),
        ("epoch 1\nepoch 2\n", "Nor is it a log"),
        ('{"op": "neg", "id": "' + LINE + '", "args": {', "line 1"),
    ],
)
def test_a_file_without_a_usable_line_is_refused(opcheck, text, words):
    assert words in opcheck("run", opcheck.write(text, "app.log"), "--device", "emu", code=2).err


def test_two_logs_may_share_calls_and_their_listing_runs_the_same_cases(opcheck):
    logs = [opcheck.write(LINE, "0.log"), opcheck.write(f"{LINE}\n{LINE} -n 3", "1.log")]
    opcheck("list", *logs, "--json", "cases.json", code=0)
    direct, stored = (
        opcheck("run", *files, "--device", "emu", code=0).report["cases"] for files in (logs, ["cases.json"])
    )
    assert len({entry["id"] for entry in direct}) == 2
    assert [(e["id"], e["output_hash"]) for e in direct] == [(e["id"], e["output_hash"]) for e in stored]


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (f"MIOpenDriver conv {CONV} --in_d 5 --fil_d 1 -F 1", 0, "no --spatial_dim 3, so it was taken for 2-d"),
        (DESCRIBED.format("R_16F", " order=ORDER_ROW") + " computeDesc=[computeType=COMPUTE_32F]", 2, "'ORDER_ROW'"),
        (DESCRIBED.format("R_16F", "") + " computeDesc=[computeType=COMPUTE_32F epilogue=EPILOGUE_GELU]", 2, "GELU"),
        (DESCRIBED.format("R_16F", ""), 2, "is the line cut short?"),
    ],
)
def test_a_line_that_cannot_be_taken_at_its_word_says_so(opcheck, line, code, words):
    assert words in opcheck("list", opcheck.write(line, "app.log"), code=code).err
