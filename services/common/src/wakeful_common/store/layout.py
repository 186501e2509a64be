"""How a service declares its store, so that backup and doctor can handle it without knowing its tables."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

Service = Literal["kernel", "gateway", "memory"]


class Sealed(NamedTuple):
    """The JSON rows of a table that hold vault-encrypted fields. Every use of `Vault.seal` must be declared as one."""

    table: str
    label: str  # for a person. It may use {key} and {field}
    key_prefix: str = ""
    fields: tuple[str, ...] = ()  # these are sealed, and the row is of no use without them
    section: str | None = None  # or else every field of this object is, and the rest of the row stands without it
    is_spare: bool = False  # an earlier value, which nobody need enter again

    def sealed_in(self, row: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The object that holds the row's sealed fields, and their names."""
        holder = row.get(self.section, {}) if self.section else row
        return holder, [field for field in self.fields or holder if holder.get(field)]

    def name_of(self, key: str, field: str) -> str:
        return self.label.format(key=key.removeprefix(self.key_prefix), field=field)


class StoreLayout(NamedTuple):
    """Where one service's key-value store lies, and what in it needs care."""

    service: Service
    title: str  # for a person
    sqlite_name: str
    redis_prefix: str
    lease: str | None = None  # the one that the service holds while it runs
    sealed: tuple[Sealed, ...] = ()
    startup_tables: tuple[str, ...] = ()  # these have rows before anyone has used Wakeful

    def sqlite_path(self, home: Path) -> Path:
        return home / f"{self.sqlite_name}.sqlite"
