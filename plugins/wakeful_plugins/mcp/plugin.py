"""The setting, and the task that keeps every server connected."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import NotConfiguredError, Plugin, Secret, require_libraries

from .config import read_servers

_PROBLEM_LIMIT_CHARS = 300

plugin = Plugin("mcp")


class Settings(Struct):
    servers: Annotated[Secret, Meta(description="The mcpServers JSON, as in Claude Desktop's configuration")]


servers, problems = read_servers(plugin.settings(Settings).servers)
if not servers:
    reasons = "".join(f"; {name}: {problem}" for name, problem in problems.items())
    raise NotConfiguredError(f"an enabled server in the setting servers{reasons}")
require_libraries("mcp", install="wakeful[plugins]")


@plugin.task
async def connect() -> None:
    from .connection import Connection  # mcp is too slow to import on Wakeful's start-up path
    from .logs import log_without_secrets

    log_without_secrets(list(servers.values()))
    await asyncio.gather(*(Connection(plugin, name, server, _report).keep() for name, server in servers.items()))


def _report(name: str, problem: str | None) -> None:
    problems[name] = problem or ""
    lines = [f"{name}: {problem[:_PROBLEM_LIMIT_CHARS]}" for name, problem in sorted(problems.items()) if problem]
    plugin.report_health("; ".join(lines) or None)
