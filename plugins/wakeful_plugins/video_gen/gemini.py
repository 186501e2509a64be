"""Gemini Omni, through Google's Interactions API. A job is the id of an interaction that runs in the background."""

import asyncio
import re
from typing import TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from wakeful_sdk import Charge, KernelError, Media, Plugin, ToolError

from .progress import Progress, Shape

_Reply = TypeVar("_Reply")

_TIMEOUT_S = 100
_LIMIT_MIB = 48  # Wakeful carries media of up to 50
_REDIRECT_LIMIT = 3
_JOB = re.compile(r"[\w=-]+", re.ASCII)
_FILE_NAME = re.compile(r"files/[\w-]+", re.ASCII)


class _Error(Struct):
    message: str = ""


class _Refusal(Struct):
    error: _Error


class _Content(Struct):
    type: str = ""
    text: str = ""
    uri: str = ""
    data: bytes = b""

    @property
    def file(self) -> str | None:
        """Only the name is taken from the address, so that a reply cannot say where the key goes."""
        return found[0] if (found := _FILE_NAME.search(self.uri)) else None


class _Step(Struct):
    type: str
    content: list[_Content] = []
    error: _Error | None = None


class _Interaction(Struct):
    id: str
    status: str
    steps: list[_Step] = []
    errors: list[_Error] = []

    @property
    def output(self) -> list[_Content]:
        return [content for step in self.steps if step.type == "model_output" for content in step.content]

    @property
    def video(self) -> _Content | None:
        return next((each for each in self.output if each.type == "video" and (each.data or each.file)), None)

    @property
    def excuse(self) -> str:
        """A refusal may be an error, words in place of the video, or nothing at all."""
        errors = [*self.errors, *(step.error for step in self.steps if step.error)]
        said = " ".join([error.message for error in errors] or [each.text for each in self.output]).strip()
        return said[:500] or f"it ended as {self.status[:30]} with no reason; content rules may have held it back"


class _File(Struct):
    state: str


class _UnbilledError(ToolError):
    """The service refused the request, or never got it."""


class Gemini:
    """Starts, follows and downloads Gemini's video jobs."""

    def __init__(self, plugin: Plugin, url: str, key: str, model: str) -> None:
        self._plugin, self._url, self._key, self._model = plugin, url.rstrip("/"), key.strip(), model

    async def start(self, prompt: str, shape: Shape, seconds: int) -> str:
        aspect_ratio = "16:9" if shape == "landscape" else "9:16"
        video = {"type": "video", "aspect_ratio": aspect_ratio, "duration": f"{seconds}s", "delivery": "uri"}
        request = {"model": self._model, "input": prompt, "response_format": video, "background": True}
        charge, is_billed = Charge(name=self._model, unit="second", quantity=seconds, url=self._url), True
        try:
            await self._plugin.check_spending(charge)
        except (PermissionError, KernelError) as error:
            raise ToolError(str(error)) from None
        try:
            return (await self._json(_Interaction, "interactions", request)).id
        except _UnbilledError:
            is_billed = False
            raise
        finally:
            if is_billed:  # now, since the job runs whether or not anyone collects it
                await self._plugin.record_spending(charge)

    async def poll(self, job: str) -> Progress:
        interaction = await self._interaction(job)
        if interaction.status in ("queued", "in_progress"):
            return Progress("running")
        if not (video := interaction.video):
            return Progress("failed", interaction.excuse)
        state = "ACTIVE" if video.data else (await self._json(_File, str(video.file))).state
        if state == "FAILED":
            return Progress("failed", "the service could not process the video's file")
        return Progress("done" if state == "ACTIVE" else "running")

    async def fetch(self, job: str) -> Media:
        if not (video := (await self._interaction(job)).video):
            raise ToolError("that job has no video")
        # An interaction that is read back may hold the video itself, although an address was asked for.
        data = video.data or await self._request(f"{video.file}:download?alt=media")
        if data[4:8] != b"ftyp":
            raise ToolError("the video service sent something other than an MP4 file")
        return Media(data, "video/mp4", "video.mp4")

    async def _interaction(self, job: str) -> _Interaction:
        if not _JOB.fullmatch(job):
            raise ToolError("that is not a job that video_generate gave")
        return await self._json(_Interaction, f"interactions/{job}")

    async def _json(self, kind: type[_Reply], path: str, request: object = None) -> _Reply:
        try:
            return msgspec.json.decode(await self._request(path, request), type=kind)
        except msgspec.DecodeError:
            raise ToolError("the video service's reply makes no sense; the owner should check its url") from None

    async def _request(self, path: str, request: object = None) -> bytes:
        try:
            async with asyncio.timeout(_TIMEOUT_S), aiohttp.ClientSession(trust_env=True) as session:
                return await self._follow(session, URL(f"{self._url}/{path}"), request)
        except TimeoutError:
            raise ToolError(f"the video service did not answer in {_TIMEOUT_S} s") from None
        except aiohttp.ClientError as error:
            kind = _UnbilledError if isinstance(error, aiohttp.ClientConnectorError | aiohttp.InvalidURL) else ToolError
            raise kind(f"the video service cannot be reached ({type(error).__name__})") from None

    async def _follow(self, session: aiohttp.ClientSession, url: URL, request: object) -> bytes:
        """Downloads are redirected. aiohttp would take the key's header along to another host."""
        home, method = url.origin(), "POST" if request else "GET"
        for _ in range(_REDIRECT_LIMIT + 1):
            headers = {"x-goog-api-key": self._key} if url.origin() == home else {}
            async with session.request(method, url, json=request, headers=headers, allow_redirects=False) as response:
                if method == "GET" and 300 <= response.status < 400 and "Location" in response.headers:
                    url = url.join(URL(response.headers["Location"], encoded=True))  # it may be signed
                    continue
                body = await _read(response)
                if response.status != 200:
                    raise _UnbilledError(_explained(response.status, body))
                return body
        raise ToolError("the video service redirects in a circle")


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if max(len(body), response.content_length or 0) > _LIMIT_MIB * 2**20:
            raise ToolError(f"the video is over the limit of {_LIMIT_MIB} MiB, so only a shorter one can be fetched")
    return bytes(body)


def _explained(status: int, body: bytes) -> str:
    try:
        said = msgspec.json.decode(body, type=_Refusal).error.message[:500]
    except msgspec.DecodeError:
        said = " ".join(body[:300].decode(errors="replace").split())
    if status == 401 or "API key" in said:  # a wrong key gets 400
        return "the video service does not accept the key; the owner must set video_gen's api_key"
    if status == 429:
        return f"the video service's rate limit or quota is reached; try again later. It said: {said}"
    if status >= 500:
        return f"the video service is failing (HTTP {status}); try again later"
    return f"the video service rejected the request (HTTP {status}): {said}"
