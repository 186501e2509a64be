"""What the owner can see of providers, models and spending, and change."""

import asyncio
import time
from contextlib import suppress
from typing import get_args

import aiohttp

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError, WakefulError
from wakeful_common.messages import Empty, Health, ModelInfo, ModelState, ProviderState, Role
from wakeful_common.settings import PROVIDER_NAME, Settings, address_of
from wakeful_gateway.attempt import cause_of
from wakeful_gateway.catalog.adapters import AdapterRegistry
from wakeful_gateway.catalog.choices import Choices, split_models
from wakeful_gateway.catalog.models import Models
from wakeful_gateway.catalog.ordering import arranged
from wakeful_gateway.completion.fallback import NO_MODEL
from wakeful_gateway.spending.budget import NEEDS_PRICE
from wakeful_gateway.spending.day import HouseholdClock
from wakeful_gateway.spending.ledger import Ledger

CHAIN_LIMIT = 10
_LISTING_LIMIT_S = 7  # a slash command's sender is kept waiting for 10
_ERROR_SHOWN_S = 600  # a fallback may not be asked again for days


class Management:
    """Answers the owner's requests about providers, models and spending."""

    def __init__(
        self,
        settings: Settings,
        choices: Choices,
        adapters: AdapterRegistry,
        models: Models,
        ledger: Ledger,
        clock: HouseholdClock,
        bus: Bus,
        session: aiohttp.ClientSession,
    ) -> None:
        self._settings, self._choices, self._adapters, self._models = settings, choices, adapters, models
        self._ledger, self._clock, self._bus, self._session = ledger, clock, bus, session

    async def health(self, _: Empty) -> Health:
        roles = await self.roles(Empty())
        states = {state.name: state for chain in roles.values() for state in chain}.values()
        problems = [f"The model {each.name} cannot be used: {each.error}." for each in states if each.error]
        problems += [f"The model {each.name} last failed: {each.last_error}." for each in states if each.last_error]
        if self._choices.daily_cap_usd is not None:
            unpriced = [each.name for each in states if not each.error and await self._lacks_price(each.name)]
            problems += [f"The model {name} cannot be used: {NEEDS_PRICE}." for name in unpriced]
        problems += [f"An adapter did not load: {fault}." for fault in self._adapters.faults.values()]
        usable = ", ".join(each.name for each in roles["main"] if not each.error)
        return Health(usable or "no model", " ".join(problems + [NO_MODEL] * (not roles["main"])) or None)

    async def roles(self, _: Empty) -> dict[Role, list[ModelState]]:
        return {
            role: [await self._state_of(name) for name in self._choices.models_for(role)] for role in get_args(Role)
        }

    async def switch(self, switch: messages.ModelSwitch) -> dict[Role, list[ModelState]]:
        """Only to what could be asked, so that a slip does not leave the agent without a model."""
        names = split_models(switch.models or "")
        if len(names) > CHAIN_LIMIT:
            raise InvalidError(f"Name at most {CHAIN_LIMIT} models.")
        for name in names:
            if "/" not in name:
                raise InvalidError(f"Nothing was changed. Write provider/model, such as openai/{name[:70]}.")
            if error := (await self._state_of(name)).error:
                raise InvalidError(f"Nothing was changed. The model {name} cannot be used: {error}.")
        await self._choices.switch(switch.role, names)
        for name in self._choices.models_for(switch.role)[:1]:
            with suppress(WakefulError):  # the environment's model may be unusable
                (model := await self._models.named(name)).diagnosis.doubt()  # its server may have been put right
                await self._models.await_window(model)
        await self._bus.publish(messages.MODELS_CHANGED, Empty())
        return await self.roles(Empty())

    async def describe(self, details: messages.ModelDetails) -> Empty:
        if len(names := split_models(details.model)) != 1 or "/" not in names[0]:
            raise InvalidError("Name one model, as provider/model.")
        await self._choices.describe(messages.ModelDetails(names[0], details.window_tokens, details.prices))
        await self._bus.publish(messages.MODELS_CHANGED, Empty())
        return Empty()

    async def providers(self, _: Empty) -> list[ProviderState]:
        origins: dict[str, messages.ProviderOrigin] = {
            **dict.fromkeys([*self._settings.providers, *self._choices.saved_providers()], "address"),
            **dict.fromkeys(await self._models.profiles(), "plugin"),
            **dict.fromkeys(self._adapters.faults, "dropped"),
            **dict.fromkeys(self._adapters.bundled, "bundled"),
            **dict.fromkeys(self._adapters.dropped, "dropped"),
        }
        return [self._provider_state(name, origin) for name, origin in sorted(origins.items())]

    async def save_provider(self, change: messages.ProviderChange) -> Empty:
        if not PROVIDER_NAME.fullmatch(change.name):
            raise InvalidError("A provider's name is up to 64 small ASCII letters, digits, _ or -.")
        await self._choices.save_provider(change)
        return Empty()

    async def list_models(self, provider: str) -> list[ModelInfo]:
        try:
            async with asyncio.timeout(_LISTING_LIMIT_S):
                listed = await (await self._models.route_to(provider.lower())).models(self._session)
        except TimeoutError:
            raise WakefulError(f"{provider} did not list its models in {_LISTING_LIMIT_S} s.") from None
        except WakefulError as error:
            kind = InvalidError if isinstance(error, InvalidError) else WakefulError
            raise kind(
                f"The models of {provider[:70]} cannot be listed: {cause_of(error, self._choices.secrets)}."
            ) from None
        return await asyncio.to_thread(arranged, listed, self._vendor_behind(provider.lower()))

    async def usage(self, days: int) -> messages.UsageReport:
        await self._clock.refresh()  # the zone may have been saved a moment ago
        found, choices = await self._ledger.days(days), self._choices
        return messages.UsageReport(found, self._ledger.day.shown_as, choices.daily_cap_usd, choices.is_cap_locked)

    async def set_cap(self, change: messages.CapChange) -> Empty:
        await self._choices.set_cap(change.daily_cap_usd)
        return Empty()

    async def _state_of(self, name: str) -> ModelState:
        try:
            model = await self._models.named(name)
        except WakefulError as error:
            return ModelState(name, error=cause_of(error, self._choices.secrets))
        is_recent = model.failed_at is not None and time.monotonic() - model.failed_at < _ERROR_SHOWN_S
        last_error = model.last_error if is_recent else model.diagnosis.lack_of_tools or None
        return ModelState(name, model.window_tokens, is_priced=model.cost_of is not None, last_error=last_error)

    async def _lacks_price(self, name: str) -> bool:
        with suppress(WakefulError):
            return (await self._models.named(name)).lacks_price
        return False

    def _vendor_behind(self, provider: str) -> str | None:
        """None for what may be a local server, where a vendor's retired name can live on."""
        is_own = provider == "ollama" or (provider == "openai" and self._choices.provider(provider).base_url)
        return provider if provider in self._adapters.bundled and not is_own else None

    def _provider_state(self, name: str, origin: messages.ProviderOrigin) -> ProviderState:
        access = self._choices.provider(name)
        return ProviderState(
            name=name,
            origin=origin,
            address=access.base_url and address_of(access.base_url),
            has_key=bool(access.api_key),
            locked=self._choices.is_locked(name),
            unreadable=self._choices.is_unreadable(name),
            error=self._adapters.faults.get(name),
        )
