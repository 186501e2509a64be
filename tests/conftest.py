import gc
import signal

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.tiers", "tests.support.fixtures"]

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would our programs
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collection imports many large libraries, which the garbage collector would otherwise walk again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
