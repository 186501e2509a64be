"""The rows in which a vault has sealed something. A new use of `Vault.seal` needs a line in `_KINDS`.

A pasted secret's row is named by a digest under the old key. It keeps that name, which its placeholders hold.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from wakeful_backup.records import Row
from wakeful_common.errors import WakefulError
from wakeful_common.vault import Vault


class _Kind(NamedTuple):
    service: str
    table: str
    key_prefix: str
    name: str
    fields: tuple[str, ...] = ()  # these are sealed, and the row is of no use without them
    section: str | None = None  # or else every field of this part is, and the rest stands without it


_KINDS = (
    _Kind("gateway", "choices", "provider/", "the key and address of the provider {key}", ("api_key", "base_url")),
    _Kind("kernel", "plugin_configurations", "", "the setting {field} of the plugin {key}", section="secrets"),
    _Kind("kernel", "secrets", "", "credentials that were pasted into conversations", ("sealed",)),
)


def secret_names(row: Row) -> list[str]:
    """For a person. Empty if the row has nothing sealed."""
    if not (kind := _kind_of(row)):
        return []
    _, fields = _sealed_in(kind, msgspec.json.decode(row.value))
    return [kind.name.format(key=row.key.removeprefix(kind.key_prefix), field=field) for field in fields]


def without_secrets(row: Row) -> Row | None:
    return _changed(row, lambda _: None)


def opened(row: Row, vault: Vault) -> Row | None:
    """Without what was sealed under another key, which the services count as unset too."""

    def open_one(sealed: str) -> str | None:
        with suppress(WakefulError):
            return vault.open(sealed).decode()
        return None

    return _changed(row, open_one)


def sealed_again(row: Row, vault: Vault) -> Row:
    return _changed(row, lambda secret: vault.seal(secret.encode())) or row


def _changed(row: Row, change: Callable[[str], str | None]) -> Row | None:
    if not (kind := _kind_of(row)):
        return row
    holder, fields = _sealed_in(kind, value := msgspec.json.decode(row.value))
    for field in fields:
        if (changed := change(holder[field])) is not None:
            holder[field] = changed
        elif kind.section:
            del holder[field]
        else:
            return None
    return replace(row, value=msgspec.json.encode(value))


def _kind_of(row: Row) -> _Kind | None:
    in_table = (kind for kind in _KINDS if (kind.service, kind.table) == (row.service, row.table))
    return next((kind for kind in in_table if row.key.startswith(kind.key_prefix)), None)


def _sealed_in(kind: _Kind, value: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    holder = value.get(kind.section, {}) if kind.section else value
    return holder, [field for field in kind.fields or holder if holder.get(field)]
