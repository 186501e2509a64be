"""Sorts the tests into the quick tier and the slow one, and keeps the quick tier to what Python alone can run."""

import os

import pytest

SLOW_FIXTURES = {"launch", "nats_url", "neo4j_url", "qdrant_url", "redis_url"}

_is_quick = False  # of the test that is running


def require_slow(need):
    """Fails a quick test even on a machine that has what it asks for."""
    if _is_quick:
        pytest.fail(f"This test needs {need}, so mark it with `pytest.mark.slow`.")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    # A long module that starts last leaves the other workers idle. A raised timeout tells which are long.
    timeouts_s = {item.path: 0 for item in items}
    for item in items:
        if timeout := item.get_closest_marker("timeout"):
            timeouts_s[item.path] = max(timeouts_s[item.path], *timeout.args)
    items.sort(key=lambda item: -timeouts_s[item.path])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _is_quick
    _is_quick = not item.get_closest_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI. {report.longrepr[2]}"
    return report
