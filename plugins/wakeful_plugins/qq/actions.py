"""OneBot's actions. Each answer finds its call by the `echo`, on whichever connection is open."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from wakeful_sdk import ToolError, UndeliverableError

Json = dict[str, Any]

_BAD_REQUEST, _UNKNOWN_ACTION = 1400, 1404
_AWAITS_CONNECTION_S = 2


class DisconnectedError(ToolError):
    pass


class FailedError(ToolError):
    """NapCat has one code, 1200, for all that goes wrong within QQ, whether it will pass or not."""


class Actions:
    """Sends OneBot actions, and matches the answers to them."""

    def __init__(self) -> None:
        self._send: Callable[[str], Awaitable[None]] | None = None
        self._is_open = asyncio.Event()
        self._why_closed = "NapCat is not connected yet"
        self._answers: dict[str, asyncio.Queue[Json | DisconnectedError]] = {}
        self._echoes = itertools.count(1)

    def open(self, send: Callable[[str], Awaitable[None]]) -> None:
        self._send = send
        self._is_open.set()

    def close(self, why: str) -> None:
        self._send, self._why_closed = None, why
        self._is_open.clear()
        for answers in self._answers.values():
            answers.put_nowait(DisconnectedError(why))

    def answer(self, frame: Json) -> None:
        if answers := self._answers.get(str(frame.get("echo"))):
            answers.put_nowait(frame)

    async def await_connection(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_open.wait(), timeout_s)

    async def call(
        self, action: str, /, *, timeout_s: float = 30, on_part: Callable[[Json], None] | None = None, **params: Any
    ) -> Any:
        """Its `data`. Parameters that are None are left out. A streaming action gives `on_part` all but its end."""
        if not self._send:
            await self.await_connection(_AWAITS_CONNECTION_S)
        if not self._send:
            raise DisconnectedError(self._why_closed)
        params = {name: value for name, value in params.items() if value is not None}
        answers = self._answers[echo := str(next(self._echoes))] = asyncio.Queue()
        try:
            async with asyncio.timeout(timeout_s):
                with suppress(OSError):  # the connection's reader will say why
                    await self._send(msgspec.json.encode({"action": action, "params": params, "echo": echo}).decode())
                while True:
                    data = _data_of(await answers.get(), action)
                    if not (on_part and data["type"] == "stream"):
                        return data
                    on_part(data)
        except TimeoutError:
            raise FailedError(f"NapCat did not answer {action} in time, though it may have done it") from None
        finally:
            del self._answers[echo]


def _data_of(answer: Json | DisconnectedError, action: str) -> Any:
    if isinstance(answer, DisconnectedError):
        raise answer
    if (code := answer.get("retcode")) in (0, 1):  # 1: it was accepted, and will be done later
        return answer.get("data")
    if code == _UNKNOWN_ACTION:
        raise UndeliverableError(f"this OneBot server has no action {action}; it takes a recent NapCat")
    words = " ".join(str(answer.get("message") or answer.get("wording") or "no reason given").split())
    words = words if len(words) <= 200 else f"{words[:60]}…{words[-140:]}"  # QQ's own reason comes last
    raise (UndeliverableError if code == _BAD_REQUEST else FailedError)(f"{action} failed ({code}): {words}")
