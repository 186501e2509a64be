"""Today's spending while the time zone and the clock change. Each reading is that of a new replica."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from wakeful_common.messages import Spending
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_gateway.spending.ledger import Ledger

WEST, EAST = "Pacific/Pago_Pago", "Pacific/Kiritimati"


@pytest.mark.parametrize(
    "steps",  # each spends $1: the time in UTC, the zone, and today's total after it
    [
        pytest.param([("03-10 09:00", "UTC", 1), ("03-10 23:59", "UTC", 2), ("03-11 00:00", "UTC", 1)], id="midnight"),
        pytest.param(
            [("03-09 20:00", "UTC", 1), ("03-10 09:00", "UTC", 1), ("03-10 09:01", WEST, 2), ("03-11 10:59", WEST, 3)],
            id="a zone on yesterday",
        ),
        pytest.param(
            [("03-10 12:00", "UTC", 1), ("03-10 12:01", EAST, 2), ("03-11 00:00", EAST, 1)], id="a zone on tomorrow"
        ),
        pytest.param(
            [("03-09 10:10", EAST, 1), ("03-10 10:10", WEST, 2), ("03-11 11:00", WEST, 1)], id="across the date line"
        ),
        pytest.param(
            [("03-10 00:30", "UTC", 1), ("03-09 23:30", "UTC", 2), ("03-10 00:01", "UTC", 3)], id="an hour back"
        ),
        pytest.param(
            [("03-10 09:00", "UTC", 1), ("01-01 09:00", "UTC", 2), ("03-10 09:10", "UTC", 3)], id="far back, then right"
        ),
        pytest.param(
            [
                ("03-10 09:00", "UTC", 1),
                ("12-01 09:00", "UTC", 1),
                ("03-10 09:10", "UTC", 3),
                ("03-11 00:01", "UTC", 1),
            ],
            id="far ahead, then right",
        ),
    ],
)
async def test_only_midnight_ends_the_day(tmp_path, steps):
    async with open_sqlite_store(tmp_path) as store:
        for time, zone, total in steps:
            now = datetime.fromisoformat(f"2027-{time}Z").astimezone(ZoneInfo(zone))
            spender, reader = (Ledger(store, lambda now=now: now) for _ in range(2))
            await spender.read_day()
            spender.add("a/b", Spending(cost_usd=1))
            await spender.write()
            assert (await reader.today()).models["a/b"].cost_usd == total
            assert [each.total.cost_usd for each in await reader.days(1)] == [total]
