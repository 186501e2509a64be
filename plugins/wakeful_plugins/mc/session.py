"""Keeps the bot logged in for as long as that is wanted. The wish is on the disk, and the connection is not."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from wakeful_sdk import Plugin, ToolError
from wakeful_sdk.chat import Marks

from .process import NodeBridge
from .runtime import Runtime
from .settings import Settings

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_STEADY_AFTER_S = 30  # a server that kicks on every login must not reset the back-off
_LOGIN_S, _SIGN_IN_S, _CONNECT_WAIT_S = 60, 900, 45

Hear = Callable[[dict[str, Any]], Awaitable[None]]


class GameSession:
    """Logs the bot in, and again whenever it is disconnected."""

    def __init__(self, plugin: Plugin, settings: Settings, runtime: Runtime) -> None:
        self._plugin, self._settings, self._runtime = plugin, settings, runtime
        self._marks = Marks(plugin.data_dir / "session.json")
        self._bridge: NodeBridge | None = None
        self._wish_changed, self._settled = asyncio.Event(), asyncio.Event()
        self._problem: str | None = None
        self.is_connected = False
        # As of the last login, so that a reply which outlives a restart is cut in the same places.
        self.line_limit: int = self._marks.get("line_limit", 256)

    @property
    def is_wanted(self) -> bool:
        return bool(self._marks.get("wanted", True))

    async def connect(self) -> None:
        self._marks.set("wanted", True)
        if self.is_connected:
            return
        self._settled.clear()
        self._wish_changed.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), _CONNECT_WAIT_S)
        if not self.is_connected:
            raise ToolError(f"{self._why_not()}: {self._problem or 'it is logging in'}")

    async def disconnect(self) -> None:
        self._marks.set("wanted", False)
        self.is_connected = False
        self._wish_changed.set()
        if self._bridge:
            await self._bridge.close()

    async def status(self) -> dict[str, object]:
        server = f"{self._settings.host}:{self._settings.port}"
        known = {"server": server, "wants_to_be_connected": self.is_wanted, "is_connected": self.is_connected}
        return known | (await self.request("status") if self.is_connected else {"problem": self._problem})

    async def request(self, name: str, /, timeout_s: float = 20, **arguments: object) -> Any:
        if not (self._bridge and self.is_connected):
            raise ToolError(self._why_not())
        return await self._bridge.request(name, arguments, timeout_s)

    async def keep(self, hear: Hear) -> None:
        """The back-off is here, and not left to `Chat`, so that `connect` can cut it short."""
        pause_s = _FIRST_PAUSE_S
        while True:
            if not self.is_wanted:
                self._report(None)
                self._wish_changed.clear()
                await self._wish_changed.wait()
                pause_s = _FIRST_PAUSE_S
                continue
            self._wish_changed.clear()
            started_at = time.monotonic()
            reason, has_spawned = await self._play(hear)
            if has_spawned and time.monotonic() - started_at > _STEADY_AFTER_S:
                pause_s = _FIRST_PAUSE_S
            if self.is_wanted and not self._wish_changed.is_set():
                if has_spawned:
                    print(f"The bot left the game: {reason}")  # the next login clears the error
                self._report(reason)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wish_changed.wait(), pause_s * random.uniform(0.75, 1))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _play(self, hear: Hear) -> tuple[str, bool]:
        """One login. Gives why it ended, and whether the bot got into the world."""
        options = {name: getattr(self._settings, name) for name in ("host", "port", "username", "auth", "version")}
        options["profilesFolder"] = str(self._plugin.data_dir / "microsoft")
        has_spawned = False
        try:
            async with NodeBridge.start(self._runtime, options) as self._bridge, asyncio.timeout(_LOGIN_S) as login:
                while self.is_wanted:
                    match event := await self._bridge.events.get():
                        case {"event": "ended", "reason": reason}:
                            self.is_connected = False
                            return reason, has_spawned
                        case {"event": "spawned", "line_limit": line_limit} if self.is_wanted:
                            login.reschedule(None)
                            self._marks.set("line_limit", line_limit)
                            self.line_limit, self.is_connected, has_spawned = line_limit, True, True
                            self._wish_changed.clear()
                            self._report(None)
                        case {"event": "sign_in", "url": url, "code": code}:
                            login.reschedule(asyncio.get_running_loop().time() + _SIGN_IN_S)
                            self._report(f"the owner must sign the bot in at {url} with the code {code}")
                        case {"event": "chat"}:
                            await hear(event)
        except TimeoutError:
            return "the login took too long", has_spawned
        finally:
            self._bridge, self.is_connected = None, False
        return "it was told to leave", has_spawned

    def _report(self, problem: str | None) -> None:
        self._problem = problem
        self._plugin.report_health(problem and f"it is not connected: {problem}", about="connection")
        self._settled.set()

    def _why_not(self) -> str:
        if not self.is_wanted:
            return "the bot is logged out of Minecraft; mc_connect logs it in"
        return "the bot is not in the game yet, and keeps trying"  # the cause may hold the owner's sign-in code
