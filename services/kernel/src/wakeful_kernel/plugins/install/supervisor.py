"""Follows one plugin's files and configuration, and keeps the newest version that loads serving."""

import asyncio
import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from wakeful_common.messages import Phase
from wakeful_common.settings import Settings
from wakeful_common.tasks import Background, Worker
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.bridge.proxy import PluginProxy
from wakeful_kernel.plugins.install.configuration import Configurations, strings_in
from wakeful_kernel.plugins.install.consent import Consent
from wakeful_kernel.plugins.install.discovery import Source
from wakeful_kernel.plugins.install.installer import Installer, environment_name
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_kernel.plugins.runtime.folders import Folders
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Release
from wakeful_kernel.plugins.runtime.lifecycle import Lifecycle, cause_of, stays_up
from wakeful_kernel.plugins.runtime.sandbox import Sandbox
from wakeful_kernel.plugins.runtime.snapshot import Snapshot, keep_only, take_snapshot
from wakeful_kernel.scheduling.floor import CancelScope
from wakeful_kernel.state.records import Records
from wakeful_protocol.conversations import CONVERSATIONS, sees_conversations
from wakeful_protocol.manifest import NAME_RULE, PLUGIN_NAME, Manifest
from wakeful_protocol.offers import SettingsOffer
from wakeful_protocol.spawning import arguments_of
from wakeful_protocol.wire import Welcome

_RETRY_S = (5, 30, 120, 900)  # a load may fail for want of a network


class LoadedVersion(Struct, frozen=True):
    fingerprint: str
    code: Snapshot
    welcome: Welcome


class PluginRecord(Struct, frozen=True, omit_defaults=True):
    """What is known of a plugin without starting it. So one that is idle, broken or slow still holds its names."""

    good: LoadedVersion | None = None  # the last version that could serve
    unconfigured: LoadedVersion | None = None
    asked_at: dict[str, float] = {}
    is_gated: bool = False  # False if it was stored when every plugin could see conversations


class SupervisorContext(NamedTuple):
    """What all supervisors share."""

    settings: Settings
    folders: Folders
    sandbox: Sandbox
    installer: Installer
    configurations: Configurations
    records: Records[PluginRecord]
    tasks: Background
    files: Worker  # one thread: thirty at once would spend their time passing the interpreter's lock around


class Supervisor:
    """Reloads one plugin when it changes, and falls back to the last good version if that fails."""

    def __init__(self, proxy: PluginProxy, shared: SupervisorContext) -> None:
        self.proxy, self._name, self._shared = proxy, proxy.name, shared
        self.source: Source | None = None
        self._code = Snapshot("", Manifest(), [])  # the version that was last taken up
        self._consent = Consent(self._name, shared.configurations)
        self.settings_schema: dict[str, Any] | None = None
        self.needs: str | None = None
        self.load_error: str | None = None
        self.is_settled = asyncio.Event()  # clear from a change until that has been tried
        self._cache = shared.folders.cache(self._name)
        self._lifecycles: dict[Lifecycle, asyncio.Task[None]] = {}  # also those that are draining
        self._fingerprint: str | None = None  # of the version that serves
        self._is_forced = self._is_shut_down = False
        self._changed = asyncio.Event()
        self._loading = CancelScope()
        proxy.log.secrets.add_own(shared.settings.secrets())
        proxy.on_welcome, proxy.ask_to_see = self._remember_welcome, self._ask_to_see
        self._enforce_grants()
        if good := self._record.good:
            proxy.registrations.asked_at = self._record.asked_at
            proxy.hold_names(good.welcome.offers, good.code.manifest.capabilities)

    @property
    def phase(self) -> Phase:
        if self.proxy.lifecycle:
            return self.proxy.lifecycle.phase
        return "starting" if not self.is_settled.is_set() else "unconfigured" if self.needs else "failed"

    @property
    def manifest(self) -> Manifest:
        return self._code.manifest

    @property
    def capabilities(self) -> list[str]:
        return self._consent.listed_for(self._code)

    @property
    def granted(self) -> list[str]:
        return self.manifest.capabilities if self.is_bundled else self._consent.granted

    @property
    def is_bundled(self) -> bool:
        return self.source is not None and self.source.origin == "bundled"

    async def ready(self) -> None:
        """Until it is known, and also up if a turn could not wait for it to start."""
        await self.is_settled.wait()
        if (lifecycle := self.proxy.lifecycle) and self.proxy.must_be_ready(lifecycle.welcome):
            await lifecycle.has_tried()

    def notice(self, source: Source | None) -> None:
        """None if its files are gone."""
        if source != self.source:
            if source and source.shadows and not (self.source and self.source.shadows):
                self.proxy.log.note(f"{source.path.name} is used in place of the {source.shadows} one", logging.WARNING)
            self.source = source
            self.proxy.registrations.is_bundled = self.is_bundled
            if source:
                self._consent.is_package = source.origin == "installed"
                self._keep_what_it_had()
            self.reload()

    def reload(self, is_forced: bool = False) -> None:
        """Unless forced, a version that is already serving is left to it."""
        self._enforce_grants()
        self._is_forced |= is_forced
        self.is_settled.clear()
        self._changed.set()
        self._loading.cancel()

    async def run(self) -> None:
        """Returns once the plugin is removed and its calls have drained."""
        failures = 0
        while self.source or self._lifecycles:
            self._changed.clear()
            if self.source is None:
                self._leave()
            elif not self._is_shut_down:
                with self._loading:
                    await self._load(self.source)
            if not self._changed.is_set():
                self.is_settled.set()
            await self._shared.files.run(keep_only, self._cache, self._cached_in_use())
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S[min(failures, len(_RETRY_S) - 1)] if self.load_error else None):
                    await self._changed.wait()
            failures = 0 if self._changed.is_set() else failures + 1
        self._leave()
        await self._shared.files.run(keep_only, self._cache, ())

    async def drained(self) -> None:
        """Wait for the versions that no longer serve."""
        if retired := [
            task
            for lifecycle, task in self._lifecycles.items()
            if lifecycle is not self.proxy.lifecycle or not self.source
        ]:
            await asyncio.wait(retired)

    async def shut_down(self) -> None:
        self._is_shut_down = True
        self._loading.cancel()
        self.proxy.hand_to(None)
        await self.drained()

    @property
    def _record(self) -> PluginRecord:
        return self._shared.records.get(self._name) or PluginRecord(is_gated=True)

    def _keep_what_it_had(self) -> None:
        """A package that served before there was a grant for conversations goes on seeing them, and guarding."""
        if self._record.good and not self._record.is_gated:
            if self._consent.is_package:
                self._shared.configurations.add_grant(self._name, CONVERSATIONS)
            self._remember(self._record)

    def _ask_to_see(self, code: Snapshot) -> bool:
        """For a version that runs. If the answer is no, it stops and waits for the grant."""
        was_known = CONVERSATIONS in self._consent.needed_by(code)
        if not (is_allowed := self._consent.ask_to_see(code)) and not was_known:
            self.reload()
        return is_allowed

    def _enforce_grants(self) -> None:
        """On the version that serves, and at once: the load that follows may be slow, or fail."""
        self.proxy.registrations.allow_override(self._shared.configurations.of(self._name).allow_tool_override)
        if self.proxy.lifecycle and self.source and self.source.origin != "bundled":
            self._require_grants(self.proxy.lifecycle.release.code)

    def _require_grants(self, code: Snapshot) -> bool:
        if missing := [each for each in self._consent.needed_by(code) if each not in self.granted]:
            self._stand_down(f"the owner's grant of {', '.join(missing)}")
        return not missing

    def _leave(self) -> None:
        self.proxy.clear()
        self._fingerprint = self.load_error = self.needs = None

    async def _load(self, source: Source) -> None:
        try:
            if not PLUGIN_NAME.fullmatch(self._name):
                raise PluginError(f"rename {source.path.name!r}: {NAME_RULE}")
            before = self._record.good
            await self._take_up(await self._shared.files.run(take_snapshot, source.path, self._cache))
            self.load_error = None
            self._consent.narrow(self._code, before.code if before else None)
        except Exception as error:
            await self._fall_back(cause_of(error))

    async def _fall_back(self, cause: str) -> None:
        self._is_forced, self.needs = False, None
        if good := self._record.good:
            with suppress(PluginError):
                await self._take_up(good.code)
        outcome = "the change failed to load, so the last version still serves" if self.proxy.lifecycle else None
        if (problem := self.proxy.log.masked(f"{outcome or 'it failed to load'}: {cause}")) != self.load_error:
            self.proxy.log.note(problem, logging.WARNING)
        self.load_error = problem

    async def _take_up(self, code: Snapshot) -> None:
        """Make this the version that serves, or find that it is unconfigured. Raises PluginError."""
        if (release := await self._release_of(code)) is None:
            return
        fingerprint, record, old = self._fingerprint_of(release), self._record, self.proxy.lifecycle
        if old and fingerprint == self._fingerprint and old.phase != "failed" and not self._is_forced:
            self._describe(old.welcome)
            return
        known = [each for each in (record.good, record.unconfigured) if each and each.fingerprint == fingerprint]
        if known and not old and not self._is_forced:
            welcome, instance = known[0].welcome, None
        else:
            instance = await self.proxy.load(release)
            welcome = instance.welcome
        if not welcome.needs and any(map(sees_conversations, welcome.offers)) and not self._consent.ask_to_see(code):
            if instance:
                instance.process.kill("it waits for a grant", is_crash=False)
            self._require_grants(code)
            return
        if instance:
            is_in_use = old is not None and old.instance is not None
            if welcome.needs or not (is_in_use or stays_up(welcome) or self.proxy.must_be_ready(welcome)):
                instance.process.kill("it is not needed yet", is_crash=False)
                instance = None
            elif old:
                await instance.start()
        self._describe(welcome)
        self._adopt(release, LoadedVersion(fingerprint, code, welcome), instance)

    async def _release_of(self, code: Snapshot) -> Release | None:
        """None if it lacks a grant. Then nothing of it is installed or run."""
        shared, self._code = self._shared, code
        for capability in code.manifest.capabilities:
            if objection := shared.sandbox.objection_to(capability):
                raise PluginError(f"plugin.toml: {objection}")
        if not self._require_grants(code):
            return None
        secrets = shared.configurations.secrets_of(self._name)
        variables = [os.environ.get(name) for name in arguments_of(code.manifest.capabilities, "env")]
        self.proxy.log.secrets.add_own(strings_in([secrets, variables]))
        environment = await shared.installer.ensure_environment(code.manifest.dependencies, self._cache)
        return Release(self._name, code, environment, shared.configurations.of(self._name).values | secrets)

    def _fingerprint_of(self, release: Release) -> str:
        """Secrets count in their sealed form, so that this gives nothing away."""
        configuration = msgspec.structs.replace(self._shared.configurations.of(self._name), granted=[])
        identity = [_wakeful_version(), release.code, str(release.environment), configuration, list(release.settings)]
        identity += [os.uname().release, landlock_abi()]  # what it offers may depend on what the system can enforce
        return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()

    def _describe(self, welcome: Welcome) -> None:
        self.needs = None
        self.settings_schema = next((each.schema for each in welcome.offers if isinstance(each, SettingsOffer)), None)

    def _adopt(self, release: Release, loaded: LoadedVersion, instance: Instance | None) -> None:
        self._is_forced = False
        if needs := loaded.welcome.needs:
            self._stand_down(needs[:500])
            # A missing program may have been installed by the next start. A missing setting cannot have been.
            required = (self.settings_schema or {}).get("required", ())
            is_lasting = needs.startswith("the setting") or any(each not in release.settings for each in required)
            self._remember(msgspec.structs.replace(self._record, unconfigured=loaded if is_lasting else None))
            return
        old = self.proxy.lifecycle
        lifecycle = Lifecycle(self.proxy, release, loaded.welcome, instance, self._shared.settings.plugin_idle_s)
        self.proxy.hand_to(lifecycle)
        self._fingerprint = loaded.fingerprint
        if old or loaded != self._record.good:
            self.proxy.announce()
        self._lifecycles[lifecycle] = self._shared.tasks.spawn(self._run_lifecycle(lifecycle, old))
        self._remember(PluginRecord(loaded, None, self.proxy.registrations.asked_at))

    def _stand_down(self, needs: str) -> None:
        if needs != self.needs:
            self.proxy.log.note(f"it needs {needs}")
        self.needs, self._fingerprint = needs, None
        self.proxy.hand_to(None)

    def _remember_welcome(self, welcome: Welcome) -> None:
        """The same version may offer other things at a later start, going by files that it reads."""
        if (good := self._record.good) and good.fingerprint == self._fingerprint:
            self._remember(msgspec.structs.replace(self._record, good=msgspec.structs.replace(good, welcome=welcome)))

    def _remember(self, record: PluginRecord) -> None:
        if (record := msgspec.structs.replace(record, is_gated=True)) != self._record:
            self._shared.records.put(self._name, record)

    async def _run_lifecycle(self, lifecycle: Lifecycle, predecessor: Lifecycle | None) -> None:
        await lifecycle.run(predecessor.tasks_have_ended if predecessor else None)
        del self._lifecycles[lifecycle]
        if self.source is None:
            self._changed.set()

    def _cached_in_use(self) -> set[str]:
        releases, good = [lifecycle.release for lifecycle in self._lifecycles], self._record.good
        manifests = [self.manifest, *(each.code.manifest for each in releases), *([good.code.manifest] if good else [])]
        digests = {each.code.digest for each in releases} | ({good.code.digest} if good else set())
        return digests | {environment_name(each.dependencies) for each in manifests if each.dependencies}


@cache
def _wakeful_version() -> str:
    return version("wakeful")
