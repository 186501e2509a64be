"""Inputs from plugins: whose they are, what rights they have, and when waiting for the reply would deadlock."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

import msgspec

from wakeful_common.errors import ForbiddenError, InvalidError, QueueFullError, TooLargeError, WakefulError
from wakeful_common.limits import HIGHEST_CLIENT_LEVEL, NAME_LIMIT_CHARS
from wakeful_common.messages import MessageQuery, MessageState, Origin, Source, StopRequest, Submission
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import Task
from wakeful_kernel.api.intake import Admission, Intake
from wakeful_kernel.conversation.media import hashed
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.scheduling.scheduler import LEVELS
from wakeful_kernel.state.frame import Injected, narrowest
from wakeful_kernel.state.journal import Journal
from wakeful_protocol import wire
from wakeful_protocol.offers import CleanerOffer, InputChannelOffer, MemoryPolicy, OutputChannelOffer
from wakeful_protocol.references import with_references
from wakeful_protocol.rules import deadlock, without_reserved_keys
from wakeful_sdk import Mandate, MessageStatus, Sender

OPEN_LIMIT = 100  # so that a plugin which loops does not bury people's messages
PAYLOAD_LIMIT_BYTES = 64 * 1024


def sender_of(request: wire.OnBehalf, during: EnclosingCall | None) -> Sender:
    if during and during.context:
        return during.context.sender
    sender = request.sender or Sender()
    for name in (sender.user, sender.group):
        if name is not None and not (0 < len(name) <= 2 * NAME_LIMIT_CHARS and name.isprintable()):
            raise InvalidError(f"{name[:70]!r} cannot be a user's or a group's name")
    return sender


@dataclass(eq=False)
class Injector:
    """Turns plugins' inputs into tasks, and answers their questions about those tasks."""

    agents: Agents
    intake: Intake
    registry: Registry
    people: Directory
    secrets: SecretFilter
    journal: Journal
    new_id: Callable[[], str]
    _in_order: WeakValueDictionary[tuple[str, str | None], asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def inject(self, instance: Instance, request: wire.Injection, during: EnclosingCall | None) -> wire.Injected:
        """Each account's inputs are accepted in the order that they were sent, even if the plugin waits for none."""
        is_command = request.account and self.intake.is_command(request.text)  # which waits for nothing
        in_order = self._in_order.setdefault((instance.release.name, request.account), asyncio.Lock())
        async with nullcontext() if is_command else in_order:
            state = await self._accept(instance, request, during)
        return wire.Injected(state.id, await self._reply_to(state, self.caller(during)) if request.wait else None)

    def on_behalf(self, request: wire.OnBehalf, during: EnclosingCall | None) -> Sender:
        sender = sender_of(request, during)
        return Sender(sender.user and self.people.spelled(sender.user), sender.group)

    def caller(self, during: EnclosingCall | None) -> Task | None:
        return self.agents.task(during.context.message_id) if during and during.context else None

    async def _accept(self, instance: Instance, request: wire.Injection, during: EnclosingCall | None) -> MessageState:
        plugin, capabilities = instance.release.name, instance.release.code.manifest.capabilities
        caller = self.caller(during)
        highest_level = LEVELS[-1] if "kernel" in capabilities else HIGHEST_CLIENT_LEVEL
        if request.wait:
            _refuse_deadlock(min(request.priority, highest_level), during, caller, self.agents)
        answer = request.answer and self.secrets.masked(sender_of(request, during), request.answer)
        injected = Injected(plugin, request.channel, self._policy(plugin, request), _extra(instance, request), answer)
        media = await hashed(request.media)
        submission = Submission(
            id=f"{request.channel or f'plugin.{plugin}'}:{request.id or self.new_id()}",
            text=with_references(instance.log.without_secrets(request.text), media),
            level=request.priority,
            sender=sender_of(request, during),
            origin=_origin_of(request),
            topic=_topic_of(request, caller),
            quoted=instance.log.without_secrets(request.quoted),
        )
        has_way_back = request.account or self.registry.find(OutputChannelOffer, request.channel or "")
        rights = caller.frame.allowed_tools if caller else None
        sources = _sources_of(plugin, request, during, caller)
        admission = Admission(rights, highest_level, injected, media, bool(has_way_back) and not request.wait, sources)
        if mandate := request.mandate:
            submission = self._under(mandate, submission, request, during)
            admission = admission._replace(
                allowed_tools=narrowest(rights, mandate.allowed_tools), is_answered=not request.wait
            )
        elif request.account:
            self._check_account(submission, during)
            if not sources:  # outside text is never a command
                return await self.intake.submit(submission, admission)
        if self._open_count(plugin, submission.sender) >= OPEN_LIMIT and not self.agents.task(submission.id):
            raise QueueFullError(f"this plugin has {OPEN_LIMIT} inputs open already for that person")
        return await self.intake.delegate(submission, admission)

    async def mandate(self, _: Instance, __: wire.Nothing, during: EnclosingCall | None) -> Mandate:
        if (task := self.caller(during)) is None:
            raise InvalidError("a mandate is given only within a tool or a handler")
        to = msgspec.structs.asdict(origin) if (origin := task.frame.input.origin) else {}
        return Mandate(
            sender=task.sender,
            allowed_tools=task.frame.allowed_tools,
            untrusted=task.frame.is_unchecked,
            topic=task.frame.input.topic,
            **to,
        )

    async def status(self, instance: Instance, query: wire.StatusQuery, _: EnclosingCall | None) -> MessageStatus:
        self._require_own(instance, query.id)
        state = await self.intake.message(MessageQuery(query.id, query.wait_s))
        return MessageStatus(status=state.status, reply=state.reply, error=state.error, delivery=state.delivery)

    async def stop(self, instance: Instance, query: wire.StatusQuery, _: EnclosingCall | None) -> bool:
        self._require_own(instance, query.id)
        return bool(await self.agents.stop(StopRequest(Sender(), query.id)))

    async def accounts(
        self, instance: Instance, query: wire.ChannelQuery, _: EnclosingCall | None
    ) -> dict[str, Sender]:
        self._own_channel(instance.release.name, query.channel)
        return self.people.accounts_on(query.channel)

    def _require_own(self, instance: Instance, message_id: str) -> None:
        plugin, source = instance.release.name, message_id.partition(":")[0]
        channel = self.registry.find(InputChannelOffer, source)
        if source != f"plugin.{plugin}" and not (channel and channel.plugin == plugin):
            raise InvalidError(f"this plugin gave no input with the id {message_id[:200]!r}")

    def _own_channel(self, plugin: str, name: str) -> InputChannelOffer:
        channel = self.registry.find(InputChannelOffer, name)
        if channel is None or channel.plugin != plugin:
            raise InvalidError(f"this plugin has no input channel {name[:70]!r}")
        return channel.offer

    def _under(
        self, mandate: Mandate, submission: Submission, request: wire.Injection, during: EnclosingCall | None
    ) -> Submission:
        if request.channel:
            raise InvalidError("an input with a mandate has that mandate's channel, and no other")
        if mandate.thread and request.topic is not None:
            raise InvalidError("an input with a mandate from a thread has that thread's topic, and no other")
        if during and during.context and during.context.sender not in (Sender(), mandate.sender):
            raise ForbiddenError("within a guest's or a group's call, a mandate can only be theirs")
        origin = _origin_of(mandate)
        if origin and origin.account and self.people.sender_at(origin) != mandate.sender:
            raise ForbiddenError("the account that asked now belongs to someone else")
        sender = sender_of(wire.OnBehalf(sender=mandate.sender), None)
        return msgspec.structs.replace(submission, sender=sender, origin=origin)

    def _check_account(self, submission: Submission, during: EnclosingCall | None) -> None:
        assert submission.origin
        guest = during.context.sender.user if during and during.context else None
        if guest is not None and self.people.sender_at(submission.origin).user != guest:
            raise ForbiddenError("within a guest's call, an input can only be from that guest")

    def _open_count(self, plugin: str, sender: Sender) -> int:
        injected = (task.frame.input.injected for task in self.agents.tasks.values() if task.sender.user == sender.user)
        return sum(each is not None and each.plugin == plugin for each in injected)

    def _policy(self, plugin: str, request: wire.Injection) -> MemoryPolicy:
        policy = request.memory
        if request.channel is not None:
            defaults = self._own_channel(plugin, request.channel).memory
            policy = msgspec.structs.replace(defaults, **msgspec.to_builtins(policy))
        if (request.account or request.group) and not (request.channel and request.account):
            raise InvalidError("an account needs a channel, and a group needs an account")
        if policy.cleaner_name and not self.registry.find(CleanerOffer, policy.cleaner_name):
            raise InvalidError(f"there is no cleaner named {policy.cleaner_name[:70]!r}")
        return policy

    async def _reply_to(self, state: MessageState, caller: Task | None) -> str:
        if task := self.agents.task(state.id):
            await task.has_ended.wait()
            state = task.state
            if caller and task.frame.sources:
                caller.frame.expose(task.frame.sources[0])
        elif not state.is_final:  # it has ended just now
            outcome = await self.journal.outcome(state.id)
            state = outcome.state if outcome else state
        if state.reply is None:
            raise WakefulError(state.error or "the task was stopped")
        return state.reply


def _sources_of(
    plugin: str, request: wire.Injection, during: EnclosingCall | None, caller: Task | None
) -> list[Source]:
    """Of the outside text that the input's own text is, or was made of."""
    is_webhook = bool(during and during.method == wire.SERVE_ROUTE and not request.account)
    if request.untrusted or (request.untrusted is None and is_webhook):
        return [Source("plugin", plugin)]
    if request.mandate and request.mandate.untrusted:
        return [Source("task")]
    return caller.frame.sources if request.untrusted is None and caller and caller.frame.is_unchecked else []


def _topic_of(request: wire.Injection, caller: Task | None) -> str | None:
    if request.topic is not None:
        return request.topic
    if request.mandate:
        return request.mandate.topic
    return caller.frame.input.topic if caller and not (request.account or request.thread) else None


def _origin_of(given: wire.Injection | Mandate) -> Origin | None:
    return Origin(given.channel, given.account or "", given.group, given.thread) if given.channel else None


def _refuse_deadlock(level: int, during: EnclosingCall | None, caller: Task | None, agents: Agents) -> None:
    is_exclusive = caller is not None and (lane := agents.lane_of(caller)).is_held and lane.running is caller
    if during and (
        reason := deadlock(level, during.method, caller.frame.input.level if caller else None, is_exclusive)
    ):
        raise WakefulError(reason)


def _extra(instance: Instance, request: wire.Injection) -> dict[str, object]:
    if (size := len(msgspec.json.encode(request.payload))) > PAYLOAD_LIMIT_BYTES:
        raise TooLargeError(f"the payload is {size:,} bytes, and the limit is {PAYLOAD_LIMIT_BYTES:,}")
    return without_reserved_keys(request.payload, partial(instance.log.note, level=logging.WARNING))
