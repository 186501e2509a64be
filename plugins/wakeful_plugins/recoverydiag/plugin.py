"""The diagnostic tools, and `/diag` for when the model is what is broken."""

import asyncio
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, ToolOptions, Untrusted

from . import endings, signatures, verdicts

plugin = Plugin("recoverydiag")

_OPTIONS = ToolOptions(read_only=True, no_memory=True)
_COMMAND_WAITS_S = 5  # a command has 8, and a machine in trouble is slow
_VERDICT_KEPT_S = 120

_examining: list[asyncio.Task[str]] = []


@plugin.tool(**_OPTIONS | {"title": "Explain a crash"})
async def diag_triage(
    exit_code: Annotated[int, Meta(ge=-64, le=255)] | None = None,
    signal: Annotated[str, Meta(max_length=20, description="A name or a number")] | None = None,
) -> str:
    """Explain an exit code or a signal. With neither, diagnose why Wakeful's plugins or containers have crashed."""
    if signal:
        return endings.explain_signal(signal)
    if exit_code is not None:
        return endings.explain_code(exit_code)
    return "\n".join(endings.crashes_in(await plugin.diagnose())) or "Nothing has crashed, as far as the log goes back."


@plugin.tool(**_OPTIONS | {"title": "Check the stores and the providers"})
async def diag_db() -> str:
    """Diagnose Wakeful's stores and databases for damage, and check its model provider settings."""
    return verdicts.of_stores_and_providers(await plugin.diagnose())


@plugin.tool(**_OPTIONS | {"title": "Scan the log for faults"})
async def diag_log_scan() -> str:
    """Scan Wakeful's log for the signs of known faults and errors."""
    log = (await plugin.diagnose()).log
    if signs := signatures.scan(log):
        return Untrusted("\n".join(map(str, signs)))  # a line of the log may quote any server
    return f"No known fault shows in the last {len(log):,} lines of the log."


@plugin.tool(**_OPTIONS | {"title": "List what has changed"})
async def diag_delta() -> str:
    """Tell what has changed since Wakeful last started healthy: its version, settings, models and plugins."""
    return verdicts.of_changes(await plugin.diagnose())


@plugin.tool(**_OPTIONS | {"title": "Find out what is broken"})
async def diag_loc() -> str:
    """Diagnose what is wrong with Wakeful: one verdict, with its evidence and the fix. Start here."""
    return Untrusted(verdicts.combined(await plugin.diagnose()))


@plugin.command("diag")
async def diag() -> str:
    """Find out what is broken. It needs no model."""
    if not _examining:
        _examining.append(asyncio.create_task(diag_loc()))
        asyncio.get_running_loop().call_later(_VERDICT_KEPT_S, _drop, _examining[0])
    examination = _examining[0]
    if not (await asyncio.wait([examination], timeout=_COMMAND_WAITS_S))[0]:
        return "Still looking. Send /diag again in a moment."
    _drop(examination)
    return examination.result()


def _drop(examination: asyncio.Task[str]) -> None:
    if examination in _examining:
        _examining.remove(examination)
