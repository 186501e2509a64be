"""A provider's Lua adapter, behind types. docs/adapters.md describes the contract from the script's side."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from wakeful_common.messages import ModelInfo
from wakeful_gateway.scripting.lua import Script, ScriptError

_Result = TypeVar("_Result")

# A path that did not begin with a slash could extend the host's name, and take the key elsewhere.
_Path = Annotated[str, Meta(pattern=r"\A/")]
_HeaderName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]+\Z")]
_HeaderValue = Annotated[str, Meta(pattern=r"\A[ -~]*\Z")]
_REQUIRED_FUNCTIONS = ("message", "tool", "request", "chunk", "failure")

FailureKind = Literal["", "bad_key", "quota", "too_long", "bad_reasoning", "bad_call", "bad_option"]


class Traits(Struct, frozen=True):
    """The fields of the script's table that are not functions."""

    base_url: str
    key_header: _HeaderName = "Authorization"
    key_prefix: _HeaderValue = ""
    needs_key: bool = True
    headers: dict[_HeaderName, _HeaderValue] = {}
    stream: Literal["sse", "lines"] = "sse"
    json_fields: list[str] = []
    merge_field: str = ""
    needs_context: bool = False
    alternates: bool = False
    binds_reasoning: bool = False
    marks_replies: bool = True
    sets_window: bool = False
    notice: str = ""


class HttpRequest(Struct):
    """A POST, or a GET if it has no body."""

    path: _Path
    body: Any = None


class Failure(Struct):
    message: str = ""
    kind: FailureKind = ""
    advice: str = ""
    retry_after_s: float | None = None
    window_tokens: int | None = None
    status: int | None = None


class CallFragment(Struct):
    index: int = 0
    id: str = ""
    name: str = ""
    arguments: str = ""
    signature: str = ""


class Update(Struct):
    """What one chunk of a stream adds."""

    text: str = ""
    reasoning: str = ""
    reasoning_blocks: list[dict[str, Any]] = []
    calls: list[CallFragment] = []
    usage: dict[str, Any] | None = None  # read leniently: an odd count must not fail a good reply
    finish: str = ""
    done: bool = False
    failure: Failure | None = None


class ModelPage(Struct):
    models: list[ModelInfo]
    cursor: str | None = None


class Adapter:
    """A loaded Lua adapter, with typed methods for its functions.

    Raises ScriptError, here and from every method, if the script fails or breaks the contract.
    """

    def __init__(self, name: str, source: str) -> None:
        self.name, self._script = name, Script(name, source, _modules())
        fields = {field: self._script.field(field) for field in Traits.__struct_fields__}
        self.traits = self._typed({field: value for field, value in fields.items() if value not in (None, {})}, Traits)
        if missing := [function for function in _REQUIRED_FUNCTIONS if not self._script.has_function(function)]:
            raise ScriptError(f"the adapter {name} must define {', '.join(missing)}")
        names = "|".join(map(re.escape, self.traits.json_fields))
        self._json_field = re.compile(rf'"(?:{names})"\s*:\s*[\[{{]'.encode()) if names else None

    def base_path(self, path: str) -> str:
        """The script sees the path alone, as the rest of a URL may hold a password."""
        if not self._script.has_function("base_path"):
            return path
        based = self._typed(self._script.call("base_path", path), str).strip("/")
        return based and f"/{based}"

    def message(self, message: dict[str, Any], slots: Mapping[str, bytes]) -> list[dict[str, Any]]:
        return self._typed(self._script.call("message", message, slots=slots) or [], list[dict[str, Any]])

    def tool(self, tool: dict[str, Any]) -> dict[str, Any]:
        return self._typed(self._script.call("tool", tool), dict[str, Any])

    def request(self, request: dict[str, Any], slots: Mapping[str, bytes]) -> HttpRequest:
        return self._typed(self._script.call("request", request, slots=slots), HttpRequest)

    def stream_reader(self) -> Callable[[bytes], Update]:
        state = self._script.new_state()
        return lambda data: self._typed(self._script.call("chunk", self._decoded(data), state) or {}, Update)

    def failure(self, body: bytes, status: int) -> Failure:
        return self._typed(self._script.call("failure", self._decoded(body), status) or {}, Failure)

    def models_request(self, base_path: str, cursor: str | None) -> HttpRequest | None:
        return self._optional_request("models", {"base_path": base_path, "cursor": cursor})

    def models(self, body: object) -> ModelPage:
        page = self._typed(self._script.call("models", body), dict[str, Any])
        return self._typed(page | {"models": page.get("models") or []}, ModelPage)  # an empty table comes as a dict

    def window_request(self, model: str) -> HttpRequest | None:
        return self._optional_request("window", model)

    def window(self, body: object) -> int | None:
        tokens = self._script.call("window", body)
        return None if tokens is None else self._typed(tokens, int)

    def _optional_request(self, reader: str, argument: object) -> HttpRequest | None:
        if not (self._script.has_function(reader) and self._script.has_function(f"{reader}_request")):
            return None
        return self._typed(self._script.call(f"{reader}_request", argument), HttpRequest)

    def _decoded(self, data: bytes) -> object:
        try:
            value = msgspec.json.decode(data)
            if self._json_field and self._json_field.search(data):
                return _with_json_text(value, self.traits.json_fields)
        except (ValueError, RecursionError):
            return data.decode(errors="replace")
        return value

    def _typed(self, value: object, kind: type[_Result]) -> _Result:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise ScriptError(f"the adapter {self.name} gave a wrong result: {error}") from None


def bundled_sources() -> dict[str, str]:
    return dict(_sources_in("adapters"))


def _modules() -> dict[str, str]:
    return _sources_in("adapters") | _sources_in("adapters/lib")


@cache
def _sources_in(folder: str) -> dict[str, str]:
    scripts = [file for file in files("wakeful_gateway").joinpath(folder).iterdir() if file.name.endswith(".lua")]
    return dict(sorted((file.name.removesuffix(".lua"), file.read_text("utf-8")) for file in scripts))


def _with_json_text(value: object, fields: list[str]) -> object:
    """Keeps those fields as JSON text, since a Lua table would lose their nulls and empty lists."""
    if isinstance(value, list):
        return [_with_json_text(item, fields) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: msgspec.json.encode(item).decode()
        if key in fields and isinstance(item, dict | list)
        else _with_json_text(item, fields)
        for key, item in value.items()
    }
