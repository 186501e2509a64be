"""One message at a time: `wakeful ask`, and `wakeful chat` when its input is a pipe."""

import asyncio
import signal
import sys
import uuid
from contextlib import suppress
from typing import BinaryIO

from wakeful_cli.approvals import Questions, is_question
from wakeful_cli.changes import changes_in
from wakeful_cli.client import Client, with_client
from wakeful_cli.conversation.answering import answer_meanwhile
from wakeful_cli.conversation.topics import CurrentTopic
from wakeful_cli.screen import printable, spelled_out
from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.limits import TEXT_LIMIT_BYTES
from wakeful_common.messages import MessageState
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_sdk import SavedText

WHILE_BUSY = "[Answered while busy with another task]\n"
_QUIET_WAIT_S = 2


def read_piped(stream: BinaryIO) -> str:
    limit = 2 * TEXT_LIMIT_BYTES + 2  # what UTF-16 can take; the kernel checks the text itself
    if len(data := stream.read(limit + 1)) > limit:
        raise TooLargeError(f"Standard input is over the limit of {TEXT_LIMIT_BYTES:,} bytes of text.")
    return _decoded(data)


def _decoded(data: bytes) -> str:
    try:
        saved = SavedText(data)
    except ValueError as error:
        raise InvalidError(f"Standard input cannot be read: {error}.") from None
    if saved.note:
        print(f"Standard input: {saved.note}", file=sys.stderr)
    return saved.text.replace("\r\n", "\n").strip()


def ask_once(settings: Settings, text: str, user: str | None, topic: str | None, level: int, quoted: str) -> None:
    state = with_client(settings, lambda client: _converse(client, text, user, topic, level, quoted))
    sys.stderr.write(WHILE_BUSY * state.while_busy)
    if state.reply is not None:
        print(printable(state.reply), flush=True)
    sys.stderr.write(changes_in(state))
    if state.reply is None:
        raise WakefulError(printable(state.error or "The task was stopped."))


async def chat_through_pipe(client: Client, user: str | None, topic: CurrentTopic) -> None:
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        if (text := _decoded(line)) and not await topic.obey(text):
            state = await _converse(client, text, user, topic.name, level=0)
            sys.stderr.write(WHILE_BUSY * state.while_busy)
            print(printable(text_of(state)), flush=True)
            sys.stderr.write(changes_in(state))


def text_of(state: MessageState) -> str:
    return state.reply if state.reply is not None else f"[{state.error or state.status}]"


async def _converse(
    client: Client, text: str, user: str | None, topic: str | None, level: int, quoted: str = ""
) -> MessageState:
    loop, message_id, user = asyncio.get_running_loop(), uuid.uuid4().hex, await client.acting_as(user)
    questions = Questions(client, user, message_id)
    is_interrupted, is_listening = asyncio.Event(), asyncio.Event()

    async def stop_on_interrupt() -> None:
        await is_interrupted.wait()
        await client.stop(message_id)

    async def show_notices() -> None:
        async for name, event in client.events(is_listening):
            if name == "notice" and (event["id"], event["user"]) == (message_id, user):
                if is_question(event["text"]):
                    questions.look()
                else:
                    print(printable(event["text"]), file=sys.stderr)

    async def show_what_holds_it_up() -> None:
        """A person is told of an outage once, and that may have been about an earlier message."""
        await asyncio.sleep(_QUIET_WAIT_S)
        with suppress(WakefulError):
            for earlier in await client.history(user, topic):
                if earlier["id"] != message_id and earlier["status"] == "running" and earlier.get("notice"):
                    print(spelled_out(earlier["notice"]), file=sys.stderr)

    async with background() as tasks:
        tasks.spawn(show_notices())
        await is_listening.wait()
        loop.add_signal_handler(signal.SIGINT, is_interrupted.set)
        try:
            await client.send(message_id, text, user, level, quoted, topic)
            tasks.spawn(stop_on_interrupt())
            tasks.spawn(answer_meanwhile(questions))
            tasks.spawn(show_what_holds_it_up())
            return await client.outcome(message_id)
        finally:
            loop.remove_signal_handler(signal.SIGINT)
