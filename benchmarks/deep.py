"""The program whose traces scripts/bench measures: 200 modules, for so many steps.

A step that is not recorded adds nothing to a trace, so only the optimizer is called there.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
is_recorded = importlib.import_module("opcheck.trace.file").is_recorded

torch.manual_seed(0)
model = torch.nn.Sequential(
    *(part for _ in range(66) for part in (torch.nn.Linear(32, 32), torch.nn.GELU(), torch.nn.LayerNorm(32)))
)
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
idle = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-4)
for step in range(1, int(sys.argv[1]) + 1):
    if is_recorded(step):
        optimizer.zero_grad()
        model(torch.randn(8, 32))[:, 0].mean().backward()
    (optimizer if is_recorded(step) else idle).step()
