"""What the owner has chosen while Wakeful runs: keys, addresses, models, prices and the cap. Replicas share it."""

import asyncio
import os
from contextlib import suppress
from typing import TypeVar, get_args

import msgspec
from msgspec import Struct

from wakeful_common.errors import ConflictError, InvalidError, UnavailableError, WakefulError
from wakeful_common.messages import ModelDetails, PriceState, ProviderChange, Role
from wakeful_common.settings import Provider, Settings, check_url, provider_in, variable_of
from wakeful_common.store import Change, Store
from wakeful_common.vault import Vault
from wakeful_gateway.layout import CHOICES_TABLE

_Row = TypeVar("_Row")

_REFRESH_EVERY_S = 1


class _SavedProvider(Struct):
    """Both are sealed, since an address may hold a password."""

    api_key: str | None
    base_url: str | None


class _ModelOverride(Struct):
    models: list[str]
    in_place_of: list[str]  # so that a later change to the environment wins


class Choices:
    """A cached copy of the owner's saved choices. Where there can be replicas, it is refreshed every second."""

    def __init__(self, settings: Settings, store: Store, vault: Vault) -> None:
        self._settings, self._store, self._vault = settings, store, vault
        self._rows: dict[str, bytes] = {}
        self._writes = 0
        self._providers: dict[str, Provider] = {}
        self.secrets = settings.secrets()

    def models_for(self, role: Role) -> list[str]:
        """In the order to try them. The other roles fall back on the main one's."""
        configured, switch = self._configured(role), self._row(f"switch/{role}", _ModelOverride)
        chosen = switch.models if switch and switch.in_place_of == configured else []
        return list(dict.fromkeys([*chosen, *configured, *(self.models_for("main") if role != "main" else ())]))

    def details_of(self, model: str) -> ModelDetails:
        return self._row(f"details/{model}", ModelDetails) or ModelDetails(model)

    @property
    def time_zone(self) -> str | None:
        return self._row("time_zone", str)

    @property
    def is_cap_locked(self) -> bool:
        return self._settings.daily_cap_usd is not None

    @property
    def daily_cap_usd(self) -> float | None:
        return self._settings.daily_cap_usd if self.is_cap_locked else self._row("daily_cap_usd", float)

    def described_models(self) -> list[str]:
        return self._names("details/")

    def paid_calls(self) -> list[str]:
        return self._names("paid_call/")

    def paid_call(self, name: str) -> PriceState | None:
        """As its plugin last described it, without the owner's price."""
        return self._row(f"paid_call/{name}", PriceState)

    def unit_price(self, name: str) -> float | None:
        return self._row(f"unit_price/{name}", float)

    def saved_providers(self) -> list[str]:
        return self._names("provider/")

    def is_unreadable(self, name: str) -> bool:
        """Whether what is saved for the provider was sealed under another encryption key."""
        return name in self.saved_providers() and self._saved(name) == Provider()

    def is_locked(self, name: str) -> bool:
        return provider_in(os.environ, name) != Provider()

    def provider(self, name: str) -> Provider:
        """The environment's or the saved one, never a mix: a key must not go to an address that was set elsewhere."""
        if name not in self._providers:
            provider = self._providers[name] = (
                provider_in(os.environ, name) if self.is_locked(name) else self._saved(name)
            )
            self.secrets = list(dict.fromkeys([*self.secrets, *provider.secrets()]))
        return self._providers[name]

    async def save_provider(self, change: ProviderChange) -> None:
        if self.is_locked(change.name):
            variables = f"{variable_of(change.name)}_API_KEY or {variable_of(change.name)}_BASE_URL"
            raise ConflictError(f"The environment sets {variables}, and wins. Change it there.")
        if change.base_url:
            check_url("base_url", change.base_url, ("https", "http"))
        if change.api_key and not (change.api_key.isascii() and change.api_key.isprintable()):
            raise InvalidError("api_key holds a character that no key has. Copy it again.")
        sealed = [self._vault.seal(each.encode()) if each else None for each in (change.api_key, change.base_url)]
        await self._put(f"provider/{change.name}", _SavedProvider(*sealed) if any(sealed) else None)

    async def switch(self, role: Role, models: list[str]) -> None:
        await self._put(f"switch/{role}", _ModelOverride(models, self._configured(role)) if models else None)

    async def describe(self, details: ModelDetails) -> None:
        await self._put(f"details/{details.model}", None if details == ModelDetails(details.model) else details)

    async def set_cap(self, cap_usd: float | None) -> None:
        if self.is_cap_locked:
            raise ConflictError("The environment sets WAKEFUL_DAILY_CAP_USD, and wins. Change it there.")
        await self._put("daily_cap_usd", cap_usd)

    async def set_unit_price(self, name: str, price_usd: float | None) -> None:
        await self._put(f"unit_price/{name}", price_usd)

    async def note_paid_call(self, state: PriceState) -> None:
        await self._put(f"paid_call/{state.name}", state)

    async def note_time_zone(self, name: str | None) -> None:
        await self._put("time_zone", name)

    async def refresh(self) -> None:
        writes, rows = self._writes, dict(await self._store.scan(CHOICES_TABLE))
        if writes == self._writes:  # or else what was read may be older than what is here
            self._adopt(rows)

    async def follow(self) -> None:
        while self._settings.nats_url:  # embedded, there is no other replica
            await asyncio.sleep(_REFRESH_EVERY_S)
            with suppress(UnavailableError):
                await self.refresh()

    def _configured(self, role: Role) -> list[str]:
        settings = self._settings
        listing = dict(zip(get_args(Role), (settings.model, settings.triage_model, settings.distil_model), strict=True))
        return split_models(listing[role] or "")

    def _saved(self, name: str) -> Provider:
        """What was sealed under another encryption key counts as unset."""
        if saved := self._row(f"provider/{name}", _SavedProvider):
            with suppress(WakefulError):
                return Provider(*(each and self._vault.open(each).decode() for each in (saved.api_key, saved.base_url)))
        return Provider()

    def _names(self, prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in self._rows if key.startswith(prefix)]

    def _row(self, key: str, kind: type[_Row]) -> _Row | None:
        return msgspec.json.decode(self._rows[key], type=kind) if key in self._rows else None

    async def _put(self, key: str, row: object) -> None:
        value = None if row is None else msgspec.json.encode(row)
        await self._store.commit([Change(CHOICES_TABLE, key, value)])
        self._writes += 1
        self._adopt({each: data for each, data in (self._rows | {key: value}).items() if data is not None})

    def _adopt(self, rows: dict[str, bytes]) -> None:
        if rows != self._rows:
            self._rows, self._providers = rows, {}
            for name in self.saved_providers():
                self.provider(name)  # so that its key counts as a secret before it is ever used


def split_models(listing: str) -> list[str]:
    """A provider's name counts in any case, and a model's as it is written."""
    parts = [name.strip().partition("/") for name in listing.split(",") if name.strip()]
    return [provider.strip().lower() + slash + model.strip() for provider, slash, model in parts]
