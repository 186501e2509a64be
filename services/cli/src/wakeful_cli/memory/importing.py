"""Brings memory into line with some files. What is stored already is left alone, and so keeps its facts."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import typer

from wakeful_cli.memory.api import REQUEST_LIMIT_DOCUMENTS, MemoryApi, fields_of
from wakeful_cli.memory.export_format import MEDIA_FOLDER, PICTURE_TYPES
from wakeful_cli.memory.naming import FileOrigin, prefix_of
from wakeful_cli.memory.reading import FileFinder, contents_of, read_bytes
from wakeful_cli.memory.report import ImportReport
from wakeful_common.errors import InvalidError, UnavailableError, WakefulError
from wakeful_common.limits import MIB
from wakeful_protocol.references import Hashed
from wakeful_sdk import Document, Media

_BATCH_LIMIT_DOCUMENTS = 64
_BATCH_FULL_BYTES = MIB  # one more document, at its largest and all escaped, still fits the route's 16 MiB


async def import_paths(api: MemoryApi, paths: list[Path]) -> None:
    walk = FileFinder(paths)
    report = ImportReport(len(walk.files), walk.skipped)
    importer = _Importer(api, report)
    await importer.survey()
    with report.shown():
        for path, cause in walk.refused:
            report.refuse(path, cause)
        for done, path in enumerate(walk.files.values()):
            report.begin(path, done)
            await importer.take(path)
    if report.refusals:
        raise typer.Exit(1)


class _Importer:
    """Stores what is new or changed in each file, and forgets what a file no longer holds."""

    def __init__(self, api: MemoryApi, report: ImportReport) -> None:
        self._api, self._report = api, report
        self._fingerprints: dict[str, bytes] = {}
        self._ids_by_prefix: defaultdict[str, set[str]] = defaultdict(set)
        self._texts_in_context: dict[str, str] = {}

    async def survey(self) -> None:
        """Counting up a file's ids would stop at the first that has been forgotten, so all are listed."""
        self._fingerprints, self._ids_by_prefix, self._texts_in_context = {}, defaultdict(set), {}
        async for memory in self._api.everything():
            self._fingerprints[memory.id] = _fingerprint(memory)
            self._ids_by_prefix[prefix_of(memory.id)].add(memory.id)
            if memory.tier == "context":
                self._texts_in_context[memory.id] = memory.text

    async def take(self, path: Path) -> None:
        with self._refusing(path):
            if mime := PICTURE_TYPES.get(path.suffix.lower()):
                origin = FileOrigin(path)
                await self._api.store_picture(origin.id_of(1), origin.name, mime, read_bytes(path))
                self._report.advance(1, of=1)
                self._report.imported(path, 1)
            else:
                await self._take_documents(path)

    async def _take_documents(self, path: Path) -> None:
        contents = await asyncio.to_thread(contents_of, path)
        for line, cause in contents.damage:
            self._report.refuse(f"{path}, line {line}", cause)
        if not (documents := contents.documents):
            return
        await self._correct_context(documents.values())
        await self._store(list(documents.values()))
        surplus = self._ids_by_prefix[FileOrigin(path).prefix] - documents.keys() - contents.unread_ids
        await self._api.forget(sorted(surplus))
        self._report.removed += len(surplus)
        for name, mime in contents.media_types.items():
            with self._refusing(file := path.parent / MEDIA_FOLDER / name):
                await self._attach(file, mime)
        self._report.imported(path, len(documents), contents.note)

    async def _correct_context(self, documents: Iterable[Document]) -> None:
        """Storing does not reach the conversation, whose old text would hide an edited one."""
        edited = [each for each in documents if self._texts_in_context.get(each.id, each.text) != each.text]
        for document in reversed(edited):  # replies first, since they go with what they answer
            await self._api.correct(document.id, document.text)
        if edited:
            await self.survey()

    async def _store(self, documents: list[Document]) -> None:
        changed = [each for each in documents if self._fingerprints.get(each.id) != _fingerprint(each)]
        self._report.advance(len(documents) - len(changed), of=len(documents))
        # A request is stored whole or not at all, so a file that replaces passages takes as few as it can.
        is_replacing = any(each.id in self._fingerprints for each in changed)
        for batch in batches_of(changed, REQUEST_LIMIT_DOCUMENTS if is_replacing else _BATCH_LIMIT_DOCUMENTS):
            await self._api.store(batch)
            self._fingerprints |= {each.id: _fingerprint(each) for each in batch}
            self._report.advance(len(batch), of=len(documents))

    async def _attach(self, file: Path, mime: str) -> None:
        data = read_bytes(file)
        if not file.name.startswith(Hashed.of(Media(data, mime)).digest):
            raise InvalidError("It has changed since the export.")
        await self._api.attach(file.name, mime, data)

    @contextmanager
    def _refusing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except UnavailableError:  # no fault of this file, and the next would fare no better
            raise
        except WakefulError as error:
            self._report.refuse(path, str(error))


def batches_of(documents: Iterable[Document], limit: int = _BATCH_LIMIT_DOCUMENTS) -> Iterator[list[Document]]:
    batch, size_bytes = list[Document](), 0
    for document in documents:
        batch.append(document)
        size_bytes += len(msgspec.json.encode(document))
        if len(batch) == limit or size_bytes >= _BATCH_FULL_BYTES:
            yield batch
            batch, size_bytes = [], 0
    if batch:
        yield batch


def _fingerprint(document: Document) -> bytes:
    return hashlib.sha256(msgspec.json.encode(fields_of(document), order="sorted")).digest()
