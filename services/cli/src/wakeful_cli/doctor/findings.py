"""What a check finds, and the time limit that keeps one that hangs from holding up the rest."""

import asyncio
from collections.abc import Awaitable, Iterable

from msgspec import Struct

from wakeful_common.store.damage import DamageError
from wakeful_sdk import Finding as Finding

CHECK_LIMIT_S = 5


class Report(Struct):
    findings: list[Finding]
    last_good_at: str | None = None
    changes: list[str] = []

    @property
    def fault_count(self) -> int:
        return sum(each.state == "fault" for each in self.findings)


def ok(subject: str, detail: str) -> Finding:
    return Finding(subject, "ok", detail)


def warning(subject: str, cause: str, fix: str) -> Finding:
    return Finding(subject, "warning", cause, fix)


def fault(subject: str, cause: str, fix: str) -> Finding:
    return Finding(subject, "fault", cause, fix)


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


async def together(checks: Iterable[Awaitable[list[Finding]]]) -> list[Finding]:
    return [finding for findings in await asyncio.gather(*checks) for finding in findings]


async def bounded(
    subject: str, check: Awaitable[list[Finding]], fix: str, limit_s: float = CHECK_LIMIT_S
) -> list[Finding]:
    """The check's findings, or a fault if it hangs or fails."""
    try:
        async with asyncio.timeout(limit_s):
            return await check
    except TimeoutError:
        return [fault(subject, f"It did not answer in {limit_s:g} s.", fix)]
    except DamageError as error:
        return [fault(subject, error.cause, error.fix)]
    except Exception as error:  # each client has errors of its own, and the other checks must still be reported
        return [fault(subject, str(error).strip().partition("\n")[0] or type(error).__name__, fix)]
