"""The object that a test talks to."""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from wakeful_protocol import wire
from wakeful_protocol.charges import Charge
from wakeful_protocol.contexts import ToolContext
from wakeful_protocol.framing import Loose
from wakeful_protocol.media import Media
from wakeful_protocol.memories import BACKEND_RESULTS
from wakeful_protocol.offers import (
    BackendOffer,
    CleanerOffer,
    CommandOffer,
    Offer,
    OutputChannelOffer,
    PersonHookOffer,
    RouteOffer,
    SkillOffer,
)
from wakeful_protocol.rules import COMMAND, route_for
from wakeful_protocol.types import BackendKind, Event, Outgoing, Request, Response, Sender, ToolCall
from wakeful_sdk._errors import ToolError
from wakeful_sdk._helpers.workspace import Workspace, workspace_of
from wakeful_sdk.testing._launch import prepare
from wakeful_sdk.testing._log import LogFile, PluginFailure
from wakeful_sdk.testing._records import Injection, ModelRequest, Turn
from wakeful_sdk.testing._requests import Scripts
from wakeful_sdk.testing._script import ModelReply, as_sent
from wakeful_sdk.testing._session import PluginSession
from wakeful_sdk.testing._turn import TurnRunner

_Value = TypeVar("_Value")

_POLL_EVERY_S = 0.01


class Harness:
    """Starts the plugin in the file or folder `path`, and stands in for Wakeful. Use it in a `with` statement.

    `settings`: what the owner has set.
    `completions`: what `plugin.complete` gives, in order.
    `replies`: what `plugin.ask` gives, in order.
    `backends`: by job, the objects whose methods `plugin.call_backend` calls.
    `is_cap_spent`: whether `plugin.check_spending` refuses.
    `data_dir`: instead of a temporary folder, to give the plugin files or to test a restart.
    `timeout_s`: how long loading, or any one call or wait, may take before it is a `PluginFailure`.
    """

    data_dir: Path
    workspace: Path

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        settings: Mapping[str, Any] | None = None,
        completions: Iterable[str] = (),
        replies: Iterable[str] = (),
        backends: Mapping[BackendKind, object] | None = None,
        is_cap_spent: bool = False,
        data_dir: str | PathLike[str] | None = None,
        timeout_s: float = 30,
    ) -> None:
        self._timeout_s, self._taken_injections = timeout_s, 0
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wakeful-test-")))
            self.data_dir = Path(data_dir or scratch / "data").resolve()
            self.workspace = (scratch / "workspace").resolve()
            try:
                launch = prepare(Path(path).resolve(), self.data_dir, self.workspace, scratch)
            except ValueError as error:
                raise PluginFailure(str(error)) from None
            log = stack.enter_context(closing(LogFile(scratch / "log")))
            scripts = Scripts(completions, replies, backends or {}, is_cap_spent)
            self._session = stack.enter_context(closing(PluginSession(launch, log, scripts, timeout_s)))
            self._session.start(dict(settings or {}))
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:  # a failing stop handler must not hide it
            self._cleanup.close()
        else:
            self.close()

    def close(self) -> None:
        """End the plugin's tasks, run its `on_stop` handlers, and kill it and its children."""
        with self._cleanup:
            self._session.stop()

    @property
    def tools(self) -> list[str]:
        """The names of the tools that it offers now, with those of its output channels, sorted."""
        return [tool.name for tool in self._session.registry.tools()]

    @property
    def offers(self) -> list[tuple[str, str]]:
        """The kind and the name of all that it has registered now, sorted."""
        return sorted(offer.key for offer in self._session.registry.all(Offer))

    @property
    def needs(self) -> str | None:
        """What it lacks, if it is not configured. It then offers nothing."""
        return self._session.needs

    @property
    def problem(self) -> str | None:
        """What Wakeful would show as its `error`: a handler's or a task's failure, or what it has reported."""
        return self._session.requests.problem

    @property
    def log(self) -> str:
        """All that it has printed, and what Wakeful would note about it."""
        return self._session.log.read()

    @property
    def injected(self) -> list[Injection]:
        """The inputs that it has given so far. They are recorded, and start no turn."""
        return list(self._session.requests.injected)

    @property
    def emitted(self) -> list[Event]:
        """The events that it has emitted so far."""
        return list(self._session.requests.emitted)

    @property
    def prompts(self) -> list[ModelRequest]:
        """What it has passed to `plugin.complete` so far."""
        return list(self._session.requests.prompts)

    @property
    def charges(self) -> list[Charge]:
        """What it has passed to `plugin.record_spending` so far."""
        return list(self._session.requests.charges)

    def workspace_of(self, sender: Sender) -> Workspace:
        """What `plugin.workspace` is within a call of theirs, for a plugin with the `workspaces` capability."""
        return workspace_of(sender, self.workspace, self.workspace.with_name("workspaces"))

    def memory(self, sender: Sender | None = None) -> dict[str, str]:
        """The notes of `sender`, by default the owner, by id. Add to it to give the plugin something to find."""
        return self._session.requests.conversation_of(sender or Sender()).notes

    def media(self, reference: str, sender: Sender | None = None) -> Media:
        """The first media that a text, such as a tool's result, refers to."""
        return self._session.requests.conversation_of(sender or Sender()).media.get(reference)

    def ask(
        self,
        text: str,
        *,
        model: Iterable[ModelReply] = (),
        sender: Sender | None = None,
        channel: str | None = None,
        topic: str | None = None,
        extra: Mapping[str, Any] | None = None,
        media: Sequence[Media] = (),
        approve: bool = True,
    ) -> Turn:
        """Take an input through every stage, or run the plugin's slash command if it is one.

        `model` is what the model says each time that it is asked, and past that it says "OK.". `approve` is the
        owner's answer to every request for approval. A later turn sees this one as history.
        """
        if isinstance(model, str):
            raise TypeError(f"model is a list of replies, as in model=[{model!r}]")
        context = ToolContext(
            message_id=_new_id(), sender=sender or Sender(), channel=channel, extra=dict(extra or {}), topic=topic
        )
        named = COMMAND.match(text)
        if named and (command := self._session.registry.find(CommandOffer, named[1].lower())):
            turn = self._run_command(command, text[named.end() :].strip(), context)
        else:
            text = self._session.requests.conversation_of(context.sender).media.with_references(text, list(media))
            turn = TurnRunner(self._session, context, approve).run(text, model)
        self._session.events.settle()
        return turn

    def call_tool(self, name: str, /, **arguments: object) -> str:
        """Call a tool as the owner, through `before_toolcall` and `after_toolcall`, and give what the model is told.

        So a tool that raises gives text that starts with "Error: ".
        """
        context = ToolContext(message_id=_new_id(), sender=Sender())
        media = self._session.requests.conversation_of(context.sender).media
        call = as_sent(ToolCall(id=_new_id(), name=name, arguments=arguments), media)
        result = TurnRunner(self._session, context).result_of(call)
        self._session.events.settle()
        return result

    def send(self, channel: str, message: str | Outgoing) -> None:
        """Hand a message to an output channel, as the outbox does. Raises `ToolError` or `UndeliverableError`."""
        outgoing = Outgoing(key=_new_id(), text=message) if isinstance(message, str) else message
        request = wire.SendRequest(self._session.registry.get(OutputChannelOffer, channel).name, outgoing)
        self._session.call(f"a send on {channel}", wire.SEND, request, Loose)

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> Response:
        """Call the route that serves `path`, which follows `/plugins/NAME`. Raises `ToolError` if that fails."""
        routes = [each.name for each in self._session.registry.all(RouteOffer)]
        if not (route_name := route_for(method.upper(), path, routes)):
            return Response(status=404)
        lowered = {name.lower(): value for name, value in (headers or {}).items()}
        request = Request(method=method.upper(), path=path, query=dict(query or {}), headers=lowered, body=body)
        route = wire.RouteRequest(route_name, request)
        result = self._session.call(f"the route {route.name}", wire.SERVE_ROUTE, route, wire.RouteResult)
        return Response(result.body, result.status, result.content_type)

    def publish(self, event: Event) -> None:
        """Tell the plugin of an event, if it subscribes to that type, and wait until it has handled it."""
        self._session.events.tell(event)
        self._session.events.settle()

    def read_skill(self, name: str) -> str:
        """Give a skill's instructions."""
        request = wire.TextRequest(self._session.registry.get(SkillOffer, name).name)
        return self._session.call(f"the skill {name}", wire.READ_SKILL, request, str)

    def clean(self, name: str, text: str) -> str:
        """Pass a text through a cleaner."""
        request = wire.TextRequest(self._session.registry.get(CleanerOffer, name).name, text)
        return self._session.call(f"the cleaner {name}", wire.RUN_CLEANER, request, str)

    def call_backend(self, name: str, method: str, /, **arguments: object) -> Any:
        """Call a method of one of the plugin's back ends, as the main agent.

        What Wakeful itself calls gives the type that Wakeful reads, such as a `Compaction`. The rest give plain JSON.
        """
        backend = self._session.registry.get(BackendOffer, name)
        request = wire.BackendRequest(backend.name, "main", method, {k: Loose(v) for k, v in arguments.items()})
        kind = BACKEND_RESULTS.get((backend.job, method), Loose)
        result: object = self._session.call(f"the back end {name}", wire.SERVE_BACKEND, request, kind)
        return result.value if isinstance(result, Loose) else result

    def uninstall(self) -> None:
        """Run the plugin's `on_uninstall` handlers."""
        self._session.run_hook("uninstall")

    def remove_person(self, user: str) -> None:
        """Run the plugin's `on_person_removed` function. Raises `ToolError` if that fails."""
        self._run_person_hook("removed", user)

    def revoke_person(self, user: str) -> None:
        """Run the plugin's `on_person_revoked` function. Raises `ToolError` if that fails."""
        self._run_person_hook("revoked", user)

    def export_person(self, user: str) -> tuple[str, list[Media]]:
        """Give the text and the files that the plugin's `on_person_export` function adds to an export."""
        result = self._run_person_hook("export", user)
        return result.text, result.media

    def next_injection(self) -> Injection:
        """Wait for the first input from the plugin that this method has not given yet."""
        injection = self.wait_for(lambda: self.injected[self._taken_injections :], "an injection")[0]
        self._taken_injections += 1
        return injection

    def wait_for(self, condition: Callable[[], _Value | None], what: str = "the condition") -> _Value:
        """Wait until `condition()` gives something true, and give that. It is for what tasks do in the background."""
        deadline = time.monotonic() + self._timeout_s
        while not (value := condition()):
            self._session.process.check()
            if time.monotonic() > deadline:
                raise self._session.log.failure(f"waited {self._timeout_s:g} s for {what}")
            time.sleep(_POLL_EVERY_S)
        return value

    def _run_person_hook(self, name: str, user: str) -> wire.ToolResult:
        request = wire.PersonRequest(self._session.registry.get(PersonHookOffer, name).name, user)
        return self._session.call(f"on_person_{name}", wire.RUN_PERSON_HOOK, request, wire.ToolResult)

    def _run_command(self, command: CommandOffer, argument: str, context: ToolContext) -> Turn:
        if not (context.sender.is_owner or command.guests):
            return Turn(error=f"/{command.name} is not open to you.")
        request = wire.CommandRequest(command.name, argument, context)
        try:
            reply = self._session.call(f"/{command.name}", wire.RUN_COMMAND, request, str, context.sender)
        except ToolError as error:
            return Turn(error=str(error))
        return Turn(reply=reply or "Done.")


def _new_id() -> str:
    return uuid.uuid4().hex
