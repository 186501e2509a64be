"""Outside text in memory. Its mark is in a document's source, which every back end keeps and every reader is shown."""

from collections.abc import Iterable

from msgspec.structs import replace

from wakeful_common.messages import Source
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.state.exchange import OUTSIDE
from wakeful_kernel.state.frame import Frame
from wakeful_sdk import Document


def is_outside(document: Document, registry: Registry) -> bool:
    source = document.source or ""
    # Format 1 did not mark the results of untrusted tools.
    tool = registry.tool(source.removeprefix("tool ")) if document.role == "tool" else None
    return OUTSIDE in source or bool(tool and tool.offer.untrusted)


def expose_to(frame: Frame, documents: Iterable[Document], registry: Registry) -> None:
    for document in documents:
        if is_outside(document, registry):
            frame.expose(Source("memory", document.id))


def as_written_in(frame: Frame, note: Document) -> Document:
    """With the role of a tool's result, no facts are distilled from it."""
    return replace(note, source=f"{note.source}, {OUTSIDE}", role="tool") if frame.is_unchecked else note
