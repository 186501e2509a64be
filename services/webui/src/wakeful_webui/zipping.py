"""Turns a guest's export into a ZIP file as it arrives, so that it is never whole in memory or on disk."""

import asyncio
import time
import zipfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import IO, cast
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import EXPORT_PERSON, ExportPiece


class _Archive:
    """A ZIP file that is written in order, and whose bytes are taken as they come."""

    def __init__(self) -> None:
        self._written: list[bytes] = []
        self._zip = zipfile.ZipFile(cast(IO[bytes], self), "w")
        self._path, self._file = "", cast(IO[bytes] | None, None)

    def write(self, data: bytes) -> int:
        self._written.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def add(self, piece: ExportPiece | None) -> bytes:
        """None ends the archive. Gives what has been written since the last call."""
        if self._file and (piece is None or piece.path != self._path):
            self._file.close()
            self._file = None
        if piece is None:
            self._zip.close()
        else:
            self._path, self._file = piece.path, self._file or self._open(piece.path)
            self._file.write(piece.data)
        written, self._written = self._written, []
        return b"".join(written)

    def _open(self, path: str) -> IO[bytes]:
        entry = zipfile.ZipInfo(path, time.localtime()[:6])
        entry.compress_type = zipfile.ZIP_DEFLATED
        return self._zip.open(entry, "w", force_zip64=True)


async def export_of(bus: Bus, user: str) -> StreamingResponse:
    """A failure before the first piece is raised. A later one breaks the download off, so it never looks whole."""
    first = await anext(rest := _zipped(bus, user))

    async def whole() -> AsyncGenerator[bytes]:
        async with aclosing(rest):
            yield first
            async for data in rest:
                yield data

    saved_as = f"attachment; filename*=UTF-8''{quote(f'wakeful-{user}.zip', safe='')}"
    return StreamingResponse(whole(), media_type="application/zip", headers={"Content-Disposition": saved_as})


async def _zipped(bus: Bus, user: str) -> AsyncGenerator[bytes]:
    pieces: asyncio.Queue[ExportPiece | WakefulError | None] = asyncio.Queue(1)

    async def fetch() -> None:
        try:
            await bus.stream(EXPORT_PERSON, user, pieces.put)
        except WakefulError as error:
            await pieces.put(error)
        else:
            await pieces.put(None)

    fetching, archive = asyncio.create_task(fetch()), _Archive()
    try:
        while True:
            if isinstance(piece := await pieces.get(), WakefulError):
                raise piece
            yield await asyncio.to_thread(archive.add, piece)
            if piece is None:
                return
    finally:
        fetching.cancel()
        archive.add(None)  # or it is closed when it is collected, which fails while a file in it is open
