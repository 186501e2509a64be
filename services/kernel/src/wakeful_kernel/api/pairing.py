"""Changing whose an account is. What its former holder had under way through it ends, as a lost phone needs."""

from wakeful_common.messages import Empty, Origin, Pairing
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.parts import Parts


class Pairer:
    def __init__(self, parts: Parts, agents: Agents) -> None:
        self._people, self._outbox, self._agents = parts.people, parts.outbox, agents

    async def pair(self, pairing: Pairing) -> Empty:
        if pairing.account not in self._people.accounts_of(pairing.user):
            await self.unpair(pairing.account)
        await self._people.pair(pairing)
        return Empty()

    async def unpair(self, account: Origin) -> Empty:
        await self._people.unpair(account)
        await self._agents.stop_all_from(account)
        await self._outbox.fail_all_to(account)
        return Empty()
