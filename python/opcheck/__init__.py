"""Checks that a device computes tensor operators correctly: `watch` a block, `check` a kernel, give a `reference`.

The package travels inside the program too, and needs no NumPy. It takes Python 3.7. The bridge takes PyTorch 1.6, the
oracle 1.13, and the hook 2.1. Importing it loads no PyTorch.
"""

from .api.check import check
from .api.checked import Checked
from .api.watching import Watched, watch
from .references import reference

__all__ = ["Checked", "Watched", "check", "reference", "watch"]
