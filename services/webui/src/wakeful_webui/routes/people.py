"""The people: their accounts, sign-ins, client tokens, tools and jobs, and their export and removal."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.limits import WAIT_LIMIT_S
from wakeful_common.messages import Access, Empty, JobRequest, Origin, Pairing, ToolList
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name, Slug, Text
from wakeful_webui.routes.replies import Shown
from wakeful_webui.zipping import export_of


class Holder(Body):
    user: Name | None = None
    owner: bool = False
    blocked: bool = False


class WithheldTools(Body):
    tools: list[Name] = Field(max_length=1000)


class GrantedTools(WithheldTools):
    pass


class Jobs(BaseModel):
    jobs: list[Shown[messages.Job]]


class GuestSignIn(BaseModel):
    token: str
    link: str
    user: str
    warning: str | None


class ClientToken(BaseModel):
    token: str
    base_url: str


class Mark(Body):
    is_household: bool


class GroupList(BaseModel):
    groups: list[Shown[messages.Group]]


def group_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/groups")

    @router.get("")
    async def list_groups() -> GroupList:
        return GroupList(groups=await bus.call(messages.LIST_GROUPS, Empty()))

    @router.put("/{name:path}", status_code=HTTPStatus.NO_CONTENT)
    async def mark_group(name: Text, body: Mark) -> None:
        await bus.call(messages.MARK_GROUP, messages.GroupMark(name, body.is_household))

    return router


def people_routes(bus: Bus, public_url: str | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/people")
    async def list_people() -> Shown[messages.People]:
        return await bus.call(messages.LIST_PEOPLE, Empty())

    @router.put("/channels/{channel}/accounts/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def pair(channel: Slug, account: Name, body: Holder) -> None:
        if body.owner + body.blocked + (body.user is not None) != 1:  # the owner's rights are never a default here
            raise InvalidError('Say whose account it is: {"user": NAME}, {"owner": true} or {"blocked": true}.')
        if body.blocked:
            await bus.call(messages.BLOCK, Origin(channel, account))
        else:
            await bus.call(messages.PAIR, Pairing(Origin(channel, account), body.user))

    @router.delete("/channels/{channel}/accounts/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def unpair(channel: Slug, account: Name) -> None:
        await bus.call(messages.UNPAIR, Origin(channel, account))

    @router.put("/people/{user:path}/withheld-tools", status_code=HTTPStatus.NO_CONTENT)
    async def withhold_tools(user: Name, body: WithheldTools) -> None:
        await bus.call(messages.WITHHOLD_TOOLS, ToolList(user, body.tools))

    @router.put("/people/{user:path}/granted-tools", status_code=HTTPStatus.NO_CONTENT)
    async def grant_tools(user: Name, body: GrantedTools) -> None:
        await bus.call(messages.GRANT_TOOLS, ToolList(user, body.tools))

    @router.post("/people/{user:path}/sign-in")
    async def issue_sign_in(request: Request, user: Name) -> GuestSignIn:
        guest = await bus.call(messages.SPELL_NAME, user)
        token = await bus.call(messages.ISSUE_SIGN_IN, Access(guest.user))
        warning = (
            f"The name {guest.user} is in use, and this link opens that guest's chat and memory. "
            "For someone else, choose another name, or remove that guest first."
        )
        link = f"{_address(request, public_url)}/#code={token}"
        return GuestSignIn(token=token, link=link, user=guest.user, warning=warning if guest.has_data else None)

    @router.delete("/people/{user:path}/sign-in", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_sign_in(user: Name) -> None:
        await bus.call(messages.REVOKE_SIGN_IN, Access(user), WAIT_LIMIT_S)

    return router


def personal_data_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/guest-name")
    async def spell_name(name: Name) -> Shown[messages.Spelling]:
        return await bus.call(messages.SPELL_NAME, name)

    @router.get("/people/{user:path}/export")
    async def export_person(user: Name) -> Response:
        return await export_of(bus, user)

    @router.get("/me/export")
    async def export_own(request: Request) -> Response:
        if (guest := caller_of(request).guest) is None:
            raise InvalidError("This export is for guests. The owner's data is in a backup.")
        return await export_of(bus, guest)

    @router.delete("/people/{user:path}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_person(user: Name) -> None:
        await bus.call(messages.REMOVE_PERSON, user, WAIT_LIMIT_S)

    return router


def job_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/jobs")

    @router.get("")
    async def list_jobs(request: Request, user: Name | None = None) -> Jobs:
        jobs = await bus.call(messages.LIST_JOBS, caller_of(request).acting_as(user))
        return Jobs(jobs=jobs)

    @router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
    async def cancel_job(request: Request, id: Name) -> None:
        await bus.call(messages.CANCEL_JOB, JobRequest(id, caller_of(request).acting_as(None)))

    @router.post("/{id}/resume", status_code=HTTPStatus.NO_CONTENT)
    async def resume_job(request: Request, id: Name) -> None:
        if (caller := caller_of(request)).guest is not None:
            raise ForbiddenError("Only the owner can resume a job.")
        await bus.call(messages.RESUME_JOB, JobRequest(id, caller.acting_as(None)))

    return router


def client_token_routes(bus: Bus, public_url: str | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    async def client_token(request: Request, user: str | None) -> ClientToken:
        token = await bus.call(messages.ISSUE_SIGN_IN, Access(user, is_for_clients=True))
        return ClientToken(token=token, base_url=f"{_address(request, public_url)}/v1")

    @router.post("/people/{user:path}/client-token")
    async def issue_client_token(request: Request, user: Name) -> ClientToken:
        return await client_token(request, user)

    @router.delete("/people/{user:path}/client-token", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_client_token(user: Name) -> None:
        await bus.call(messages.REVOKE_SIGN_IN, Access(user, is_for_clients=True))

    @router.post("/owner/client-token")
    async def issue_owners_client_token(request: Request) -> ClientToken:
        return await client_token(request, None)

    @router.delete("/owner/client-token", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_owners_client_token() -> None:
        await bus.call(messages.REVOKE_SIGN_IN, Access(None, is_for_clients=True))

    return router


def _address(request: Request, public_url: str | None) -> str:
    return (public_url or str(request.base_url)).rstrip("/")
