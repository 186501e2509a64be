"""What the two commands ask and say. It all goes to standard error, since standard output may carry the archive."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
import uvloop

from wakeful_backup.records import Blob, Fact, File, Point, Row
from wakeful_backup.restoring import check, restore
from wakeful_backup.saving import save
from wakeful_backup.storage import variable
from wakeful_cli.backup.streams import reading, writing
from wakeful_cli.screen import printable
from wakeful_common.errors import InvalidError, WakefulError
from wakeful_common.settings import Settings

_PASSPHRASE = "WAKEFUL_BACKUP_PASSPHRASE"
_NOUNS = {Row: "record", Point: "memory block", Fact: "fact", Blob: "media file", File: "other file"}


def run_backup(settings: Settings, name: str, with_keys: bool) -> None:
    if not (settings.home.is_dir() or settings.redis_url):
        raise InvalidError(f"There is nothing to back up at {settings.home}. Check WAKEFUL_HOME.")
    with _explained("The backup"), writing(name, settings.home) as output:
        passphrase = _new_passphrase() if with_keys else None
        saved = uvloop.run(save(settings, output, passphrase))
    _say(f"Saved {_summary(saved.counts)}.")
    if passphrase:
        _list("Left out, because they were stored under another encryption key:", saved.left_out)
    else:
        _list("With no passphrase, these were left out:", ["the owner's token", *saved.left_out])


def run_restore(settings: Settings, name: str, may_replace: bool, with_keys: bool) -> None:
    with _explained("The restore"), reading(name, settings.home) as file:
        checked = check(file, lambda: _known_passphrase(name) if with_keys else None)
        set_aside = uvloop.run(restore(settings, file, checked.keys, may_replace))
    _say(f"Restored {_summary(checked.counts)}.")
    _list("Enter these again:", checked.missing)
    if not checked.keys.token:
        _say("The owner's token was not restored. `wakeful token` prints the one to use.")
    _list(
        "Some files belong in folders that are read-only here. Copy them there yourself; under Docker, with:",
        list(map(_copy_command, set_aside)),
    )


def _new_passphrase() -> str | None:
    if (passphrase := variable(_PASSPHRASE)) or not sys.stdin.isatty():
        return passphrase
    question = "Passphrase for the keys (empty leaves them out)"
    typed = typer.prompt(question, "", hide_input=True, confirmation_prompt=True, show_default=False, err=True)
    return str(typed).strip() or None


def _known_passphrase(name: str) -> str:
    if passphrase := variable(_PASSPHRASE):
        return passphrase
    if name != "-" and sys.stdin.isatty() and (typed := typer.prompt("Passphrase", hide_input=True, err=True).strip()):
        return str(typed)
    raise InvalidError(f"The archive's keys are under a passphrase. Set {_PASSPHRASE}, or add --no-keys.")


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
