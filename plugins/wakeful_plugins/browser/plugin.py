"""The tools, which work with any `browser` back end, and Chromium's."""

import re
import shutil
from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import (
    AddressGuard,
    KernelError,
    Media,
    NotConfiguredError,
    Plugin,
    ToolContext,
    ToolError,
    require_libraries,
)

from .backend import Chromium, SharedBrowser

plugin = Plugin("browser")

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_PART_CHARS = 7_600  # the model is shown 8,000 characters of a result uncut


class Settings(Struct):
    allow_private: Annotated[
        list[str], Meta(description="Private places that it may visit, as in nas.local:5000 or 192.168.1.0/24")
    ] = []
    program: Annotated[str, Meta(description="Chromium's path, if it is not on PATH")] = ""
    other_backend: Annotated[bool, Meta(description="Another plugin is the browser, so Chromium is not needed")] = False


settings = plugin.settings(Settings)


def _offer_chromium() -> None:
    require_libraries("playwright", install="wakeful[browser]")
    names = [settings.program] if settings.program else _PROGRAMS
    if not (program := next(filter(None, map(shutil.which, names)), "")):
        raise NotConfiguredError(
            f"Chromium: {names[0]} is not found, so install it or give its path in the setting program"
        )
    try:
        shared = SharedBrowser(program, AddressGuard(settings.allow_private))
    except ValueError as error:
        raise NotConfiguredError(f"a valid setting allow_private: {error}") from None
    plugin.backend("browser", "chromium")(lambda: Chromium(shared))
    plugin.on_stop(shared.close)
    plugin.on_person_removed(shared.erase)


if not settings.other_backend:
    _offer_chromium()

Ref = Annotated[int, Meta(ge=1, le=10**9, description="The element's number in the page's text: 7 for [7 link: Help]")]
Confirm = Annotated[bool, Meta(description="Answer OK, not Cancel, if the page asks in a dialog")]


@plugin.tool(title="Open a web page in the browser", effect="fetches", destinations=["url"], untrusted=True)
async def browser_open(
    url: Annotated[str, Meta(max_length=8_000, description="Starts with http:// or https://")], context: ToolContext
) -> str:
    """Open a website in the web browser: visit a URL, run its JavaScript, and read the page.

    Links, buttons and form fields come numbered, for browser_click and browser_type.
    """
    if not re.match(r"https?://[^\s/\\]", url := url.strip(), re.IGNORECASE):
        raise ToolError("the browser opens only whole URLs that start with http:// or https://")
    return _part(await _call("open", context, url=url))


@plugin.tool(title="Read the page in the browser", untrusted=True, read_only=True)
async def browser_read(
    context: ToolContext, start: Annotated[int, Meta(ge=0, description="Where to go on in a long page")] = 0
) -> str:
    """Read the web page that is open in the browser as it is now: its text, links, buttons and form fields."""
    return _part(await _call("read", context), start)


@plugin.tool(title="Click on the page in the browser", effect="sends", untrusted=True)
async def browser_click(ref: Ref, context: ToolContext, confirm: Confirm = False) -> str:
    """Click a link, press a button or tick a checkbox on the web page in the browser, and read the result."""
    return _part(await _call("click", context, ref=ref, confirm=confirm))


# A page's scripts see what is typed, whether or not it is submitted.
@plugin.tool(title="Type into the page in the browser", effect="sends", untrusted=True)
async def browser_type(
    ref: Ref,
    text: Annotated[str, Meta(max_length=20_000, description="Replaces what the field holds")],
    context: ToolContext,
    submit: Annotated[bool, Meta(description="Press Enter afterwards")] = False,
    confirm: Confirm = False,
) -> str:
    """Type into a search box or fill in a form field on the web page in the browser, or choose from a drop-down."""
    return _part(await _call("type", context, ref=ref, text=text, submit=submit, confirm=confirm))


@plugin.tool(title="Take a screenshot of the page in the browser", untrusted=True, read_only=True)
async def browser_screenshot(
    context: ToolContext, full_page: Annotated[bool, Meta(description="From the top, not just the window")] = False
) -> Media:
    """Take a screenshot of the web page in the browser, to see what the website looks like."""
    image = await _call("screenshot", context, full_page=full_page)
    if not (isinstance(image, Media) and image.mime.startswith("image/")):
        raise ToolError("the browser back end gave something other than an image")
    return image


async def _call(method: str, context: ToolContext, **arguments: object) -> object:
    user, group = context.sender.user, context.sender.group
    conversation = f"group:{group}" if group else "owner" if user is None else f"person:{user}"
    try:
        return await plugin.call_backend("browser", method, conversation=conversation, **arguments)
    except KernelError as error:
        raise ToolError(str(error)) from None


def _part(page: object, start: int = 0) -> str:
    """`start` leaves out the heading, whose notes differ from one reading to the next."""
    if not isinstance(page, str):
        raise ToolError("the browser back end gave something other than text")
    heading = "".join(page.partition("\n\n")[:2]) if "\n\n" in page[: _PART_CHARS // 2] else ""
    text, end = page.removeprefix(heading), start + _PART_CHARS - len(heading)
    if start and start >= len(text):
        raise ToolError(f"the page's text ends at {len(text)}")
    if end >= len(text):
        return heading + text[start:]
    end = text.rfind("\n", (start + end) // 2, end) + 1 or end
    return f"{heading}{text[start:end]}\n(The text has {len(text)} characters. Go on with browser_read, start={end}.)"
