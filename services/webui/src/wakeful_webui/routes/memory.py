"""Remembering, searching, listing, correcting and forgetting."""

import asyncio
import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.messages import Address, Addresses, Attachment, Correction, Listing, Search, StoreRequest
from wakeful_common.scopes import HOUSEHOLD, NOT_YOURS, NOTE_PREFIX, may_change, readable_from
from wakeful_protocol.references import Hashed, with_references
from wakeful_sdk import Document, encodable
from wakeful_webui.callers import caller_of
from wakeful_webui.problems import problem_body, sentence_about
from wakeful_webui.routes import Name
from wakeful_webui.routes.memory_bodies import (
    BATCH_LIMIT_DOCUMENTS,
    Content,
    DocumentIds,
    Documents,
    NewDocument,
    NewDocuments,
    NewText,
    Question,
    Refusal,
    Result,
    Results,
    StoredDocuments,
    StoredMedia,
    Whose,
)
from wakeful_webui.uploads import uploaded

_STORE_TIMEOUT_S = 600
_TIMEOUT_S = 60
_REFUSALS_NAMED = 5
_SAFE_TO_SHOW = ("image/png", "image/jpeg", "image/gif", "image/webp")


def _whose(user: Name | None = None, group: Name | None = None, shared: bool = False) -> Whose:
    return Whose(user=user, group=group, shared=shared)


_Whose = Annotated[Whose, Depends(_whose)]


def memory_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/memory")

    @router.post("/documents", response_model=StoredDocuments)
    async def store_documents(request: Request, body: NewDocuments) -> StoredDocuments | JSONResponse:
        """The valid documents of a batch are stored even if others are refused."""
        scope, given = body.scope(request), list[object](body.documents)
        valid = [each for each in given if isinstance(each, NewDocument)]
        guest = caller_of(request).guest if scope == HOUSEHOLD else None
        documents = _with_ids(valid) if guest is None else _notes_by(guest, valid)
        if documents:
            await bus.call(messages.REMEMBER, StoreRequest(scope, documents), _STORE_TIMEOUT_S)
        stored = StoredDocuments(ids=[document.id for document in documents])
        refused = {place: _why(place, each) for place, each in enumerate(given) if isinstance(each, Refusal)}
        return _partly(stored, refused) if refused else stored

    @router.get("/documents")
    async def list_documents(
        request: Request,
        whose: _Whose,
        after: Name | None = None,
        limit: Annotated[int, Query(ge=1, le=BATCH_LIMIT_DOCUMENTS)] = 100,
    ) -> Documents:
        page = await bus.call(messages.LIST_MEMORIES, Listing(whose.scope(request), after, limit), _TIMEOUT_S)
        return Documents(documents=list(map(Result.model_validate, page.documents)), next=page.next)

    @router.get("/documents/{id:path}")
    async def read_document(request: Request, id: Name, whose: _Whose) -> Result:
        found = await bus.call(messages.READ_MEMORY, Address(whose.scope(request), id), _TIMEOUT_S)
        return Result.model_validate(found)

    @router.put("/documents/{id:path}", status_code=HTTPStatus.NO_CONTENT)
    async def correct_document(request: Request, id: Name, body: NewText) -> None:
        scope = await _scope_to_change(bus, request, body, [id])
        await bus.call(messages.CORRECT, Correction(scope, id, body.text), _STORE_TIMEOUT_S)

    @router.delete("/documents/{id:path}", status_code=HTTPStatus.NO_CONTENT)
    async def forget_document(request: Request, id: Name, whose: _Whose) -> None:
        await bus.call(messages.FORGET, Address(await _scope_to_change(bus, request, whose, [id]), id), _TIMEOUT_S)

    @router.post("/forget", status_code=HTTPStatus.NO_CONTENT)
    async def forget_documents(request: Request, body: DocumentIds) -> None:
        addresses = Addresses(await _scope_to_change(bus, request, body, body.ids), tuple(body.ids))
        await bus.call(messages.FORGET_MANY, addresses, _STORE_TIMEOUT_S)

    @router.post("/search")
    async def search(request: Request, body: Question) -> Results:
        if (body.query is None) == (body.picture is None):
            raise InvalidError("Give a query, or else a picture.")
        picture = _from_base64(body.picture) if body.picture else None
        scopes = readable_from(body.scope(request))
        question = Search(scopes, body.query or "", body.limit, body.scene, body.pictures or bool(picture), picture)
        found = await bus.call(messages.FIND_MEMORIES, question, _TIMEOUT_S)
        return Results(results=list(map(Result.model_validate, found)))

    _add_media_routes(router, bus)
    return router


def _add_media_routes(router: APIRouter, bus: Bus) -> None:
    @router.post("/media")
    async def store_media(
        request: Request,
        whose: _Whose,
        name: Name | None = None,
        text: Content | None = None,
        id: Name | None = None,
        attach: bool = False,
    ) -> StoredMedia:
        """The body is the file. A document is made to hold it; or with `attach`, those that refer to it already do."""
        if (scope := whose.scope(request)) == HOUSEHOLD and caller_of(request).guest is not None:
            raise ForbiddenError("Only the owner can add files to the household's memory.")
        hashed = await asyncio.to_thread(Hashed.of, await uploaded(request, name))
        holder = Document(
            id=id or f"media-{hashed.digest}", text=with_references(text or name or "", [hashed]), source=name
        )
        media = Attachment(hashed.digest, hashed.media.mime, name, hashed.media.data)
        await bus.call(messages.REMEMBER, StoreRequest(scope, [] if attach else [holder], [media]), _STORE_TIMEOUT_S)
        return StoredMedia(id=None if attach else holder.id, reference=with_references("", [hashed]))

    @router.get("/media/{digest}")
    async def read_media(
        request: Request, digest: Annotated[str, Path(pattern="^[0-9a-f]{16}$")], whose: _Whose
    ) -> Response:
        media = await bus.call(messages.READ_MEDIA, Address(whose.scope(request), digest), _TIMEOUT_S)
        if media.mime in _SAFE_TO_SHOW:
            return Response(media.data, media_type=media.mime)
        # A page or a script from here would run with the viewer's sign-in.
        return Response(
            media.data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"}
        )


def _with_ids(given: list[NewDocument]) -> list[Document]:
    """A missing id is made from the content, so that sending a batch again doubles nothing."""
    seen, documents = Counter[bytes](), []
    for each in given:
        fields = each.model_dump(exclude={"id", "parents"})
        seen[content := b"" if each.id else msgspec.json.encode(fields)] += 1
        made = hashlib.sha256(b"%d %b" % (seen[content], content)).hexdigest()[:32]
        documents.append(Document(id=each.id or made, parents=tuple(each.parents), **fields))
    return documents


async def _scope_to_change(bus: Bus, request: Request, whose: Whose, ids: Iterable[str]) -> str:
    scope, guest = whose.scope(request), caller_of(request).guest
    for each in ids if scope == HOUSEHOLD and guest is not None else ():
        if not may_change(guest, await bus.call(messages.READ_MEMORY, Address(scope, each), _TIMEOUT_S)):
            raise ForbiddenError(NOT_YOURS)
    return scope


def _notes_by(guest: str, given: list[NewDocument]) -> list[Document]:
    """A guest chooses no id or speaker in the household's memory, so they replace nothing and pass for nobody."""
    notes = _with_ids([NewDocument(text=each.text, speaker=guest, source="a note", parents=[]) for each in given])
    return [replace(each, id=NOTE_PREFIX + each.id, at=datetime.now(UTC)) for each in notes]


def _why(place: int, refusal: Refusal) -> str:
    error = refusal.error.errors()[0]
    sentence = sentence_about({**error, "loc": ("body", "documents", place, *error["loc"])})
    return f"{sentence} Its id is {refusal.id[:200]!r}." if isinstance(refusal.id, str) else sentence


def _partly(stored: StoredDocuments, refused: dict[int, str]) -> JSONResponse:
    causes = " ".join(list(refused.values())[:_REFUSALS_NAMED])
    message = f"{causes} Refused: {len(refused)}. Stored: {len(stored.ids)}."
    listed = [{"index": place, "error": encodable(cause)} for place, cause in refused.items()]
    return JSONResponse(
        problem_body("invalid", encodable(message)) | {"ids": stored.ids, "refused": listed}, HTTPStatus.BAD_REQUEST
    )


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise InvalidError("picture: It is not base64.") from None
