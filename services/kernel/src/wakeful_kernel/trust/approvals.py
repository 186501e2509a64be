"""Calls that wait for a person's word, and those that have been allowed for good."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from wakeful_common.errors import ForbiddenError, NotFoundError
from wakeful_common.messages import (
    Approval,
    ApprovalAnswer,
    ApprovalList,
    Empty,
    Event,
    Origin,
    Revocation,
    StandingApproval,
)
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.state.frame import Answered, Asked, Frame
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records
from wakeful_kernel.trust import coverage
from wakeful_kernel.trust.questions import for_chat, question_about
from wakeful_sdk import Sender

DENIED = "The owner denied this call."
EXPIRED = "The owner did not answer in time, so this call was denied."


class _Pending(NamedTuple):
    frame: Frame
    asked: Asked
    approval: Approval
    is_answered: asyncio.Event

    def denial(self, text: str) -> str:
        return text.replace("The owner", "The person") if self.asked.approver else text


class Approvals:
    """Holds the open questions, and the answers that stand for good."""

    def __init__(
        self,
        standing: Records[StandingApproval],
        journal: Journal,
        outbox: Outbox,
        people: Directory,
        timeout_s: float,
        clock: Callable[[], float],
    ) -> None:
        self._standing, self._journal, self._outbox, self._people = standing, journal, outbox, people
        self.timeout_s, self._clock = timeout_s, clock
        self._pending: dict[str, _Pending] = {}

    def pending(self, asker: Sender) -> list[Approval]:
        """Those that they may answer."""
        waiting = [each.approval for each in self._pending.values() if not each.is_answered.is_set()]
        return [each for each in waiting if asker.user in (None, each.approver)]

    def is_covered(self, frame: Frame, asked: Asked, is_sensitive: bool) -> bool:
        """By an earlier answer: "always", or "for this task"."""
        for_task = {answer.approval_id for answer in frame.all(Answered) if answer.is_for_task}
        if any(coverage.task_answer_covers(each, asked) for each in frame.all(Asked) if each.approval_id in for_task):
            return True
        return any(each in self._standing for each in coverage.standing_ids(frame.input.sender, asked, is_sensitive))

    async def wait(self, frame: Frame, asked: Asked) -> Answered:
        """Asks, unless the frame shows that this was done before a restart."""
        pending = self._pending[asked.approval_id] = _Pending(frame, asked, _approval(frame, asked), asyncio.Event())
        try:
            if asked not in frame.steps:
                self._audit("approval_asked", pending, arguments=asked.call.arguments, reason=asked.reason)
                written = self._journal.sync(frame, asked)  # in one write with the question
                await self._announce(pending)
                await written
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    min(asked.expires_at - self._clock(), self.timeout_s)
                ):  # the clock may be set back
                    await pending.is_answered.wait()
        finally:
            del self._pending[asked.approval_id]
        if (answer := frame.answer_to(asked)) is None:
            self._audit("approval_answered", pending, answer="expired")
            await self._journal.sync(frame, answer := Answered(asked.approval_id, pending.denial(EXPIRED)))
        return answer

    async def answer(self, answer: ApprovalAnswer) -> Empty:
        pending = self._pending.get(answer.id)
        if pending is None or pending.is_answered.is_set():
            raise NotFoundError(f"Nothing waits for approval under the id {answer.id!r}.")
        if answer.by.user not in (None, pending.asked.approver):
            raise ForbiddenError("Only the owner can answer that.")
        pending.is_answered.set()
        if answer.answer == "always" and (covers := pending.approval.always):
            standing = coverage.standing_for(pending.frame.input.sender, pending.asked, covers)
            self._standing.put(standing.id, standing)
        self._audit("approval_answered", pending, answer=answer.answer)
        denial = pending.denial(DENIED) if answer.answer == "deny" else None
        await self._journal.sync(pending.frame, Answered(answer.id, denial, answer.answer == "task"))
        return Empty()

    async def put_to(self, approval: Approval, person: Sender, origins: list[Origin], topic: str | None = None) -> None:
        text, choices = for_chat(approval)
        await self._outbox.notify(Event("notice", approval.message_id, person, text, topic=topic), origins, choices)

    async def listing(self, asker: Sender) -> ApprovalList:
        return ApprovalList(self.pending(asker), self._standing_of(asker))

    async def revoke(self, revocation: Revocation) -> Empty:
        if any(each.id == revocation.id for each in self._standing_of(revocation.by)):
            await self._standing.delete(revocation.id)
        return Empty()

    def erase(self, user: str) -> None:
        for standing in self._standing_of(Sender(user)):
            self._standing.delete(standing.id)

    def _standing_of(self, asker: Sender) -> list[StandingApproval]:
        return [each for each in self._standing.values() if asker.user in (None, each.user)]

    def _audit(self, kind: str, pending: _Pending, **details: object) -> None:
        asked = pending.asked
        names = {"approval_id": asked.approval_id, "call_id": asked.call.id, "tool": asked.call.name}
        self._journal.audit.note(kind, pending.frame.input, self._clock(), **names, **details)

    async def _announce(self, pending: _Pending) -> None:
        item, approver = pending.frame.input, Sender(pending.asked.approver)
        is_asker_alone = item.sender == approver
        # Never in a group: the question is for one person's eyes.
        origins = [item.origin] if is_asker_alone and item.origin else self._people.accounts_of(approver.user)
        await self.put_to(pending.approval, approver, origins, item.topic if is_asker_alone else None)
        if not is_asker_alone:
            await self._outbox.tell(pending.frame, f"This is waiting for {approver.user or 'the owner'}'s approval.")


def _approval(frame: Frame, asked: Asked) -> Approval:
    approval = Approval(
        id=asked.approval_id,
        message_id=frame.input.id,
        user=frame.input.sender.user,
        tool=asked.call.name,
        arguments=asked.call.arguments,
        reason=asked.reason,
        expires_at=asked.expires_at,
        title=asked.title or asked.call.name,
        effect=asked.effect,
        cause=asked.cause,
        destinations=asked.destinations,
        sources=asked.sources,
        approver=asked.approver,
        task=coverage.for_task(asked),
        always=coverage.for_always(asked),
        others=asked.others,
        question="",
    )
    approval.question = question_about(approval)
    return approval
