"""The one place where a cost is admitted and recorded, be it a model's or a plugin's."""

from typing import NamedTuple

from wakeful_common.errors import ForbiddenError
from wakeful_common.messages import Payer, Spending
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.models import Model
from wakeful_gateway.spending.ledger import Ledger

NEEDS_PRICE = "the daily cap cannot count it without a price, which the owner can set on the Usage page"


class Purchase(NamedTuple):
    name: str
    payer: Payer | None
    is_free: bool  # as far as its price tells
    lacks_price: bool

    @classmethod
    def of(cls, model: Model, payer: Payer | None) -> "Purchase":
        return cls(model.name, payer, model.is_free, model.lacks_price)


class Budget:
    """Holds the day's spending to the cap."""

    def __init__(self, choices: Choices, ledger: Ledger) -> None:
        self._choices, self._ledger = choices, ledger

    async def admit(self, purchase: Purchase) -> None:
        """Raises ForbiddenError, with the cause and what to do."""
        if (cap := self._choices.daily_cap_usd) is None:
            return
        if purchase.lacks_price:
            raise ForbiddenError(NEEDS_PRICE)
        today = await self._ledger.today()
        # What seems free is not, once it has been billed: a proxy on this machine may report a vendor's costs.
        is_paid = not purchase.is_free or today.get(purchase.name, Spending()).cost_usd > 0
        if is_paid and sum(each.cost_usd for each in today.values()) >= cap:
            where = "WAKEFUL_DAILY_CAP_USD" if self._choices.is_cap_locked else "it on the Usage page"
            raise ForbiddenError(f"today's cap of ${cap:g} is spent; wait until midnight, or raise {where}")

    def record(self, purchase: Purchase, spending: Spending) -> None:
        self._ledger.add(purchase.name, spending)

    async def settle(self) -> None:
        """With a cap, write what was recorded now, so that every replica's next request sees it."""
        if self._choices.daily_cap_usd is not None:
            await self._ledger.write()
