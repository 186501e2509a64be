"""Takes plugins' paid calls to the gateway, with the person and the task that each is for."""

import asyncio
import logging
from dataclasses import dataclass

from wakeful_common.bus import Bus
from wakeful_common.errors import UnreachedError, WakefulError
from wakeful_common.messages import CHECK_CHARGE, RECORD_CHARGE, Payer, PluginCharge
from wakeful_common.tasks import Background
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.plugins.bridge.injection import sender_of
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.state.frame import Spent
from wakeful_protocol import wire

_log = logging.getLogger(__name__)

_GATEWAY_TIMEOUT_S = 20
_PLUGIN_WAITS_S = 1.5  # less than a stopped call has to end in
_RETRY_EVERY_S = 1


def payer_of(request: wire.OnBehalf, during: EnclosingCall | None) -> Payer:
    return Payer(sender_of(request, during), during.context.message_id if during and during.context else None)


@dataclass(frozen=True)
class SpendingBridge:
    bus: Bus
    agents: Agents
    tasks: Background

    async def check(self, instance: Instance, request: wire.ChargeRequest, during: EnclosingCall | None) -> None:
        charge = PluginCharge(instance.release.name, request.charge, payer_of(request, during))
        await self.bus.call(CHECK_CHARGE, charge, _GATEWAY_TIMEOUT_S)

    async def record(self, instance: Instance, request: wire.ChargeRequest, during: EnclosingCall | None) -> None:
        """The money is spent, so a gateway that is down costs the plugin neither its result nor the record."""
        charge = PluginCharge(instance.release.name, request.charge, payer_of(request, during))
        await asyncio.wait([self.tasks.spawn(self._deliver(charge))], timeout=_PLUGIN_WAITS_S)

    async def _deliver(self, charge: PluginCharge) -> None:
        while True:
            try:
                spending = await self.bus.call(RECORD_CHARGE, charge, _GATEWAY_TIMEOUT_S)
            except UnreachedError:
                await asyncio.sleep(_RETRY_EVERY_S)
            except WakefulError as error:  # sending it again might count it twice
                _log.warning("A paid call of %s may not have been counted: %s", charge.name, error)
                return
            else:
                if task := self.agents.task(charge.payer.message_id or ""):
                    task.frame.steps.append(Spent(spending))
                return
