"""Which plugin does each swappable job."""

from http import HTTPStatus

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty
from wakeful_protocol.types import BackendKind
from wakeful_webui.routes import Body, Name


class Backend(BaseModel):
    job: str
    name: str
    plugin: str
    in_use: bool


class Backends(BaseModel):
    backends: list[Backend]


class BackendChoice(Body):
    name: Name | None


def backend_routes(bus: Bus) -> APIRouter:
    router = APIRouter()

    @router.get("/api/v1/backends")
    async def list_backends() -> Backends:
        return Backends(backends=msgspec.to_builtins(await bus.call(messages.LIST_BACKENDS, Empty())))

    @router.put("/api/v1/backends/{job}", status_code=HTTPStatus.NO_CONTENT)
    async def choose_backend(job: BackendKind, body: BackendChoice) -> None:
        await bus.call(messages.CHOOSE_BACKEND, messages.BackendChoice(job, body.name))

    return router
