"""Pairings, tokens and withheld tools, which the kernel keeps."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.inputs import Origin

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


class GuestTool(Struct):
    name: str
    description: str


class People(Struct):
    people: list[Person]
    strangers: list[Origin]
    guest_tools: list[GuestTool] = []


class WithholdRequest(Struct):
    user: str
    tools: list[str]


LIST_PEOPLE = Endpoint("kernel", "people.list", Empty, People)
PAIR = Endpoint("kernel", "people.pair", Pairing, Empty)
UNPAIR = Endpoint("kernel", "people.unpair", Origin, Empty)
WITHHOLD_TOOLS = Endpoint("kernel", "people.withhold", WithholdRequest, Empty)
ISSUE_SIGN_IN = Endpoint("kernel", "tokens.issue", Access, str)
REVOKE_SIGN_IN = Endpoint("kernel", "tokens.revoke", Access, Empty)
SIGN_IN_HOLDER = Endpoint("kernel", "tokens.holder", str, Access)
