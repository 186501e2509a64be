"""Kills the `wakeful` command at one of its writes. It forks from a process that has done its imports."""

import multiprocessing
import os
import signal
import sys
from functools import wraps
from itertools import count
from pathlib import Path

from wakeful_cli.main import app
from wakeful_common.store import server as redis_store
from wakeful_common.store.embedded import _SqliteStore
from wakeful_memory.blobs.server import _NatsBlobs
from wakeful_memory.graph.embedded import _SqliteGraph
from wakeful_memory.graph.server import _Neo4jGraph
from wakeful_memory.vectors.server import _QdrantStore
from wakeful_memory.vectors.shard import Shard

_FILE_EVENTS = {"os.chmod", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.utime"}
_EMBEDDED = {_SqliteStore: ["commit"], _SqliteGraph: ["add"], Shard: ["write", "reshape"]}
_SERVERS = {
    redis_store._RedisStore: ["commit"],
    _QdrantStore: ["upsert", "delete"],
    _Neo4jGraph: ["add", "erase"],
    _NatsBlobs: ["put", "delete"],
}
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        __name__,
        "wakeful_cli.backup",
        "wakeful_backup.restoring",
        "wakeful_memory.vectors.embedded",
        "wakeful_cli.server.run",
    ]
)


def is_killed_at(write, environment, *arguments, on_servers=False):
    """False if the command ended well before that write. `on_servers` counts only theirs, and the turning points."""
    child = _processes.Process(target=_run, args=(write, environment, [*map(str, arguments)], on_servers))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return bool(child.exitcode)


def _run(write, environment, arguments, on_servers):
    os.environ.clear()
    os.environ.update(environment)
    os.fsync = lambda _: None  # a kill loses nothing that was written
    redis_store._LEASE_MS = 100  # or the next command would wait for this one's to run out
    writes = count()

    def step():
        if next(writes) == write:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(method):
        @wraps(method)
        def call(*arguments, **options):
            step()
            return method(*arguments, **options)

        return call

    def audit(event, details):
        if event in _FILE_EVENTS or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            path = Path(str(details[0]))  # a relative one is deep in a draft that is being deleted
            is_idle = {"os.mkdir": True, "os.remove": False}.get(event) == os.path.lexists(path)
            if (
                path.is_absolute()
                and not is_idle
                and (not on_servers or path.name in ("plan", "committed", "way-back", "token"))
            ):
                step()

    for kind, names in (_SERVERS if on_servers else _EMBEDDED).items():
        for name in names:
            setattr(kind, name, counted(getattr(kind, name)))
    sys.addaudithook(audit)
    app(arguments)
