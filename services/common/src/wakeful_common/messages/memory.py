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
    """`media` are what the documents refer to. A document that was forgotten after `as_of` is not stored.

    Archived documents are as of their own times, and nothing about them is refused, since nobody could mend it.
    """

    scope: str
    documents: list[Document]
    media: list[Attachment] = []
    as_of: float = 0
    is_archive: bool = False


class Address(Struct, frozen=True):
    scope: str
    id: str


class Correction(Address, frozen=True):
    text: str


class ForgetRequest(Address, frozen=True):
    at: float
    spares: frozenset[str] = frozenset()  # the digests of media that a correction goes on holding


class Forgotten(Struct, frozen=True):
    """All that went with a document."""

    ids: frozenset[str]
    message_ids: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()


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
READ_MEDIA = Endpoint("kernel", "memory.media", Address, Attachment)

STORE_DOCUMENTS = Endpoint("memory", "store", StoreRequest, Empty)
SEARCH = Endpoint("memory", "search", Search, list[Recollection])
RECALL = Endpoint("memory", "recall", Recall, list[Recollection])
LIST_DOCUMENTS = Endpoint("memory", "list", Listing, Page)
GET_DOCUMENT = Endpoint("memory", "get", Address, list[Recollection])  # one, or none
GET_MEDIA = Endpoint("memory", "media", Address, Attachment)
FORGET_DOCUMENT = Endpoint("memory", "forget", ForgetRequest, Forgotten)
ERASE_SCOPE = Endpoint("memory", "erase", str, Empty)
EMBED = Endpoint("memory", "embed", list[str], Embedded)  # stores nothing
