"""Another agent, for the length of one tool call."""

import asyncio
import contextvars
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, TypeVar

import httpx
from a2a import types
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.client.errors import A2AClientError
from a2a.types import Message, Part, Task, TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError

from wakeful_sdk import AddressGuard, Media, Plugin, ToolError

from .config import Settings, is_web_url
from .results import describe_card, result_of
from .transport import GuardedTransport

_Result = TypeVar("_Result")

_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_REQUEST_TIMEOUT_S = 30
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 2
_FAILED_POLL_LIMIT = 5
_FILES_LIMIT_MIB = 10

_running: set[asyncio.Task[Any]] = set()


async def reach(plugin: Plugin, settings: Settings, agent: str) -> "Peer":
    by_url = (name for name, url in settings.agents.items() if url.rstrip("/") == agent.rstrip("/"))
    name = agent if agent in settings.agents else next(by_url, "")
    home = settings.agents.get(name, "")
    if not (home or is_web_url(agent)):
        known = ", ".join(settings.agents) or "none"
        raise ToolError(f"that is neither a plain http or https URL nor a known agent. The known agents are: {known}")
    async with _explained():
        token = settings.agent_tokens.get(name, "") if home else ""
        transport = GuardedTransport(AddressGuard(settings.allowed_hosts), home, token)
        # It holds no connection, so it needs no closing. It has no proxy, which could look a name up again.
        http = httpx.AsyncClient(transport=transport, follow_redirects=True, max_redirects=5, trust_env=False)
        url = httpx.URL(home or agent)
        if not url.path.endswith((".json", "/agent-card")):
            url = url.copy_with(path=url.path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH)
        if (response := await http.get(url)).status_code == 404:
            raise ToolError(f"there is no agent card at {url}. Give the agent's base URL, or that of its card")
        card = parse_agent_card(response.raise_for_status().json())
    if not card.supported_interfaces:
        raise ToolError(f"{url} is not an agent card")
    return Peer(plugin, http, card)


class Peer:
    """A client of one remote agent."""

    def __init__(self, plugin: Plugin, http: httpx.AsyncClient, card: types.AgentCard) -> None:
        self._plugin, self._http, self._card = plugin, http, card

    def describe(self) -> str:
        return describe_card(self._card)

    async def ask(
        self, text: str, files: Sequence[Media], context_id: str, task_id: str, wait_s: float
    ) -> str | list[str | Media]:
        if sum(len(each.data) for each in files) > _FILES_LIMIT_MIB * 1024 * 1024:
            raise ToolError(f"the files are over {_FILES_LIMIT_MIB} MiB together")
        message = Message(
            message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, context_id=context_id, task_id=task_id
        )
        message.parts.extend([Part(text=text)] if text else [])
        message.parts.extend(Part(raw=each.data, media_type=each.mime, filename=each.name or "") for each in files)
        deadline = time.monotonic() + wait_s
        # A stop must not cut the sending short: only its answer tells which task to cancel.
        sending = _detached(self._send(message, wait_s))
        try:
            answer = await asyncio.shield(sending)
        except asyncio.CancelledError:
            _detached(self._abandon(sending))
            raise
        return result_of(await self._wait(answer, deadline) if isinstance(answer, Task) else answer)

    async def follow(self, task_id: str, wait_s: float) -> str | list[str | Media]:
        deadline = time.monotonic() + wait_s
        return result_of(await self._wait(await self._get(task_id), deadline))

    async def cancel(self, task_id: str) -> str | list[str | Media]:
        async with _explained():
            return result_of(await self._client.cancel_task(types.CancelTaskRequest(id=task_id)))

    @cached_property
    def _client(self) -> Client:
        bindings = ["JSONRPC", "HTTP+JSON"]
        config = ClientConfig(
            streaming=False, polling=True, httpx_client=self._http, supported_protocol_bindings=bindings
        )
        try:
            return ClientFactory(config).create(self._card)
        except ValueError:
            raise ToolError("the agent speaks neither JSON-RPC nor HTTP+JSON, in A2A 0.3 or later") from None

    async def _send(self, message: Message, wait_s: float) -> Task | Message:
        async with _explained(wait_s + _REQUEST_TIMEOUT_S):  # an agent may answer only once it has finished
            (answer,) = [each async for each in self._client.send_message(types.SendMessageRequest(message=message))]
            return answer.task if answer.HasField("task") else answer.message

    async def _get(self, task_id: str) -> Task:
        async with _explained():
            return await self._client.get_task(types.GetTaskRequest(id=task_id, history_length=1))

    async def _wait(self, task: Task, deadline: float) -> Task:
        pause_s, failures = _FIRST_PAUSE_S, 0
        try:
            while task.status.state in _UNDER_WAY and (left_s := deadline - time.monotonic()) > 0:
                await asyncio.sleep(min(pause_s, left_s))
                pause_s = min(1.5 * pause_s, _LONGEST_PAUSE_S)
                try:
                    task, failures = await self._get(task.id), 0
                except ToolError as error:
                    if (failures := failures + 1) == _FAILED_POLL_LIMIT or time.monotonic() >= deadline:
                        raise ToolError(f"{error}. Try a2a_task later, with task_id: {task.id[:1000]}") from None
        except asyncio.CancelledError:
            _detached(self._abandon(task))
            raise
        return task

    async def _abandon(self, work: Task | asyncio.Task[Task | Message]) -> None:
        with self._plugin.busy():
            try:
                task = work if isinstance(work, Task) else await work
                if isinstance(task, Task) and task.status.state in _UNDER_WAY:
                    await self.cancel(task.id)
            except ToolError as error:
                print(f"A stopped call's task at {self._card.name[:100]} could not be cancelled: {error}")


def _detached(work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
    """Outside the call's context, since a stopped call has only 2 s to end, and its threads are stopped with it."""
    task = asyncio.create_task(work, context=contextvars.Context())
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


@asynccontextmanager
async def _explained(timeout_s: float = _REQUEST_TIMEOUT_S) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout_s):
            yield
    except ToolError:
        raise
    except TimeoutError:
        raise ToolError(f"the agent did not answer in {timeout_s:g} s") from None
    except Exception as error:  # for an answer that is not A2A, the library raises whatever its parsers do
        raise ToolError(_reason(error)[:500]) from None


def _reason(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error, A2AClientError) and error.__cause__ else error
    if isinstance(cause, httpx.HTTPStatusError):
        return f"the agent failed (HTTP {cause.response.status_code})"
    if isinstance(cause, httpx.HTTPError | httpx.InvalidURL):
        return f"the agent cannot be reached: {str(cause) or type(cause).__name__}"
    if isinstance(cause, A2AError):
        return f"the call to the agent failed: {cause}"
    return f"the agent's answer is not A2A: {cause}"
