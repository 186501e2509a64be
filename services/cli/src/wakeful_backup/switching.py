"""How a restore ends in the old state or the new one, wherever it is cut off.

The new state is built in a draft's `new`, and the old state is then moved to its `old`. Renaming the plan is the commit
point: until then `settle` puts `old` back, and from then on it puts `new` in place. Each folder whose content is
replaced has a draft of its own inside it, since it may be a mount. For the servers' part, see `way_back`.
"""

import fcntl
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from wakeful_backup.scratch import clear_scratch, locked, open_up, remove
from wakeful_common.disk import sync, writing_privately
from wakeful_common.errors import WakefulError
from wakeful_common.settings import Settings, address_of

_log = logging.getLogger(__name__)

DRAFT = ".wakeful-restore"
_PLAN, _COMMITTED, _WAY_BACK, _ON_SERVERS = "plan", "committed", "way-back", "on-servers"
_NEVER_MOVED = (DRAFT, "lost+found")
_WATCH_EVERY_S = 5


class Place(Struct, frozen=True):
    folder: str  # from the data folder
    names: list[str] | None = None  # what is replaced in it, or None for everything

    def move(self, source: Path, target: Path) -> None:
        if source.is_dir():
            for path in list(source.iterdir()):
                if path.name not in _NEVER_MOVED if self.names is None else path.name in self.names:
                    open_up(path)
                    path.replace(target / path.name)
            sync(target, source)


class Plan(Struct, frozen=True):
    places: list[Place]
    servers: list[str]
    mark: bytes  # tells this restore's mark in Redis from another's


class OtherServersError(WakefulError):
    """The restore was onto back ends that this process does not have."""


class Draft:
    """The files of one restore, from its plan until it is settled."""

    def __init__(self, home: Path, plan: Plan) -> None:
        self.plan, self._home, self._folder = plan, home, home / DRAFT
        self.new_home, self.way_back = self._folder / "new", self._folder / _WAY_BACK

    @classmethod
    def of(cls, settings: Settings, places: list[Place]) -> "Draft":
        return cls(settings.home, Plan(places, servers_of(settings), os.urandom(8)))

    def begin(self) -> None:
        for _, folder in self._folders():
            remove(folder)  # a plugin can make one in the workspace
        self._folder.mkdir(0o700)
        with writing_privately(self._folder / _PLAN) as file:
            file.write(msgspec.json.encode(self.plan))
        sync(self._home)
        for _, folder in self._folders():
            (folder / "new").mkdir(parents=True)
            (folder / "old").mkdir()
        for place, folder in self._folders():
            if place.names is None:  # so that the new state can be written as one data folder
                (self.new_home / place.folder).symlink_to(folder / "new")

    def begin_on_servers(self) -> None:
        """Until now, settling needs no server to be up."""
        (self._folder / _ON_SERVERS).touch()
        sync(self._folder)

    def commit(self) -> None:
        for _, folder in self._folders():
            for parent, _folders, files in os.walk(folder / "new"):
                sync(*(path for name in files if not (path := Path(parent, name)).is_symlink()), Path(parent))
            sync(folder, folder.parent)
        for place, folder in self._folders():
            place.move(folder.parent, folder / "old")
        (self._folder / _PLAN).rename(self._folder / _COMMITTED)

    def settle(self, settings: Settings) -> None:
        """Can be cut off and run again."""
        is_committed = (self._folder / _COMMITTED).exists()
        sync(self._folder)
        for place, folder in self._folders():
            place.move(folder / ("new" if is_committed else "old"), folder.parent)
        for _, folder in self._folders():
            with suppress(OSError):  # what cannot be deleted must not stop every start
                for path in (folder / "new", folder / "old") if folder == self._folder else (folder,):
                    remove(path)
                sync(folder.parent)
        if (self._folder / _ON_SERVERS).exists():
            from wakeful_backup.way_back import settle_servers  # which an ordinary start must not import

            settle_servers(settings, self.way_back, self.plan.mark, is_committed)
        (self._folder / (_COMMITTED if is_committed else _PLAN)).unlink()
        sync(self._folder)

    def _folders(self) -> list[tuple[Place, Path]]:
        return [(place, self._home / place.folder / DRAFT) for place in self.plan.places]


def is_unsettled(home: Path) -> bool:
    return any(os.access(home / DRAFT / name, os.F_OK) for name in (_PLAN, _COMMITTED))


@contextmanager
def settled(settings: Settings) -> Iterator[None]:
    """Ends a restore that was cut off, and keeps another from beginning. Goes around all use of the data folder.

    It waits for a restore that is running, and for one that only a process with other back ends can settle.
    """
    if not os.access(f"{settings.home}/.", os.R_OK):  # whoever uses it explains why
        yield
        return
    clear_scratch(settings.home)
    said = None
    with ExitStack() as held:
        while cause := _try_to_enter(settings, held):
            if cause != said:
                print(f"Waiting. {cause}", file=sys.stderr, flush=True)
            said = cause
            time.sleep(0.5)
        yield


def _try_to_enter(settings: Settings, held: ExitStack) -> str | None:
    """Returns what there is to wait for."""
    home = settings.home
    try:
        _settle_if_free(settings)
        held.enter_context(locked(home, fcntl.LOCK_SH | fcntl.LOCK_NB))
        if not is_unsettled(home):
            return None
        held.close()
    except OtherServersError as error:
        return str(error)
    except BlockingIOError:
        pass
    return "A restore is running."


@contextmanager
def watching(settings: Settings) -> Iterator[None]:
    """For a service that goes on during a restore. Under compose, it alone reaches all that there is to settle."""
    has_ended = threading.Event()

    def watch() -> None:
        said = None
        while not has_ended.wait(_WATCH_EVERY_S):
            try:
                _settle_if_free(settings)
            except (WakefulError, OSError) as error:
                if str(error) != said:
                    _log.warning("%s", said := str(error))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def _settle_if_free(settings: Settings) -> None:
    if (settings.home / DRAFT).exists():
        with suppress(BlockingIOError), locked(settings.home, fcntl.LOCK_EX | fcntl.LOCK_NB):
            settle(settings)


def settle(settings: Settings, is_cut_off: bool = True) -> None:
    """For the holder of the data folder's exclusive lock."""
    folder = settings.home / DRAFT
    giving_up = f"To give it up, delete {folder} and run `wakeful restore --replace`."
    try:
        for path in filter(Path.exists, (folder / _PLAN, folder / _COMMITTED)):
            plan = msgspec.json.decode(path.read_bytes(), type=Plan)
            if (folder / _ON_SERVERS).exists() and plan.servers != servers_of(settings):
                raise OtherServersError(
                    f"A restore onto {', '.join(plan.servers)} was cut off. "
                    f"Start Wakeful with the same back ends, or run that restore again. {giving_up}"
                )
            Draft(settings.home, plan).settle(settings)
            if is_cut_off:
                outcome = "is now finished" if path.name == _COMMITTED else "is undone: the data is as it was before"
                print(f"A restore was cut off, and {outcome}.", file=sys.stderr, flush=True)
    except OtherServersError:
        raise
    except (WakefulError, OSError, msgspec.DecodeError) as error:
        raise WakefulError(
            f"A restore could not be ended: {str(error).rstrip('.')}. The next start tries again. {giving_up}"
        ) from None
    with suppress(OSError):
        remove(folder)


def servers_of(settings: Settings) -> list[str]:
    urls = filter(None, (settings.nats_url, settings.redis_url, settings.qdrant_url, settings.neo4j_url))
    return [address_of(url) + urlsplit(url).path.rstrip("/") for url in urls]
