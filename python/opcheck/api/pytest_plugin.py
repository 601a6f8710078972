"""`pytest --opcheck`. Without that option it only defines its options."""

from __future__ import annotations

import collections
from typing import Any, Generator

import pytest

from .watching import Watched, options_for

PROPERTY = "opcheck"  # of a test's report, which xdist carries to its controller
INCOMPLETE = 3  # as the command line's exit status
LISTED = 10


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("opcheck")
    group.addoption("--opcheck", action="store_true", help="fail a test in which a tensor operator is wrong")
    group.addoption("--opcheck-device", action="append", metavar="DEVICE", help="default: every device but the CPU")
    group.addoption("--opcheck-ignore", action="append", metavar="GLOB", help="kernels that may stay unjudged")


def pytest_configure(config: Any) -> None:
    if config.getoption("opcheck"):
        config.addinivalue_line("markers", "no_opcheck: --opcheck does not watch this test")
        options = options_for(config.getoption("opcheck_device"), False, config.getoption("opcheck_ignore"))
        config.pluginmanager.register(EachTest(options), "opcheck-each-test")
    elif config.getoption("opcheck_device") or config.getoption("opcheck_ignore"):
        raise pytest.UsageError("--opcheck-device and --opcheck-ignore need --opcheck")


class EachTest:
    def __init__(self, options: list[str]) -> None:
        self.options = options
        self.results: dict[str, Watched] = {}
        self.verdicts: collections.Counter[str] = collections.Counter()
        self.gaps: list[str] = []

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        if item.get_closest_marker("no_opcheck"):
            yield
            return
        with Watched(self.options, is_shown=False) as watched:
            yield
        self.results[item.nodeid] = watched

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        """It has the last word, so that a test that is expected to fail does not hide a wrong operator."""
        report = (yield).get_result()
        watched = self.results.pop(item.nodeid, None) if call.when == "call" else None
        if watched is None:
            return
        seen = watched.report["watch"]
        gaps = [f"{gap['op']}: {gap['reason']}" for gap in seen["not_covered"] if not gap.get("ignored")]
        is_idle = watched.verdict == "unavailable" and not gaps and not seen["calls"]
        report.user_properties.append((PROPERTY, ["idle" if is_idle else watched.verdict, *gaps]))
        if watched.verdict == "fail" and report.failed:
            report.sections.append(("opcheck", repr(watched)))
        elif watched.verdict == "fail":
            report.outcome, report.longrepr = "failed", repr(watched)
            vars(report).pop("wasxfail", None)

    def pytest_runtest_logreport(self, report: Any) -> None:
        for verdict, *gaps in (value for name, value in report.user_properties if name == PROPERTY):
            self.verdicts[verdict] += 1
            self.gaps += [f"{report.nodeid}: {gap}" for gap in gaps]

    def is_incomplete(self) -> bool:
        return bool(self.verdicts["unavailable"] or (self.verdicts["idle"] and not self.verdicts["pass"]))

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == 0 and self.is_incomplete() and not hasattr(session.config, "workerinput"):
            session.exitstatus = INCOMPLETE

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        counts, write = self.verdicts, terminalreporter.write_line
        if not counts:
            return
        terminalreporter.section("opcheck")
        write(
            f"{'FAIL' if counts['fail'] else 'INCOMPLETE' if self.is_incomplete() else 'PASS'} tests: "
            f"{counts['pass']} right, {counts['fail']} with a wrong operator, {counts['unavailable']} not wholly judged, "
            f"{counts['idle']} with no call on a watched device"
        )
        for gap in self.gaps[:LISTED]:
            write(f"not judged in {gap}")
        if self.gaps:
            write(f"{len(self.gaps)} not judged in all; --opcheck-ignore NAME accepts an operator or a kernel")
        if counts["idle"] == sum(counts.values()):
            write("Nothing was judged. The CPU is watched only with --opcheck-device cpu")
