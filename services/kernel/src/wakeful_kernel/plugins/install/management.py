"""What the owner can see of plugins, and do with them."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from wakeful_common import messages
from wakeful_common.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from wakeful_common.messages import Empty, LogLine, PluginState
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_kernel.plugins.install.discovery import Source
from wakeful_kernel.plugins.install.drafts import finish_purge, put_away
from wakeful_kernel.plugins.install.host import PluginHost
from wakeful_kernel.plugins.install.meanings import meaning_of
from wakeful_kernel.plugins.install.supervisor import Supervisor, SupervisorContext
from wakeful_protocol.manifest import Manifest
from wakeful_protocol.offers import RouteOffer
from wakeful_protocol.rules import route_for
from wakeful_protocol.wire import SERVE_ROUTE, RouteRequest, RouteResult
from wakeful_sdk import Sender, ToolContext

SETTLING_WAITS_S = 30


class PluginManager:
    """Answers the owner's requests to list, configure, install, restart and remove plugins."""

    def __init__(self, host: PluginHost, shared: SupervisorContext, registry: Registry, backends: Backends) -> None:
        self._host, self._shared, self._registry, self._backends = host, shared, registry, backends

    async def listing(self, _: Empty) -> list[PluginState]:
        return [self._state_of(supervisor) for supervisor in self._host.present()]

    def fall_backs(self) -> list[str]:
        """A sentence for each plugin that is not used as the owner last chose."""
        return [
            f"The plugin {each.proxy.name}: {problem.rstrip('.')}."
            for each in self._host.present()
            for problem in [each.load_error if each.fell_back else None, self._backends.failure_of(each.proxy.name)]
            if problem
        ]

    async def log(self, query: messages.LogQuery) -> list[LogLine]:
        return [line for line in self._host.named(query.name).proxy.log.lines if line.number > query.after]

    async def settings(self, name: str) -> messages.PluginSettings:
        return self._shared.configurations.shown(name, self._host.named(name).settings_schema)

    async def configure(self, change: messages.SettingsChange) -> PluginState:
        supervisor = self._host.named(change.name)
        if (schema := supervisor.settings_schema) is None:
            until = f" so far. It needs {supervisor.needs}" if supervisor.needs else ""
            raise ConflictError(f"The plugin {change.name} has declared no settings{until}.")
        await self._shared.configurations.change(change.name, schema, change.values, supervisor.do_settings_work)
        return await self._reloaded(supervisor)

    async def grant(self, grant: messages.Grant) -> PluginState:
        supervisor = self._host.named(grant.name)
        for capability in grant.capabilities or ():
            if capability not in (declared := supervisor.capabilities):
                raise InvalidError(
                    f"{grant.name} does not ask for {capability[:200]!r}, but for: {', '.join(declared) or 'nothing'}."
                )
            if objection := self._shared.sandbox.objection_to(capability):
                raise InvalidError(f"{objection}.")
        await self._shared.configurations.grant(grant)
        return await self._reloaded(supervisor)

    async def restart(self, name: str) -> PluginState:
        return await self._reloaded(self._host.named(name), is_forced=True)

    async def install(
        self, installation: messages.Installation, admit: Callable[[str, Manifest], None] | None = None
    ) -> PluginState:
        name = await self._shared.installer.install_package(
            installation, self._shared.folders.installed, self._host.folders_lock, admit
        )
        await self._host.scan()
        return await self._settled(self._host.named(name))

    def origin_of(self, name: str) -> messages.PluginOrigin | None:
        return next(
            (each.source.origin for each in self._host.present() if each.source and each.proxy.name == name), None
        )

    async def remove(self, removal: messages.Removal) -> Empty:
        supervisor = self._host.named(removal.name)
        source, proxy = supervisor.source, supervisor.proxy
        assert source
        if source.origin == "bundled":
            raise ConflictError(f"The plugin {removal.name} is part of Wakeful, and cannot be removed.")
        if not await asyncio.to_thread(_can_move, source):
            raise ConflictError(
                f"Wakeful may not change the plugins folder. Delete {source.path.name} from it yourself."
            )
        try:
            if proxy.lifecycle:
                await proxy.lifecycle.uninstall()
        except PluginError as error:
            proxy.log.note(f"it is removed all the same: {error}")
        async with self._host.folders_lock:
            await asyncio.to_thread(put_away, source, self._shared.folders, removal.name if removal.purge else None)
        await self._host.scan(removed=removal.name)
        if removal.purge:
            await self._shared.configurations.erase(removal.name)
            with suppress(TimeoutError):
                async with asyncio.timeout(SETTLING_WAITS_S):
                    await supervisor.drained()  # or its stop handler might write there again
            await finish_purge(self._shared.folders, self._shared.configurations, removal.name)
        return Empty()

    async def choose_backend(self, choice: messages.BackendChoice) -> Empty:
        await self._backends.choose(choice)
        await self._host.start_chosen_backends()
        return Empty()

    async def call_route(self, call: messages.RouteCall) -> RouteResult:
        request, timeout_s = call.request, self._shared.settings.tool_timeout_s
        own = {route.name: route for route in self._registry.all(RouteOffer) if route.plugin == call.plugin}
        route = own.get(route_for(request.method, request.path, own) or "")
        if call.guest is not None and not (route and route.offer.guests):
            raise ForbiddenError("This route is the owner's, or its plugin is not running.")
        self._host.named(call.plugin)
        if route is None:
            raise NotFoundError(f"The plugin {call.plugin} serves no {request.method} {request.path[:200]}.")
        on = None if call.guest is None else ToolContext(message_id="", sender=Sender(call.guest))
        try:
            async with asyncio.timeout(timeout_s):
                return await route.callee.call(SERVE_ROUTE, RouteRequest(route.name, request), RouteResult, on)
        except TimeoutError:
            raise PluginError(f"The plugin {call.plugin} took over {timeout_s:g} s.") from None

    async def _reloaded(self, supervisor: Supervisor, is_forced: bool = False) -> PluginState:
        supervisor.reload(is_forced)
        return await self._settled(supervisor)

    async def _settled(self, supervisor: Supervisor) -> PluginState:
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_WAITS_S):
                await supervisor.is_settled.wait()
                if supervisor.proxy.lifecycle:
                    await supervisor.proxy.lifecycle.has_tried()
        return self._state_of(self._host.named(supervisor.proxy.name))

    def _state_of(self, supervisor: Supervisor) -> PluginState:
        proxy, manifest, source = supervisor.proxy, supervisor.manifest, supervisor.source
        assert source
        offers: dict[str, list[str]] = {}
        for entry in sorted(self._registry.entries_of(proxy.name), key=lambda entry: entry.name):
            offers.setdefault(entry.offer.kind(), []).append(entry.name)
        refusals = proxy.registrations.refusals if proxy.lifecycle else []
        given_up = self._backends.failure_of(proxy.name)
        return PluginState(
            name=proxy.name,
            state=supervisor.phase,
            error="; ".join(filter(None, [supervisor.load_error, given_up, proxy.problem, *refusals])) or None,
            load_failed=supervisor.load_error is not None,
            fell_back=supervisor.fell_back or ("backend" if given_up else None),
            unreadable_secrets=self._shared.configurations.unreadable_of(proxy.name),
            tools=offers.pop("tool", []),
            needs=supervisor.needs,
            version=manifest.version,
            description=manifest.description,
            origin=source.origin,
            shadows=source.shadows,
            offers=offers,
            capabilities=supervisor.capabilities,
            meanings={each: meaning_of(each) for each in supervisor.capabilities},
            granted=supervisor.granted,
            allow_tool_override=self._shared.configurations.of(proxy.name).allow_tool_override,
            restarts=proxy.restarts,
            last_success_at=proxy.last_success_at,
        )


def _can_move(source: Source) -> bool:
    return os.access(source.path.parent, os.W_OK)
