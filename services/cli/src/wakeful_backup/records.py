"""What an archive holds, in terms that no back end has a say in."""

import struct
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakeful_common.store.layout import Service
from wakeful_memory.blocks import Block
from wakeful_memory.graph import Edge
from wakeful_memory.vectors import DenseVector, Entry


class _Record(Struct, tag=True, frozen=True):
    pass


class Row(_Record, frozen=True):
    service: Service
    table: str
    key: str
    value: bytes


class Point(_Record, frozen=True):
    block: bytes  # JSON, since MessagePack would lose a time's zone
    words: dict[int, float]
    meaning_name: str | None = None
    meaning: bytes = b""  # 32-bit floats, little-endian

    @classmethod
    def of(cls, entry: Entry) -> "Point":
        name, values = entry.meaning or (None, [])
        return cls(msgspec.json.encode(entry.block), entry.words, name, struct.pack(f"<{len(values)}f", *values))

    def entry(self) -> Entry:
        values = list(struct.unpack(f"<{len(self.meaning) // 4}f", self.meaning))
        meaning = DenseVector(self.meaning_name, values) if self.meaning_name else None
        return Entry(msgspec.json.decode(self.block, type=Block), self.words, meaning)


class Fact(_Record, frozen=True):
    scope: str
    edge: Edge


class Blob(_Record, frozen=True):
    key: Annotated[str, Meta(pattern=r"\A[0-9a-f]{1,64}\Z")]
    data: bytes


class Folder(_Record, frozen=True):
    path: bytes  # from the home. A name need not be UTF-8.


class File(_Record, frozen=True):
    """Its content is the chunks that follow."""

    path: bytes
    mode: Annotated[int, Meta(ge=0, le=0o777)]
    modified_ns: int


class Chunk(_Record, frozen=True):
    data: bytes


class Link(_Record, frozen=True):
    path: bytes
    target: bytes


class Keys(Struct):
    token: str | None
    rows: list[Row]  # with their secrets in the clear


class Locked(Struct, frozen=True):
    salt: bytes
    nonce: Annotated[bytes, Meta(min_length=12, max_length=12)]
    data: bytes


class End(_Record, frozen=True):
    checksum: bytes  # SHA-256 of the records before it
    key_names: list[str]  # for a person, of all the keys that the home had
    keys: Locked | None = None  # in format 1
    clear_keys: Keys | None = None  # only in an archive that is encrypted whole


Member = Folder | File | Chunk | Link
Content = Row | Point | Fact | Blob | Member
