"""Spells out what JSON Schema leaves to be understood, and OpenAI and others refuse a whole request without."""

from typing import Any

_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else")


def spelled_out(parameters: dict[str, Any]) -> dict[str, Any]:
    """It allows the same arguments as before."""
    schema: dict[str, Any] = _with_items(parameters)
    return {**schema, "properties": schema.get("properties", {})} if schema.get("type") == "object" else schema


def _with_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    whole = dict(schema)
    for keyword, value in schema.items():
        if keyword in _SCHEMAS:
            whole[keyword] = _with_items(value)
        elif keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            whole[keyword] = {name: _with_items(each) for name, each in value.items()}
    kinds = schema.get("type")
    if "items" not in schema and "array" in (kinds if isinstance(kinds, list) else [kinds]):
        whole["items"] = {}
    return whole
