"""The `mcpServers` JSON. No message quotes it, since it holds keys."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import Meta, Struct

from wakeful_sdk import Effect, KeyMask, NotConfiguredError, encodable

_SERVER_LIMIT = 32

_Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Server(Struct, dict=True):
    """Keys that only other clients know are ignored."""

    command: str = ""
    args: list[str | int] = []
    env: dict[str, str | int | float | bool] = {}
    cwd: str | None = None
    url: Annotated[str, Meta(pattern=r"^https?://\S+\Z")] | None = None
    headers: dict[str, Annotated[str, Meta(pattern=r"^[ -~]*\Z")]] = {}
    type: Literal["stdio", "http", "streamable-http", "streamable_http", "streamableHttp", "sse"] | None = None
    sensitive: bool | Literal["writes"] = False
    effects: dict[str, Effect] = {}
    timeout_s: _Seconds | None = None
    connect_timeout_s: _Seconds = 60

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a command or a url")
        urlsplit(self.url or "")  # raises if it is malformed

    @property
    def variables(self) -> dict[str, str]:
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in self.env.items()}

    @property
    def has_workspace(self) -> bool:
        return self.cwd is not None or any(
            "${workspaceFolder}" in str(each) for each in (self.command, *self.args, *self.env.values())
        )

    @cached_property
    def masked(self) -> Callable[[str], str]:
        url = urlsplit(self.url or "")
        in_url = [*parse_qsl(url.query), ("password", url.password or "")]
        return KeyMask([*self.variables.items(), *self.headers.items(), *in_url], self.args).hide


def read_servers(text: str) -> tuple[dict[str, Server], dict[str, str]]:
    """The enabled servers, and what is wrong with each entry that cannot be used."""
    servers: dict[str, Server] = {}
    problems: dict[str, str] = {}
    for key, entry in _entries_of(text).items():
        name = encodable(key)
        if isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False):
            continue
        if len(servers) == _SERVER_LIMIT:
            problems[name] = f"only {_SERVER_LIMIT} servers are used"
            continue
        if isinstance(entry, dict):
            entry = {option: value for option, value in entry.items() if value not in (None, "")}
        try:
            servers[name] = msgspec.convert(entry, Server)
        except ValueError as error:
            problems[name] = f"its entry is wrong: {error}"
    return servers, problems


def _entries_of(text: str) -> dict[str, Any]:
    text = text.lstrip("\ufeff").strip()
    if text.startswith('"'):  # READMEs often leave the braces out
        text = f"{{{text}}}"
    try:
        whole = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        raise NotConfiguredError(f"JSON in the setting servers: {error}") from None
    except RecursionError:
        whole = None
    entries = whole.get("mcpServers", whole) if isinstance(whole, dict) else None
    if not isinstance(entries, dict):
        raise NotConfiguredError('the setting servers in the form {"mcpServers": {"NAME": {"command": "…"}}}')
    return entries
