"""Removes a guest, or revokes their sign-in. Each is journalled first, and tried until all of it is done."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError, UnavailableError, WakefulError
from wakeful_common.messages import Access, Empty
from wakeful_common.tasks import Background
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.api.erasing import Eraser
from wakeful_kernel.api.intake import Intake
from wakeful_kernel.extensions.person_hooks import PersonHooks
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Input
from wakeful_kernel.state.journal import Journal

_log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 10


@dataclass(eq=False)
class Removals:
    """Takes each guest who is marked in the directory as being removed or revoked through the rest of that."""

    people: Directory
    intake: Intake
    agents: Agents
    journal: Journal
    outbox: Outbox
    eraser: Eraser
    hooks: PersonHooks
    background: Background
    clock: Callable[[], float]
    _one_try: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))  # by guest
    _failures: dict[str, str] = field(default_factory=dict)  # why the last try failed, by guest

    @property
    def problem(self) -> str | None:
        return " ".join(self._failures.values()) or None

    def resume(self) -> None:
        """Those that the last run left unfinished."""
        for user, guest in self.people.guests.items():
            if guest.is_being_removed or guest.revoked_at is not None:
                self.background.spawn(self._keep_trying(user))

    async def remove(self, typed: str) -> Empty:
        await self.journal.check()
        user = self.people.known(typed)
        accounts = {(each.channel, each.account) for each in self.people.accounts_of(user)}
        self.outbox.drop_those(lambda each: (each.to.channel, each.to.account) in accounts)
        self.people.shut_out(user)
        if failure := await self._begin(user):
            raise UnavailableError(failure)
        return Empty()

    async def revoke(self, access: Access) -> Empty:
        """A token for apps only stops working. With a sign-in, what the guest has under way ends too."""
        with suppress(NotFoundError):
            access = replace(access, user=access.user and self.people.known(access.user))
        written = self.people.revoke(access)
        if written and (user := access.user) and not access.is_for_clients:
            self.people.guests.put(user, replace(self.people.guests[user], revoked_at=self.clock()))
            await self._begin(user)
        await asyncio.gather(*written)
        return Empty()

    async def _begin(self, user: str) -> str | None:
        """Gives the first try's failure. The work goes on if the caller hangs up."""

        async def first_try() -> str | None:
            is_being_retried = user in self._failures
            if (failure := await self._try(user)) and not is_being_retried:
                self.background.spawn(self._keep_trying(user))
            return failure

        return await asyncio.shield(self.background.spawn(first_try()))

    async def _keep_trying(self, user: str) -> None:
        retry_s = _FIRST_RETRY_S
        while await self._try(user):
            await asyncio.sleep(retry_s)
            retry_s = min(retry_s * 2, _LAST_RETRY_S)

    async def _try(self, user: str) -> str | None:
        async with self._one_try[user]:
            guest, unfinished = self.people.guests.get(user), ""
            try:
                if guest and guest.is_being_removed:
                    unfinished = f"{user} is shut out, but some of their data is still there"
                    await self._remove(user)
                elif guest and guest.revoked_at is not None:
                    unfinished = f"The sign-in of {user} is revoked, but their jobs are not paused yet"
                    await self._suspend(user, guest.revoked_at)
            except WakefulError as error:
                failure = f"{unfinished}. Wakeful keeps trying. {error}"
                if user not in self._failures:
                    _log.warning(failure)
                self._failures[user] = failure
                return failure
            self._failures.pop(user, None)
            return None

    async def _remove(self, user: str) -> None:
        await self._stop(lambda item: item.sender.user == user)
        await self.eraser.erase(user)
        await self.people.guests.delete(user)

    async def _suspend(self, user: str, revoked_at: float) -> None:
        """A later try spares what they have sent since, with a new sign-in or through a channel."""
        await self._stop(lambda item: item.sender.user == user and item.accepted_at <= revoked_at)
        await self.hooks.tell("revoked", user)
        if (guest := self.people.guests[user]).revoked_at == revoked_at:
            await self.people.guests.put(user, replace(guest, revoked_at=None))

    async def _stop(self, is_to_stop: Callable[[Input], bool]) -> None:
        await self.intake.await_arrivals()
        await self.agents.stop_until_none(is_to_stop)
