"""The schedule and its passphrase. They are rows in the kernel's store, so that a restore brings them back."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Literal

import msgspec
from msgspec import Struct

from wakeful_backup.storage import variable
from wakeful_common.errors import ConflictError, WakefulError
from wakeful_common.messages import BackupSchedule, ScheduleChange
from wakeful_common.store import Change, Store
from wakeful_common.vault import Vault

PASSPHRASE_VARIABLE = "WAKEFUL_BACKUP_PASSPHRASE"

_TABLE = "backups"


class _Passphrase(Struct):
    sealed: str


class ScheduleStore:
    def __init__(self, open_store: Callable[[], AbstractAsyncContextManager[Store]], vault: Vault) -> None:
        self._open_store, self._vault = open_store, vault

    async def schedule(self) -> BackupSchedule:
        return msgspec.json.decode(await self._get("schedule") or b"{}", type=BackupSchedule)

    async def passphrase_source(self) -> Literal["none", "saved", "environment"]:
        if variable(PASSPHRASE_VARIABLE):
            return "environment"
        return "saved" if await self._get("passphrase") else "none"

    async def passphrase(self) -> str | None:
        """One that cannot be read is an error, or the archives would quietly stop being encrypted."""
        if (given := variable(PASSPHRASE_VARIABLE)) or not (row := await self._get("passphrase")):
            return given
        try:
            return self._vault.open(msgspec.json.decode(row, type=_Passphrase).sealed).decode()
        except WakefulError:
            raise WakefulError("Its passphrase cannot be decrypted. Set it again on the Settings page.") from None

    async def change(self, change: ScheduleChange) -> None:
        old = await self.schedule()
        every_hours = old.every_hours if change.every_hours is None else change.every_hours
        changes = [
            Change(_TABLE, "schedule", msgspec.json.encode(BackupSchedule(every_hours, change.keep or old.keep)))
        ]
        if change.passphrase is not None:
            if variable(PASSPHRASE_VARIABLE):
                raise ConflictError(f"The environment sets {PASSPHRASE_VARIABLE}. Change it there.")
            text = change.passphrase.strip().encode()  # as the commands read one
            row = msgspec.json.encode(_Passphrase(self._vault.seal(text))) if text else None
            changes.append(Change(_TABLE, "passphrase", row))
        async with self._open_store() as store:
            await store.commit(changes)

    async def _get(self, key: str) -> bytes | None:
        async with self._open_store() as store:
            return await store.get(_TABLE, key)
