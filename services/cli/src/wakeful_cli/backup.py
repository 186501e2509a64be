"""`wakeful backup` and `wakeful restore`: their prompts, messages and streams. `wakeful_backup` does the work.

All that they ask and say goes to standard error, since standard output may carry the archive.
"""

import asyncio
import base64
import fcntl
import os
import shutil
import stat
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
import typer
import uvloop
from msgspec.structs import replace

from wakeful_backup.checking import check, prove
from wakeful_backup.damage import repair
from wakeful_backup.drafts import writing_archive
from wakeful_backup.files import ROOTS, paths_under
from wakeful_backup.live.beside import is_any_running, open_beside
from wakeful_backup.live.schedule import PASSPHRASE_VARIABLE
from wakeful_backup.live.snapshot import save_running
from wakeful_backup.placing import ASIDE
from wakeful_backup.records import Blob, Fact, File, Point, Row
from wakeful_backup.restoring import restore
from wakeful_backup.saving import save_stopped
from wakeful_backup.scratch import locked
from wakeful_backup.storage import variable
from wakeful_backup.switching import settled
from wakeful_cli.client import connect
from wakeful_cli.screen import printable
from wakeful_common.backends import open_bus
from wakeful_common.errors import ConflictError, InvalidError, UnavailableError, WakefulError
from wakeful_common.messages import ArchiveRequest, Saved
from wakeful_common.settings import Settings
from wakeful_kernel.state.layout import KERNEL_STORE

_NOUNS = {Row: "record", Point: "memory block", Fact: "fact", Blob: "media file", File: "other file"}


def run_backup(settings: Settings, name: str, with_keys: bool) -> None:
    if not (settings.home.is_dir() or settings.redis_url):
        raise InvalidError(f"There is nothing to back up at {settings.home}. Check WAKEFUL_HOME.")
    with _explained("The backup"), settled(settings), _writing(name, settings.home) as output:
        passphrase = _new_passphrase() if with_keys else variable(PASSPHRASE_VARIABLE)
        saved = uvloop.run(_save(settings, output, ArchiveRequest(passphrase, with_keys)))
    _say(f"Saved {_summary(Counter({kind: saved.counts.get(kind.__name__, 0) for kind in _NOUNS}))}.")
    _list("These files kept changing, so their copies may be unfinished:", saved.unsettled)
    if passphrase and with_keys:
        _list("Left out, because they were stored under another encryption key:", saved.left_out)
    else:
        _list("These keys were left out:", ["the owner's token", *saved.left_out])
    if not passphrase:
        _say("With no passphrase, the archive is not encrypted: whoever has it can read all that it holds.")


async def _save(settings: Settings, output: IO[bytes], request: ArchiveRequest) -> Saved:
    """Only the process that has embedded vectors, or an embedded bus, can read them while it runs."""
    if settings.nats_url and settings.qdrant_url:
        async with open_bus(settings) as bus:
            if await is_any_running(bus):
                async with open_beside(settings, bus) as storage:
                    return await save_running(storage, bus, request, lambda data: asyncio.to_thread(_put, output, data))
        return await save_stopped(settings, output, request)
    if _is_locked(settings.home / f"{KERNEL_STORE.lease}.lock"):
        return await _fetch(settings, output, request)
    try:
        return await save_stopped(settings, output, request)
    except ConflictError:  # its lease is in Redis
        return await _fetch(settings, output, request)


def _is_locked(path: Path) -> bool:
    try:
        with suppress(FileNotFoundError), locked(path, fcntl.LOCK_SH | fcntl.LOCK_NB):
            pass
    except BlockingIOError:
        return True
    return False


async def _fetch(settings: Settings, output: IO[bytes], request: ArchiveRequest) -> Saved:
    async with connect(replace(settings, url=None)) as client:  # WAKEFUL_URL may be another Wakeful's
        async for name, data in client.stream("backups/archive", msgspec.structs.asdict(request)):
            if name == "data":
                _put(output, base64.b64decode(data))
            elif name == "saved":
                return msgspec.json.decode(data, type=Saved)
            else:
                raise WakefulError(f"The backup failed. {msgspec.json.decode(data, type=str)}")
    raise UnavailableError("Wakeful stopped before the backup was complete. Run the command again.")


def _put(output: IO[bytes], data: bytes) -> None:
    output.write(data)
    output.flush()


def run_repair(settings: Settings) -> None:
    if not settings.home.is_dir():
        raise InvalidError(f"There is nothing to repair at {settings.home}. Check WAKEFUL_HOME.")
    with _explained("The repair"):
        for line in repair(settings) or ["No store is damaged."]:
            _say(line)


def run_restore(settings: Settings, name: str, may_replace: bool, with_keys: bool) -> None:
    with _explained("The restore"), _reading(name, settings.home) as file:
        if name == "-":
            _refuse_redirection_from_the_files(settings.home)
        else:
            _outside_the_files(name, settings.home)
        checked = check(file, lambda: _known_passphrase(name), with_keys)
        set_aside = restore(settings, file, checked, may_replace)
    _say(f"Restored {_summary(checked.counts)}.")
    _list("Enter these again:", checked.missing)
    if not checked.keys.token:
        _say("The owner's token was not restored. `wakeful token` prints the one to use.")
    _list(
        "Some files belong in folders that are read-only here. Copy them there yourself; under Docker, with:",
        list(map(_copy_command, set_aside)),
    )


def run_check(settings: Settings, name: str, with_keys: bool) -> None:
    with _explained("The check"), _reading(name, settings.home) as file:
        checked = uvloop.run(prove(file, lambda: _known_passphrase(name), _scratch_place(settings.home), with_keys))
    _say(f"The archive restores. It holds {_summary(checked.counts)}.")
    _list("It would not bring back:", [*([] if checked.keys.token else ["the owner's token"]), *checked.missing])


def _scratch_place(home: Path) -> Path:
    """The system's temporary folder is often small, and held in memory."""
    return next(folder for folder in (home, home.parent, Path(tempfile.gettempdir())) if _is_writable(folder))


def _is_writable(folder: Path) -> bool:
    return os.access(f"{folder}/.", os.W_OK)


@contextmanager
def _writing(name: str, home: Path) -> Iterator[IO[bytes]]:
    """A file is private, and appears whole or not at all."""
    if name == "-":
        _refuse_terminal(sys.stdout)
        yield sys.stdout.buffer
        return
    path = _outside_the_files(name, home)
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InvalidError(f"{name} is not the name of a file in a folder that exists.")
    with writing_archive(path) as file:
        yield file


@contextmanager
def _reading(name: str, home: Path) -> Iterator[IO[bytes]]:
    """An archive is read twice, so what comes through a pipe is kept in a file with no name."""
    if name == "-":
        _refuse_terminal(sys.stdin)
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as source:
        if source.seekable():
            yield source
            return
        with tempfile.TemporaryFile(dir=_scratch_place(home)) as copy:
            shutil.copyfileobj(source, copy)
            yield copy


def _outside_the_files(name: str, home: Path) -> Path:
    path = Path(name).resolve()
    for root in (*ROOTS, ASIDE):
        if path.is_relative_to((home / root).resolve()):
            raise InvalidError(f"Keep the archive outside {home / root}, which a restore erases.")
    return path


def _refuse_redirection_from_the_files(home: Path) -> None:
    if stat.S_ISREG((source := os.fstat(sys.stdin.fileno())).st_mode):
        for root in (*ROOTS, ASIDE):
            for path in paths_under(home / root):
                if os.path.samestat(source, path.lstat()):
                    _outside_the_files(str(path), home)


def _refuse_terminal(stream: IO[str]) -> None:
    if stream.isatty():
        raise InvalidError("With -, the archive needs a pipe or a redirection, and `docker compose run` needs -T.")


def _new_passphrase() -> str | None:
    if (passphrase := variable(PASSPHRASE_VARIABLE)) or not sys.stdin.isatty():
        return passphrase
    question = "Passphrase (empty leaves the keys out, and the rest unencrypted)"
    typed = typer.prompt(question, "", hide_input=True, confirmation_prompt=True, show_default=False, err=True)
    return str(typed).strip() or None


def _known_passphrase(name: str) -> str:
    if passphrase := variable(PASSPHRASE_VARIABLE):
        return passphrase
    if name != "-" and sys.stdin.isatty() and (typed := typer.prompt("Passphrase", hide_input=True, err=True).strip()):
        return str(typed)
    raise InvalidError(f"The archive needs its passphrase. Set {PASSPHRASE_VARIABLE}.")


def _copy_command(folder: Path) -> str:
    return f"docker compose cp kernel:{folder}/. {'plugins/local' if folder.name == 'plugins' else folder.name}/"


def _summary(counts: Counter[type]) -> str:
    return ", ".join(f"{counts[kind]:,} {noun}{'s' * (counts[kind] != 1)}" for kind, noun in _NOUNS.items())


def _list(heading: str, items: list[str]) -> None:
    if items:
        _say(heading)
    for item in items:
        _say(f"  {item}")


def _say(line: str) -> None:
    typer.echo(printable(line), err=True)


@contextmanager
def _explained(job: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" at {error.filename}" if error.filename else ""
        raise WakefulError(f"{job} failed{place}: {error.strerror or error}.") from None
