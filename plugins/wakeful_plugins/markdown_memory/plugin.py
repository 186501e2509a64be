"""The six methods of a memory back end. A scope is a folder, and a memory is a file in it."""

from collections import defaultdict

from msgspec.structs import asdict

from wakeful_sdk import Document, Plugin, Recollection

from .folder import Folders
from .ranking import relevant

plugin = Plugin("markdown_memory")


@plugin.backend("memory", "markdown_memory")
class MarkdownMemory:
    """The memory back end that keeps each memory as a Markdown file."""

    def __init__(self) -> None:
        self._folders = Folders(plugin.data_dir)

    def store(self, scope: str, documents: list[Document]) -> None:
        self._folders.of(scope).write(documents)

    def search(self, scopes: list[str], query: str, limit: int) -> list[Recollection]:
        notes = [(scope, note) for scope in scopes for note in self._folders.of(scope).notes().values()]
        best = relevant(query, [note.terms for _, note in notes])[:limit]
        return [_recollection(notes[place][0], notes[place][1].document, score) for score, place in best]

    def read(self, scope: str, ids: list[str]) -> list[Recollection]:
        notes = self._folders.of(scope).notes()
        return [_recollection(scope, notes[id].document) for id in ids if id in notes]

    def page(self, scope: str, after: str | None, limit: int) -> list[Recollection]:
        """In the order of ids, which holds even if `after` has been forgotten meanwhile."""
        notes = self._folders.of(scope).notes()
        ids = sorted(id for id in notes if after is None or id > after)[:limit]
        return [_recollection(scope, notes[id].document) for id in ids]

    def forget(self, scope: str, id: str) -> list[Document]:
        """It may have heirs here while it is itself still in the conversation."""
        folder = self._folders.of(scope)
        notes, heirs = folder.notes(), defaultdict[str, list[str]](list)
        for note in notes.values():
            for parent in note.document.parents:
                heirs[parent].append(note.document.id)
        family = [id]
        for member in family:  # grows as it is walked
            family += heirs.pop(member, [])
        family = list(dict.fromkeys(family))
        folder.delete(family[::-1])  # heirs first, so that a second try after a crash still reaches the rest
        return [notes[member].document for member in family if member in notes]

    def erase(self, scope: str) -> None:
        self._folders.erase(scope)


def _recollection(scope: str, document: Document, score: float = 0) -> Recollection:
    return Recollection(**asdict(document), scope=scope, score=score)
