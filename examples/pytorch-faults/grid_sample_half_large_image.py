"""grid_sample of a half type reads outside an image whose pixels lie more than 32,767 elements apart.

Seen on PyTorch 2.13.0's CPU build. opcheck's case is grid_sample/float16/pair-77.
"""

import sys

import torch
import torch.nn.functional as F

images = torch.full((2, 1, 129, 256), 7.0, dtype=torch.float16)
images[1] = 1
corner = torch.tensor([[[[-1.0, 1.0]]]], dtype=torch.float16)
actual = F.grid_sample(images[1:], corner, mode="nearest", align_corners=True).item()
print("expected: 1.0, as every pixel of the image is")
print("actual:", actual)
sys.exit(0 if actual == 1 else 1)
