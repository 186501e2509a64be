"""Plugins' cleaners, which shape a text before it is scored."""

import asyncio

from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.parts import Parts
from wakeful_protocol.offers import CleanerOffer, MemoryPolicy
from wakeful_protocol.wire import RUN_CLEANER, TextRequest
from wakeful_sdk import ToolContext


async def cleaned(parts: Parts, text: str, policy: MemoryPolicy, on: ToolContext) -> str:
    """A cleaner that fails or is gone is skipped, like a handler."""
    if not policy.cleaner_name or not (cleaner := parts.registry.find(CleanerOffer, policy.cleaner_name)):
        return text
    try:
        async with asyncio.timeout(parts.settings.handler_timeout_s):
            return await cleaner.callee.call(RUN_CLEANER, TextRequest(cleaner.name, text), str, on)
    except (PluginError, TimeoutError) as error:
        cleaner.callee.report(f"the cleaner {cleaner.name} failed: {str(error) or 'it took too long'}")
        return text
