"""The prices that the owner sees and sets, and what plugins' paid calls cost by them."""

import asyncio
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from wakeful_common.errors import ForbiddenError, InvalidError, NotFoundError, UnavailableError, WakefulError
from wakeful_common.messages import Empty, PluginCharge, PriceChange, PriceSource, PriceState, Role, Spending
from wakeful_common.settings import PROVIDER_NAME
from wakeful_gateway.catalog.choices import Choices, split_models
from wakeful_gateway.catalog.models import Models
from wakeful_gateway.catalog.prices import look_up_minute, needs_price
from wakeful_gateway.spending.budget import Budget, Purchase

_PAID_CALL_LIMIT = 100  # names, for each plugin


class PriceList:
    """Lists and changes prices, and brings plugins' charges to the budget."""

    def __init__(self, choices: Choices, models: Models, budget: Budget) -> None:
        self._choices, self._models, self._budget = choices, models, budget

    async def check(self, request: PluginCharge) -> Empty:
        purchase, _ = await self._priced(request)
        try:
            await self._budget.admit_charge(purchase)
        except ForbiddenError as error:
            raise ForbiddenError(f"{request.name} cannot be used: {error}") from None
        return Empty()

    async def record(self, request: PluginCharge) -> Spending:
        purchase, cost_usd = await self._priced(request)
        spending = Spending(requests=1, cost_usd=cost_usd or 0, unpriced_requests=int(cost_usd is None))
        self._budget.record(purchase, spending)
        await self._budget.settle()
        return spending

    async def listing(self, _: Empty) -> list[PriceState]:
        """The models that are in use or that the owner has priced, and every paid call that a plugin has asked for."""
        choices = self._choices
        found = {
            name: PriceState(name, "owner", prices)
            for name in choices.described_models()
            if (prices := choices.details_of(name).prices)
        }
        for name in {each for role in get_args(Role) for each in choices.models_for(role)} - found.keys():
            with suppress(WakefulError):  # the Settings page says why it cannot be used
                model = await self._models.named(name)
                source: PriceSource = "plugin" if model.config.details.prices else "free" if model.is_free else "tables"
                found[name] = PriceState(name, "missing" if model.lacks_price else source, model.prices)
        calls = [self._with_owners_price(each) for name in choices.paid_calls() if (each := choices.paid_call(name))]
        return sorted([*found.values(), *calls], key=lambda each: each.name)

    async def change(self, change: PriceChange) -> Empty:
        if self._choices.paid_call(change.name):
            if change.prices:
                raise InvalidError("A plugin's paid call takes a unit_price, and no prices for tokens.")
            await self._choices.set_unit_price(change.name, change.unit_price)
            return Empty()
        if change.unit_price is not None:
            raise NotFoundError(f"No plugin has asked for a paid call named {change.name[:70]!r}.")
        names = split_models(change.name)
        provider, _, model = names[0].partition("/") if len(names) == 1 else ("", "", "")
        if not (model and PROVIDER_NAME.fullmatch(provider)):
            raise InvalidError("Name one model, as provider/model.")
        await self._choices.describe(replace(self._choices.details_of(names[0]), prices=change.prices))
        return Empty()

    async def _priced(self, request: PluginCharge) -> tuple[Purchase, float | None]:
        """With its cost, if that is known."""
        state = await _described(request)
        if state != self._choices.paid_call(state.name):
            await self._note(request.plugin, state)
        state, cost_usd = self._with_owners_price(state), request.charge.cost_usd
        if cost_usd is None and state.unit_price is not None:
            cost_usd = state.unit_price * request.charge.quantity
        is_free = not (cost_usd or state.unit_price)
        return Purchase(state.name, request.payer, is_free, state.source == "missing", cost_usd or 0), cost_usd

    async def _note(self, plugin: str, state: PriceState) -> None:
        """So that the owner finds it on the Usage page."""
        others = [name for name in self._choices.paid_calls() if name.startswith(f"{plugin}:") and name != state.name]
        if len(others) >= _PAID_CALL_LIMIT:
            raise InvalidError(f"a plugin's charges may have {_PAID_CALL_LIMIT} different names")
        with suppress(UnavailableError):
            await self._choices.note_paid_call(state)

    def _with_owners_price(self, state: PriceState) -> PriceState:
        price = self._choices.unit_price(state.name)
        return state if price is None else replace(state, source="owner", unit_price=price)


async def _described(request: PluginCharge) -> PriceState:
    charge, listed = request.charge, None
    source: PriceSource = "missing"
    if charge.cost_usd is not None:
        source = "plugin"
    elif not needs_price(charge.url, charge.has_key):
        source = "free"
    elif charge.unit == "minute" and charge.url:
        listed = await asyncio.to_thread(look_up_minute, charge.name, charge.url)
    return PriceState(request.name, "tables" if listed else source, unit=charge.unit, unit_price=listed)
