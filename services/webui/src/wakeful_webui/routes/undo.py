"""Taking back changes to the workspace."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import RestoreRequest, Undone, UndoRequest, Version, VersionQuery
from wakeful_sdk import Sender
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, MessageId, Name
from wakeful_webui.routes.replies import Shown

_TIMEOUT_S = 300


class Undo(Body):
    force: bool = False


class Versions(BaseModel):
    versions: list[Shown[Version]]


def undo_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.post("/messages/{id:path}/undo")
    async def undo(request: Request, id: MessageId, body: Undo | None = None) -> Shown[Undone]:
        asked = UndoRequest(id, Sender(caller_of(request).guest), bool(body and body.force))
        return await bus.call(messages.UNDO, asked, _TIMEOUT_S)

    @router.get("/versions")
    async def list_versions(request: Request, path: Annotated[str, Query(max_length=4096)] = "") -> Versions:
        """The older versions of a file, or of the files in a folder, newest first."""
        query = VersionQuery(path, Sender(caller_of(request).guest))
        return Versions(versions=await bus.call(messages.LIST_VERSIONS, query, _TIMEOUT_S))

    @router.post("/versions/{id}/restore")
    async def restore_version(request: Request, id: Name) -> Shown[Version]:
        """What it replaces is kept as a version."""
        asked = RestoreRequest(id, Sender(caller_of(request).guest))
        return await bus.call(messages.RESTORE_VERSION, asked, _TIMEOUT_S)

    return router
