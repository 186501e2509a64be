import gc
import os
import signal
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support import servers
from tests.support.model import ScriptedModel

pytest_plugins = ["tests.support.fixtures", "tests.support.tiers"]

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


def _shared_server(variable, make_server):
    @pytest.fixture(scope="session")
    def url(tmp_path_factory):
        with ExitStack() as stack:
            yield os.environ.get(variable) or stack.enter_context(make_server(tmp_path_factory.mktemp("server"))).url

    return url


nats_url = _shared_server("WAKEFUL_TEST_NATS_URL", servers.nats_server)
redis_url = _shared_server("WAKEFUL_TEST_REDIS_URL", servers.redis_server)
qdrant_url = _shared_server("WAKEFUL_TEST_QDRANT_URL", servers.qdrant_stand_in)
neo4j_url = _shared_server("WAKEFUL_TEST_NEO4J_URL", servers.neo4j_server)


@pytest.fixture(scope="session")
def _model_server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(_model_server):
    _model_server.reset()
    return _model_server
