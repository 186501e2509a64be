"""Checks what a plugin offers, and makes the registry's entries of it."""

from functools import partial
from typing import Any, cast

from wakeful_common.errors import InvalidError
from wakeful_kernel.media import hashed
from wakeful_kernel.parts import Parts
from wakeful_kernel.plugins.channels import output_tool
from wakeful_kernel.plugins.refusals import as_refusal
from wakeful_kernel.registry import Callee, Entry, Handler, Served, Tool
from wakeful_kernel.schema import Schema
from wakeful_sdk import StageContext, ToolContext
from wakeful_sdk import _offers as offers
from wakeful_sdk import _protocol as protocol
from wakeful_sdk import _rules as rules
from wakeful_sdk._references import with_references


def require(capability: str, capabilities: list[str]) -> None:
    with as_refusal():
        rules.require(capability, capabilities)


class EntryMaker:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def make(self, plugin: str, callee: Callee, offer: offers.AnyOffer, capabilities: list[str]) -> list[Entry[Any]]:
        """Raises InvalidError or ForbiddenError."""
        with as_refusal():
            rules.check_offer(offer, capabilities)
        try:
            match offer:
                case offers.ToolOffer():
                    return [Tool(plugin, offer, partial(self._call_tool, callee, offer.name))]
                case offers.HandlerOffer():
                    return [Handler(plugin, offer, partial(_run_handler, callee, offer.name), callee.report)]
                case offers.OutputChannelOffer():
                    return [channel := Served(plugin, offer, callee), output_tool(self._parts, channel)]
                case offers.SettingsOffer():
                    Schema(offer.schema)
        except ValueError as error:
            raise InvalidError(str(error).partition("\n")[0][:300]) from None
        return [Served(plugin, offer, callee)]

    async def _call_tool(self, callee: Callee, name: str, arguments: dict[str, Any], context: ToolContext) -> str:
        request = protocol.ToolRequest(name, arguments, context)
        result = await callee.call(protocol.CALL_TOOL, request, protocol.ToolResult, context)
        media = await hashed(result.media)
        self._parts.media.put(context.sender, media)
        return with_references(result.text, media)


async def _run_handler(callee: Callee, name: str, context: StageContext) -> StageContext:
    on, result = ToolContext(message_id=context.message_id, sender=context.sender), cast(Any, type(context) | None)
    changed: StageContext | None = await callee.call(protocol.RUN_STAGE, {"name": name, "context": context}, result, on)
    return changed or context
