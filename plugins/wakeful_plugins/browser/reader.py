"""A page as text, with a number for each element that can be operated."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from playwright.async_api import ElementHandle, Error, Frame, JSHandle, Page

from wakeful_sdk import ToolError

_SCRIPT = (Path(__file__).parent / "reader.js").read_text()
_TEXT_LIMIT_CHARS = 200_000
_FRAME_LIMIT, _FRAMES_S, _ATTEMPTS = 10, 5, 3


class PageReader:
    """Reads pages as text, and numbers their elements.

    An element keeps its number, and no other ever gets it. So an old number cannot hit the wrong thing.
    """

    def __init__(self) -> None:
        self._scripts: dict[Frame, JSHandle] = {}
        self._next_ref = 1

    async def read(self, page: Page) -> str:
        self._scripts = {
            frame: script
            for frame, script in self._scripts.items()
            if not (frame.is_detached() or frame.page.is_closed())
        }
        title, text = await self._read_frame(page.main_frame)
        with suppress(TimeoutError):  # a hanging advertisement must not cost the page
            async with asyncio.timeout(_FRAMES_S):
                async for inner in self._read_inner_frames(page):
                    text += f"\n\nIn a frame:\n{inner}"
        if len(text) >= _TEXT_LIMIT_CHARS:
            text = f"{text[:_TEXT_LIMIT_CHARS]}\n(The rest of the page is left out.)"
        return f"Title: {title}\n\n{text or '(The page has no text.)'}"

    async def _read_inner_frames(self, page: Page) -> AsyncIterator[str]:
        count = 0
        for frame in page.frames:
            has_content = frame.url and not frame.url.startswith("chrome-error:")
            if count == _FRAME_LIMIT or not (frame.parent_frame and has_content):
                continue
            with suppress(Error):
                if await (await frame.frame_element()).is_visible() and (text := (await self._read_frame(frame))[1]):
                    count += 1
                    yield text

    async def _read_frame(self, frame: Frame, attempts: int = _ATTEMPTS) -> tuple[str, str]:
        try:
            if frame not in self._scripts:
                self._scripts[frame] = await frame.evaluate_handle(_SCRIPT)
            title, text, self._next_ref = await self._scripts[frame].evaluate(
                "(reader, [next, limit]) => reader.read(next, limit)", [self._next_ref, _TEXT_LIMIT_CHARS]
            )
        except Error:  # the script went with the frame's last document
            self._scripts.pop(frame, None)
            if attempts == 1:
                raise
            return await self._read_frame(frame, attempts - 1)
        except asyncio.CancelledError:  # it may yet give out numbers that are not counted here
            self._scripts.pop(frame, None)
            raise
        return title, text

    async def element(self, page: Page, ref: int) -> ElementHandle:
        for frame in page.frames:
            if script := self._scripts.get(frame):
                with suppress(Error):
                    found = await script.evaluate_handle("(reader, ref) => reader.find(ref)", ref)
                    if element := found.as_element():
                        return element
        raise ToolError(f"element {ref} is not on the page now; browser_read gives the current numbers")
