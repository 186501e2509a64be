"""Mends a server's list of tools before the library checks it, since that refuses the whole list for one fault."""

from typing import Any, Literal

import msgspec
from mcp.client import MCPMessage, SendNext

from .schemas import modern

_HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")


class _Tool(msgspec.Struct, rename="camel"):
    """All that Wakeful uses of one."""

    name: str
    title: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    annotations: dict[str, Any] | None = None


class _Schema(msgspec.Struct):
    """What the library asks of one."""

    type: Literal["object"]
    properties: dict[str, dict[str, Any] | bool] = {}
    required: list[str] = []


class ToolListRepair:
    """A middleware of the client that repairs or drops faulty tools. `left_out` says why, by the tool's name."""

    def __init__(self) -> None:
        self.left_out: dict[str, str] = {}

    async def __call__(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        if not message.params.get("cursor"):
            self.left_out = {}
        tools = []
        for tool in result["tools"]:
            try:
                tools.append(_mended(msgspec.convert(tool, _Tool)))
            except (msgspec.ValidationError, RecursionError) as error:
                name = tool.get("name") if isinstance(tool, dict) else tool
                self.left_out[str(name)[:100]] = str(error)
        return result | {"tools": tools}


def _mended(tool: _Tool) -> dict[str, Any]:
    schema = modern(tool.input_schema or {})
    if isinstance(kind := schema.setdefault("type", "object"), list) and "object" in kind:
        schema["type"] = "object"
    msgspec.convert(schema, _Schema)
    hints = tool.annotations or {}
    title = tool.title or hints.get("title")
    return {
        "name": tool.name,
        "title": title if isinstance(title, str) else None,
        "description": tool.description or tool.title or tool.name,
        "inputSchema": schema,
        "annotations": {name: hints[name] for name in _HINTS if isinstance(hints.get(name), bool)},
    }
