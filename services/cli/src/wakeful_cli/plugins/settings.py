"""`set`."""

import sys
from typing import Any

from wakeful_cli.conversation.ask import read_piped
from wakeful_cli.plugins.api import PluginApi
from wakeful_cli.plugins.prompts import ask_unseen, has_terminal
from wakeful_cli.plugins.schema import Field, as_text, fields_of
from wakeful_cli.plugins.status import command_for, report
from wakeful_cli.screen import columns, show
from wakeful_common.errors import ConflictError, InvalidError
from wakeful_common.messages import PluginSettings


async def show_settings(api: PluginApi, name: str) -> None:
    state, settings = await api.state(name), await api.settings(name)
    if not (fields := fields_of(settings.schema or {})):
        show(f"{name} has declared no settings.")
        report(state)
        return
    rows = [
        (key, field.kind, _value_of(key, field, settings), str(field.schema.get("description", "")))
        for key, field in fields.items()
    ]
    show(*columns([("KEY", "TYPE", "VALUE", "ABOUT" * any(row[-1] for row in rows)), *rows]))
    show(f"Change one with `{command_for(state, 'set')} KEY=VALUE`. For a secret, give only the KEY.")


async def change_settings(api: PluginApi, name: str, assignments: list[str], unset: list[str]) -> None:
    if not (fields := fields_of((await api.settings(name)).schema or {})):
        needs = (await api.state(name)).needs
        raise ConflictError(f"{name} has declared no settings" + (f" so far. It needs {needs}." if needs else "."))
    texts = _texts_of(assignments, unset, fields)
    values = dict.fromkeys(unset) | {key: _parsed(key, fields[key], text) for key, text in texts.items()}
    state = await api.configure(name, values)
    show(*(f"{verb} {', '.join(keys)}." for verb, keys in (("Set", texts), ("Unset", unset)) if keys))
    if exposed := [key for key in texts if fields[key].is_secret and key not in assignments]:
        show(f"Your shell's history may now hold a secret. `{command_for(state, 'set')} {exposed[0]}` asks for it.")
    report(state)


def _value_of(key: str, field: Field, settings: PluginSettings) -> str:
    if key in settings.secrets_set:
        return "(set)"
    if key in settings.values:
        return as_text(settings.values[key])
    if key in (settings.schema or {}).get("required", ()):
        return "(needed)"
    default = None if field.is_secret else field.schema.get("default")
    return "(unset)" if default is None else f"{as_text(default)} (default)"


def _texts_of(assignments: list[str], unset: list[str], fields: dict[str, Field]) -> dict[str, str]:
    """All keys are checked before any value is asked for."""
    given = [assignment.partition("=") for assignment in assignments]
    keys = [*(key for key, _, _ in given), *unset]
    for key in keys:
        if key not in fields:
            raise InvalidError(f"There is no setting {key[:70]!r}. The settings are {', '.join(fields)}.")
        if keys.count(key) > 1:
            raise InvalidError(f"{key} is given twice.")
    if sum(not equals for _, equals, _ in given) > 1 and not has_terminal():
        raise InvalidError("Only one value can come from standard input. Set the others one at a time.")
    return {key: text if equals else _read_value(key) for key, equals, text in given}


def _read_value(key: str) -> str:
    if not (text := ask_unseen(key).strip() if has_terminal() else read_piped(sys.stdin.buffer)):
        raise InvalidError(f"No value was given for {key}, so nothing was changed.")
    return text


def _parsed(key: str, field: Field, text: str) -> Any:
    try:
        return field.parse(text)
    except ValueError as error:
        raise InvalidError(f"Nothing was changed: {key} {error}.") from None
