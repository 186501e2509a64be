"""Callers' messages as Wakeful's inputs, and those inputs as A2A tasks."""

import asyncio
import hashlib
from collections import defaultdict
from contextlib import suppress

from a2a.types import Artifact, Message, Part, Role, Task, TaskState
from a2a.utils.errors import InternalError, InvalidParamsError, TaskNotFoundError, UnsupportedOperationError

from wakeful_sdk import InputChannel, KernelError, MessageStatus, Plugin, Sender

from .parts import read_parts
from .store import Entry, TaskStore, now_ms

STATES = {
    "queued": TaskState.TASK_STATE_SUBMITTED,
    "running": TaskState.TASK_STATE_WORKING,
    "suspended": TaskState.TASK_STATE_WORKING,  # it waits for the owner or an interrupt, and not for the caller
    "done": TaskState.TASK_STATE_COMPLETED,
    "stopped": TaskState.TASK_STATE_CANCELED,
    "failed": TaskState.TASK_STATE_FAILED,
}
_OPEN_LIMIT = 20  # of the 100 that a plugin may have, so that one caller cannot shut out the rest
_FILE_LIMIT = 20
_ID_LIMIT_CHARS = 200
_TEXT_LIMIT_BYTES = 1_000_000


class Inputs:
    """Submits callers' messages to Wakeful, and reports on them as tasks."""

    def __init__(self, plugin: Plugin, channel: InputChannel, store: TaskStore) -> None:
        self._plugin, self._channel, self._store = plugin, channel, store
        self._accepting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by caller

    def find(self, caller: str, task_id: str) -> Entry:
        """Another caller's task is like one that does not exist."""
        if entry := self._store.get(caller, task_id):
            return entry
        raise TaskNotFoundError

    async def accept(self, caller: str, message: Message) -> Entry:
        """The task's id follows from the message's, so the journal knows a message that comes again."""
        text, media = read_parts(message.parts)
        if message.task_id:
            self.find(caller, message.task_id)
            raise UnsupportedOperationError("A task takes one message. Send the next with the contextId alone.")
        if not (text.strip() or media):
            raise InvalidParamsError("The message is empty.")
        if len(text.encode()) > _TEXT_LIMIT_BYTES or len(media) > _FILE_LIMIT:
            raise InvalidParamsError(f"A message may hold {_TEXT_LIMIT_BYTES:,} bytes of text and {_FILE_LIMIT} files.")
        if max(len(message.message_id), len(message.context_id)) > _ID_LIMIT_CHARS:
            raise InvalidParamsError(f"An id may have {_ID_LIMIT_CHARS} characters.")
        digest = hashlib.sha256(f"{caller}:{message.message_id}".encode()).hexdigest()
        task_id, context_id = digest[:32], message.context_id or digest[32:]
        async with self._accepting[caller]:
            if not (known := self._store.get(caller, task_id)):
                await self._require_room(caller)
            try:
                input_id = await self._channel.inject(
                    text, media=media, id=task_id, sender=Sender(user=f"a2a-{caller}"), untrusted=True
                )
            except ValueError as error:
                raise InvalidParamsError(
                    "That messageId was used for another message." if known else str(error)
                ) from None
            except KernelError as error:
                raise InternalError(str(error)) from None
            return known or self._store.put(Entry(caller, task_id, context_id, input_id, "queued", now_ms()))

    async def task(self, entry: Entry, wait_s: float = 0) -> Task:
        """As it stands once it has ended, or after `wait_s`."""
        try:
            status = await self._plugin.status_of(entry.input_id, wait_s=wait_s)
        except KernelError as error:
            raise InternalError(str(error)) from None
        except ValueError:  # Wakeful keeps it no longer
            self._store.delete(entry)
            raise TaskNotFoundError from None
        if (entry := self.find(entry.caller, entry.id)).status != status.status:
            entry = self._store.put(entry._replace(status=status.status, seen_at_ms=now_ms()))
        return _task_of(entry, status)

    async def stop(self, entry: Entry) -> bool:
        return await self._plugin.stop(entry.input_id)

    async def since(self, caller: str, at_ms: int) -> list[Entry]:
        await self._refresh(caller)
        return self._store.since(caller, at_ms)

    async def _refresh(self, caller: str) -> None:
        for entry in self._store.open(caller):
            with suppress(TaskNotFoundError):
                await self.task(entry)

    async def _require_room(self, caller: str) -> None:
        if len(self._store.open(caller)) >= _OPEN_LIMIT:
            await self._refresh(caller)
        if len(self._store.open(caller)) >= _OPEN_LIMIT:
            raise InternalError(f"You have {_OPEN_LIMIT} tasks open. Wait for one to end, or cancel one.")


def _task_of(entry: Entry, status: MessageStatus) -> Task:
    task = Task(id=entry.id, context_id=entry.context_id)
    task.status.state = STATES[status.status]
    task.status.timestamp.FromMilliseconds(entry.seen_at_ms)
    if status.status == "done":
        task.artifacts.append(Artifact(artifact_id="reply", name="reply", parts=[Part(text=status.reply or "")]))
    elif status.error:
        said = Message(message_id=f"{entry.id}-error", role=Role.ROLE_AGENT, parts=[Part(text=status.error)])
        said.task_id, said.context_id = entry.id, entry.context_id
        task.status.message.CopyFrom(said)
    return task
