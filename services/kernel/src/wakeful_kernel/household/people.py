"""Who is who: the guests, the accounts that the owner has paired, the tokens given out, and each guest's tools."""

import asyncio
import hashlib
import secrets
from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.errors import ConflictError, ForbiddenError, NotFoundError, UnauthorizedError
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
    Spelling,
    ToolList,
)
from wakeful_common.names import OWNERS_NAMES, folded, new_name
from wakeful_kernel.extensions.registry import Registry, Tool
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender

STRANGER_LIMIT = 100


class Guest(Struct, frozen=True, omit_defaults=True):
    has_data: bool = False
    granted_tools: list[str] = []
    revoked_at: float | None = None  # until all that ran for them is stopped or paused
    is_being_removed: bool = False


class Stranger(Struct, frozen=True):
    account: Origin
    number: int  # higher for one that wrote later
    is_blocked: bool = False


class Directory:
    """Tells whose a name, an account or a token is, and which tools that person may use."""

    def __init__(
        self,
        guests: Records[Guest],
        pairings: Records[Pairing],
        strangers: Records[Stranger],
        sign_ins: Records[str],
        withheld: Records[list[str]],
        registry: Registry,
    ) -> None:
        self.guests = guests  # by name, as it was first spelled
        self._pairings, self._strangers = pairings, strangers
        self._sign_ins = sign_ins  # a token's key -> the guest whose it is, or "" for the owner
        self._withheld = withheld  # by guest
        self._registry = registry
        registry.granted_to = lambda user: self.guests.get(user, Guest()).granted_tools
        for user in filter(None, [*sign_ins.values(), *withheld, *(each.user for each in pairings.values())]):
            self._note(user)

    def names(self) -> list[str]:
        """Of the guests."""
        return sorted(name for name, guest in self.guests.items() if not guest.is_being_removed)

    def named(self, typed: str) -> str | None:
        """The person whom a typed name means, which is None for the owner. Raises NotFoundError."""
        if (user := self._find(typed)) is None and folded(typed) in OWNERS_NAMES:
            return None
        if user is None or self.guests[user].is_being_removed:
            raise _unknown(typed)
        return user

    def known(self, typed: str) -> str:
        """A guest's name, also while they are being removed. Raises NotFoundError."""
        if (user := self._find(typed)) is None:
            raise _unknown(typed)
        return user

    def spelled(self, typed: str) -> str:
        """The name that this guest has, or would get. Raises InvalidError or ConflictError if it cannot be used."""
        if (user := self._find(typed)) is None:
            return new_name(typed)
        if self.guests[user].is_being_removed:
            raise ConflictError(f"{user} is being removed. The name can be used again once that has finished.")
        return user

    async def spelling(self, typed: str) -> Spelling:
        user = self.spelled(typed)
        return Spelling(user, self.guests.get(user, Guest()).has_data)

    def admit(self, sender: Sender) -> Sender:
        """For whatever is about to store something of theirs. Gives the sender with the name as it is spelled."""
        if sender.user is None:
            return sender
        self.note_data_of([user := self.spelled(sender.user)])
        return replace(sender, user=user)

    def note_data_of(self, users: Iterable[str | None]) -> None:
        """The names are taken as they are, since the data is stored under them."""
        for user in filter(None, users):
            self._note(user, has_data=True)

    def sender_at(self, origin: Origin) -> Sender:
        account = Origin(origin.channel, origin.account)
        if pairing := self._pairings.get(_key(account)):
            return Sender(pairing.user, origin.group and f"{origin.channel}:{origin.group}")
        if (stranger := self._strangers.get(_key(account))) and stranger.is_blocked:
            raise ForbiddenError(f"The account {origin.account!r} is blocked.")
        if (waiting := self._unpaired(is_blocked=False))[-1:] != [account]:
            self._strangers.put(_key(account), Stranger(account, self._next_number()))
            if stranger is None and len(waiting) >= STRANGER_LIMIT:
                self._strangers.delete(_key(waiting[0]))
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
        names = {*(tool.name for tool in self._tools(for_guests=True)), *self._registry.granted_to(sender.user)}
        return sorted(names.difference(withheld))

    def describe(self, user: str | None) -> Person:
        guest = self.guests.get(user or "", Guest())
        held = [self._access_at(key) for key, holder in self._sign_ins.items() if holder == (user or "")]
        return Person(
            user,
            self.accounts_of(user),
            has_sign_in=Access(user) in held,
            withheld_tools=self._withheld.get(user or "", []),
            has_client_token=Access(user, is_for_clients=True) in held,
            granted_tools=guest.granted_tools,
            has_data=guest.has_data,
            is_being_removed=guest.is_being_removed,
        )

    async def listing(self, _: Empty) -> People:
        def tools(for_guests: bool) -> list[GuestTool]:
            return [GuestTool(tool.name, tool.spec.description) for tool in self._tools(for_guests)]

        return People(
            [self.describe(user) for user in [None, *sorted(self.guests)]],
            strangers=self._unpaired(is_blocked=False),
            guest_tools=tools(for_guests=True),
            other_tools=tools(for_guests=False),
            blocked=self._unpaired(is_blocked=True),
        )

    async def withhold(self, request: ToolList) -> Empty:
        """Any tool's name is taken, since its plugin may be down or not installed yet."""
        user, tools = self._enrol(request.user), sorted(set(request.tools))
        await (self._withheld.put(user, tools) if tools else self._withheld.delete(user))
        return Empty()

    async def grant(self, request: ToolList) -> Empty:
        user = self._enrol(request.user)
        await self.guests.put(user, replace(self.guests[user], granted_tools=sorted(set(request.tools))))
        return Empty()

    async def pair(self, pairing: Pairing) -> None:
        pairing = replace(pairing, user=pairing.user and self._enrol(pairing.user))
        self._strangers.delete(_key(pairing.account))
        await self._pairings.put(_key(pairing.account), pairing)

    async def unpair(self, account: Origin) -> None:
        """It is then as if the account had never written, and had not been blocked."""
        self._strangers.delete(_key(account))
        await self._pairings.delete(_key(account))

    async def block(self, account: Origin) -> None:
        await self._strangers.put(_key(account), Stranger(account, self._next_number(), is_blocked=True))

    async def issue_sign_in(self, access: Access) -> str:
        """Replaces that person's earlier token of the same kind. Only its hash is kept."""
        access = replace(access, user=access.user and self._enrol(access.user))
        token = (CLIENT_TOKEN_PREFIX if access.is_for_clients else SIGN_IN_PREFIX) + secrets.token_urlsafe(32)
        await asyncio.gather(*self.revoke(access), self._sign_ins.put(_key_of_token(token), access.user or ""))
        return token

    def revoke(self, access: Access) -> list[asyncio.Future[None]]:
        """Gives the writes, which are none if there was no such token."""
        return [self._sign_ins.delete(key) for key in list(self._sign_ins) if self._access_at(key) == access]

    def shut_out(self, user: str) -> None:
        """Begins a removal. In one write they lose every way in, and their name is put out of use."""
        self.revoke(Access(user))
        self.revoke(Access(user, is_for_clients=True))
        for account in self.accounts_of(user):
            self._pairings.delete(_key(account))
        self._withheld.delete(user)
        self.guests.put(user, Guest(has_data=True, is_being_removed=True))

    async def holder_of(self, token: str) -> Access:
        if (key := _key_of_token(token)) not in self._sign_ins:
            kind = "client token" if token.startswith(CLIENT_TOKEN_PREFIX) else "sign-in"
            raise UnauthorizedError(f"That {kind} is wrong, or the owner has revoked it.")
        return self._access_at(key)

    def _access_at(self, key: str) -> Access:
        return Access(self._sign_ins[key] or None, is_for_clients=key.startswith(CLIENT_TOKEN_PREFIX))

    def _find(self, typed: str) -> str | None:
        """The exact name comes first, since a home may hold both `ben` and `Ben` from when they were two people."""
        if typed in self.guests:
            return typed
        wanted = folded(typed)
        return min((name for name in self.guests if folded(name) == wanted), default=None)

    def _enrol(self, typed: str) -> str:
        self._note(user := self.spelled(typed))
        return user

    def _note(self, user: str, has_data: bool = False) -> None:
        if (guest := self.guests.get(user)) is None or (has_data and not guest.has_data):
            self.guests.put(user, replace(guest or Guest(), has_data=has_data))

    def _unpaired(self, is_blocked: bool) -> list[Origin]:
        """The latest is last."""
        strangers = sorted(self._strangers.values(), key=lambda each: each.number)
        return [each.account for each in strangers if each.is_blocked == is_blocked]

    def _next_number(self) -> int:
        return max((each.number for each in self._strangers.values()), default=0) + 1

    def _tools(self, for_guests: bool) -> list[Tool]:
        return [tool for tool in self._registry.tools() if tool.offer.guests == for_guests and not tool.is_aid]


def _unknown(typed: str) -> NotFoundError:
    return NotFoundError(f"There is no guest named {typed[:70]!r}.")


def _key(account: Origin) -> str:
    return msgspec.json.encode([account.channel, account.account]).decode()


def _key_of_token(token: str) -> str:
    """Its hash, marked if it is a client token."""
    return CLIENT_TOKEN_PREFIX * token.startswith(CLIENT_TOKEN_PREFIX) + hashlib.sha256(token.encode()).hexdigest()
