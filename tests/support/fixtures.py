"""The fixtures that give a test a scripted model, a server or a running Wakeful."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.support import servers
from tests.support.model import ScriptedModel
from tests.support.wakeful import Wakeful, unique

WAYS = ["embedded", "split"]


def pytest_collection_modifyitems(items):
    """A module may name its `WAYS`, where the bus plays no part in what it tests."""

    def is_wanted(item):
        way = item.callspec.params.get("_shared") if hasattr(item, "callspec") else None
        return way is None or way in getattr(item.module, "WAYS", WAYS)

    items[:] = filter(is_wanted, items)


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


def _launch(stack, folder, model, way, settings):
    """Split is four processes, on a NATS and a Redis of their own."""
    own = {}
    if way == "split":
        own = {"nats": servers.nats_server(folder), "redis": servers.redis_server(folder)}
        settings |= {f"WAKEFUL_{name.upper()}_URL": stack.enter_context(server).url for name, server in own.items()}
    wakeful = stack.enter_context(closing(Wakeful(folder, model, **settings)))
    wakeful.servers = own
    stack.callback(lambda: print(wakeful.log))
    return wakeful.start()


@pytest.fixture
def launch(tmp_path, model):
    """Starts a Wakeful that the test may break."""
    with ExitStack() as stack:
        yield lambda way="embedded", **settings: _launch(stack, tmp_path, model, way, settings)


@pytest.fixture(scope="module", params=["embedded", pytest.param("split", marks=pytest.mark.slow)])
def _shared(request, tmp_path_factory, _model_server):
    if request.param == "embedded":
        yield request.getfixturevalue("_shared_embedded")
        return
    stores = {f"WAKEFUL_{name.upper()}_URL": request.getfixturevalue(f"{name}_url") for name in ("qdrant", "neo4j")}
    settings = getattr(request.module, "SETTINGS", {}) | stores
    with ExitStack() as stack:
        yield _launch(stack, tmp_path_factory.mktemp("wakeful"), _model_server, "split", settings)


@pytest.fixture
def wakeful(_shared, model):
    """Shared by a module's tests, each of which runs both ways."""
    yield _shared
    _tidy(_shared)


@pytest.fixture(scope="module")
def _shared_embedded(request, tmp_path_factory, _model_server):
    settings = dict(getattr(request.module, "SETTINGS", {}))
    with ExitStack() as stack:
        yield _launch(stack, tmp_path_factory.mktemp("wakeful"), _model_server, "embedded", settings)


@pytest.fixture
def embedded(_shared_embedded, model):
    """The same, one way only: for what lies between the kernel and its plugins, where the bus plays no part."""
    yield _shared_embedded
    _tidy(_shared_embedded)


@pytest.fixture
def user():
    """Someone with an empty memory."""
    return unique("person")


def _tidy(wakeful):
    """No test may leave a bug in the log."""
    wakeful.stop(all=True)
    wakeful.remove_plugins()
    for sign in ("hit a bug", "Exception in", "never retrieved"):
        assert sign not in wakeful.log
