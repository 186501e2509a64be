"""Accepts inputs, stamps them with identity and rights, and answers for them afterwards."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from wakeful_common.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    QueueFullError,
    TooLargeError,
    UnavailableError,
    WakefulError,
    error_from,
)
from wakeful_common.limits import HIGHEST_CLIENT_LEVEL, TEXT_LIMIT_BYTES
from wakeful_common.messages import MessageQuery, MessageState, Origin, Source, Submission, Throwaway, audience_of
from wakeful_common.tasks import Background
from wakeful_common.telemetry import current_trace
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import ResidentSpec, Task
from wakeful_kernel.api.commands import Command, Commands
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.conversation.prompt import with_quote
from wakeful_kernel.conversation.topics import Topics
from wakeful_kernel.household.groups import Groups
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter, SecretScan
from wakeful_kernel.state.frame import Injected, Input, Parent, Started, narrowest
from wakeful_kernel.state.journal import FinalState, Journal
from wakeful_kernel.transcript.recorder import Recorder
from wakeful_protocol.references import Hashed, has_attachment
from wakeful_sdk import Sender

_INTERRUPT_HEADROOM = 100
_GUESTS_PER_QUEUE = 4  # so each may fill a quarter
_FINGERPRINT_CHARS = 32
_TITLE_READ_CHARS = 1000


class Admission(NamedTuple):
    """What the kernel adds to an input that comes from within."""

    allowed_tools: list[str] | None = None
    highest_level: int = HIGHEST_CLIENT_LEVEL
    injected: Injected | None = None
    media: tuple[Hashed, ...] = ()
    is_answered: bool = True  # whether the reply goes to its origin
    sources: Sequence[Source] = ()  # of the outside text that all of it is made of
    typed: str | None = None  # a person's own words, where it has another author
    parent: Parent | None = None  # where it is work that a task hands over


@dataclass(eq=False)
class Intake:
    """The one door for inputs: it makes each id's acceptance happen once."""

    agents: Agents
    commands: Commands
    people: Directory
    groups: Groups
    topics: Topics
    secrets: SecretFilter
    media: MediaCache
    journal: Journal
    recorder: Recorder
    outbox: Outbox
    background: Background
    queue_limit: int
    clock: Callable[[], float]
    _arriving: dict[str, asyncio.Task[MessageState | WakefulError]] = field(default_factory=dict)
    _unwritten: Counter[str | None] = field(default_factory=Counter)  # by user

    async def submit(self, submission: Submission, admission: Admission | None = None) -> MessageState:
        """What a person has said. Returns once it is in the journal. A known id returns the message that has it."""
        _check(submission)
        command = None if submission.throwaway else self.commands.parse(submission.text)
        if command and command.argument and command.name in ("steer", "interrupt"):
            level = max(submission.level, 1 if command.name == "interrupt" else 0)
            submission = replace(submission, text=command.argument, level=level, steer=command.name == "steer")
            command = None
        state = await self._once(submission, command, admission or Admission())
        if submission.throwaway:
            task, media = self.agents.task(state.id), self.media.of_requests
            has_ended = task.has_ended if task else None
            self.background.spawn(media.hold_until(audience_of(submission.sender), state.id, has_ended))
        return state

    async def delegate(self, submission: Submission, admission: Admission) -> MessageState:
        """What a model or a plugin has written. That is never a command, or it could approve itself."""
        _check(submission)
        return await self._once(submission, None, admission)

    async def await_arrivals(self) -> None:
        """Until those that are being accepted now are in the journal, or refused."""
        for message_id in list(self._arriving):
            await self._settled(message_id)

    def is_command(self, text: str) -> bool:
        return self.commands.parse(text) is not None

    async def message(self, query: MessageQuery) -> MessageState:
        await self._settled(query.id)
        task, known = self.agents.task(query.id), await self._known(query.id)
        if known is None or query.asker.user not in (None, known.sender.user):
            raise NotFoundError(f"There is no message with the id {query.id!r}. Ids are kept for 30 days.")
        if task is None:
            return known.state
        with suppress(TimeoutError):
            async with asyncio.timeout(query.wait_s):
                await task.has_ended.wait()
        return task.state

    def _stamped(self, submission: Submission, admission: Admission) -> Input:
        origin = submission.origin
        sender = self.people.sender_at(origin) if origin and origin.account else submission.sender
        sender = self.people.admit(sender)
        if sender.group:
            self.groups.note_message_in(sender.group)
        topic = self._topic_of(submission, sender)
        resident = self.agents.named(submission.resident) if submission.resident else self.agents.resident_for(origin)
        host = self._task_to_steer(submission, sender, topic, resident) if submission.steer else None
        resident = host.resident if host else resident
        residents_tools = resident.allowed_tools if resident else None
        text = with_quote(submission.text, submission.quoted) if submission.quoted else submission.text
        typed = "" if admission.sources else submission.text if submission.quoted else None
        return Input(
            id=submission.id,
            text=text,
            level=0 if host else min(submission.level, admission.highest_level),
            sender=sender,
            accepted_at=self.clock(),
            fingerprint=_plain_fingerprint(submission),
            origin=origin if admission.is_answered else None,
            topic=topic,
            resident=resident.id if resident else None,
            allowed_tools=narrowest(admission.allowed_tools, residents_tools, self.people.tools_for(sender)),
            steers=host.id if host else None,
            throwaway=submission.throwaway,
            injected=admission.injected,
            trace=current_trace(),
            sources=[*admission.sources, *_sources_in(submission)],
            typed=typed if admission.typed is None else admission.typed,
            parent=admission.parent,
        )

    def _topic_of(self, submission: Submission, sender: Sender) -> str | None:
        if submission.topic is not None and (thread := _thread_of(submission.origin)):
            title = self.secrets.masked(sender, submission.topic[:_TITLE_READ_CHARS])
            return self.topics.of_thread(audience_of(sender), thread, title)
        return self.topics.spelled(audience_of(sender), submission.topic)

    async def _without_secrets(self, item: Input, submission: Submission, scan: SecretScan) -> Input:
        throwaway, injected = item.throwaway, item.injected
        brought = [throwaway.instructions, *(each.text for each in throwaway.history)] if throwaway else []
        text, typed, *brought = await scan.texts([item.text, item.typed or "", *brought])
        if injected and injected.extra:
            injected = replace(injected, extra=scan.data(injected.extra))
        if not scan.has_caught:
            return item
        if throwaway:
            history = [replace(each, text=said) for each, said in zip(throwaway.history, brought[1:], strict=True)]
            throwaway = Throwaway(brought[0], history)
        fingerprint = self._keyed_fingerprint(submission)
        item = replace(item, text=text, typed=item.typed and typed)
        return replace(item, throwaway=throwaway, injected=injected, fingerprint=fingerprint)

    def _keyed_fingerprint(self, submission: Submission) -> str:
        return self.secrets.digest(_identity(submission))[:_FINGERPRINT_CHARS]

    def _is_resent(self, submission: Submission, known: FinalState) -> bool:
        """Either may be on record, since what counts as a secret can change between two sendings."""
        is_plain = known.fingerprint == _plain_fingerprint(submission)
        return is_plain or known.fingerprint == self._keyed_fingerprint(submission)

    def _task_to_steer(
        self, submission: Submission, sender: Sender, topic: str | None, resident: ResidentSpec | None
    ) -> Task | None:
        started = self.agents.started(sender, topic, submission.origin)
        started = [task for task in started if task.resident == resident] if submission.resident else started
        own = [
            task for task in started if task.sender == sender and not (task.is_in_triage or task.frame.input.throwaway)
        ]
        if own and own[0].frame.is_parked:
            raise ConflictError("Your task is waiting for approval, so it cannot be steered. Stop it, or wait.")
        return own[0] if own else None

    async def _settled(self, message_id: str) -> None:
        while arrival := self._arriving.get(message_id):
            await asyncio.wait([arrival])

    async def _once(self, submission: Submission, command: Command | None, admission: Admission) -> MessageState:
        async def arrive() -> MessageState | WakefulError:
            try:
                if (known := await self._known(submission.id)) is None:
                    item = self._stamped(submission, admission)
                    scan = self.secrets.scan(item.sender)
                    item = await self._without_secrets(item, submission, scan)
                    if command:
                        return await self._obey(command, item, scan)
                    return await self._accept(item, admission.media, scan, _thread_of(submission.origin))
                if not self._is_resent(submission, known):
                    return ConflictError(f"The id {submission.id!r} belongs to a message with another text or sender.")
                return known.state
            except UnavailableError as error:
                return UnavailableError(f"The message was not accepted. {error}")
            except WakefulError as error:
                return error
            finally:
                del self._arriving[submission.id]

        await self._settled(submission.id)
        # In a task of its own, so that a caller who hangs up leaves no id half accepted.
        arrival = self._arriving[submission.id] = self.background.spawn(arrive())
        if isinstance(result := await asyncio.shield(arrival), WakefulError):
            raise error_from(result.code, str(result))  # not `result`, which would be in a cycle with this frame
        return result

    async def _known(self, message_id: str) -> FinalState | None:
        if task := self.agents.task(message_id):
            return FinalState(task.state, task.sender, task.frame.input.fingerprint)
        return await self.journal.outcome(message_id)

    async def _obey(self, command: Command, item: Input, scan: SecretScan) -> MessageState:
        """A command gets an outcome like any message, so that a resent /stop does not stop the next task too."""
        command, secrets = Command(command.name, *await scan.texts([command.argument])), self.secrets
        scan.keep()
        try:
            reply = await self.commands.reply_to(command, item)
            state = MessageState(item.id, "done", reply=await secrets.filtered(item.sender, reply))
        except WakefulError as error:
            state = MessageState(item.id, "failed", error=secrets.masked(item.sender, str(error)))
        self.recorder.record_command(item, self.journal.new_key(), state)
        return await self.outbox.conclude(item, state, self.clock())

    async def _accept(
        self, item: Input, media: tuple[Hashed, ...], scan: SecretScan, thread: str | None
    ) -> MessageState:
        self._check_room(item)
        self.topics.check_room(audience_of(item.sender), item.topic)
        # Then its start needs no write of its own. Several people share a group's lane.
        is_alone = not (self._unwritten.total() if item.sender.group else self._unwritten[item.sender.user])
        runs_at_once = is_alone and self.agents.is_idle_for(item)
        self._unwritten[item.sender.user] += 1
        try:
            self.media.put(item.sender, media)
            written = self.journal.accept(item, self.agents.admit, *[Started()] * runs_at_once)
            scan.keep()  # in the same write
            if item.topic is not None:
                self.topics.note_use(audience_of(item.sender), item.topic, item.accepted_at, thread)
            await written
        finally:
            self._unwritten -= Counter([item.sender.user])
        task = self.agents.task(item.id)
        assert task
        return task.state

    def _check_room(self, item: Input) -> None:
        """Each person has a share, so that a flood is refused for its sender alone."""
        counts, limit, user = self.agents.open_by_user + self._unwritten, self.queue_limit, item.sender.user
        share = limit if user is None else max(limit // _GUESTS_PER_QUEUE, 1)
        # The owner's own queued messages must not lock out their urgent one.
        if counts[user] >= share + _INTERRUPT_HEADROOM * (user is None and item.level > 0):
            whose = "The queue" if user is None else "Your share of the queue"
            raise QueueFullError(f"{whose} is full at {share:,} messages (WAKEFUL_QUEUE_LIMIT). Try again later.")
        if user is not None and counts[user] and counts.total() - counts[None] >= limit:
            raise QueueFullError("The guests' queue is full (WAKEFUL_QUEUE_LIMIT). Wait for your last reply first.")
        if item.origin and len(self.outbox) >= share and self.outbox.backlog_to(item.origin) >= share:
            raise QueueFullError(f"This channel has {share:,} replies that it has not delivered. Settle them first.")


def _sources_in(submission: Submission) -> list[Source]:
    history = submission.throwaway.history if submission.throwaway else []
    is_attached = any(map(has_attachment, [submission.text, *(each.text for each in history)]))
    return [Source("quote")] * bool(submission.quoted) + [Source("attachment")] * is_attached


def _thread_of(origin: Origin | None) -> str | None:
    return f"{origin.channel} {origin.group or origin.account} {origin.thread}" if origin and origin.thread else None


def _identity(submission: Submission) -> bytes:
    is_named = submission.topic is not None and not _thread_of(submission.origin)  # a thread's title can change
    text, topic = submission.quoted + submission.text, [submission.topic] * is_named
    return msgspec.json.encode([submission.origin or submission.sender, text, submission.throwaway, *topic])


def _plain_fingerprint(submission: Submission) -> str:
    return hashlib.sha256(_identity(submission)).hexdigest()[:_FINGERPRINT_CHARS]


def _check(submission: Submission) -> None:
    if not (submission.text.strip() or submission.quoted.strip()):
        raise InvalidError("The message's text is empty.")
    if (size := len((submission.quoted + submission.text).encode())) > TEXT_LIMIT_BYTES:
        raise TooLargeError(f"The message's text is {size:,} bytes, and the limit is {TEXT_LIMIT_BYTES:,}.")
    if submission.level < 0:
        raise InvalidError(
            f"There is no level {submission.level}: 0 queues, and 1 to {HIGHEST_CLIENT_LEVEL} interrupt."
        )
