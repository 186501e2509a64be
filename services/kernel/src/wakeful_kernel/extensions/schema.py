"""A plugin's JSON Schema, made safe to check values against on the event loop."""

from contextlib import suppress
from typing import Any

import jsonschema_rs

from wakeful_kernel.extensions.arguments import as_meant

PART_LIMIT = 50_000
_PROBLEM_LIMIT_CHARS = 300


class Schema:
    """Checks values against one schema. Raises ValueError if it is no schema of an object, or too large."""

    def __init__(self, schema: dict[str, Any]) -> None:
        if schema.get("type", "object") != "object":
            raise ValueError('the type of its schema must be "object"')
        _check_expanded_size(schema)
        self._validator = jsonschema_rs.validator_for(schema, offline=True)

    def problems_with(self, values: dict[str, Any], whole: str) -> list[str]:
        return [
            f"{'.'.join(map(str, error.instance_path)) or whole}: {error.message[-_PROBLEM_LIMIT_CHARS:]}"
            for whole_error in self._validator.iter_errors(values)
            for error in _causes_of(whole_error)
        ]

    def as_meant(self, values: dict[str, Any]) -> dict[str, Any]:
        return as_meant(values, self._validator)


def _causes_of(error: jsonschema_rs.ValidationError) -> list[jsonschema_rs.ValidationError]:
    """Of a value that may also be null, what is wrong with it says more than that it fits neither."""
    if isinstance(kind := error.kind, jsonschema_rs.ValidationErrorKind.AnyOf):
        branches = [branch for branch in kind.context if branch[0].kind.value != ["null"]]
        if len(branches) == 1:
            return branches[0]
    return [error]


def _check_expanded_size(schema: dict[str, Any]) -> None:
    """Forty definitions that each refer twice to the next are a small schema, and would take years to check."""
    pending: list[tuple[object, frozenset[str]]] = [(schema, frozenset())]
    for part, within in pending:  # grows as it is walked
        if len(pending) > PART_LIMIT:
            raise ValueError(f"its schema has over {PART_LIMIT:,} parts, once its references are followed")
        if isinstance(part, list):
            pending += [(each, within) for each in part]
        elif isinstance(part, dict):
            for key, value in part.items():
                if key not in ("$ref", "$dynamicRef", "$recursiveRef") or not isinstance(value, str):
                    pending += [(value, within)] * (key not in ("$defs", "definitions"))
                elif value not in within:
                    pending.append((_target_of(value, schema), within | {value}))


def _target_of(reference: str, schema: dict[str, Any]) -> object:
    start, *steps = reference.split("/")
    target: Any = schema
    with suppress(LookupError, TypeError, ValueError):
        for step in steps:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        if start == "#":
            return target
    raise ValueError(f"its schema refers to {reference[:100]!r}, which is no path within it")
