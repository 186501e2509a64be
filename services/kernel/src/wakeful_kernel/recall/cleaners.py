"""Plugins' cleaners, which shape a text before it is scored."""

import asyncio
from dataclasses import dataclass

from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_protocol.offers import CleanerOffer, MemoryPolicy
from wakeful_protocol.wire import RUN_CLEANER, TextRequest
from wakeful_sdk import ToolContext


@dataclass(frozen=True)
class Cleaners:
    """Runs the cleaner that a text's policy names."""

    registry: Registry
    timeout_s: float

    async def clean(self, text: str, policy: MemoryPolicy, on: ToolContext) -> str:
        """A cleaner that fails or is gone is skipped, like a handler."""
        if not policy.cleaner_name or not (cleaner := self.registry.find(CleanerOffer, policy.cleaner_name)):
            return text
        try:
            async with asyncio.timeout(self.timeout_s):
                return await cleaner.callee.call(RUN_CLEANER, TextRequest(cleaner.name, text), str, on)
        except (PluginError, TimeoutError) as error:
            cleaner.callee.report(f"the cleaner {cleaner.name} failed: {str(error) or 'it took too long'}")
            return text
