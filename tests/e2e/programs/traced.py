"""A model in inference or training, in the set-ups that must agree with each other and with the faults that must not."""

import argparse
import contextlib
import os
import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

parser = argparse.ArgumentParser()
parser.add_argument("model", choices=["transformer", "resnet", "experts", "calls", "smollm", "resnet50", "mixtral"])
parser.add_argument("--steps", type=int, default=3, help="0 is inference")
parser.add_argument("--device", default="cpu")
parser.add_argument("--dtype", default="float32")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--dropout", type=float, default=0.0)
parser.add_argument("--stream", type=int, default=0, help="the seed of dropout")
parser.add_argument("--compile", default="", help="a back end")
parser.add_argument("--fault", default="", help="row gradient scale opaque transposed epsilon shuffled nan kill")
parser.add_argument("--size", type=float, default=0.05)
parser.add_argument("--start", type=int, default=1, help="the step from which the fault is there")
for flag in ("math", "autocast", "extra", "ddp", "opaque"):
    parser.add_argument(f"--{flag}", action="store_true")
options = parser.parse_args()
rank, step = int(os.environ.get("RANK", "0")), 1
torch.set_num_threads(options.threads)


def is_faulty(fault):
    return options.fault == fault and step >= options.start and rank == int(os.environ.get("WORLD_SIZE", "1")) - 1


@torch.library.custom_op("traced::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    factor = 1 + options.size * is_faulty("opaque")
    return torch.from_numpy(x.detach().float().cpu().numpy() * factor).to(x)


opaque.register_autograd(lambda _, gradient: gradient)


class Opaque(nn.Module):
    def forward(self, x):
        return opaque(x)


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.experts = nn.Linear(64, 4), nn.ModuleList(feed_forward() for _ in range(4))

    def forward(self, x):
        flat = x.flatten(0, 1)
        weights, chosen = self.gate(flat).softmax(-1).topk(2)
        total = torch.zeros_like(flat)
        for number, expert in enumerate(self.experts):
            rows, places = torch.where(chosen == number)
            total = total.index_add(0, rows, (expert(flat[rows]) * weights[rows, places, None]).to(total.dtype))
        return total.view_as(x)


def feed_forward():
    return nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64), nn.Dropout(options.dropout))


class Block(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.first, self.qkv, self.out = nn.LayerNorm(64), nn.Linear(64, 192), nn.Linear(64, 64, bias=False)
        self.second, self.mlp = nn.LayerNorm(64), make()

    def forward(self, x):
        heads = self.qkv(self.first(x)).unflatten(-1, (3, 4, 16)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(self.second(x))


class Transformer(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.embedding, self.layers = nn.Embedding(100, 64), nn.Sequential(*(Block(make) for _ in range(3)))
        self.head = nn.Linear(64, 100)

    def forward(self, tokens):
        return self.head(self.layers(self.embedding(tokens)))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(inplace=True)

    def forward(self, x):
        return self.act(x + self.norm(self.conv(x)))


def make_model():
    """With the names of a square layer and of a norm, in which faults are planted."""
    if options.model in ("transformer", "experts"):
        return Transformer(Experts if options.model == "experts" else feed_forward), "layers.1.out", "layers.1.second"
    if options.model == "resnet":
        end = nn.MaxPool2d(4), nn.Flatten(), nn.Linear(256, 256, bias=False), nn.Linear(256, 100)
        return nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), *(Residual() for _ in range(4)), *end), "7", "2.norm"
    os.environ["USE_HUB_KERNELS"] = "0"  # or it would download kernels for a GPU
    import transformers

    if options.model == "resnet50":
        model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
        return model, "classifier.1", "resnet.encoder.stages.1.layers.0.layer.0.normalization"
    if options.model == "smollm":
        model = transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").float()
        return model, "model.layers.17.self_attn.o_proj", "model.layers.0.input_layernorm"
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.MixtralConfig(vocab_size=1000, num_hidden_layers=4, experts_implementation="eager", **sizes)
    return transformers.MixtralForCausalLM(config), "model.layers.2.self_attn.o_proj", "model.layers.0.input_layernorm"


def plant(weight):
    """In the kernel of the products with one weight."""

    def mm(a, b):
        product = torch.mm(a, b, out=a.new_empty(len(a), b.shape[1]))
        is_backward = b.stride() == weight.stride()
        if (
            b.data_ptr() == weight.data_ptr()
            and is_backward == (options.fault == "gradient")
            and is_faulty(options.fault)
        ):
            wrong = product[-1] if options.fault in ("row", "nan") else product
            wrong *= {"row": -1, "nan": torch.nan}.get(options.fault, 1 + options.size)
        return product

    library.impl("mm", mm, "CPU" if options.device == "cpu" else "CUDA")


def batch(generator):
    if "resnet" in options.model:
        size = 64 if options.model == "resnet50" else 16
        inputs = torch.rand(8, 3, size, size, generator=generator).mul(4).sub(2).to(getattr(torch, options.dtype))
        targets = torch.randint(100, (8,), generator=generator)
    else:
        tokens = torch.randint(100, (2 if options.model == "smollm" else 4, 17), generator=generator)
        inputs, targets = tokens[:, :-1], tokens[:, 1:]
    return [(each.roll(1, 0) if is_faulty("shuffled") else each).to(options.device) for each in (inputs, targets)]


torch.manual_seed(0)
library = torch.library.Library("aten", "IMPL")
if options.model == "calls":
    x, w = (torch.randn(64, 64).to(options.device) for _ in range(2))
    plant(w.T) if options.fault else None
    for _ in range(3):
        x = torch.tanh(x @ w / 8)
    sys.exit()
model, layer, norm = make_model()
if options.opaque:
    owner, _, name = layer.rpartition(".")
    setattr(model.get_submodule(owner), name, nn.Sequential(model.get_submodule(layer), Opaque()))
model.to(options.device, getattr(torch, options.dtype)).train(options.steps > 0)
if options.fault == "transposed":
    model.get_submodule(layer).weight.data = model.get_submodule(layer).weight.data.T.contiguous()
if options.fault == "epsilon":
    part = model.get_submodule(norm)
    setattr(part, "eps" if hasattr(part, "eps") else "variance_epsilon", 1e-3)
if options.fault in ("row", "gradient", "scale", "nan"):
    plant(model.get_submodule(layer).weight)
optimizer = torch.optim.AdamW(model.parameters(), 1e-5 if options.model in ("smollm", "resnet50") else 3e-4)
if options.ddp:
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
model = torch.compile(model, backend=options.compile) if options.compile else model
generator = torch.Generator().manual_seed(rank)
torch.manual_seed(options.stream)
for step in range(1, max(options.steps, 1) + 1):
    inputs, targets = batch(generator)
    with contextlib.ExitStack() as modes:
        modes.enter_context(torch.autocast(options.device, torch.bfloat16, enabled=options.autocast))
        modes.enter_context(sdpa_kernel(SDPBackend.MATH) if options.math else contextlib.nullcontext())
        modes.enter_context(torch.set_grad_enabled(options.steps > 0))
        if options.extra and step == 1:
            model(inputs.flip(0))
        result = model(inputs)
        loss = F.cross_entropy(getattr(result, "logits", result).float().flatten(0, -2), targets.flatten())
    if options.steps:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if is_faulty("kill"):
        os.kill(os.getpid(), 9)
print(loss.item())
