"""Settings from the environment. A field `tool_timeout_s` is the variable `WAKEFUL_TOOL_TIMEOUT_S`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Meta, Struct

from wakeful_common.errors import InvalidError

_Seconds = Annotated[float, Meta(gt=0, le=86_400)]
_Count = Annotated[int, Meta(gt=0)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_URL_SCHEMES = {
    "nats_url": ("nats", "tls"),
    "redis_url": ("redis", "rediss"),
    "qdrant_url": ("http", "https"),
    "neo4j_url": ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc"),
    "public_url": ("http", "https"),
    "url": ("http", "https"),
}
_TOKEN = re.compile(r"[!-~]+")
PROVIDER_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_BUNDLED_PROVIDERS = (
    "anthropic",
    "deepseek",
    "gemini",
    "github",
    "groq",
    "kimicode",
    "mistral",
    "ollama",
    "openai",
    "openrouter",
)


class Provider(Struct, frozen=True):
    api_key: str | None = None
    base_url: str | None = None

    def secrets(self) -> list[str]:
        return [secret for secret in (self.api_key, _password_in(self.base_url)) if secret]


class Settings(Struct, frozen=True, kw_only=True, repr_omit_defaults=True):
    home: Path
    providers: Mapping[str, Provider] = {}

    system_time_zone: str | None = None  # TZ

    token: str | None = None
    encryption_key: str | None = None
    workspace: str | None = None
    public_url: str | None = None
    url: str | None = None
    model: str | None = None
    triage_model: str | None = None
    distil_model: str | None = None
    daily_cap_usd: Annotated[float, Meta(ge=0)] | None = None
    embedding_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    image_embedding_model: str = "Xenova/chinese-clip-vit-base-patch16"
    cold_after_days: Annotated[float, Meta(ge=0)] = 14
    distil_batches_per_hour: Annotated[int, Meta(ge=0, le=36_000)] = 12
    source_limit_mib: Annotated[float, Meta(ge=0)] = 1024
    bundled_plugins: str = "all"  # or none, or names with commas between

    nats_url: str | None = None
    redis_url: str | None = None
    qdrant_url: str | None = None
    neo4j_url: str | None = None

    queue_limit: _Count = 10_000
    parallel: _Count = 8
    round_limit: _Count = 50
    cycle_limit_calls: _Count = 8
    cycle_repeats: Annotated[int, Meta(ge=2)] = 5
    triage: bool = True
    triage_after_s: Annotated[float, Meta(ge=0)] = 20
    triage_backlog: _Count = 1
    approval_timeout_s: _Seconds = 3600
    window_tokens: _Count = 32_000
    window_limit_tokens: _Count = 128_000
    diet: bool = True
    persona: Literal["default", "terse"] = "default"
    tool_preview_chars: _Count = 8_000
    undo_limit_mib: Annotated[float, Meta(ge=0, le=10**9)] = 2048
    undo_days: Annotated[float, Meta(gt=0, le=30)] = 30  # no longer than a message's id is its own
    tool_timeout_s: _Seconds = 120
    handler_timeout_s: _Seconds = 10
    plugin_idle_s: _Seconds = 300
    plugin_memory_mib: _Count = 1024
    recall_timeout_s: _Seconds = 1
    model_timeout_s: _Seconds = 300
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    reasoning_effort: Effort | None = None
    openai_api: Literal["responses", "chat"] | None = None
    retry_s: Annotated[float, Meta(ge=0, le=3600)] = 10
    outage_wait_s: Annotated[float, Meta(ge=0, le=86_400)] = 3600

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        """An empty variable counts as unset, and `NAME_FILE` names a file that holds the value of `NAME`."""
        values: dict[str, Any] = {
            field.name: _parse(field, text)
            for field in msgspec.structs.fields(cls)
            if field.name not in ("home", "providers", "system_time_zone")
            and (text := read_variable(environment, _variable(field.name)))
        }
        try:
            home = Path(read_variable(environment, "WAKEFUL_HOME") or "~/.wakeful").expanduser().absolute()
        except RuntimeError:
            raise InvalidError("The ~ in WAKEFUL_HOME names no known home folder. Set it to a full path.") from None
        return cls(
            home=home, providers=_providers(environment), system_time_zone=read_variable(environment, "TZ"), **values
        )

    @property
    def workspaces_path(self) -> Path:
        """Holds the guests' workspaces and the shared one."""
        return Path(os.path.realpath(self.home / "workspaces"))

    @property
    def workspace_path(self) -> Path:
        return Path(os.path.realpath(os.path.expanduser(self.workspace or self.home / "workspace")))  # noqa: PTH111

    def secrets(self) -> list[str]:
        passwords = [_password_in(getattr(self, name)) for name in _URL_SCHEMES]
        keys = [secret for provider in self.providers.values() for secret in provider.secrets()]
        return [secret for secret in (self.token, self.encryption_key, *keys, *passwords) if secret]


def variable_of(provider: str) -> str:
    """How its variables begin."""
    return provider.upper().replace("-", "_")


def provider_in(environment: Mapping[str, str], name: str) -> Provider:
    return Provider(
        *(read_variable(environment, f"{variable_of(name)}_{ending}") for ending in ("API_KEY", "BASE_URL"))
    )


def check_url(variable: str, url: str, schemes: tuple[str, ...]) -> None:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:  # not quoted, since it may hold a password
        raise InvalidError(f"{variable} is not a URL of the form {schemes[0]}://host:port")


def address_of(url: str) -> str:
    """The host and port, without credentials, for messages."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _variable(field_name: str) -> str:
    return f"WAKEFUL_{field_name.upper()}"


def read_variable(environment: Mapping[str, str], variable: str) -> str | None:
    if text := environment.get(variable, "").strip():
        return text
    if not (path := environment.get(f"{variable}_FILE")):
        return None
    try:
        return Path(path).read_text("utf-8-sig").strip() or None
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidError(f"{variable}_FILE cannot be read: {error}") from None


def _parse(field: msgspec.structs.FieldInfo, text: str) -> object:
    variable = _variable(field.name)
    if schemes := _URL_SCHEMES.get(field.name):
        check_url(variable, text, schemes)
    if field.name == "token" and not _TOKEN.fullmatch(text):
        raise InvalidError(f"{variable} goes in an HTTP header, so it may hold only ASCII and no spaces")
    if field.type in (str, str | None):
        return text
    try:
        return msgspec.convert(text, field.type, strict=False)
    except msgspec.ValidationError as error:
        choices = [
            each
            for kind in (field.type, *get_args(field.type))
            if get_origin(kind) is Literal
            for each in get_args(kind)
        ]
        cause = f"it must be one of {', '.join(choices)}" if choices else error
        raise InvalidError(f"{variable}={text} cannot be used: {cause}") from None


def _password_in(url: str | None) -> str | None:
    return unquote(match[1]) if url and (match := re.search(r"//[^/:]*:([^/]+)@", url)) else None


def _providers(environment: Mapping[str, str]) -> dict[str, Provider]:
    """Only the bundled ones and those that a model's name has: other programs' keys are none of our business."""
    listings = [
        read_variable(environment, _variable(field)) or "" for field in ("model", "triage_model", "distil_model")
    ]
    names = {model.partition("/")[0].strip().lower() for model in ",".join(listings).split(",")}
    found = {name: provider_in(environment, name) for name in sorted({*names, *_BUNDLED_PROVIDERS}) if name}
    return {name: provider for name, provider in found.items() if provider != Provider()}
