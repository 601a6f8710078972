"""Runs code of ours when the program imports a module."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any, Callable

from ..errors import suppress

FINDERS: list[AroundImport] = []  # of `after_import`
WAITING: set[Any] = set()  # the tracers of `once_defined`


class AroundImport:
    """A finder that finds nothing itself, and has `around` run the loading of one module."""

    def __init__(self, name: str, around: Callable[[Callable[[], None]], None]) -> None:
        self.name, self.around = name, around
        self.searching = False

    def find_spec(self, name: str, *_: object) -> Any:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.origin is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_within(module: Any) -> None:
            vars(loader).pop("exec_module", None)
            self.around(lambda: execute(module))
            sys.meta_path.remove(self)

        loader.exec_module = execute_within
        return spec

    def invalidate_caches(self) -> None:
        pass


def is_frame_of(name: str, frame: Any) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals is vars(sys.modules[name])


def running_frame_of(name: str) -> Any:
    frame: Any = sys._getframe()
    while frame is not None and not is_frame_of(name, frame):
        frame = frame.f_back
    return frame


def once_script_runs(callback: Callable[[], None]) -> None:
    """A sitecustomize, or the package of `python -m`, may import PyTorch before it."""
    if running_frame_of("__main__") is not None or sys.gettrace() not in (None, no_tracing):
        return callback()

    def on_call(frame: Any, *_: Any) -> Any:
        if not is_frame_of("__main__", frame):
            return None
        WAITING.discard(on_call)
        sys.settrace(no_tracing if WAITING else None)
        with suppress(Exception):
            callback()
        return frame.f_trace

    WAITING.add(on_call)
    return sys.settrace(on_call)


def once_defined(name: str, is_done: Callable[[], bool]) -> None:
    """For a module that may still be running: `is_done` is called before each of its lines, until it says True."""
    frame = running_frame_of(name)
    if is_done() or frame is None:
        return
    outer = frame.f_trace  # a debugger's, or another of these

    def on_line(frame: Any, event: str, value: Any) -> Any:
        nonlocal outer
        outer = outer and outer(frame, event, value)
        is_over = True
        with suppress(Exception):
            is_over = is_done() or event == "return"
        if not is_over:
            return on_line
        frame.f_trace = outer
        WAITING.discard(on_line)
        if not WAITING and sys.gettrace() is no_tracing:
            sys.settrace(None)
        return outer

    WAITING.add(on_line)
    frame.f_trace = on_line
    sys.settrace(sys.gettrace() or no_tracing)


def forget_imports() -> None:
    sys.meta_path[:] = [finder for finder in sys.meta_path if not any(finder is own for own in FINDERS)]
    FINDERS.clear()


def no_tracing(*_: Any) -> None:
    """A frame's own tracer is called only while its thread has one."""


def after_import(name: str, callback: Callable[[], Any]) -> None:
    def load_and_call(load: Callable[[], None]) -> None:
        load()
        with suppress(Exception):  # the program's import must not fail for it
            callback()

    if name in sys.modules:
        load_and_call(lambda: None)
    else:
        finder = AroundImport(name, load_and_call)
        sys.meta_path.insert(0, finder)
        FINDERS.append(finder)
