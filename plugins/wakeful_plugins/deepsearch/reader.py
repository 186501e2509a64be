"""From an address to its text."""

import asyncio
import json
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from wakeful_sdk import AddressGuard, SavedText, ToolError

_LIMIT_CHARS = 1_000_000
_TIMEOUT_S = 80  # with a search before it, still within a tool call's default
_EXTRACT_TIMEOUT_S = 40
_KEPT_DOCUMENTS = 16
_KEPT_S = 600
_HTML_START = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_CHARSET = re.compile(  # a tag that can be read as ASCII is not in UTF-16, whatever it says
    rb"""<(?:meta[^<>]{0,200}?charset|\?xml[^<>]{0,50}?encoding)\s*=\s*["']?(?!utf-16)([\w-]{1,30})""", re.IGNORECASE
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a]")


class Document(NamedTuple):
    url: str
    title: str
    text: str
    note: str  # names the encoding, if it was guessed
    read_at: float


class _Extracted(Struct):
    title: str = ""
    text: str = ""
    error: str = ""


class WebReader:
    """Keeps the latest documents, so that the parts of a long one come from one download and fit together."""

    _readers, _extractors = asyncio.Semaphore(8), asyncio.Semaphore(2)  # for the memory cap, so all share them

    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard
        self._kept: dict[str, Document] = {}

    async def read(self, url: str, *, may_reuse: bool) -> Document:
        """Raises nothing but `ToolError`."""
        if may_reuse and (kept := self._kept.get(url)) and time.monotonic() - kept.read_at < _KEPT_S:
            return kept
        try:
            async with asyncio.timeout(_TIMEOUT_S), self._readers:
                document = await self._read(url)
        except TimeoutError:
            raise ToolError("the page took too long to read") from None
        for each in (url, document.url):
            self._kept.pop(each, None)
            self._kept[each] = document
        self._kept = dict(list(self._kept.items())[-_KEPT_DOCUMENTS:])
        return document

    async def _read(self, address: str) -> Document:
        from .fetch import fetch  # aiohttp is too slow to import on Wakeful's start-up path

        url, mime, charset, body = await fetch(address, self._guard)
        note = ""
        if (mime == "application/pdf" and b"%PDF-" in body[:1024]) or body.startswith(b"%PDF-"):
            title, text = await self._extract("pdf", url, body)
        else:
            saved = await asyncio.to_thread(SavedText, body, charset or _charset_in(body, mime), errors="replace")
            title, text, note = "", saved.text, saved.note
            if len(_CONTROLS.findall(sample := text[:2000])) > len(sample) / 100:
                raise ToolError(f"that is a binary file ({mime[:100]}); only web pages, text, JSON and PDF can be read")
            if text.strip() and _is_html(mime, text):
                title, text = await self._extract("html", url, text.encode(errors="replace"))
            elif mime.endswith("json"):
                text = _readable_json(text)
        if not text.strip():
            raise ToolError("the page has no text; it may need a browser, to run its JavaScript")
        if len(text) > _LIMIT_CHARS:
            text = f"{text[:_LIMIT_CHARS]}\n[The rest is cut: the limit is {_LIMIT_CHARS:,} characters.]"
        return Document(url, title, text.strip("\r\n"), note, time.monotonic())

    async def _extract(self, kind: str, url: str, data: bytes) -> tuple[str, str]:
        command = [sys.executable, "-P", str(Path(__file__).with_name("extract.py")), kind, url, str(_LIMIT_CHARS)]
        async with self._extractors, asyncio.timeout(_EXTRACT_TIMEOUT_S):
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
            try:
                output, complaints = await process.communicate(data)
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
        if process.returncode:
            print(f"Reading {kind} failed:", complaints.decode(errors="replace")[-500:], file=sys.stderr)
            raise ToolError(f"the {kind.upper()} is damaged, or too complex to read")
        extracted = msgspec.json.decode(output, type=_Extracted)
        if extracted.error:
            raise ToolError(extracted.error)
        return extracted.title, extracted.text


def _charset_in(body: bytes, mime: str) -> str | None:
    if mime.endswith("json"):
        return "utf-8"
    return tag[1].decode() if (tag := _CHARSET.search(body[:8192])) else None


def _is_html(mime: str, text: str) -> bool:
    if mime in ("text/html", "application/xhtml+xml"):
        return True
    return mime != "text/plain" and _HTML_START.match(text) is not None


def _readable_json(text: str) -> str:
    """Writes out `\\u4e2d` as its character. All else stays as sent, since parsing would round long numbers."""

    def spelled(escapes: re.Match[str]) -> str:
        try:
            return json.dumps(json.loads(f'"{escapes[0]}"'), ensure_ascii=False)[1:-1].encode().decode()
        except UnicodeError:  # half a surrogate pair
            return escapes[0]

    return re.sub(r"\\\\|(?:\\u[0-9a-fA-F]{4})+", spelled, text[: 6 * (_LIMIT_CHARS + 1)])
