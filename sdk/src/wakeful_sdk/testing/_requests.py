"""Answers what the plugin asks of Wakeful: from the test's scripts, and by keeping a record."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from wakeful_protocol import wire
from wakeful_protocol.charges import Charge
from wakeful_protocol.framing import Body, Loose
from wakeful_protocol.media import Media
from wakeful_protocol.memories import Recollection
from wakeful_protocol.offers import AnyOffer, CleanerOffer, InputChannelOffer
from wakeful_protocol.rules import check_capability, deadlock, without_reserved_keys
from wakeful_protocol.types import BackendKind, Event, Mandate, MessageStatus, Sender, audience_of
from wakeful_sdk._api.options import MemoryOptions
from wakeful_sdk._errors import KernelError
from wakeful_sdk.testing._launch import Launch
from wakeful_sdk.testing._log import LogFile
from wakeful_sdk.testing._process import ServedCall
from wakeful_sdk.testing._records import Injection, ModelRequest
from wakeful_sdk.testing._registry import OfferTable
from wakeful_sdk.testing._stores import FakeConversation

_TURN_LEVEL = 0  # the harness interrupts nothing


class Scripts(NamedTuple):
    completions: Iterable[str]
    replies: Iterable[str]
    backends: Mapping[BackendKind, object]
    is_cap_spent: bool


class ScriptedAnswers:
    """Answers the plugin's requests in the kernel's place, and records them for the test."""

    def __init__(
        self, launch: Launch, registry: OfferTable, log: LogFile, scripts: Scripts, tell: Callable[[Event], None]
    ) -> None:
        self._launch, self._registry, self._log, self._tell = launch, registry, log, tell
        self._completions, self._replies = iter(scripts.completions), iter(scripts.replies)
        self._backends, self._is_cap_spent = scripts.backends, scripts.is_cap_spent
        self._conversations: dict[str, FakeConversation] = {}
        self.injected: list[Injection] = []
        self.emitted: list[Event] = []
        self.prompts: list[ModelRequest] = []
        self.charges: list[Charge] = []
        self.problem: str | None = None
        self._replies_by_id: dict[str, str] = {}
        self._methods: dict[str, tuple[Any, Callable[[Any, ServedCall | None], object]]] = {
            wire.REGISTER: (AnyOffer, lambda offer, _: registry.add(offer)),
            wire.UNREGISTER: (wire.OfferKey, lambda key, _: registry.remove(key.kind, key.name)),
            wire.REPORT_HEALTH: (wire.HealthReport, lambda report, _: self.report(report.problem)),
            wire.INJECT: (wire.Injection, self._inject),
            wire.GET_STATUS: (wire.StatusQuery, self._status),
            wire.STOP: (wire.StatusQuery, lambda query, during: not self._status(query, during)),
            wire.GET_ACCOUNTS: (wire.ChannelQuery, lambda *_: {}),
            wire.GET_MANDATE: (wire.Nothing, _mandate),
            wire.GET_TIME_ZONE: (wire.Nothing, lambda *_: "UTC"),
            wire.SET_BUSY: (wire.Busy, lambda *_: None),
            wire.NOTE_CHANGES: (wire.ChangedPaths, lambda *_: None),
            wire.REVIEW_SKILLS: (wire.Nothing, lambda *_: {}),
            wire.ACCEPT_SKILL: (wire.SkillAcceptance, lambda *_: None),
            wire.EMIT: (wire.Emission, self._emit),
            wire.GET_MEDIA: (wire.MediaQuery, self._get_media),
            wire.REMEMBER: (wire.Note, self._remember),
            wire.SEARCH: (wire.MemoryQuery, self._search),
            wire.FORGET: (wire.Forgetting, self._forget),
            wire.COMPLETE: (wire.Completion, self._complete),
            wire.CHECK_SPENDING: (wire.ChargeRequest, self._check_spending),
            wire.RECORD_SPENDING: (wire.ChargeRequest, lambda request, _: self.charges.append(request.charge)),
            wire.CALL_BACKEND: (wire.BackendCall, self._call_backend),
        }

    def answer(self, name: str, body: Body, during: ServedCall | None) -> object:
        if name not in self._methods:
            raise NotImplementedError(f"there is no method {name!r}")
        check_capability(name, self._launch.capabilities)
        kind, answer = self._methods[name]
        return answer(body.read(kind), during)

    def conversation_of(self, sender: Sender) -> FakeConversation:
        """The owner has one, and so has each guest and each group."""
        audience = audience_of(sender)
        return self._conversations.setdefault(audience, FakeConversation(audience))

    def report(self, problem: str | None) -> None:
        if problem is not None and problem != self.problem:
            self._log.note(problem)
        self.problem = problem

    def _inject(self, request: wire.Injection, during: ServedCall | None) -> wire.Injected:
        reason = deadlock(request.priority, during.method, _TURN_LEVEL, during.is_exclusive) if during else None
        if request.wait and reason:
            raise KernelError(reason)
        injection = Injection(
            id=f"{request.channel or f'plugin.{self._launch.name}'}:{request.id or uuid.uuid4().hex}",
            text=request.text,
            media=request.media,
            sender=request.mandate.sender if request.mandate else _sender_of(request, during),
            priority=request.priority,
            extra=without_reserved_keys(request.payload, self._log.note),
            memory=self._memory_options(request),
            channel=request.channel,
            account=request.account,
            group=request.group,
            quoted=request.quoted,
            untrusted=request.untrusted,
            thread=request.thread,
            topic=request.mandate.topic if request.mandate and request.topic is None else request.topic,
        )
        if all(each.id != injection.id for each in self.injected):
            self.injected.append(injection)
        if request.wait and injection.id not in self._replies_by_id:
            self._replies_by_id[injection.id] = _next_of(self._replies, "replies")
        return wire.Injected(injection.id, self._replies_by_id[injection.id] if request.wait else None)

    def _status(self, query: wire.StatusQuery, _: ServedCall | None) -> MessageStatus:
        if all(each.id != query.id for each in self.injected):
            raise KernelError(f"this plugin gave no input with the id {query.id!r}")
        return MessageStatus(status="done", reply=self._replies_by_id.get(query.id), delivery="sent")

    def _memory_options(self, request: wire.Injection) -> MemoryOptions:
        if (request.account or request.group) and not (request.channel and request.account):
            raise ValueError("an account needs a channel, and a group needs an account")
        options: MemoryOptions = msgspec.to_builtins(request.memory)
        if request.channel is not None:
            options = msgspec.to_builtins(self._registry.get(InputChannelOffer, request.channel).memory) | options
        if cleaner := options.get("cleaner_name"):
            self._registry.get(CleanerOffer, cleaner)
        return options

    def _emit(self, request: wire.Emission, _: ServedCall | None) -> None:
        event = Event(type=f"{self._launch.name}.{request.type}", text=request.text, data=request.data)
        self.emitted.append(event)
        self._tell(event)

    def _get_media(self, request: wire.MediaQuery, during: ServedCall | None) -> Media:
        return self._conversation(request, during).media.get(request.reference)

    def _remember(self, request: wire.Note, during: ServedCall | None) -> str:
        note_id = request.id or uuid.uuid4().hex
        self._conversation(request, during).notes[note_id] = request.text
        return note_id

    def _search(self, request: wire.MemoryQuery, during: ServedCall | None) -> list[Recollection]:
        return self._conversation(request, during).search(request.query)[: request.limit]

    def _forget(self, request: wire.Forgetting, during: ServedCall | None) -> None:
        self._conversation(request, during).notes.pop(request.id, None)

    def _complete(self, request: wire.Completion, _: ServedCall | None) -> str:
        self.prompts.append(ModelRequest(system=request.system, messages=request.messages))
        return _next_of(self._completions, "completions")

    def _check_spending(self, request: wire.ChargeRequest, _: ServedCall | None) -> None:
        if self._is_cap_spent:
            raise PermissionError(f"{self._launch.name}:{request.charge.name} cannot be used: today's cap is spent")

    def _call_backend(self, request: wire.BackendCall, _: ServedCall | None) -> Loose:
        if request.job not in self._backends:
            raise KernelError(f"the test has no {request.job} back end; give one in Harness(backends=...)")
        method = getattr(self._backends[request.job], request.method)
        return Loose(method(**{name: loose.value for name, loose in request.arguments.items()}))

    def _conversation(self, request: wire.OnBehalf, during: ServedCall | None) -> FakeConversation:
        return self.conversation_of(_sender_of(request, during))


def _mandate(_: wire.Nothing, during: ServedCall | None) -> Mandate:
    if during is None or during.sender is None:
        raise KernelError("a mandate is given only within a tool or a handler")
    return Mandate(sender=during.sender)


def _sender_of(request: wire.OnBehalf, during: ServedCall | None) -> Sender:
    return (during.sender if during else None) or request.sender or Sender()


def _next_of(script: Iterator[str], option: str) -> str:
    if (text := next(script, None)) is None:
        raise KernelError(f"the test has no more {option}; give them in Harness({option}=...)")
    return text
