"""The plugin under test, from its handshake to its stop."""

from typing import Any, TypeVar

from wakeful_protocol import wire
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import SettingsOffer
from wakeful_protocol.region import FIELD_COUNT, MAGIC
from wakeful_protocol.types import Sender
from wakeful_sdk._errors import ToolError
from wakeful_sdk.testing._events import EventSender
from wakeful_sdk.testing._launch import Launch
from wakeful_sdk.testing._log import LogFile
from wakeful_sdk.testing._process import ServedCall, ThreadedProcess
from wakeful_sdk.testing._registry import OfferTable
from wakeful_sdk.testing._requests import ScriptedAnswers, Scripts

_Result = TypeVar("_Result")


class PluginSession:
    """One run of the plugin, with its process, offers, events and log."""

    def __init__(self, launch: Launch, log: LogFile, scripts: Scripts, timeout_s: float) -> None:
        self.name, self.log = launch.name, log
        self.registry = OfferTable(launch.capabilities)
        self.requests = ScriptedAnswers(launch, self.registry, log, scripts, lambda event: self.events.tell(event))
        self.process = ThreadedProcess(launch, log, self.requests.answer, timeout_s)
        self.events: EventSender = EventSender(self.process, self.registry)
        self.needs: str | None = None
        self._hooks: list[str] = []

    def start(self, settings: dict[str, Any]) -> None:
        welcome = self._shake_hands(settings)
        schemas = [each.schema for each in welcome.offers if isinstance(each, SettingsOffer)]
        known = {name for schema in schemas for name in schema.get("properties", ())}
        if known and (unknown := settings.keys() - known):
            raise ValueError(f"there is no setting {min(unknown)!r}; the settings are {', '.join(sorted(known))}")
        self.needs = welcome.needs
        if self.needs is not None:
            return
        try:
            for offer in welcome.offers:
                self.registry.add(offer)
        except (ValueError, PermissionError) as refusal:
            raise self.log.failure(str(refusal)) from None
        self._hooks = welcome.hooks
        self.run_hook("start")
        self.run_hook("begin_tasks")

    def stop(self) -> None:
        """Also tells of a crash that no call has met."""
        self.events.settle()
        if not self.process.has_told_ending:
            self.process.check()
            self.run_hook("end_tasks")
            self.run_hook("stop")

    def close(self) -> None:
        self.events.close()
        self.process.close()

    def call(
        self, what: str, method: str, params: object, result: type[_Result], sender: Sender | None = None
    ) -> _Result:
        return self.process.call(what, ServedCall(method, sender), params, result)

    def run_hook(self, hook: wire.Hook) -> None:
        if hook in self._hooks:
            try:
                self.call(f"its {hook} handler", wire.RUN_HOOK, wire.HookRequest(hook), Loose)
            except ToolError as error:
                raise self.log.failure(f"its {hook} handler failed: {error}") from None

    def _shake_hands(self, settings: dict[str, Any]) -> wire.Welcome:
        greeting = wire.Greeting(
            protocol=wire.MAJOR_VERSION, name=self.name, region_fd=self.process.region_fd, settings=settings
        )
        try:
            welcome = self.call("loading", wire.INITIALIZE, greeting, wire.Welcome)
        except ToolError as error:
            raise self.log.failure(str(error)) from None
        if welcome.protocol != wire.MAJOR_VERSION:
            raise self.log.failure(f"it speaks protocol {welcome.protocol}, and not {wire.MAJOR_VERSION}")
        if (region := welcome.region) and (region.magic != MAGIC.decode() or not 0 < region.fields <= FIELD_COUNT):
            raise self.log.failure(f"it expects a shared region {region.magic!r} with {region.fields} fields")
        self.process.shares_memory = region is not None
        return welcome
