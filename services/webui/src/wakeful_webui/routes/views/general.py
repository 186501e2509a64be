"""What the pages need beside messages: who is asking, attachments, the schedulers and the settings."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty, Upload
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown
from wakeful_webui.uploads import uploaded

_UPLOAD_TIMEOUT_S = 60


class Me(BaseModel):
    user: str | None


class Help(BaseModel):
    text: str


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
    async def who_am_i(request: Request, user: Name | None = None) -> Me:
        """With `user`, that guest's name as events spell it."""
        return Me(user=caller_of(request).acting_as(user).user)

    @router.get("/me/help")
    async def my_help(request: Request, user: Name | None = None) -> Help:
        """What /help would answer. Asking here leaves nothing in the transcript."""
        return Help(text=await bus.call(messages.HELP, caller_of(request).acting_as(user)))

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
