"""`wakeful chat`. On a terminal, the prompt stays open while the agent works."""

import asyncio
import sys
import uuid
from dataclasses import dataclass
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import patch_stdout

from wakeful_cli.approvals import Question, Questions, is_question
from wakeful_cli.changes import changes_in
from wakeful_cli.client import Client
from wakeful_cli.conversation.answering import answer_in, prompt_for, with_choices
from wakeful_cli.conversation.ask import WHILE_BUSY, chat_through_pipe, text_of
from wakeful_cli.conversation.topics import CurrentTopic
from wakeful_cli.screen import one_line, printable
from wakeful_common.errors import WakefulError
from wakeful_common.tasks import Background, background

_GREETING = (
    "While it works: type to queue, /steer TEXT to add to the task, /interrupt TEXT to go first.\n"
    "Ctrl-C stops the task, /help lists the commands, /topics lists your topics, and Ctrl-D leaves."
)


@dataclass
class _Sent:
    """A message of this chat's that is still open."""

    topic: str | None
    preview: str = ""


class _Chat:
    """An interactive chat, which reads lines and prints replies as they come."""

    def __init__(self, client: Client, user: str | None, topic: CurrentTopic, tasks: Background) -> None:
        self._client, self._user, self._topic, self._tasks = client, user, topic, tasks
        self._open: dict[str, _Sent] = {}  # by id, oldest first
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
                elif text and not await self._topic.obey(text):
                    await self._send(text)
            except KeyboardInterrupt:
                if self._open_here():
                    await self._stop()
            except EOFError:
                return

    def _open_here(self) -> dict[str, _Sent]:
        return {message_id: sent for message_id, sent in self._open.items() if self._topic.is_here(sent.topic)}

    def _prompt(self) -> str:
        """Previews are part of the prompt, where they can be taken back. Only final replies are printed."""
        if self._question:
            return prompt_for(self._question)
        rows, columns = self._session.output.get_size()
        previews = [sent.preview for sent in self._open_here().values()]
        lines = printable("\n".join(filter(None, previews)))[-(rows * columns // 4) :].splitlines()[-(rows // 3) :]
        prompt = " ".join(filter(None, [one_line(self._topic.name or ""), "…" * bool(previews), "> "]))
        return "\n".join([*lines, prompt])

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
        self._open[message_id] = _Sent(self._topic.name)
        try:
            await self._client.send(message_id, text, self._user, level=0, topic=self._topic.name)
        except WakefulError as error:
            self._end(message_id, f"[{error}]")
        else:
            self._tasks.spawn(self._follow(message_id))

    async def _follow(self, message_id: str) -> None:
        try:
            state = await self._client.outcome(message_id)
            text = f"{WHILE_BUSY * state.while_busy}{text_of(state)}\n{changes_in(state)}"
            self._end(message_id, text.removesuffix("\n"))
        except WakefulError as error:
            self._end(message_id, f"[{error}]")

    def _end(self, message_id: str, text: str) -> None:
        self._topic.print_from(self._open.pop(message_id).topic, text)
        self._questions.look()
        self._session.app.invalidate()

    async def _stop(self) -> None:
        """The running task, or else the oldest message, of those that this chat has sent in its current topic."""
        try:
            statuses = {each: (await self._client.state(each)).status for each in self._open_here()}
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
            elif "group" not in event:
                self._topic.print_from(event.get("topic"), f"[{event['text']}]")
        elif sent := self._open.get(event["id"]):
            if name == "delta":
                sent.preview += event["text"]
            elif name == "tool" and self._topic.is_here(sent.topic):
                print(f"[{event['name']}]")
            if name in ("reset", "tool") or event.get("status") == "suspended":
                sent.preview = ""
            self._session.app.invalidate()


async def chat_until_done(client: Client, user: str | None, topic_name: str | None) -> None:
    for service in (await client.request("GET", "status"))["services"]:
        if service["problem"]:
            print(printable(service["problem"]), file=sys.stderr)
    user, is_terminal = await client.acting_as(user), sys.stdin.isatty()
    if is_terminal:
        print(_GREETING)
    topic = CurrentTopic(client, user, shows_missed=is_terminal)
    await topic.enter(topic_name)
    async with background() as tasks:
        tasks.spawn(topic.arrivals.watch())
        if is_terminal:
            with patch_stdout():
                await _Chat(client, user, topic, tasks).run()
        else:
            await chat_through_pipe(client, user, topic)
