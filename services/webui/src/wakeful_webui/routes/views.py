"""What the pages need beside messages: who is asking, the history, attachments, the schedulers and the settings."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import AwareDatetime, BaseModel

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import EarlierQuery, Empty, HistoryEntry, Upload
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown
from wakeful_webui.uploads import uploaded

_UPLOAD_TIMEOUT_S = 60
_EARLIER_TIMEOUT_S = 60


class Me(BaseModel):
    user: str | None


class History(BaseModel):
    messages: list[Shown[HistoryEntry]]


class Earlier(History):
    has_more: bool | None


class Attached(BaseModel):
    reference: str


class Preferences(BaseModel):
    time_zone: str | None
    from_environment: list[str]


class NewPreferences(Body):
    time_zone: Name


def view_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/me")
    async def who_am_i(request: Request) -> Me:
        return Me(user=caller_of(request).guest)

    @router.get("/history")
    async def history(request: Request, user: Name | None = None) -> History:
        return History(messages=await bus.call(messages.HISTORY, caller_of(request).acting_as(user)))

    @router.get("/history/earlier")
    async def earlier(
        request: Request,
        user: Name | None = None,
        before: AwareDatetime | None = None,
        limit: Annotated[int, Query(ge=0, le=100)] = 50,
    ) -> Earlier:
        """The exchanges that have left the history for memory. `has_more` is null if that is too large to tell."""
        query = EarlierQuery(caller_of(request).acting_as(user), before, limit)
        found = await bus.call(messages.EARLIER, query, _EARLIER_TIMEOUT_S)
        return Earlier(messages=found.entries, has_more=found.has_more)

    @router.post("/attachments")
    async def attach(request: Request, name: Name | None = None, user: Name | None = None) -> Attached:
        """The body is the file. A message shows it to the model by holding the reference."""
        sender, media = caller_of(request).acting_as(user), await uploaded(request, name)
        upload = Upload(sender, media.mime, name, media.data)
        return Attached(reference=await bus.call(messages.ATTACH, upload, _UPLOAD_TIMEOUT_S))

    @router.get("/scheduler")
    async def scheduler() -> Shown[messages.SchedulerView]:
        return await bus.call(messages.SCHEDULER, Empty())

    @router.get("/settings")
    async def read_settings() -> Preferences:
        return _described(await bus.call(messages.PREFERENCES, Empty()))

    @router.put("/settings")
    async def save_settings(body: NewPreferences) -> Preferences:
        return _described(await bus.call(messages.SET_TIME_ZONE, body.time_zone))

    return router


def _described(kept: messages.Preferences) -> Preferences:
    return Preferences(time_zone=kept.time_zone, from_environment=["time_zone"] if kept.locked else [])
