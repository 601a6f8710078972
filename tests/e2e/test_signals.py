"""Under `watch`, a program gets the signals that it would get alone, and decides itself what they mean."""

import contextlib
import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from conftest import ROOT, load_report, planted, python

WATCH = ["watch", "-d", "torch:cpu", "--investigate", 0, "--json", "r.json"]
LAST = signal.SIGRTMAX

# Names each signal that it gets, until the last one.
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@pytest.fixture
def start(opcheck):
    """Starts a job in a process group of its own, and waits for its first line."""
    jobs = []

    def job(*command, before=(), options=(), **more):
        words = [*before, opcheck.program, *WATCH, *options, "--", *command]
        more = {"start_new_session": True, "preexec_fn": default_signals, **more}
        process = subprocess.Popen(
            list(map(str, words)), env=opcheck.env, cwd=opcheck.folder, stdout=subprocess.PIPE, text=True, **more
        )
        jobs.append(process)
        assert process.stdout.readline() == "ready\n"
        while "signal-witness" not in [name_of(each) for each in family(process.pid)]:
            time.sleep(0.01)
        return process

    yield job
    for process in jobs:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def default_signals():
    """A shell's background job, as a test run may be, starts with some ignored."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)


def status_of(pid):
    with contextlib.suppress(OSError):
        return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {}


def name_of(pid):
    return status_of(pid).get("Name")


def family(pid):
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(each for child in children for each in family(int(child)))]
    return []


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def report_of(opcheck):
    return load_report(opcheck.folder / "r.json")


def heard(process):
    """The rest of the listener's lines."""
    process.send_signal(LAST)
    return sorted(map(int, process.stdout.read().split()))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("wrapper", [[], ["setsid"]], ids=["same-group", "own-group"])
def test_each_signal_reaches_the_program_once(opcheck, start, send, wrapper):
    names = ["HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "PIPE", "ALRM", "TERM", "CONT", "XCPU", "XFSZ", "WINCH"]
    numbers = [*(getattr(signal, f"SIG{name}") for name in names), *[signal.SIGRTMIN + 1] * 3]
    process = start(*wrapper, sys.executable, "-c", LISTENER)
    for number in numbers:
        send(process.pid, number)
    assert heard(process) == sorted(numbers)
    assert (process.wait(), report_of(opcheck)["verdict"]) == (128 + signal.SIGHUP, "interrupted")


def test_no_number_of_signals_from_a_process_ends_the_program(opcheck, start):
    process = start(sys.executable, "-c", LISTENER)
    for number in [signal.SIGTERM, signal.SIGINT] * 3:
        process.send_signal(number)
        assert int(process.stdout.readline()) == number
    assert heard(process) == []
    process.wait()
    assert report_of(opcheck)["watch"]["command"] == "exited with status 0"


def test_the_two_signals_of_timeout_are_one(opcheck, start):
    process = start(sys.executable, "-c", LISTENER, before=["timeout", 600])
    process.send_signal(signal.SIGALRM)  # its time is up
    assert sorted(int(process.stdout.readline()) for _ in range(2)) == [signal.SIGTERM, signal.SIGCONT]
    os.kill(family(process.pid)[1], LAST)
    assert (process.stdout.read(), process.wait()) == ("", 124)
    assert report_of(opcheck)["watch"]["command"] == "exited with status 0"


def test_a_signal_that_ends_the_program_is_an_interruption_and_no_failure(opcheck, start):
    process = start("sh", "-c", "echo ready; exec sleep 600")
    process.send_signal(signal.SIGUSR1)
    assert (process.wait(), report_of(opcheck)["verdict"]) == (128 + signal.SIGUSR1, "interrupted")


@pytest.mark.parametrize("ignored", [[], ["HUP", "INT", "QUIT", "TERM", "PIPE", "USR1"]])
def test_the_program_inherits_what_is_ignored_and_blocked(opcheck, ignored):
    def prepare():
        default_signals()
        for name in ignored:
            signal.signal(getattr(signal, f"SIG{name}"), signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2] if ignored else [])

    command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    alone = subprocess.run(command, preexec_fn=prepare, capture_output=True, text=True, check=True).stdout
    assert opcheck(*WATCH, "--", *command, preexec_fn=prepare, code=3).out == alone


def test_a_stop_and_a_continuation_reach_both(start):
    process = start("sh", "-c", "echo ready; exec sleep 600", start_new_session=False, preexec_fn=os.setpgrp)
    wait_until(lambda: "sleep" in map(name_of, family(process.pid)))
    both = [pid for pid in family(process.pid) if pid == process.pid or name_of(pid) == "sleep"]
    for number, is_stopped in [(signal.SIGTSTP, True), (signal.SIGCONT, False)]:
        process.send_signal(number)
        wait_until(lambda wanted=is_stopped: all(status_of(pid)["State"].startswith("T") == wanted for pid in both))


SLOW_CHECKPOINT = """
import os, signal, time, torch
main = os.getpid()
library = torch.library.Library("demo", "DEF")
library.define("save(Tensor x) -> Tensor")
library.impl("save", lambda x: time.sleep(6 * (os.getpid() == main)) or x.clone(), "CPU")
told = []
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda number, _: told.append(number))
torch.ones(3).lgamma()
print("ready", flush=True)
while len(told) < 2:
    time.sleep(0.01)
torch.ops.demo.save(torch.ones(3).digamma())
print("saved", told)
"""


def test_signals_to_every_process_of_a_job_cut_no_long_call_and_lose_no_judge(opcheck, start):
    process = start(python(), "-c", SLOW_CHECKPOINT)
    wait_until(lambda: sum("python" in (name_of(pid) or "") for pid in family(process.pid)) > 1)
    job = family(process.pid)
    helpers = [pid for pid in job[1:] if os.getpgid(pid) != process.pid and "python" in name_of(pid)]
    for number in (signal.SIGUSR1, signal.SIGTERM):
        for pid in job:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        time.sleep(0.5)
    assert helpers and all(status_of(pid).get("State", "Z")[0] != "Z" for pid in helpers)
    assert (process.stdout.read(), process.wait()) == ("saved [10, 15]\n", 128 + signal.SIGTERM)
    statuses = {entry["op"]: entry["status"] for entry in report_of(opcheck)["cases"]}
    assert [statuses[op] for op in ("aten::lgamma", "aten::digamma")] == ["pass"] * 2
    assert report_of(opcheck)["watch"]["not_covered"] == []


def at_a_terminal(start, *command, **more):
    keys, terminal = pty.openpty()

    def take_terminal():
        default_signals()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    return start(*command, stdin=terminal, preexec_fn=take_terminal, **more), lambda: os.write(keys, b"\x03")


def test_only_the_second_ctrl_c_ends_the_program(opcheck, start):
    process, press = at_a_terminal(start, sys.executable, "-c", LISTENER)
    process.send_signal(signal.SIGTERM)
    assert int(process.stdout.readline()) == signal.SIGTERM
    press()
    assert int(process.stdout.readline()) == signal.SIGINT
    process.send_signal(signal.SIGUSR1)
    assert int(process.stdout.readline()) == signal.SIGUSR1
    press()
    process.stdout.read()
    assert process.wait() == 128 + signal.SIGTERM
    assert report_of(opcheck)["watch"]["command"] == "was killed by SIGKILL"


def test_the_second_ctrl_c_names_a_call_that_hangs(opcheck, start):
    opcheck.env.update({name: str(value) for name, value in planted(kernels=["hang"]).items()})
    text = "import signal, torch\nsignal.signal(2, signal.SIG_IGN)\nx = torch.ones(3)\nprint('ready', flush=True)\nx.tanh()"
    process, press = at_a_terminal(start, python(), "-c", text)
    press()
    time.sleep(8)
    assert process.poll() is None
    press()
    assert process.wait() == 128 + signal.SIGINT
    assert [(e["op"], e["status"]) for e in report_of(opcheck)["cases"] if e["status"] != "pass"] == [
        ("aten::tanh", "timeout")
    ]


def test_what_a_handler_raises_reaches_the_program_and_the_watching_goes_on(opcheck, stand_in):
    program = [python(), ROOT / "tests/e2e/programs/raising_handlers.py"]
    run = opcheck("watch", "--investigate", 0, "--", *program, env={"STAND_IN_WRONG": "mm:0.05"}, code=1)
    assert (run.out, {entry["op"] for entry in run.wrong}) == ("lost: 0\n", {"aten::mm"})
    assert "acme" not in run.path.read_text()


def test_no_handler_can_meet_the_generator_while_a_mask_is_drawn_again(opcheck, stand_in):
    """A handler runs only between Python's instructions, and a real kernel has none."""
    text = """import sys, torch
x = torch.randn(1, 2, 32, 8, device="cuda").half()
offsets, generator = [], torch.cuda.default_generators[0]
def trace(frame, *_):
    if frame.f_code.co_name == "further_outputs":
        offsets.append(generator.get_offset())
        return trace
sys.settrace(trace)
torch.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5)
print(len(offsets) > 20, set(offsets) == {generator.get_offset()})
"""
    assert opcheck("watch", "--", python(), opcheck.write(text, "p.py"), code=0).out == "True True\n"
