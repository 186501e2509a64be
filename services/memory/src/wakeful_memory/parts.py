"""What every part of the service works with."""

from collections.abc import Callable
from typing import NamedTuple

from wakeful_common.store import Store
from wakeful_memory.blobs import BlobStore
from wakeful_memory.embedders.embeddings import JointEmbeddings, TextEmbeddings
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_memory.vectors import VectorStore


class Parts(NamedTuple):
    vectors: VectorStore
    knowledge: Knowledge
    blobs: BlobStore
    records: Store
    text: TextEmbeddings
    joint: JointEmbeddings
    clock: Callable[[], float]
