"""The HTTP API, as the terminal commands use it."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec

from wakeful_common.errors import NotFoundError, UnavailableError, WakefulError
from wakeful_common.home import saved_token, saved_url
from wakeful_common.messages import MessageState
from wakeful_common.settings import Settings
from wakeful_common.sse import EventParser, ServerEvent

_Result = TypeVar("_Result")

_POLL_S = 30
_TIMEOUT_S = _POLL_S + 30
_OUTAGE_LIMIT_S = 30
_ERRORS: dict[int, type[WakefulError]] = {
    HTTPStatus.NOT_FOUND: NotFoundError,
    HTTPStatus.SERVICE_UNAVAILABLE: UnavailableError,
}


class Client:
    """An authenticated connection to the running Wakeful's HTTP API."""

    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session, self._url = session, url

    async def send(
        self, message_id: str, text: str, user: str | None, level: int, quoted: str = "", topic: str | None = None
    ) -> None:
        body = {"id": message_id, "text": text, "user": user, "level": level, "quoted": quoted, "topic": topic}
        await self.request("POST", "messages", body)

    async def acting_as(self, user: str | None) -> str | None:
        """`user` as Wakeful spells them, or else the guest whose sign-in the token is."""
        spelled: str | None = (await self.request("GET", f"me?{_query(user=user or None)}"))["user"]
        return spelled

    async def stop(self, message_id: str) -> None:
        await self.request("POST", "stop", {"id": message_id})

    async def history(self, user: str | None, topic: str | None = None) -> list[dict[str, Any]]:
        return list((await self.request("GET", f"history?{_query(user=user, topic=topic)}"))["messages"])

    async def topics(self, user: str | None) -> list[str]:
        return [each["name"] for each in (await self.request("GET", f"topics?{_query(user=user)}"))["topics"]]

    async def state(self, message_id: str, wait_s: float = 0) -> MessageState:
        return msgspec.convert(await self.request("GET", f"messages/{message_id}?wait={wait_s}"), MessageState)

    async def outcome(self, message_id: str) -> MessageState:
        """Waits through a restart, since the message outlives it."""
        failures = 0
        while True:
            try:
                state = await self.state(message_id, _POLL_S)
            except UnavailableError as error:
                if (failures := failures + 1) > _OUTAGE_LIMIT_S:
                    raise UnavailableError(f"{error} The message {message_id} is kept, and will be served.") from None
                await asyncio.sleep(1)
                continue
            if state.is_final:
                return state
            failures = 0

    async def events(self, is_listening: asyncio.Event) -> AsyncIterator[tuple[str, dict[str, Any]]]:
        """Ends quietly on any failure: the feed is only a preview."""
        try:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.get(f"{self._url}/api/v1/events", raise_for_status=True) as response:
                    parser = EventParser()
                    async for chunk in response.content.iter_any():
                        is_listening.set()
                        for event in parser.feed(chunk):
                            yield event.name, msgspec.json.decode(event.data)
        finally:
            is_listening.set()

    async def stream(self, path: str, body: object) -> AsyncIterator[ServerEvent]:
        """The events that answer a POST. They end early if the connection is lost."""
        await self.request("GET", "me")  # which explains a wrong address or token
        with suppress(aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError):
            async with self._session.post(f"{self._url}/api/v1/{path}", json=body) as response:
                if not response.ok:
                    raise WakefulError(f"{self._url} answered HTTP {response.status}. After an upgrade, restart it.")
                parser = EventParser()
                async for chunk in response.content.iter_any():
                    for event in parser.feed(chunk):
                        yield event

    async def request(self, method: str, path: str, body: object = None, timeout_s: float = _TIMEOUT_S) -> Any:
        """A body of bytes is sent as it is, and any other as JSON."""
        content: dict[str, Any] = {"data": io.BytesIO(body)} if isinstance(body, bytes) else {"json": body}
        return await self._exchange(method, path, timeout_s, **content)

    async def upload(self, path: str, data: bytes, mime: str, timeout_s: float) -> Any:
        return await self._exchange("POST", path, timeout_s, data=io.BytesIO(data), headers={"Content-Type": mime})

    async def download(self, path: str) -> bytes:
        return bytes(await self._exchange("GET", path, _TIMEOUT_S, is_raw=True))

    async def _exchange(self, method: str, path: str, timeout_s: float, is_raw: bool = False, **content: Any) -> Any:
        url = f"{self._url}/api/v1/{path}"
        try:
            async with self._session.request(method, url, timeout=_timeout(timeout_s), **content) as response:
                if is_raw and response.ok:
                    return await response.read()
                reply = None if response.status == HTTPStatus.NO_CONTENT else await response.json()
        except aiohttp.ClientSSLError as error:
            raise WakefulError(f"TLS with {self._url} failed: {error.__cause__}. Check WAKEFUL_URL.") from None
        except aiohttp.SocketTimeoutError:
            raise UnavailableError(f"The Wakeful at {self._url} did not answer in {timeout_s:g} s.") from None
        except (aiohttp.ContentTypeError, ValueError):
            raise WakefulError(f"What answers at {self._url} is not Wakeful. Check WAKEFUL_URL.") from None
        except (aiohttp.ClientError, TimeoutError):
            raise UnavailableError(
                f"Wakeful is not running at {self._url}. Start it with `wakeful up`, or set WAKEFUL_URL."
            ) from None
        if response.ok:
            return reply
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise WakefulError(f"The Wakeful at {self._url} refuses the token. Set WAKEFUL_TOKEN to its token.")
        match reply:
            case {"error": {"message": str(message)}}:
                raise _ERRORS.get(response.status, WakefulError)(message)
        raise WakefulError(f"{self._url} answered HTTP {response.status}. Check WAKEFUL_URL.")


def _query(**values: str | None) -> str:
    return urlencode({name: value for name, value in values.items() if value is not None})


def _timeout(timeout_s: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=10, sock_read=timeout_s)


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {saved_token(settings) or ''}".strip()}
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers=headers, timeout=_timeout(_TIMEOUT_S)
    ) as session:
        yield Client(session, saved_url(settings))


def with_client(settings: Settings, work: Callable[[Client], Awaitable[_Result]]) -> _Result:
    """Runs a command's work to its end, on an event loop of its own."""

    async def connected() -> _Result:
        async with connect(settings) as client:
            return await work(client)

    return asyncio.run(connected())
