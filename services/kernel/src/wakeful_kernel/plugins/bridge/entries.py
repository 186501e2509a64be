"""Checks what a plugin offers, and makes the registry's entries of it."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from wakeful_common.errors import InvalidError
from wakeful_kernel.conversation.media import MediaCache, hashed
from wakeful_kernel.extensions.registry import Callee, Entry, Handler, Served, Tool
from wakeful_kernel.extensions.schema import Schema
from wakeful_kernel.plugins.bridge.channels import output_tool
from wakeful_kernel.plugins.bridge.refusals import as_refusal
from wakeful_protocol import offers, rules, wire
from wakeful_protocol.references import with_references
from wakeful_sdk import StageContext, ToolContext, Untrusted


class EntryMaker:
    """Turns an offer into registry entries that call the plugin."""

    def __init__(
        self, media: MediaCache, new_id: Callable[[], str], reaches_workspace: Callable[[list[str]], bool]
    ) -> None:
        self._media, self._new_id, self._reaches_workspace = media, new_id, reaches_workspace

    def make(self, plugin: str, callee: Callee, offer: offers.AnyOffer, capabilities: list[str]) -> list[Entry[Any]]:
        """Raises InvalidError or ForbiddenError."""
        with as_refusal():
            rules.check_offer(offer, capabilities)
        try:
            match offer:
                case offers.ToolOffer():
                    activity = callee.activity if self._reaches_workspace(capabilities) else None
                    invoke, is_personal = partial(self._call_tool, callee, offer.name), "workspaces" in capabilities
                    return [Tool(plugin, offer, invoke, activity=activity, uses_callers_workspace=is_personal)]
                case offers.HandlerOffer():
                    return [Handler(plugin, offer, partial(_run_handler, callee, offer.name), callee.report)]
                case offers.OutputChannelOffer():
                    return [channel := Served(plugin, offer, callee), output_tool(channel, self._media, self._new_id)]
                case offers.SettingsOffer():
                    Schema(offer.schema)
        except ValueError as error:
            raise InvalidError(str(error).partition("\n")[0][:300]) from None
        return [Served(plugin, offer, callee)]

    async def _call_tool(self, callee: Callee, name: str, arguments: dict[str, Any], context: ToolContext) -> str:
        request = wire.ToolRequest(name, arguments, context)
        result = await callee.call(wire.CALL_TOOL, request, wire.ToolResult, context)
        media = await hashed(result.media)
        self._media.put(context.sender, media)
        text = with_references(result.text, media)
        return Untrusted(text) if result.untrusted else text


async def _run_handler(callee: Callee, name: str, context: StageContext) -> StageContext:
    on, result = ToolContext(message_id=context.message_id, sender=context.sender), cast(Any, type(context) | None)
    changed: StageContext | None = await callee.call(wire.RUN_STAGE, {"name": name, "context": context}, result, on)
    return changed or context
