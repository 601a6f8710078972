"""What scripts rely on stays: tests/formats/released.json.xz has the names of the last release.

After a release, `python3 tests/e2e/test_released.py PROGRAM` writes that file anew.
"""

import json
import lzma
import re
import subprocess
import sys

from conftest import OPCHECK, ROOT

RELEASED = ROOT / "tests/formats/released.json.xz"


def keys_of(schema, path=""):
    for name, inner in {**schema.get("properties", {}), **schema.get("definitions", {})}.items():
        yield f"{path}/{name}"
        yield from keys_of(inner, f"{path}/{name}")
    if "items" in schema:
        yield from keys_of(schema["items"], path)


def names_of(program, root=ROOT):
    def output(*words):
        return subprocess.run([program, *words], capture_output=True, text=True, check=True).stdout

    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", output("--help").split("Commands (")[1], re.MULTILINE)
    named = output("list", "*", "--case", "*", "--large", "--device", "torch:cpu")  # with those that no tier runs
    listed = re.findall(r"^    (\S+)  \[", named, re.MULTILINE)
    return {
        "cases": sorted(listed),
        "flags": sorted(
            f"{command} {flag}"
            for command in ["one_hot", *commands]
            for flag in re.findall(r"(?:^  |,)(--?[a-z][a-z-]*)", output(command, "--help"), re.MULTILINE)
        ),
        "keys": sorted(keys_of(json.loads((root / "schemas/report.schema.json").read_text()))),
        "findings": sorted(set(re.findall(r"^\| `([a-z-]+)`", (root / "docs/findings.md").read_text(), re.MULTILINE))),
    }


def test_released_names_are_all_still_there():
    now = names_of(OPCHECK)
    for kind, released in json.loads(lzma.decompress(RELEASED.read_bytes())).items():
        assert len(released) > 40
        assert sorted(set(released) - set(now[kind])) == [], kind


if __name__ == "__main__":
    RELEASED.write_bytes(lzma.compress(json.dumps(names_of(sys.argv[1])).encode()))
