"""A task's state: its input, and the steps that it has taken. The journal stores exactly this, so field names stay."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import Address, CallOutcome, Cause, Origin, Source, Spending, Throwaway, audience_of
from wakeful_common.telemetry import TraceContext
from wakeful_kernel.state.in_groups import NO_CHANNEL
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import ChatMessage, Effect, Sender, ToolCall, ToolContext

# A result owes nothing to outside text; is outside text as its source gave it; or was made with some in the request.
Provenance = Literal["own", "first_hand", "derived"]

_SOURCE_LIMIT = 20


class Injected(Struct, frozen=True, omit_defaults=True):
    """What a plugin has given an input."""

    plugin: str
    channel: str | None = None
    memory: MemoryPolicy = MemoryPolicy()
    extra: dict[str, Any] = {}
    answer: str | None = None
    teller: str | None = None


class Parent(Struct, frozen=True, omit_defaults=True):
    """The task that has handed work over, and what the report of that work inherits from it."""

    id: str
    origin: Origin | None = None
    allowed_tools: list[str] | None = None
    reports_so_far: int = 0
    no_memory: bool = False


class Input(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    text: str
    level: int
    sender: Sender
    accepted_at: float
    fingerprint: str  # tells a resent message from another that reuses its id
    origin: Origin | None = None
    topic: str | None = None
    resident: str | None = None  # the id of the resident that it was routed to
    allowed_tools: list[str] | None = None
    steers: str | None = None  # the id of the task that it is to join
    throwaway: Throwaway | None = None
    injected: Injected | None = None
    trace: TraceContext = {}
    sources: list[Source] = []  # of the outside text that came with it
    typed: str | None = None  # the person's own words, unless those are all of `text`
    parent: Parent | None = None  # with one, a model wrote it, and no person will read its reply
    reports_so_far: int = 0  # above 0 it is a report: the last of so many in a row, with no word from a person between

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed

    @property
    def memory(self) -> MemoryPolicy:
        return self.injected.memory if self.injected else MemoryPolicy()

    @property
    def is_aside(self) -> bool:
        """It is in nobody's chat."""
        return bool(self.parent or self.throwaway)

    @property
    def has_answer(self) -> bool:
        """As a reminder has, so it needs no model."""
        return bool(self.injected and self.injected.answer is not None)

    @property
    def teller(self) -> str | None:
        """Where it is a message that one person has had passed on to another: whom it is from."""
        return self.injected.teller if self.injected else None

    @property
    def speaker(self) -> str | None:
        """Outside a group, whoever speaks is the one whose memory it is."""
        return (self.sender.user or "The owner") if self.sender.group and not self.reports_so_far else None

    @property
    def scene(self) -> str | None:
        channel = self.context.channel
        is_needed = self.sender.group and not channel  # it shows that the group has not heard this
        return None if self.memory.scene_policy == "none" and not is_needed else channel or NO_CHANNEL

    @property
    def context(self) -> ToolContext:
        """What plugins are told of it."""
        channel = self.origin.channel if self.origin else self.injected.channel if self.injected else None
        extra = self.injected.extra if self.injected else {}
        return ToolContext(message_id=self.id, sender=self.sender, channel=channel, extra=extra, topic=self.topic)


class Started(Struct, frozen=True, tag="started", omit_defaults=True):
    """A kernel has taken the task up: once in that kernel's life."""

    by_triage: bool = False


class Paused(Struct, frozen=True, tag="paused"):
    """That kernel shut down cleanly, so its end was not this task's doing."""


class Began(Struct, frozen=True, tag="began", omit_defaults=True):
    """What `on_input` made of the input."""

    text: str
    allowed_tools: list[str] | None = None


class Steered(Struct, frozen=True, tag="steered", omit_defaults=True):
    """Another input has joined this task."""

    message_id: str
    text: str
    allowed_tools: list[str] | None = None
    no_memory: bool = False
    typed: str | None = None  # as for an input


class Deferred(Struct, frozen=True, tag="deferred"):
    """Triage has given the input back. Of what was said until then, only the calls that ran still count."""


class Said(Struct, frozen=True, tag="said", omit_defaults=True):
    """A message of the model's, or a tool's result and the tool's policy."""

    message: ChatMessage
    memory: MemoryPolicy = MemoryPolicy()
    provenance: Provenance = "own"
    outcome: CallOutcome = "ran"


class Told(Struct, frozen=True, tag="told"):
    """Its sender has been given a notice."""

    text: str


class Exposed(Struct, frozen=True, tag="exposed", omit_defaults=True):
    """Outside text has entered the task's requests: as the result of `call_id`, or else by a side way, like a file."""

    source: Source
    call_id: str | None = None


class Asked(Struct, frozen=True, tag="asked"):
    """A person is asked about `call`, whose arguments are then final."""

    approval_id: str
    plugin: str
    call: ToolCall
    reason: str
    expires_at: float
    secrets: list[str] = []  # the placeholders that a yes would restore
    title: str = ""
    effect: Effect | None = None
    cause: Cause = "effect"
    destinations: list[str] = []
    sources: list[Source] = []
    approver: str | None = None
    others: list[dict[str, Any]] = []


class Answered(Struct, frozen=True, tag="answered"):
    approval_id: str
    denial: str | None
    is_for_task: bool = False


class CallStarted(Struct, frozen=True, tag="call_started"):
    """On disk before the tool runs, so that it never runs twice."""

    call_id: str


class Spent(Struct, frozen=True, tag="spent"):
    """A model has answered, or a plugin has paid for something. It is written with the next step that must be."""

    spending: Spending


class Noted(Struct, frozen=True, tag="noted", omit_defaults=True):
    """What a memory tool has found or made; or that it has forgotten something, which this task then spoke of."""

    found: frozenset[Address] = frozenset()
    made: frozenset[Address] = frozenset()
    has_forgotten: bool = False


class Forgot(Struct, frozen=True, tag="forgot"):
    """These were forgotten while the task was open."""

    scope: str
    ids: frozenset[str]


Step = (
    Started
    | Paused
    | Began
    | Steered
    | Deferred
    | Said
    | Told
    | Exposed
    | Asked
    | Answered
    | CallStarted
    | Spent
    | Noted
    | Forgot
)
_Step = TypeVar("_Step", bound=Step)


def narrowest(*allowances: list[str] | None) -> list[str] | None:
    """The tools that all of the lists allow. None allows every tool."""
    limits = [set(allowance) for allowance in allowances if allowance is not None]
    return sorted(set.intersection(*limits)) if limits else None


def _only_calls(messages: list[ChatMessage], ids: set[str]) -> list[ChatMessage]:
    """Those calls and their results. Reasoning goes, since it is bound to a request of triage's."""
    kept = []
    for message in messages:
        if calls := [call for call in message.tool_calls if call.id in ids]:
            kept.append(replace(message, tool_calls=calls, reasoning=None))
        elif message.tool_call_id in ids:
            kept.append(message)
    return kept


@dataclass(eq=False)
class Frame:
    """An open input, and the steps that its task has taken so far."""

    input: Input
    key: str  # its place in the journal, which is the order of acceptance
    steps: list[Step] = field(default_factory=list)
    steps_written: int = 0
    is_recovered: bool = False
    is_closed: bool = False
    admitted_at: float = 0  # by the event loop's clock, which is never set
    preview: list[str] = field(default_factory=list)  # what has been streamed, for a client that comes late
    recalled: dict[Address, str] = field(default_factory=dict)  # not stored, since a recovered task recalls again
    recalled_here: set[Address] = field(default_factory=set)  # those of them that were said in its own topic
    forgotten_terms: list[set[str]] = field(default_factory=list)  # not stored, or they would not be forgotten

    def all(self, kind: type[_Step]) -> Iterator[_Step]:
        return (step for step in self.steps if isinstance(step, kind))

    @property
    def audience(self) -> str:
        return audience_of(self.input.sender)

    @property
    def began(self) -> Began | None:
        return next(self.all(Began), None)

    @property
    def allowed_tools(self) -> list[str] | None:
        """Merged inputs have only the rights that each of them has."""
        merged = [step.allowed_tools for step in self.steps if isinstance(step, Began | Steered)]
        return narrowest(self.input.allowed_tools, *merged)

    @property
    def crashes(self) -> int:
        return self.steps.count(Started()) + self.steps.count(Started(by_triage=True)) - self.steps.count(Paused())

    @property
    def was_cut_off_in_triage(self) -> bool:
        hand_overs = [step for step in self.steps if isinstance(step, Started | Deferred)]
        return bool(self.calls) and hand_overs[-1:] == [Started(by_triage=True)]

    @property
    def is_parked(self) -> bool:
        return any(self.answer_to(asked) is None for asked in self.all(Asked))

    @property
    def messages(self) -> list[ChatMessage]:
        """What has been said since the input."""
        messages: list[ChatMessage] = []
        for step in self.steps:
            if isinstance(step, Said):
                messages.append(step.message)
            elif isinstance(step, Deferred):
                messages = _only_calls(messages, {each.call_id for each in self.all(CallStarted)})
            elif isinstance(step, Steered):
                if messages and messages[-1].role == "assistant":
                    messages.pop()  # a reply that was never sent; the next one has to cover both
                messages.append(ChatMessage(role="user", text=step.text))
        return messages

    @property
    def calls(self) -> list[ToolCall]:
        """Every call that the model has asked for, triage's included."""
        return [call for said in self.all(Said) for call in said.message.tool_calls]

    @property
    def unanswered_calls(self) -> list[ToolCall]:
        messages = self.messages
        answered = {message.tool_call_id for message in messages}
        return [call for message in messages for call in message.tool_calls if call.id not in answered]

    @property
    def typed(self) -> str:
        """Its sender's own words, steers included."""
        steers = [step.text if step.typed is None else step.typed for step in self.all(Steered)]
        return "\n".join([self.input.own_words, *steers])

    @property
    def sources(self) -> list[Source]:
        """Of the outside text in its requests. The task is exposed if there are any."""
        return list(dict.fromkeys([*self.input.sources, *(step.source for step in self.all(Exposed))]))

    def sources_behind(self, call_id: str) -> list[Source]:
        """Those that the model had read when it asked for that call."""
        sources = dict.fromkeys(self.input.sources)
        for step in self.steps:
            if isinstance(step, Exposed):
                sources[step.source] = None
            elif isinstance(step, Said) and any(call.id == call_id for call in step.message.tool_calls):
                break
        return list(sources)

    def expose(self, source: Source) -> None:
        """It is written with the next step that must be, so no later than anything that the text could cause."""
        last = self.steps[-1] if self.steps else None
        if not (isinstance(last, Exposed) and last.call_id is None and len(self.sources) >= _SOURCE_LIMIT):
            self.steps.append(Exposed(source))

    @property
    def is_unchecked(self) -> bool:
        """Whether what its running calls leave behind is outside text: it is, unless a person has read them."""
        if not self.sources:
            return False
        running = [call.id for call in self.unanswered_calls if CallStarted(call.id) in self.steps]
        return not running or not {asked.call.id for asked in self.all(Asked)}.issuperset(running)

    @property
    def started_tools(self) -> list[str]:
        """The tool of each call that has begun to run, in order."""
        started = {step.call_id for step in self.all(CallStarted)}
        return [call.name for call in self.calls if call.id in started]

    @property
    def spending(self) -> Spending | None:
        spent = [step.spending for step in self.all(Spent)]
        return sum(spent[1:], spent[0]) if spent else None

    def answer_to(self, asked: Asked) -> Answered | None:
        return next((step for step in self.all(Answered) if step.approval_id == asked.approval_id), None)
