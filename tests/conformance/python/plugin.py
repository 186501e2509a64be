"""The conformance plugin in Python."""

import asyncio
from dataclasses import dataclass

from wakeful_sdk import BeforeOutput, BeforeToolCall, Event, Media, OnInput, Plugin, ToolContext, ToolError, Untrusted


@dataclass
class Settings:
    greeting: str = "hello"


plugin = Plugin("conformance")
settings = plugin.settings(Settings)
tools_seen: list[str] = []
print("ready")


@plugin.tool
def greet() -> str:
    """Return the greeting."""
    return settings.greeting


@plugin.tool
def echo(text: str) -> str:
    """Return the text."""
    return text


@plugin.tool
def fail() -> str:
    """Fail."""
    raise ToolError("it went wrong")


@plugin.tool(guests=True)
def whoami(context: ToolContext) -> str:
    """Name the sender."""
    return context.sender.user or "owner"


@plugin.tool
async def relay(text: str) -> str:
    """Queue the text as a message."""
    return await plugin.inject(text, payload={"via": "relay"})


@plugin.tool
async def wait() -> None:
    """Wait until cancelled."""
    (plugin.data_dir / "waiting").touch()
    await asyncio.Event().wait()


@plugin.tool
def picture(size: int) -> Media:
    """Return so many bytes of media."""
    return Media((bytes(range(251)) * (size // 251 + 1))[:size], "image/png")


@plugin.tool
def measure(image: Media) -> str:
    """Give the type, length and sum of media."""
    return f"{image.mime} {len(image.data)} {sum(image.data)}"


@plugin.tool(title="Quote a stranger", effect="reads")
def quote(text: str) -> str:
    """Return the text as outside text."""
    return Untrusted(text)


@plugin.tool(title="Post a letter", effect="sends", effect_when={"text=everyone": "destroys"}, destinations=["text"])
def post(text: str) -> str:
    """Pretend to post a letter to the person named."""
    return "posted"


@plugin.tool
def seen() -> str:
    """List the tools that events have named."""
    return ",".join(tools_seen)


@plugin.on_event("tool")
def remember_tools(event: Event) -> None:
    tools_seen.append(event.text)


@plugin.stage("before_toolcall", guard=True)
def deny_forbidden(context: BeforeToolCall) -> None:
    if context.tool_call.arguments.get("text") == "forbidden":
        context.deny("not that word")


@plugin.stage("on_input")
def measure_input(context: OnInput) -> None:
    if context.text.startswith("measure:"):
        context.answer(str(len(context.text.encode())))


@plugin.stage("before_output")
def mark_relayed(context: BeforeOutput) -> None:
    if context.extra.get("via") == "relay":
        context.text += " (relayed)"
