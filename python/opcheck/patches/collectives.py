"""All that opcheck replaces in torch.distributed. tests/python/test_collectives.py pins it."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch
import torch.distributed as dist

from .. import private
from ..private.collectives import Call, Work
from .undoing import later, put

LIBRARIES: list[Any] = []  # a kernel lasts as long as its library
PLAIN_METHODS: dict[str, Callable[[Work], Any]] = {}  # of Work


def around_kernel(operator: private.Operator, around: Callable[[Call, Any, Any], Any]) -> None:
    """`around` gets every call, from any thread and from C++ too, whether the modes are on or not: BackendSelect lies
    beneath them and above the devices, and is never off."""
    beneath = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def kernel(keys: Any, *args: Any, **keywords: Any) -> Any:
        return around(lambda: operator.redispatch(keys & beneath, *args, **keywords), args, keywords)

    private.hide_from_dynamo(kernel)
    LIBRARIES.append(torch.library.Library(operator.namespace, "IMPL"))
    LIBRARIES[-1].impl(operator, kernel, "BackendSelect", with_keyset=True)
    later(lambda: LIBRARIES.pop()._destroy())


def around_each_wait(after_wait: Callable[[Work, bool], None], future_of: Callable[[Work, Any], Any]) -> None:
    """Of those that Python code makes. `after_wait` is told whether it has only asked. A subclass of Work reaches
    these from C++ too, and pybind11 ends that recursion only for a function of the method's own name."""
    plain_wait, plain_future, plain_query = dist.Work.wait, dist.Work.get_future, dist.Work.is_completed

    def wait(work: Work, *args: Any, **keywords: Any) -> Any:
        is_done = plain_wait(work, *args, **keywords)
        if is_done:
            after_wait(work, False)
        return is_done

    def get_future(work: Work) -> Any:
        return future_of(work, plain_future(work))

    def is_completed(work: Work) -> Any:
        is_done = plain_query(work)
        if is_done:
            after_wait(work, True)
        return is_done

    for method, plain in ((wait, plain_wait), (get_future, plain_future), (is_completed, plain_query)):
        private.hide_from_dynamo(method)
        PLAIN_METHODS[method.__name__] = plain
        put(dist.Work, method.__name__, functools.update_wrapper(method, plain, ("__doc__",), ()))


def ask(work: Work, method: str) -> Any:
    """Past `around_each_wait`."""
    return PLAIN_METHODS[method](work)


def replace(owner: Any, name: str, around: Callable[[Call], Any]) -> None:
    plain = getattr(owner, name, None)
    if plain is None:  # older versions
        return

    @functools.wraps(plain)
    def replaced(*args: Any, **keywords: Any) -> Any:
        return around(lambda: plain(*args, **keywords))

    private.hide_from_dynamo(replaced)
    put(owner, name, replaced)


def around_each_coalescing(begin: Callable[[Call], Any], end: Callable[[Call], Any]) -> None:
    """The calls between the two start only at the end, which gives the Work of them all."""
    replace(dist.ProcessGroup, "_start_coalescing", begin)
    replace(dist.ProcessGroup, "_end_coalescing", end)


def on_each_group_with_own_methods(callback: Callable[[str], None]) -> None:
    """Those of a subclass of ProcessGroup need not pass through the dispatcher. `callback` gets its name."""

    def make(call: Call) -> Any:
        group, store = call()
        if isinstance(group, dist.ProcessGroup) and type(group) is not dist.ProcessGroup:
            callback(type(group).__name__)
        return group, store

    replace(dist.distributed_c10d, "_new_process_group_helper", make)


def around_each_estimate(around: Callable[[bool, Call], Any]) -> None:
    """Between its start and its end, NCCL only simulates the calls."""
    for name, is_start in (("_start_time_estimate", True), ("_end_time_estimate", False)):
        replace(getattr(dist, "ProcessGroupNCCL", None), name, functools.partial(around, is_start))


def around_each_waiting_function(around: Callable[[Call], Any]) -> None:
    """Those of DistributedDataParallel that start collectives in C++, and wait for them there before they return."""
    replace(dist, "_broadcast_coalesced", around)
    replace(dist, "_verify_params_across_processes", around)
    replace(dist.Reducer, "_rebuild_buckets", around)
    replace(dist.Reducer, "_delay_all_reduce", around)
