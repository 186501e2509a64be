"""Which plugin does each swappable job."""

from http import HTTPStatus

from fastapi import APIRouter
from pydantic import BaseModel

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty
from wakeful_protocol.types import BackendKind
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown


class Backends(BaseModel):
    backends: list[Shown[messages.Backend]]


class BackendChoice(Body):
    name: Name | None


def backend_routes(bus: Bus) -> APIRouter:
    router = APIRouter()

    @router.get("/api/v1/backends")
    async def list_backends() -> Backends:
        return Backends(backends=await bus.call(messages.LIST_BACKENDS, Empty()))

    @router.put("/api/v1/backends/{job}", status_code=HTTPStatus.NO_CONTENT)
    async def choose_backend(job: BackendKind, body: BackendChoice) -> None:
        await bus.call(messages.CHOOSE_BACKEND, messages.BackendChoice(job, body.name))

    return router
