"""`opcheck.check`, which loads PyTorch only when it is called."""

from __future__ import annotations

from typing import Any, Callable

from .checked import Checked


def check(function: Callable[..., Any], *example: Any, reference: Callable[..., Any], **keywords: Any) -> Checked:
    """Checks a kernel on an example, and then on other sizes, layouts and values, with gradients and in guard bands.

        opcheck.check(my_softmax, torch.randn(8, 512, device="cuda"), reference=lambda x: x.softmax(-1))

    Sizes that are equal in the example stay equal, and so does an integer argument that is one of them. The function
    may refuse an input with `raise` or `assert`. What was tried is printed, and returned. The example is not changed.

    Args:
        function: It takes the example's arguments, and returns tensors or writes to its arguments.
        example: Tensors on the device that is checked, lists of them, and any other arguments. So are the keywords.
        reference: The same in plain PyTorch. It runs on the host in float64, and the limits are estimated from it.

    Raises:
        AssertionError: A call is wrong, or the example cannot be judged. It names what the wrong calls have in common,
            and the smallest of them.
    """
    __tracebackhide__ = True  # for pytest
    from .checking import run_check

    checked, complaint = run_check(function, example, keywords, reference)
    if complaint:
        raise AssertionError(f"{complaint}\n{checked}")
    print(checked)
    return checked
