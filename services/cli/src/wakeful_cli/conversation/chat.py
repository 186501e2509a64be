"""`wakeful chat`. On a terminal, the prompt stays open while the agent works."""

import asyncio
import sys
import uuid
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import patch_stdout

from wakeful_cli.approvals import Question, Questions, is_question
from wakeful_cli.changes import changes_in
from wakeful_cli.client import Client
from wakeful_cli.conversation.answering import answer_in, prompt_for, with_choices
from wakeful_cli.conversation.ask import chat_through_pipe, text_of
from wakeful_cli.screen import printable
from wakeful_common.errors import WakefulError
from wakeful_common.tasks import Background, background

_GREETING = (
    "While it works: type to queue, /steer TEXT to add to the task, /interrupt TEXT to go first.\n"
    "Ctrl-C stops the task, /help lists the commands, and Ctrl-D leaves."
)


class _Chat:
    """An interactive chat, which reads lines and prints replies as they come."""

    def __init__(self, client: Client, user: str | None, tasks: Background) -> None:
        self._client, self._user, self._tasks = client, user, tasks
        self._previews: dict[str, str] = {}  # of the messages that are open, oldest first
        self._questions = Questions(client, user)
        self._question: Question | None = None  # the one that a letter answers
        self._session: PromptSession[str] = PromptSession(self._prompt, erase_when_done=True)

    async def run(self) -> None:
        is_listening = asyncio.Event()
        self._tasks.spawn(self._watch(is_listening))
        await is_listening.wait()
        self._tasks.spawn(self._show_questions())
        while True:
            try:
                text = (await self._session.prompt_async()).strip()
                if self._question and (answer := answer_in(text, self._question)):
                    print(f"> {self._question.choices[answer]}")
                    self._tasks.spawn(self._questions.answer(self._question, answer))
                    self._question = None
                elif text:
                    await self._send(text)
            except KeyboardInterrupt:
                if self._previews:
                    await self._stop()
            except EOFError:
                return

    def _prompt(self) -> str:
        """Previews are part of the prompt, where they can be taken back. Only final replies are printed."""
        if self._question:
            return prompt_for(self._question)
        rows, columns = self._session.output.get_size()
        preview = printable("\n".join(filter(None, self._previews.values())))[-(rows * columns // 4) :]
        return "".join(f"{line}\n" for line in preview.splitlines()[-(rows // 3) :]) + (
            "… > " if self._previews else "> "
        )

    async def _show_questions(self) -> None:
        """One at a time, so that it is plain which of them a letter answers."""
        shown = None
        async for pending in self._questions.watch():
            if (first := pending[0] if pending else None) == shown:
                continue
            self._question = shown = first
            if first:
                if answer_in(self._session.default_buffer.text, first):  # it was typed for something else
                    self._session.default_buffer.reset()
                print(with_choices(first))
            self._session.app.invalidate()

    async def _send(self, text: str) -> None:
        print(f"> {printable(text)}")
        message_id = uuid.uuid4().hex
        self._previews[message_id] = ""
        try:
            await self._client.send(message_id, text, self._user, level=0)
        except WakefulError as error:
            self._end(message_id, f"[{error}]")
        else:
            self._tasks.spawn(self._follow(message_id))

    async def _follow(self, message_id: str) -> None:
        try:
            state = await self._client.outcome(message_id)
            self._end(message_id, f"{text_of(state)}\n{changes_in(state)}".removesuffix("\n"))
        except WakefulError as error:
            self._end(message_id, f"[{error}]")

    def _end(self, message_id: str, text: str) -> None:
        del self._previews[message_id]
        print(printable(text))
        self._questions.look()
        self._session.app.invalidate()

    async def _stop(self) -> None:
        """This chat's running task, or else its oldest message: never a task that was started elsewhere."""
        try:
            statuses = {each: (await self._client.state(each)).status for each in list(self._previews)}
            await self._client.stop(min(statuses, key=lambda each: statuses[each] != "running"))
        except WakefulError as error:
            print(f"[{error}]")

    async def _watch(self, is_listening: asyncio.Event) -> None:
        while True:
            async for name, event in self._client.events(is_listening):
                self._show(name, event)
            await asyncio.sleep(1)

    def _show(self, name: str, event: dict[str, Any]) -> None:
        if name == "notice" and event["user"] == self._user:
            if is_question(event["text"]):
                self._questions.look()
            else:
                print(f"[{printable(event['text'])}]")
        elif event["id"] in self._previews:
            if name == "delta":
                self._previews[event["id"]] += event["text"]
            elif name == "tool":
                print(f"[{event['name']}]")
            if name in ("reset", "tool") or event.get("status") == "suspended":
                self._previews[event["id"]] = ""
            self._session.app.invalidate()


async def chat_until_done(client: Client, user: str | None) -> None:
    for service in (await client.request("GET", "status"))["services"]:
        if service["problem"]:
            print(printable(service["problem"]), file=sys.stderr)
    if not sys.stdin.isatty():
        await chat_through_pipe(client, user)
        return
    print(_GREETING)
    with patch_stdout():
        async with background() as tasks:
            await _Chat(client, await client.acting_as(user), tasks).run()
