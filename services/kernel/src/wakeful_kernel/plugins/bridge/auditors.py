"""Hands the audit trail to the plugins that ask for it, and drops what all of them have taken."""

import asyncio

from wakeful_common.errors import UnavailableError
from wakeful_kernel.extensions.registry import PluginError, Registry, Served
from wakeful_kernel.state.audit import AuditTrail
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import AuditorOffer
from wakeful_protocol.wire import WRITE_AUDIT, AuditBatch
from wakeful_sdk import AuditEntry

_GATHER_S = 1  # so that a turn never waits for a log, and a busy minute makes few writes


class Auditors:
    """Sends audit entries to each auditing plugin, and remembers how far each has got."""

    def __init__(self, trail: AuditTrail, registry: Registry, timeout_s: float) -> None:
        self._trail, self._registry, self._timeout_s = trail, registry, timeout_s
        self._taken: dict[str, int] = {}  # by plugin, the last number that it has
        trail.is_wanted = lambda: bool(registry.held(AuditorOffer))

    async def run(self) -> None:
        while True:
            self._trail.has_grown.clear()
            try:
                if await self._hand_over():
                    await self._trail.has_grown.wait()
            except UnavailableError:
                pass
            await asyncio.sleep(_GATHER_S)

    async def _hand_over(self) -> bool:
        """Whether nothing is left."""
        while True:
            async with self._trail.handing_over:
                if not (entries := await self._trail.oldest()):
                    return True
                auditors = self._registry.held(AuditorOffer)
                if not all([await self._give(each, list(entries.values())) for each in auditors]):
                    return False
                await self._trail.drop(list(entries))

    async def _give(self, auditor: Served[AuditorOffer], entries: list[AuditEntry]) -> bool:
        if not (due := [each for each in entries if each.number > self._taken.get(auditor.plugin, 0)]):
            return True
        try:
            async with asyncio.timeout(self._timeout_s):
                await auditor.callee.call(WRITE_AUDIT, AuditBatch(auditor.name, due), Loose)
        except (PluginError, TimeoutError) as error:
            auditor.callee.report(f"audit entries wait in the journal: {str(error) or 'it took too long'}")
            return False
        self._taken[auditor.plugin] = due[-1].number
        auditor.callee.report(None)
        return True
