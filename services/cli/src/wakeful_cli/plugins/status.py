"""A plugin's log, and its state in words, with the command that moves it on."""

import asyncio
import json
import shlex
import textwrap
from contextlib import suppress

from wakeful_cli.plugins.api import LogLine, PluginApi
from wakeful_cli.screen import columns, one_line, show
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import PluginState

_TOOLS_LIMIT_CHARS = 60
_POLL_S = 0.25


async def list_plugins(api: PluginApi, as_json: bool) -> None:
    if as_json:
        print(json.dumps(await api.listing(), indent=2))  # in ASCII, so with no terminal escapes
    elif not (states := await api.states()):
        show("There are no plugins. `wakeful plugin new NAME` starts one.")
    else:
        heading, *rows = columns([("NAME", "VERSION", "STATE", "ORIGIN", "TOOLS"), *map(_row_of, states)])
        show(heading)
        for row, state in zip(rows, states, strict=True):
            show(row, *(f"  {remark}" for remark in _remarks_on(state)))


async def restart_plugin(api: PluginApi, name: str) -> None:
    report(await api.restart(name))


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


def require_loaded(state: PluginState) -> None:
    """Other errors, such as a tool's name being taken, leave the rest of the plugin working."""
    if state.state in ("failed", "restarting") or state.load_failed:
        cause = one_line(state.error or state.state).rstrip(".")
        raise WakefulError(f"{one_line(state.name)}: {cause}. See `{command_for(state, 'logs')}`.")


def report(state: PluginState) -> None:
    """Say where a change has left the plugin. Raises WakefulError if it could not load."""
    require_loaded(state)
    tools = f" Tools: {', '.join(state.tools)}." if state.tools else ""
    show(f"{state.name} is not ready yet." if state.needs else f"{state.name} is ready.{tools}", *_remarks_on(state))


def ungranted(state: PluginState) -> list[str]:
    return [each for each in state.capabilities if each not in state.granted]


def command_for(state: PluginState, command: str) -> str:
    return one_line(f"wakeful plugin {command} {shlex.quote(state.name)}")


def _row_of(state: PluginState) -> tuple[str, ...]:
    tools = textwrap.shorten(", ".join(state.tools), _TOOLS_LIMIT_CHARS, break_on_hyphens=False, placeholder=" ...")
    return state.name, state.version[:20] or "-", state.state, state.origin, tools or "-"


def _remarks_on(state: PluginState) -> list[str]:
    remarks = [f"Error: {state.error}"] if state.error else []
    if state.needs:
        remarks.append(f"It needs {state.needs.rstrip('.')}. {advice_on(state)}")
    if state.shadows:
        remarks.append(f"It is used in place of the {state.shadows} plugin of that name.")
    return remarks


def advice_on(state: PluginState) -> str:
    """For a plugin that needs something."""
    if ungranted(state):
        return f"Run `{command_for(state, 'grant')}`."
    if "setting" in (state.needs or ""):
        return f"Run `{command_for(state, 'set')}`."
    return f"Once it has that, run `{command_for(state, 'restart')}`."
