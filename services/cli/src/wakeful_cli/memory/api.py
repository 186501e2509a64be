"""The HTTP API's memory routes, for one scope."""

from collections.abc import AsyncIterator, Sequence
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from wakeful_cli.client import Client
from wakeful_common.errors import InvalidError
from wakeful_sdk import Document, Recollection

_CHANGE_TIMEOUT_S = 630  # longer than the server's own, so that its answer is the one shown
REQUEST_LIMIT_DOCUMENTS = 1000

FIELDS = ("id", "text", "speaker", "at", "thread", "source", "scene", "role", "parents")


def fields_of(document: Document) -> dict[str, Any]:
    """As the route takes them, without those that have their default."""
    return {name: value for name, value in msgspec.to_builtins(document).items() if name in FIELDS}


class MemoryApi:
    """Calls the memory routes on behalf of one person, group or the household."""

    def __init__(self, client: Client, user: str | None, group: str | None, shared: bool) -> None:
        self._client = client
        options = {"user": user, "group": group, "shared": shared or None}
        self._whose: dict[str, object] = {name: value for name, value in options.items() if value is not None}
        if len(self._whose) > 1:
            raise InvalidError("Give at most one of --user, --group and --shared.")
        if not all(name and name.isprintable() for name in map(str, self._whose.values())):  # or it would be the owner
            raise InvalidError("The name after --user or --group is empty or not printable.")

    async def store(self, documents: Sequence[Document]) -> None:
        body = msgspec.json.encode({"documents": list(map(fields_of, documents)), **self._whose})
        await self._client.request("POST", "memory/documents", body, _CHANGE_TIMEOUT_S)

    async def everything(self) -> AsyncIterator[Recollection]:
        """Oldest first. One that is moving between tiers may come twice."""
        after: dict[str, str] = {}
        while True:
            page = await self._client.request("GET", self._path("documents", limit=REQUEST_LIMIT_DOCUMENTS, **after))
            for memory in msgspec.convert(page["documents"], list[Recollection]):
                yield memory
            if not page["next"]:
                return
            after = {"after": page["next"]}

    async def read(self, id: str) -> Recollection:
        return msgspec.convert(await self._client.request("GET", self._path(_route_of(id))), Recollection)

    async def search(self, query: str, limit: int, pictures: bool) -> list[Recollection]:
        body = {"query": query, "limit": limit, "pictures": pictures, **self._whose}
        reply = await self._client.request("POST", "memory/search", body)
        return msgspec.convert(reply["results"], list[Recollection])

    async def correct(self, id: str, text: str) -> None:
        await self._client.request("PUT", f"memory/{_route_of(id)}", {"text": text, **self._whose}, _CHANGE_TIMEOUT_S)

    async def forget(self, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), REQUEST_LIMIT_DOCUMENTS):
            body = {"ids": ids[start : start + REQUEST_LIMIT_DOCUMENTS], **self._whose}
            await self._client.request("POST", "memory/forget", body, _CHANGE_TIMEOUT_S)

    async def store_picture(self, id: str, name: str, mime: str, data: bytes) -> None:
        await self._client.upload(self._path("media", id=id, name=name), data, mime, _CHANGE_TIMEOUT_S)

    async def attach(self, name: str, mime: str, data: bytes) -> None:
        """It is kept only if a stored document refers to it."""
        await self._client.upload(self._path("media", name=name, attach=True), data, mime, _CHANGE_TIMEOUT_S)

    async def media(self, digest: str) -> bytes:
        return await self._client.download(self._path(f"media/{digest}"))

    def _path(self, route: str, **query: object) -> str:
        return f"memory/{route}?{urlencode(self._whose | query, errors='replace')}"


def _route_of(id: str) -> str:
    if id in ("", ".", ".."):  # it would lead to another route
        raise InvalidError(f"{id!r} cannot be used as an id.")
    return f"documents/{quote(id, safe='', errors='replace')}"
