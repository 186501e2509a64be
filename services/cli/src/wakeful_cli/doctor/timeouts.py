"""Keeps one thing that hangs from holding up the rest."""

import asyncio
from collections.abc import Awaitable

from wakeful_cli.doctor.findings import Finding, fault

CHECK_LIMIT_S = 5


async def bounded(
    subject: str, check: Awaitable[list[Finding]], fix: str, limit_s: float = CHECK_LIMIT_S
) -> list[Finding]:
    """The check's findings, or a fault if it hangs or fails."""
    try:
        async with asyncio.timeout(limit_s):
            return await check
    except TimeoutError:
        return [fault(subject, f"It did not answer in {limit_s:g} s.", fix)]
    except Exception as error:  # each client has errors of its own, and the other checks must still be reported
        return [fault(subject, str(error).strip().partition("\n")[0] or type(error).__name__, fix)]
