"""The format opcheck-trace/1: an SQLite database to which a run only adds rows. schemas/trace.sql describes it."""

from __future__ import annotations

import array
import contextlib
import fcntl
import json
import os
import sqlite3
import tempfile
import urllib.parse
import zlib
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple, Sequence

from ..messages import Fields

WIDTH = 61  # numbers of a summary; a prime, so that no column of a tensor falls into one of them
APPLICATION, VERSION = 0x6F706374, 1  # "opct": src/watch/traces.cpp
TABLES = {
    "parts": "CREATE TABLE parts (part INTEGER PRIMARY KEY, rank INTEGER, setup TEXT)",
    "chunks": "CREATE TABLE chunks (part INTEGER, step INTEGER, phase TEXT, body BLOB, summaries BLOB)",
}
PHASES = ("parameters", "forward", "backward", "optimizer", "calls")
WHOLE_STEPS, STEP_RATIO = 32, 9 / 8  # the first are all recorded, and then each so much later than the last
LARGEST_CHUNK = 1 << 28  # bytes, unpacked
PATIENCE = 60  # seconds, for another rank's write


class BadTrace(Exception):
    pass


class Observation(NamedTuple):
    module: str  # "ROOT/name": the outermost module's class, and the name within it
    call: int  # its number in the chunk, or -1
    label: str  # "in:0", "out:0", a parameter's name, or the tensor whose gradient it is
    shape: list[int]
    dtype: str
    summary: Any  # WIDTH numbers; in the file, their place


@dataclass
class Chunk:
    """The parameters at the start of a step, a call of an outermost module, a backward pass or an optimizer's step."""

    step: int
    phase: str
    observations: list[Observation] = field(default_factory=list)
    modules: dict[str, Fields] = field(default_factory=dict)  # what is new of them
    facts: Fields = field(default_factory=dict)


def is_recorded(step: int) -> bool:
    due = WHOLE_STEPS
    while due < step:
        due = int(due * STEP_RATIO) + 1
    return step <= WHOLE_STEPS or step == due


def create(path: str) -> None:
    """Only a whole, empty trace takes the place of an earlier one."""
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".opcheck-")
    os.close(descriptor)
    try:
        with contextlib.closing(sqlite3.connect(temporary)) as database:
            marks = [f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {VERSION}"]
            database.executescript(";".join([*marks, *TABLES.values()]))
        with contextlib.suppress(FileNotFoundError):  # that of a killed run would be played into the new file
            os.remove(path + "-journal")
        os.replace(temporary, path)
    except BaseException:
        os.remove(temporary)
        raise


class Writer:
    """One process's part. `mark` is a file that the processes of the run share, and that the first of them fills."""

    def __init__(self, path: str, mark: str, rank: int, setup: Fields) -> None:
        with open(mark, "a+") as shared:
            fcntl.flock(shared, fcntl.LOCK_EX)
            if not os.path.getsize(mark):
                create(path)
                shared.write("begun")
        self.database = sqlite3.connect(path, timeout=PATIENCE, check_same_thread=False)
        self.database.execute("PRAGMA synchronous = OFF")
        with self.database:
            row = self.database.execute("INSERT INTO parts VALUES (NULL, ?, ?)", (rank, json.dumps(setup)))
        self.part = row.lastrowid

    def add(self, chunk: Chunk, summaries: bytes) -> None:
        """The observations have the places of their summaries."""
        body = {"observations": chunk.observations, "modules": chunk.modules, "facts": chunk.facts}
        row = (
            self.part,
            chunk.step,
            chunk.phase,
            zlib.compress(json.dumps(body).encode(), 1),
            zlib.compress(summaries, 0),
        )
        with self.database:
            self.database.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)


def with_values(chunk: Chunk, summaries: bytes) -> Chunk:
    numbers = array.array("f", summaries)

    def values_at(place: int) -> Sequence[float]:
        if not 0 <= place < len(numbers) // WIDTH:
            raise ValueError("a summary is missing")
        return tuple(numbers[place * WIDTH : (place + 1) * WIDTH])

    observations = [each._replace(summary=values_at(each.summary)) for each in chunk.observations]
    return Chunk(chunk.step, chunk.phase, observations, chunk.modules, chunk.facts)


def unpacked(data: bytes) -> bytes:
    stream = zlib.decompressobj()
    whole = stream.decompress(data, LARGEST_CHUNK)
    if not stream.eof:
        raise ValueError("a chunk is cut short, or too large")
    return whole


class Reader:
    def __init__(self, path: str) -> None:
        self.path = path
        with self.reading():
            # A run that was killed in a write leaves a journal, which only a writer can roll back.
            mode = "rw" if os.path.exists(path + "-journal") else "ro"
            address = f"file:{urllib.parse.quote(os.fsencode(os.path.abspath(path)))}?mode={mode}"
            self.database = sqlite3.connect(address, uri=True, timeout=PATIENCE, check_same_thread=False)
            ((application,), (version,)) = (
                self.rows(f"PRAGMA {name}")[0] for name in ("application_id", "user_version")
            )
            if application != APPLICATION:
                raise BadTrace(f"{path} is no trace of opcheck's")
            if version != VERSION:
                raise BadTrace(f"{path} is opcheck-trace/{version}, which needs a later opcheck")
            if dict(self.rows("SELECT name, sql FROM sqlite_master")) != TABLES:  # a view or a trigger would be code
                raise ValueError("it has other tables")
            self.parts = {
                part: (int(rank), dict(json.loads(text))) for part, rank, text in self.rows("SELECT * FROM parts")
            }
            self.index: dict[int, dict[int, list[int]]] = {part: {} for part in self.parts}  # rows, by part and step
            self.has_modules = False
            for row, part, step, phase in self.rows("SELECT rowid, part, step, phase FROM chunks ORDER BY rowid"):
                self.index[part].setdefault(int(step), []).append(row)
                self.has_modules = self.has_modules or phase == "forward"

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, TypeError, LookupError, RecursionError) as error:
            raise BadTrace(f"{self.path} is damaged, or is no trace ({error})") from None

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.database.execute(query, values).fetchall()

    def parts_by_rank(self) -> dict[tuple[int, int], int]:
        """A command may run several programs, one after another."""
        found: dict[tuple[int, int], int] = {}
        for part, (rank, _) in sorted(self.parts.items()):
            found[rank, sum(other == rank for other, _ in found)] = part
        return found

    def chunks(self, part: int, step: int) -> list[Chunk]:
        with self.reading():
            return [self.chunk(step, row) for row in self.index[part].get(step, [])]

    def chunk(self, step: int, row: int) -> Chunk:
        ((phase, body, summaries),) = self.rows("SELECT phase, body, summaries FROM chunks WHERE rowid = ?", row)
        fields = json.loads(unpacked(body))
        observations = [
            Observation(str(module), int(call), str(label), list(map(int, shape)), str(dtype), int(place))
            for module, call, label, shape, dtype, place in fields["observations"]
        ]
        chunk = Chunk(step, PHASES[PHASES.index(phase)], observations, dict(fields["modules"]), dict(fields["facts"]))
        return with_values(chunk, unpacked(summaries))
