"""A finished turn of a conversation, and the documents that it becomes. The journal stores it, so its names stay."""

import hashlib
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import Address
from wakeful_common.terms import telling_terms
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import ChatMessage, Document

FORGOTTEN = "(This reply was forgotten.)"
CARRIED_OUT = "conversation, carried out"  # the source of a request that tools have acted on, and of its reply
_ASSISTANT = "Wakeful"
_REPEATS = 0.6  # an answer with this share of a text's terms is taken for a copy of it


class Exchange(Struct, frozen=True, omit_defaults=True):
    message_id: str
    at: float
    messages: list[ChatMessage]
    memory: MemoryPolicy = MemoryPolicy()  # the input's
    results_memory: dict[str, MemoryPolicy] = {}  # by call id, for the tools that have one
    speaker: str | None = None
    scene: str | None = None
    quoted: frozenset[Address] = frozenset()  # the memories that its reply or its results repeat
    made: frozenset[Address] = frozenset()  # and those that were made of its input
    has_reply: bool = True  # or else its last message only says how it ended
    has_acted: bool = False  # a tool that can change something has run
    is_leaving: bool = False  # it is out of the prompt, and stays until the next tier has it

    @property
    def id(self) -> str:
        """A message's id may be used again after 30 days, and may be too long."""
        return "turn-" + hashlib.sha256(f"{self.message_id} {self.at}".encode()).hexdigest()[:16]

    @property
    def reply(self) -> str:
        """Or how it ended. A blank one has no message."""
        return last.text if (last := self.messages[-1]).role == "assistant" else ""

    def policy_for(self, message: ChatMessage) -> MemoryPolicy:
        if message.role == "tool":
            return self.results_memory.get(message.tool_call_id or "", MemoryPolicy())
        return self.memory if message.role == "user" else MemoryPolicy()

    def documents(self, scope: str) -> list[Document]:
        """A copy of another scope's memory could not be forgotten with it, so an answer that holds one is left out."""
        if self.memory.no_memory:
            return []
        at, turn_id = datetime.fromtimestamp(self.at, UTC), self.id

        def part(name: str, text: str, role: Literal["user", "assistant", "tool"], source: str = "") -> Document:
            parents = [
                each.id for each in (self.made if role == "user" else self.made | self.quoted) if each.scope == scope
            ]
            return Document(
                id=f"{turn_id}/{name}",
                text=text,
                speaker={"user": self.speaker, "assistant": _ASSISTANT}.get(role),
                at=at,
                thread=f"conversation {at.astimezone():%Y-%m-%d}",
                source=source or (CARRIED_OUT if self.has_acted else "conversation"),
                scene=self.scene,
                role=role,
                message_id=self.message_id,
                parents=(*([] if role == "user" else [f"{turn_id}/input"]), *sorted(parents)),
            )

        said = "\n\n".join(message.text for message in self.messages if message.role == "user")
        said = said.removeprefix(f"{self.speaker}: ") if self.speaker else said
        documents = [] if any(each.scope != scope for each in self.made) else [part("input", said, "user")]
        if any(each.scope != scope for each in self.made | self.quoted):
            return documents
        if self.has_reply:
            documents.append(part("reply", self.reply, "assistant"))
        tools = {call.id: call.name for message in self.messages for call in message.tool_calls}
        results = [message for message in self.messages if message.role == "tool"]
        for number, result in enumerate(results, 1):
            if not (self.policy_for(result).no_memory or result.text.startswith("Error: ")):
                documents.append(
                    part(f"result-{number}", result.text, "tool", f"tool {tools[result.tool_call_id or '']}")
                )
        return [document for document in documents if document.text.strip()]

    def without(self, own_scope: str, scope: str, ids: Collection[str]) -> "Exchange | None":
        """What is left once those memories are forgotten."""
        turn_id, gone = self.id, {Address(scope, each) for each in ids}
        own = [each.removeprefix(turn_id) for each in ids if scope == own_scope and each.startswith(f"{turn_id}/")]
        if "/input" in own or gone & self.made:
            return None
        return self.without_answer() if own or gone & self.quoted else self

    def without_copies(self, texts: list[set[str]]) -> "Exchange":
        """Each text is given by its terms."""
        said = telling_terms(answer_in(self.messages)) if texts else set()
        return self.without_answer() if any(len(terms & said) / len(terms) >= _REPEATS for terms in texts) else self

    def without_answer(self) -> "Exchange":
        said = [message for message in self.messages if message.role == "user"]
        messages = [*said, ChatMessage(role="assistant", text=FORGOTTEN)]
        return replace(self, messages=messages, results_memory={}, quoted=frozenset(), has_reply=False)


def answer_in(messages: list[ChatMessage]) -> str:
    """All that the model and its tools said."""
    said = [message for message in messages if message.role != "user"]
    arguments = [str(call.arguments) for message in said for call in message.tool_calls]
    thoughts = [message.reasoning.text for message in said if message.reasoning]
    return "\n".join([*(message.text for message in said), *arguments, *thoughts])
