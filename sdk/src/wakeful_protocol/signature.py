"""How a Python function becomes a tool. The kernel's own tools and those of plugins both go through this."""

import copy
import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

from wakeful_protocol.contexts import ToolContext
from wakeful_protocol.media import Media
from wakeful_protocol.offers import ToolOffer

MEDIA_SCHEMA = {"type": "string", "description": "Media, by its reference in the conversation: [mime digest]"}


def schema_of(definition: type) -> dict[str, Any]:
    """Of a Struct or a dataclass."""
    # Providers want an object at the top, where msgspec puts a reference.
    if not (
        dataclasses.is_dataclass(definition) or is_typeddict(definition) or hasattr(definition, "__struct_fields__")
    ):
        raise TypeError(f"{getattr(definition, '__name__', definition)} must be a dataclass or a msgspec Struct")
    (reference,), definitions = msgspec.json.schema_components([definition], schema_hook=_schema_of_custom)
    if ToolContext.__name__ in definitions:
        raise TypeError("ToolContext must be a parameter's whole type, or the model could make one up")
    schema: dict[str, Any] = definitions.pop(reference["$ref"].rpartition("/")[2])
    del schema["title"]
    return {**schema, "$defs": definitions} if definitions else schema


class Signature:
    """Describes a function as a tool, and converts its arguments. One that is not typed passes them as they come."""

    def __init__(self, function: Callable[..., Any], is_typed: bool = True) -> None:
        self.function, self._is_typed = function, is_typed
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        self._context_names = [name for name in parameters if _is_context(name, hints.get(name))]
        fields: list[tuple[str, Any, Any]] = []
        for name, parameter in parameters.items():
            if not is_typed or name in self._context_names:
                continue
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"a tool takes only named parameters, and {parameter} is not one")
            if name == "self":
                raise TypeError("a method becomes a tool once it has an instance: plugin.tool(instance.method)")
            hint = hints.get(name, Any)
            # `city: str = None` is common, and plainly means optional.
            is_optional = parameter.default is None and hint is not Any
            fields.append((name, hint | None if is_optional else hint, _default_of(parameter)))
        self._arguments = msgspec.defstruct("ToolArguments", fields, kw_only=True, forbid_unknown_fields=True)

    def offer(self, **options: Any) -> ToolOffer:
        """The function's name, docstring and schema stand in for the options that are not given."""
        described: dict[str, Any] = {
            "name": options.get("name") or self.function.__name__,
            "description": inspect.getdoc(self.function) or "",
            "parameters": schema_of(self._arguments),
        }
        return ToolOffer(**described | options)

    def bind(
        self, arguments: dict[str, Any], context: ToolContext | None, fetch: Callable[[str], Media] | None = None
    ) -> dict[str, Any]:
        if self._is_typed:
            # Not strict, because JSON Schema counts 2.0 as an integer.
            typed = msgspec.convert(arguments, self._arguments, strict=False, dec_hook=partial(as_custom, fetch))
            arguments = msgspec.structs.asdict(typed)
        return arguments | dict.fromkeys(self._context_names, context) if self._context_names else arguments


def leading(function: Callable[..., Any], *arguments: object) -> tuple[object, ...]:
    """As many of the arguments as the function takes."""
    parameters = inspect.signature(function).parameters.values()
    return arguments if any(each.kind is each.VAR_POSITIONAL for each in parameters) else arguments[: len(parameters)]


def as_custom(fetch: Callable[[str], Media] | None, kind: type, value: object) -> object:
    if isinstance(value, str) and kind is Path:
        return Path(value)
    return fetch(value) if fetch and isinstance(value, str) else value


def _schema_of_custom(kind: type) -> dict[str, Any]:
    if kind in (Media, Path):
        return dict(MEDIA_SCHEMA) if kind is Media else {"type": "string"}
    raise TypeError(f"the type {kind.__name__} has no JSON Schema; use a dataclass, a Struct, an enum or a plain type")


def _is_context(name: str, hint: Any) -> bool:
    if hint is None:
        return name in ("context", "ctx")
    is_wrapper = get_origin(hint) in (Annotated, Union, UnionType)
    return hint is ToolContext or (is_wrapper and any(_is_context("", each) for each in get_args(hint)))


def _default_of(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return msgspec.NODEFAULT
    if isinstance(parameter.default, list | dict | set):
        return msgspec.field(default_factory=partial(copy.deepcopy, parameter.default))
    return parameter.default
