"""Shows that the built-in cases make every call that the real models compute with.

Usage: coverage.py OPCHECK. With TRACE_TO set and this file as sitecustomize, it writes down what a process calls.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# They make or copy a tensor, or read one number. The same kernels run as `fill`, `full`, `copy` and `clone`.
NO_COMPUTATION = ("empty", "new_", "zero", "ones", "full", "scalar_tensor", "_local_scalar", "lift_", "_unsafe_view")
NO_COMPUTATION += ("promote_types",)  # it takes no tensor


class Trace(TorchDispatchMode):
    def __init__(self, note):
        super().__init__()
        self.note, self.seen = note, set()

    def __torch_dispatch__(self, operator, types, args=(), keywords=None):
        name = operator._schema.name
        if name not in self.seen and name.startswith("aten::") and not operator.is_view:
            self.seen.add(name)
            self.note(name[len("aten::") :])
        return operator(*args, **(keywords or {}))


def calls_of_models():
    import models

    names = set()
    for name in models.MODELS:
        model, inputs = models.load(name)
        with Trace(names.add):
            with torch.no_grad():
                model.eval()(**inputs)
            models.training(model, inputs)
    return {name for name in names if not name.startswith(NO_COMPUTATION)}


def calls_of_cases(opcheck):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").symlink_to(Path(__file__).resolve())
        variables = {**os.environ, "PYTHONPATH": folder, "TRACE_TO": f"{folder}/calls"}
        words = ["smoke", "--device", "torch:cpu", "--python", sys.executable, "--no-json", "--investigate", "0", "-q"]
        subprocess.run([opcheck, *words], env=variables, check=False)
        return set(Path(folder, "calls").read_text().split())


if __name__ == "__main__":
    used = calls_of_models()
    lacking = sorted(used - calls_of_cases(sys.argv[1]))
    print(f"the models compute with {len(used)} operators, and the quick tier lacks {len(lacking)}: {lacking}")
    sys.exit(bool(lacking))
elif "bridge.main" in sys.argv:
    Trace(lambda name: print(name, file=open(os.environ["TRACE_TO"], "a"))).__enter__()  # noqa: SIM115
