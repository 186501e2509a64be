"""Callers ask the kernel, which has the context tier, and asks the service or a plugin's back end for the rest."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_sdk import Document, Recollection


class Attachment(Struct, frozen=True):
    digest: str
    mime: str
    name: str | None
    data: bytes


class StoreRequest(Struct):
    """`media` are what the documents refer to. Nothing about an archive is refused, since nobody could mend it.

    The kernel stamps each change as it sends it, and of two changes the higher stamp wins, whichever arrives first.
    A store uses up its own stamp, and one more for each document.
    """

    scope: str
    documents: list[Document]
    media: list[Attachment] = []
    is_archive: bool = False
    stamp: int = 0


class Address(Struct, frozen=True):
    scope: str
    id: str


class Correction(Address, frozen=True):
    text: str


class Addresses(Struct, frozen=True):
    scope: str
    ids: tuple[str, ...]


class ForgetRequest(Addresses, frozen=True):
    key: str  # the same at each try
    is_correction: bool = False  # only what was made of the documents goes, since they are about to be replaced
    stamp: int = 0


class EraseRequest(Struct, frozen=True):
    scope: str
    stamp: int


class Stamps(Struct, frozen=True):
    """A range that is above all that memory has given out or stored."""

    start: int
    stop: int


class Forgotten(Struct, frozen=True):
    """All that went with a document."""

    ids: frozenset[str]
    message_ids: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()


class Lineage(Struct, frozen=True):
    """What a forgetting would take, and the texts of the documents that it names."""

    forgotten: Forgotten
    texts: list[str] = []


class Search(Struct):
    """With `pictures`, for the documents whose pictures are most like `picture`, or else like the query."""

    scopes: list[str]
    query: str
    limit: int
    scene: str | None = None
    pictures: bool = False
    picture: bytes | None = None
    speaker: str | None = None  # who "I" is, in a group
    utc_offset_s: float = 0  # of the dates in the query


class Recall(Struct):
    """What is worth putting in a prompt about `query`, within the budget."""

    scopes: list[str]
    query: str
    budget_tokens: int
    scene: str | None = None
    speaker: str | None = None
    utc_offset_s: float = 0


class Listing(Struct):
    scope: str
    after: str | None
    limit: int


class Page(Struct):
    documents: list[Recollection]
    next: str | None


class Embedded(Struct):
    """A unit vector for each text, or none without an embedder. Only those of one embedder can be compared."""

    embedder: str | None = None
    vectors: list[list[float]] = []


REMEMBER = Endpoint("kernel", "memory.remember", StoreRequest, Empty)
FIND_MEMORIES = Endpoint("kernel", "memory.search", Search, list[Recollection])
LIST_MEMORIES = Endpoint("kernel", "memory.list", Listing, Page)
READ_MEMORY = Endpoint("kernel", "memory.read", Address, Recollection)
CORRECT = Endpoint("kernel", "memory.correct", Correction, Empty)
FORGET = Endpoint("kernel", "memory.forget", Address, Empty)
FORGET_MANY = Endpoint("kernel", "memory.forget_many", Addresses, Empty)
READ_MEDIA = Endpoint("kernel", "memory.media", Address, Attachment)

RESERVE_STAMPS = Endpoint("memory", "stamps", Empty, Stamps)
STORE_DOCUMENTS = Endpoint("memory", "store", StoreRequest, Empty)
SEARCH = Endpoint("memory", "search", Search, list[Recollection])
RECALL = Endpoint("memory", "recall", Recall, list[Recollection])
LIST_DOCUMENTS = Endpoint("memory", "list", Listing, Page)
GET_DOCUMENT = Endpoint("memory", "get", Address, list[Recollection])  # one, or none
GET_MEDIA = Endpoint("memory", "media", Address, Attachment)
TRACE_LINEAGE = Endpoint("memory", "lineage", ForgetRequest, Lineage)  # changes nothing
FORGET_DOCUMENTS = Endpoint("memory", "forget", ForgetRequest, Forgotten)
ERASE_SCOPE = Endpoint("memory", "erase", EraseRequest, Empty)
LIST_SCOPES = Endpoint("memory", "scopes", Empty, list[str])  # those that hold anything
EMBED = Endpoint("memory", "embed", list[str], Embedded)  # stores nothing
