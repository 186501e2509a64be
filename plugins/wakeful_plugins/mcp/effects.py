"""What a server's tool does and where a call goes, from the tool's hints and its schema."""

import re
from typing import Any

from mcp.types import Tool, ToolAnnotations

from wakeful_sdk import Effect

_URL_NAME = re.compile(r"(^|_)(url|uri|link|href|website)s?$")
_RECIPIENT_NAME = re.compile(
    r"(^|_)(?!e?mail_?ids?$)"  # that is the id of a message
    r"(to|b?cc|recipient|receiver|participant|attendee|invitee|assignee|member|e?mail|phone|user|channel|chat)s?"
    r"(_?(address|addresse|name|number|list|id)s?)?$|^recipient"
)
_URL_FORMATS = {"uri", "url", "iri", "uri-reference", "iri-reference"}
_EMAIL_FORMATS = {"email", "idn-email"}
_TIME_FORMATS = {"date", "time", "date-time"}
_WITHOUT_TEXT = ("boolean", "integer", "number", "null")


def effect_of(tool: Tool) -> Effect:
    hints = tool.annotations or ToolAnnotations()
    if not hints.read_only_hint:
        return "destroys" if hints.destructive_hint else "sends"
    takes_url = any(_is_url(name, forms) for name, forms in _arguments(tool).items())
    return "fetches" if takes_url and hints.open_world_hint is not False else "reads"


def destinations_of(tool: Tool, effect: Effect) -> list[str]:
    arguments = _arguments(tool).items()
    urls = [name for name, forms in arguments if _is_url(name, forms)]
    if effect == "fetches":  # a header or a query would be sent along with the URL
        return urls + [name for name, forms in arguments if name not in urls and any(map(_is_free_text, forms))]
    if effect in ("sends", "destroys"):
        return [name for name, forms in arguments if name in urls or _is_recipient(name, forms)]
    return []


def _arguments(tool: Tool) -> dict[str, list[dict[str, Any]]]:
    schema = tool.input_schema
    return {name: _forms(each, schema, set()) for name, each in schema.get("properties", {}).items()}


def _forms(schema: Any, root: dict[str, Any], seen: set[str]) -> list[dict[str, Any]]:
    """The schemas of the values that an argument can hold, through references, unions and lists."""
    if not isinstance(schema, dict):
        return [{}]
    inner = [each for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list) for each in schema[key]]
    if schema.get("type") == "array" and "prefixItems" not in schema:
        inner.append(schema.get("items"))
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        seen.add(reference)
        inner.append(_target(reference, root))
    outer = {"format": schema["format"]} if "format" in schema else {}
    return [outer | form for each in inner for form in _forms(each, root, seen)] or [schema]


def _target(reference: str, root: Any) -> Any:
    for step in reference.split("/")[1:]:
        root = root.get(step) if isinstance(root, dict) else None
    return root


def _is_url(name: str, forms: list[dict[str, Any]]) -> bool:
    return _has_format(forms, _URL_FORMATS) or bool(_URL_NAME.search(_words(name)) and any(map(_is_free_text, forms)))


def _is_recipient(name: str, forms: list[dict[str, Any]]) -> bool:
    is_switch = all(form.get("type") in ("boolean", "null") for form in forms)  # as in notify_user
    is_named = _RECIPIENT_NAME.search(_words(name)) and not is_switch and not _has_format(forms, _TIME_FORMATS)
    return bool(is_named) or _has_format(forms, _EMAIL_FORMATS)


def _is_free_text(form: dict[str, Any]) -> bool:
    """An object counts, and so does a value of no stated type."""
    types = form["type"] if isinstance(form.get("type"), list) else [form.get("type")]
    return "enum" not in form and "const" not in form and any(each not in _WITHOUT_TEXT for each in types)


def _has_format(forms: list[dict[str, Any]], formats: set[str]) -> bool:
    return any(str(form.get("format")) in formats for form in forms)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
