"""The weight's gradient of a bfloat16 convolution is wrong for some channels-last shapes.

Seen on PyTorch 2.13.0's CPU build with AVX-512 and bfloat16, in opcheck's case
conv3d/bfloat16/kernel-larger-than-image-exact-channels-last-grad.
"""

import sys

import torch


def gradient(dtype):
    x = torch.ones(3, 4, 2, 2, 2, dtype=dtype).to(memory_format=torch.channels_last_3d)
    weight = torch.ones(5, 4, 5, 5, 5, dtype=dtype).to(memory_format=torch.channels_last_3d).requires_grad_()
    y = torch.nn.functional.conv3d(x, weight, padding=2)
    return torch.autograd.grad(y, weight, torch.ones_like(y))[0].double()


expected, actual = gradient(torch.float64), gradient(torch.bfloat16)
print(int((actual != expected).sum()), "of", expected.numel(), "elements are not as expected")
sys.exit(0 if torch.equal(actual, expected) else 1)
