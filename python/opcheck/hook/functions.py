"""Reaches what PyTorch's dispatcher does not show the hook: the Python functions that have a reference, and the custom
operators that have one kernel for all of PyTorch's layers."""

from __future__ import annotations

import ast
import collections
import functools
import inspect
import sys
import threading
from typing import Any, Callable

import torch

from .. import messages, private, references
from ..errors import suppress
from ..patches.custom import around_composite_operators, around_function, around_kept_kernels
from ..private.custom import is_written_in_python
from ..references import REFERENCES, is_built_in
from ..rules.record import Arguments
from ..rules.referenced import reference_named
from ..shared import CALLS
from ..tensors import tensors_in
from .capture import is_plain
from .custom_calls import Customs
from .examiner import Examiner
from .homes import home_of_module, name_of_script
from .imports import after_import, once_defined, once_script_runs
from .kinds import EXACT_KINDS, Operator, key_of
from .pause import Cause
from .referenced import Subject, fits_a_case
from .within import apart, unseen


class Function(Operator):
    """It stands among the operators. Its calls have all their arguments by position, as `names` has them."""

    def __init__(self, name: str, names: tuple[str, ...]) -> None:
        super().__init__(None)
        self.name, self.names, self.computes, self.is_custom = name, names, True, True
        self.is_foreign = True

    def arguments(self, args: Any, keywords: Any) -> Arguments:
        return dict(zip(self.names, args))

    def key_of(self, args: Any, keywords: Any) -> Any:
        def key(name: str, value: Any) -> Any:
            return key_of(value) if fits_a_case(name, value) else (type(value), *map(key_of, tensors_in(value)))

        return (self, *map(key, self.names, args))


def by_name(signature: inspect.Signature | None, args: Any, keywords: Any) -> Arguments:
    """With the defaults. If one can only go by position, all that come before it do, as arg0, arg1 and so on."""
    if signature is not None:
        bound = signature.bind(*args, **keywords)
        bound.apply_defaults()
        args, keywords = bound.args, bound.kwargs
        names = [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        if len(names) == len(args):
            return {**dict(zip(names, args)), **keywords}
    return {**{f"arg{i}": value for i, value in enumerate(args)}, **keywords}


def call_by_name(function: Callable[..., Any], arguments: Arguments) -> Any:
    count = next((i for i, name in enumerate(arguments) if name != f"arg{i}"), len(arguments))
    return function(*list(arguments.values())[:count], **dict(list(arguments.items())[count:]))


def literal_names(path: str) -> list[str] | None:
    """Of a file's references. None unless each is written out."""
    with open(path, "rb") as file:
        calls = [node for node in ast.walk(ast.parse(file.read())) if isinstance(node, ast.Call)]
    given = [call.args[:1] for call in calls if getattr(call.func, "attr", getattr(call.func, "id", "")) == "reference"]
    names = [args[0].value for args in given if args and isinstance(args[0], ast.Constant)]
    return list(map(references.plain_name, names)) if names and len(names) == len(given) else None


class Functions:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner, self.customs = examiner, Customs(examiner, self.load)
        self.known: dict[tuple[str, tuple[str, ...]], Function] = {}
        self.declared: set[str] = set()  # the user's
        self.sought: set[str] = set()
        self.followed: set[tuple[int, str]] = set()  # a module's id, and a name
        self.is_loaded = not references.files()

    def start(self) -> None:
        """A file of references may import the program's modules, which may be the ones that are importing PyTorch. So it
        runs only at the first call that may need it."""
        around_composite_operators(self.is_wanted, self.call_composite)
        around_kept_kernels(self.note_kept_kernel)
        names: list[str] | None = None
        with suppress(OSError, SyntaxError, ValueError):  # loading tells of it
            each = list(map(literal_names, references.files()))
            names = None if None in each else [name for own in each for name in own or ()]
        self.declare(names or [])
        self.seek([*REFERENCES, *(names or [])])
        if names is None:
            self.load()

    def note_kept_kernel(self, name: str) -> None:
        if not self.examiner.within.is_covered:
            self.examiner.tell(messages.Gap(name, "a kernel of it that was replaced is called through get_kernel"))

    def declare(self, names: list[str]) -> None:
        for name in set(names) - self.declared:
            self.declared.add(name)
            self.examiner.tell(messages.Reference(name))

    def load(self) -> None:
        if self.is_loaded:
            return
        self.is_loaded = True
        with self.examiner.within.changed(is_covered=True), unseen(torch.device("cpu")), torch.enable_grad():
            failure = references.load_files()
        if failure:
            self.examiner.tell(messages.Gap("--references", failure, 0))
        self.declare(references.users_names())
        self.seek(references.users_names())

    def finish(self) -> None:
        """A file that cannot be loaded is the better explanation of references that were not used."""
        if self.examiner.counters[CALLS]:
            self.load()

    def seek(self, names: list[str]) -> None:
        by_module = collections.defaultdict(list)
        for name in dict.fromkeys(names):
            if "::" not in name and name not in self.sought:
                self.sought.add(name)
                by_module[name.split(":")[0]].append(name)
        for module, own in by_module.items():
            follow = functools.partial(self.follow_all, module, own)
            if module != "__main__":
                once_defined(module, follow) if module in sys.modules else after_import(module, follow)
        known = self.declared.union(references.users_names())
        users = {module: own for module, own in by_module.items() if known.intersection(own)}
        if users and threading.current_thread() is threading.main_thread():
            once_script_runs(functools.partial(self.seek_in_script, users))

    def seek_in_script(self, by_module: dict[str, list[str]]) -> None:
        names = [name for module in {"__main__", name_of_script()} for name in by_module.get(module, ())]
        once_defined("__main__", functools.partial(self.follow_all, "__main__", names))

    def follow_all(self, loaded: str, names: list[str]) -> bool:
        return False not in [self.follow(loaded, name) for name in names]

    def follow(self, loaded: str, name: str) -> bool:
        """False while the module does not have it."""
        module, (*owners, last) = sys.modules[loaded], name.split(":")[1].split(".")
        if (id(module), name) in self.followed:
            return True
        owner: Any = module
        for part in owners:
            owner = inspect.getattr_static(owner, part, None)
        if inspect.getattr_static(owner, last, None) is None:
            return False
        self.followed.add((id(module), name))
        function = inspect.getattr_static(owner, last)
        function = function.__func__ if isinstance(function, (classmethod, staticmethod)) else function
        if inspect.isroutine(function) or isinstance(function, functools.partial):
            around_function(owner, last, function, self.caller_of(name, loaded, function))
        elif not is_built_in(REFERENCES.get(name)):
            is_kernel = type(function).__module__.startswith("triton.")
            advice = (
                "name the Python function that launches it" if is_kernel else "name an operator as library::operator"
            )
            self.examiner.tell(
                messages.Reference(name, f"it is a {type(function).__name__}, and no function; {advice}")
            )
        return True

    def caller_of(self, name: str, loaded: str, function: Any) -> Callable[[Any, Any], Any]:
        signature = None
        with suppress(TypeError, ValueError):  # it is written in C
            signature = inspect.signature(function)

        def call(args: Any, keywords: Any) -> Any:
            def run(_: bool) -> Any:
                return function(*args, **keywords)

            known, arguments = None, {}
            with suppress(TypeError):  # the function raises it too
                arguments = by_name(signature, args, keywords)
                known = self.known.get((name, tuple(arguments)))
                known = known or self.describe(name, loaded, function, signature, tuple(arguments))
            return (
                function(*args, **keywords) if known is None else self.call(known, tuple(arguments.values()), {}, run)
            )

        return call

    def describe(
        self, name: str, loaded: str, function: Any, signature: Any, names: tuple[str, ...]
    ) -> Function | None:
        self.load()
        record = reference_named(name)
        if record is None:
            return None
        if record.is_users:
            self.examiner.tell(messages.Matched(name))
        known = self.known[name, names] = Function(name, names)
        if not record.fits(list(signature.parameters) if signature else []):
            self.customs.misfits.add(known)
            return known
        home = home_of_module(loaded)
        home = home._replace(can_be_imported=home.can_be_imported and not name.startswith("__main__:"))
        known.writes = list(names if record.is_users else record.writes)
        known.take(Subject(name, record, list(record.writes), home, functools.partial(call_by_name, function)))
        return known

    def is_wanted(self, operator: private.Operator) -> bool:
        """Of one that is written in Python, the hook sees the inner calls as it does any function's."""
        name = private.schema_of(operator).name
        has_reference = any(key.split(".")[0] == name for key in [*REFERENCES, *self.declared])
        return has_reference or not is_written_in_python(operator, None)

    def call_composite(self, operator: private.Operator, args: Any, keywords: Any, make: Callable[[], Any]) -> Any:
        kinds = self.examiner.kinds
        known = kinds.operators.get(operator) or kinds.add_operator(operator)
        return self.call(known, args, keywords, lambda _: make()) if known.is_custom else make()

    def call(self, known: Operator, args: Any, keywords: Any, run: Callable[[bool], Any]) -> Any:
        examiner, within = self.examiner, self.examiner.within
        with private.without_torch_functions():
            is_real = all(map(is_plain, tensors_in((args, keywords))))
        if not is_real or private.is_transforming() or private.is_outside_the_program():
            return run(False)  # it is being traced, or what it calls is listed
        if examiner.pause.cause is not None and known in self.customs.met and not self.is_new(known, args, keywords):
            return self.unseen_call(known, args, keywords, run)
        examiner.pause.wake_if_free()
        with examiner.pause.held():
            observers = within.observers
            for observer in observers:
                with apart():
                    observer.before(known, args, keywords)
            result = self.customs.call(known, args, keywords, run)
            for observer in observers:
                with apart():
                    observer.after(known, args, keywords, result)
        return result

    def is_new(self, known: Operator, args: Any, keywords: Any) -> bool:
        """A size that no call has had ends a pause for repetition."""
        examiner = self.examiner
        if examiner.pause.cause is not Cause.REPETITION or examiner.within.is_covered:
            return False
        with private.without_torch_functions():
            key = known.key_of(args, keywords)
        return key not in examiner.kinds.known and examiner.kinds.counts[known] < EXACT_KINDS

    def unseen_call(self, known: Operator, args: Any, keywords: Any, run: Callable[[bool], Any]) -> Any:
        """During a pause."""
        first_node = private.next_node_number()
        with self.examiner.within.changed(is_covered=known.subject is not None):
            result = run(False)
        self.customs.gradients.mark(known, [tensor.grad_fn for tensor in tensors_in(result)], first_node)
        self.customs.note(known, args, keywords, result)
        return result
