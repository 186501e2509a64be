"""`logs`."""

import asyncio
from contextlib import suppress

from wakeful_cli.plugins.api import LogLine, PluginApi
from wakeful_cli.screen import show
from wakeful_common.errors import UnavailableError

_POLL_S = 0.25


async def print_log(api: PluginApi, name: str, follow: bool) -> None:
    lines, last = await api.log(name, after=0), None
    while True:
        show(*(f"{line.at.astimezone():%Y-%m-%d %H:%M:%S}  {line.text}" for line in lines))
        if not follow:
            return
        last, lines = lines[-1] if lines else last, []
        await asyncio.sleep(_POLL_S)
        with suppress(UnavailableError):  # Wakeful may be restarting
            lines = await _lines_since(api, name, last)


async def _lines_since(api: PluginApi, name: str, last: LogLine | None) -> list[LogLine]:
    """Numbers begin again when Wakeful restarts. So the last line is asked for too, to see that it is the same log."""
    if last:
        lines = await api.log(name, after=last.number - 1)
        if lines[:1] == [last]:
            return lines[1:]
    return await api.log(name, after=0)
