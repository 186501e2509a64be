"""Finds the guests of a home from before the directory listed everyone who has data."""

import asyncio

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import LIST_SCOPES, Empty
from wakeful_common.scopes import guest_in
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records

_DONE = "earlier_guests"
_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 60
_TIMEOUT_S = 120


async def enrol_earlier_guests(people: Directory, journal: Journal, bus: Bus, migrations: Records[bool]) -> None:
    """Those with no conversation, who are known only by a message's status or by their memory."""
    retry_s = _FIRST_RETRY_S
    while _DONE not in migrations:
        try:
            scopes = await bus.call(LIST_SCOPES, Empty(), _TIMEOUT_S)
            senders = {each.sender.user async for each in journal.outcomes()}
        except WakefulError:
            await asyncio.sleep(retry_s)
            retry_s = min(retry_s * 2, _LAST_RETRY_S)
            continue
        people.note_data_of([*senders, *map(guest_in, scopes)])
        if not (senders or scopes):  # an empty home is left unwritten, so that it can be restored into
            return
        migrations.put(_DONE, True)
