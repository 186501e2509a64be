"""A reply labelled as JSON is most often an error. It may also be a mislabelled stream, or a completion sent whole."""

from typing import cast

import aiohttp

from wakeful_gateway.reply.refusal import RefusalError
from wakeful_gateway.reply.stream import STREAM_LIMIT_BYTES
from wakeful_gateway.scripting.adapter import Adapter


class _Rewound:
    """A body whose start has been read, and is given again."""

    def __init__(self, start: bytes, rest: aiohttp.StreamReader) -> None:
        self._start, self._rest = start, rest

    async def readany(self) -> bytes:
        start, self._start = self._start, b""
        return start or await self._rest.readany()

    def __getattr__(self, name: str) -> object:
        return getattr(self._rest, name)


async def as_stream(response: aiohttp.ClientResponse, adapter: Adapter) -> aiohttp.StreamReader:
    """Raises RefusalError if it is no reply."""
    body, start = response.content, b""
    if adapter.traits.stream == "lines":  # a whole reply or an error is a stream of one line
        return body
    while not start and not body.at_eof() and body.total_bytes <= STREAM_LIMIT_BYTES:
        start = (await body.readany()).lstrip()  # some gateways send spaces while they wait
    if start[:1] in b"{[":
        pieces = [start]
        while not body.at_eof() and body.total_bytes <= STREAM_LIMIT_BYTES:
            pieces.append(await body.readany())
        whole = b"".join(pieces)
        update = adapter.stream_reader()(whole)
        if update.failure or not (update.finish or update.done):
            raise RefusalError(update.failure or adapter.failure(whole, response.status), response.status)
        start = b"data: %s\n\n" % b" ".join(whole.splitlines())
    return cast(aiohttp.StreamReader, _Rewound(start, body))
