"""Media bytes in a NATS object store: a stream with each object's chunks, and a message that describes them.

The objects are standard, but nats-py's own put and get are not used. When two of its puts race, the loser's chunks
outlive a delete, and its get waits for ever on an object that is deleted meanwhile. Here every chunk's subject starts
with the key, so a delete finds them all, and an object that lacks chunks counts as absent.
"""

import asyncio
import base64
import hashlib
import json
import uuid
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from wakeful_common.errors import UnavailableError, WakefulError, require_format
from wakeful_common.settings import address_of
from wakeful_memory.blobs import BlobStore, require_key

FORMAT_VERSION = 1

_DESCRIPTION = "Wakeful media, format "
_CONNECT_TIMEOUT_S = 3
_REQUEST_TIMEOUT_S = 5
_CHUNK_BYTES = 512 * 1024
_PUT_ATTEMPTS = 3
_WRONG_LAST_SEQUENCE = 10071
_JETSTREAM_IS_OFF = (None, 10039, 10076)  # nobody answers; off for the account; off for the server


class _NewerFormatError(UnavailableError):
    pass


class _Object:
    """Reads and writes one blob's chunks and description in JetStream."""

    def __init__(self, jetstream: JetStreamContext, bucket: str, key: str, chunk_bytes: int) -> None:
        require_key(key)
        self._jetstream, self._bucket, self._key, self._chunk_bytes = jetstream, bucket, key, chunk_bytes
        self._stream = f"OBJ_{bucket}"
        self._info_subject = f"$O.{bucket}.M.{base64.urlsafe_b64encode(key.encode()).decode()}"

    async def put(self, data: bytes) -> None:
        for attempts_left in range(_PUT_ATTEMPTS, -1, -1):
            revision, info = await self._info()
            if info and await self._is_whole(info):
                return
            if attempts_left:
                await self._write(data, revision)
        raise ConnectionError("the file was deleted as often as it was written")

    async def get(self) -> bytes | None:
        _, info = await self._info()
        if not info:
            return None
        subject, chunks, sequence = self._chunk_subject(info.nuid), [], 0
        for _ in range(info.chunks or 0):
            try:
                chunk = await self._jetstream.get_msg(self._stream, sequence + 1, subject, direct=True, next=True)
            except NotFoundError:
                return None
            chunks.append(chunk.data or b"")
            sequence = chunk.seq or 0
        data = await asyncio.to_thread(b"".join, chunks)
        if await asyncio.to_thread(_digest_of, data) != info.digest:
            raise ConnectionError(f"the file {self._key} is damaged")
        return data

    async def exists(self) -> bool:
        return (await self._info())[1] is not None

    async def delete(self) -> None:
        await self._jetstream.purge_stream(self._stream, subject=self._info_subject)
        await self._jetstream.purge_stream(self._stream, subject=self._chunk_subject(f"{self._key}.*"))

    def _chunk_subject(self, upload: str) -> str:
        return f"$O.{self._bucket}.C.{upload}"

    async def _info(self) -> tuple[int, api.ObjectInfo | None]:
        try:
            message = await self._jetstream.get_last_msg(self._stream, self._info_subject)
        except NotFoundError:
            return 0, None
        info = api.ObjectInfo.from_response(json.loads(message.data or b""))
        return message.seq or 0, None if info.deleted else info

    async def _is_whole(self, info: api.ObjectInfo) -> bool:
        stream = await self._jetstream.stream_info(self._stream, self._chunk_subject(info.nuid))
        return sum((stream.state.subjects or {}).values()) == info.chunks

    async def _write(self, data: bytes, revision: int) -> None:
        upload, starts = f"{self._key}.{uuid.uuid4().hex}", range(0, len(data), self._chunk_bytes)
        for start in starts:
            await self._jetstream.publish(self._chunk_subject(upload), data[start : start + self._chunk_bytes])
        digest = await asyncio.to_thread(_digest_of, data)
        info = api.ObjectInfo(self._key, self._bucket, upload, size=len(data), chunks=len(starts), digest=digest)
        headers = {api.Header.ROLLUP.value: "sub", api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(revision)}
        try:
            await self._jetstream.publish(self._info_subject, json.dumps(info.as_dict()).encode(), headers=headers)
        except APIError as error:
            await self._jetstream.purge_stream(self._stream, subject=self._chunk_subject(upload))
            if error.err_code != _WRONG_LAST_SEQUENCE:  # which only means that another replica was first
                raise


def _digest_of(data: bytes) -> str:
    return f"SHA-256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode()}"


class _NatsBlobs:
    """A blob store in one NATS bucket."""

    def __init__(self, url: str, bucket: str) -> None:
        self._url, self._bucket = url, bucket
        self._client = Client()
        self._connecting = asyncio.Lock()

    async def put(self, key: str, data: bytes) -> None:
        async with self._object(key) as stored:
            await stored.put(data)

    async def get(self, key: str) -> bytes | None:
        async with self._object(key) as stored:
            return await stored.get()

    async def delete(self, key: str) -> None:
        async with self._object(key) as stored:
            await stored.delete()

    async def keys(self) -> list[str]:
        stream, subjects, keys, sequence = f"OBJ_{self._bucket}", f"$O.{self._bucket}.M.>", set(), 0
        async with self._jetstream() as jetstream:
            with suppress(NotFoundError):  # which is how the walk ends
                while True:
                    message = await jetstream.get_msg(stream, sequence + 1, subjects, direct=True, next=True)
                    info, sequence = api.ObjectInfo.from_response(json.loads(message.data or b"")), message.seq or 0
                    if not info.deleted:
                        keys.add(info.name)
        return sorted(keys)

    async def lost(self, expected: Collection[str] = ()) -> list[str]:
        lost = []
        for key in expected:
            async with self._object(key) as stored:
                lost += [] if await stored.exists() else [key]
        return lost

    async def refuse_newer_format(self) -> None:
        try:
            await self.check()
        except _NewerFormatError:
            raise
        except UnavailableError:
            pass

    async def check(self) -> None:
        async with self._jetstream():
            pass

    async def close(self) -> None:
        if self._client.is_connected:
            with suppress(OSError, RuntimeError, nats.errors.Error):
                await self._client.close()

    @asynccontextmanager
    async def _object(self, key: str) -> AsyncIterator[_Object]:
        async with self._jetstream() as jetstream:
            yield _Object(jetstream, self._bucket, key, min(_CHUNK_BYTES, self._client.max_payload))

    @asynccontextmanager
    async def _jetstream(self) -> AsyncIterator[JetStreamContext]:
        try:
            jetstream = (await self._connection()).jetstream(timeout=_REQUEST_TIMEOUT_S)
            await self._ensure_bucket(jetstream)  # every time, as NATS may have come back empty
            yield jetstream
        except (OSError, nats.errors.Error) as error:
            raise UnavailableError(
                f"The media store on NATS at {address_of(self._url)} cannot be used: {_cause_of(error)}."
            ) from None

    async def _connection(self) -> Client:
        """Made when a call needs it. nats-py's own reconnection would send writes that were reported as failed."""
        async with asyncio.timeout(_CONNECT_TIMEOUT_S), self._connecting:
            if not self._client.is_connected:
                self._client = await _connect(self._url)
            return self._client

    async def _ensure_bucket(self, jetstream: JetStreamContext) -> None:
        try:
            description = (await jetstream.stream_info(f"OBJ_{self._bucket}")).config.description or ""
        except NotFoundError:
            description = f"{_DESCRIPTION}{FORMAT_VERSION}"
            await jetstream.create_object_store(self._bucket, description=description, storage=api.StorageType.FILE)
        if not (version := description.removeprefix(_DESCRIPTION)).isdecimal():
            raise ConnectionError(f"the bucket {self._bucket} was not made by Wakeful")
        try:
            require_format(f"The media store on NATS at {address_of(self._url)}", int(version), FORMAT_VERSION)
        except WakefulError as error:
            raise _NewerFormatError(str(error)) from None


async def _connect(url: str) -> Client:
    client = Client()
    last_error: Exception | None = None

    async def on_error(error: Exception) -> None:
        nonlocal last_error
        last_error = error

    try:  # the limits on reconnecting apply to the first connection too
        await client.connect(
            url, on_error, allow_reconnect=False, max_reconnect_attempts=1, reconnect_time_wait=0, ping_interval=10
        )
    except nats.errors.NoServersError as error:
        raise last_error or error from None
    return client


def _cause_of(error: Exception) -> str:
    if isinstance(error, ServiceUnavailableError) and error.err_code in _JETSTREAM_IS_OFF:
        return "JetStream is off (start nats-server with --jetstream)"
    if isinstance(error, APIError) and error.description:
        return error.description
    return "it does not answer" if isinstance(error, TimeoutError) else str(error)


@asynccontextmanager
async def open_nats_blobs(url: str, bucket: str = "wakeful-media") -> AsyncIterator[BlobStore]:
    """Fails only on a newer format: memory for text must work through an outage."""
    blobs = _NatsBlobs(url, bucket)
    try:
        await blobs.refuse_newer_format()
        yield blobs
    finally:
        await blobs.close()
