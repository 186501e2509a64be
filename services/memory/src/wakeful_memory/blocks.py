"""What the vector store keeps: a document, or the label of a piece of media, and what memory knows about it."""

import hashlib
import uuid
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from wakeful_sdk import Document, Fact, Recollection

# waiting: to be distilled once it is cold. kept: stays a document. abridged: its text has given way to its facts.
# draft: it has no text, and holds the place of a document that is being stored.
State = Literal["waiting", "kept", "distilled", "abridged", "picture", "file", "draft"]
TEXT_STATES: tuple[State, ...] = ("waiting", "kept", "distilled", "abridged")
GRAPH_STATES: tuple[State, ...] = ("distilled", "abridged")

_KEY_NAMESPACE = uuid.UUID("6f0c1a52-3b7e-4d0a-9a55-0e5d1f6c8b21")


class Block(Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    scope: str
    document: Document
    state: State
    revision: str  # of the document as it was given, so that a late writer can tell that it has been replaced
    order: int  # from the stamps of the request that first stored it
    happened_at: float
    used_at: float
    strand: str = ""  # its thread, or with none a thread of its own
    position: int = 0
    slot: str = ""  # those two in one field, by which its neighbours are fetched
    digests: tuple[str, ...] = ()  # of the media that it holds
    embedder: str = ""  # the name of its dense vector
    stamp: int = 0  # of the last request that stored it

    @property
    def is_in_graph(self) -> bool:
        return self.state in GRAPH_STATES

    def recollection(self, score: float = 0, facts: tuple[Fact, ...] = ()) -> Recollection:
        tier: Literal["document", "graph"] = "graph" if self.is_in_graph else "document"
        return Recollection(**asdict(self.document), scope=self.scope, score=score, tier=tier, facts=facts)


def key_of(scope: str, *name: str) -> str:
    return str(uuid.uuid5(_KEY_NAMESPACE, msgspec.json.encode([scope, *name]).decode()))


def slot_of(strand: str, position: int) -> str:
    return f"{strand}.{position}"


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]
