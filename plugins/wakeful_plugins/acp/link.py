"""One running agent, with one session."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import RequestError, schema

from wakeful_sdk import Workspace

from .config import Agent
from .host import AcpClient, Answer
from .program import AgentError, AgentProcess

_Result = TypeVar("_Result")

_CANCEL_GRACE_S = 5
_AUTH_REQUIRED = -32000
_ERROR_LIMIT_CHARS = 500
_ENDINGS = {
    "max_tokens": "It was cut short by its limit on tokens.",
    "max_turn_requests": "It was cut short by its limit on steps. Ask it to carry on.",
    "refusal": "It refused to go on.",
    "cancelled": "It broke off before it had finished.",
}


class AgentConnection:
    """The ACP connection to one running agent, which opens a session and sends it prompts."""

    def __init__(self, program: AgentProcess, agent: Agent, workspace: Workspace) -> None:
        self.program, self._agent, self._folder = program, agent, str(workspace.root)
        self.session_id = ""
        self._host = AcpClient(agent, workspace, program.end)
        # The library answers "method not found" for the methods that the host lacks.
        self._connection = acp.connect_to_agent(cast(acp.Client, self._host), program)

    async def open(self, earlier_id: str | None, stop: asyncio.Event) -> None:
        """Takes the earlier session up again, if the agent can."""
        with suppress(InterruptedError):
            opening = asyncio.create_task(self._open(earlier_id))
            self.session_id = await self._outcome(opening, stop, self._agent.start_timeout_s, "start")
            return
        raise AgentError("it was stopped")

    async def ask(self, message: str, stop: asyncio.Event) -> Answer:
        self.program.renew_allowance()
        answer = self._host.answer = Answer(self.session_id)
        asking = asyncio.create_task(self._connection.prompt(self.session_id, [schema.TextContentBlock(text=message)]))
        try:
            response = await self._outcome(asking, stop, self._agent.timeout_s, "finish")
            if ending := _ENDINGS.get(response.stop_reason):
                answer.notes.append(ending)
        except InterruptedError:
            answer.is_stopped = True
            cancelling = asyncio.create_task(self._cancel(asking))
            await self._outcome(cancelling, asyncio.Event(), _CANCEL_GRACE_S, "stop")
        finally:
            self._host.answer = None
        return answer

    async def close(self) -> None:
        await self._connection.close()

    async def _open(self, earlier_id: str | None) -> str:
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        greeting = await self._connection.initialize(
            acp.PROTOCOL_VERSION,
            schema.ClientCapabilities(fs=files),
            schema.Implementation(name="wakeful", version="0.1.0"),
        )
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise AgentError(
                f"it speaks version {greeting.protocol_version} of the protocol, not {acp.PROTOCOL_VERSION}"
            )
        if earlier_id and greeting.agent_capabilities and greeting.agent_capabilities.load_session:
            with suppress(RequestError):
                await self._connection.load_session(cwd=self._folder, session_id=earlier_id, mcp_servers=[])
                return earlier_id
        return (await self._connection.new_session(cwd=self._folder, mcp_servers=[])).session_id

    async def _cancel(self, asking: asyncio.Task[schema.PromptResponse]) -> None:
        await self._connection.cancel(self.session_id)
        with suppress(RequestError):  # some answer a cancelled prompt with an error
            await asking

    async def _outcome(self, work: asyncio.Task[_Result], stop: asyncio.Event, limit_s: float, verb: str) -> _Result:
        """Raises InterruptedError on a stop. Work that is left over ends as the connection closes."""
        work.add_done_callback(lambda done: done.cancelled() or done.exception())
        await first_of(self.program.has_ended.wait(), stop.wait(), asyncio.wait([work]), limit_s=limit_s)
        if self.program.problem:
            raise AgentError(self.program.problem)
        if not work.done():
            raise InterruptedError if stop.is_set() else AgentError(f"it did not {verb} within {limit_s:g} s")
        try:
            return work.result()
        except RequestError as error:
            if error.code == _AUTH_REQUIRED:
                raise AgentError("it is not signed in. The owner must put its API key in its setting's env") from None
            words = self._agent.masked(f"{error} {error.data or ''}").strip()
            raise AgentError(f"it answered with an error: {words[:_ERROR_LIMIT_CHARS]}") from None
        except (ValueError, ConnectionError):
            raise AgentError("its answer does not follow the Agent Client Protocol") from None


async def first_of(*waits: Coroutine[Any, Any, object], limit_s: float) -> None:
    tasks = list(map(asyncio.create_task, waits))
    try:
        await asyncio.wait(tasks, timeout=limit_s, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
