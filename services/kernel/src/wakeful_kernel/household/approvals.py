"""Calls that wait for the owner's word, and those that the owner has allowed for good."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from wakeful_common.errors import NotFoundError
from wakeful_common.messages import Approval, ApprovalAnswer, ApprovalList, Empty, Event, StandingApproval
from wakeful_kernel.household.keyring import PLACEHOLDER
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Answered, Asked, Frame
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender

DENIED = "The owner denied this call."
EXPIRED = "The owner did not answer in time, so this call was denied."
_SHOWN_LIMIT_CHARS = 1500


class _Pending(NamedTuple):
    frame: Frame
    asked: Asked
    is_answered: asyncio.Event

    @property
    def approval(self) -> Approval:
        item, asked = self.frame.input, self.asked
        return Approval(
            asked.approval_id,
            item.id,
            item.sender.user,
            asked.call.name,
            asked.call.arguments,
            asked.reason,
            asked.expires_at,
        )


class Approvals:
    """Holds the open questions to the owner, and the answers that stand for good."""

    def __init__(
        self,
        standing: Records[StandingApproval],
        journal: Journal,
        outbox: Outbox,
        people: Directory,
        clock: Callable[[], float],
    ) -> None:
        self._standing, self._journal, self._outbox, self._people = standing, journal, outbox, people
        self._clock = clock
        self._pending: dict[str, _Pending] = {}

    def pending(self) -> list[Approval]:
        return [each.approval for each in self._pending.values() if not each.is_answered.is_set()]

    def is_standing(self, frame: Frame, asked: Asked) -> bool:
        """Never for a call that would be given a secret: its other arguments decide where that goes."""
        return not asked.secrets and _standing_for(frame, asked).id in self._standing

    async def wait(self, frame: Frame, asked: Asked) -> Answered:
        """Asks the owner, unless the frame shows that this was done before a restart."""
        pending = self._pending[asked.approval_id] = _Pending(frame, asked, asyncio.Event())
        try:
            if asked not in frame.steps:
                self._audit("approval_asked", pending, arguments=asked.call.arguments, reason=asked.reason)
                written = self._journal.sync(frame, asked)  # in one write with the question to the owner
                await self._announce(pending)
                await written
            with suppress(TimeoutError):
                async with asyncio.timeout(asked.expires_at - self._clock()):
                    await pending.is_answered.wait()
        finally:
            del self._pending[asked.approval_id]
        if (answer := frame.answer_to(asked)) is None:
            self._audit("approval_answered", pending, answer="expired")
            await self._journal.sync(frame, answer := Answered(asked.approval_id, EXPIRED))
        return answer

    async def answer(self, answer: ApprovalAnswer) -> Empty:
        pending = self._pending.get(answer.id)
        if pending is None or pending.is_answered.is_set():
            raise NotFoundError(f"Nothing waits for approval under the id {answer.id!r}.")
        pending.is_answered.set()
        if answer.answer == "always" and not pending.asked.secrets:
            standing = _standing_for(pending.frame, pending.asked)
            self._standing.put(standing.id, standing)
        self._audit("approval_answered", pending, answer=answer.answer)
        await self._journal.sync(pending.frame, Answered(answer.id, DENIED if answer.answer == "deny" else None))
        return Empty()

    async def listing(self, _: Empty) -> ApprovalList:
        return ApprovalList(self.pending(), list(self._standing.values()))

    async def revoke(self, standing_id: str) -> Empty:
        await self._standing.delete(standing_id)
        return Empty()

    def _audit(self, kind: str, pending: _Pending, **details: object) -> None:
        asked = pending.asked
        names = {"approval_id": asked.approval_id, "call_id": asked.call.id, "tool": asked.call.name}
        self._journal.audit.note(kind, pending.frame.input, self._clock(), **names, **details)

    async def _announce(self, pending: _Pending) -> None:
        item = pending.frame.input
        is_owner_alone = item.sender == Sender()
        question = Event("notice", item.id, Sender(), question_about(pending.approval))
        # Never in a group: the question is for the owner's eyes.
        origins = [item.origin] if is_owner_alone and item.origin else self._people.accounts_of(None)
        await self._outbox.notify(question, origins, _answers_to(pending.approval))
        if not is_owner_alone:
            await self._outbox.tell(item, "This is waiting for the owner's approval.")


def question_about(approval: Approval) -> str:
    arguments = msgspec.json.encode(approval.arguments).decode()
    if len(arguments) > _SHOWN_LIMIT_CHARS:
        arguments = f"{arguments[:_SHOWN_LIMIT_CHARS]}… (cut short: /api/v1/approvals has all of it)"
    who, reason = f" for {approval.user}" if approval.user else "", f" {approval.reason}" if approval.reason else ""
    *yeses, no = _answers_to(approval)
    return f"May I run {approval.tool} {arguments}{who}?{reason}\nAnswer {', '.join(yeses)} or {no}"


def _answers_to(approval: Approval) -> list[str]:
    always = [] if PLACEHOLDER.search(approval.reason) else ["always"]
    return [f"/{command} {approval.id}" for command in ("approve", *always, "deny")]


def _standing_for(frame: Frame, asked: Asked) -> StandingApproval:
    """ "Always" is for one person, conversation, tool and reason, so that it never answers another question."""
    scope = (frame.input.sender.user, frame.input.sender.group, asked.plugin, asked.call.name, asked.reason)
    return StandingApproval(hashlib.sha256(msgspec.json.encode(scope)).hexdigest()[:12], *scope)
