"""A tiny Llama with random weights as people serve it, on the CPU. It prints the tokens that it decodes.

Usage: serving.py MODEL [--tokens N] [--plant OPERATOR MODULE]
with the models vllm, 4-bit, 8-bit, torchao and experts. A planted operator is wrong inside that module alone.
"""

import argparse
import functools
import os
import sys
import tempfile
import time
import warnings

# vLLM would open a socket to find its address, and send statistics.
os.environ.update(VLLM_HOST_IP="127.0.0.1", VLLM_NO_USAGE_STATS="1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1")
os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", VLLM_CPU_KVCACHE_SPACE="1", VLLM_LOGGING_LEVEL="ERROR")

import torch
import transformers

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--tokens", type=int, default=6)
parser.add_argument("--width", type=int, default=256)
parser.add_argument("--plant", nargs=2)
options = parser.parse_args()
SIZES = {
    "hidden_size": options.width,
    "intermediate_size": 2 * options.width,
    "num_hidden_layers": 2,
    "vocab_size": 1000,
}
SIZES.update(num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=512, initializer_range=0.08)
LIBRARIES, INSIDE = [], []


def damage(name, result, args):
    if name == "aten::topk":  # the last token goes to another expert
        result[1][-1, -1] = args[0][-1].argmin()
    else:
        target = args[3] if "attention" in name else args[0] if result is None else result
        target = target[0] if isinstance(target, tuple) else target
        target.copy_(target * 1.1)


def plant(model):
    if not options.plant:
        return
    name, path = options.plant
    operator = functools.reduce(getattr, [*name.split("::"), "default"], torch.ops)
    if operator.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
        right = lambda _, *args: operator._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args)  # noqa: E731
    else:
        right = torch.library.get_kernel(operator, "CPU").call_boxed

    def kernel(keys, *args, **keywords):
        # Under a mode, PyTorch would take this function for the Python kernel that it has replaced.
        with torch.utils._python_dispatch._disable_current_modes():
            result = right(keys, *args, **keywords)
        if INSIDE:
            damage(name, result, args)
        return result

    LIBRARIES.append(torch.library.Library(operator.namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        LIBRARIES[-1].impl(operator, kernel, "CPU", with_keyset=True, allow_override=True)
    model.get_submodule(path).register_forward_pre_hook(lambda *_: INSIDE.append(True))
    model.get_submodule(path).register_forward_hook(lambda *_: INSIDE.clear())


def by_vllm(folder):
    from vllm import LLM, SamplingParams

    llm = LLM(folder, skip_tokenizer_init=True, enforce_eager=True, dtype="bfloat16")
    llm.apply_model(plant)
    prompts = [{"prompt_token_ids": list(range(5, 5 + length))} for length in (150, 9)]
    sampling = SamplingParams(max_tokens=options.tokens, temperature=0, ignore_eos=True, detokenize=False)
    return lambda: [list(each.outputs[0].token_ids) for each in llm.generate(prompts, sampling, use_tqdm=False)]


def by_transformers(folder):
    in_bits = {
        "4-bit": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True},
        "8-bit": {"load_in_8bit": True},
    }.get(options.model)
    more = {"quantization_config": transformers.BitsAndBytesConfig(**in_bits), "device_map": "cpu"} if in_bits else {}
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, **more)
    if options.model == "torchao":
        from torchao.quantization import Int8DynamicActivationInt8WeightConfig, Int8WeightOnlyConfig, quantize_

        quantize_(model.model.layers[0], Int8WeightOnlyConfig())
        quantize_(model.model.layers[1], Int8DynamicActivationInt8WeightConfig())
    plant(model)
    return lambda: model.generate(torch.arange(5, 25)[None], max_new_tokens=options.tokens, do_sample=False).tolist()


torch.manual_seed(0)
config = (
    transformers.MixtralConfig(**SIZES, num_local_experts=4)
    if options.model == "experts"
    else transformers.LlamaConfig(**SIZES)
)
with tempfile.TemporaryDirectory() as saved:
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(saved)
    decode = (by_vllm if options.model == "vllm" else by_transformers)(saved)
    start = time.monotonic()
    print("tokens:", decode())
    print(f"decoding took {time.monotonic() - start:.2f} s", file=sys.stderr)
