"""Changing whose an account is. What its former holder had under way through it ends, as a lost phone needs."""

from dataclasses import dataclass

from wakeful_common.messages import Empty, Origin, Pairing
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Input


@dataclass(frozen=True)
class Pairer:
    """Pairs, blocks and unpairs accounts."""

    people: Directory
    outbox: Outbox
    agents: Agents

    async def pair(self, pairing: Pairing) -> Empty:
        if pairing.account not in self.people.accounts_of(pairing.user and self.people.spelled(pairing.user)):
            await self.unpair(pairing.account)
        await self.people.pair(pairing)
        return Empty()

    async def block(self, account: Origin) -> Empty:
        await self.unpair(account)
        await self.people.block(account)
        return Empty()

    async def unpair(self, account: Origin) -> Empty:
        await self.people.unpair(account)
        await self.agents.stop_those(lambda item: _came_through(account, item))
        await self.outbox.fail_all_to(account)
        return Empty()


def _came_through(account: Origin, item: Input) -> bool:
    origin = item.parent.origin if item.parent else item.origin
    return origin is not None and Origin(origin.channel, origin.account) == account
