"""Pairing accounts with people, sign-ins and client tokens, and the tools withheld from guests."""

from http import HTTPStatus

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError
from wakeful_common.messages import Access, Empty, Origin, Pairing, ToolList
from wakeful_webui.routes import Body, Name, Slug
from wakeful_webui.routes.replies import Shown


class Holder(Body):
    user: Name | None = None
    owner: bool = False


class WithheldTools(Body):
    tools: list[Name] = Field(max_length=1000)


class GuestSignIn(BaseModel):
    token: str
    link: str


class ClientToken(BaseModel):
    token: str
    base_url: str


def people_routes(bus: Bus, public_url: str | None) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/people")
    async def list_people() -> Shown[messages.People]:
        return await bus.call(messages.LIST_PEOPLE, Empty())

    @router.put("/channels/{channel}/accounts/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def pair(channel: Slug, account: Name, body: Holder) -> None:
        if body.owner == (body.user is not None):  # the owner's rights are never a default here
            raise InvalidError('Say whose account it is: either {"user": NAME} or {"owner": true}.')
        await bus.call(messages.PAIR, Pairing(Origin(channel, account), body.user))

    @router.delete("/channels/{channel}/accounts/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def unpair(channel: Slug, account: Name) -> None:
        await bus.call(messages.UNPAIR, Origin(channel, account))

    @router.put("/people/{user:path}/withheld-tools", status_code=HTTPStatus.NO_CONTENT)
    async def withhold_tools(user: Name, body: WithheldTools) -> None:
        await bus.call(messages.WITHHOLD_TOOLS, ToolList(user, body.tools))

    @router.post("/people/{user:path}/sign-in")
    async def issue_sign_in(request: Request, user: Name) -> GuestSignIn:
        token = await bus.call(messages.ISSUE_SIGN_IN, Access(user))
        return GuestSignIn(token=token, link=f"{_address(request, public_url)}/#code={token}")

    @router.delete("/people/{user:path}/sign-in", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_sign_in(user: Name) -> None:
        await bus.call(messages.REVOKE_SIGN_IN, Access(user))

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
