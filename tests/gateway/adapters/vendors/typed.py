"""Holds JSON to the official clients' types, unknown fields included.

Requests are walked by hand: pydantic checks an `Iterable` only when it is read, so inside a union it checks nothing.
"""

import types
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def reply(model, value):
    model.model_validate(value, extra="forbid")
    return value


def faults(kind, value, path="body"):
    """Every way in which `value` is not a `kind`."""
    kind = _unaliased(kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (Union, types.UnionType):
        return min((faults(each, value, path) for each in arguments), key=_distance)
    if origin is Literal:
        return [] if value in arguments else [f"{path}: {value!r} is not one of {arguments}"]
    if is_typeddict(kind) and isinstance(value, dict):
        return _field_faults(kind, value, path)
    if origin in (dict, Mapping):
        if isinstance(value, dict):
            return [fault for key, each in value.items() for fault in faults(arguments[1], each, f"{path}.{key}")]
    elif origin:
        if isinstance(value, list):
            return [fault for at, each in enumerate(value) for fault in faults(arguments[0], each, f"{path}.{at}")]
    elif type(value) is kind or (kind is float and type(value) is int):
        return []
    return [f"{path}: {value!r:.60} is not a {getattr(kind, '__name__', kind)}"]


def _unaliased(kind):
    origin = get_origin(kind)
    if hasattr(origin, "__value__"):  # a generic alias, such as Mistral's Nullable[T]
        return origin.__value__[get_args(kind)]
    return kind if origin else getattr(kind, "__value__", kind)


def _field_faults(kind, value, path):
    hints, required = _fields(kind)
    found = [f"{path}.{name}: Field required" for name in required - value.keys()]
    for name, each in value.items():
        if name in hints:
            found += faults(hints[name], each, f"{path}.{name}")
        else:
            found.append(f"{path}.{name}: Extra inputs are not permitted")
    return found


@cache
def _fields(kind):
    # With postponed annotations, `__required_keys__` does not see the markers.
    marked = get_type_hints(kind, include_extras=True)
    markers = {name: getattr(get_origin(hint), "_name", None) for name, hint in marked.items()}
    required = {name for name in kind.__required_keys__ if markers[name] != "NotRequired"}
    return get_type_hints(kind), required | {name for name in markers if markers[name] == "Required"}


def _distance(found):
    """Of a union's members, the one whose faults lie deepest was probably meant."""
    return (-min(fault.partition(":")[0].count(".") for fault in found), len(found)) if found else (-1000, 0)
