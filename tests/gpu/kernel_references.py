import opcheck
import torch.nn.functional as F

opcheck.reference("kernels:product")(lambda a, b: a @ b)
opcheck.reference("kernels:norm")(lambda x: F.rms_norm(x, x.shape[1:], eps=1e-6))
opcheck.reference("kernels::swish")(lambda x, out: out.copy_(F.silu(x)))
