"""The gradient of group_norm's weight crashes for a channels-last input that requires none.

Seen on PyTorch 2.13.0's CPU build, in opcheck's cases group_norm/*/3way-*.
"""

import subprocess
import sys

PROGRAM = """
import torch
x = torch.randn(3, 4, 3, 3).to(memory_format=torch.channels_last)
torch.nn.GroupNorm(1, 4)(x).sum().backward()
"""
status = subprocess.run([sys.executable, "-c", PROGRAM], check=False).returncode
print("expected exit status: 0")
print("actual:", status)
sys.exit(0 if status == 0 else 1)
