"""A session for each conversation and agent, each in a process of its own."""

import asyncio
import hashlib
import json
import time
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

from wakeful_sdk import Plugin, Sender, ToolError, encodable

from .config import Agent
from .link import AgentConnection, first_of
from .program import AgentError, AgentProcess

_Result = TypeVar("_Result")

_RESTING_LIMIT = 4
_REST_LIMIT_S = 1800
_AWAIT_TURN_S = 10  # longer than a stopped question may take to end
_FORGOTTEN = "This is a new session: the agent remembers nothing of the earlier ones."

_tasks: set[asyncio.Task[Any]] = set()


def _detached(work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
    """Outside the call, a stop of which would kill the agent before it could be told, and lose its session."""
    _tasks.add(task := asyncio.create_task(work, context=Context()))
    task.add_done_callback(_tasks.discard)
    return task


class AgentSession:
    """One conversation's session with one agent."""

    def __init__(self, plugin: Plugin, key: str, name: str, agent: Agent) -> None:
        self._plugin, self._name, self._agent = plugin, name, agent
        self._record = plugin.data_dir / f".session-{key}"  # its id; empty once it is lost
        self._link: AgentConnection | None = None
        self._turn = asyncio.Lock()
        self.used_at = time.monotonic()

    @property
    def is_resting(self) -> bool:
        return self._link is not None and self._link.program.is_running and not self._turn.locked()

    def end(self) -> None:
        if self._link:
            self._link.program.end("it was closed")

    async def ask(self, message: str, is_new: bool, stop: asyncio.Event) -> str:
        try:
            await asyncio.wait_for(self._turn.acquire(), _AWAIT_TURN_S)
        except TimeoutError:
            raise ToolError(f"the agent {self._name} is busy with an earlier question; ask after that") from None
        try:
            return "" if stop.is_set() else await self._ask(message, is_new, stop)
        except AgentError as error:
            raise ToolError(self._give_up(error)) from None
        finally:
            self.used_at = time.monotonic()
            self._turn.release()

    async def _ask(self, message: str, is_new: bool, stop: asyncio.Event) -> str:
        notes = []
        if is_new or self._link is None or not self._link.program.is_running:
            self.end()
            self._link, earlier_id = None, None if is_new else self._saved_id()
            program = await AgentProcess.start(self._plugin, self._name, self._agent)
            self._link = AgentConnection(program, self._agent, self._plugin.workspace)
            _detached(self._keep(self._link))
            try:
                await self._link.open(earlier_id, stop)
            except AgentError:
                if not stop.is_set():  # loading it may be what the agent chokes on
                    self._save_id("")
                raise
            self._save_id(self._link.session_id)
            notes = [_FORGOTTEN] * (earlier_id not in (None, self._link.session_id))
        answer = await self._link.ask(message, stop)
        text = "".join(answer.pieces).strip() or "(The agent ended its turn without a word.)"
        remarks = "\n".join(f"({note})" for note in notes + answer.notes)
        return encodable(self._agent.masked(f"{text}\n\n{remarks}".strip()))

    def _give_up(self, error: AgentError) -> str:
        text = f"the agent {self._name} failed: {error}."
        if self._link and self._link.program.last_words:
            text += f" It last wrote: {self._link.program.last_words}\n"
        if self._link and self._link.session_id:  # which may be what it chokes on
            self._save_id("")
            text += " It may have changed files. The next call starts it afresh, so give it the whole task again."
        self.end()
        return encodable(self._agent.masked(text).strip())

    async def _keep(self, link: AgentConnection) -> None:
        """Keeps the plugin from idling, which would end a session that the agent may be unable to load."""
        with self._plugin.busy(is_working=False):
            while not link.program.has_ended.is_set():
                await first_of(link.program.has_ended.wait(), limit_s=60)
                if self.is_resting and time.monotonic() - self.used_at > _REST_LIMIT_S:
                    link.program.end("it was closed")
            await link.close()

    def _saved_id(self) -> str | None:
        try:
            return self._record.read_text(errors="replace")
        except OSError:
            return None

    def _save_id(self, session_id: str) -> None:
        with suppress(OSError):  # the session works without
            self._record.write_text(session_id, errors="replace")


_sessions: dict[str, AgentSession] = {}  # by conversation and agent


async def ask(plugin: Plugin, name: str, agent: Agent, sender: Sender, message: str, is_new: bool) -> str:
    conversation = ["group", sender.group] if sender.group else ["user", sender.user]
    key = hashlib.sha256(json.dumps([name, conversation]).encode()).hexdigest()[:32]
    session = _sessions.setdefault(key, AgentSession(plugin, key, name, agent))
    stop = asyncio.Event()
    asking = _detached(session.ask(message, is_new, stop))
    asking.add_done_callback(_tidy)
    try:
        return await asyncio.shield(asking)
    finally:
        stop.set()


def _tidy(asking: asyncio.Task[str]) -> None:
    if not asking.cancelled():
        asking.exception()  # after a stop, nobody else looks at it
    resting = sorted((each for each in _sessions.values() if each.is_resting), key=lambda each: each.used_at)
    for session in resting[:-_RESTING_LIMIT]:
        session.end()
