"""Passes a message from one person of the household to another."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from wakeful_common.errors import InvalidError, NotFoundError, QueueFullError
from wakeful_common.messages import Source
from wakeful_common.telemetry import current_trace
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.extensions.registry import KERNEL
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Injected, Input
from wakeful_kernel.state.journal import Journal
from wakeful_protocol.references import digests_in
from wakeful_sdk import Sender, ToolContext

HOURLY_LIMIT = 30  # for each sender
TEXT_LIMIT_CHARS = 4000
_HOUR_S = 3600

_To = Annotated[str, Meta(description='Their name, or "owner"')]
_Text = Annotated[str, Meta(max_length=TEXT_LIMIT_CHARS, description="The message, in the sender's own voice")]


@dataclass(frozen=True)
class Teller:
    """Serves the tool for that. The receiver gets an input that is its own answer, and so needs no model."""

    people: Directory
    agents: Agents
    journal: Journal
    outbox: Outbox
    clock: Callable[[], float]
    steady: Callable[[], float]
    new_id: Callable[[], str]
    _sent_at: dict[str | None, deque[float]] = field(default_factory=lambda: defaultdict(deque))  # by user

    async def tell_person(self, to: _To, text: _Text, context: ToolContext) -> str:
        """Tell, ask or answer someone in the household or family: send them a message. 给家人发消息、转告、留言。"""
        user, receiver = context.sender.user, self._named(to)
        if receiver == user:
            raise InvalidError("that is the person who is speaking, so put it in your reply")
        if not text.strip() or digests_in(text):
            raise InvalidError("a message needs text, and cannot carry an attachment")
        self._count(user)
        # Every line is quoted, so that no part can pass for a message from someone else.
        said = "\n".join([f"Message from {_name_of(user)}:", *(f"> {line}" for line in text.strip().splitlines())])
        item = Input(
            id=f"told:{self.new_id()}",
            text=f"[A message from {_name_of(user)}]",
            level=0,
            sender=self.people.admit(Sender(receiver)),
            accepted_at=self.clock(),
            fingerprint="",
            allowed_tools=[],
            injected=Injected(KERNEL, answer=said, teller=_name_of(user)),
            trace=current_trace(),
            sources=[Source("person", _name_of(user))],
            typed="",
        )
        self.journal.follow_up(item, self.agents.admit)
        await self.outbox.post_notice(item.id, said, self.people.accounts_of(receiver))  # in the same write
        return f"Sent to {_name_of(receiver)}."

    def _named(self, typed: str) -> str | None:
        try:
            return self.people.named(typed)
        except NotFoundError:
            everyone = ", ".join(["owner", *self.people.names()])
            raise NotFoundError(f"nobody is named {typed[:70]!r}. The people here are: {everyone}.") from None

    def _count(self, user: str | None) -> None:
        times, now = self._sent_at[user], self.steady()
        while times and times[0] <= now - _HOUR_S:
            times.popleft()
        if len(times) >= HOURLY_LIMIT:
            raise QueueFullError(f"one person may pass on {HOURLY_LIMIT} messages an hour. Try again later.")
        times.append(now)


def _name_of(user: str | None) -> str:
    return user or "the owner"
