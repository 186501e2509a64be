"""The one place where a cost is admitted and recorded, be it a model's or a plugin's.

The owner may spend all of the daily cap. A guest may spend a third of it. Guests and Wakeful's own upkeep, which their
messages feed, may spend three quarters between them.
"""

import asyncio
import time
from dataclasses import dataclass

from wakeful_common.errors import ForbiddenError
from wakeful_common.messages import ModelRequest, Payer, Spending
from wakeful_gateway.catalog.choices import Choices
from wakeful_gateway.catalog.models import Model
from wakeful_gateway.spending.ledger import Ledger, Totals
from wakeful_sdk import Sender

NEEDS_PRICE = "the daily cap cannot count it without a price, which the owner can set on the Usage page"
GUEST_SHARE = 1 / 3
SHARE_OF_ALL_BUT_OWNER = 3 / 4
_PROMISE_LASTS_S = 600  # a plugin whose call has failed never says so
_ADVICE_TO_GUEST = "try again after midnight, or ask the owner to raise the daily cap"


@dataclass(frozen=True, eq=False)
class Purchase:
    name: str
    payer: Payer | None  # None for upkeep
    is_free: bool  # as far as its price tells
    lacks_price: bool
    known_usd: float = 0  # as much of its cost as can be told beforehand

    @classmethod
    def of(cls, model: Model, request: ModelRequest) -> "Purchase":
        """Only the owner can ask for a trial of a model, which names no payer."""
        payer = request.payer or (None if request.role == "distil" else Payer(Sender()))
        return cls(model.name, payer, model.is_free, model.lacks_price)

    @property
    def guest(self) -> str | None:
        return self.payer.sender.user if self.payer else None


class Budget:
    """Holds the day's spending to the cap, and each guest to their share of it."""

    def __init__(self, choices: Choices, ledger: Ledger) -> None:
        self._choices, self._ledger = choices, ledger
        self._under_way: dict[Purchase, float] = {}  # guests' model requests, and what each is likely to cost
        self._promised: dict[Purchase, float] = {}  # guests' paid calls that are not recorded yet, and until when
        self._one_has_ended = asyncio.Event()

    @property
    def has_cap(self) -> bool:
        return self._choices.daily_cap_usd is not None

    async def admit_request(self, purchase: Purchase) -> None:
        """A guest's waits while those under way might use up what is left. Call `release` when it has ended."""
        while (today := await self._check(purchase)) and (guest := purchase.guest):
            own_usd, joint_usd = self._left_for(guest, today)
            # The first of the day runs alone, since only its reply tells what a request to this model costs.
            so_far = today.models.get(purchase.name)
            likely_usd = max(purchase.known_usd, so_far.cost_usd / so_far.requests) if so_far else own_usd
            own = [usd for each, usd in self._under_way.items() if each.guest == guest]
            limits = (own, own_usd), (list(self._under_way.values()), joint_usd)
            if all(not held or sum(held) + likely_usd <= left_usd for held, left_usd in limits):
                self._under_way[purchase] = likely_usd
                return
            self._one_has_ended.clear()
            await self._one_has_ended.wait()

    def release(self, purchase: Purchase) -> None:
        if self._under_way.pop(purchase, None) is not None:
            self._one_has_ended.set()

    async def admit_charge(self, purchase: Purchase) -> None:
        """A guest's counts as spent from now on, so that several at once cannot pass their share."""
        if await self._check(purchase) and purchase.guest:
            self._promised[purchase] = time.monotonic() + _PROMISE_LASTS_S

    def record(self, purchase: Purchase, spending: Spending) -> None:
        if kept := [each for each in self._promised if (each.name, each.payer) == (purchase.name, purchase.payer)]:
            del self._promised[kept[0]]
        self._ledger.add(purchase.name, spending, purchase.payer)

    async def settle(self) -> None:
        """With a cap, write what was recorded now, so that every replica's next request sees it."""
        if self.has_cap:
            await self._ledger.write()

    async def _check(self, purchase: Purchase) -> Totals | None:
        """Today's spending, if the cap bears on this purchase. Raises ForbiddenError, with the cause and what to do."""
        if (cap := self._choices.daily_cap_usd) is None:
            return None
        if purchase.lacks_price:
            raise ForbiddenError(NEEDS_PRICE)
        today = await self._ledger.today()
        # What seems free is not, once it has been billed: a proxy on this machine may report a vendor's costs.
        if purchase.is_free and not today.models.get(purchase.name, Spending()).cost_usd:
            return None
        if today.cost_usd >= cap and purchase.guest:
            raise ForbiddenError(f"the household's allowance for today is spent; {_ADVICE_TO_GUEST}")
        if today.cost_usd >= cap:
            where = "WAKEFUL_DAILY_CAP_USD" if self._choices.is_cap_locked else "it on the Usage page"
            raise ForbiddenError(f"today's cap of ${cap:g} is spent; wait until midnight, or raise {where}")
        if purchase.guest:
            for whose, left_usd in zip(("your", "the guests'"), self._left_for(purchase.guest, today), strict=True):
                if left_usd <= purchase.known_usd:
                    cause = "is spent" if left_usd <= 0 else "has too little left for this"
                    raise ForbiddenError(f"{whose} share of today's allowance {cause}; {_ADVICE_TO_GUEST}")
        elif purchase.payer is None and today.cost_usd - today.cost_for(None) >= cap * SHARE_OF_ALL_BUT_OWNER:
            raise ForbiddenError(f"the rest of today's cap of ${cap:g} is kept for the owner's messages")
        return today

    def _left_for(self, guest: str, today: Totals) -> tuple[float, float]:
        """Of their own share, and of the one that all guests have."""
        cap, now = self._choices.daily_cap_usd or 0, time.monotonic()
        self._promised = {each: until for each, until in self._promised.items() if until > now}
        own_usd = today.cost_for(guest) + sum(each.known_usd for each in self._promised if each.guest == guest)
        joint_usd = today.cost_usd - today.cost_for(None) + sum(each.known_usd for each in self._promised)
        return cap * GUEST_SHARE - own_usd, cap * SHARE_OF_ALL_BUT_OWNER - joint_usd
