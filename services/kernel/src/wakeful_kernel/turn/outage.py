"""Lets tasks wait while no model can be reached, and tells each person so once."""

import asyncio
from collections.abc import Callable, Iterable

from wakeful_common.errors import WakefulError
from wakeful_common.messages import Origin
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.state.frame import Frame
from wakeful_sdk import Sender

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1, 60
_PAUSE_SHARE = 0.25  # of the time waited so far
_TELL_EVERY_S = 1


class Outage:
    """Paces the retries, and knows who has been told. An outage lasts until a request reaches a model."""

    def __init__(self, wait_s: float, outbox: Outbox) -> None:
        self._wait_s, self._outbox = wait_s, outbox
        self._began_at: float | None = None
        self._told: dict[tuple[Sender, Origin | None], Frame] = {}

    @property
    def is_on(self) -> bool:
        return self._began_at is not None

    def end(self) -> None:
        self._began_at = None
        self._told.clear()

    async def pause(self, frame: Frame, error: WakefulError, held_up: Callable[[], Iterable[Frame]]) -> None:
        """Until the next try. Time in the queue counts as waiting, or a backlog would wait that long for each input."""
        if not self._wait_s or (frame.input.throwaway and not frame.input.parent):  # a client cannot be told to wait
            raise error
        now = asyncio.get_running_loop().time()
        self._began_at = now if self._began_at is None else self._began_at
        if (waited_s := now - max(self._began_at, frame.admitted_at)) >= self._wait_s:
            raise WakefulError(
                f"No model could be reached for {_spelled(self._wait_s)} (WAKEFUL_OUTAGE_WAIT_S). {error}"
            ) from None
        left_s = min(max(waited_s * _PAUSE_SHARE, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S, self._wait_s - waited_s)
        while left_s > 0:
            for each in [frame, *held_up()]:
                await self._tell(each, error)
            await asyncio.sleep(min(left_s, _TELL_EVERY_S))
            left_s -= _TELL_EVERY_S

    async def _tell(self, frame: Frame, error: WakefulError) -> None:
        """Again only once the message that they were told about has ended."""
        item = frame.input
        told = self._told.get(person := (item.sender, item.origin))
        if frame.is_closed or item.has_answer or item.throwaway or (told and not told.is_closed):
            return
        self._told[person] = frame
        text = (
            f"No model can be reached just now. I will keep trying for up to {_spelled(self._wait_s)}, and answer when "
            f"one is back. Send /stop to give up.{f' {error}' * item.sender.is_owner}"
        )
        await self._outbox.tell(frame, text)


def _spelled(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} s"
