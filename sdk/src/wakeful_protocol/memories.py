"""What memory holds, as plugins see it and as their back ends are given it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Document(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of memory. Its `id` is unique within a scope.

    `thread` joins documents that were said or written one after another.
    `source` is where it came from, such as a file's name, and `scene` the channel on which it was learned.
    `role` is `user` for what a person said or submitted, and `message_id` the message that it was a part of.
    `parents` are the ids of the documents that it repeats. It is forgotten with any of them.
    """

    id: str
    text: str
    speaker: str | None = None
    at: datetime | None = None
    thread: str | None = None
    source: str | None = None
    scene: str | None = None
    role: Literal["user", "assistant", "tool"] = "user"
    message_id: str | None = None
    parents: tuple[str, ...] = ()


class Fact(Struct, frozen=True, omit_defaults=True):
    """A relation that was distilled from a document. It held from `at`, and `until` a later value took its place."""

    subject: str
    relation: str
    object: str
    at: datetime
    until: datetime | None = None


class Recollection(Document, frozen=True, kw_only=True, omit_defaults=True):
    """A `Document` that was found. `scope` is whose it is. `score` ranks it within one search."""

    scope: str
    score: float = 0
    tier: Literal["context", "document", "graph"] = "document"
    facts: tuple[Fact, ...] = ()


class PastTurn(Struct, frozen=True, kw_only=True):
    """An exchange of a conversation, as a context engine is shown it. `tokens` counts its tool calls too."""

    id: str
    input: str
    reply: str
    tokens: int


class Compaction(Struct, frozen=True, kw_only=True):
    """A context engine's answer: the ids of the turns to `keep`, and a `summary` to stand before them."""

    keep: list[str] = []
    summary: str | None = None


# What Wakeful takes the answers of a back end's methods for, by job and method.
BACKEND_RESULTS: dict[tuple[str, str], type] = {
    ("context_engine", "compact"): Compaction,
    ("memory", "search"): list[Recollection],
    ("memory", "read"): list[Recollection],
    ("memory", "page"): list[Recollection],
    ("memory", "forget"): list[Document],
}
