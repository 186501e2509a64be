"""Which schemas a request carries, and the wrapper by which the model calls the other tools.

Many providers let a model call only what is declared, and declaring a tool late would void their caches. So the
wrapper exists only on the wire: no handler, guard, limit or stored history ever sees it around a call.
"""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from wakeful_kernel.extensions.registry import KERNEL, Registry
from wakeful_kernel.tools.lean_schema import lean
from wakeful_protocol.framing import check_depth
from wakeful_sdk import ChatMessage, ToolCall, ToolSpec

SEARCH, WRAPPER, PAGER = "tool_search", "tool_call", "tool_output"

_ALWAYS_SENT = ("cancel_task", "cron_add", "file_read", "file_write", "memory_remember", "memory_search", "skill_read")
_SMALL_TOOL_BYTES = 1200
_SMALL_TOOLS_BYTES = 3000
_NAMES_LIMIT_CHARS = 1500
_DEPTH_LIMIT = 32  # the gateway's, which does not look inside strings


def to_send(registry: Registry, tools: list[ToolSpec], most_used: Collection[str]) -> list[ToolSpec]:
    """The same tools always give the same list."""
    if not tools:
        return []
    withheld = [name for name in _withheld(registry, tools) if name not in most_used]
    search, wrapper, pager = (tool.spec for name in (SEARCH, WRAPPER, PAGER) if (tool := registry.tool(name)))
    finders = [replace(search, description=f"{search.description} {_listed(withheld)}"), wrapper] if withheld else []
    hidden = {*withheld, SEARCH, WRAPPER, PAGER}
    # The aids go first, since a small model favours what it read last.
    return list(map(lean, [pager, *finders, *(tool for tool in tools if tool.name not in hidden)]))


def unsent(registry: Registry) -> list[ToolSpec]:
    """Those that the model must search for, unless they are among the most used."""
    tools = [tool.spec for tool in registry.tools()]
    withheld = set(_withheld(registry, tools))
    return [tool for tool in tools if tool.name in withheld]


def unwrapped(call: ToolCall) -> ToolCall:
    """One that makes no sense stays as it is, and is refused like any call with wrong arguments."""
    while call.name == WRAPPER and isinstance(name := call.arguments.get("name"), str) and name:
        beside = {key: value for key, value in call.arguments.items() if key not in ("name", "arguments")}
        arguments = call.arguments.get("arguments") or beside  # small models put them beside the name
        if isinstance(arguments, str):
            try:
                text, arguments = arguments, msgspec.json.decode(arguments)
                check_depth(text.encode(), _DEPTH_LIMIT)
            except msgspec.DecodeError:
                break
            except (ValueError, RecursionError):
                problem = f"the arguments are nested over {_DEPTH_LIMIT} deep"
                return replace(call, name=name, arguments={}, malformed=problem)
        if not isinstance(arguments, dict):
            break
        call = replace(call, name=name, arguments=arguments)
    return call


def rewrapped(messages: list[ChatMessage], sent: list[ToolSpec]) -> list[ChatMessage]:
    """Models imitate their past calls, so those are shown in the form that every provider lets them use."""
    declared = {tool.name for tool in sent}
    if WRAPPER not in declared:
        return messages

    def wrap(call: ToolCall) -> ToolCall:
        if call.name in declared:
            return call
        return replace(call, name=WRAPPER, arguments={"name": call.name, "arguments": call.arguments})

    return [replace(m, tool_calls=list(map(wrap, m.tool_calls))) if m.tool_calls else m for m in messages]


def _withheld(registry: Registry, tools: list[ToolSpec]) -> list[str]:
    withheld: list[str] = []
    small: dict[str, int] = {}
    for spec in tools:
        tool = registry.tool(spec.name)
        if tool is None or tool.is_aid or spec.name in _ALWAYS_SENT:  # no search would find what is not registered
            continue
        # The room is for the owner's own tools: Wakeful's many would crowd them out.
        if (
            tool.plugin == KERNEL
            or tool.is_bundled
            or (size_bytes := len(msgspec.json.encode(spec))) > _SMALL_TOOL_BYTES
        ):
            withheld.append(spec.name)
        else:
            small[spec.name] = size_bytes
    return sorted([*withheld, *(small if sum(small.values()) > _SMALL_TOOLS_BYTES else ())])


def _listed(names: list[str]) -> str:
    """Where there are too many, those that begin alike are folded, so that the list still spans them all."""
    if len(listing := ", ".join(names)) > _NAMES_LIMIT_CHARS:
        families: dict[str, list[str]] = {}
        for name in names:
            families.setdefault(name.partition("_")[0], []).append(name)
        listing = ", ".join(f"{stem}_* ({len(own)})" if own[1:] else own[0] for stem, own in families.items())
    if len(listing) > _NAMES_LIMIT_CHARS:
        listing = f"{listing[:_NAMES_LIMIT_CHARS].rpartition(', ')[0]}, and more"
    return f"They are: {listing}."
