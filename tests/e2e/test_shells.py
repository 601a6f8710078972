"""The manual page, and completion in real shells."""

import os
import re
import select
import shutil
import subprocess

import pytest
from conftest import missing

# What is typed before Tab, and the line after it.
COMPLETIONS = [
    ("opcheck one_h", "opcheck one_hot"),
    ("opcheck smo", "opcheck smoke"),
    ("opcheck one_hot log_softmax_b", "opcheck one_hot log_softmax_backward"),
    ("opcheck smoke --expect-g", "opcheck smoke --expect-gpus"),
    ("opcheck sum --device torch:cu", "opcheck sum --device torch:cuda"),
    ("opcheck doctor --device=rocm:a", "opcheck doctor --device=rocm:all"),
    ("opcheck -d emu suite --dtype bf", "opcheck -d emu suite --dtype bfloat16"),
    ("opcheck render --format pyt", "opcheck render --format pytorch"),
    ("opcheck render my-r", "opcheck render my-report.json"),
    ("opcheck selftest lost", "opcheck selftest lost-atomic"),
    ("opcheck render --devi", "opcheck render --devi"),
]
SHELLS = {
    "bash": (["--norc", "--noprofile"], "source ./_opcheck"),
    "zsh": (["-f"], "fpath=($PWD $fpath); autoload -U compinit; compinit -u -D"),
}


def needed(program):
    return shutil.which(program) or missing(program)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_operators_options_devices_and_files(opcheck, shell):
    options, setup = SHELLS[shell]
    opcheck.write(opcheck("completion", shell, report=False, code=0).out, "_opcheck")
    opcheck.write("{}", "my-report.json")
    ours, theirs = os.openpty()
    env = {"PATH": os.environ["PATH"], "TERM": "xterm", "HOME": str(opcheck.folder)}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(["setsid", "-c", needed(shell), *options, "-i"], env=env, cwd=opcheck.folder, **terminal)

    def enter(keys):
        os.write(ours, f"{keys}\n".encode())
        shown = b""
        while b"<done>" not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)

    try:
        enter(f'{setup}; opcheck() {{ echo opcheck "$@" >>lines; echo "<"done">"; }}; echo "<"done">"')
        for typed, _ in COMPLETIONS:
            enter(typed + "\t")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    lines = [line.rstrip("=") for line in (opcheck.folder / "lines").read_text().splitlines()]
    assert lines == [line for _, line in COMPLETIONS]


def test_another_shell_is_refused(opcheck):
    assert "bash and zsh" in opcheck("completion", "fish", report=False, code=2).err


def test_the_manual_page_formats_cleanly_and_has_every_command_and_option(opcheck):
    source = opcheck("man", report=False, code=0).out
    command = [needed("groff"), "-man", "-Tascii", "-ww", "-P-cbou"]
    page = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   opcheck (\w+)\n(.*?)(?=^ {0,3}\S)", page.stdout, re.MULTILINE | re.DOTALL))
    overview = opcheck("--help", report=False, code=0).out.split("Commands (")[1].split("\n\n")[0]
    assert list(sections) == re.findall(r"^  (\w+) ", overview, re.MULTILINE)
    for name, section in sections.items():
        options = set(re.findall(r"--[a-z-]+", opcheck(name, "--help", report=False, code=0).out))
        assert options - {"--help", "--version"} <= set(re.findall(r"--[a-z-]+", section)), name
