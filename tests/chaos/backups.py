"""Backups that are made while the faults go on, and what each must hold once it is restored."""

import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from tests.chaos.checks import of_memory
from tests.chaos.load import FINAL, History
from tests.support.wakeful import Wakeful

_LIMIT_S = 600
_PASSPHRASE = {"WAKEFUL_BACKUP_PASSPHRASE": "a long passphrase"}


class Backup(NamedTuple):
    path: Path
    confirmed: History  # before it began
    attempts: int


def back_up(compose, history, path):
    """A fault may make the command fail. It is then run again, as cron would."""
    command = ("run", "--rm", "-T", *(f"--env={name}={text}" for name, text in _PASSPHRASE.items()), "backup")
    deadline, attempts = time.monotonic() + _LIMIT_S, 0
    while True:
        confirmed, attempts = history.so_far(), attempts + 1
        try:
            with path.open("wb") as file:
                compose(*command, "backup", "-", stdin=subprocess.DEVNULL, stdout=file)
            return Backup(path, confirmed, attempts)
        except AssertionError as error:
            print(f"A backup failed: {' '.join(str(error).split())[-250:]}", flush=True)
            if time.monotonic() > deadline or "Traceback" in str(error):
                raise


def of_backup(backup, model):
    """Restores it into an embedded Wakeful, and lets its open tasks end. Gives what was violated."""
    confirmed = backup.confirmed
    with tempfile.TemporaryDirectory() as folder, closing(Wakeful(Path(folder), model)) as wakeful:
        restored = wakeful.run("restore", backup.path, **_PASSPHRASE)
        assert restored.returncode == 0, restored.stderr
        wakeful.start()
        for id in confirmed.accepted:
            message = wakeful.http.get(f"/api/v1/messages/{id}?wait=60").json()
            if message.get("status") not in FINAL or confirmed.finals.get(id, message) != message:
                yield f"{id} was {confirmed.finals.get(id, 'accepted')}, and is {message}"
        yield from of_memory(wakeful, confirmed)
        runs = Counter()
        with suppress(FileNotFoundError):
            runs.update((wakeful.data_of("tally") / "marks").read_text().split())
        yield from (f"the tool of {id} ran {count} times" for id, count in runs.items() if count > 1)
        for id in runs.keys() - {*confirmed.accepted}:
            if wakeful.http.get(f"/api/v1/messages/{id}").status_code == 404:
                yield f"the plugin's file has {id}, and the journal does not"
        told = {request.text for request in model.requests if request.results == ["tallied"]}
        yield from (f"the plugin's file lacks {id}" for id in told & confirmed.finals.keys() - runs.keys())
