"""Residents. A message is sent to one through the messages route, and a channel assigned through the channel's."""

from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.limits import PASSAGE_LIMIT_CHARS, RESIDENTS_LIST_LIMIT, WAIT_LIMIT_S
from wakeful_common.messages import Empty, ReclaimRequest, ResidentQuery
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name, Slug
from wakeful_webui.routes.replies import Shown

_Passage = Annotated[str, Field(max_length=PASSAGE_LIMIT_CHARS)]


class NewResident(Body):
    name: Slug
    instructions: _Passage = ""
    tools: Annotated[list[Name], Field(max_length=RESIDENTS_LIST_LIMIT)] | None = None


class Resident(BaseModel):
    name: str
    instructions: str
    tools: list[str] | None
    channels: list[str]
    open_messages: int


class Residents(BaseModel):
    residents: list[Resident]


class ResidentReport(Resident):
    open: list[Shown[messages.Progress]]
    recent: list[Shown[messages.PastTurn]]


class Facts(Body):
    facts: Annotated[list[_Passage], Field(max_length=RESIDENTS_LIST_LIMIT)]
    user: Name | None = None


def resident_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/residents")

    @router.post("", status_code=HTTPStatus.CREATED)
    async def create_resident(body: NewResident) -> Resident:
        created = await bus.call(messages.CREATE_RESIDENT, messages.NewResident(**dict(body)))
        return Resident(**msgspec.to_builtins(created))

    @router.get("")
    async def list_residents() -> Residents:
        return Residents(residents=msgspec.to_builtins(await bus.call(messages.LIST_RESIDENTS, Empty())))

    @router.get("/{name}")
    async def inspect_resident(request: Request, name: Slug, user: Name | None = None) -> ResidentReport:
        query = ResidentQuery(name, caller_of(request).acting_as(user))
        report = msgspec.to_builtins(await bus.call(messages.INSPECT_RESIDENT, query))
        return ResidentReport(**report.pop("resident"), **report)

    @router.post("/{name}/compress", status_code=HTTPStatus.NO_CONTENT)
    async def compress_resident(name: Slug) -> None:
        await bus.call(messages.COMPRESS_RESIDENT, name, WAIT_LIMIT_S)

    @router.post("/{name}/reclaim", status_code=HTTPStatus.NO_CONTENT)
    async def reclaim_resident(request: Request, name: Slug, body: Facts) -> None:
        sender = caller_of(request).acting_as(body.user)
        await bus.call(messages.RECLAIM_RESIDENT, ReclaimRequest(name, body.facts, sender), WAIT_LIMIT_S)

    @router.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def destroy_resident(name: Slug) -> None:
        await bus.call(messages.DESTROY_RESIDENT, name)

    return router
