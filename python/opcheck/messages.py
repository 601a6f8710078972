"""Every message between opcheck and a Python process. `shared.MESSAGE_VERSION` is the version of them all.

Python makes each one that it sends or receives from its class here, so a field that either language adds, drops or
renames is an error at once. A field that is None is left out. Where several may come, `KIND` tells them apart.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Dict

Fields = Dict[str, Any]  # a JSON object


class Message:
    KIND: ClassVar[str] = ""

    def encoded(self) -> Fields:
        fields = {name: value.encoded() if isinstance(value, Message) else value for name, value in vars(self).items()}
        return {**({"kind": self.KIND} if self.KIND else {}), **{n: v for n, v in fields.items() if v is not None}}


@dataclass
class Failure(Message):
    """In place of any reply. errors.py has the kinds."""

    error: str
    kind: str
    module: str | None = None  # that is not installed


@dataclass
class Done(Message):
    pass


# From the bridge as it starts, and from the hook: src/routes/torch_device.cpp.


@dataclass
class Build(Message):
    version: str
    git_version: str
    python: str
    cuda: str
    hip: str
    build: str
    defaults: dict[str, str]
    flips: list[tuple[str, Any]]


@dataclass
class Hardware(Message):
    device_name: str
    device_index: int
    architecture: str
    built_for: list[str]
    has_kernels: bool


# To the bridge, each with its reply: src/routes/torch_route.cpp.


@dataclass
class Run(Message):
    """The operands' storages follow it."""

    KIND = "call"
    call: Fields  # of calls.Call
    poison: int
    output_bytes: list[int]
    compile: Fields | None = None
    user: Fields | None = None
    repeat: Fields | None = None  # the operands in their whole size, and whether the greatest values are due


@dataclass
class Phase(Message):
    """Before a reply. Each has its own time limit: "compiling", "first-use" or "running"."""

    phase: str


@dataclass
class Ran(Message):
    outputs: list[Fields]
    follow: bool  # or else they are fetched by `Read`
    changed: list[str]
    remark: str | None = None
    overrun: str | None = None
    has_second: bool | None = None


@dataclass
class Read(Message):
    """The reply is those bytes."""

    KIND = "read"
    output: int
    first: int
    size: int


@dataclass
class AskEnvironment(Message):
    """From src/session/session.cpp."""

    KIND = "environment"


@dataclass
class Environment(Message):
    text: str  # of collect_env; empty if this process has none


@dataclass
class Bind(Message):
    KIND = "bind"
    operator: str
    given: dict[str, list[str]]
    settings: Fields


@dataclass
class Bound(Message):
    overload: str
    parameters: list[Fields]
    takes_numbers: bool
    record: Record


@dataclass
class Record(Message):
    """What the C++ needs of an operator's record in rules/: src/cases/registered_args.cpp."""

    writes: list[str]
    constants: list[str]
    computation: str
    ground: str = "pytorch"  # what its values are compared with, or "cpu-kernel" or "reference"


@dataclass
class Load(Message):
    KIND = "load"
    user: Fields


@dataclass
class Loaded(Message):
    parameters: list[str]
    interpreted: bool


@dataclass
class Vet(Message):
    """From src/diagnose/ladder_validity.cpp. The reply is `Done`, or a `Failure` whose kind is the objection."""

    KIND = "vet"
    call: Fields  # of calls.Call
    integers: dict[str, list[int]]  # the values of the operands that may be indices


@dataclass
class AskValidators(Message):
    KIND = "tunable-op"


@dataclass
class Validators(Message):
    """The rows with which a file of TunableOp's results must start."""

    validators: list[Any]


# To the oracle: src/routes/estimator.cpp.


@dataclass
class Estimate(Message):
    """The values of the operands and the outputs follow it. Without a call, it asks about the last one."""

    KIND = "estimate"
    others: list[str]  # outputs that another oracle judges
    modes: list[str] = field(default_factory=list)
    call: Fields | None = None
    outputs: list[Fields] = field(default_factory=list)


class AskAcceptance(Estimate):
    KIND = "accepts"


class AskSufficient(Estimate):
    """For a watched call: any limit will do that is no wider than the estimate and has the outputs within it."""

    KIND = "sufficient"


class AskNoise(Estimate):
    KIND = "noise"


class AskLikely(Estimate):
    KIND = "likely"


@dataclass
class Expected(Message):
    expected: list[Fields]


# From the hook: src/watch/process.cpp. Each also has `bytes`, the size of what follows it.


@dataclass
class WatchOptions(Message):
    """To the hook, in a file."""

    version: int
    socket: str
    all: bool
    devices: list[str]
    memory: int
    first_step: int  # or 0
    last_step: int
    modules: list[str]
    record: str  # the path of a trace, or nothing
    against: str


@dataclass
class Hello(Message):
    KIND = "hello"
    files: str
    python: str
    variables: dict[str, str]


@dataclass
class NewDevice(Message):
    KIND = "device"
    name: str
    build: Build
    facts: Hardware


@dataclass
class NewKind(Message):
    KIND = "kind"
    number: int
    where: Fields
    op: str
    dtype: str
    shapes: str
    device: str
    is_graph: bool
    is_custom: bool


@dataclass
class Captured(Message):
    """The bytes of the operands, the outputs and the estimates follow the message that holds it."""

    case: Fields
    record: Record
    operands: list[Fields]
    outputs: list[Fields]
    amounts: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    part: bool = False
    estimates: Fields = field(default_factory=dict)  # by mode, where only the program can make them


@dataclass
class Sample(Message):
    KIND = "call"
    number: int
    where: Fields
    time: float
    call: Captured
    makes_nan: bool = False
    overflow: Fields | None = None  # the `number` and `where` of the call whose infinity has led to that NaN
    is_repeatable: bool = True  # another process can make the call


@dataclass
class Collective(Message):
    """One rank's part in a collective: src/watch/collectives.cpp."""

    KIND = "collective"
    number: int
    where: Fields
    time: float
    part: Fields


@dataclass
class UnjudgedNan(Message):
    """One whose making cannot be judged. src/results/evidence.hpp has the words for `seen_as`."""

    KIND = "nan"
    op: str
    where: Fields
    time: float
    seen_as: str


@dataclass
class Matched(Message):
    """A module has been called that this glob of --module stands for, or what this reference is for."""

    KIND = "matched"
    name: str


@dataclass
class Reference(Message):
    """One of the user's, which has to be matched."""

    KIND = "reference"
    name: str
    obstacle: str = ""  # why it cannot be, where that is known


@dataclass
class Stub(Message):
    """The start of a reference, for what is listed under this name."""

    KIND = "stub"
    op: str
    text: str


@dataclass
class Right(Message):
    """A call that the hook has judged by itself."""

    KIND = "right"
    number: int
    where: Fields


@dataclass
class Wrong(Message):
    KIND = "wrong"
    number: int
    where: Fields
    symptom: str  # src/judge/symptom.hpp
    reason: str
    is_judged: bool = False  # or it only breaks a rule that needs no reference


@dataclass
class Uncovered(Message):
    KIND = "uncovered"
    number: int
    reason: str


@dataclass
class Gap(Message):
    """Something that is not judged, and is no kind of call."""

    KIND = "gap"
    op: str
    reason: str
    calls: int = 1  # --ignore excuses none that has 0


@dataclass
class DeviceError(Message):
    KIND = "error"
    number: int
    where: Fields
    reason: str


@dataclass
class Refused(Message):
    KIND = "refused"
    reason: str


@dataclass
class End(Message):
    KIND = "end"
    compiled: int  # graphs that were not followed
    compiler_off: bool


# To and from the reader of OpInfo: src/session/opinfo.cpp.


@dataclass
class AskSamples(Message):
    names: list[str]
    dtypes: list[str]
    samples: int | None
    first: int


@dataclass
class Operators(Message):
    operators: list[str]
    unknown: list[str]


@dataclass
class OpInfoSample(Message):
    sample: str
    grad: bool
    call: Captured


@dataclass
class OperatorDone(Message):
    done: str  # an error, or nothing


# To trace/compare.py, and its reply: src/watch/traces.cpp.


@dataclass
class CompareTraces(Message):
    old: str
    new: str
    wrong: list[Fields] | None = None  # the `op`, `module` and `rank` of each wrong entry, if calls have been judged


@dataclass
class Compared(Message):
    status: int  # of `opcheck compare`
    headline: str
    lines: list[str] = field(default_factory=list)
    table: list[str] = field(default_factory=list)
    chart: list[Fields] = field(default_factory=list)
    divergence: Fields | None = None
