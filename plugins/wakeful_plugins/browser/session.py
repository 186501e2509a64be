"""What one conversation does in its own Chromium."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, ElementHandle, Error
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from wakeful_sdk import Media, ToolError

from .process import WIDTH, ChromiumProcess
from .proxy import Proxy
from .reader import PageReader
from .tabs import Tabs, summary_of

_NAVIGATE_S, _LOAD_S, _READY_S, _READ_S = 25, 5, 5, 15
_SCREENSHOT_LIMIT_PX = 6_000
_OPTIONS = "element => element.localName === 'select' ? [...element.options].map(each => each.label) : null"


class BrowserSession:
    """One conversation's Chromium, and the actions on its current page."""

    def __init__(self, process: ChromiumProcess, context: BrowserContext, proxy: Proxy) -> None:
        self.process, self._reader = process, PageReader()
        self.proxy, self.tabs, self.lock = proxy, Tabs(context), asyncio.Lock()

    async def open(self, url: str) -> str:
        if not re.match("https?://", url, re.IGNORECASE):  # other plugins can call the back end too
            raise ToolError("the browser opens only http and https URLs")
        page = await self.tabs.start_afresh()
        self.proxy.failures.clear()
        try:
            await page.goto(url, wait_until="commit", timeout=_NAVIGATE_S * 1000)
        except Error as error:
            reason = self._why_failed() or summary_of(error)
            if isinstance(error, PlaywrightTimeoutError):
                reason = f"the server did not answer in {_NAVIGATE_S} s"
            elif "Download is starting" in reason:
                reason = "it is a file to download, and the browser saves no files"
            await self.tabs.close_all()
            raise ToolError(f"the page cannot be opened: {reason}") from None
        return await self._outcome()

    async def read(self) -> str:
        async with asyncio.timeout(_READ_S):
            text = await self._reader.read(self.tabs.current)
        url = self.tabs.current.url
        if url.startswith("chrome-error:"):
            raise ToolError(f"the page cannot be opened: {self._why_failed() or 'it failed to load'}")
        for reason in list(dict.fromkeys(reason for _, _, reason in self.proxy.failures))[:2]:
            self.tabs.note(f"Not loaded: {reason}.")
        self.proxy.failures.clear()
        return "\n".join([f"URL: {url[:500]}", *(f"Note: {note}" for note in self.tabs.take_notes()), text])

    async def click(self, ref: int, confirm: bool) -> str:
        async def act(element: ElementHandle) -> None:
            await element.click(trial=True, timeout=_READY_S * 1000)  # so a covered element does not cost the long wait
            await self._navigating(element.click(timeout=_NAVIGATE_S * 1000))

        return await self._act_on(ref, act, confirm)

    async def type(self, ref: int, text: str, submit: bool, confirm: bool) -> str:
        async def act(element: ElementHandle) -> None:
            if (options := await element.evaluate(_OPTIONS)) is None:
                await element.fill(text, timeout=_READY_S * 1000)
            else:
                await element.select_option(index=_index_of(text, options), timeout=_READY_S * 1000)
            if submit:
                await self._navigating(element.press("Enter", timeout=_NAVIGATE_S * 1000))

        return await self._act_on(ref, act, confirm)

    async def screenshot(self, full_page: bool) -> Media:
        page = self.tabs.current
        try:
            image = await page.screenshot(
                type="jpeg",
                quality=80,
                timeout=_NAVIGATE_S * 1000,
                full_page=full_page,
                clip={"x": 0, "y": 0, "width": WIDTH, "height": _SCREENSHOT_LIMIT_PX},
            )
        except PlaywrightTimeoutError:
            raise TimeoutError from None
        return Media(image, "image/jpeg", "screenshot.jpg")

    async def _act_on(self, ref: int, act: Callable[[ElementHandle], Awaitable[None]], confirm: bool) -> str:
        page = self.tabs.current
        async with asyncio.timeout(_READ_S):
            element = await self._reader.element(page, ref)
            await self.tabs.control()
        self.tabs.is_acting, self.tabs.confirms = True, confirm
        try:
            try:
                await act(element)
            except PlaywrightTimeoutError:
                raise ToolError(
                    f"element {ref} is covered, hidden, disabled or read-only; read the page again"
                ) from None
            except Error as error:
                if not page.is_closed():  # a pop-up's button may well close it
                    raise ToolError(f"element {ref} cannot be used so: {summary_of(error)}") from None
            return await self._outcome()
        finally:
            self.tabs.is_acting = self.tabs.confirms = False

    async def _navigating(self, action: Awaitable[None]) -> None:
        """It waits for the next page's server, if it leads to one. Until that ends, the page cannot be read."""
        control = await self.tabs.control()
        try:
            await action
        except PlaywrightTimeoutError:
            await control.send("Page.stopLoading")
            self.tabs.note(f"No answer came in {_NAVIGATE_S} s. The action may still have taken effect.")

    async def _outcome(self) -> str:
        await self.tabs.settle()
        try:
            await self.tabs.current.wait_for_load_state("domcontentloaded", timeout=_LOAD_S * 1000)
        except PlaywrightTimeoutError:
            self.tabs.note("The page is still loading.")
        except Error:
            pass  # it has closed, and the tab before it is read
        return await self.read()

    def _why_failed(self) -> str | None:
        """Chromium knows only that the proxy said no."""
        if not (request := self.tabs.failed):
            return None
        with suppress(ValueError):
            url = urlsplit(request.url)
            place = (url.hostname, url.port or (443 if url.scheme == "https" else 80))
            for host, port, reason in reversed(self.proxy.failures):
                if (host.strip("[]"), port) == place:
                    return reason
        return request.failure


def _index_of(text: str, options: list[str]) -> int:
    for spelled in (str, lambda label: " ".join(label.casefold().split())):
        if spelled(text) in (labels := [spelled(option) for option in options]):
            return labels.index(spelled(text))
    raise ToolError(f"there is no such option; the options are {' | '.join(options)[:4_000]}")
