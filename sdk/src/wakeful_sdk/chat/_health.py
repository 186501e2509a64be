"""What a channel says of its state."""

import asyncio

from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import ToolError

_SHOWN_FOR_S = 600


class Incidents:
    """Each kind stays in the plugin's state for a while, though later messages flow."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._clearings: dict[str, asyncio.TimerHandle] = {}

    def report(self, kind: str, problem: str) -> None:
        self._plugin.report_health(problem, about=kind)
        if kind in self._clearings:
            self._clearings[kind].cancel()
        self._clearings[kind] = asyncio.get_running_loop().call_later(
            _SHOWN_FOR_S, lambda: self._plugin.report_health(about=kind)
        )


def words_of(error: BaseException) -> str:
    return (str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}".removesuffix(": "))[:300]
