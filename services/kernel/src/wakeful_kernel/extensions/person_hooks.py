"""Tells the plugins that keep something by person what has become of a guest, and asks them for an export."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from wakeful_common.errors import UnavailableError
from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_protocol.offers import PersonHookOffer
from wakeful_protocol.wire import RUN_PERSON_HOOK, PersonRequest, ToolResult


@dataclass(frozen=True)
class PersonHooks:
    """Runs one hook in every plugin that has it."""

    registry: Registry
    timeout_s: float

    async def tell(self, hook: Literal["removed", "revoked", "export"], user: str) -> dict[str, ToolResult]:
        """By plugin. If one fails or is down, this raises UnavailableError once the others are done."""
        results, failures = {}, []
        for entry in [each for each in self.registry.held(PersonHookOffer) if each.name == hook]:
            try:
                async with asyncio.timeout(self.timeout_s):
                    request = PersonRequest(hook, user)
                    results[entry.plugin] = await entry.callee.call(RUN_PERSON_HOOK, request, ToolResult)
            except (PluginError, TimeoutError) as error:
                failures.append(f"The plugin {entry.plugin} failed: {str(error) or 'it took too long'}.")
        if failures:
            raise UnavailableError(" ".join(failures))
        return results
