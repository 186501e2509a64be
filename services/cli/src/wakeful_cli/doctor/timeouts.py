"""Keeps one thing that hangs from holding up the rest."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from wakeful_cli.doctor.findings import Finding, fault

_Result = TypeVar("_Result")

CHECK_LIMIT_S = 5


async def in_thread(work: Callable[[], _Result]) -> _Result:
    """A daemon thread, because a dead disk or engine must not keep the command from ending."""
    outcome: Future[_Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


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
