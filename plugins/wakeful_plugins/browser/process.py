"""One run of Chromium, and of playwright's driver."""

import asyncio
import os
import re
import shlex
import signal
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from playwright.async_api import BrowserContext, Error, ProxySettings, async_playwright

from wakeful_sdk import ToolError

from .proxy import Proxy

WIDTH, HEIGHT = 1280, 800
_START_S, _PING_S, _CLOSE_S = 40, 10, 3
# Chromium's words, and those that playwright puts in their place.
_NO_SANDBOX = re.compile("No usable sandbox|Running as root without --no-sandbox|Chromium sandboxing failed")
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
    "--disable-setuid-sandbox",  # a plugin cannot gain privileges, so only the sandbox of namespaces can work
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # only the proxy looks names up
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's spelling
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]


class ChromiumProcess:
    """Starts a Chromium for one conversation, watches that it responds, and ends it."""

    def __init__(self) -> None:
        self._cleanup = AsyncExitStack()

    async def start(self, program: str, proxy: Proxy) -> BrowserContext:
        """Its pages reach the network through `proxy`, which ends with it."""
        try:
            async with asyncio.timeout(_START_S):
                return await self._start(program, proxy)
        except Exception as error:  # playwright raises a bare Exception if its driver dies
            print(f"Chromium did not start: {error!r}".replace("\\n", "\n"))
            await self.close()
            raise ToolError("Chromium did not start; the owner can see why in the browser plugin's log") from None

    async def _start(self, program: str, proxy: Proxy) -> BrowserContext:
        dead_end = Proxy(None)  # for what Chromium sends of its own accord
        for each in (proxy, dead_end):
            await each.start()
            self._cleanup.callback(each.close)
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        playwright = await async_playwright().start()
        self._cleanup.push_async_callback(playwright.stop)
        launch = partial(
            playwright.chromium.launch,
            executable_path=_confined(program, Path(folder), [proxy.port, dead_end.port]),
            args=_FLAGS,
            ignore_default_args=["--disable-popup-blocking"],
            proxy=_through(dead_end),
        )
        try:
            self._browser = await launch(chromium_sandbox=True)
        except Error as error:
            if not _NO_SANDBOX.search(error.message):
                raise
            cause = "Wakeful runs as root" if os.geteuid() == 0 else "this system gives it no user namespace"
            print(f"Chromium runs without its own sandbox, because {cause}.")
            self._browser = await launch(chromium_sandbox=False)
        self._control = await self._browser.new_browser_cdp_session()
        processes = (await self._control.send("SystemInfo.getProcessInfo"))["processInfo"]
        if sys.platform == "linux":  # a pid might be another process's by the time that it is used
            with suppress(OSError, AttributeError):
                handle = os.pidfd_open(next(each["id"] for each in processes if each["type"] == "browser"))
                self._cleanup.callback(_kill, handle)
        return await self._browser.new_context(
            proxy=_through(proxy), accept_downloads=False, viewport={"width": WIDTH, "height": HEIGHT}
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


def _confined(program: str, folder: Path, ports: list[int]) -> Path:
    """A script that stands in for Chromium, since playwright runs one file with arguments of its own."""
    (home := folder / "home").mkdir()
    confine = Path(__file__).with_name("confine.py")
    command = [sys.executable, "-I", "-S", str(confine), str(home), ",".join(map(str, ports)), program]
    (script := folder / "chromium").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o700)
    return script


def _through(proxy: Proxy) -> ProxySettings:
    """Without that `bypass`, loopback and link-local addresses would go direct."""
    return {"server": f"socks5://127.0.0.1:{proxy.port}", "bypass": "<-loopback>"}
