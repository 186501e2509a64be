"""What an agent says, and what it may ask of Wakeful, while it works on a question."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from acp import RequestError, schema

from wakeful_sdk import SavedText, ToolError, Workspace

from .config import Agent

_ANSWER_LIMIT_CHARS = 1_000_000
_FILE_LIMIT_BYTES = 8 * 1024 * 1024
_NOTE_LIMIT, _NOTE_LIMIT_CHARS = 20, 200
_INVALID_PARAMS = -32602


@dataclass
class Answer:
    """What an agent has said and done so far for one question."""

    session_id: str
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    notes: list[str] = field(default_factory=list)
    calls: dict[str, tuple[str, str]] = field(default_factory=dict)  # each one's kind and title
    is_stopped: bool = False

    def note(self, text: str) -> None:
        if (text := " ".join(text.split())) not in self.notes and len(self.notes) < _NOTE_LIMIT:
            self.notes.append(text)


class AcpClient:
    """The protocol's client. The owner approved a question, so between questions it grants nothing."""

    def __init__(self, agent: Agent, workspace: Workspace, end: Callable[[str], None]) -> None:
        self._agent, self._workspace, self._end = agent, workspace, end
        self.answer: Answer | None = None

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if (answer := self.answer) is None or answer.session_id != session_id:
            return
        if isinstance(update, schema.AgentMessageChunk):
            answer.pieces.append(text := _text_of(update.content))
            answer.length += len(text)
            if answer.length > _ANSWER_LIMIT_CHARS:
                self._end(f"its answer ran to over {_ANSWER_LIMIT_CHARS:,} characters. Ask for less, or for a file")
        elif isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._learn(answer, update)
            if isinstance(update, schema.ToolCallStart) and answer.pieces[-1:] != ["\n\n"]:
                answer.pieces.append("\n\n")

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        wanted = None
        if (answer := self.answer) and not answer.is_stopped:
            kind, title = self._learn(answer, tool_call)
            # Never "always", which the agent would keep after the owner has changed the setting.
            is_allowed = self._agent.allows(kind)
            wanted = "allow_once"
            if not (is_allowed and any(option.kind == wanted for option in options)):
                wanted = "reject_once"
                why = "it could not be allowed just once" if is_allowed else "the owner's setting does not allow it"
                answer.note(f"Refused, since {why}: {title} ({kind}).")
        chosen = next((option.option_id for option in options if option.kind == wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.DeniedOutcome() if chosen is None else schema.AllowedOutcome(option_id=chosen)
        )

    async def read_text_file(
        self, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> schema.ReadTextFileResponse:
        with self._access() as answer:
            if not self._workspace.path(path).exists():  # agents tell a new file by this code
                raise RequestError.resource_not_found(path)
            data = await asyncio.to_thread(self._workspace.read, path, limit_bytes=_FILE_LIMIT_BYTES)
            if (saved := SavedText(data)).note:
                answer.note(f"It read {self._workspace.path(path).relative_to(self._workspace.root)}. {saved.note}")
        *whole, last = saved.text.split("\n")
        lines = [*(f"{each}\n" for each in whole), last]
        return schema.ReadTextFileResponse(content="".join(lines[max((line or 1) - 1, 0) :][:limit]))

    async def write_text_file(self, path: str, content: str, **_: Any) -> schema.WriteTextFileResponse:
        with self._access() as answer:
            await asyncio.to_thread(self._write, path, content)
            answer.note(f"It wrote {self._workspace.path(path).relative_to(self._workspace.root)}.")
        return schema.WriteTextFileResponse()

    def _write(self, path: str, content: str) -> None:
        saved = SavedText(b"")
        with suppress(ToolError, ValueError):  # a new file is UTF-8, as is one that was not text
            saved = SavedText(self._workspace.read(path, limit_bytes=_FILE_LIMIT_BYTES))
        self._workspace.write(path, saved.encode(content))

    @contextmanager
    def _access(self) -> Iterator[Answer]:
        if (answer := self.answer) is None or answer.is_stopped:
            raise RequestError(_INVALID_PARAMS, "Files are open only while a prompt is being answered.")
        try:
            yield answer
        except (ToolError, ValueError, OSError) as error:
            answer.note(f"A file was refused: {self._agent.masked(str(error))[: 2 * _NOTE_LIMIT_CHARS]}.")
            raise RequestError(_INVALID_PARAMS, str(error)) from None

    def _learn(
        self, answer: Answer, call: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> tuple[str, str]:
        """A request for permission need not repeat what the call's updates have said."""
        kind, title = answer.calls.get(call.tool_call_id, ("other", "a tool call"))
        known = call.kind or kind, self._agent.masked(call.title or title)[:_NOTE_LIMIT_CHARS]
        answer.calls[call.tool_call_id] = known
        return known


def _text_of(block: object) -> str:
    match block:
        case schema.TextContentBlock(text=text):
            return text
        case schema.ResourceContentBlock(name=name, uri=uri):
            return f"[{name}]({uri})"
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
            return f"\n{uri}:\n{text}\n"
    return "(An attachment that is not text is left out.)"
