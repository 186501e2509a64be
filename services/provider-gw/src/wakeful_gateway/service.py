"""Puts the gateway together, and serves it on the bus."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import cast

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import Empty, Health, Role
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.store.lost_key import KeyCheck
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_gateway.call.routing import open_session
from wakeful_gateway.catalog.adapters import AdapterRegistry
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.models import Models
from wakeful_gateway.completion.caller import RetryingCaller
from wakeful_gateway.completion.fallback import Fallback
from wakeful_gateway.layout import GATEWAY_STORE
from wakeful_gateway.management import Management
from wakeful_gateway.spending.budget import Budget
from wakeful_gateway.spending.day import HouseholdClock
from wakeful_gateway.spending.ledger import Ledger
from wakeful_gateway.spending.price_list import PriceList

_log = logging.getLogger(__name__)


@asynccontextmanager
async def run_gateway(settings: Settings, bus: Bus, store: Store, vault: Vault) -> AsyncIterator[None]:
    async with AsyncExitStack() as running:
        session = await running.enter_async_context(open_session(settings.model_timeout_s))
        choices = Choices(settings, store, vault)
        clock = HouseholdClock(settings, choices, bus)
        ledger = Ledger(store, clock.now)
        running.push_async_callback(ledger.write)
        tasks = await running.enter_async_context(background())
        adapters = AdapterRegistry(settings, tasks)
        await choices.refresh()
        with suppress(UnavailableError):
            await ledger.read_day()
        await adapters.scan()
        for work in (choices.follow(), adapters.watch(), ledger.keep_writing(), clock.follow()):
            tasks.spawn(work)

        models = Models(settings, choices, adapters, bus, session, tasks)
        budget = Budget(choices, ledger)
        prices = PriceList(choices, models, budget)
        fallback = Fallback(settings, choices, models, budget, RetryingCaller(settings, choices, budget, session))
        owner = Management(settings, choices, adapters, models, ledger, clock, bus, session)
        key_check = KeyCheck(GATEWAY_STORE, store.scan, vault)

        async def health(request: Empty) -> Health:
            found = await owner.health(request)
            return Health(found.detail, " ".join(filter(None, [found.problem, await key_check.problem()])) or None)

        async def erase_spender(guest: str) -> Empty:
            await bus.publish(messages.SPENDER_ERASED, guest)
            await ledger.erase_name(guest)
            return Empty()

        if problem := (await health(Empty())).problem:
            _log.warning("%s", problem)
        for endpoint in (
            bus.serve_stream(messages.COMPLETE, fallback.complete),
            bus.serve(messages.WINDOW, lambda role: fallback.window(cast(Role, role))),
            bus.serve(messages.LIST_ROLES, owner.roles),
            bus.serve(messages.SWITCH_MODEL, owner.switch),
            bus.serve(messages.DESCRIBE_MODEL, owner.describe),
            bus.serve(messages.LIST_PROVIDERS, owner.providers),
            bus.serve(messages.SAVE_PROVIDER, owner.save_provider),
            bus.serve(messages.LIST_MODELS, owner.list_models),
            bus.serve(messages.USAGE, owner.usage),
            bus.serve(messages.SET_CAP, owner.set_cap),
            bus.subscribe(messages.SPENDER_ERASED, ledger.drop_name),
            bus.serve(messages.ERASE_SPENDER, erase_spender),
            bus.serve(messages.LIST_PRICES, prices.listing),
            bus.serve(messages.SET_PRICE, prices.change),
            bus.serve(messages.CHECK_CHARGE, prices.check),
            bus.serve(messages.RECORD_CHARGE, prices.record),
            bus.serve(messages.GATEWAY_HEALTH, health),
        ):
            await running.enter_async_context(endpoint)
        yield
