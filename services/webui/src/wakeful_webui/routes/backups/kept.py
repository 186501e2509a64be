"""The scheduled backups: their settings, how the last went, and downloads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import Backups, Empty, Piece, PieceRequest, ScheduleChange
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown

_ARCHIVE_TYPE = "application/octet-stream"


class NewBackupSchedule(Body):
    every_hours: Annotated[int, Field(ge=0, le=8760)] | None = None
    keep: Annotated[int, Field(ge=1, le=1000)] | None = None
    passphrase: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00-\x1f]*$")] | None = None


def backup_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter(prefix="/api/v1/backups")

    @router.get("")
    async def list_backups() -> Shown[Backups]:
        return await bus.call(messages.GET_BACKUPS, Empty())

    @router.post("", status_code=HTTPStatus.ACCEPTED)
    async def begin_backup() -> Shown[Backups]:
        """Begins one, unless one is being made. It has ended once `is_running` is false."""
        return await bus.call(messages.BEGIN_BACKUP, Empty())

    @router.patch("/schedule")
    async def schedule_backups(body: NewBackupSchedule) -> Shown[Backups]:
        """What is left out stays. 0 hours turns the schedule off, and an empty passphrase removes it."""
        return await bus.call(messages.SCHEDULE_BACKUPS, ScheduleChange(body.every_hours, body.keep, body.passphrase))

    @router.get("/kept/{name}", response_class=Response, responses={200: {"content": {_ARCHIVE_TYPE: {}}}})
    async def download_backup(name: Name) -> Response:
        async def pieces(piece: Piece) -> AsyncIterator[bytes]:
            offset = 0
            with suppress(WakefulError):  # the length tells the client that it was cut short
                while piece.data and not closing.is_set():
                    yield piece.data
                    offset += len(piece.data)
                    piece = await bus.call(messages.READ_BACKUP, PieceRequest(name, offset))

        first = await bus.call(messages.READ_BACKUP, PieceRequest(name, 0))
        headers = {"Content-Length": str(first.size_bytes), "Content-Disposition": f'attachment; filename="{name}"'}
        return StreamingResponse(pieces(first), headers=headers, media_type=_ARCHIVE_TYPE)

    return router
