"""The owner's values as the plugin's own type."""

from functools import partial
from typing import Any, TypeVar

import msgspec

from wakeful_protocol.signature import as_custom, schema_of
from wakeful_sdk._errors import NotConfiguredError

_Settings = TypeVar("_Settings")


def read_settings(definition: type[_Settings], values: dict[str, Any]) -> _Settings:
    schema = schema_of(definition)
    if missing := [name for name in schema.get("required", ()) if name not in values]:
        raise NotConfiguredError(f"the setting{'s' * (len(missing) > 1)} {', '.join(missing)}")
    try:
        # A value stays stored when an upgrade drops its field.
        known = {name: values[name] for name in schema["properties"] if name in values}
        return msgspec.convert(known, definition, dec_hook=partial(as_custom, None))
    except msgspec.ValidationError as error:
        raise NotConfiguredError(f"other settings: {error}") from None
