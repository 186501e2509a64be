"""The `agent_servers` JSON. No message quotes it, since it holds keys."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wakeful_sdk import KeyMask, NotConfiguredError, encodable

_AGENT_LIMIT = 16
_NAME_LIMIT_CHARS = 40
_STRING = r'("(?:\\.|[^"\\])*")'

_Seconds = Annotated[float, Meta(gt=0, le=86_400)]
_Kind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"]


class Agent(Struct, dict=True):
    """Keys that only editors know are ignored."""

    command: Annotated[str, Meta(min_length=1)]
    args: list[str | int] = []
    env: dict[str, str | int | float | bool] = {}
    description: Annotated[str, Meta(max_length=1000)] = ""
    allow: bool | list[_Kind] = False
    timeout_s: _Seconds = 900
    start_timeout_s: _Seconds = 60

    @property
    def variables(self) -> dict[str, str]:
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in self.env.items()}

    def allows(self, kind: str) -> bool:
        return self.allow if isinstance(self.allow, bool) else kind in self.allow

    @cached_property
    def masked(self) -> Callable[[str], str]:
        return KeyMask(self.variables.items(), self.args).hide


def tool_name(agent: str) -> str:
    """It depends on nothing else, so an "always" never passes to another agent."""
    legal = re.sub(r"[^A-Za-z0-9_-]+", "_", agent)[:_NAME_LIMIT_CHARS]
    return f"acp_ask_{legal}" + f"_{hashlib.sha256(agent.encode()).hexdigest()[:8]}" * (legal != agent)


def read_agents(text: str) -> dict[str, Agent]:
    agents = {}
    for key, entry in _entries_of(text).items():
        name = encodable(key)
        if isinstance(entry, dict):
            entry = {option: value for option, value in entry.items() if value is not None}
        try:
            agents[name] = msgspec.convert(entry, Agent)
        except ValueError as error:
            raise NotConfiguredError(f"a sound entry for {name[:100]} in the setting agents: {error}") from None
    if not 0 < len(agents) <= _AGENT_LIMIT:
        raise NotConfiguredError(f"1 to {_AGENT_LIMIT} agents in the setting agents")
    return agents


def _entries_of(text: str) -> dict[str, Any]:
    # Zed's settings may have comments and trailing commas, and are often copied without their outer braces.
    text = re.sub(rf"{_STRING}|//[^\n]*", r"\1", text.lstrip("\ufeff")).strip()
    text = re.sub(rf"{_STRING}|,(?=\s*[]}}])", r"\1", f"{{{text}}}" if text.startswith('"') else text)
    try:
        whole = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        raise NotConfiguredError(f"JSON in the setting agents: {error}") from None
    except RecursionError:
        whole = None
    entries = whole.get("agent_servers", whole) if isinstance(whole, dict) else None
    if not isinstance(entries, dict):
        raise NotConfiguredError('the setting agents in the form {"agent_servers": {"NAME": {"command": "…"}}}')
    return entries
