"""The data folder, and the small files in it: the encryption key, and the token and address for terminal clients."""

import fcntl
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeful_common.disk import writing_privately
from wakeful_common.errors import WakefulError, lack_behind
from wakeful_common.secret_shapes import OWN_PREFIX
from wakeful_common.settings import Settings

_DEFAULT_URL = "http://127.0.0.1:8080"
_EVERYONES_FOLDERS = ("/", "/tmp", "/var/tmp", "/dev/shm")  # root could close these, and would break the machine


def prepare_home(home: Path) -> None:
    with _explained(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
        _close_to_others(home)
        for folder in ("plugins", "adapters"):
            (home / folder).mkdir(exist_ok=True)


def _close_to_others(home: Path) -> None:
    """It may have been made beforehand. What is inside keeps its modes, since nobody else can get that far."""
    if (mode := stat.S_IMODE(home.stat().st_mode)) & 0o077:
        if home.resolve() not in [Path(each).resolve() for each in _EVERYONES_FOLDERS]:
            with suppress(PermissionError):
                home.chmod(mode & ~0o077)
        # A folder of another user's cannot be changed. Its group is how they let us in, and so it may stay.
        if home.stat().st_mode & 0o007:
            raise WakefulError(
                f"The data folder {home} is open to every user, and Wakeful cannot close it. "
                f"Set WAKEFUL_HOME to a folder that belongs to the user with id {os.getuid()} alone."
            )


def saved_token(settings: Settings) -> str | None:
    return settings.token or read_file(settings.home / "token")


def ensure_token(settings: Settings) -> str:
    return settings.token or _ensure_secret(settings.home / "token")


def ensure_encryption_key(settings: Settings) -> str:
    return settings.encryption_key or _ensure_secret(settings.home / "encryption-key")


def saved_encryption_key(settings: Settings) -> str | None:
    return settings.encryption_key or read_file(settings.home / "encryption-key")


def has_served(home: Path) -> bool:
    return read_file(home / "url") is not None


def saved_log_place(home: Path) -> Path | None:
    return Path(text) if (text := read_file(home / "log-path")) else None


def save_log_place(home: Path, file: Path | None) -> None:
    """None if the log goes to no file."""
    write_file(home / "log-path", str(file or ""))


def saved_url(settings: Settings) -> str:
    return (settings.url or read_file(settings.home / "url") or _DEFAULT_URL).rstrip("/")


def save_url(home: Path, url: str) -> None:
    write_file(home / "url", url)


def _ensure_secret(path: Path) -> str:
    if not (secret := read_file(path)):
        prepare_home(path.parent)
        # Services that share a home may get here together, and must end up with the same one.
        with _explained(path.parent), (path.parent / "secrets.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (secret := read_file(path)):
                write_file(path, secret := OWN_PREFIX + secrets.token_urlsafe(32))
    return secret


def read_file(path: Path) -> str | None:
    with _explained(path.parent), suppress(FileNotFoundError):
        return path.read_text("utf-8-sig", "replace").strip()
    return None


def write_file(path: Path, text: str) -> None:
    """Whole or not at all, and readable by its owner alone."""
    with _explained(path.parent), writing_privately(path) as file:
        file.write(f"{text}\n".encode())


@contextmanager
def _explained(home: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if lack := lack_behind(error):
            raise WakefulError(f"The data folder {home} cannot be used. {lack}") from None
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise WakefulError(
            f"The data folder {home} cannot be used: {cause}. "
            f"Make it writable for the user with id {os.getuid()}, or set WAKEFUL_HOME to another folder."
        ) from None
