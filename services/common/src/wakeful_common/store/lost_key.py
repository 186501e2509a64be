"""Finds the secrets that the encryption key does not open. They stay as they are, so the right key heals them."""

from collections.abc import Awaitable, Callable

import msgspec

from wakeful_common.store.layout import StoreLayout
from wakeful_common.vault import Vault

LOST_KEY = "The encryption key is missing or wrong."
PUT_KEY_BACK = (
    "Put the old key back (the file encryption-key, or WAKEFUL_ENCRYPTION_KEY) and restart, or enter these again."
)


class KeyCheck:
    """Says which of a store's secrets cannot be decrypted. `is_wanted` is given each row's table and key."""

    def __init__(
        self,
        layout: StoreLayout,
        scan: Callable[[str], Awaitable[list[tuple[str, bytes]]]],
        vault: Vault,
        is_wanted: Callable[[str, str], bool] = lambda _table, _key: True,
    ) -> None:
        self._kinds = [kind for kind in layout.sealed if not kind.is_spare]
        self._scan, self._vault, self._is_wanted = scan, vault, is_wanted
        self._is_sound = False  # the key does not change while a service runs, so that lasts

    async def problem(self) -> str | None:
        if self._is_sound:
            return None
        lost = [
            (kind, key, field)
            for kind in self._kinds
            for key, row in await self._scan(kind.table)
            if key.startswith(kind.key_prefix)
            for holder, fields in [kind.sealed_in(msgspec.json.decode(row))]
            for field in fields
            if not self._vault.can_open(holder[field])
        ]
        self._is_sound = not lost
        names = sorted({kind.name_of(key, field) for kind, key, field in lost if self._is_wanted(kind.table, key)})
        return f"{LOST_KEY} It cannot decrypt {'; '.join(names)}. {PUT_KEY_BACK}" if names else None
