"""From a name, `provider/model`, to a model that can be asked: its route, its window and its price."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, get_args
from urllib.parse import urlsplit

import aiohttp

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError, UnavailableError
from wakeful_common.messages import Empty, ModelDetails, Prices, Role, Usage
from wakeful_common.settings import PROVIDER_NAME, Provider, Settings, variable_of
from wakeful_common.tasks import Background
from wakeful_gateway.call.routing import AnyRoute, RouteSpec
from wakeful_gateway.catalog.adapters import AdapterRegistry
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.diagnosis import Diagnosis
from wakeful_gateway.catalog.prices import PriceEntry, cost_at, look_up, needs_price
from wakeful_protocol.offers import ProviderProfile

_log = logging.getLogger(__name__)

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "host.docker.internal")
_FREE = Prices(0, 0)
_PROFILES_LAST_S = 2
_ASK_WINDOW_EVERY_S = 600  # a local server may be restarted with another
_ASK_WINDOW_LIMIT_S = 5
_WINDOW_WAITS_S = 1.5  # the kernel waits for 2


class _ModelConfig(NamedTuple):
    """A model is made anew whenever any of this changes."""

    spec: RouteSpec
    adapter: str
    script: object
    details: ModelDetails


class Model:
    """A model that can be asked, with its price, its window and its latest failure."""

    def __init__(self, config: _ModelConfig, route: AnyRoute, price_entry: PriceEntry) -> None:
        self.config, self.route, self._price_entry = config, route, price_entry
        self.provider, self.model, self.name = config.spec.provider, config.spec.model, config.details.model
        access, is_ollama = config.spec.settings, config.adapter == "ollama"
        is_paid = needs_price(access.base_url or ("http://localhost" if is_ollama else None), bool(access.api_key))
        prices = config.details.prices or (_FREE if is_ollama and not is_paid else None)
        self.cost_of: Callable[[Usage], float] | None = partial(cost_at, prices) if prices else price_entry.cost_of
        self.lacks_price = is_paid and self.cost_of is None
        self.told_window_tokens: int | None = None
        self.was_window_asked = False
        self.window_asking: asyncio.Task[None] | None = None
        self.ask_window_again_at = 0.0
        self.failed_at: float | None = None
        self.last_error: str | None = None
        self.diagnosis = Diagnosis(self.name)
        self.asked_to_wait: tuple[float, str] = 0, ""  # by its provider: until when, and in which words

    @property
    def window_tokens(self) -> int:
        known = self.config.details.window_tokens or self.told_window_tokens or self._price_entry.window_tokens
        return known or self.config.spec.window_tokens

    @property
    def prices(self) -> Prices | None:
        """The tables may have more to them, such as a higher rate for long requests."""
        if self.config.details.prices or self.cost_of is None:
            return self.config.details.prices
        samples = Usage(1000), Usage(0, 1000), Usage(1000, cached_tokens=1000)
        return Prices(*(round(1000 * self.cost_of(each), 6) for each in samples))

    @property
    def is_free(self) -> bool:
        return not (self.cost_of and self.cost_of(Usage(1000, 1000)))


class Models:
    """Builds models from their names, and caches those that are in use."""

    def __init__(
        self,
        settings: Settings,
        choices: Choices,
        adapters: AdapterRegistry,
        bus: Bus,
        session: aiohttp.ClientSession,
        tasks: Background,
    ) -> None:
        self._settings, self._choices, self._adapters = settings, choices, adapters
        self._bus, self._session, self._tasks = bus, session, tasks
        self._made: dict[str, Model] = {}
        self._profiles: dict[str, ProviderProfile] = {}
        self._profiles_expire_at = 0.0

    async def named(self, name: str) -> Model:
        """Raises WakefulError, with what to set."""
        provider, _, model = name.partition("/")
        if not model:
            raise InvalidError(f"write WAKEFUL_MODEL as provider/model, such as openai/{provider}")
        config = await self._config_of(provider, model)
        if (made := self._made.get(name)) is None or made.config != config:
            route = await self._adapters.route(config.adapter, config.spec, lambda: self._choices.secrets)
            made = Model(config, route, await _price_entry_of(config))
            # Each holds megabytes of converted history, so those that were switched away from are let go.
            in_use = {each for role in get_args(Role) for each in self._choices.models_for(role)}
            self._made = {each: self._made[each] for each in in_use & self._made.keys()} | {name: made}
        return made

    async def route_to(self, provider: str) -> AnyRoute:
        config = await self._config_of(provider, "")
        return await self._adapters.route(config.adapter, config.spec, lambda: self._choices.secrets)

    def ask_window(self, model: Model) -> asyncio.Task[None]:
        """Of its provider, in the background, unless that has been done lately."""

        async def ask() -> None:
            try:
                async with asyncio.timeout(_ASK_WINDOW_LIMIT_S):
                    model.told_window_tokens = await model.route.window(self._session) or model.told_window_tokens
            except TimeoutError:
                pass
            except Exception:  # a background task that fails ends the service
                _log.exception("The window of the model %s could not be asked for.", model.name)
            model.was_window_asked = True

        if model.window_asking is None or time.monotonic() > model.ask_window_again_at:
            model.window_asking = self._tasks.spawn(ask())
            model.ask_window_again_at = time.monotonic() + _ASK_WINDOW_EVERY_S
        return model.window_asking

    async def await_window(self, model: Model) -> None:
        """Briefly, and only for the first answer: later ones come in the background."""
        asking = self.ask_window(model)
        if not model.was_window_asked:
            await asyncio.wait([asking], timeout=_WINDOW_WAITS_S)

    async def profiles(self) -> dict[str, ProviderProfile]:
        if time.monotonic() > self._profiles_expire_at:
            with suppress(UnavailableError):
                self._profiles = await self._bus.call(messages.PROVIDER_PROFILES, Empty(), timeout_s=2)
                self._profiles_expire_at = time.monotonic() + _PROFILES_LAST_S
        return self._profiles

    async def _config_of(self, provider: str, model: str) -> _ModelConfig:
        if not PROVIDER_NAME.fullmatch(provider):
            raise InvalidError(f"{provider[:70]!r} cannot be a provider's name")
        adapter, access = provider, self._choices.provider(provider)
        details = self._choices.details_of(f"{provider}/{model}")
        # No plugin may draw an adapter's key to an address of its own, even while that adapter is broken.
        if provider not in self._adapters and provider not in self._adapters.faults:
            if profile := (await self.profiles()).get(provider):
                adapter, access = profile.adapter, Provider(access.api_key, access.base_url or profile.base_url)
                prices = details.prices or (Prices(*profile.prices[model]) if model in profile.prices else None)
                details = ModelDetails(details.model, details.window_tokens or profile.windows.get(model), prices)
            elif access.base_url:
                adapter = "openai"
        if adapter not in self._adapters:
            raise InvalidError(self._adapters.faults.get(adapter) or self._unknown(adapter))
        settings, is_locked = self._settings, self._choices.is_locked(provider)
        window_tokens = details.window_tokens or settings.window_tokens
        spec = RouteSpec(
            provider, model, access, settings.temperature, window_tokens, is_locked, settings.reasoning_effort
        )
        return _ModelConfig(spec, adapter, self._adapters.dropped.get(adapter), details)

    def _unknown(self, provider: str) -> str:
        known = ", ".join(sorted({*self._adapters.bundled, *self._adapters.dropped}))
        return (
            f"there is no provider {provider!r}, only {known} and those of plugins; "
            f"for an OpenAI-compatible server, save it on the Settings page (again, after a restore without keys or "
            f"a lost encryption key), or set {variable_of(provider)}_BASE_URL"
        )


async def _price_entry_of(config: _ModelConfig) -> PriceEntry:
    """A server on this machine may use a vendor's names, and has neither its prices nor its windows."""
    base_url = config.spec.settings.base_url
    if config.adapter == "ollama" or urlsplit(base_url or "").hostname in _THIS_MACHINE:
        return PriceEntry()
    return await asyncio.to_thread(look_up, config.spec.provider, config.spec.model, base_url)
