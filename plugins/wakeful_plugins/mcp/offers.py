"""One server's tools as Wakeful's."""

import hashlib
import json
import re
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.types import Tool

from wakeful_sdk import Plugin, ToolContext, ToolError, ToolOptions

from .config import Server
from .effects import destinations_of, effect_of

TOOL_LIMIT = 300  # so that one server cannot use up the plugin's thousand
_NAME_LIMIT_CHARS, _TITLE_LIMIT_CHARS, _DESCRIPTION_LIMIT_CHARS = 64, 70, 8000

Caller = Callable[[str, dict[str, Any]], Awaitable[object]]


def tool_name(server: str, tool: str) -> str:
    """It depends on nothing else, so an approval never passes to another tool as servers come and go."""
    name = f"mcp_{server}__{tool}"
    legal = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if legal == name and len(name) <= _NAME_LIMIT_CHARS and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{legal[: _NAME_LIMIT_CHARS - len(digest) - 1]}_{digest}"


class OfferedTools:
    """Keeps the tools that Wakeful offers in step with one server's list."""

    def __init__(self, plugin: Plugin, name: str, server: Server, call: Caller) -> None:
        self._plugin, self._name, self._server, self._call = plugin, name, server, call
        self._offered: dict[str, ToolOptions] = {}  # by the server's name for each
        self._logged: list[str] = []
        self._lock = threading.Lock()  # a lost connection's update may still be running

    def update(self, tools: list[Tool], left_out: dict[str, str]) -> str | None:
        """Gives what is wrong, if anything. It waits for Wakeful, so it belongs in a thread."""
        wanted = {tool.name: self._options_of(tool) for tool in tools[:TOOL_LIMIT]}
        problems = [f"only its first {TOOL_LIMIT} tools are offered"] * (len(tools) > TOOL_LIMIT)
        problems += [f"the tool {name!r} was left out: {why}" for name, why in left_out.items()]
        unknown = sorted(self._server.effects.keys() - wanted.keys())
        problems += [f"its effects name the tool {name!r}, which it does not have" for name in unknown]
        with self._lock:
            for tool in [tool for tool, options in self._offered.items() if wanted.get(tool) != options]:
                self._plugin.unregister("tool", self._offered.pop(tool)["name"])
            for tool in [tool for tool in wanted if tool not in self._offered]:
                try:
                    self._plugin.tool(self._function_for(tool), **wanted[tool])
                    self._offered[tool] = wanted[tool]
                except (PermissionError, ValueError) as refusal:
                    why, name = " ".join(str(refusal).split()), wanted[tool]["name"]
                    problems.append(why if name in why else f"the tool {name!r} was refused: {why}")
            for problem in problems:  # the plugin's error has room only for the first few
                if problem not in self._logged:
                    print(f"{self._name}: {self._server.masked(problem)}")
            self._logged = problems
        return self._server.masked("; ".join(problems)) or (None if tools else "it has no tools")

    def _options_of(self, tool: Tool) -> ToolOptions:
        effect = self._server.effects.get(tool.name) or effect_of(tool)
        is_read_only = effect in ("reads", "fetches")
        title = " ".join(self._server.masked(tool.title or tool.name).split())
        description = self._server.masked(tool.description or tool.name)
        options = ToolOptions(
            name=tool_name(self._name, tool.name),
            description=f"{description[:_DESCRIPTION_LIMIT_CHARS].strip()} (From the MCP server {self._name}.)",
            parameters={"type": "object", "properties": {}} | tool.input_schema,
            title=f"{title[:_TITLE_LIMIT_CHARS]} ({self._name[:25]})",
            effect=effect,
            destinations=destinations_of(tool, effect),
            read_only=is_read_only,
            parallel=is_read_only,
            sensitive=not is_read_only if self._server.sensitive == "writes" else self._server.sensitive,
            untrusted=True,
        )
        if self._server.timeout_s:
            options["timeout_s"] = self._server.timeout_s
        return options

    def _function_for(self, tool: str) -> Callable[..., Awaitable[object]]:
        async def call(_caller: ToolContext, **arguments: Any) -> object:
            server, root = self._server, str(self._plugin.workspace.root)
            if not _caller.sender.is_owner and (server.has_workspace or root in str([server.args, server.env])):
                raise ToolError(f"the server {self._name} works in the owner's workspace, so a guest cannot use it")
            return await self._call(tool, arguments)

        return call
