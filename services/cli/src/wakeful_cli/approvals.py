"""The questions that wait for one person's answer, as the terminal and an editor show them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec

from wakeful_cli.client import Client
from wakeful_cli.screen import one_line, spelled_out
from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.messages import Answer, Coverage

_LOOK_EVERY_S = 2  # the feed may miss a question, and never tells of an answer


class Question(msgspec.Struct):
    id: str
    message_id: str
    approver: str | None
    tool: str
    title: str
    arguments: dict[str, Any]
    task: Coverage | None
    always: Coverage | None
    text: str = msgspec.field(name="question")

    @property
    def body(self) -> str:
        """Without the commands at its end, for where `choices` take their place."""
        return spelled_out(self.text.partition(f"\n\n/approve {self.id} ")[0])

    @property
    def choices(self) -> dict[Answer, str]:
        """The answers on offer, each in words."""
        choices: dict[Answer, str] = {"once": "Allow once"}
        if self.task:
            choices["task"] = f"Allow for this task: {_in_words(self.task)}"
        if self.always:
            choices["always"] = f"Always allow: {_in_words(self.always)}"
        return choices | {"deny": "Deny"}


class Questions:
    """Follows what a person is asked, about one message or about any. It can still be answered anywhere else."""

    def __init__(self, client: Client, user: str | None, message_id: str | None = None) -> None:
        self._client, self._user, self._message_id = client, user, message_id
        self._needs_look = asyncio.Event()

    def look(self) -> None:
        self._needs_look.set()

    async def watch(self) -> AsyncIterator[list[Question]]:
        """Gives those that wait, oldest first, again and again."""
        while True:
            self._needs_look.clear()
            with suppress(WakefulError):
                yield await self._pending()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_S):
                    await self._needs_look.wait()

    async def answer(self, question: Question, answer: Answer) -> None:
        """Through a restart, which the question outlives."""
        body = {"answer": answer, "user": self._user}
        while True:
            with suppress(WakefulError):
                with suppress(NotFoundError):  # it was answered elsewhere first
                    await self._client.request("POST", f"approvals/{question.id}", body)
                return self.look()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _pending(self) -> list[Question]:
        query = urlencode({"user": self._user} if self._user else {})
        listed = msgspec.convert((await self._client.request("GET", f"approvals?{query}"))["pending"], list[Question])
        return [each for each in listed if each.approver == self._user and self._message_id in (None, each.message_id)]


def is_question(notice: str) -> bool:
    """Such a notice is left out, since `Questions` gives the same with its choices."""
    return "/deny " in notice


def _in_words(coverage: Coverage) -> str:
    places = one_line(", ".join(coverage.places))
    covered = {
        "arguments": "only with exactly these details",
        "destinations": f"with any content, but only for {places}",
        "sites": f"any address on {places}",
        "any": "any action of this kind",
    }[coverage.kind]
    return f"{covered}, even after reading outside text" if coverage.after_outside else covered
