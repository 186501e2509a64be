"""What a plugin can ask of Wakeful."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any, Unpack

from wakeful_protocol import wire
from wakeful_protocol.charges import Charge
from wakeful_protocol.diagnosis import Diagnosis
from wakeful_protocol.framing import Body, Loose
from wakeful_protocol.memories import Recollection
from wakeful_protocol.types import BackendKind, ChatMessage, Mandate, MessageStatus, Sender, SkillReview
from wakeful_sdk._api.host import Host, call_context, nothing
from wakeful_sdk._api.link import Pending
from wakeful_sdk._api.options import InjectionOptions, split_memory_policy
from wakeful_sdk._api.toolchain import Toolchain


class Memory:
    """`plugin.memory`, which needs the `memory` capability.

    Within a call it is the caller's memory. Elsewhere it is that of `sender`, by default the owner.
    """

    def __init__(self, host: Host) -> None:
        self._host = host

    def remember(self, text: str, *, id: str | None = None, sender: Sender | None = None) -> Pending[str]:
        """Store a note, in place of any with that `id`. Gives its id."""
        return self._host.request(wire.REMEMBER, wire.Note(text=text, id=id, sender=_whose(sender)), _text)

    def search(self, query: str, *, limit: int = 10, sender: Sender | None = None) -> Pending[list[Recollection]]:
        """Give the best matches first."""
        request = wire.MemoryQuery(query=query, limit=limit, sender=_whose(sender))
        return self._host.request(wire.SEARCH, request, lambda body: body.read(list[Recollection]))

    def forget(self, id: str, *, sender: Sender | None = None) -> Pending[None]:
        """Delete a note."""
        return self._host.request(wire.FORGET, wire.Forgetting(id=id, sender=_whose(sender)), nothing)


class InputChannel:
    """A named way in, from `plugin.input_channel`. Replies go to the plugin's output channel of the same name.

    With an `account`, the input is from whoever the owner has paired that account with, and may be a slash command.
    An account that is not paired raises `PermissionError`. `group` is set in a group chat, and `thread` comes back with
    the reply. With a `thread`, `topic` is that thread's title: any text will do, and the thread keeps its first name.
    """

    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name = host, name

    def inject(
        self,
        text: str = "",
        *,
        account: str | None = None,
        group: str | None = None,
        thread: str | None = None,
        **options: Unpack[InjectionOptions],
    ) -> Pending[str]:
        """As `plugin.inject`, through this channel."""
        return _inject(self._host, text, options, channel=self.name, account=account, group=group, thread=thread)

    def ask(
        self,
        text: str = "",
        *,
        account: str | None = None,
        group: str | None = None,
        thread: str | None = None,
        **options: Unpack[InjectionOptions],
    ) -> Pending[str]:
        """As `plugin.ask`, through this channel. The reply comes back here, and not to the output channel."""
        return _inject(
            self._host, text, options, wait=True, channel=self.name, account=account, group=group, thread=thread
        )

    def accounts(self) -> Pending[dict[str, Sender]]:
        """Those that are paired on this channel, and whose each is."""
        query = wire.ChannelQuery(self.name)
        return self._host.request(wire.GET_ACCOUNTS, query, lambda body: body.read(dict[str, Sender]))


class RequestMethods:
    """The methods of `Plugin` that ask Wakeful for something."""

    _host: Host

    @property
    def memory(self) -> Memory:
        """Storing, finding and deleting notes."""
        return Memory(self._host)

    @property
    def toolchain(self) -> Toolchain:
        """Making, testing and installing other plugins."""
        return Toolchain(self._host)

    def inject(self, text: str = "", **options: Unpack[InjectionOptions]) -> Pending[str]:
        """Give the agent an input. Gives the message's id, once it is in the journal. It is never a slash command."""
        return _inject(self._host, text, options)

    def ask(self, text: str = "", **options: Unpack[InjectionOptions]) -> Pending[str]:
        """Give the agent an input, and give its reply. If the task fails or is stopped, that is a `KernelError`.

        So is asking where the agent is waiting for the asker: in a stage handler, in an exclusive tool, or in any tool
        unless `priority` is above the level of its task.
        """
        return _inject(self._host, text, options, wait=True)

    def mandate(self) -> Pending[Mandate]:
        """Within a tool or a handler: who is asking, and from where. `inject` takes it, then or much later."""
        return self._host.request(wire.GET_MANDATE, wire.Nothing(), lambda body: body.read(Mandate))

    def status_of(self, message_id: str, *, wait_s: float = 0) -> Pending[MessageStatus]:
        """Of an input that this plugin gave in the last 30 days. `wait_s` waits that long for it to be final."""
        query = wire.StatusQuery(message_id, wait_s)
        return self._host.request(wire.GET_STATUS, query, lambda body: body.read(MessageStatus))

    def stop(self, message_id: str) -> Pending[bool]:
        """Stop an input that this plugin gave, whether it waits or runs. Gives whether it was still open."""
        return self._host.request(wire.STOP, wire.StatusQuery(message_id), lambda body: body.read(bool))

    def time_zone(self) -> Pending[tzinfo]:
        """The household's, as it is set now."""
        return self._host.request(wire.GET_TIME_ZONE, wire.Nothing(), _zone)

    def complete(self, prompt: str | Sequence[ChatMessage], *, system: str = "") -> Pending[str]:
        """Ask the model, with no tools, history or memory. Needs the `model` capability."""
        messages = [ChatMessage(role="user", text=prompt)] if isinstance(prompt, str) else list(prompt)
        return self._host.request(wire.COMPLETE, wire.Completion(messages, system), _text)

    def check_spending(self, charge: Charge, *, sender: Sender | None = None) -> Pending[None]:
        """Ask before a paid call. Raises `PermissionError` if the day's cap is spent, or if the call needs a price."""
        return self._host.request(
            wire.CHECK_SPENDING, wire.ChargeRequest(charge=charge, sender=_whose(sender)), nothing
        )

    def record_spending(self, charge: Charge, *, sender: Sender | None = None) -> Pending[None]:
        """Count a call that was, or may have been, paid for. This works in a call that is being stopped, too."""
        request = wire.ChargeRequest(charge=charge, sender=_whose(sender))
        return self._host.request(wire.RECORD_SPENDING, request, nothing)

    def emit(self, type: str, text: str = "", data: dict[str, Any] | None = None) -> Pending[None]:
        """Tell the plugins that subscribe to `PLUGIN.TYPE`, where PLUGIN is this one's name."""
        return self._host.request(wire.EMIT, wire.Emission(type, text, data or {}), nothing)

    def call_backend(self, job: BackendKind, method: str, /, **arguments: object) -> Pending[Any]:
        """Call a method of whichever back end does `job`. Needs the `backends` capability."""
        request = wire.BackendCall(job, method, {name: Loose(value) for name, value in arguments.items()})
        return self._host.request(wire.CALL_BACKEND, request, lambda body: body.read(Loose).value)

    def diagnose(self) -> Pending[Diagnosis]:
        """What `wakeful doctor` finds now, and the end of the log. Needs the `diagnostics` capability."""
        return self._host.request(wire.DIAGNOSE, wire.Nothing(), lambda body: body.read(Diagnosis))

    def review_skills(self) -> Pending[dict[str, SkillReview]]:
        """The folders of `skills/` as they are now, by name. Needs the `workspace` capability."""
        return self._host.request(wire.REVIEW_SKILLS, wire.Nothing(), lambda body: body.read(dict[str, SkillReview]))

    def accept_skill(self, folder: str, code: str) -> Pending[None]:
        """Within a command of the owner's, who has seen the content with that code. Another code raises ValueError."""
        return self._host.request(wire.ACCEPT_SKILL, wire.SkillAcceptance(folder, code), nothing)

    @contextmanager
    def busy(self, *, is_working: bool = True) -> Iterator[None]:
        """While this block lasts, the plugin does not count as idle. It is for work that outlasts its call.

        What changes in the workspace meanwhile counts as done by that call's task, unless `is_working` is false.
        """
        message_id = call_context.get().message_id
        self._host.request(wire.SET_BUSY, wire.Busy(True, is_working, message_id), nothing)
        try:
            yield
        finally:
            self._host.request(wire.SET_BUSY, wire.Busy(False, is_working, message_id), nothing)

    def note_changes(self, paths: Sequence[str]) -> Pending[None]:
        """Within a tool or its job, give the real paths that it is changing. Needs the `workspaces` capability.

        From then on, it is taken to change only what it has noted. That tells its changes from another task's.
        """
        changed = wire.ChangedPaths(call_context.get().message_id or "", list(paths))
        return self._host.request(wire.NOTE_CHANGES, changed, nothing)

    def report_health(self, problem: str | None = None, *, about: str = "") -> Pending[None]:
        """Show a problem as the plugin's `error`. With none, clear it, note a success, and reset any back-off.

        Problems `about` different things, up to 16, stand side by side, and each is cleared by itself.
        """
        self._host.reports += 1
        self._host.successes += problem is None
        return self._host.request(wire.REPORT_HEALTH, wire.HealthReport(problem, about), nothing)


def _inject(host: Host, text: str, options: InjectionOptions, **route: Any) -> Pending[str]:
    policy, rest = split_memory_policy(options, InjectionOptions)
    rest |= {"media": list(rest.get("media", ())), "sender": _whose(rest.get("sender"))}
    injection = wire.Injection(text=text, memory=policy, **rest, **route)

    def read(body: Body) -> str:
        injected = body.read(wire.Injected)
        return (injected.reply or "") if injection.wait else injected.id

    return host.request(wire.INJECT, injection, read)


def _whose(sender: Sender | None) -> Sender | None:
    """Work that a guest's call leaves running stays the guest's after the call has ended."""
    return sender or call_context.get().sender


def _text(body: Body) -> str:
    return body.read(str)


def _zone(body: Body) -> tzinfo:
    from zoneinfo import ZoneInfo  # few plugins need it

    kind: Any = str | None
    if name := body.read(kind):
        return ZoneInfo(name)
    if not (system := Path("/etc/localtime")).is_file():
        return UTC
    with system.open("rb") as file:
        return ZoneInfo.from_file(file, key=str(system.resolve()).partition("zoneinfo/")[2] or "local time")
