"""Who is who: the accounts that the owner has paired, the tokens given out, and the tools withheld."""

import asyncio
import hashlib
import secrets

import msgspec

from wakeful_common.errors import ForbiddenError, UnauthorizedError
from wakeful_common.messages import (
    CLIENT_TOKEN_PREFIX,
    SIGN_IN_PREFIX,
    Access,
    Empty,
    GuestTool,
    Origin,
    Pairing,
    People,
    Person,
    WithholdRequest,
)
from wakeful_kernel.extensions.registry import Registry, Tool
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender

STRANGER_LIMIT = 100


class Directory:
    """Tells whose an account or a token is, and which tools that person may use."""

    def __init__(
        self, pairings: Records[Pairing], sign_ins: Records[str], withheld: Records[list[str]], registry: Registry
    ) -> None:
        self._pairings = pairings
        self._sign_ins = sign_ins  # a token's key -> the guest whose it is, or "" for the owner
        self._withheld = withheld  # by guest
        self._registry = registry
        self._strangers: dict[Origin, None] = {}

    def sender_at(self, origin: Origin) -> Sender:
        account = Origin(origin.channel, origin.account)
        if pairing := self._pairings.get(_key(account)):
            return Sender(pairing.user, origin.group and f"{origin.channel}:{origin.group}")
        self._strangers.pop(account, None)
        self._strangers = dict.fromkeys([*self._strangers, account][-STRANGER_LIMIT:])
        raise ForbiddenError(f"The account {origin.account!r} is ignored until the owner pairs it.")

    def accounts_on(self, channel: str) -> dict[str, Sender]:
        pairings = (each for each in self._pairings.values() if each.account.channel == channel)
        return {each.account.account: Sender(each.user) for each in pairings}

    def accounts_of(self, user: str | None) -> list[Origin]:
        return [pairing.account for pairing in self._pairings.values() if pairing.user == user]

    def tools_for(self, sender: Sender) -> list[str] | None:
        """None if nothing is withheld. Otherwise a tool that loads later waits for their next message."""
        if sender.user is None or not (withheld := self._withheld.get(sender.user)):
            return None
        return [tool.name for tool in self._guest_tools() if tool.name not in withheld]

    async def listing(self, _: Empty) -> People:
        issued = set(map(self._access_at, self._sign_ins))
        guests = {
            *(access.user for access in issued if access.user),
            *self._withheld,
            *(pairing.user for pairing in self._pairings.values() if pairing.user),
        }
        people = [
            Person(
                user,
                self.accounts_of(user),
                has_sign_in=Access(user) in issued,
                withheld_tools=self._withheld.get(user, []) if user else [],
                has_client_token=Access(user, is_for_clients=True) in issued,
            )
            for user in [None, *sorted(guests)]
        ]
        tools = [GuestTool(tool.name, tool.spec.description) for tool in self._guest_tools()]
        return People(people, list(self._strangers), tools)

    async def withhold(self, request: WithholdRequest) -> Empty:
        """Any name is taken, since its plugin may be down or not installed yet."""
        tools = sorted(set(request.tools))
        await (self._withheld.put(request.user, tools) if tools else self._withheld.delete(request.user))
        return Empty()

    async def pair(self, pairing: Pairing) -> None:
        self._strangers.pop(pairing.account, None)
        await self._pairings.put(_key(pairing.account), pairing)

    async def unpair(self, account: Origin) -> None:
        await self._pairings.delete(_key(account))

    async def issue_sign_in(self, access: Access) -> str:
        """Replaces that person's earlier token of the same kind. Only its hash is kept."""
        token = (CLIENT_TOKEN_PREFIX if access.is_for_clients else SIGN_IN_PREFIX) + secrets.token_urlsafe(32)
        await asyncio.gather(*self._revoke(access), self._sign_ins.put(_key_of_token(token), access.user or ""))
        return token

    async def revoke_sign_in(self, access: Access) -> Empty:
        await asyncio.gather(*self._revoke(access))
        return Empty()

    async def holder_of(self, token: str) -> Access:
        if (key := _key_of_token(token)) not in self._sign_ins:
            kind = "client token" if token.startswith(CLIENT_TOKEN_PREFIX) else "sign-in"
            raise UnauthorizedError(f"That {kind} is wrong, or the owner has revoked it.")
        return self._access_at(key)

    def _access_at(self, key: str) -> Access:
        return Access(self._sign_ins[key] or None, is_for_clients=key.startswith(CLIENT_TOKEN_PREFIX))

    def _revoke(self, access: Access) -> list[asyncio.Future[None]]:
        return [self._sign_ins.delete(key) for key in list(self._sign_ins) if self._access_at(key) == access]

    def _guest_tools(self) -> list[Tool]:
        return [tool for tool in self._registry.tools() if tool.offer.guests]


def _key(account: Origin) -> str:
    return msgspec.json.encode([account.channel, account.account]).decode()


def _key_of_token(token: str) -> str:
    """Its hash, marked if it is a client token."""
    return CLIENT_TOKEN_PREFIX * token.startswith(CLIENT_TOKEN_PREFIX) + hashlib.sha256(token.encode()).hexdigest()
