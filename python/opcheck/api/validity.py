"""Whether a variation that `check` has made is a call that the kernel's author would make."""

from __future__ import annotations

from typing import Any

import torch

from .. import private
from ..errors import NotCovered
from ..hook.referenced import ReferencedCapture
from ..private.custom import with_autograd
from ..rules.registry import is_pointwise
from ..tensors import tensors_in


class Broadcasts(private.DispatchMode):
    """Notes each elementwise operator whose operands differ in a size, with that dimension."""

    def __init__(self) -> None:
        super().__init__()
        self.found: set[tuple[Any, int]] = set()

    def __torch_dispatch__(self, operator: private.Operator, types: Any, args: Any = (), keywords: Any = None) -> Any:
        if is_pointwise(operator):
            shapes = [tensor.shape for tensor in tensors_in(args)]
            for dim in range(-max(map(len, shapes), default=0), 0):
                if len({shape[dim] if -dim <= len(shape) else 1 for shape in shapes}) > 1:
                    self.found.add((operator, dim))
        return operator(*args, **(keywords or {}))


class Validity:
    """The reference decides, by doing on a variation nothing that it does not do on the example."""

    def __init__(self) -> None:
        self.broadcasts: set[tuple[Any, int]] = set()
        self.gives_nan = False

    def require(self, capture: ReferencedCapture, is_example: bool) -> None:
        with with_autograd(), torch.no_grad(), Broadcasts() as broadcasts:
            found = capture.estimator().plainly(capture.inputs)
        gives_nan = any(bool((tensor != tensor).any()) for tensor in tensors_in(found))
        if is_example:
            self.broadcasts, self.gives_nan = broadcasts.found, gives_nan
        elif broadcasts.found - self.broadcasts:
            raise NotCovered("its reference takes these sizes only by broadcasting some that are equal in the example")
        elif gives_nan and not self.gives_nan:
            raise NotCovered("its reference gives NaN for these values")
