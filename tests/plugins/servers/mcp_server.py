"""MCP servers made with the official SDK: one on stdio, or given three ports, HTTP of 2026, HTTP of 2025 and SSE."""

import asyncio
import os
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

AUTHORIZATION = "Bearer the-key-of-the-server"


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools, start = await self.list_tools(), int(params.cursor or 0) if params else 0
        return types.ListToolsResult(
            tools=tools[start : start + 4], next_cursor=str(start + 4) if tools[start + 4 :] else None
        )


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def version(ctx: Context) -> str:
    return ctx.protocol_version


def reply(result: dict) -> types.CallToolResult:
    return types.CallToolResult.model_validate(result)


def fail() -> str:
    raise ToolError("the oven is cold")


def variable(name: str) -> str:
    print(f"{name} is {os.environ.get(name)}", file=sys.stderr, flush=True)
    return f"It is {os.environ.get(name)}."


def write(path: str) -> str:
    try:
        Path(path).write_text("written")
    except OSError as error:
        return error.strerror
    return "written"


async def wait(note: str) -> str:
    _touch(f"{note}.started")
    try:
        await asyncio.Event().wait()
    finally:
        _touch(f"{note}.cancelled")


def crash() -> str:
    print("KitchenError: on fire\nGoodbye", file=sys.stderr, flush=True)
    os._exit(1)


def pid() -> int:
    return os.getpid()


async def change(ctx: Context, new: list[str] = (), gone: list[str] = ()) -> str:
    for name in new:
        ctx.mcp_server.add_tool(_saying(name), name)
    for name in gone:
        ctx.mcp_server.remove_tool(name)
    await (ctx.session.send_tool_list_changed() if ctx.protocol_version < "2026" else ctx.notify_tools_changed())
    return "changed"


def _touch(name):
    Path(name).touch()


def _saying(name):
    return lambda: f"I am {name}"


def guarded(app, is_legacy=False):
    async def serve(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"authorization") != AUTHORIZATION.encode():
            status = 401
        elif is_legacy and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            status = 400
        else:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": status})
        return await send({"type": "http.response.body"})

    return serve


def kitchen():
    server = Paged("kitchen", log_level="WARNING")
    server.add_tool(add, annotations=types.ToolAnnotations(title="Add up", read_only_hint=True))
    for tool in (version, reply, fail, variable, write, wait, crash, pid, change):
        server.add_tool(tool)
    return server


async def serve_http(ports):
    new, old, sse = kitchen().streamable_http_app(), kitchen().streamable_http_app(), kitchen().sse_app()
    apps = zip([guarded(new), guarded(old, is_legacy=True), guarded(sse)], ports, strict=True)
    configs = [uvicorn.Config(app, host="127.0.0.1", port=int(port), access_log=False) for app, port in apps]
    await asyncio.gather(*(uvicorn.Server(config).serve() for config in configs))


if __name__ == "__main__":
    asyncio.run(serve_http(sys.argv[1:])) if sys.argv[1:] else kitchen().run()
