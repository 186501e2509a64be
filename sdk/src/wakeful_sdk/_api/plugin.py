"""The object that a plugin's file builds."""

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from wakeful_protocol import offers
from wakeful_protocol.contexts import CONTEXT_TYPES, Stage
from wakeful_protocol.offers import channel_name
from wakeful_protocol.signature import Signature, schema_of
from wakeful_protocol.types import BackendKind, Carried
from wakeful_protocol.wire import DATA_DIR_VARIABLE, WORKSPACE_VARIABLE, WORKSPACES_VARIABLE, Hook
from wakeful_sdk._api.host import BackgroundTask, Host, call_context, loading
from wakeful_sdk._api.options import MemoryOptions, ToolOptions, split_memory_policy
from wakeful_sdk._api.requests import InputChannel, RequestMethods
from wakeful_sdk._api.settings import read_settings
from wakeful_sdk._helpers.workspace import Workspace, workspace_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Settings = TypeVar("_Settings")


class Plugin(RequestMethods):
    """Make one at the top of a plugin's file, and decorate functions, sync or async, with its methods.

    A plugin that only answers calls is started for them, and stopped when idle. `keep_alive` keeps it running.

    Tools, channels and the like may also be registered later. Then a refusal is raised: `PermissionError` for a name
    that is another plugin's, and `ValueError` for an illegal one. While loading, it shows in the plugin's `error`.
    """

    def __init__(self, name: str, *, keep_alive: bool = False) -> None:
        self.name = name
        self._host = loading.get() or Host()
        self._host.keep_alive |= keep_alive

    @property
    def data_dir(self) -> Path:
        """This plugin's own folder. It exists, and outlives restarts and reloads."""
        if folder := os.environ.get(DATA_DIR_VARIABLE):
            return Path(folder)
        raise RuntimeError(f"data_dir is known only when Wakeful runs the plugin, or {DATA_DIR_VARIABLE} is set")

    @property
    def workspace(self) -> Workspace:
        """With the `workspaces` capability, that of whoever is calling. Outside a call, it is the owner's.

        With the `workspace` capability, it is always the owner's.
        """
        if not (owners := os.environ.get(WORKSPACE_VARIABLE)):
            raise PermissionError('this needs capabilities = ["workspace"] in plugin.toml, or "workspaces"')
        if others := os.environ.get(WORKSPACES_VARIABLE):
            return workspace_of(call_context.get().sender, Path(owners), Path(others))
        return Workspace(Path(owners))

    def settings(self, definition: type[_Settings]) -> _Settings:
        """What the owner has set, as an instance of a dataclass or Struct. A change of settings reloads the plugin.

        While a field with no default is unset, loading ends here, and the plugin is listed as unconfigured.
        """
        self._host.require_loading("settings")
        self._host.add(offers.SettingsOffer(name="settings", schema=schema_of(definition)))
        return read_settings(definition, self._host.settings)

    @overload
    def tool(self, function: _Function, /, **options: Unpack[ToolOptions]) -> _Function: ...

    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[_Function], _Function]: ...

    def tool(self, function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Offer a function to the model. Its signature is the schema, and its docstring the description."""
        policy, rest = split_memory_policy(options, ToolOptions)

        def register(function: Callable[..., Any]) -> None:
            signature = Signature(function, is_typed="parameters" not in rest)
            self._host.add(signature.offer(**rest, memory=policy), signature)

        return _decorator(register, function)

    def stage(
        self,
        stage: Stage,
        *,
        priority: int = 0,
        guard: bool = False,
        if_text: Sequence[str] = (),
        if_arguments: Sequence[str] = (),
        if_untrusted: bool = False,
    ) -> Callable[[_Function], _Function]:
        """Run a function at a stage of every turn, with that stage's context. Lower priorities run first.

        A handler that fails is skipped, unless it is a `guard`: then its failure counts as a denial.

        With any `if_` option, it runs only when one holds, and needs no process until then: the context's `text` or
        `result` has one of `if_text`, or is very long; the call has one of `if_arguments`; the result is untrusted.
        """
        if not isinstance(stage, str) or stage not in CONTEXT_TYPES:
            raise ValueError(f"there is no stage {stage!r}; the stages are {', '.join(CONTEXT_TYPES)}")

        def offer(function: Callable[..., Any]) -> offers.HandlerOffer:
            name = self._host.unused_name("handler", function.__name__)
            return offers.HandlerOffer(
                name=name,
                stage=stage,
                priority=priority,
                guard=guard,
                if_text=_listed(if_text),
                if_arguments=_listed(if_arguments),
                if_untrusted=if_untrusted,
            )

        return self._offering(offer)

    def on_event(self, *types: str) -> Callable[[_Function], _Function]:
        """Call a function with each `Event` of these types, in order. Wakeful never waits for it."""
        if not types or not all(isinstance(each, str) for each in types):
            raise TypeError('name the types, as in @plugin.on_event("message")')

        def offer(function: Callable[..., Any]) -> offers.SubscriptionOffer:
            name = self._host.unused_name("subscription", function.__name__)
            return offers.SubscriptionOffer(name=name, types=list(types))

        return self._offering(offer)

    def on_audit(self, function: _Function) -> _Function:
        """Call a function with each list of new `AuditEntry`, in order, within a few seconds. None is ever missed.

        They stay in the journal until it returns, so after a failure or a crash some may come again.
        """
        self._host.add(offers.AuditorOffer(name="audit"), function)
        return function

    def on_person_removed(self, function: _Function) -> _Function:
        """Call a function with the name of each guest whom the owner removes. It erases all that is kept of them.

        The removal waits until it returns, so after a failure or a crash it is called again.
        """
        self._host.add(offers.PersonHookOffer(name="removed"), function)
        return function

    def on_person_revoked(self, function: _Function) -> _Function:
        """Call a function with the name of each guest whose sign-in is revoked. It pauses what runs for them.

        After a failure or a crash it is called again.
        """
        self._host.add(offers.PersonHookOffer(name="revoked"), function)
        return function

    def on_person_export(self, function: _Function) -> _Function:
        """Call a function with a guest's name when their data is exported. That guest gets what it returns.

        Like a tool, it returns text, JSON or `Media`. It returns None if nothing is kept of them.
        """
        self._host.add(offers.PersonHookOffer(name="export"), function)
        return function

    def input_channel(self, outside_id: str, **options: Unpack[MemoryOptions]) -> InputChannel:
        """Open a way in, named `channel_name(outside_id)`. The options are the defaults of its inputs."""
        name, (policy, _) = channel_name(outside_id), split_memory_policy(options, MemoryOptions)
        self._host.add(offers.InputChannelOffer(name=name, memory=policy))
        return InputChannel(self._host, name)

    def output_channel(
        self, outside_id: str, *, carries: Sequence[Carried] = ("text",), **options: Unpack[MemoryOptions]
    ) -> Callable[[_Function], _Function]:
        """Have a function send each `Outgoing`. It returns only once the message is really sent, and otherwise raises.

        The channel is named `channel_name(outside_id)`, and the model has it as the tool `output_send__NAME`.
        """
        name, (policy, _) = channel_name(outside_id), split_memory_policy(options, MemoryOptions)
        return self._offering(
            lambda function: offers.OutputChannelOffer(
                name=name, description=inspect.getdoc(function) or "", carries=list(carries), memory=policy
            )
        )

    def command(self, name: str, *, guests: bool = False) -> Callable[[_Function], _Function]:
        """Answer `/NAME` on every channel, at once. The function may take the rest of the line, and a `ToolContext`."""
        name = _named(name).removeprefix("/")
        return self._offering(
            lambda function: offers.CommandOffer(name=name, description=_summary(function), guests=guests)
        )

    def skill(self, name: str, description: str | None = None) -> Callable[[_Function], _Function]:
        """Offer instructions to read on demand. The function returns them, and its docstring says when they help."""
        name = _named(name)
        return self._offering(
            lambda function: offers.SkillOffer(name=name, description=description or _summary(function))
        )

    def cleaner(self, name: str) -> Callable[[_Function], _Function]:
        """Offer a function from text to text, for the option `cleaner_name`."""
        offer = offers.CleanerOffer(name=_named(name))
        return self._offering(lambda _: offer)

    def route(self, method: str, path: str, *, guests: bool = False) -> Callable[[_Function], _Function]:
        """Serve `/plugins/NAME/PATH`, and all below it, to the owner. Needs the `routes` capability.

        The function gets a `Request`, and returns text, JSON, `Media` or a `Response`. Its name is `METHOD PATH`.
        With `guests`, it serves signed-in guests too, and what it then asks of Wakeful is asked as that guest.
        """
        return self._offering(lambda _: offers.RouteOffer(name=f"{method.upper()} {path}", guests=guests))

    def backend(self, job: BackendKind, name: str) -> Callable[[_Function], _Function]:
        """Offer a class as a back end. Needs the `backends` capability.

        Each agent gets an instance of its own, whose public methods can be called.
        """
        return self._offering(lambda _: offers.BackendOffer(name=name, job=job))

    def provider(
        self,
        name: str,
        base_url: str,
        *,
        adapter: str = "openai",
        windows: dict[str, int] | None = None,
        prices: dict[str, tuple[float, float]] | None = None,
    ) -> None:
        """Add a model provider that speaks the format of `adapter`. Needs the `backends` capability.

        By model, `windows` is in tokens, and `prices` in US dollars for a million tokens in and out. The owner gives
        the key to Wakeful, and the plugin never sees it.
        """
        profile = offers.ProviderProfile(base_url=base_url, adapter=adapter, windows=windows or {}, prices=prices or {})
        self._host.add(offers.BackendOffer(name=name, job="provider", profile=profile))

    def unregister(self, kind: offers.Kind, name: str) -> None:
        """Take something back. A handler or a subscription has the name of its function."""
        self._host.remove(kind, channel_name(name) if kind.endswith("_channel") else name)

    @overload
    def task(self, function: _Function, /) -> _Function: ...

    @overload
    def task(self, /, *, every_s: float) -> Callable[[_Function], _Function]: ...

    def task(self, function: Callable[..., Any] | None = None, /, *, every_s: float | None = None) -> Any:
        """Run a function in the background: once, or again `every_s` seconds after each run.

        If it raises, it is run again for ever, with a back-off of up to a minute.
        """
        self._host.require_loading("a task")
        if every_s is not None and not every_s > 0:
            raise ValueError("every_s must be above 0")
        return _decorator(lambda function: self._host.tasks.append(BackgroundTask(function, every_s)), function)

    def on_start(self, function: _Function) -> _Function:
        """Run a function before any call or task. If it raises, the plugin has failed to load."""
        return self._hook("start", function)

    def on_stop(self, function: _Function) -> _Function:
        """Run a function before the process ends: on a reload, a removal, a shutdown, or when it is idle."""
        return self._hook("stop", function)

    def on_uninstall(self, function: _Function) -> _Function:
        """Run a function when `wakeful plugin remove` removes the plugin."""
        return self._hook("uninstall", function)

    def _hook(self, hook: Hook, function: _Function) -> _Function:
        self._host.require_loading(f"on_{hook}")
        self._host.hooks[hook].append(function)
        return function

    def _offering(self, offer: Callable[[Callable[..., Any]], offers.AnyOffer]) -> Callable[[_Function], _Function]:
        decorate: Callable[[_Function], _Function] = _decorator(lambda each: self._host.add(offer(each), each), None)
        return decorate


def _decorator(register: Callable[[Callable[..., Any]], None], function: Callable[..., Any] | None) -> Any:
    """For use with or without parentheses."""

    def decorate(function: _Function) -> _Function:
        if not callable(function):
            raise TypeError(f"{function!r} is no function; give options by keyword, as in name={function!r}")
        register(function)
        return function

    return decorate if function is None else decorate(function)


def _named(name: str) -> str:
    """A decorator used without its parentheses would otherwise register nothing, and say nothing."""
    if not isinstance(name, str):
        raise TypeError('this decorator takes a name, as in ("name")')
    return name


def _listed(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _summary(function: Callable[..., Any]) -> str:
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
