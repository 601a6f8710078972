"""The program's modules: their names, and which of them each thread is in."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass, field
from typing import Any, Callable, Hashable

KINDS_EACH = 4  # of one operator in one module, whose first calls there are judged


@dataclass(eq=False)
class Site:
    """What is known of one module."""

    name: str
    type_name: str
    is_aimed_at: bool = False
    largest: float = 0.0  # of its outputs so far
    has_nan: bool = False  # in its last output
    replays: int = 0
    sampled: dict[Hashable, set[int]] = field(default_factory=dict)  # the kinds of each operator
    unnamed: dict[type, Site] = field(default_factory=dict)  # for the modules that it makes as it runs
    sizes: set[Hashable] = field(default_factory=set)  # of its inputs, where it is the outermost

    def takes_first(self, operator: Hashable, kind: int) -> bool:
        sampled = self.sampled.setdefault(operator, set())
        is_first = kind not in sampled and len(sampled) < KINDS_EACH
        if is_first:
            sampled.add(kind)
        return is_first


class ModuleCall:
    __slots__ = (
        "above",
        "args",
        "autocast",
        "first_node",
        "is_aimed_at",
        "is_repeated",
        "keywords",
        "module",
        "site",
        "traced",
    )

    def __init__(self, module: Any, site: Site, args: Any, keywords: Any, above: ModuleCall | None) -> None:
        self.module, self.site, self.args, self.keywords, self.above = module, site, args, keywords, above
        self.is_aimed_at = self.is_repeated = False  # the second, if it is that of a wrapper's module
        self.traced: Any = None  # its number in a trace's pass, and its module's key
        self.first_node: int | None = None  # of autograd's, if it is the outermost that is aimed at
        self.autocast: list[tuple[str, Any]] | None = None  # noted only where it may be run again after its end

    def outwards(self) -> list[ModuleCall]:
        return [self, *(self.above.outwards() if self.above else [])]


class Running(threading.local):
    call: ModuleCall | None = None  # the innermost
    is_replay: bool = False


class Modules:
    def __init__(self, is_aimed_at: Callable[[str], bool]) -> None:
        self.is_aimed_at = is_aimed_at
        self.running = Running()
        self.sites: dict[int, Site] = {}  # by the module's id, since it may not be hashable
        self.called: dict[int, weakref.ref[Any]] = {}  # in the order of their first calls
        self.outside = Site("", "")

    def current(self) -> Site | None:
        call = self.running.call
        return None if call is None else call.site

    def last_owner(self, parameters: set[int]) -> Site | None:
        """Of the modules that have one of these parameters, the one that a backward pass comes to first."""
        modules = [(reference(), self.sites.get(key)) for key, reference in list(self.called.items())]
        owners = [site for m, site in modules if m is not None and parameters & set(map(id, m.parameters(False)))]
        return owners[-1] if owners else None

    def add(self, module: Any, site: Site) -> None:
        def forget(key: int) -> None:
            self.sites.pop(key, None)
            self.called.pop(key, None)

        self.sites[id(module)] = site
        weakref.finalize(module, forget, id(module)).atexit = False

    def meet(self, module: Any, above: ModuleCall | None) -> tuple[Site, bool]:
        """At a module's first call: its site, and whether that is new. Its name is that in the outermost module."""
        for root in [*(call.module for call in reversed(above.outwards() if above else [])), module]:
            if id(module) in self.sites:
                break
            parts = list(root.named_modules())
            if root is module and len(parts) == 1 and next(module.parameters(), None) is None:
                return self.meet_unnamed(module, above.site if above else self.outside)
            for name, part in parts if any(part is module for _, part in parts) else []:
                if id(part) not in self.sites:
                    self.add(part, Site(name or type(part).__name__, type(part).__name__))
        site = self.sites[id(module)]
        site.is_aimed_at = self.is_aimed_at(site.name)
        self.called[id(module)] = weakref.ref(module)
        return site, True

    def meet_unnamed(self, module: Any, owner: Site) -> tuple[Site, bool]:
        """One without parameters, such as a loss, may be made anew for each call."""
        name = type(module).__name__
        is_new = type(module) not in owner.unnamed
        if is_new:
            owner.unnamed[type(module)] = Site(name, name, self.is_aimed_at(name))
        site = owner.unnamed[type(module)]
        self.add(module, site)
        self.called[id(module)] = weakref.ref(module)
        return site, is_new
