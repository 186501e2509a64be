"""A finished turn of a conversation, and the documents that it becomes. The journal stores it, so its names stay."""

import hashlib
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import Address, Source
from wakeful_common.terms import telling_terms
from wakeful_kernel.state.in_groups import has_heard_input, has_heard_reply, is_withheld
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import ChatMessage, Document, Sender

FORGOTTEN = "(This reply was forgotten.)"
CARRIED_OUT = "conversation, carried out"  # the source of a request that tools have acted on, and of its reply
OUTSIDE = "unverified outside text"  # ends the source of a document that is made of any
_ASSISTANT = "Wakeful"
UNHEARD_INPUT, _UNHEARD_REPLY = "(Work that someone in this group had asked for.)", "(Nothing was said to the group.)"
_REPEATS = 0.6  # an answer with this share of a text's terms is taken for a copy of it

_Role = Literal["user", "assistant", "tool"]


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
    is_report: bool = False  # its input is the result of work that was handed over
    is_leaving: bool = False  # it is out of the prompt, and stays until the next tier has it
    sources: list[Source] = []  # of the outside text that its task read
    stand_ins: dict[int, ChatMessage] = {}  # for the messages that hold any, by their place
    first_hand: list[str] = []  # the calls whose results are outside text as its source gave it
    sender: Sender | None = None  # in a group: the one speaker who is shown all of it
    topic: str | None = None
    is_checked_summary: bool = False  # made only of what its whole conversation has heard

    @property
    def shown(self) -> list[ChatMessage]:
        """Its messages as later tasks get them: without outside text."""
        return [self.stand_ins.get(place, message) for place, message in enumerate(self.messages)]

    @property
    def id(self) -> str:
        """A message's id may be used again after 30 days, and may be too long."""
        return "turn-" + hashlib.sha256(f"{self.message_id} {self.at}".encode()).hexdigest()[:16]

    @property
    def reply(self) -> str:
        """Or how it ended. A blank one has no message."""
        return last.text if (last := self.messages[-1]).role == "assistant" else ""

    def is_heard(self, message: ChatMessage) -> bool:
        """Whether its group has heard that message of it."""
        if message.role == "user":
            return has_heard_input(self.message_id, self.scene)
        return message.role == "assistant" and not message.tool_calls and has_heard_reply(self.scene)

    def as_heard(self, shown: list[ChatMessage]) -> list[ChatMessage]:
        """Its input and its reply, of those messages, for the others in its group."""
        said = "\n\n".join(each.text for each in shown if each.role == "user" and self.is_heard(each))
        reply = shown[-1].text if self.reply and self.is_heard(shown[-1]) else _UNHEARD_REPLY
        return [ChatMessage(role="user", text=said or UNHEARD_INPUT), ChatMessage(role="assistant", text=reply)]

    def policy_for(self, message: ChatMessage) -> MemoryPolicy:
        if message.role == "tool":
            return self.results_memory.get(message.tool_call_id or "", MemoryPolicy())
        return self.memory if message.role == "user" else MemoryPolicy()

    def documents(self, scope: str) -> list[Document]:
        """A copy of another scope's memory could not be forgotten with it, so an answer that holds one is left out."""
        if self.memory.no_memory:
            return []
        at, turn_id = datetime.fromtimestamp(self.at, UTC), self.id

        # A reply that a person has read has a stand-in only for its reasoning.
        outside = [m for m, shown in zip(self.messages, self.shown, strict=True) if m.text != shown.text]

        def part(name: str, text: str, role: _Role, is_outside: bool, source: str = "") -> Document:
            source = source or (CARRIED_OUT if self.has_acted else "conversation")
            parents = [
                each.id for each in (self.made if role == "user" else self.made | self.quoted) if each.scope == scope
            ]
            return Document(
                id=f"{turn_id}/{name}",
                text=text,
                speaker={"user": self.speaker, "assistant": _ASSISTANT}.get(role),
                at=at,
                thread=f"{_thread_of(self.topic)} {at.astimezone():%Y-%m-%d}",
                source=f"{source}, {OUTSIDE}" if is_outside else source,
                scene=self.scene,
                # No facts are distilled from a tool's text.
                role="tool" if is_outside or (self.is_report and role == "user") else role,
                message_id=self.message_id,
                parents=(*([] if role == "user" else [f"{turn_id}/input"]), *sorted(parents)),
            )

        said = "\n\n".join(message.text for message in self.messages if message.role == "user")
        said = said.removeprefix(f"{self.speaker}: ") if self.speaker else said
        opening = part("input", said, "user", any(message.role == "user" for message in outside))
        documents = [] if any(each.scope != scope for each in self.made) else [opening]
        if any(each.scope != scope for each in self.made | self.quoted):
            return _storable(scope, documents)
        if self.has_reply:
            documents.append(part("reply", self.reply, "assistant", self.messages[-1] in outside))
        tools = {call.id: call.name for message in self.messages for call in message.tool_calls}
        results = [message for message in self.messages if message.role == "tool"]
        for number, result in enumerate(results, 1):
            if not (self.policy_for(result).no_memory or result.text.startswith("Error: ")):
                source = f"tool {tools[result.tool_call_id or '']}"
                documents.append(part(f"result-{number}", result.text, "tool", result in outside, source))
        return _storable(scope, documents)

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
        places = [place for place, message in enumerate(self.messages) if message.role == "user"]
        return replace(
            self,
            messages=[*(self.messages[place] for place in places), ChatMessage(role="assistant", text=FORGOTTEN)],
            stand_ins={new: self.stand_ins[old] for new, old in enumerate(places) if old in self.stand_ins},
            results_memory={},
            quoted=frozenset(),
            has_reply=False,
        )


def was_said_in(topic: str | None, document: Document) -> bool:
    return (document.thread or "").rpartition(" ")[0] == _thread_of(topic)


def _thread_of(topic: str | None) -> str:
    return "conversation" if topic is None else f"topic {topic}"


def _storable(scope: str, documents: list[Document]) -> list[Document]:
    """Everyone in a group can recall its memory."""
    return [
        each for each in documents if each.text.strip() and not is_withheld(scope, each.id, each.message_id, each.scene)
    ]


def answer_in(messages: list[ChatMessage]) -> str:
    """All that the model and its tools said."""
    said = [message for message in messages if message.role != "user"]
    arguments = [str(call.arguments) for message in said for call in message.tool_calls]
    thoughts = [message.reasoning.text for message in said if message.reasoning]
    return "\n".join([*(message.text for message in said), *arguments, *thoughts])
