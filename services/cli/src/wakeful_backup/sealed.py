"""Opens, drops or seals again the encrypted fields that each service declares in its store's layout."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.records import Row
from wakeful_common.errors import WakefulError
from wakeful_common.store.layout import Sealed
from wakeful_common.vault import Vault


def secret_names(row: Row) -> list[str]:
    """For a person. Empty if the row has nothing sealed."""
    if not (kind := _kind_of(row)):
        return []
    _, fields = kind.sealed_in(msgspec.json.decode(row.value))
    return [kind.name_of(row.key, field) for field in fields]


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
    holder, fields = kind.sealed_in(value := msgspec.json.decode(row.value))
    for field in fields:
        if (changed := change(holder[field])) is not None:
            holder[field] = changed
        elif kind.section:
            del holder[field]
        else:
            return None
    return replace(row, value=msgspec.json.encode(value))


def _kind_of(row: Row) -> Sealed | None:
    declared = (kind for layout in LAYOUTS if layout.service == row.service for kind in layout.sealed)
    return next((kind for kind in declared if kind.table == row.table and row.key.startswith(kind.key_prefix)), None)
