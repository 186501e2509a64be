"""One run of Chromium, and of playwright's driver."""

import asyncio
import os
import signal
import sys
import tempfile
from contextlib import AsyncExitStack, suppress

from playwright.async_api import BrowserContext, ProxySettings, async_playwright

from wakeful_sdk import ToolError

from .proxy import Proxy

WIDTH, HEIGHT = 1280, 800
_START_S, _PING_S, _CLOSE_S = 40, 10, 3
_TMPDIR_LIMIT_BYTES = 55
_DISABLED_FEATURES = [
    "AutofillServerCommunication",  # it describes each form to Google, through the page's own proxy
    "WebRtcHideLocalIpsWithMdns",  # it joins a multicast group, even with WebRTC's UDP off
    "WebUIOmniboxAimPopup",  # these two cost a renderer for each window
    "WebUIOmniboxPopup",
    # This list replaces playwright's, so those of it that matter here are repeated.
    "AimEnabled",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
]
_FLAGS = [
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # only the proxy looks names up
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's spelling
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]


class ChromiumProcess:
    """Starts Chromium, watches that it responds, and ends it."""

    def __init__(self) -> None:
        self._cleanup = AsyncExitStack()

    async def start(self, program: str) -> None:
        try:
            async with asyncio.timeout(_START_S):
                await self._launch(program)
        except Exception as error:  # playwright raises a bare Exception if its driver dies
            print(f"Chromium did not start: {error!r}".replace("\\n", "\n"))
            await self.close()
            raise ToolError("Chromium did not start; the owner can see why in the browser plugin's log") from None

    async def _launch(self, program: str) -> None:
        dead_end = Proxy(None)  # for what Chromium sends of its own accord; each context has a proxy that works
        proxy_url = await dead_end.start()
        self._cleanup.callback(dead_end.close)
        playwright = await async_playwright().start()
        self._cleanup.push_async_callback(playwright.stop)
        self._browser = await playwright.chromium.launch(
            executable_path=program,
            args=_FLAGS,
            ignore_default_args=["--disable-popup-blocking"],
            proxy=_through(proxy_url),
            env={**os.environ, "TMPDIR": self._short_tmpdir()},
            chromium_sandbox=False,  # it needs setuid or to write to /proc, and Landlock allows neither
        )
        self._control = await self._browser.new_browser_cdp_session()
        processes = (await self._control.send("SystemInfo.getProcessInfo"))["processInfo"]
        if sys.platform == "linux":  # a pid might be another process's by the time that it is used
            with suppress(OSError, AttributeError):
                handle = os.pidfd_open(next(each["id"] for each in processes if each["type"] == "browser"))
                self._cleanup.callback(_kill, handle)

    def _short_tmpdir(self) -> str:
        """Chromium makes a socket in there, and gives up if its path is over 107 bytes."""
        folder = tempfile.gettempdir()
        if len(os.fsencode(folder)) <= _TMPDIR_LIMIT_BYTES or not os.access("/proc/self/fd", os.F_OK):
            return folder
        descriptor = os.open(folder, os.O_RDONLY)
        self._cleanup.callback(os.close, descriptor)
        return f"/proc/{os.getpid()}/fd/{descriptor}"

    async def new_context(self, proxy_url: str) -> BrowserContext:
        return await self._browser.new_context(
            proxy=_through(proxy_url), accept_downloads=False, viewport={"width": WIDTH, "height": HEIGHT}
        )

    async def answers(self) -> bool:
        with suppress(Exception):
            async with asyncio.timeout(_PING_S):
                return bool(self._browser.is_connected() and await self._control.send("Browser.getVersion"))
        return False

    async def close(self) -> None:
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_S):
                await self._cleanup.aclose()


def _kill(handle: int) -> None:
    """Chromium holds nothing to save, and one that has frozen would not leave if asked."""
    with suppress(OSError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    os.close(handle)


def _through(proxy_url: str) -> ProxySettings:
    return {"server": proxy_url, "bypass": "<-loopback>"}  # or loopback and link-local addresses would go direct
