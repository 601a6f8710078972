"""Plants a fault in a real CPU build of PyTorch, and can give it the stand-in GPU of tests/stand_in.

With this folder on PYTHONPATH: PLANT names the fault. STAND_IN brings the GPU, and so does PLANT_CUDART, a double of
libcudart for it. PLANT_GPU is its architecture, followed by those that the build has. PLANT_KERNELS: see faulty_kernels.py.
PLANT_COMPILER: see faulty_compiler.py. With PLANT_STARTS, a new file, only the first of two processes starts;
if PLANT_SECOND names faulty kernels, the second starts once, with those.
PLANT_ALGORITHMS, which needs no PLANT_CUDART: see vendor_libraries.py. PLANT_DRAWN: see drawn_faults.py.
With PLANT_DEVICE_ONLY, that and PLANT_KERNELS spare every process but the device's, as a GPU's faults spare the oracle.
"""

import ctypes
import gc
import os
import sys
import time
import types
from pathlib import Path

gc.set_threshold(200_000)  # collecting takes a third of the time of importing PyTorch

FAULT = os.environ.get("PLANT", "")
CUDART = os.environ.get("PLANT_CUDART")
ALGORITHMS = os.environ.get("PLANT_ALGORITHMS")

ARCHITECTURE, *BUILT_FOR = os.environ.get("PLANT_GPU", "sm_90 sm_90").split()

ENVIRONMENT = "PyTorch version: not collected, which saves a test two seconds"
if "import get_pretty_env_info" in " ".join(getattr(sys, "orig_argv", [])):
    print(ENVIRONMENT, flush=True)
    os._exit(0)
if "bridge.main" in getattr(sys, "orig_argv", []):
    collect_env = types.SimpleNamespace(get_pretty_env_info=lambda: ENVIRONMENT)
    os.register_at_fork(after_in_child=lambda: sys.modules.update({"torch.utils.collect_env": collect_env}))

if os.environ.get("PLANT_STARTS") and sys.orig_argv[-3:-1] == ["bridge.main", "cpu"]:
    with open(os.environ["PLANT_STARTS"], "a+", buffering=1) as log:
        print(os.getppid(), file=log)
        for _ in range(600):
            log.seek(0)
            if len(workers := [int(line) for line in log]) > 1:
                break
            time.sleep(0.1)
    if os.getppid() == max(workers[:2]) and os.environ.get("PLANT_SECOND"):
        os.environ["PLANT_KERNELS"] = os.environ["PLANT_SECOND"]
    elif os.getppid() != min(workers[:2]):
        os.write(2, b"planted: only the first process starts\n")
        os._exit(1)

if CUDART or ALGORITHMS:
    os.environ["STAND_IN"] = ARCHITECTURE
if os.environ.get("STAND_IN"):
    sys.path.append(str(Path(__file__).parents[2] / "stand_in"))
    import stand_in

    stand_in.install()

SPARED = os.environ.get("PLANT_DEVICE_ONLY") and "bridge.main" not in sys.orig_argv

if os.environ.get("PLANT_DRAWN") and not SPARED:
    import drawn_faults

    drawn_faults.plant(os.environ["PLANT_DRAWN"])

if os.environ.get("PLANT_KERNELS") and not SPARED:
    import faulty_kernels
    import later_reports  # noqa: F401
    import reported_faults  # noqa: F401

    faulty_kernels.plant(os.environ["PLANT_KERNELS"].split())

if os.environ.get("PLANT_COMPILER"):
    import faulty_compiler

    faulty_compiler.plant(os.environ["PLANT_COMPILER"].split())

if FAULT or CUDART or ALGORITHMS:
    import torch
    import torch.nn.functional as F

    real_softmax, real_conv2d, real_full = F.softmax, F.conv2d, torch.full

    def is_gpu(device):
        return isinstance(device, torch.device) and device.type == "cuda"

    def full(*args, device=None, **keywords):
        if is_gpu(device) and ARCHITECTURE not in BUILT_FOR:
            amd = ARCHITECTURE.startswith("gfx")
            raise RuntimeError(
                "HIP error: invalid device function" if amd else "CUDA error: no kernel image is available"
            )
        return real_full(*args, device=device, **keywords)

    def softmax(tensor, dim):
        print("noise on standard output \x00\x01", flush=True)
        right = real_softmax(tensor, dim)
        if not tensor.is_cuda and CUDART:
            return right
        long_rows = tensor.dim() > 0 and tensor.shape[-1] > 100 and tensor.numel() > 0
        if FAULT == "segfault":
            ctypes.string_at(0)
        if FAULT == "refuse":
            raise RuntimeError("not today")
        if FAULT == "unsupported":
            raise RuntimeError("\"softmax\" not implemented for 'Float'")
        if FAULT == "library-error":
            raise RuntimeError("CUDA error: HIPBLAS_STATUS_INTERNAL_ERROR when calling hipblasLtMatmul")
        if FAULT == "flood":
            os.write(2, b"\xff" * 50_000_000)
        if FAULT == "dropped":
            return torch.empty_like(right)
        if FAULT == "clobber":
            tensor.mul_(2)
        wrong = {
            "long-rows": True,
            "cudnn": torch.backends.cudnn.enabled,
            "huge": tensor.numel() > 5000,
        }
        if wrong.get(FAULT) and long_rows:
            right = right.clone()  # autograd has saved the other
            right[..., -1] += 0.5
        return right

    def conv2d(tensor, weight, *args, **keywords):
        if FAULT == "slow-first-use":
            time.sleep(3)
        result = real_conv2d(tensor, weight, *args, **keywords)
        if FAULT == "conv2d" and tensor.is_cuda and torch.backends.cudnn.enabled and result.shape[-1] > 1000:
            result[..., -1] += 1
        return result

    def one_hot(*args, **keywords):
        os.write(2, b"Device-side assertion `idx_dim >= 0' failed.\n")
        if FAULT == "assert-then-fault":
            os.write(2, b"Memory access fault by GPU node-1\n")
        os.abort()

    F.softmax, F.conv2d = softmax, conv2d
    if FAULT.startswith("assert"):
        F.one_hot = one_hot
    if CUDART:
        library = ctypes.CDLL(CUDART)
    if ALGORITHMS:
        import vendor_libraries

        vendor_libraries.plant(ALGORITHMS.split(), ARCHITECTURE.startswith("gfx"))
    if CUDART or ALGORITHMS:
        torch.full = full
        torch.cuda.get_arch_list = lambda: BUILT_FOR
        torch.cuda.get_device_name = lambda index: "NVIDIA H100 80GB HBM3"
