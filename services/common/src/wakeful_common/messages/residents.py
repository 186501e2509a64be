"""Managing the kernel's residents."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.inputs import Status
from wakeful_sdk import Sender


class NewResident(Struct):
    name: str
    instructions: str
    tools: list[str] | None


class Resident(NewResident):
    channels: list[str]
    open_messages: int


class ResidentQuery(Struct):
    name: str
    sender: Sender
    topic: str | None = None


class Progress(Struct):
    id: str
    status: Status
    tools_called: list[str]


class PastTurn(Struct):
    text: str
    reply: str


class ResidentReport(Struct):
    resident: Resident
    open: list[Progress]
    recent: list[PastTurn]


class ReclaimRequest(Struct):
    name: str
    facts: list[str]
    sender: Sender


class Assignment(Struct):
    channel: str
    resident: str | None


CREATE_RESIDENT = Endpoint("kernel", "residents.create", NewResident, Resident)
LIST_RESIDENTS = Endpoint("kernel", "residents.list", Empty, list[Resident])
INSPECT_RESIDENT = Endpoint("kernel", "residents.inspect", ResidentQuery, ResidentReport)
COMPRESS_RESIDENT = Endpoint("kernel", "residents.compress", str, Empty)
RECLAIM_RESIDENT = Endpoint("kernel", "residents.reclaim", ReclaimRequest, Empty)
DESTROY_RESIDENT = Endpoint("kernel", "residents.destroy", str, Empty)
ASSIGN_CHANNEL = Endpoint("kernel", "channels.assign", Assignment, Empty)
