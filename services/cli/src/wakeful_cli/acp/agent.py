"""The process, which speaks the protocol on its standard streams, and the protocol's methods.

A session is only a window on the one conversation that its person has with Wakeful.
"""

import asyncio
import os
import re
import signal
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES

from wakeful_cli.acp.content import Block, message_of
from wakeful_cli.acp.prompt_run import PromptRun
from wakeful_cli.acp.session import Session
from wakeful_cli.client import Client, connect
from wakeful_cli.screen import printable
from wakeful_common.errors import ForbiddenError, InvalidError, NotFoundError, WakefulError
from wakeful_common.settings import Settings
from wakeful_common.tasks import Background, background

DEFAULT_GUEST = "editor"
_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603


class WakefulAgent:
    """Answers the editor's requests, and keeps its sessions and the prompts that are running."""

    _editor: acp.Client

    def __init__(self, client: Client, tasks: Background, user: str | None, is_owner: bool) -> None:
        self._client, self._tasks, self._named_user, self._is_owner = client, tasks, user, is_owner
        self._sessions: dict[str, Session] = {}
        self._runs: set[PromptRun] = set()

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        """Never asks Wakeful: an editor can show a session's error, and try again, without starting this anew."""
        content = schema.PromptCapabilities(image=True, audio=True, embedded_context=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(prompt_capabilities=content),
            agent_info=schema.Implementation(name="wakeful", title="Wakeful", version=version("wakeful")),
        )

    async def new_session(self, **_: Any) -> schema.NewSessionResponse:
        with _failures_explained():
            session = Session(uuid.uuid4().hex, await self._user(), self._editor, self._client)
        self._sessions[session.id] = session
        self._tasks.spawn(self._offer_commands(session))
        return schema.NewSessionResponse(session_id=session.id)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _failures_explained():
            if (session := self._sessions.get(session_id)) is None:
                raise NotFoundError("There is no such session. Start a new one.")
            self._runs.add(prompt_run := PromptRun(session))
            try:
                reply = await prompt_run.run(await message_of(prompt, session))
            finally:
                self._runs.remove(prompt_run)
        return schema.PromptResponse(stop_reason="cancelled" if reply is None else "end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        for run in self._runs:
            if run.session.id == session_id:
                run.cancel()

    async def _user(self) -> str | None:
        holder = await self._client.acting_as(None)
        if holder is None:
            return None if self._is_owner else await self._client.acting_as(self._named_user or DEFAULT_GUEST)
        if self._is_owner or self._named_user not in (None, holder):
            raise ForbiddenError(f"The token is the sign-in of the guest {holder}, and cannot act as anyone else.")
        return holder

    async def _offer_commands(self, session: Session) -> None:
        """From /help, which knows the plugins' commands, and which of them this person may use."""
        with suppress(WakefulError):
            commands = _commands_in((await self._client.request("GET", session.route("me/help")))["text"])
            await session.show(schema.AvailableCommandsUpdate(available_commands=list(commands)))


def serve_editor(settings: Settings, user: str | None, is_owner: bool) -> None:
    if not all(map(_is_stream, (0, 1))):
        raise InvalidError("This is for an editor to start: its standard input and output must be pipes.")
    with suppress(asyncio.CancelledError):
        asyncio.run(_serve(settings, user, is_owner))


async def _serve(settings: Settings, user: str | None, is_owner: bool) -> None:
    serving = asyncio.current_task()
    assert serving
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that open prompts stop their tasks
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    reader, writer = await acp.stdio_streams(DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
    with redirect_stdout(sys.stderr):
        async with connect(settings) as client, background() as tasks:
            # The library answers "method not found" for the methods that the agent lacks.
            await acp.run_agent(cast(acp.Agent, WakefulAgent(client, tasks, user, is_owner)), writer, reader)


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


def _commands_in(listing: str) -> Iterator[schema.AvailableCommand]:
    for line in listing.splitlines():
        forms, _, description = line.partition(": ")
        for name, hint in re.findall(r"(?:^|, )/(\w+)(?: ([A-Z]+))?", forms):
            argument = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
            yield schema.AvailableCommand(name=name, description=description or name, input=argument)


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except WakefulError as error:
        print(f"wakeful: {printable(str(error))}", file=sys.stderr)
        is_editors = isinstance(error, InvalidError | NotFoundError)
        raise RequestError(_INVALID_PARAMS if is_editors else _INTERNAL_ERROR, str(error)) from None
