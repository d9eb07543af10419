"""Runs one file of numpy's or pandas' own tests, and tells the host about each. The built package is at `/suite`."""

import sys
from importlib.machinery import PathFinder

import pytest
import wexec


class Tests:
    """Finds the tests, which the engine leaves out of its packages."""

    def find_spec(self, name, path=None, target=None):
        package, _, own = name.rpartition(".")
        if own in ("conftest", "tests"):
            return PathFinder.find_spec(name, [f"/suite/{package.replace('.', '/')}"])


class Reporter:
    def pytest_collectreport(self, report):
        if not report.passed:
            wexec.report(report.nodeid, report.outcome, report.longreprtext[-2000:])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        # An earlier job may have ended at one of them.
        del items[: int(sys.argv[2])]

    def pytest_runtest_logstart(self, nodeid):
        wexec.report(nodeid, "started", "")

    def pytest_runtest_logreport(self, report):
        # The packages expect some failures of a 32-bit build, which this one does not have.
        has_failed = report.failed and not report.longreprtext.startswith("[XPASS(strict)]")
        if has_failed or report.skipped:
            wexec.report(report.nodeid, report.outcome, report.longreprtext[-2000:])


sys.meta_path.append(Tests())
options = "-p no:cacheprovider -p no:faulthandler -p no:logging --assert=plain --tb=short -qq --rootdir=/suite".split()
pytest.main([*options, "-m", "not slow", *sys.argv[3:], sys.argv[1]], [Reporter()])
