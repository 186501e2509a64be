"""A context's tabs, of which the newest is the one in use, and all that pages do unasked."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, CDPSession, Dialog, Error, Page, Request, Response

from wakeful_sdk import ToolError

NO_PAGE = "no page is open, or it has crashed or been closed after lying idle; use browser_open"
_TAB_LIMIT, _NOTE_LIMIT = 3, 5
_POPUP_S, _SETTLE_S, _QUIET_S, _PING_S, _CLOSE_S = 10, 3, 0.25, 2, 5
_AWAITED = ("document", "script", "fetch", "xhr")


def summary_of(error: Error) -> str:
    """Without the method's name, and the log that follows."""
    line = error.message.partition("\n")[0]
    return (line.partition(": ")[2] or line).removeprefix("Error: ")[:200]


class Tabs:
    """Tracks the open tabs of a context, and their dialogs and downloads."""

    def __init__(self, context: BrowserContext) -> None:
        self._context = context
        self._pages: list[Page] = []
        self._controls: dict[Page, CDPSession] = {}
        self._requests: set[Request] = set()
        self._notes: list[str] = []
        self._last_traffic = 0.0
        self._is_popup_due = self.is_acting = self.confirms = False
        self.failed: Request | None = None  # the latest navigation of a tab, if it failed
        context.on("dialog", self._answer)
        context.on("request", self._requests.add)
        context.on("requestfinished", self._on_finished)
        context.on("requestfailed", self._on_failed)
        context.on("response", self._on_response)

    @property
    def current(self) -> Page:
        if not self._pages:
            raise ToolError(NO_PAGE)
        return self._pages[-1]

    def note(self, text: str) -> None:
        if text not in self._notes and len(self._notes) < _NOTE_LIMIT:
            self._notes.append(text)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    async def start_afresh(self) -> Page:
        """Leaves one tab. A new one costs a second, but works whatever state the old ones are in."""
        kept = None
        with suppress(ToolError, Error, TimeoutError):
            await asyncio.wait_for(self.current.evaluate("0"), _PING_S)
            kept = self.current
        await self.close_all(but=kept)
        if not self._pages:
            self._adopt(await self._context.new_page())
        return self.current

    async def close_all(self, but: Page | None = None) -> None:
        await asyncio.gather(*(self._close(page) for page in self._context.pages if page is not but))
        self._requests.clear()
        self._notes, self.failed = [], None

    async def control(self) -> CDPSession:
        """Also begins to watch for pop-ups, which playwright tells of only once their server has answered."""
        if (page := self.current) not in self._controls:
            control = await self._context.new_cdp_session(page)
            control.on("Page.windowOpen", lambda _: setattr(self, "_is_popup_due", self.is_acting))
            await control.send("Page.enable")
            self._controls[page] = control
        return self._controls[page]

    async def settle(self) -> None:
        """Give the page a moment to show what an action has led to."""
        self._last_traffic = time.monotonic()
        await _briefly(self._is_quiet, _SETTLE_S)
        if self._is_popup_due:
            await _briefly(lambda: not self._is_popup_due, _POPUP_S)
            self._is_popup_due = False
            await _briefly(self._is_quiet, _SETTLE_S)
        self._requests.clear()  # a long poll delays only one action

    def _is_quiet(self) -> bool:
        is_loading = any(request.resource_type in _AWAITED for request in self._requests)
        return not is_loading and time.monotonic() - self._last_traffic > _QUIET_S

    def _adopt(self, page: Page) -> None:
        self._pages.append(page)
        page.on("popup", self._on_popup)
        page.on("download", lambda _: self._on_download())
        page.on("filechooser", lambda _: self.note("The page asked for a file. The browser cannot upload."))
        page.on("crash", self._close)
        page.on("close", self._forget)

    def _forget(self, page: Page) -> None:
        self._controls.pop(page, None)
        if page in self._pages:
            self._pages.remove(page)

    async def _close(self, page: Page) -> None:
        self._forget(page)
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(page.close(), _CLOSE_S)

    async def _on_popup(self, page: Page) -> None:
        is_wanted, self.is_acting, self._is_popup_due = self.is_acting, False, False  # one for each action
        if page.is_closed():
            return
        if not is_wanted:
            self.note("A pop-up was closed.")
            await self._close(page)
            return
        self._last_traffic = time.monotonic()
        self._adopt(page)
        self.note("This is a new tab.")
        if len(self._pages) > _TAB_LIMIT:
            await self._close(self._pages[0])

    def _on_download(self) -> None:
        self._is_popup_due = False
        self.note("A download was refused. The browser saves no files.")

    async def _answer(self, dialog: Dialog) -> None:
        accepts = self.confirms or dialog.type in ("alert", "beforeunload")
        if dialog.type != "beforeunload":
            answer = "OK" if accepts else "Cancel; give confirm=true for OK"
            self.note(f"A dialog said {dialog.message[:300]!r}, and was answered {answer}.")
        with suppress(Error):
            await (dialog.accept(dialog.default_value) if accepts else dialog.dismiss())

    def _on_finished(self, request: Request) -> None:
        self._requests.discard(request)
        if request.resource_type in _AWAITED:
            self._last_traffic = time.monotonic()

    def _on_failed(self, request: Request) -> None:
        self._on_finished(request)
        if _is_of_a_tab(request) and request.failure != "net::ERR_ABORTED":
            self.failed = request

    def _on_response(self, response: Response) -> None:
        if _is_of_a_tab(response.request):
            self.failed = None
            if response.status >= 400:
                self.note(f"The server answered HTTP {response.status}.")


def _is_of_a_tab(request: Request) -> bool:
    try:
        return request.is_navigation_request() and request.frame.parent_frame is None
    except Error:  # a pop-up has no frame yet
        return True


async def _briefly(condition: Callable[[], bool], limit_s: float) -> None:
    deadline = time.monotonic() + limit_s
    while not condition() and time.monotonic() < deadline:  # noqa: ASYNC110 - time passing is among the conditions
        await asyncio.sleep(0.03)
