"""What has been spent, the daily cap, prices, and plugins' paid calls."""

from datetime import date
from typing import Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint, Topic
from wakeful_common.messages.model import Payer, Spending
from wakeful_common.messages.providers import Prices
from wakeful_sdk import Charge

# `plugin`: a plugin gives the price or each call's cost. `free`: none is needed. `missing`: a cap needs one.
PriceSource = Literal["owner", "tables", "plugin", "free", "missing"]


class PersonSpending(Struct):
    user: str | None  # None is the owner
    total: Spending


class DaySpending(Struct):
    day: date
    total: Spending
    models: dict[str, Spending]
    people: list[PersonSpending] = []  # without upkeep and removed guests, which are only in the total


class UsageReport(Struct):
    days: list[DaySpending]
    today: date
    daily_cap_usd: float | None
    is_cap_locked: bool


class CapChange(Struct):
    daily_cap_usd: float | None


class PriceState(Struct):
    """Of a model, which has `prices`, or of a plugin's paid call, which has a `unit`."""

    name: str
    source: PriceSource
    prices: Prices | None = None
    unit: str | None = None
    unit_price: float | None = None


class PriceChange(Struct):
    """With neither, the owner's price is forgotten."""

    name: str
    prices: Prices | None
    unit_price: float | None


class PluginCharge(Struct):
    plugin: str
    charge: Charge
    payer: Payer

    @property
    def name(self) -> str:
        """No provider's name has a colon, so this is never a model's."""
        return f"{self.plugin}:{self.charge.name}"


USAGE = Endpoint("provider-gw", "usage", int, UsageReport)
SET_CAP = Endpoint("provider-gw", "cap.set", CapChange, Empty)
ERASE_SPENDER = Endpoint("provider-gw", "spenders.erase", str, Empty)  # a guest's name goes, and the totals stay
SPENDER_ERASED = Topic("spenders", str)  # for the gateway's other replicas
LIST_PRICES = Endpoint("provider-gw", "prices.list", Empty, list[PriceState])
SET_PRICE = Endpoint("provider-gw", "prices.set", PriceChange, Empty)
CHECK_CHARGE = Endpoint("provider-gw", "charges.check", PluginCharge, Empty)  # it may raise ForbiddenError
RECORD_CHARGE = Endpoint("provider-gw", "charges.record", PluginCharge, Spending)
