"""The people, with their pairings, tokens, tools and jobs."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint, StreamEndpoint
from wakeful_common.messages.inputs import Origin
from wakeful_sdk import Sender

SIGN_IN_PREFIX = "guest_"
CLIENT_TOKEN_PREFIX = "client_"


class Access(Struct, frozen=True):
    """What a token stands for: a guest's sign-in, or anyone's use of the OpenAI route alone."""

    user: str | None
    is_for_clients: bool = False


class Pairing(Struct, frozen=True):
    account: Origin
    user: str | None


class Person(Struct):
    user: str | None
    accounts: list[Origin]
    has_sign_in: bool
    withheld_tools: list[str] = []
    has_client_token: bool = False
    granted_tools: list[str] = []
    has_data: bool = False
    is_being_removed: bool = False


class GuestTool(Struct):
    name: str
    description: str


class People(Struct):
    people: list[Person]
    strangers: list[Origin]
    guest_tools: list[GuestTool] = []
    other_tools: list[GuestTool] = []
    blocked: list[Origin] = []


class ToolList(Struct):
    user: str
    tools: list[str]


class Spelling(Struct):
    """The name that a guest has, or would get."""

    user: str
    has_data: bool


class ExportPiece(Struct):
    """Pieces in a row with one path make one file."""

    path: str
    data: bytes


class Job(Struct):
    """A reminder or a scheduled task, as the `cron` back end describes it."""

    id: str
    text: str
    kind: str = "reminder"
    user: str | None = None
    group: str | None = None
    cron: str | None = None
    next: str | None = None
    state: str = "active"
    paused_because: str | None = None


class JobRequest(Struct):
    id: str
    asker: Sender


LIST_PEOPLE = Endpoint("kernel", "people.list", Empty, People)
PAIR = Endpoint("kernel", "people.pair", Pairing, Empty)
UNPAIR = Endpoint("kernel", "people.unpair", Origin, Empty)
WITHHOLD_TOOLS = Endpoint("kernel", "people.withhold", ToolList, Empty)
GRANT_TOOLS = Endpoint("kernel", "people.grant", ToolList, Empty)
BLOCK = Endpoint("kernel", "people.block", Origin, Empty)
SPELL_NAME = Endpoint("kernel", "people.spell", str, Spelling)
REMOVE_PERSON = Endpoint("kernel", "people.remove", str, Empty)
EXPORT_PERSON = StreamEndpoint("kernel", "people.export", str, ExportPiece, Empty)
LIST_JOBS = Endpoint("kernel", "jobs.list", Sender, list[Job])
CANCEL_JOB = Endpoint("kernel", "jobs.cancel", JobRequest, Empty)
RESUME_JOB = Endpoint("kernel", "jobs.resume", JobRequest, Empty)
ISSUE_SIGN_IN = Endpoint("kernel", "tokens.issue", Access, str)
REVOKE_SIGN_IN = Endpoint("kernel", "tokens.revoke", Access, Empty)
SIGN_IN_HOLDER = Endpoint("kernel", "tokens.holder", str, Access)
