"""Keeps a large body on disk while it arrives and waits for its turn."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB


class Spool:
    """A file with no name, so that not even a kill leaves it behind.

    It is encrypted under a key that only this object has: a body may hold secrets, or pictures that are never kept.
    """

    def __init__(self, folder: Path, reserve_bytes: int) -> None:
        self._folder, self._reserve_bytes = folder, reserve_bytes
        with _explained():
            from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # heavy, so only when used

            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._cipher = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(bytes(16)))
        self._encryptor = self._cipher.encryptor()

    async def write(self, data: bytes) -> None:
        await asyncio.to_thread(self._write, data)

    async def take(self) -> bytes:
        """All that was written. Its room on the disk is freed."""
        return await asyncio.to_thread(self._take)

    def close(self) -> None:
        self._file.close()

    def _write(self, data: bytes) -> None:
        with _explained():
            has_room = shutil.disk_usage(self._folder).free >= self._reserve_bytes + len(data)
            if not has_room or self._file.write(self._encryptor.update(data)) < len(data):
                raise UnavailableError(
                    f"Wakeful's disk is too full for this request, which must leave {self._reserve_bytes // MIB} MiB "
                    "free. Make room on it, and try again."
                )

    def _take(self) -> bytes:
        with _explained(), self._file as file:
            file.seek(0)
            return self._cipher.decryptor().update(file.read())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"Wakeful cannot keep this request on its disk: {error.strerror}.") from None
