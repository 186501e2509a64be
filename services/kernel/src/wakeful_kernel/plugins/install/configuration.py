"""What the owner has set for each plugin: its grants and its settings."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.messages import Grant, PluginSettings
from wakeful_common.telemetry.logs import redact
from wakeful_common.vault import Vault
from wakeful_kernel.extensions.schema import Schema
from wakeful_kernel.state.records import Records
from wakeful_protocol.framing import check_depth

SETTINGS_LIMIT_BYTES = 256 * 1024


class Configuration(Struct, frozen=True, omit_defaults=True):
    granted: list[str] = []
    allow_tool_override: bool = False
    values: dict[str, Any] = {}
    secrets: dict[str, str] = {}  # each sealed


class Configurations:
    """Validates and stores each plugin's grants and settings, with the secret ones encrypted."""

    def __init__(
        self,
        records: Records[Configuration],
        earlier: Records[Configuration],
        vault: Vault,
        withhold: Callable[[list[str]], None],
    ) -> None:
        self._records, self._earlier, self._vault, self._withhold = records, earlier, vault, withhold
        withhold(list(strings_in([self.secrets_in(each) for each in (*records.values(), *earlier.values())])))

    def of(self, name: str) -> Configuration:
        return self._records.get(name) or Configuration()

    def earlier_of(self, name: str) -> Configuration | None:
        """With the settings that last worked, while the present ones have yet to prove themselves."""
        earlier = self._earlier.get(name)
        return earlier and msgspec.structs.replace(self.of(name), values=earlier.values, secrets=earlier.secrets)

    def forget_earlier(self, name: str) -> None:
        if name in self._earlier:
            self._earlier.delete(name)

    def secrets_in(self, configuration: Configuration) -> dict[str, Any]:
        """One that cannot be opened counts as unset, so the plugin asks for it again."""
        opened = {}
        for field, sealed in configuration.secrets.items():
            with suppress(WakefulError):
                opened[field] = msgspec.json.decode(self._vault.open(sealed))
        return opened

    def unreadable_of(self, name: str) -> list[str]:
        return sorted(field for field, sealed in self.of(name).secrets.items() if not self._vault.can_open(sealed))

    def shown(self, name: str, schema: dict[str, Any] | None) -> PluginSettings:
        values = {field: value for field, value in self.of(name).values.items() if not _is_secret(schema or {}, field)}
        return PluginSettings(
            schema, values, sorted((self.of(name).values.keys() - values) | self.secrets_in(self.of(name)).keys())
        )

    async def grant(self, grant: Grant) -> None:
        changes = {"granted": grant.capabilities, "allow_tool_override": grant.allow_tool_override}
        given = {field: value for field, value in changes.items() if value is not None}
        await self._records.put(grant.name, msgspec.structs.replace(self.of(grant.name), **given))

    def add_grant(self, name: str, capability: str) -> None:
        if capability not in (old := self.of(name)).granted:
            self._records.put(name, msgspec.structs.replace(old, granted=[*old.granted, capability]))

    def narrow(self, name: str, declared: list[str]) -> None:
        """So that no grant lies in wait for a later version."""
        old = self.of(name)
        if (kept := [each for each in old.granted if each in declared]) != old.granted:
            self._records.put(name, msgspec.structs.replace(old, granted=kept))

    async def change(self, name: str, schema: dict[str, Any], changes: dict[str, Any], do_old_work: bool) -> None:
        """None unsets a field. Required ones may come later. Settings that work are kept to fall back on."""
        given = {field: value for field, value in changes.items() if value is not None}
        _check(schema, given)
        old = self.of(name)
        values = {field: value for field, value in old.values.items() if field not in changes}
        secrets = {field: sealed for field, sealed in old.secrets.items() if field not in changes}
        for field, value in given.items():
            if _is_secret(schema, field):
                secrets[field] = self._vault.seal(msgspec.json.encode(value))
            else:
                values[field] = value
        new = msgspec.structs.replace(old, values=values, secrets=secrets)
        if len(msgspec.json.encode(new)) > SETTINGS_LIMIT_BYTES:
            raise TooLargeError(f"A plugin's settings may take {SETTINGS_LIMIT_BYTES:,} bytes.")
        self._withhold(list(strings_in([value for field, value in given.items() if field in secrets])))
        if do_old_work and new != old:
            self._earlier.put(name, Configuration(values=old.values, secrets=old.secrets))
        await self._records.put(name, new)

    def revoke_all_but(self, present: Container[str]) -> None:
        """Or the next plugin to take a name would take its grants too."""
        for name, old in list(self._records.items()):
            if name not in present and (old.granted or old.allow_tool_override):
                self._records.put(name, Configuration(values=old.values, secrets=old.secrets))
        for name in [each for each in self._earlier if each not in present]:
            self.forget_earlier(name)

    async def erase(self, name: str) -> None:
        self.forget_earlier(name)
        await self._records.delete(name)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value


def _check(schema: dict[str, Any], given: dict[str, Any]) -> None:
    fields = schema.get("properties", {})
    if unknown := given.keys() - fields:
        raise InvalidError(f"There is no setting {min(unknown)[:70]!r}. The settings are {', '.join(fields)}.")
    try:
        check_depth(msgspec.json.encode(given))
    except ValueError as error:
        raise InvalidError(f"Nothing was changed: {error}.") from None
    if problems := Schema(schema | {"required": []}).problems_with(given, "settings"):
        secrets = strings_in([value for field, value in given.items() if _is_secret(schema, field)])
        raise InvalidError(redact(f"Nothing was changed. {'; '.join(problems[:10])}", secrets))


def _is_secret(schema: dict[str, Any], field: str) -> bool:
    """Also if a secret is anywhere inside it."""
    pending, seen = [schema.get("properties", {}).get(field)], set()
    for part in pending:  # grows as it is walked
        if isinstance(part, dict):
            if part.get("writeOnly") is True:
                return True
            if isinstance(reference := part.get("$ref"), str) and reference not in seen:
                seen.add(reference)
                pending.append(schema.get("$defs", {}).get(reference.rpartition("/")[2]))
        if isinstance(part, dict | list):
            pending.extend(part.values() if isinstance(part, dict) else part)
    return False
