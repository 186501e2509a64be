"""The kernel's channels, and the deliveries that wait for them."""

import re
from typing import Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.inputs import Origin

SLUG = re.compile(r"[\w-]{1,64}")  # the name of a channel or a resident


class Delivery(Struct, frozen=True):
    key: str  # the same each time that this delivery is handed out
    to: Origin
    message_id: str
    kind: Literal["reply", "notice"]
    text: str
    choices: list[str] = []  # commands that answer it
    topic: str | None = None


class DueQuery(Struct):
    channel: str
    wait_s: float


class DeliveryReport(Struct):
    channel: str
    key: str
    result: Literal["sent", "failed"]


class Channel(Struct):
    name: str
    resident: str | None
    undelivered: int


DUE_DELIVERIES = Endpoint("kernel", "outbox.due", DueQuery, list[Delivery])
SETTLE_DELIVERY = Endpoint("kernel", "outbox.settle", DeliveryReport, Empty)
LIST_CHANNELS = Endpoint("kernel", "channels.list", Empty, list[Channel])
