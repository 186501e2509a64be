"""Who is calling: the owner, a guest with a sign-in of their own, or an app with one person's client token."""

import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import Request

from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError, UnauthorizedError
from wakeful_common.messages import CLIENT_TOKEN_PREFIX, SIGN_IN_HOLDER, SIGN_IN_PREFIX
from wakeful_common.names import folded
from wakeful_sdk import Sender
from wakeful_webui.credentials import COOKIE, Credentials

_SCOPE_KEY = "wakeful.caller"


class Party(NamedTuple):
    """Whose share a request counts against. A person's apps have one of their own."""

    guest: str | None
    is_client: bool


OWNER = Party(None, is_client=False)


class Caller(NamedTuple):
    guest: str | None = None
    token: str = ""  # unless it is the owner's main one, so that a long stream can check it again
    is_client: bool = False
    named: str | None = None  # the guest that the owner's request names in `user`, as the kernel spells them

    @property
    def is_for_one_person(self) -> bool:
        return self.guest is not None or self.is_client

    @property
    def party(self) -> Party:
        return Party(self.guest, self.is_client)

    def message_id(self, given: str | None) -> str:
        if self.is_for_one_person and given and ":" in given:  # they could take the id of a channel's next message
            raise InvalidError("With this token, the id of a message may not hold a colon.")
        return given or uuid.uuid4().hex

    def acting_as(self, user: str | None) -> Sender:
        if self.guest is not None and user is not None and folded(user) != folded(self.guest):
            raise ForbiddenError("Only the owner can act as someone else.")
        return Sender(self.guest or (user and (self.named or user)))


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope[_SCOPE_KEY]
    return caller


def party_of(scope: Mapping[str, Any]) -> Party | None:
    """None for a stranger."""
    caller: Caller | None = scope.get(_SCOPE_KEY)
    return None if caller is None else caller.party


async def holder_of(token: str, bus: Bus) -> Caller:
    """The kernel is asked each time, so that revoking takes effect at once."""
    access = await bus.call(SIGN_IN_HOLDER, token)
    return Caller(access.user, token, access.is_for_clients)


def note_named(request: Request, user: str) -> None:
    request.scope[_SCOPE_KEY] = caller_of(request)._replace(named=user)


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def identify(request: Request, credentials: Credentials, bus: Bus) -> Caller:
    bearer = bearer_of(request)
    is_bearer, secret = bearer is not None, request.cookies.get(COOKIE, "") if bearer is None else bearer
    if credentials.is_token(secret) if is_bearer else credentials.is_valid("session", secret):
        caller = Caller()
    elif secret.startswith(SIGN_IN_PREFIX) or (is_bearer and secret.startswith(CLIENT_TOKEN_PREFIX)):
        caller = await holder_of(secret, bus)
    else:
        raise UnauthorizedError(
            "The token is missing or wrong. Send 'Authorization: Bearer TOKEN'; `wakeful token` prints the owner's, "
            "and the People page makes one for an app."
        )
    request.scope[_SCOPE_KEY] = caller
    return caller
