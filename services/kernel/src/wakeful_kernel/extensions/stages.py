"""Gives an input its stages: the registry's handlers, each traced and within its time."""

import asyncio
from dataclasses import dataclass

from wakeful_common.telemetry import span
from wakeful_kernel.extensions.registry import Handler, PluginError, Registry
from wakeful_kernel.state.frame import Input
from wakeful_protocol.rules import is_wanted
from wakeful_protocol.stages import HandlerError, Stages
from wakeful_sdk import OnInput, StageContext


@dataclass(frozen=True)
class StageHandlers:
    """Calls the handlers that plugins have registered."""

    registry: Registry
    timeout_s: float

    def stages_of(self, item: Input) -> Stages[Handler]:
        return Stages(self.registry.handlers, self._invoke, item.context)

    def want_input(self, item: Input) -> bool:
        unseen = OnInput(message_id=item.id, sender=item.sender, text=item.text)
        return any(is_wanted(each.offer, unseen) for each in self.registry.handlers("on_input"))

    async def _invoke(self, handler: Handler, context: StageContext) -> StageContext:
        with span(f"stage {context.stage}", {"wakeful.plugin": handler.plugin}):
            try:
                async with asyncio.timeout(self.timeout_s):
                    return await handler.invoke(context)
            except TimeoutError:
                raise HandlerError(f"it took over {self.timeout_s:g} s") from None
            except PluginError as error:
                raise HandlerError(str(error)) from None
